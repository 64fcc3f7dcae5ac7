// Copies a block of any strides into rows of the accumulator's type.
#pragma once

#include "cpu/simd/vector.h"

namespace gpukern::cpu {
namespace {

// These lanes of x and y, numbered as if y followed x.
template <int... kChosen, class Value>
GPUKERN_INLINE Value shuffle(Value x, Value y) {
#ifdef __clang__
  return __builtin_shufflevector(x, y, kChosen...);
#else
  return __builtin_shuffle(x, y, decltype(x == y){kChosen...});
#endif
}

// The even blocks of `kBlock` lanes from x and y, taken in turn; or the odd ones.
template <int kBlock, bool kOdd, class Value, int... kLane>
GPUKERN_INLINE Value interleave(Value x, Value y, std::integer_sequence<int, kLane...>) {
  constexpr int kFromY = sizeof...(kLane) - kBlock, kShift = kOdd ? kBlock : 0;
  return shuffle<(kLane + kShift + (kLane & kBlock ? kFromY : 0))...>(x, y);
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

// Every `kApart`-th element of as many vectors. Each step of the recursion brings in one vector.
template <class S, int kApart, int kPart = kApart - 1, int... kLane>
GPUKERN_INLINE auto read_apart(const char* source, std::integer_sequence<int, kLane...> lanes) {
  constexpr int kLanes = S::kLanes;
  const auto part = load<typename S::Value>(source + kPart * S::kBytes);
  auto earlier = part;
  if constexpr (kPart > 0) earlier = read_apart<S, kApart, kPart - 1>(source, lanes);
  return shuffle<(kLane * kApart / kLanes == kPart ? kLanes + kLane * kApart % kLanes : kLane)...>(
      earlier, part);
}

// For the parts of complex numbers, the channels of pixels or the coordinates of points.
template <class S, int kApart>
void pack_interleaved(Rows target, Rows source, int64_t rows, int64_t cols) {
  constexpr int kPageBytes = 4096;  // The hardware's own prefetching stops at the end of each.
  for (int64_t at = 0; at < cols * size_of(S::kType); at += S::kBytes) {
    prefetch<kApart * S::kBytes>(source.data + kApart * at + kPageBytes);
    for (int64_t row = 0; row < rows; ++row)
      store(target.row(row) + at,
            read_apart<S, kApart>(source.row(row) + kApart * at, S::kEachLane));
  }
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

  constexpr decltype(&pack_interleaved<S, 2>) kByDistance[] = {
      pack_interleaved<S, 2>, pack_interleaved<S, 3>, pack_interleaved<S, 4>};
  const int64_t apart = source.col_stride % kSize == 0 ? source.col_stride / kSize : 0;
  if (kFrom == S::kType && apart >= 2 && apart <= 4 && cols > kLanes) {
    // Whole vectors would reach past a row's last element.
    const int64_t most = (cols - 1) / kLanes * kLanes;
    kByDistance[apart - 2](target, source.rows(), rows, most);
    return pack<S, kFrom>({target.data + most * kSize, target.stride}, source.from(0, most), rows,
                          cols - most);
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
