// Hygon's MMAC: gfx928, 92a, 936, 938 and 946. Releases of DTK spell its builtins differently, and
// one may know a card before its MMAC. A kernel whose builtin is missing is left empty, and its
// self-test withdraws it.
#pragma once

#include "hip/units/unit.h"

namespace gpukern::hip {

// These cards' builtins take flags, any of which would saturate, or select another layout.
#if defined(__gfx938__) || defined(__gfx946__)
#define GPUKERN_MMAC_FLAGS 1
#else
#define GPUKERN_MMAC_FLAGS 0
#endif

// On later cards the oldest builtins do not compile, or set those flags.
#if defined(__gfx928__) || defined(__gfx936__)
#define GPUKERN_MMAC_OLD_NAMES 1
#else
#define GPUKERN_MMAC_OLD_NAMES 0
#endif

struct Mmac : Family {
  static constexpr int kWave = 64, kRuns = 4;

  // The operands are MFMA's, but the result is not: a lane has every fourth column of one row.
  template <class>
  static constexpr Place place_of(int lane, int i) {
    return {line_of(lane), group_of(lane) + 4 * i};
  }

  static void multiply();  // so that the name exists without any builtin

#if GPUKERN_MMAC_FLAGS && __has_builtin(__builtin_hcu_mmac_f32_16x16x16_f16_lit_lts)
  static __device__ __forceinline__ Single4 multiply(Tag<_Float16>, Half4 a, Half4 b, Single4 c) {
    return __builtin_hcu_mmac_f32_16x16x16_f16_lit_lts(a, b, c, false, false);
  }
  static __device__ __forceinline__ Single4 multiply(Tag<BFloat16>, Short4 a, Short4 b, Single4 c) {
    return __builtin_hcu_mmac_f32_16x16x16_bf16_lit_lts(a, b, c, false, false);
  }
#elif GPUKERN_MMAC_OLD_NAMES && __has_builtin(__builtin_amdgcn_mmac_f32_16x16x16f16)
  static __device__ __forceinline__ Single4 multiply(Tag<_Float16>, Half4 a, Half4 b, Single4 c) {
    return __builtin_amdgcn_mmac_f32_16x16x16f16(a, b, c);
  }
  static __device__ __forceinline__ Single4 multiply(Tag<BFloat16>, Short4 a, Short4 b, Single4 c) {
    return __builtin_amdgcn_mmac_f32_16x16x16bf16(a, b, c);
  }
#elif __has_builtin(__builtin_hcu_mmac_f32_16x16x16_f16)
  static __device__ __forceinline__ Single4 multiply(Tag<_Float16>, Half4 a, Half4 b, Single4 c) {
    return __builtin_hcu_mmac_f32_16x16x16_f16(a, b, c);
  }
  static __device__ __forceinline__ Single4 multiply(Tag<BFloat16>, Short4 a, Short4 b, Single4 c) {
    return __builtin_hcu_mmac_f32_16x16x16_bf16(a, b, c);
  }
#endif

#if GPUKERN_MMAC_FLAGS && __has_builtin(__builtin_hcu_mmac_i32_16x16x32_i8_lit_clamp_lts)
  static __device__ __forceinline__ Int4 multiply(Tag<int8_t>, Int2 a, Int2 b, Int4 c) {
    return __builtin_hcu_mmac_i32_16x16x32_i8_lit_clamp_lts(a, b, c, false, false, false);
  }
#elif GPUKERN_MMAC_OLD_NAMES && __has_builtin(__builtin_amdgcn_mmac_i32_16x16x32i8)
  static __device__ __forceinline__ Int4 multiply(Tag<int8_t>, long a, long b, Int4 c) {
    return __builtin_amdgcn_mmac_i32_16x16x32i8(a, b, c);
  }
#elif defined(__gfx92a__) && __has_builtin(__builtin_hcu_mmac_i32_16x16x32_i8_clamp)
  static __device__ __forceinline__ Int4 multiply(Tag<int8_t>, Int2 a, Int2 b, Int4 c) {
    return __builtin_hcu_mmac_i32_16x16x32_i8_clamp(a, b, c, false);
  }
#elif __has_builtin(__builtin_hcu_mmac_i32_16x16x32_i8)
  static __device__ __forceinline__ Int4 multiply(Tag<int8_t>, Int2 a, Int2 b, Int4 c) {
    return __builtin_hcu_mmac_i32_16x16x32_i8(a, b, c);
  }
#endif

  // gfx92a and gfx946 have only half the others' depth.
#if defined(__gfx938__) && __has_builtin(__builtin_hcu_mmac_16x16x8_f32_lit_lts)
  static __device__ __forceinline__ Single4 multiply(Tag<float>, Single2 a, Single2 b, Single4 c) {
    return __builtin_hcu_mmac_16x16x8_f32_lit_lts(a, b, c, false, false);
  }
#elif GPUKERN_MMAC_OLD_NAMES && __has_builtin(__builtin_hcu_mmac_16x16x8_f32)
  static __device__ __forceinline__ Single4 multiply(Tag<float>, Single2 a, Single2 b, Single4 c) {
    return __builtin_hcu_mmac_16x16x8_f32(a, b, c);
  }
#elif defined(__gfx946__) && __has_builtin(__builtin_hcu_mmac_16x16x4_f32_vstep_lts)
  static __device__ __forceinline__ Single4 multiply(Tag<float>, float a, float b, Single4 c) {
    return __builtin_hcu_mmac_16x16x4_f32_vstep_lts(a, b, c, 0, false);
  }
#elif defined(__gfx92a__) && __has_builtin(__builtin_hcu_mmac_16x16x4_f32)
  static __device__ __forceinline__ Single4 multiply(Tag<float>, float a, float b, Single4 c) {
    return __builtin_hcu_mmac_16x16x4_f32(a, b, c);
  }
#endif

#if defined(__gfx938__) && __has_builtin(__builtin_hcu_mmac_16x16x4_f64_vstep_lts)
  static __device__ __forceinline__ Double4 multiply(Tag<double>, double a, double b, Double4 c) {
    return __builtin_hcu_mmac_16x16x4_f64_vstep_lts(a, b, c, 0, false);
  }
#elif defined(__gfx936__) && __has_builtin(__builtin_amdgcn_mmac_f64_16x16x4f64_vstep)
  static __device__ __forceinline__ Double4 multiply(Tag<double>, double a, double b, Double4 c) {
    return __builtin_amdgcn_mmac_f64_16x16x4f64_vstep(a, b, c, 0);
  }
#endif
};

}  // namespace gpukern::hip
