#include "cuda/general/launchers.h"
#include "cuda/general/matrix_unit.h"
#include "cuda/general/mma_shapes.h"

namespace gpukern::cuda {
namespace {

struct Instruction {
  MmaKind kind;
  DType dtype;
  int depth;
  const char* type;  // as PTX spells it
};

constexpr Instruction kTuring = {MmaKind::turing_f16, DType::f16, 8, "f16"};
constexpr Instruction kAmpere[] = {{MmaKind::f16, DType::f16, 16, "f16"},
                                   {MmaKind::bf16, DType::bf16, 16, "bf16"},
                                   {MmaKind::tf32, DType::f32, 8, "tf32"},
                                   {MmaKind::f64, DType::f64, 4, "f64"},
                                   {MmaKind::i8, DType::i8, 32, "s8"}};
constexpr Instruction kAda = {MmaKind::e4m3, DType::e4m3, 32, "e4m3"};

std::string name_with(const std::string& prefix, const Instruction& x) {
  return prefix + "k" + std::to_string(x.depth) + "." + x.type;
}

std::string mma_name(const Gpu& gpu, const Instruction& x) {
  const bool in_halves = x.dtype == DType::f64 && gpu.code < 90;  // issued once for each 8 rows
  return name_with(in_halves ? "mma.m8n8" : "mma.m16n8", x);
}

// Multiply-adds a clock in one multiprocessor, or 0 if unknown.
int lanes_of(const Gpu& gpu, DType dtype) {
  if (!gpu.lanes.tensor_documented) return 0;
  if (dtype == DType::f64) return gpu.lanes.documented ? gpu.lanes.tensor_f64 : 0;
  return 2 * gpu.lanes.tensor_f16 / size_of(dtype);
}

MatrixProbe probe_kernel(const Gpu& gpu, const Instruction& x) {
  return {mma_name(gpu, x),
          x.dtype,
          {16, 8, x.depth},
          [&gpu, kind = x.kind](Queue& queue, Address a, Address b, Address d) {
            on_queue(gpu, launch_mma_probe)(queue, kind, a, b, d);
          }};
}

PeakKernel peak_kernel(const Gpu& gpu, const Instruction& x) {
  const bool wgmma = gpu.code == 90 && x.dtype != DType::f64;
  const int blocks = 2 * gpu.multiprocessors;
  const int sums =
      wgmma ? MatrixPeak::kWarpgroupCols / 2 : MatrixPeak::kChains * MatrixPeak::kSumsPerChain;
  const double growth =
      double(sums) * MatrixPeak::kSteps * x.depth;  // of an output in an iteration
  PeakKernel kernel;
  kernel.name = wgmma ? name_with("wgmma.m64n128", x) : mma_name(gpu, x);
  kernel.dtype = x.dtype;
  kernel.matrix_unit = true;
  kernel.outputs = int64_t{blocks} * MatrixPeak::kThreads;
  kernel.operations_per_iteration = 2 * growth * double(kernel.outputs);
  kernel.operations_per_clock = 2.0 * gpu.multiprocessors * lanes_of(gpu, x.dtype);
  kernel.max_iterations = MatrixPeak::kMaxIterations;
  kernel.expected = [growth](int64_t iterations) { return growth * double(iterations); };
  kernel.launch = [blocks, kind = x.kind,
                   launch = on_queue(gpu, wgmma ? launch_wgmma_peak : launch_mma_peak)](
                      Queue& queue, int64_t iterations, Address outputs) {
    launch(queue, kind, blocks, iterations, outputs);
  };
  return kernel;
}

}  // namespace

void add_matrix_unit_kernels(const Gpu& gpu, KernelTable& table) {
  if (gpu.code >= 80) {
    for (const Instruction& x : kAmpere) {
      table.probes.push_back(probe_kernel(gpu, x));
      table.peaks.push_back(peak_kernel(gpu, x));
    }
  } else {
    table.peaks.push_back(peak_kernel(gpu, kTuring));
  }
  // It has no probe: our wrapper adds each instruction's sums in float32.
  if (gpu.code >= 89 && kHasFloat8Mma) table.peaks.push_back(peak_kernel(gpu, kAda));
  table.probes.push_back(probe_kernel(gpu, kTuring));
}

}  // namespace gpukern::cuda
