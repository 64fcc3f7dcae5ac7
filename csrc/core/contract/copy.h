// The copy that every queue can make.
#pragma once

#include "core/contract/layouts.h"

namespace gpukern {

// A strided copy that keeps the bits of floats or of bytes (as int8), or else widens floats or
// rounds f64 to f32. Strides are in elements and may be negative, and zero in the source. The
// target's smallest stride comes last. Nothing is empty, and the two do not overlap.
struct CopyProblem {
  DType source_dtype = DType::f32;
  DType target_dtype = DType::f32;
  Address source, target;
  int64_t shape[kRank] = {1, 1, 1, 1};
  int64_t source_strides[kRank] = {};
  int64_t target_strides[kRank] = {};
  // Writes only where the last index is less than the one before it. The source is then the
  // target's own transpose, so that this makes a square matrix symmetric.
  bool below_diagonal = false;

  int64_t count() const { return shape[0] * shape[1] * shape[2] * shape[3]; }
};

}  // namespace gpukern
