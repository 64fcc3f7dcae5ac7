// Brings a warp's 16 lines of narrow weights from a stage to its registers, scaled and rounded to 16
// bits. A line is 64 bytes long there, or 32 for int4.
#pragma once

#include "cuda/hopper/output.cuh"
#include "cuda/hopper/pipeline.cuh"
#include "cuda/hopper/wgmma.cuh"
#include "cuda/widening.cuh"

namespace gpukern::cuda::hopper {

class WeightLoader {
 public:
  __device__ WeightLoader(const Narrow& narrow, const Work& work, int warp_row)
      : narrow_(narrow), k_(work.first_step * kPanel) {
    const int line = warp_row + lane_id() / 4, pair = lane_id() % 4;
    offset_ = narrow.a_type == DType::i4 ? swizzled(line * 32 + pair, 32) : swizzled(line * 64 + 2 * pair, 64);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      scales_[i] = narrow.a_scales.of_line(work.outer, work.inner, min(work.row + line + 8 * i, narrow.m - 1));
      next_[i] = narrow.a_scales.data ? __ldca(scales_[i] + narrow.a_scales.offset_of(k_)) : 1;
    }
  }

  // The two instructions from this one on, which must be taken in order.
  template <Input kInput>
  __device__ __forceinline__ void load(uint32_t a, int instruction, Fragment (&two)[2]) {
    using T = std::conditional_t<kInput == Input::f16, __half, __nv_bfloat16>;
    const float scales[] = {next_[0], next_[1]};
    if (narrow_.a_scales.varies) {
      const int64_t offset = narrow_.a_scales.offset_of(k_ = min(k_ + kPanel / 2, narrow_.k - 1));
      next_[0] = __ldca(scales_[0] + offset), next_[1] = __ldca(scales_[1] + offset);
    }
    // Pair i is 8 * (i / 2) along k, on line 8 * (i % 2).
    __half2 pairs[8];
    const auto read = [&](int line_bytes, auto pair_at) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int byte = (16 * instruction + i / 2 * 8) * line_bytes / kPanel;
        pairs[i] = pair_at(((a + offset_) ^ byte) + i % 2 * 8 * line_bytes);
      }
    };
    if (narrow_.a_type == DType::i4) {
      read(32, [](uint32_t at) { return pair_from<__half2>(nibbles_as<__half, 0>(load_shared<uint8_t>(at) * 0x1001)); });
    } else {
      with_byte_type(narrow_.a_type, [&](auto type) {
        read(64, [](uint32_t at) { return bytes_as_halves<decltype(type)::value, false>(load_shared<uint16_t>(at)); });
      });
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const float2 pair = __half22float2(pairs[i]);
      two[i / 4].words[i % 4] = rounded_pair<T>(pair.x * scales[i % 2], pair.y * scales[i % 2]);
    }
  }

 private:
  const Narrow& narrow_;
  int offset_, k_;
  const float* scales_[2];
  float next_[2];
};

}  // namespace gpukern::cuda::hopper
