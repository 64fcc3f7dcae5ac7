// The kernels that run on the ordinary FMA units.
#include "cuda/general/vendor.cuh"

#include "cuda/general/launchers.h"
#include "simt/fma_matmul.h"
#include "simt/fma_peak.h"
#include "simt/matvec.h"
#include "simt/shallow_matmul.h"
#include "simt/thin_matmul.h"

namespace gpukern::cuda {

cudaError_t launch_fma_matmul(const Gpu& gpu, cudaStream_t stream, simt::FmaTile tile,
                              const MatmulProblem& problem, simt::Split split, Address workspace) {
  return on_stream(gpu, stream, [&](Vendor& v) {
    v.keep_even();
    simt::launch_fma_matmul(v, tile, problem, split, workspace);
  });
}

cudaError_t launch_shallow_matmul(const Gpu& gpu, cudaStream_t stream, int rows,
                                  const MatmulProblem& problem) {
  const auto launch = rows == 16   ? simt::launch_shallow_matmul<16, Vendor>
                      : rows == 32 ? simt::launch_shallow_matmul<32, Vendor>
                                   : simt::launch_shallow_matmul<64, Vendor>;
  return on_stream(gpu, stream, [&](Vendor& v) {
    v.keep_even();
    launch(v, problem);
  });
}

cudaError_t launch_matvec(const Gpu& gpu, cudaStream_t stream, const MatmulProblem& problem,
                          const simt::MatvecPlan& plan, simt::Split split, Address workspace) {
  return on_stream(gpu, stream,
                   [&](Vendor& v) { simt::launch_matvec(v, problem, plan, split, workspace); });
}

cudaError_t launch_thin_matmul(const Gpu& gpu, cudaStream_t stream, const MatmulProblem& problem,
                               const simt::ThinPlan& plan, simt::Split split, Address workspace) {
  return on_stream(gpu, stream, [&](Vendor& v) {
    v.keep_even();
    simt::launch_thin_matmul(v, problem, plan, split, workspace);
  });
}

cudaError_t launch_fma_peak(const Gpu& gpu, cudaStream_t stream, DType dtype, int blocks,
                            int64_t iterations, Address outputs) {
  return on_stream(gpu, stream, [&](Vendor& v) {
    simt::launch_fma_peak(v, dtype, blocks, iterations, outputs);
  });
}

}  // namespace gpukern::cuda
