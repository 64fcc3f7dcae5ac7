// The kernels around narrow products that need no matrix unit.
#include "hip/kernels/vendor.h"

#include "simt/residues.h"
#include "simt/widening_matmul.h"

namespace gpukern::hip {

void launch_widening_matmul(Stream& stream, simt::FmaTile tile, const MatmulProblem& problem,
                            simt::Split split, Address workspace) {
  Vendor vendor(stream);
  simt::launch_widening_matmul(vendor, tile, problem, split, workspace);
}

void launch_residue_pass(Stream& stream, const simt::ResiduePass& pass) {
  Vendor vendor(stream);
  simt::launch_residue_pass(vendor, pass);
}

}  // namespace gpukern::hip
