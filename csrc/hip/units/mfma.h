// AMD's MFMA: gfx90a, gfx942 and gfx950.
#pragma once

#include "hip/units/unit.h"

namespace gpukern::hip {

struct Mfma : Family {
  static constexpr int kWave = 64, kRuns = 4;

  // A lane has four neighbouring rows of one column, or in float64 every fourth.
  template <class T>
  static constexpr Place place_of(int lane, int i) {
    return {sizeof(T) == 8 ? group_of(lane) + 4 * i : 4 * group_of(lane) + i, line_of(lane)};
  }

  // The three zeros turn off the broadcasting of operands between lanes.
  static __device__ __forceinline__ Single4 multiply(Tag<float>, float a, float b, Single4 c) {
    return __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, c, 0, 0, 0);
  }
  static __device__ __forceinline__ Double4 multiply(Tag<double>, double a, double b, Double4 c) {
    return __builtin_amdgcn_mfma_f64_16x16x4f64(a, b, c, 0, 0, 0);
  }

#ifdef __gfx950__
  static constexpr bool kLoadsToLds = true;
  using Brain8 = __bf16 __attribute__((vector_size(16)));

  static __device__ __forceinline__ Single4 multiply(Tag<_Float16>, Half8 a, Half8 b, Single4 c) {
    return __builtin_amdgcn_mfma_f32_16x16x32_f16(a, b, c, 0, 0, 0);
  }
  static __device__ __forceinline__ Single4 multiply(Tag<BFloat16>, Brain8 a, Brain8 b, Single4 c) {
    return __builtin_amdgcn_mfma_f32_16x16x32_bf16(a, b, c, 0, 0, 0);
  }
  static __device__ __forceinline__ Int4 multiply(Tag<int8_t>, Int4 a, Int4 b, Int4 c) {
    return __builtin_amdgcn_mfma_i32_16x16x64_i8(a, b, c, 0, 0, 0);
  }
  // gfx942's instruction of this name is for another format of float8.
  static __device__ __forceinline__ Single4 multiply(Tag<E4M3>, long a, long b, Single4 c) {
    return __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(a, b, c, 0, 0, 0);
  }
#else
  static __device__ __forceinline__ Single4 multiply(Tag<_Float16>, Half4 a, Half4 b, Single4 c) {
    return __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0);
  }
  static __device__ __forceinline__ Single4 multiply(Tag<BFloat16>, Short4 a, Short4 b, Single4 c) {
    return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0);
  }
#endif

#if defined(__gfx90a__)
  static __device__ __forceinline__ Int4 multiply(Tag<int8_t>, int a, int b, Int4 c) {
    return __builtin_amdgcn_mfma_i32_16x16x16i8(a, b, c, 0, 0, 0);
  }
#elif defined(__gfx942__)
  static __device__ __forceinline__ Int4 multiply(Tag<int8_t>, long a, long b, Int4 c) {
    return __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, c, 0, 0, 0);
  }
#endif

#ifndef __gfx90a__
  static constexpr int kChiplets = 8, kMostThreads = 512;
#endif
};

}  // namespace gpukern::hip
