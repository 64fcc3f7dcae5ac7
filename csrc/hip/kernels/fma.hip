// The kernels that run on the ordinary vector units.
#include "hip/kernels/vendor.h"

#include "simt/fma_matmul.h"
#include "simt/fma_peak.h"
#include "simt/matvec.h"
#include "simt/shallow_matmul.h"
#include "simt/thin_matmul.h"

namespace gpukern::hip {
namespace {

struct LargeShape : simt::FmaShape<simt::FmaTile::large> {
  static constexpr int kRows = kLargeFmaTile.m, kCols = kLargeFmaTile.n, kDepth = kLargeFmaTile.k;
  static constexpr int kThreads = kRows * kCols / (kPerThread * kPerThread);
  static constexpr int kStepsPerFold = 256 / kDepth;
};

}  // namespace

void launch_fma_matmul(Stream& stream, simt::FmaTile tile, const MatmulProblem& problem,
                       simt::Split split, Address workspace) {
  Vendor vendor(stream);
  simt::with_type<Vendor>(problem.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (!std::is_same_v<T, double>) {
      if (tile == simt::FmaTile::large)
        return simt::launch_fma_matmul_as<T, LargeShape>(vendor, problem, split, workspace);
    }
    simt::launch_fma_matmul_as<T, simt::FmaShape<simt::FmaTile::small>>(vendor, problem, split,
                                                                        workspace);
  });
}

void launch_matvec(Stream& stream, const simt::MatvecPlan& plan, const MatmulProblem& problem,
                   simt::Split split, Address workspace) {
  Vendor vendor(stream);
  simt::launch_matvec(vendor, problem, plan, split, workspace);
}

void launch_thin_matmul(Stream& stream, const simt::ThinPlan& plan, const MatmulProblem& problem,
                        simt::Split split, Address workspace) {
  Vendor vendor(stream);
  simt::launch_thin_matmul(vendor, problem, plan, split, workspace);
}

void launch_shallow_matmul(Stream& stream, const MatmulProblem& problem) {
  Vendor vendor(stream);
  simt::launch_shallow_matmul<simt::kShallowRows>(vendor, problem);
}

void launch_fma_peak(Stream& stream, DType dtype, int blocks, int64_t iterations, Address outputs) {
  Vendor vendor(stream);
  simt::launch_fma_peak(vendor, dtype, blocks, iterations, outputs);
}

}  // namespace gpukern::hip
