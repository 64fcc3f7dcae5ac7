// What a matmul kernel is asked to do.
#pragma once

#include "core/contract/epilogue.h"

namespace gpukern {

// What a narrow operand's values are multiplied by: one float32 for each block of `lines` rows of
// a, or columns of b, by `depth` of k. Either way, the rows of this matrix go with the lines, and
// its columns with k. Its address is null if there are no scales.
struct Scales : Matrix {
  static constexpr int32_t kWhole = INT32_MAX;
  int32_t lines = kWhole, depth = kWhole;  // `depth` is kWhole unless scales change along k
  int32_t first_line = 0;                  // where the operand starts within its first block

  bool vary_along_k() const { return depth != kWhole; }
};

// c = epilogue(a @ b), for each of outer * inner products. Product i uses the matrices at
// (i / inner) * outer_stride + (i % inner) * inner_stride.
//
// Core guarantees that m, n, k and the number of products are from 1 to 2^31 - 1 (offsets still
// need 64 bits), that a and b hold `dtype`, and that c is row-major, holds `out_dtype` and overlaps
// no input. A kernel that asks for `Layouts::any` gets only the lower bound and the lack of
// overlap. A kernel must write nothing outside c's elements, and must not let the padding between
// rows, which may hold NaN, reach a sum.
//
// Where `dtype` is narrow, it is b's, and a holds one of the kernel's `a_dtypes`.
// - int4 comes two to a byte along k, the first in the low bits, in lines that start on 16 bytes.
// - Sums and the epilogue are float32, and c is float16, bfloat16 or float32; with a float a, it is
//   that type or float32, and b's scaled values may be rounded to a's type.
// - Or c is int32, and holds the exact sums, modulo 2^32. There is then no scale and no epilogue.
struct MatmulProblem {
  DType dtype = DType::f32;
  DType out_dtype = DType::f32;  // `dtype`, or its accumulator's
  int64_t m = 1, n = 1, k = 1;
  int64_t outer = 1, inner = 1;
  Matrix a, b, c;
  Epilogue epilogue;
  Scales a_scales, b_scales;
  bool reproducible = false;  // see MatmulKernel::summation
  bool upper_only = false;    // c is square, and may hold anything below its diagonal
  Address skip_if;            // a word that cancels the work unless it is 0; see simt/residues.h

  bool is_exact() const { return out_dtype == DType::i32; }
  DType sum_type() const { return dtype == DType::f64 ? DType::f64 : DType::f32; }
  int64_t products() const { return outer * inner; }

  // The same work from the given product, row and column on, for a kernel that takes it in parts.
  MatmulProblem from(int64_t outer_index, int64_t inner_index, int64_t row, int64_t col) const {
    const auto move = [=](Matrix& x, int64_t rows, int64_t cols) {
      x.address = x.address + (outer_index * x.outer_stride + inner_index * x.inner_stride +
                               rows * x.row_stride + cols * x.col_stride);
    };
    MatmulProblem rest = *this;
    rest.outer -= outer_index, rest.inner -= inner_index, rest.m -= row, rest.n -= col;
    move(rest.a, row, 0), move(rest.b, 0, col), move(rest.c, row, col);
    const auto move_scales = [=](Scales& x, int64_t lines) {
      if (!x.address) return;
      move(x, (x.first_line + lines) / x.lines, 0);
      x.first_line = static_cast<int32_t>((x.first_line + lines) % x.lines);
    };
    move_scales(rest.a_scales, row), move_scales(rest.b_scales, col);
    rest.upper_only &= row == col;
    if (epilogue.residual.address) move(rest.epilogue.residual, row, col);
    if (epilogue.bias) rest.epilogue.bias = epilogue.bias + col * size_of(epilogue.bias_dtype);
    return rest;
  }
};

}  // namespace gpukern
