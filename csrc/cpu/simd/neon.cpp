// NEON is part of every 64-bit Arm processor, so this file needs no target of its own.
#ifdef __aarch64__

#include <arm_neon.h>

#include "cpu/simd/loops.h"

namespace gpukern::cpu {
namespace {

struct Neon : CachedStores, PartsByLanes {
  static constexpr int kVectorBytes = 16;
  // 20 sums, four vectors of b and five elements of a: a sixth row would not fit in 32 registers,
  // since compilers load the whole column of a before its first use.
  static constexpr int kTileRows = 5, kTileVectors = 4;

  static GPUKERN_INLINE float32x4_t multiply_add(float32x4_t x, float32x4_t y, float32x4_t z) {
    return vfmaq_f32(z, x, y);
  }
  static GPUKERN_INLINE float64x2_t multiply_add(float64x2_t x, float64x2_t y, float64x2_t z) {
    return vfmaq_f64(z, x, y);
  }

  static GPUKERN_INLINE float32x4_t sqrt(float32x4_t x) { return vsqrtq_f32(x); }
  static GPUKERN_INLINE float64x2_t sqrt(float64x2_t x) { return vsqrtq_f64(x); }

  static GPUKERN_INLINE float32x4_t widen_f16(uint16x4_t x) {
    return vcvt_f32_f16(vreinterpret_f16_u16(x));
  }
  static GPUKERN_INLINE uint16x4_t narrow_f16(float32x4_t x) {
    return vreinterpret_u16_f16(vcvt_f16_f32(x));
  }
};

}  // namespace

constexpr InstructionSet kNeon = {"neon", "NEON FMA", loops_of<Neon, float>(),
                                  loops_of<Neon, double>()};

}  // namespace gpukern::cpu

#endif
