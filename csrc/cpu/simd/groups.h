// A GroupUnit's tile, for instructions that add four products of int8 to each lane of a vector.
// `Isa` gives:
//
//   kVectorBytes, kTileRows, kTileVectors
//   left(words), right(words)    an operand as the instruction wants it
//   dot(sums, left, right)
//   kOffset                      that `right` adds to each of its values
#pragma once

#include "cpu/simd/vector.h"

namespace gpukern::cpu {
namespace {

template <class Isa>
void multiply_groups(Rows sums, Rows a, const char* b, int64_t groups, int rows) {
  constexpr int kBytes = Isa::kVectorBytes, kLanes = kBytes / 4, kRowBytes = 4 * GroupUnit::kSide;
  constexpr int kRows = Isa::kTileRows, kVectors = Isa::kTileVectors;
  using Words = Vector<uint32_t, kLanes>;

  for (int top = 0; top < rows; top += kRows) {
    uint32_t excess[kRows] = {};
    for (int row = 0; row < kRows && Isa::kOffset != 0; ++row) {
      Words total = {};
      for (int64_t at = 0; at < 4 * groups; at += kBytes) {
        total = Isa::dot(total, Isa::left(load<Words>(a.row(top + row) + at)), Isa::right(Words{}));
      }
      for (int lane = 0; lane < kLanes; ++lane) excess[row] += total[lane];
    }
    for (int left = 0; left < kRowBytes; left += kVectors * kBytes) {
      const auto place = [&](int row, int v) { return sums.row(top + row) + left + v * kBytes; };
      Words totals[kRows][kVectors];
      GPUKERN_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
        totals[i / kVectors][i % kVectors] =
            load<Words>(place(i / kVectors, i % kVectors)) - excess[i / kVectors];
      }
      for (int64_t group = 0; group < groups; ++group) {
        decltype(Isa::right(Words{})) right[kVectors];
        GPUKERN_UNROLL for (int v = 0; v < kVectors; ++v) {
          right[v] = Isa::right(load<Words>(b + group * kRowBytes + left + v * kBytes));
        }
        GPUKERN_UNROLL for (int row = 0; row < kRows; ++row) {
          const auto x = Isa::left(Words{} + load<uint32_t>(a.row(top + row) + 4 * group));
          GPUKERN_UNROLL for (int v = 0; v < kVectors; ++v) {
            totals[row][v] = Isa::dot(totals[row][v], x, right[v]);
          }
        }
      }
      GPUKERN_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
        store(place(i / kVectors, i % kVectors), totals[i / kVectors][i % kVectors]);
      }
    }
  }
}

// For processors that multiply nothing narrower than 16 bits: each byte's pair is split in two.
template <int kBytes>
struct ByHalves {
  static constexpr int kVectorBytes = kBytes, kTileRows = 4, kTileVectors = 2, kOffset = 0;
  using Words = Vector<uint32_t, kBytes / 4>;
  using Shorts = Vector<int16_t, kBytes / 2>;
  struct Halves {
    Shorts even, odd;
  };
  static GPUKERN_INLINE Halves left(Words x) {
    return {Shorts(Vector<uint16_t, kBytes / 2>(x) << 8) >> 8, Shorts(x) >> 8};
  }
  static GPUKERN_INLINE Halves right(Words x) { return left(x); }
};

// VNNI multiplies unsigned bytes by signed ones.
template <int kBytes>
struct ByOffset {
  static constexpr int kVectorBytes = kBytes, kTileVectors = 2, kOffset = 128;
  using Words = Vector<uint32_t, kBytes / 4>;
  static GPUKERN_INLINE Words left(Words x) { return x; }
  static GPUKERN_INLINE Words right(Words x) { return x ^ 0x80808080; }
};

}  // namespace
}  // namespace gpukern::cpu
