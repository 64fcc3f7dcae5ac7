// The kernels that run on the matrix units. A kernel must have one name in every pass of the
// compiler, so only its body may name the unit; for a card without one it is empty, and unlisted.
#include "hip/kernels/instruction.h"
#include "hip/kernels/tiled_matmul.h"
#include "hip/units/native.h"

namespace gpukern::hip {
namespace {

// The second bound asks for registers to be left for two waves on each SIMD.
template <class T, int kShape, int kThreads = kMatrixShapes[kShape].threads>
__global__ void __launch_bounds__(kThreads, 2)
    matrix_matmul([[maybe_unused]] const ProductOf<T, kShape> product) {
  if constexpr (Unit<Native, T>::kDepth > 0 && kThreads <= Native::kMostThreads) {
    TiledMatmul<Unit<Native, T>, kShape>::run(simt::in_place(product));
  }
}

template <class T>
__global__ void __launch_bounds__(simt::kThreads)
    matrix_probe([[maybe_unused]] const ProbeArgs args) {
  if constexpr (Unit<Native, T>::kDepth > 0) issue_once<Unit<Native, T>>(args);
}

template <class T>
__global__ void __launch_bounds__(simt::kThreads, 2)
    matrix_peak([[maybe_unused]] const PeakArgs args) {
  if constexpr (Unit<Native, T>::kDepth > 0) issue_in_loop<Unit<Native, T>>(args);
}

template <class Visit>
void with_element(DType dtype, Visit visit) {
  if (dtype == DType::i8) return visit(Tag<int8_t>{});
  if (dtype == DType::e4m3) return visit(Tag<E4M3>{});
  simt::with_type<Vendor>(dtype, visit);
}

template <class T, int kShape>
void launch_matmul_as(Vendor& vendor, const MatmulProblem& p, simt::Split split,
                      Address workspace) {
  const MatrixShape& shape = kMatrixShapes[kShape];
  const auto kernel = matrix_matmul<T, kShape>;
  const auto launch = [&](const ProductOf<T, kShape>& product, int64_t blocks) {
    vendor.launch(kernel, blocks, shape.threads, product);
  };
  if constexpr (kIsNarrow<kShape>) {
    simt::launch_narrow_product(vendor, p, shape.tile, split, workspace, launch);
  } else {
    simt::launch_product<T>(vendor, p, shape.tile, split, workspace, launch);
  }
}

template <int kShape = 0>
void launch_matmul(Stream& stream, int shape, const MatmulProblem& p, simt::Split split,
                   Address workspace) {
  if constexpr (kShape + 1 < kMatrixShapeCount) {
    if (shape != kShape) return launch_matmul<kShape + 1>(stream, shape, p, split, workspace);
  }
  constexpr DType kType = kMatrixShapes[kShape].dtype;
  using T = std::conditional_t<
      kType == DType::f16, _Float16,
      std::conditional_t<kType == DType::f32, float,
                         std::conditional_t<kType == DType::f64, double,
                                            std::conditional_t<kType == DType::i8, int8_t, E4M3>>>>;
  Vendor vendor(stream);
  if constexpr (kType == DType::f16 && kMatrixShapes[kShape].widens != Widens::both) {
    if (p.a.element.dtype == DType::bf16)
      return launch_matmul_as<BFloat16, kShape>(vendor, p, split, workspace);
  }
  launch_matmul_as<T, kShape>(vendor, p, split, workspace);
}

void launch_probe(Stream& stream, DType dtype, Address a, Address b, Address d) {
  constexpr int kWidestWave = 64;
  with_element(dtype, [&](auto tag) {
    Vendor(stream).launch(matrix_probe<typename decltype(tag)::type>, 1, kWidestWave,
                          ProbeArgs{a.as(), b.as(), d.as()});
  });
}

void launch_peak(Stream& stream, DType dtype, int blocks, int64_t iterations, Address outputs) {
  with_element(dtype, [&](auto tag) {
    Vendor(stream).launch(matrix_peak<typename decltype(tag)::type>, blocks, simt::kThreads,
                          PeakArgs{1, static_cast<int>(iterations), outputs.as<float>()});
  });
}

}  // namespace

MatrixLaunchers matrix_launchers() { return {launch_matmul<>, launch_probe, launch_peak}; }

}  // namespace gpukern::hip
