// Brings a warp's 16 lines of narrow weights from a stage to its registers, scaled and rounded to 16
// bits. A line is 64 bytes long there, or 32 for int4.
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
  return narrow.a_type == DType::i8 && !narrow.a_scales.varies ? Weights::int8_by_line : Weights::other;
}

template <Weights kKind>
class WeightLoader {
 public:
  __device__ WeightLoader(const Narrow& narrow, const Work& work, int warp_row)
      : narrow_(narrow), k_(work.first_step * kPanel) {
    const int line = warp_row + lane_id() / 4;
    offset_ = swizzled(line * kLineBytes + lane_id() % 4 * kLineBytes / 32, kLineBytes);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      lines_[i] = narrow.a_scales.of_line(work.outer, work.inner, min(work.row + line + 8 * i, narrow.m - 1));
    }
    fetch_scales();
  }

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
      with_byte_type(narrow_.a_type, widen);
    } else {
      widen(TypeTag<kKind == Weights::int4 ? DType::i4 : DType::i8>{});
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const float2 pair = __half22float2(pairs[i]);
      const float scale = kScalesLast ? 1 : scales_[instruction + i % 2];
      two[i / 4].words[i % 4] = kScalesLast && kInput == Input::f16 ? bits_of(pairs[i]) : rounded_pair<T>(pair.x * scale, pair.y * scale);
    }
  }

  template <int kSums>
  __device__ __forceinline__ void finish(float* sums) const {
#pragma unroll
    for (int i = 0; i < (kScalesLast ? kSums : 0); ++i) sums[i] *= next_scales_[i / 2 % 2];
  }

 private:
  static constexpr int kLineBytes = kKind == Weights::int4 ? 32 : 64;
  static constexpr bool kScalesLast = kKind == Weights::int8_by_line;

  // Pair i is 8 * (i / 2) along k, on line 8 * (i % 2).
  __device__ __forceinline__ void start_step(uint32_t a) {
    using Pair = std::conditional_t<kKind == Weights::int4, uint8_t, uint16_t>;
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      bits_[i] = load_shared<Pair>(((a + offset_) ^ i / 2 * kLineBytes / 8) + i % 2 * 8 * kLineBytes);
    }
    if constexpr (!kScalesLast) {
#pragma unroll
      for (int i = 0; i < 4; ++i) scales_[i] = next_scales_[i];
      k_ += kPanel;
      fetch_scales();
    }
  }

  // Of both halves of a step, and the lane's two lines.
  __device__ __forceinline__ void fetch_scales() {
#pragma unroll
    for (int i = 0; i < (kScalesLast ? 2 : 4); ++i) {
      const simt::ScaleTable& table = narrow_.a_scales;
      const int k = min(k_ + i / 2 * kPanel / 2, narrow_.k - 1);
      next_scales_[i] = table.data ? __ldca(lines_[i % 2] + table.offset_of(k)) : 1;
    }
  }

  const Narrow& narrow_;
  int offset_, k_;
  const float* lines_[2];
  uint32_t bits_[16];
  float scales_[4], next_scales_[4];
};

}  // namespace gpukern::cuda::hopper
