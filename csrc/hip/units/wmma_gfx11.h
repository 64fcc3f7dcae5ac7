// AMD's WMMA on RDNA 3.
#pragma once

#include "hip/units/unit.h"

namespace gpukern::hip {

struct WmmaGfx11 : Family {
  static constexpr int kWave = 32;
  static constexpr int kRuns = 1;  // A whole line, which both halves of the wave must hold.

  // A lane has every other row of one column.
  template <class>
  static constexpr Place place_of(int lane, int i) {
    return {2 * i + group_of(lane), line_of(lane)};
  }

  static __device__ __forceinline__ Single8 multiply(Tag<_Float16>, Half16 a, Half16 b, Single8 c) {
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c);
  }
  static __device__ __forceinline__ Single8 multiply(Tag<BFloat16>, Short16 a, Short16 b,
                                                     Single8 c) {
    return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(a, b, c);
  }
  // Both operands are signed, and the sums wrap.
  static __device__ __forceinline__ Int8 multiply(Tag<int8_t>, Int4 a, Int4 b, Int8 c) {
    return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, a, true, b, c, false);
  }
};

}  // namespace gpukern::hip
