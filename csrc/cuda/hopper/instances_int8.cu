// The tiles that sum int8 in int32.
#include "cuda/hopper/gemm.cuh"

namespace gpukern::cuda::hopper {

template GemmKernel gemm_kernel<Math::int8, 128, 256>();
template GemmKernel gemm_kernel<Math::int8, 128, 192>();
template GemmKernel gemm_kernel<Math::int8, 128, 128>();
template GemmKernel gemm_kernel<Math::int8, 128, 64>();
template GemmKernel gemm_kernel<Math::int8, 64, 128>();
template GemmKernel gemm_kernel<Math::int8, 64, 64>();
template GemmKernel gemm_kernel<Math::int8, 64, 32>();

}  // namespace gpukern::cuda::hopper
