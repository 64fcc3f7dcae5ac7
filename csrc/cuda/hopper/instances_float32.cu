// The tiles for float32 operands.
#include "cuda/hopper/gemm.cuh"

namespace gpukern::cuda::hopper {

template GemmKernel gemm_kernel<Math::terms, 128, 128>();
template GemmKernel gemm_kernel<Math::terms, 128, 64>();
template GemmKernel gemm_kernel<Math::terms, 64, 64>();
template GemmKernel gemm_kernel<Math::terms, 128, 128, kTransposed>();
template GemmKernel gemm_kernel<Math::tf32, 128, 256>();
template GemmKernel gemm_kernel<Math::tf32, 128, 128>();
template GemmKernel gemm_kernel<Math::tf32, 64, 64>();
template GemmKernel gemm_kernel<Math::tf32, 128, 256, kTransposed>();
template GemmKernel gemm_kernel<Math::tf32, 64, 128, kTransposed>();

}  // namespace gpukern::cuda::hopper
