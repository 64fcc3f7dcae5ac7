// The CUDA backend's kernels, as the runtime glue sees them.
#pragma once

#include "cuda/gpu.h"

namespace gpukern::cuda {

// Each adds the kernels that the card can run and that this build has code for, without creating a
// context.
void add_hopper_kernels(const Gpu& gpu, KernelTable& table);
void add_general_kernels(const Gpu& gpu, KernelTable& table);

inline KernelTable kernels_of(const Gpu& gpu) {
  KernelTable table;
#ifdef GPUKERN_CUDA_HOPPER
  if (gpu.code == 90) add_hopper_kernels(gpu, table);
#endif
  add_general_kernels(gpu, table);
  table.copy_bytes_per_s = gpu.memory_bytes_per_s;
  return table;
}

// See the Queue methods of the same names.
cudaError_t launch_copy(const Gpu& gpu, const CopyProblem& problem, cudaStream_t stream);
cudaError_t launch_count_mismatches(const Gpu& gpu, const uint32_t* x, const uint32_t* y,
                                    int64_t words, uint32_t* counter, cudaStream_t stream);
cudaError_t launch_empty(cudaStream_t stream);
cudaError_t launch_delay(const Gpu& gpu, double seconds, cudaStream_t stream);

}  // namespace gpukern::cuda
