// What a kernel is asked to do. Plain data, so that vendor compilers can include it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/dtype.h"

namespace gpukern {

constexpr int64_t ceil_div(int64_t x, int64_t y) { return (x + y - 1) / y; }
constexpr int64_t round_up(int64_t x, int64_t y) { return ceil_div(x, y) * y; }

// A place in device memory. Where memory has flat addresses, `buffer` is null and `offset` is the
// address. Either way the low bits of `offset` give the alignment.
struct Address {
  void* buffer = nullptr;
  uintptr_t offset = 0;

  static Address flat(const void* pointer) {
    return {nullptr, reinterpret_cast<uintptr_t>(pointer)};
  }
  template <class T = void>
  T* as() const {
    return reinterpret_cast<T*>(offset);
  }
  Address operator+(int64_t bytes) const {
    return {buffer, offset + static_cast<uintptr_t>(bytes)};
  }
  explicit operator bool() const { return buffer != nullptr || offset != 0; }
};

// A batch of matrices as BLAS describes them. Strides are in elements.
struct DenseMatrix {
  Address address;
  bool column_major;
  int64_t leading;       // between rows, or between columns; at least their length
  int64_t outer_stride;  // between matrices at each level of the batch; 0 broadcasts; not negative
  int64_t inner_stride;
};

// A batch of matrices in any layout. Strides are in bytes, and may be zero or negative.
struct Matrix {
  Address address;
  Element element;
  int64_t row_stride = 0;
  int64_t col_stride = 0;
  int64_t outer_stride = 0;
  int64_t inner_stride = 0;

  // These hold for every matrix that a kernel is given, unless it asks for `Layouts::any`.
  bool column_major() const { return col_stride != element.bytes; }
  int64_t pitch() const { return column_major() ? col_stride : row_stride; }  // in bytes
  DenseMatrix dense() const {
    const int64_t bytes = element.bytes;
    return {address, column_major(), pitch() / bytes, outer_stride / bytes, inner_stride / bytes};
  }
};

// c = activation(a @ b + bias) * scale, for each of outer * inner products. Product i uses the
// matrices at (i / inner) * outer_stride + (i % inner) * inner_stride.
//
// Core guarantees that m, n, k and the number of products are from 1 to 2^31 - 1 (offsets still
// need 64 bits), that a and b hold `dtype`, and that c is row-major, holds `out_dtype` and
// overlaps no input. A kernel that asks for `Layouts::any` gets only the lower bound and the lack
// of overlap. A kernel must write nothing outside c's elements, and must not let the padding
// between rows, which may hold NaN, reach a sum.
struct MatmulProblem {
  DType dtype = DType::f32;
  DType out_dtype = DType::f32;  // `dtype`, or f32 for 16-bit operands
  int64_t m = 1, n = 1, k = 1;
  int64_t outer = 1, inner = 1;
  Matrix a, b, c;
  Address bias;            // n contiguous values of the accumulator's type, or null
  double bias_scalar = 0;  // used when `bias` is null; already rounded to the accumulator's type
  bool relu = false;       // must keep NaN
  double scale = 1;        // already rounded to the accumulator's type

  int64_t products() const { return outer * inner; }
};

// y = max(x + bias, 0) * scale over `count` >= 1 contiguous elements, computed in the
// accumulator's type. y is x or does not overlap it.
struct AddReluMulProblem {
  DType dtype = DType::f32;
  int64_t count = 1;
  Address x, y;
  double bias = 0;  // both already rounded to the accumulator's type
  double scale = 1;
};

// A strided copy that keeps the bits of one type, widens, or rounds f64 to f32. Strides are in
// elements and may be negative, and zero in the source. Unused leading dimensions have size 1, and
// the destination's smallest stride comes last. Nothing is empty, and the two do not overlap.
struct CopyProblem {
  static constexpr int kRank = 4;

  DType source_dtype = DType::f32;
  DType target_dtype = DType::f32;
  Address source, target;
  int64_t shape[kRank] = {1, 1, 1, 1};
  int64_t source_strides[kRank] = {};
  int64_t target_strides[kRank] = {};

  int64_t count() const { return shape[0] * shape[1] * shape[2] * shape[3]; }
};

}  // namespace gpukern
