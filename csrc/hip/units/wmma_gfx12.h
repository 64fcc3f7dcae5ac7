// AMD's WMMA on RDNA 4.
#pragma once

#include "hip/units/unit.h"

namespace gpukern::hip {

struct WmmaGfx12 : Family {
  static constexpr int kWave = 32, kRuns = 2;

  // A lane has eight neighbouring rows of one column.
  template <class>
  static constexpr Place place_of(int lane, int i) {
    return {8 * group_of(lane) + i, line_of(lane)};
  }

  static __device__ __forceinline__ Single8 multiply(Tag<_Float16>, Half8 a, Half8 b, Single8 c) {
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c);
  }
  static __device__ __forceinline__ Single8 multiply(Tag<BFloat16>, Short8 a, Short8 b, Single8 c) {
    return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(a, b, c);
  }
  static __device__ __forceinline__ Single8 multiply(Tag<E4M3>, Int2 a, Int2 b, Single8 c) {
    return __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(a, b, c);
  }
  // Both operands are signed, and the sums wrap.
  static __device__ __forceinline__ Int8 multiply(Tag<int8_t>, Int2 a, Int2 b, Int8 c) {
    return __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, a, true, b, c, false);
  }
};

}  // namespace gpukern::hip
