// Names a product apart from its data, for the caches of the call path.
#pragma once

#include <array>

#include "core/problem.h"

namespace gpukern {

// All that a cost, a plan or a refusal may depend on. With less, a result's bits could depend on
// the calls that came before it.
using ProblemKey = std::array<int64_t, 22>;

// `owner` and `setting` stand for what else the cached value depends on.
inline ProblemKey key_of(const MatmulProblem& p, const void* owner, int setting) {
  constexpr uintptr_t kLargestAlignment = 256;
  int64_t options = setting << 4 | static_cast<int>(p.dtype) << 2 | static_cast<int>(p.out_dtype);
  for (bool option : {bool(p.bias), p.bias_scalar != 0, p.relu, p.scale != 1}) {
    options = options << 1 | option;
  }
  ProblemKey key{reinterpret_cast<intptr_t>(owner), options, p.m, p.n, p.k, p.outer, p.inner};
  auto next = key.begin() + 7;
  for (const Matrix* x : {&p.a, &p.b, &p.c}) {
    const uintptr_t offset = x->address.offset | kLargestAlignment;
    const auto alignment = static_cast<int64_t>(offset & -offset);
    *next++ = alignment << 8 | x->element.bytes << 3 | x->element.kind << 1 | x->element.swapped;
    *next++ = x->row_stride;
    *next++ = x->col_stride;
    *next++ = x->outer_stride;
    *next++ = x->inner_stride;
  }
  return key;
}

}  // namespace gpukern
