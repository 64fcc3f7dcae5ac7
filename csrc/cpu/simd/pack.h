// Copies a block of any strides into rows of the accumulator's type.
#pragma once

#include "cpu/simd/vector.h"

namespace gpukern::cpu {
namespace {

// The even blocks of `kBlock` lanes from x and y, taken in turn; or the odd ones.
template <int kBlock, bool kOdd, class Value, int... kLane>
GPUKERN_INLINE Value interleave(Value x, Value y, std::integer_sequence<int, kLane...>) {
  constexpr int kFromY = sizeof...(kLane) - kBlock, kShift = kOdd ? kBlock : 0;
#ifdef __clang__
  return __builtin_shufflevector(x, y, (kLane + kShift + (kLane & kBlock ? kFromY : 0))...);
#else
  using Indices = decltype(x == y);
  return __builtin_shuffle(x, y, Indices{(kLane + kShift + (kLane & kBlock ? kFromY : 0))...});
#endif
}

// Swaps the square's two off-diagonal quarters, then those of each quarter, and so on down.
template <class S, int kBlock = S::kLanes / 2>
GPUKERN_INLINE void transpose(typename S::Value (&square)[S::kLanes]) {
  constexpr auto kLanes = std::make_integer_sequence<int, S::kLanes>{};
  GPUKERN_UNROLL for (int row = 0; row < S::kLanes; ++row) {
    if (row & kBlock) continue;
    const auto upper = square[row], lower = square[row + kBlock];
    square[row] = interleave<kBlock, false>(upper, lower, kLanes);
    square[row + kBlock] = interleave<kBlock, true>(upper, lower, kLanes);
  }
  if constexpr (kBlock > 1) transpose<S, kBlock / 2>(square);
}

template <class S, DType kFrom>
void pack(Rows target, const View& block, int64_t rows, int64_t cols) {
  using Value = typename S::Value;
  constexpr int kLanes = S::kLanes, kFromSize = size_of(kFrom), kSize = size_of(S::kType);
  const View source = block;  // a copy, which no store can alias
  const int64_t vector_cols = cols - cols % kLanes;

  if (source.col_stride == kFromSize) {
    for (int64_t row = 0; row < rows; ++row) {
      const char* from = source.at(row, 0);
      char* to = target.row(row);
      for (int64_t col = 0; col < vector_cols; col += kLanes) {
        store(to + col * kSize, S::template read<kFrom>(from + col * kFromSize));
      }
      if (vector_cols == cols) continue;
      __builtin_prefetch(from + 1024);  // Masked loads do not set off the hardware's own.
      store(to + vector_cols * kSize,
            S::template read_first<kFrom>(from + vector_cols * kFromSize, int(cols - vector_cols)));
    }
    return;
  }

  int64_t vector_rows = 0;  // of which the first `vector_cols` are done
  if (source.row_stride == kFromSize) {
    vector_rows = rows - rows % kLanes;
    for (int64_t col = 0; col < vector_cols; col += kLanes) {
      for (int64_t row = 0; row < vector_rows; row += kLanes) {
        Value square[kLanes];
        GPUKERN_UNROLL for (int i = 0; i < kLanes; ++i) {
          square[i] = S::template read<kFrom>(source.at(row, col + i));
        }
        transpose<S>(square);
        GPUKERN_UNROLL for (int i = 0; i < kLanes; ++i) {
          store(target.row(row + i) + col * kSize, square[i]);
        }
      }
    }
  }

  for (int64_t row = vector_cols == cols ? vector_rows : 0; row < rows; ++row) {
    char* to = target.row(row);
    if (vector_cols < cols) store(to + vector_cols * kSize, Value{});
    GPUKERN_PRAGMA(GCC unroll 4)
    for (int64_t col = row < vector_rows ? vector_cols : 0; col < cols; ++col) {
      store(to + col * kSize, S::template read_one<kFrom>(source.at(row, col)));
    }
  }
}

}  // namespace
}  // namespace gpukern::cpu
