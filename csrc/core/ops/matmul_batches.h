// Turns NumPy's rules for matmul's shapes into the two batch levels that kernels take.
#pragma once

#include <array>
#include <vector>

#include "core/contract/matmul.h"
#include "core/ops/quantized.h"

namespace gpukern {

struct MatmulShape {
  Dims result;
  int batch_rank;
  int64_t m, n, k;
};

// Throws ValueError if the operands do not fit together.
MatmulShape matmul_shape(const Dims& a, const Dims& b);

// c = epilogue(a @ b), on arrays that the device can reach. c is not empty, and overlaps no input
// unless it has the very elements of the residual or of `carried`.
struct Product {
  DType dtype;  // that both operands are read as; or, if it is narrow, b's own
  const View *a, *b, *c;
  const View* bias = nullptr;  // a vector, or 0-d
  const View* residual = nullptr;
  const View* carried = nullptr;  // sums of another part of k, which join these before the bias
  const Scaling *a_scaling = nullptr, *b_scaling = nullptr;
  Epilogue epilogue{};  // its numbers and its activation
  bool allow_tf32 = false, reproducible = false;
};

// A problem's matrices, each of which moves through the batch by strides of its own.
enum MatrixIndex { kA, kB, kC, kResidual, kAScales, kBScales, kMatrices };
inline std::array<Matrix*, kMatrices> matrices_of(MatmulProblem& p) {
  return {&p.a, &p.b, &p.c, &p.epilogue.residual, &p.a_scales, &p.b_scales};
}

struct BatchLevel {
  int64_t size;
  std::array<int64_t, kMatrices> strides;  // in bytes
};

// A non-empty matmul: `problem` once for each index of `loops`, which only batches that broadcast
// three different ways have.
struct BatchedMatmul {
  MatmulProblem problem;  // with its matrices in the layouts that they came in, and no bias yet
  std::vector<BatchLevel> loops;
};

BatchedMatmul batch_matmul(const MatmulShape& shape, const Product& product);

}  // namespace gpukern
