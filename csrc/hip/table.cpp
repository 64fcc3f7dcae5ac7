// The kernel table. Its costs come from each architecture's rates, not from measurements.
#include "simt/table.h"
#include "hip/pieces.h"
#include "hip/queue.h"

namespace gpukern::hip {
namespace {

constexpr double kLaunchSeconds = 3e-6;
constexpr double kMemoryLatency = 700;  // clocks
constexpr int kLdsBytes = 64 << 10, kLdsBytesPerClock = 128;

HipQueue& ours(Queue& queue) { return static_cast<HipQueue&>(queue); }

simt::Machine machine_of(const Gpu& gpu) {
  const Architecture& rates = gpu.architecture;
  const double bytes_per_s = gpu.clock_hz * gpu.multiprocessors * rates.memory_bytes_per_clock;
  return {gpu.multiprocessors, gpu.clock_hz,    bytes_per_s, kLaunchSeconds, rates.f16_lanes,
          rates.f32_lanes,     rates.f64_lanes, false,       kLdsBytes,      kLargeFmaTile};
}

// Calls `launcher(stream, variant, piece, split, workspace)` for each piece of the product.
template <class Launcher, class Variant>
void launch_product(const Gpu& gpu, Queue& queue, Launcher launcher, const Variant& variant,
                    Tile tile, const MatmulProblem& p, simt::Split split, Address workspace,
                    int threads = simt::kThreads) {
  in_pieces(p, tile, gpu.max_blocks * simt::kThreads / threads, [&](const MatmulProblem& piece) {
    ours(queue).launch(launcher, variant, piece, split, workspace);
  });
}

simt::Launchers simt_launchers(const Gpu& gpu) {
  simt::Launchers launchers;
  launchers.add_relu_mul = [&gpu](Queue& queue, simt::Streaming kind, const AddReluMulProblem& p) {
    in_pieces(p, gpu.max_blocks, [&](const AddReluMulProblem& piece) {
      ours(queue).launch(launch_add_relu_mul, kind, piece);
    });
  };
  launchers.fma_matmul = [&gpu](Queue& queue, simt::FmaTile kind, const MatmulProblem& p,
                                simt::Split split, Address workspace) {
    const Tile tile = kind == simt::FmaTile::large ? kLargeFmaTile : shape_of(kind);
    launch_product(gpu, queue, launch_fma_matmul, kind, tile, p, split, workspace);
  };
  launchers.widening_matmul = [&gpu](Queue& queue, simt::FmaTile kind, const MatmulProblem& p,
                                     simt::Split split, Address workspace) {
    launch_product(gpu, queue, launch_widening_matmul, kind, shape_of(kind), p, split, workspace);
  };
  launchers.matvec = [&gpu](Queue& queue, const MatmulProblem& p, const simt::MatvecPlan& plan,
                            simt::Split split, Address workspace) {
    launch_product(gpu, queue, launch_matvec, plan, plan.tile(), p, split, workspace);
  };
  launchers.thin_matmul = [&gpu](Queue& queue, const MatmulProblem& p, const simt::ThinPlan& plan,
                                 simt::Split split, Address workspace) {
    launch_product(gpu, queue, launch_thin_matmul, plan, plan.tile, p, split, workspace);
  };
  launchers.shallow_matmul = [&gpu](Queue& queue, int rows, const MatmulProblem& p) {
    in_pieces(p, simt::shallow_tile(rows), gpu.max_blocks, [&](const MatmulProblem& piece) {
      ours(queue).launch(launch_shallow_matmul, piece);
    });
  };
  launchers.fma_peak = [](Queue& queue, auto... args) {
    ours(queue).launch(launch_fma_peak, args...);
  };
  return launchers;
}

// A step is bound by the matrix units or by LDS, which each operand enters once and leaves about
// twice. A block that is alone also waits for memory at each step.
simt::BlockModel model_of(const Gpu& gpu, const MatrixShape& shape) {
  constexpr double kL2BytesPerClock = 32, kWidenedPerClock = 16;
  const Tile tile = shape.tile;
  const int stage_bytes = (tile.m + tile.n) * tile.k * size_of(shape.dtype);
  const int widened =
      tile.k * (tile.n * (shape.widens != Widens::none) + tile.m * (shape.widens == Widens::both));
  const double multiplying =
      double(tile.m) * tile.n * tile.k / gpu.architecture.unit->of(shape.dtype).lanes;
  const double moving = 3.0 * stage_bytes / kLdsBytesPerClock + widened / kWidenedPerClock;
  const double storing = tile.m * tile.n / 16.0;
  return {kLdsBytes / (2 * stage_bytes), std::max(multiplying, kMemoryLatency) + moving,
          1.2 * std::max({multiplying, moving, stage_bytes / kL2BytesPerClock}),
          2 * kMemoryLatency + storing, storing};
}

const char* refuse_narrow(const MatrixShape& shape, const MatmulProblem& p) {
  const bool varies = p.a_scales.vary_along_k() || p.b_scales.vary_along_k();
  if (shape.widens == Widens::none) return simt::refuse_whole_sums(p);
  if (p.is_exact()) return "it sums in floats";
  if (varies && shape.widens == Widens::both) return "its scales cannot change along k";
  return varies && p.b_scales.depth % kWidenedRun ? "it needs blocks of a multiple of 16 along k"
                                                  : nullptr;
}

MatmulKernel matmul_kernel(const Gpu& gpu, int index) {
  const MatrixShape& shape = kMatrixShapes[index];
  const Tile tile = shape.tile;
  const DTypeSet native = shape.dtype == DType::f16 ? kHalfTypes : DTypeSet{shape.dtype};
  const bool widens = shape.widens != Widens::none;
  MatmulKernel kernel = simt::product_kernel(
      gpu.architecture.unit->family +
          (shape.kind + ("_" + std::to_string(tile.m) + "x" + std::to_string(tile.n))),
      widens ? kNarrowTypes : native, tile,
      [tile, model = model_of(gpu, shape), machine = machine_of(gpu)](const MatmulProblem& p) {
        return simt::estimate(p, tile, model, machine);
      },
      [&gpu, &shape, index](Queue& queue, const MatmulProblem& p, simt::Split split,
                            Address space) {
        launch_product(gpu, queue, matrix_launchers().matmul, index, shape.tile, p, split, space,
                       shape.threads);
      });
  kernel.operand_alignment = simt::kPackBytes;
  // A step's depth decides the order of a sum.
  if (tile.k * size_of(shape.dtype) == kSlabBytes) kernel.summation = widens ? 3 : 4;
  if (widens || is_narrow(shape.dtype)) {
    kernel.a_dtypes = shape.widens == Widens::both ? kNarrowTypes : native;
    if (shape.widens != Widens::b) kernel.a_layouts = Layouts::row_major;
    kernel.b_layouts = Layouts::column_major;
    kernel.refusal = [&shape](const MatmulProblem& p) {
      const char* const why = refuse_narrow(shape, p);
      return why ? why : simt::refuse_large_grid(p, shape.tile);
    };
  }
  return kernel;
}

// As the assembler spells it, such as v_mfma_f32_16x16x16_f16.
std::string instruction_of(const Gpu& gpu, DType dtype) {
  const MatrixUnit& unit = *gpu.architecture.unit;
  constexpr const char* kFloats[] = {"f16", "bf16", "f32", "f64"};
  const char* const sums = dtype == DType::f64 ? "f64" : dtype == DType::i8 ? "i32" : "f32";
  const char* const bytes = dtype == DType::e4m3 ? "fp8_fp8" : unit.wave == 32 ? "iu8" : "i8";
  return std::string("v_") + unit.family + "_" + sums + "_16x16x" +
         std::to_string(unit.of(dtype).depth) + "_" +
         (is_narrow(dtype) ? bytes : kFloats[index_of(dtype)]);
}

MatrixProbe probe_kernel(const Gpu& gpu, DType dtype) {
  return {instruction_of(gpu, dtype),
          dtype,
          {kSide, kSide, gpu.architecture.unit->of(dtype).depth},
          [dtype](Queue& queue, Address a, Address b, Address d) {
            ours(queue).launch(matrix_launchers().probe, dtype, a, b, d);
          }};
}

PeakKernel peak_kernel(const Gpu& gpu, DType dtype) {
  const Architecture& architecture = gpu.architecture;
  const int blocks = 4 * gpu.multiprocessors;
  const int waves = blocks * simt::kThreads / architecture.unit->wave;
  const MatrixUnit::Instruction instruction = architecture.unit->of(dtype);
  PeakKernel kernel;
  kernel.name = instruction_of(gpu, dtype);
  kernel.dtype = dtype;
  kernel.matrix_unit = true;
  kernel.operations_per_iteration =
      2.0 * kSide * kSide * instruction.depth * MatrixPeak::kChains * MatrixPeak::kSteps * waves;
  if (architecture.documented) {
    kernel.operations_per_clock = 2.0 * instruction.lanes * gpu.multiprocessors;
  }
  kernel.max_iterations = MatrixPeak::kMaxIterations;
  kernel.outputs = int64_t{blocks} * simt::kThreads;
  kernel.expected = [instruction](int64_t iterations) {
    return MatrixPeak::expected(instruction.depth, iterations);
  };
  kernel.launch = [dtype, blocks](Queue& queue, int64_t iterations, Address outputs) {
    ours(queue).launch(matrix_launchers().peak, dtype, blocks, iterations, outputs);
  };
  return kernel;
}

}  // namespace

KernelTable kernels_of(const Gpu& gpu) {
  KernelTable table;
  table.copy_bytes_per_s = machine_of(gpu).bytes_per_s;
  simt::add_kernels(machine_of(gpu), simt_launchers(gpu), table);
  const simt::Grid grid = {gpu.multiprocessors, gpu.max_blocks};
  simt::add_operations(table, grid, [grid](Queue& queue, const auto& problem, Address workspace) {
    ours(queue).launch(launch_operation<std::decay_t<decltype(problem)>>, grid, problem, workspace);
  });
  const MatrixUnit* const unit = gpu.architecture.unit;
  if (!unit) return table;
  for (int index = 0; index < kMatrixShapeCount; ++index) {
    const MatrixShape& shape = kMatrixShapes[index];
    if (unit->of(shape.dtype).depth == 0 || shape.threads > unit->most_threads) continue;
    table.matmul.push_back(matmul_kernel(gpu, index));
  }
  const std::string family = unit->family;
  simt::add_residue_kernel(
      machine_of(gpu), family + "_int8_128x128", unit->f64.depth ? family + "_f64_128x64" : "fma",
      [](Queue& queue, const simt::ResiduePass& pass) {
        ours(queue).launch(launch_residue_pass, pass);
      },
      table);
  for (DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64, DType::i8, DType::e4m3}) {
    if (unit->of(dtype).depth == 0) continue;
    table.probes.push_back(probe_kernel(gpu, dtype));
    table.peaks.push_back(peak_kernel(gpu, dtype));
  }
  return table;
}

}  // namespace gpukern::hip
