// The table of kernels, and their costs. No rate here was measured: they only rank the kernels.
#include "ascend/table.h"

#include <algorithm>
#include <cmath>

#include "ascend/products.h"
#include "ascend/queue.h"
#include "core/contract/matmul_cost.h"

namespace gpukern::ascend {
namespace {

constexpr DTypeSet kDeviceFloats = {DType::f16, DType::bf16, DType::f32};
constexpr int64_t kExactFloats = 1 << 24;
constexpr int kWideningSummation = 2, kIntegerSummation = 3;  // Core's `panels` has 1.

// One core's rates, as PTO's cost model has them.
constexpr double kClockHz = 1.85e9;
constexpr double kCubeLoadBytesPerS = 135e9, kVectorLoadBytesPerS = 100e9;
constexpr double kVectorStoreBytesPerS = 188e9;
constexpr double kHalvesPerClock = 56;  // a conversion or a sum, with each instruction's start
constexpr double multiply_adds_per_clock(DType type) {
  return type == DType::f32 ? 1024 : 8192 / size_of(type);
}
// Assumed.
constexpr double kMemoryBytesPerS = 1.5e12, kLaunchSeconds = 3e-6, kTransferLatencySeconds = 3e-7;

template <class Launches>
void launch(Queue& queue, const Launches& launches) {
  static_cast<AscendQueue&>(queue).launch(launches);
}

// The share of its best rate at which a core loads lines this many bytes apart, as in CATLASS's
// model.
double load_efficiency(int64_t pitch) {
  return (pitch % 512 == 0   ? 80
          : pitch % 256 == 0 ? 67
          : pitch % 128 == 0 ? 42
          : pitch % 32 == 0  ? 33
                             : 25) /
         80.0;
}

// A cube core takes as long for a block as its loads or its multiplies, which overlap.
double block_cost(const MatmulProblem& p, Tile block, DType type, double depth, int64_t a_pitch,
                  int64_t b_pitch, bool hf32) {
  const double rows = round_up(std::min<int64_t>(p.m, block.m), kFractal);
  const double cols = round_up(std::min<int64_t>(p.n, block.n), kFractal);
  const double line_bytes = depth * size_of(type);
  const double lines = rows / load_efficiency(a_pitch) + cols / load_efficiency(b_pitch);
  return std::max({rows * cols * depth / ((1 + hf32) * multiply_adds_per_clock(type) * kClockHz),
                   lines * line_bytes / kCubeLoadBytesPerS,
                   std::ceil(line_bytes / kPanelDepthBytes) * kTransferLatencySeconds});
}

double matmul_cost(const MatmulProblem& p, CubeKernel kernel, Cores cores) {
  const MatmulPlan plan(p, kernel, cores);
  const double block = block_cost(p, kernel.block, p.dtype, std::min(p.k, plan.split_depth),
                                  p.a.pitch(), p.b.pitch(), kernel.hf32);
  const double waves = ceil_div(plan.blocks, cores.cube);
  const double product = std::max(waves * block, bytes_moved(p) / kMemoryBytesPerS);
  if (!plan.needs_epilogue) return kLaunchSeconds + product;
  const double sums_bytes = 4.0 * p.m * p.n * p.products() * plan.splits;
  return 2 * kLaunchSeconds + product + 2 * sums_bytes / kMemoryBytesPerS;
}

MatmulKernel matmul_kernel(const std::string& kind, CubeKernel cube, Cores cores) {
  cube.block.k = kPanelDepthBytes / 2;
  MatmulKernel kernel;
  kernel.name = "cube_" + kind + std::to_string(cube.block.m) + "x" + std::to_string(cube.block.n);
  kernel.dtypes = cube.hf32 ? DTypeSet{DType::f32} : kDeviceFloats;
  kernel.tile = cube.block;
  kernel.tf32 = cube.hf32;
  kernel.summation = 1 + cube.hf32;
  kernel.fuses = {kAllActivations, /*residual=*/true};  // The sums may wait in c.
  kernel.cost = [=](const MatmulProblem& p) { return matmul_cost(p, cube, cores); };
  kernel.workspace = [=](const MatmulProblem& p) {
    return MatmulPlan(p, cube, cores).workspace_bytes;
  };
  kernel.launch = [=](Queue& queue, const MatmulProblem& p, Address workspace) {
    launch(queue, [&](Target target) { enqueue_matmul(target, p, cube, workspace); });
  };
  return kernel;
}

// Core pads the lines of any other operand for it, where the quicker loads repay that.
MatmulKernel padded_kernel(Tile block, Cores cores) {
  MatmulKernel kernel = matmul_kernel("padded_", {block}, cores);
  kernel.operand_alignment = 512;
  return kernel;
}

const char* int8_refusal(const MatmulProblem& p) {
  if (p.a_scales.vary_along_k() || p.b_scales.vary_along_k()) return "its scales vary along K";
  return !p.is_exact() && p.k >= 1 << 17 ? "its int32 sums could overflow" : nullptr;
}

const char* widening_refusal(const MatmulProblem& p) {
  const bool odd = p.b_scales.vary_along_k() && p.b_scales.depth % 2 == 1;
  return p.dtype == DType::i4 && odd ? "its groups along K would split a byte" : nullptr;
}

MatmulKernel int8_kernel(Tile block, Cores cores) {
  MatmulKernel kernel = matmul_kernel("int8_", {block}, cores);
  kernel.dtypes = kernel.a_dtypes = {DType::i8};
  kernel.a_layouts = Layouts::row_major, kernel.b_layouts = Layouts::column_major;
  kernel.summation = kIntegerSummation;
  kernel.refusal = int8_refusal;
  return kernel;
}

// One vector core's seconds for each element that it widens to `wide`.
double widening_cost(DType narrow, DType wide, const Scales& scales) {
  if (narrow == wide) return 0;
  // Instructions on float16, of which one on float32 counts twice.
  int steps = narrow == DType::e4m3 ? 13 : narrow == DType::e5m2 ? 3 : 1;
  const bool scaled = scales.vary_along_k();
  if (scaled || wide != DType::f16) steps += 2 * (1 + scaled + (wide != DType::f32));
  if (scaled && (scales.lines > 1 || scales.row_stride != sizeof(float))) steps += 4;  // to gather
  return std::max(steps / (kHalvesPerClock * kClockHz), size_of(wide) / kVectorStoreBytesPerS);
}

// A block takes as long as the slowest of its three cores, and the last is finished afterwards.
double paired_cost(const MatmulProblem& p, DType wide, Tile block, Cores cores) {
  const double rows = std::min<int64_t>(p.m, block.m), cols = std::min<int64_t>(p.n, block.n);
  const double widen = (rows * widening_cost(p.a.element.dtype, wide, p.a_scales) +
                        cols * widening_cost(p.dtype, wide, p.b_scales)) *
                       p.k / 2;
  const double finish = rows * cols / 2 * sizeof(float) / kVectorLoadBytesPerS;
  const int64_t a_pitch = p.a.element == wide ? p.a.pitch() : kPanelDepthBytes;
  const int64_t b_pitch = p.dtype == wide ? p.b.pitch() : kPanelDepthBytes;
  const double cube = block_cost(p, block, wide, p.k, a_pitch, b_pitch, /*hf32=*/false);
  const double waves = ceil_div(count_blocks(p, block), cores.cube);
  return kLaunchSeconds + finish +
         std::max(waves * std::max(cube, widen + finish), bytes_moved(p) / kMemoryBytesPerS);
}

struct PairedPlan {
  // K is never split, so narrower blocks are how it fills the cores.
  PairedPlan(const MatmulProblem& p, bool widens, Cores cores)
      : cube_type(widens ? widened_type_of(p) : DType::i8) {
    for (int cols = kBlockCols; cols >= 2 * kFractal; cols /= 2) {
      const double cost = paired_cost(p, cube_type, {kBlockRows, cols}, cores);
      if (cost < seconds) seconds = cost, block = {kBlockRows, cols};
    }
  }

