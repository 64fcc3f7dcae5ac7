#ifdef __aarch64__

#include <arm_neon.h>

#include "cpu/simd/target.h"

#ifdef __clang__
GPUKERN_BEGIN_TARGET("dotprod")
#else
GPUKERN_BEGIN_TARGET("arch=armv8.2-a+dotprod")
#endif

#include "cpu/simd/groups.h"

namespace gpukern::cpu {
namespace {

struct NeonDot {
  static constexpr int kVectorBytes = 16, kTileRows = 4, kTileVectors = 4, kOffset = 0;
  using Words = Vector<uint32_t, 4>;
  static GPUKERN_INLINE int8x16_t left(Words x) { return int8x16_t(x); }
  static GPUKERN_INLINE int8x16_t right(Words x) { return int8x16_t(x); }
  static GPUKERN_INLINE Words dot(Words sums, int8x16_t a, int8x16_t b) {
    return Words(vdotq_s32(int32x4_t(sums), a, b));
  }
};

}  // namespace

constexpr GroupUnit kNeonDot = {"neon_dot", DType::i8, 150e9, multiply_groups<NeonDot>};

}  // namespace gpukern::cpu

GPUKERN_END_TARGET

#endif
