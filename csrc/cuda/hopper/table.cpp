// The Hopper entries of the kernel table: one for each kind of arithmetic and tile.
#include <algorithm>
#include <string>

#include "cuda/hopper/launch.h"
#include "cuda/hopper/rewritten.h"
#include "cuda/hopper/tiles.h"
#include "cuda/kernels.h"

namespace gpukern::cuda {
namespace hopper {
namespace {

// Encoding three tensor maps takes the host a microsecond. That hides behind a longer kernel, but
// the shortest are better left to kernels that need none.
double with_host_time(double seconds) {
  constexpr double kHiddenFrom = 2e-6;
  return seconds + 0.9 * std::max(kHiddenFrom - seconds, 0.0);
}

void launch_direct(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p,
                   Address workspace, cudaStream_t stream) {
  launch_gemm(gpu, kernel, p, choose_plan(gpu, kernel, p), workspace, stream);
}

DTypeSet dtypes_of(Math math) {
  if (is_float32(math)) return {DType::f32};
  if (math == Math::half) return kHalfTypes;
  if (math == Math::int8) return {DType::i8};
  return math == Math::bytes ? kFloat8Types.with(DType::i8) : kNarrowTypes;
}

MatmulKernel entry_of(const Gpu& gpu, const GemmKernel& kernel, const char* prefix) {
  MatmulKernel entry;
  entry.tile = {kernel.m, kernel.n, step_k_of(kernel.math)};
  entry.dtypes = dtypes_of(kernel.math);
  entry.a_dtypes = kernel.math == Math::weights ? kHalfTypes : entry.dtypes;
  // A transposed kernel takes its six products of terms in another order.
  const bool odd_one = kernel.math == Math::terms && kernel.transposed;
  entry.summation = odd_one ? 0 : kernel.math == Math::tf32 || kernel.math == Math::int8 ? 6 : 4;
  entry.commutes = kernel.math != Math::terms;
  entry.name = prefix;
  if (kernel.transposed) {
    entry.name += "transposed_";
    std::swap(entry.tile.m, entry.tile.n);
  }
  entry.name += std::to_string(entry.tile.m) + "x" + std::to_string(entry.tile.n);
  entry.tf32 = kernel.math == Math::tf32;
  entry.a_layouts = a_layouts_of(kernel), entry.b_layouts = b_layouts_of(kernel);
  entry.fuses.activations = kAllActivations;
  entry.fuses.residual = !kernel.transposed || kernel.math == Math::weights;
  entry.fuses.residual_in_place = kernel.math != Math::terms;  // A repair reads it a second time.
  entry.fuses.residual_alignment = 16;
  entry.fuses.narrow_bias = true;

  if (kernel.rewrites) {
    entry.refusal = [kernel](const MatmulProblem& p) { return rewritten_refusal(kernel, p); };
    entry.cost = [&gpu, kernel](const MatmulProblem& p) { return rewritten_cost(gpu, kernel, p); };
    entry.workspace = [&gpu, kernel](const MatmulProblem& p) {
      return rewritten_workspace(gpu, kernel, p);
    };
  } else {
    entry.operand_alignment = 16;
    entry.refusal = [kernel](const MatmulProblem& p) { return refusal_of(kernel, p); };
    entry.cost = [&gpu, kernel](const MatmulProblem& p) {
      return with_host_time(quickest_plan(gpu, kernel, p).seconds);
    };
    entry.workspace = [&gpu, kernel](const MatmulProblem& p) {
      return slice_bytes(p, choose_plan(gpu, kernel, p));
    };
  }

  const auto launch = kernel.rewrites ? launch_rewritten : launch_direct;
  entry.launch = [&gpu, kernel, launch](Queue& queue, const MatmulProblem& p, Address workspace) {
    launch(gpu, kernel, p, workspace, stream_of(queue));
  };
  return entry;
}

}  // namespace
}  // namespace hopper

void add_hopper_kernels(const Gpu& gpu, KernelTable& table) {
  using namespace hopper;
  if (gpu.capability != 90) return;  // code for sm_90a runs on nothing else, earlier or later
  for (const auto& [prefix, kernels] : families()) {
    for (const GemmKernel& kernel : kernels) table.matmul.push_back(entry_of(gpu, kernel, prefix));
  }
}

}  // namespace gpukern::cuda
