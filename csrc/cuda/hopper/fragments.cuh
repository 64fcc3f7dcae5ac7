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

struct TermFragments {
  Fragment high[kInstructionsPerStep], middle[kInstructionsPerStep], low[kInstructionsPerStep];
};

template <bool kKMajor>
struct TermLoader {
  LaneView<kKMajor> view;

  __device__ explicit TermLoader(int warp_row)
      : view(warp_row + lane_id() / 4, lane_id() % 4 * 2) {}

  // A stage holds the first or the second `half` of a step.
  __device__ void load(uint32_t a, int half, TermFragments& fragments) const {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int row = i % 2 * 8, k = i / 2 * 8, instruction = 2 * half + i / 4;
      const float2 pair = kKMajor ? view.template at<float2>(a, row, k)
                                  : float2{view.at(a, row, k), view.at(a, row, k + 1)};
      const Terms terms = split(pair.x, pair.y);
      fragments.high[instruction].words[i % 4] = terms.high;
      fragments.middle[instruction].words[i % 4] = terms.middle;
      fragments.low[instruction].words[i % 4] = terms.low;
    }
  }
};

}  // namespace gpukern::cuda::hopper
