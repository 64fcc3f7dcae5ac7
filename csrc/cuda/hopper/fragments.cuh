// Brings a warp's 16 rows of a float32 a from a stage to its registers. wgmma cannot itself split
// float32, nor read it from shared memory unless k is contiguous.
#pragma once

#include "cuda/hopper/terms.cuh"
#include "cuda/hopper/wgmma.cuh"

namespace gpukern::cuda::hopper {

// A lane's view of a stage, which is 32 deep in k, from a row and a depth of its own.
template <bool kKMajor>
struct LaneView {
  int offset;

  __device__ LaneView(int row, int k) : offset(offset_of(row, k)) {}

  // Gives the value at the lane's row ^ `row`, and its depth ^ `k`. A swizzle is linear in xor, and
  // spans 1024 bytes, so all the loads of a stage share a few addresses.
  template <class Value = float>
  __device__ Value at(uint32_t a, int row, int k) const {
    const int change = offset_of(row, k);
    return load_shared<Value>(((a + offset) ^ change % 1024) + change / 1024 * 1024);
  }

 private:
  __device__ static int offset_of(int row, int k) {
    constexpr int kLine = kFloatPanel;
    const int index = kKMajor ? row * kLine + k : (row / kLine * kLine + k) * kLine + row % kLine;
    return swizzled(index * sizeof(float), kStepBytes);
  }
};

// For a whose rows are contiguous. The upper half of the warp loads its two depths in the other
// order, or it would meet the lower half in the same banks.
struct Tf32Loader {
  bool upper = lane_id() >= 16;
  LaneView<false> view;

  __device__ explicit Tf32Loader(int warp_row)
      : view(warp_row + lane_id() / 4, lane_id() % 4 + 4 * upper) {}

  template <Input>
  __device__ void load(uint32_t a, int instruction, Fragment (&two)[2]) const {
    two[0] = load_one(a, instruction), two[1] = load_one(a, instruction + 1);
  }

  __device__ Fragment load_one(uint32_t a, int instruction) const {
    Fragment fragment;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const float first = view.at(a, 8 * i, 8 * instruction);
      const float second = view.at(a, 8 * i, 8 * instruction + 4);
      fragment.words[i] = __float_as_uint(upper ? second : first);
      fragment.words[i + 2] = __float_as_uint(upper ? first : second);
    }
    return fragment;
  }
};

// A lane's values of one step. Pair i is of the upper row or the lower, as i is even or odd.
struct StepPairs {
  static constexpr int kCount = 4 * kInstructionsPerStep;
  float2 at[kCount];

  // Whether a row has a value under kLeastToLower, other than zero, in any of its four lanes.
  __device__ bool has_tiny_value(int row) const {
    const auto rank = [](float x) { return 2 * __float_as_uint(x) - 1; };  // Zeros come last.
    uint32_t least = UINT32_MAX;
#pragma unroll
    for (int i = row; i < kCount; i += 2) least = min(least, min(rank(at[i].x), rank(at[i].y)));
    return __ballot_sync(~0u, least < rank(kLeastToLower)) >> (lane_id() & ~3) & 15;
  }
};

struct TermFragments {
  Fragment high[kInstructionsPerStep], middle[kInstructionsPerStep], low[kInstructionsPerStep];
  float restoring[2];  // what each row's products must be multiplied by

  __device__ explicit TermFragments(const StepPairs& pairs) {
    const bool lifted[] = {pairs.has_tiny_value(0), pairs.has_tiny_value(1)};
#pragma unroll
    for (int i = 0; i < StepPairs::kCount; ++i) {
      const Terms terms = split(pairs.at[i].x, pairs.at[i].y, lifted[i % 2] ? kLift : 1 / kLift);
      high[i / 4].words[i % 4] = terms.high;
      middle[i / 4].words[i % 4] = terms.middle;
      low[i / 4].words[i % 4] = terms.low;
      restoring[i % 2] = lifted[i % 2] ? 1 / kLift / kLift : 1;
    }
  }
};

template <bool kKMajor>
struct PairLoader {
  LaneView<kKMajor> view;

  __device__ explicit PairLoader(int warp_row)
      : view(warp_row + lane_id() / 4, lane_id() % 4 * 2) {}

  // A stage holds the first or the second `half` of a step.
  __device__ void load(uint32_t a, int half, StepPairs& pairs) const {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int row = i % 2 * 8, k = i / 2 * 8;
      pairs.at[8 * half + i] = kKMajor ? view.template at<float2>(a, row, k)
                                       : float2{view.at(a, row, k), view.at(a, row, k + 1)};
    }
  }
};

}  // namespace gpukern::cuda::hopper
