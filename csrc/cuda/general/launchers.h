// The kernels of this folder, as its table sees them. Each function only enqueues.
#pragma once

#include "cuda/gpu.h"
#include "simt/residue_plan.h"
#include "simt/thin_plan.h"

namespace gpukern::cuda {

cudaError_t launch_add_relu_mul(const Gpu& gpu, cudaStream_t stream, simt::Streaming kind,
                                const AddReluMulProblem& problem);
cudaError_t launch_fma_matmul(const Gpu& gpu, cudaStream_t stream, simt::FmaTile tile,
                              const MatmulProblem& problem, simt::Split split, Address workspace);
cudaError_t launch_shallow_matmul(const Gpu& gpu, cudaStream_t stream, int rows,
                                  const MatmulProblem& problem);
cudaError_t launch_widening_matmul(const Gpu& gpu, cudaStream_t stream, simt::FmaTile tile,
                                   const MatmulProblem& problem, simt::Split split,
                                   Address workspace);
cudaError_t launch_residue_pass(const Gpu& gpu, cudaStream_t stream, const simt::ResiduePass& pass);
cudaError_t launch_matvec(const Gpu& gpu, cudaStream_t stream, const MatmulProblem& problem,
                          const simt::MatvecPlan& plan, simt::Split split, Address workspace);
cudaError_t launch_thin_matmul(const Gpu& gpu, cudaStream_t stream, const MatmulProblem& problem,
                               const simt::ThinPlan& plan, simt::Split split, Address workspace);
cudaError_t launch_mma_thin(const Gpu& gpu, cudaStream_t stream, const MatmulProblem& problem,
                            const simt::ThinPlan& plan, simt::Split split, Address workspace);
cudaError_t launch_fma_peak(const Gpu& gpu, cudaStream_t stream, DType dtype, int blocks,
                            int64_t iterations, Address outputs);

void add_operations(const Gpu& gpu, KernelTable& table);
void add_attention(const Gpu& gpu, KernelTable& table);  // from Ampere on

// One of the launchers as the table calls it: with a queue, and throwing on failure.
template <class... Args>
auto on_queue(const Gpu& gpu, cudaError_t (*launch)(const Gpu&, cudaStream_t, Args...)) {
  return [&gpu, launch](Queue& queue, Args... args) {
    check(launch(gpu, stream_of(queue), args...), "launch a kernel");
  };
}

}  // namespace gpukern::cuda
