// Brings a warp's 16 lines of narrow weights from a stage to its registers, scaled and rounded to
// 16 bits. A line is 64 bytes long there, or 32 for int4.
#pragma once

#include "cuda/hopper/output.cuh"
#include "cuda/hopper/pipeline.cuh"
#include "cuda/hopper/wgmma.cuh"
#include "cuda/widening.cuh"

namespace gpukern::cuda::hopper {

// A branch would cost a warp as much as the widening, so the usual weights have loops of their own.
enum class Weights { int8_by_line, int4, other };

__device__ inline Weights kind_of(const Narrow& narrow) {
  if (narrow.a_type == DType::i4) return Weights::int4;
  return narrow.a_type == DType::i8 && !narrow.a_scales.varies ? Weights::int8_by_line
                                                               : Weights::other;
}

// The scales of a lane's two lines, as k goes by. Each of the four lanes that share those lines
// holds another block's, so that they wait for memory only once in four blocks, and ask long
// before.
class WeightScales {
 public:
  __device__ WeightScales(const Narrow& narrow, const Work& work, int line) : narrow_(narrow) {
    const simt::ScaleTable& table = narrow.a_scales;
#pragma unroll
    for (int i = 0; i < 2; ++i)
      lines_[i] = table.of_line(work.outer, work.inner, min(work.row + line + 8 * i, narrow.m - 1));
    block_ = work.first_step * kPanel;
    left_ = table.varies ? int(table.depth.value() - table.depth.take(block_)) : INT32_MAX;
    if (!table.varies) block_ = 0;
    current = fetch(block_), next_ = fetch(block_ + 1 + lane_id() % 4);
  }

  // Moves on by half a step.
  __device__ __forceinline__ void advance() {
    if ((left_ -= kPanel / 2) > 0) return;
    left_ = int(narrow_.a_scales.depth.value()), ++block_;
    if (holder_ == 0) held_ = next_, next_ = fetch(block_ + 4 + lane_id() % 4);
    current = {__shfl_sync(~0u, held_.x, holder_, 4), __shfl_sync(~0u, held_.y, holder_, 4)};
    holder_ = (holder_ + 1) % 4;
  }

  float2 current;

 private:
  __device__ __forceinline__ float2 fetch(uint32_t block) const {
    const simt::ScaleTable& table = narrow_.a_scales;
    if (!table.data || uint64_t{block} * table.depth.value() >= uint64_t(narrow_.k)) return {1, 1};
    const int64_t offset = block * table.depth_stride;
    return {__ldca(lines_[0] + offset), __ldca(lines_[1] + offset)};
  }

  const Narrow& narrow_;
  const float* lines_[2];
  uint32_t block_;
  int left_, holder_ = 0;  // of the block, along k; the lane that has the next
  float2 held_, next_;
};

template <Weights kKind>
class WeightLoader {
 public:
  __device__ WeightLoader(const Narrow& narrow, const Work& work, int warp_row)
      : type_(narrow.a_type),
        scales_(narrow, work, warp_row + lane_id() / 4),
        offset_(swizzled((warp_row + lane_id() / 4) * kLineBytes + lane_id() % 4 * kLineBytes / 32,
                         kLineBytes)) {}

  // The two instructions from this one on, which must be taken in order.
  template <Input kInput>
  __device__ __forceinline__ void load(uint32_t a, int instruction, Fragment (&two)[2]) {
    using T = std::conditional_t<kInput == Input::f16, __half, __nv_bfloat16>;
    if (instruction == 0) start_step(a);
    const uint32_t* const bits = bits_ + 4 * instruction;
    __half2 pairs[8];
    const auto widen = [&](auto type) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        if constexpr (decltype(type)::value == DType::i4) {
          pairs[i] = pair_from<__half2>(nibbles_as<__half, 0>(bits[i] * 0x1001));
        } else {
          pairs[i] = bytes_as_halves<decltype(type)::value, false>(bits[i]);
        }
      }
    };
    if constexpr (kKind == Weights::other) {
      with_byte_type(type_, widen);
    } else {
      widen(TypeTag<kKind == Weights::int4 ? DType::i4 : DType::i8>{});
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const float2 pair = __half22float2(pairs[i]);
      const float scale = kScalesLast ? 1 : i % 2 ? scales_.current.y : scales_.current.x;
      two[i / 4].words[i % 4] = kScalesLast && kInput == Input::f16
                                    ? bits_of(pairs[i])
                                    : rounded_pair<T>(pair.x * scale, pair.y * scale);
    }
  }

  // Once those instructions are on their way.
  __device__ __forceinline__ void prepare() {
    if constexpr (!kScalesLast) scales_.advance();
  }

  template <int kSums>
  __device__ __forceinline__ void finish(float* sums) const {
#pragma unroll
    for (int i = 0; i < (kScalesLast ? kSums : 0); ++i)
      sums[i] *= i / 2 % 2 ? scales_.current.y : scales_.current.x;
  }

 private:
  static constexpr int kLineBytes = kKind == Weights::int4 ? 32 : 64;
  static constexpr bool kScalesLast = kKind == Weights::int8_by_line;

  // Pair i is 8 * (i / 2) along k, on line 8 * (i % 2).
  __device__ __forceinline__ void start_step(uint32_t a) {
    using Pair = std::conditional_t<kKind == Weights::int4, uint8_t, uint16_t>;
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      bits_[i] =
          load_shared<Pair>(((a + offset_) ^ i / 2 * kLineBytes / 8) + i % 2 * 8 * kLineBytes);
    }
  }

  const DType type_;
  WeightScales scales_;
  const int offset_;
  uint32_t bits_[16];
};

}  // namespace gpukern::cuda::hopper
