// The 16-bit tiles that cut the rows of c in eights.
#include "cuda/hopper/gemm.cuh"

namespace gpukern::cuda::hopper {

template GemmKernel gemm_kernel<Math::half, 128, 224, kTransposed>();
template GemmKernel gemm_kernel<Math::half, 192, 128, kTransposed>();
template GemmKernel gemm_kernel<Math::half, 128, 128, kTransposed>();
template GemmKernel gemm_kernel<Math::half, 64, 128, kTransposed>();

}  // namespace gpukern::cuda::hopper
