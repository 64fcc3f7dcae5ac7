#include "cuda/general/mma_widening.cuh"

namespace gpukern::cuda {

template WideningLauncher launch_mma_widening<DType::i8>;

}  // namespace gpukern::cuda
