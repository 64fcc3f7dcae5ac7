// Dot products with vectors of any type, which are widened in the registers.
#pragma once

#include "cpu/simd/vector.h"

namespace gpukern::cpu {
namespace {

template <class T, int kLanes>
GPUKERN_INLINE T sum_lanes(Vector<T, kLanes> value) {
  if constexpr (kLanes == 2) {
    return value[0] + value[1];
  } else {
    Vector<T, kLanes / 2> halves[2];
    std::memcpy(halves, &value, sizeof value);
    return sum_lanes<T, kLanes / 2>(halves[0] + halves[1]);
  }
}

template <class S, DType kFrom, int kCount>
GPUKERN_INLINE void add_dots(const DotTask& task, int64_t first) {
  using Value = typename S::Value;
  using Scalar = typename S::Scalar;
  constexpr int kChains = 2;  // for each product, to hide a multiply-add's latency
  const auto place = [&](int i, int64_t k) {
    return task.vectors.row(first + i) + bytes_of<kFrom>(k);
  };
  // Each value is scaled, and not the sum, which could overflow before that.
  Value scales[kCount];
  GPUKERN_UNROLL for (int i = 0; i < kCount; ++i) {
    scales[i] = S::broadcast(task.scales ? task.scales[first + i] : 1);
  }
  constexpr bool kScaled = is_narrow(kFrom);

  Value sums[kCount][kChains] = {};
  int64_t k = 0;
  GPUKERN_PRAGMA(GCC unroll 1)
  for (; k + kChains * S::kLanes <= task.depth; k += kChains * S::kLanes) {
    GPUKERN_UNROLL for (int chain = 0; chain < kChains; ++chain) {
      const int64_t at = k + chain * S::kLanes;
      const Value x = load<Value>(task.x + at * sizeof(Scalar));
      GPUKERN_UNROLL for (int i = 0; i < kCount; ++i) {
        const Value y = S::template read<kFrom>(place(i, at));
        sums[i][chain] = S::Isa::multiply_add(x, kScaled ? y * scales[i] : y, sums[i][chain]);
      }
    }
  }
  for (; k < task.depth; k += S::kLanes) {
    const int rest = static_cast<int>(std::min<int64_t>(S::kLanes, task.depth - k));
    const Value x = S::template read_first<S::kType>(task.x + k * sizeof(Scalar), rest);
    GPUKERN_UNROLL for (int i = 0; i < kCount; ++i) {
      Value y = S::template read_first<kFrom>(place(i, k), rest);
      // Lanes past the end stay zero, whatever the scale.
      if (kScaled) y = S::lane_numbers() < Scalar(rest) ? y * scales[i] : Value{};
      sums[i][0] = S::Isa::multiply_add(x, y, sums[i][0]);
    }
  }
  GPUKERN_UNROLL for (int i = 0; i < kCount; ++i) {
    char* const total = task.sums + (first + i) * sizeof(Scalar);
    store(total, load<Scalar>(total) + sum_lanes<Scalar, S::kLanes>(sums[i][0] + sums[i][1]));
  }
}

template <class S, DType kFrom>
void dot(const DotTask& given) {
  constexpr int kTogether = 4;
  const DotTask task = given;  // a copy, which no store can alias
  // The hardware does not see one stream in short vectors that are read side by side.
  constexpr int64_t kAheadBytes = 2048;
  const int64_t span = kTogether * task.vectors.stride, fetched = span <= kAheadBytes ? span : 0;
  int64_t i = 0;
  for (; i + kTogether <= task.count; i += kTogether) {
    for (int64_t at = 0; at < fetched; at += kCacheLine)
      __builtin_prefetch(task.vectors.row(i) + kAheadBytes + at);
    add_dots<S, kFrom, kTogether>(task, i);
  }
  for (; i < task.count; ++i) add_dots<S, kFrom, 1>(task, i);
}

}  // namespace
}  // namespace gpukern::cpu
