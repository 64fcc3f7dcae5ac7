// An operand of one product, which may be narrow and have scales.
#pragma once

#include "core/contract/matmul.h"
#include "cpu/instruction_set.h"

namespace gpukern::cpu {

// One matrix of a batch.
inline View view_of(const Matrix& x, int64_t outer, int64_t inner) {
  const Address first = x.address + (outer * x.outer_stride + inner * x.inner_stride);
  return {first.as<char>(), x.row_stride, x.col_stride, x.element};
}

// Its lines are a's rows or b's columns.
struct Factor {
  View values;  // as lines of k, from the matrix's first element
  View scales;  // likewise, or null
  const Scales* blocks;
  bool packed;              // as int4 is in a narrow product
  int64_t line = 0, k = 0;  // where this part of it starts

  static Factor of(const MatmulProblem& p, bool is_b, int64_t outer, int64_t inner) {
    const Scales& scales = is_b ? p.b_scales : p.a_scales;
    const View values = is_b ? view_of(p.b, outer, inner).transposed() : view_of(p.a, outer, inner);
    return {values, view_of(scales, outer, inner), &scales, is_b && p.dtype == DType::i4};
  }

  Factor from(int64_t lines, int64_t depth) const {
    return {values, scales, blocks, packed, line + lines, k + depth};
  }
  View view() const { return values.from(line, k); }  // unless it is packed
  Rows lines() const { return values.from(line, packed ? k / 2 : k).rows(); }  // if contiguous
  const char* scale_address(int64_t lines, int64_t depth) const;
  float scale_at(int64_t lines, int64_t depth) const;
};

// Copies int4 values to rows of int8.
void unpack(Rows target, const Factor& x, int64_t lines, int64_t depth);

// Widens and scales a block, as `pack` does. Its rows are the lines, or with `across` the depths.
void pack(const Loops& loops, Rows target, const Factor& x, int64_t lines, int64_t depth,
          bool across);

}  // namespace gpukern::cpu
