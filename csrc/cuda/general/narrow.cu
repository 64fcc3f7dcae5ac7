// The kernels around narrow products that need no matrix unit.
#include "cuda/general/launchers.h"
#include "cuda/general/vendor.cuh"
#include "simt/residues.h"
#include "simt/widening_matmul.h"

namespace gpukern::cuda {

cudaError_t launch_widening_matmul(const Gpu& gpu, cudaStream_t stream, simt::FmaTile tile,
                                   const MatmulProblem& problem, simt::Split split,
                                   Address workspace) {
  return on_stream(gpu, stream, [&](Vendor& v) {
    simt::launch_widening_matmul(v, tile, problem, split, workspace);
  });
}

cudaError_t launch_residue_pass(const Gpu& gpu, cudaStream_t stream,
                                const simt::ResiduePass& pass) {
  return on_stream(gpu, stream, [&](Vendor& v) { simt::launch_residue_pass(v, pass); });
}

}  // namespace gpukern::cuda
