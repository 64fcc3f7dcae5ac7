#ifdef __x86_64__

#include <immintrin.h>

#include "cpu/simd/target.h"

GPUKERN_BEGIN_TARGET("avx512f,avx2,fma,f16c")

#include "cpu/simd/loops.h"

namespace gpukern::cpu {
namespace {

struct Avx512 {
  static constexpr int kVectorBytes = 64;
  // 24 sums of the 32 registers, in the shape that needs the fewest loads for them.
  static constexpr int kTileRows = 6, kTileVectors = 4;
  // The conversions without a mask trip GCC 12's warning about uninitialised values.
  static constexpr __mmask16 kEveryLane = 0xffff;

  static GPUKERN_INLINE __m512 multiply_add(__m512 x, __m512 y, __m512 z) {
    return _mm512_fmadd_ps(x, y, z);
  }
  static GPUKERN_INLINE __m512d multiply_add(__m512d x, __m512d y, __m512d z) {
    return _mm512_fmadd_pd(x, y, z);
  }

  static GPUKERN_INLINE __m512 sqrt(__m512 x) { return _mm512_maskz_sqrt_ps(kEveryLane, x); }
  static GPUKERN_INLINE __m512d sqrt(__m512d x) { return _mm512_maskz_sqrt_pd(0xff, x); }

  static GPUKERN_INLINE __m512 widen_f16(Vector<uint16_t, 16> x) {
    return _mm512_maskz_cvtph_ps(kEveryLane, __m256i(x));
  }
  static GPUKERN_INLINE __m256i narrow_f16(__m512 x) {
    return _mm512_maskz_cvtps_ph(kEveryLane, x, _MM_FROUND_TO_NEAREST_INT);
  }

  static GPUKERN_INLINE __mmask16 mask_of(int bytes) { return (1u << (bytes >> 2)) - 1; }
  static GPUKERN_INLINE __m512 load_first(const char* source, int bytes) {
    return _mm512_maskz_loadu_ps(mask_of(bytes), source);
  }
  static GPUKERN_INLINE void store_first(char* target, __m512 value, int bytes) {
    _mm512_mask_storeu_ps(target, mask_of(bytes), value);
  }

  template <class Value>
  static GPUKERN_INLINE void stream(char* target, Value value) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(target), __m512i(value));
  }
  static void end_streaming() { _mm_sfence(); }
};

}  // namespace

constexpr InstructionSet kAvx512 = {"avx512", "AVX-512 FMA", loops_of<Avx512, float>(),
                                    loops_of<Avx512, double>()};

}  // namespace gpukern::cpu

GPUKERN_END_TARGET

#endif
