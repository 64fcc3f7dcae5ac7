// The loops that multiply: a tile of a product, and the peak rate.
#pragma once

#include "cpu/simd/vector.h"

namespace gpukern::cpu {
namespace {

// Past the row of b in use: a later row of a packed panel, or a later tile of b as it lies.
constexpr int kPrefetchDistance = 512;
// A shallower tile ends before its sums could arrive.
constexpr int kLeastDepthToPrefetch = 32;

template <int kBytes>
GPUKERN_INLINE void prefetch_rows(Rows rows, int count) {
  GPUKERN_PRAGMA(GCC unroll 1) for (int row = 0; row < count; ++row) {
    prefetch<kBytes>(rows.row(row));
  }
}

// One outer product a step: a row of b in vectors, times each of a's elements broadcast. The sums
// start from zero and meet the earlier ones only at the end, which keeps deep products accurate.
template <class S, int kRows, int kVectors, bool kRaggedB>
GPUKERN_INLINE void multiply_tile(const TileTask& task) {
  using Value = typename S::Value;
  using Scalar = typename S::Scalar;
  constexpr int kRowBytes = kVectors * S::kBytes;
  const View a = task.a;
  const Rows b = task.b;
  const int64_t depth = task.depth;
  if (depth >= kLeastDepthToPrefetch) {
    prefetch_rows<kRowBytes>(task.sums, kRows);
    if (task.earlier.data) prefetch_rows<kRowBytes>(task.earlier, kRows);
  }

  Value sums[kRows][kVectors];
  GPUKERN_UNROLL for (int row = 0; row < kRows; ++row) {
    GPUKERN_UNROLL for (int v = 0; v < kVectors; ++v) sums[row][v] = Value{};
  }
  GPUKERN_PRAGMA(GCC unroll 2) for (int64_t k = 0; k < depth; ++k) {
    task.b_goes_on ? prefetch<kRowBytes, 2>(b.row(k + depth))
                   : prefetch<kRowBytes>(b.row(k) + kPrefetchDistance);
    Value right[kVectors];
    GPUKERN_UNROLL for (int v = 0; v < kVectors; ++v) {
      const char* const place = b.row(k) + v * S::kBytes;
      right[v] = kRaggedB && v + 1 == kVectors
                     ? S::template read_first<S::kType>(place, task.b_lanes)
                     : load<Value>(place);
    }
    GPUKERN_UNROLL for (int row = 0; row < kRows; ++row) {
      const Value left = S::broadcast(load<Scalar>(a.at(row, k)));
      GPUKERN_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[row][v] = S::Isa::multiply_add(left, right[v], sums[row][v]);
      }
    }
  }

  const Rows earlier = task.earlier, target = task.sums;
  GPUKERN_UNROLL for (int row = 0; row < kRows; ++row) {
    GPUKERN_UNROLL for (int v = 0; v < kVectors; ++v) {
      if (earlier.data) sums[row][v] += load<Value>(earlier.row(row) + v * S::kBytes);
      char* const place = target.row(row) + v * S::kBytes;
      if (v + 1 < kVectors || task.sum_lanes == S::kLanes) {
        store(place, sums[row][v]);
      } else if (kVectors == 1 && task.sum_lanes == 1) {  // A masked store is far slower.
        store(place, Scalar{sums[row][v][0]});
      } else {
        S::template write_first<S::kType>(place, sums[row][v], task.sum_lanes);
      }
    }
  }
}

template <class S, int kRows, int kVectors, bool kRaggedB>
void multiply_tiles(const TileTask& given) {
  for (TileTask task = given; task.tiles > 0; --task.tiles) {
    multiply_tile<S, kRows, kVectors, kRaggedB>(task);
    task.a.data += task.apart.a, task.b.data += task.apart.b, task.sums.data += task.apart.c;
    if (task.earlier.data) task.earlier.data += task.earlier_apart;
  }
}

// As many independent chains as a tile has, which is enough to fill every unit's pipeline.
template <class S>
constexpr int kPeakChains = S::Isa::kTileRows * S::Isa::kTileVectors;

template <class S>
void peak(float* outputs, int64_t iterations, float one) {
  using Value = typename S::Value;
  const Value unit = S::broadcast(one);
  // Chains that started alike would be merged by the compiler.
  Value sums[kPeakChains<S>];
  GPUKERN_UNROLL for (int chain = 0; chain < kPeakChains<S>; ++chain) {
    sums[chain] = S::broadcast(-chain);
  }
  for (int64_t i = 0; i < iterations; ++i) {
    GPUKERN_UNROLL for (int chain = 0; chain < kPeakChains<S>; ++chain) {
      sums[chain] = S::Isa::multiply_add(sums[chain], unit, unit);
    }
  }
  GPUKERN_UNROLL for (int chain = 0; chain < kPeakChains<S>; ++chain) {
    const Value steps = sums[chain] + S::broadcast(chain);
    store(reinterpret_cast<char*>(outputs + chain * S::kLanes),
          __builtin_convertvector(steps, Vector<float, S::kLanes>));
  }
}

}  // namespace
}  // namespace gpukern::cpu
