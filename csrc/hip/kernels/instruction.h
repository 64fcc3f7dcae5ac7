// The matrix instruction by itself: issued once for `check`, and in a loop for `bench`.
#pragma once

#include "core/contract/narrow_types.h"
#include "hip/units/unit.h"

namespace gpukern::hip {

struct ProbeArgs {
  const void *a, *b;  // all three row-major
  void* d;
};

// d = a @ b + d. Any wave but the first leaves.
template <class Unit>
__device__ __forceinline__ void issue_once(const ProbeArgs& args) {
  using T = typename Unit::Element;
  using Operand = typename Unit::Operand;
  const auto lane = static_cast<int>(threadIdx.x);
  if (lane >= Unit::kWave) return;
  T a[Unit::kRunLength], b[Unit::kRunLength];
#pragma unroll
  for (int i = 0; i < Unit::kRunLength; ++i) {
    const int depth = Unit::run_of(lane) * Unit::kRunLength + i;
    a[i] = static_cast<const T*>(args.a)[line_of(lane) * Unit::kDepth + depth];
    b[i] = static_cast<const T*>(args.b)[depth * kSide + line_of(lane)];
  }
  const auto sum_at = [&](int i) {
    const Place at = Unit::place_of(lane, i);
    return static_cast<typename Unit::Sum*>(args.d) + at.row * kSide + at.col;
  };
  typename Unit::Sums sums = {};
#pragma unroll
  for (int i = 0; i < Unit::kSumsPerLane; ++i) sums[i] = *sum_at(i);
  sums = Unit::multiply(simt::bits_as<Operand>(a), simt::bits_as<Operand>(b), sums);
#pragma unroll
  for (int i = 0; i < Unit::kSumsPerLane; ++i) *sum_at(i) = sums[i];
}

struct PeakArgs {
  float one;  // a run-time value, so that the compiler can fold nothing
  int iterations;
  float* outputs;
};

// See MatrixPeak for what this computes.
template <class Unit>
__device__ __forceinline__ void issue_in_loop(const PeakArgs& args) {
  using T = typename Unit::Element;
  using Sums = typename Unit::Sums;
  T run[Unit::kRunLength];
#pragma unroll
  for (T& one : run) {
    one = T(std::is_same_v<T, E4M3> ? Float8<4>::from_float(simt::bits_as<uint32_t>(args.one))
                                    : args.one);
  }
  const auto ones = simt::bits_as<typename Unit::Operand>(run);
  Sums chains[MatrixPeak::kChains];
#pragma unroll
  for (int c = 0; c < MatrixPeak::kChains; ++c) {
    chains[c] = Sums{} + static_cast<typename Unit::Sum>(
                             args.one * float(c * MatrixPeak::kSteps * Unit::kDepth));
  }
  for (int iteration = 0; iteration < args.iterations; ++iteration) {
#pragma unroll
    for (int step = 0; step < MatrixPeak::kSteps; ++step) {
#pragma unroll
      for (Sums& chain : chains) chain = Unit::multiply(ones, ones, chain);
    }
  }
  float total = 0;
#pragma unroll
  for (const Sums& chain : chains) {
#pragma unroll
    for (int i = 0; i < Unit::kSumsPerLane; ++i) total += static_cast<float>(chain[i]);
  }
  args.outputs[simt::thread_in_grid()] = total / Unit::kSumsPerLane;
}

}  // namespace gpukern::hip
