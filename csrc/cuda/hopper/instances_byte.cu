// The tiles for float8, and for 8-bit operands whose scales change along k.
#include "cuda/hopper/gemm.cuh"

namespace gpukern::cuda::hopper {

template GemmKernel gemm_kernel<Math::bytes, 128, 256>();
template GemmKernel gemm_kernel<Math::bytes, 128, 192>();
template GemmKernel gemm_kernel<Math::bytes, 128, 128>();
template GemmKernel gemm_kernel<Math::bytes, 128, 96>();
template GemmKernel gemm_kernel<Math::bytes, 64, 128>();
template GemmKernel gemm_kernel<Math::bytes, 64, 64>();
template GemmKernel gemm_kernel<Math::bytes, 64, 32>();

}  // namespace gpukern::cuda::hopper
