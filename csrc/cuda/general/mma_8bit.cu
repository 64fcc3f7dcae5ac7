#include "cuda/general/mma_matmul.cuh"

namespace gpukern::cuda {

template MmaLauncher launch_mma<DType::i8>;
template MmaLauncher launch_mma<DType::e4m3>;
const bool kHasFloat8Mma = GPUKERN_HAS_FLOAT8_MMA;

}  // namespace gpukern::cuda
