// The tiles for narrow weights and a 16-bit a.
#include "cuda/hopper/gemm.cuh"

namespace gpukern::cuda::hopper {

template GemmKernel gemm_kernel<Math::weights, 128, 256, kTransposed>();
template GemmKernel gemm_kernel<Math::weights, 128, 64, kTransposed>();

}  // namespace gpukern::cuda::hopper