  DType cube_type;
  Tile block;
  double seconds = INFINITY;
};

MatmulKernel paired_kernel(bool widens, Cores cores) {
  MatmulKernel kernel;
  kernel.name = widens ? "paired_widening" : "paired_int8";
  kernel.dtypes = widens ? kNarrowTypes : DTypeSet{DType::i8};
  kernel.a_dtypes = widens ? kDeviceFloats.with(kNarrowTypes) : kernel.dtypes;
  kernel.tile = {kBlockRows, kBlockCols, kPanelDepthBytes / 2};
  kernel.a_layouts = Layouts::row_major, kernel.b_layouts = Layouts::column_major;
  kernel.fuses = {kAllActivations, /*residual=*/true, /*residual_in_place=*/true};
  kernel.summation = widens ? kWideningSummation : kIntegerSummation;
  kernel.refusal = [=](const MatmulProblem& p) {
    return p.is_exact() ? "it stores floats" : widens ? widening_refusal(p) : int8_refusal(p);
  };
  kernel.cost = [=](const MatmulProblem& p) { return PairedPlan(p, widens, cores).seconds; };
  kernel.workspace = [=](const MatmulProblem& p) {
    const int64_t blocks = count_blocks(p, PairedPlan(p, widens, cores).block);
    return size_t{kRelayBytes} * std::min<int64_t>(blocks, cores.cube);
  };
  kernel.launch = [=](Queue& queue, const MatmulProblem& p, Address workspace) {
    const PairedPlan plan(p, widens, cores);
    const uint64_t flags = flags_address();
    launch(queue, [&](Target target) {
      enqueue_paired_matmul(target, p, plan.cube_type, plan.block, workspace, flags);
    });
  };
  return kernel;
}

// A core's tiles pass through a load and a store, one after the other or both at once.
double streaming_cost(const AddReluMulProblem& p, Streaming variant, Cores cores) {
  const int64_t bytes = p.count * size_of(p.dtype), tile_bytes = tile_bytes_of(variant);
  const double turns = ceil_div(ceil_div(bytes, tile_bytes), cores.vector);
  const double transfers = variant == Streaming::basic ? 2 * turns : turns + 1;
  const double transfer =
      kTransferLatencySeconds + std::min(bytes, tile_bytes) / kVectorLoadBytesPerS;
  return kLaunchSeconds + transfers * transfer;
}

Kernel<AddReluMulProblem> streaming_kernel(const char* name, Streaming variant, Cores cores) {
  Kernel<AddReluMulProblem> kernel;
  kernel.name = name;
  kernel.dtypes = kDeviceFloats;
  kernel.tile.n = tile_bytes_of(variant) / sizeof(float);
  kernel.cost = [=](const AddReluMulProblem& p) { return streaming_cost(p, variant, cores); };
  kernel.launch = [=](Queue& queue, const AddReluMulProblem& p, Address) {
    launch(queue, [&](Target target) { enqueue_add_relu_mul(target, p, variant); });
  };
  return kernel;
}

MatrixProbe probe_kernel(DType dtype) {
  const Tile shape{kFractal, kFractal, 32 / size_of(dtype)};
  return {"mmad 16x16x" + std::to_string(shape.k) + " " + name_of(dtype), dtype, shape,
          [=](Queue& queue, Address a, Address b, Address d) {
            static_cast<AscendQueue&>(queue).probe(dtype, a, b, d);
          }};
}

PeakKernel cube_peak_kernel(DType dtype, Cores cores) {
  const int depth = kSliceDepthBytes / size_of(dtype);
  PeakKernel kernel;
  kernel.name = "mmad";
  kernel.dtype = dtype;
  kernel.matrix_unit = true;
  kernel.outputs = int64_t{cores.cube} * kCubePeakSide * kCubePeakSide;
  kernel.operations_per_iteration = 2.0 * depth * kernel.outputs;
  kernel.operations_per_clock = 2 * multiply_adds_per_clock(dtype) * cores.cube;
  kernel.max_iterations = kExactFloats / depth;
  kernel.expected = [=](int64_t iterations) { return static_cast<double>(iterations) * depth; };
  kernel.launch = [=](Queue& queue, int64_t iterations, Address outputs) {
    launch(queue, [&](Target target) { enqueue_cube_peak(target, dtype, iterations, outputs); });
  };
  return kernel;
}

PeakKernel vector_peak_kernel(Cores cores) {
  PeakKernel kernel;
  kernel.name = "vadds";
  kernel.dtype = DType::f32;
  kernel.outputs = int64_t{cores.vector} * kVectorPeakLanes;
  kernel.operations_per_iteration = static_cast<double>(kernel.outputs);
  kernel.max_iterations = kExactFloats;
  kernel.expected = [](int64_t iterations) { return static_cast<double>(iterations); };
  kernel.launch = [=](Queue& queue, int64_t iterations, Address outputs) {
    launch(queue, [&](Target target) {
      launch_vector_peak({static_cast<uint32_t>(cores.vector), target.stream}, bytes_at(outputs),
                         iterations, 0, 1);
    });
  };
  return kernel;
}

}  // namespace

KernelTable make_kernel_table(Cores cores) {
  KernelTable table;
  table.copy_bytes_per_s = kMemoryBytesPerS;
  const Tile largest = {kBlockRows, kBlockCols}, smallest = {64, 64};
  // Huawei does not say what the store's relu makes of NaN. If it fails the self-test, one is left.
  table.matmul = {matmul_kernel("", {largest}, cores),
                  matmul_kernel("", {{128, 128}}, cores),
                  matmul_kernel("", {smallest, /*fuses=*/false}, cores),
                  padded_kernel(largest, cores),
                  matmul_kernel("hf32_", {largest, true, /*hf32=*/true}, cores),
                  int8_kernel(largest, cores),
                  int8_kernel(smallest, cores),
                  paired_kernel(/*widens=*/false, cores),
                  paired_kernel(/*widens=*/true, cores)};
  table.add_relu_mul = {streaming_kernel("basic", Streaming::basic, cores),
                        streaming_kernel("double_buffer", Streaming::double_buffer, cores),
                        streaming_kernel("large_tile", Streaming::large_tile, cores)};
  add_operations(table, kDeviceFloats);
  for (DType dtype : {DType::f16, DType::bf16, DType::f32}) {
    table.probes.push_back(probe_kernel(dtype));
    table.peaks.push_back(cube_peak_kernel(dtype, cores));
  }
  table.peaks.push_back(cube_peak_kernel(DType::i8, cores));
  table.peaks.push_back(vector_peak_kernel(cores));
  return table;
}

}  // namespace gpukern::ascend
