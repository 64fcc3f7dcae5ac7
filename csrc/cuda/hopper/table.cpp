// The Hopper rows of the kernel table: one for each kind of arithmetic and tile.
#include <algorithm>
#include <memory>
#include <mutex>
#include <string>

#include "cuda/hopper/launch.h"
#include "cuda/hopper/rewritten.h"
#include "cuda/hopper/tiles.h"
#include "cuda/kernels.h"

namespace gpukern::cuda {
namespace hopper {
namespace {

// Encoding three tensor maps takes the host a microsecond. That hides behind a longer kernel, but
// the shortest are better left to rows that need none.
double with_host_time(double seconds) {
  constexpr double kHiddenFrom = 2e-6;
  return seconds + 0.9 * std::max(kHiddenFrom - seconds, 0.0);
}

void launch_direct(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p,
                   Address workspace, cudaStream_t stream) {
  launch_gemm(gpu, kernel, p, choose_plan(gpu, kernel, p), workspace, stream);
}

MatmulKernel row_of(const Gpu& gpu, const GemmKernel& kernel, const char* prefix) {
  MatmulKernel row;
  row.tile = {kernel.m, kernel.n, step_k_of(kernel.math)};
  row.dtypes = kernel.math == Math::half ? kHalfTypes : DTypeSet{DType::f32};
  row.name = prefix;
  if (kernel.transposed) {
    row.name += "transposed_";
    std::swap(row.tile.m, row.tile.n);
  }
  row.name += std::to_string(row.tile.m) + "x" + std::to_string(row.tile.n);
  row.tf32 = kernel.math == Math::tf32;
  row.a_layouts = a_layouts_of(kernel), row.b_layouts = b_layouts_of(kernel);

  if (kernel.rewrites) {
    row.refusal = [kernel](const MatmulProblem& p) { return rewritten_refusal(kernel, p); };
    row.cost = [&gpu, kernel](const MatmulProblem& p) { return rewritten_cost(gpu, kernel, p); };
    row.workspace = [&gpu, kernel](const MatmulProblem& p) {
      return rewritten_workspace(gpu, kernel, p);
    };
  } else {
    row.operand_alignment = 16;
    row.refusal = [kernel](const MatmulProblem& p) { return refusal_of(kernel, p); };
    row.cost = [&gpu, kernel](const MatmulProblem& p) {
      return with_host_time(quickest_plan(gpu, kernel, p).seconds);
    };
    row.workspace = [&gpu, kernel](const MatmulProblem& p) {
      return slice_bytes(p, choose_plan(gpu, kernel, p));
    };
  }

  const auto launch = kernel.rewrites ? launch_rewritten : launch_direct;
  row.launch = [&gpu, kernel, launch, first_use = std::make_shared<std::once_flag>()](
                   Queue& queue, const MatmulProblem& p, Address workspace) {
    std::call_once(*first_use, allow_shared_memory, gpu, kernel);
    launch(gpu, kernel, p, workspace, stream_of(queue));
  };
  return row;
}

}  // namespace
}  // namespace hopper

void add_hopper_kernels(const Gpu& gpu, KernelTable& table) {
  using namespace hopper;
  if (gpu.capability != 90) return;  // code for sm_90a runs on nothing else, earlier or later
  for (const auto& [prefix, kernels] : families()) {
    for (const GemmKernel& kernel : kernels) table.matmul.push_back(row_of(gpu, kernel, prefix));
  }
}

}  // namespace gpukern::cuda
