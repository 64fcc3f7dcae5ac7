// What the kernel tables' cost models share.
#pragma once

#include "core/contract/matmul.h"

namespace gpukern {

// The least that a product must move through memory.
inline double bytes_moved(const MatmulProblem& p) {
  const auto bytes = [&p](const Matrix& x, int64_t rows, int64_t cols) {
    const double matrices = double(x.outer_stride ? p.outer : 1) * (x.inner_stride ? p.inner : 1);
    const double element_bytes = x.element.dtype == DType::i4 ? 0.5 : x.element.bytes;
    return matrices * double(rows) * double(cols) * element_bytes;
  };
  return bytes(p.a, p.m, p.k) + bytes(p.b, p.k, p.n) + bytes(p.c, p.m, p.n);
}

}  // namespace gpukern
