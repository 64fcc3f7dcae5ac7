// The table of kernels, and their costs. No rate here was measured: they only rank the kernels.
#include "ascend/table.h"

#include <algorithm>
#include <cmath>
#include "ascend/queue.h"

#include "core/contract/matmul_cost.h"

namespace gpukern::ascend {
namespace {

constexpr DTypeSet kDeviceFloats = {DType::f16, DType::bf16, DType::f32};
constexpr int64_t kExactFloats = 1 << 24;

// One core's rates, as PTO's cost model has them.
constexpr double kClockHz = 1.85e9;
constexpr double kCubeLoadBytesPerS = 135e9, kVectorLoadBytesPerS = 100e9;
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

// Each wave of blocks takes as long as its loads or its multiplies, which overlap.
double matmul_cost(const MatmulProblem& p, CubeKernel kernel, Cores cores) {
  const MatmulPlan plan(p, kernel, cores);
  const Tile block = kernel.block;
  const double rows = round_up(std::min<int64_t>(p.m, block.m), kFractal);
  const double cols = round_up(std::min<int64_t>(p.n, block.n), kFractal);
  const double depth = std::min(p.k, plan.split_depth), line_bytes = depth * size_of(p.dtype);
  const double multiply =
      rows * cols * depth / ((1 + kernel.hf32) * multiply_adds_per_clock(p.dtype) * kClockHz);
  const double lines = rows / load_efficiency(p.a.pitch()) + cols / load_efficiency(p.b.pitch());
  const double load = std::max(lines * line_bytes / kCubeLoadBytesPerS,
                               std::ceil(line_bytes / kPanelDepthBytes) * kTransferLatencySeconds);
  const double waves = ceil_div(plan.blocks, cores.cube);
  const double product =
      std::max(waves * std::max(multiply, load), bytes_moved(p) / kMemoryBytesPerS);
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

MatmulKernel int8_kernel(Tile block, Cores cores) {
  MatmulKernel kernel = matmul_kernel("int8_", {block}, cores);
  kernel.dtypes = kernel.a_dtypes = {DType::i8};
  kernel.a_layouts = Layouts::row_major, kernel.b_layouts = Layouts::column_major;
  kernel.summation = 2;
  kernel.refusal = [](const MatmulProblem& p) -> const char* {
    for (const Scales* x : {&p.a_scales, &p.b_scales}) {
      const bool simple = !x->vary_along_k() && (x->lines == 1 || x->lines == Scales::kWhole);
      if (!simple) return "it takes one scale for a line, or for all";
    }
    return !p.is_exact() && p.k >= 1 << 17 ? "its int32 sums could overflow" : nullptr;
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
                  int8_kernel(smallest, cores)};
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
