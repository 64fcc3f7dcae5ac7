// Names a product apart from its data, for the caches of the call path.
#pragma once

#include <array>

#include "core/contract/matmul.h"

namespace gpukern {

// All that a cost, a plan or a refusal may depend on. With less, a result's bits could depend on
// the calls that came before it.
using ProblemKey = std::array<int64_t, 29>;

// `owner` and `setting` stand for what else the cached value depends on.
inline ProblemKey key_of(const MatmulProblem& p, const void* owner, int setting) {
  constexpr uintptr_t kLargestAlignment = 256;
  const Epilogue& e = p.epilogue;
  int64_t options = setting;
  for (int byte : {index_of(p.dtype), index_of(p.out_dtype), static_cast<int>(e.activation)}) {
    options = options << 8 | byte;
  }
  for (bool option : {bool(e.bias), e.bias_scalar != 0, e.scale != 1, bool(e.residual.address),
                      e.residual.address == p.c.address, p.reproducible, p.upper_only}) {
    options = options << 1 | option;
  }
  ProblemKey key{reinterpret_cast<intptr_t>(owner), options, p.m, p.n, p.k, p.outer, p.inner};
  auto next = key.begin() + 7;
  for (const Matrix* x : {&p.a, &p.b, &p.c, &e.residual}) {
    const uintptr_t offset = x->address.offset | kLargestAlignment;
    const auto alignment = static_cast<int64_t>(offset & -offset);
    *next++ = alignment << 16 | index_of(x->element.dtype) << 8 | x->element.swapped;
    *next++ = x->row_stride;
    *next++ = x->col_stride;
    *next++ = x->outer_stride;
    *next++ = x->inner_stride;
  }
  for (const Scales* x : {&p.a_scales, &p.b_scales}) {
    *next++ = x->address ? int64_t{x->lines} << 32 | x->depth : 0;
  }
  return key;
}

}  // namespace gpukern
