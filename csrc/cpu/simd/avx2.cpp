#ifdef __x86_64__

#include <immintrin.h>

#include "cpu/simd/target.h"

GPUKERN_BEGIN_TARGET("avx2,fma,f16c")

#include "cpu/simd/groups.h"
#include "cpu/simd/loops.h"

namespace gpukern::cpu {
namespace {

struct Avx2 {
  static constexpr int kVectorBytes = 32;
  // 12 sums, two vectors of b and a broadcast take 15 of the 16 registers.
  static constexpr int kTileRows = 6, kTileVectors = 2;

  static GPUKERN_INLINE __m256 multiply_add(__m256 x, __m256 y, __m256 z) {
    return _mm256_fmadd_ps(x, y, z);
  }
  static GPUKERN_INLINE __m256d multiply_add(__m256d x, __m256d y, __m256d z) {
    return _mm256_fmadd_pd(x, y, z);
  }

  static GPUKERN_INLINE __m256 sqrt(__m256 x) { return _mm256_sqrt_ps(x); }
  static GPUKERN_INLINE __m256d sqrt(__m256d x) { return _mm256_sqrt_pd(x); }

  static GPUKERN_INLINE __m256 widen_f16(Vector<uint16_t, 8> x) {
    return _mm256_cvtph_ps(__m128i(x));
  }
  static GPUKERN_INLINE __m128i narrow_f16(__m256 x) {
    return _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
  }

  static GPUKERN_INLINE __m256i mask_of(int bytes) {
    return __m256i(Vector<int32_t, 8>{0, 4, 8, 12, 16, 20, 24, 28} < bytes);
  }
  static GPUKERN_INLINE __m256 load_first(const char* source, int bytes) {
    return _mm256_maskload_ps(reinterpret_cast<const float*>(source), mask_of(bytes));
  }
  static GPUKERN_INLINE void store_first(char* target, __m256 value, int bytes) {
    _mm256_maskstore_ps(reinterpret_cast<float*>(target), mask_of(bytes), value);
  }

  template <class Value>
  static GPUKERN_INLINE void stream(char* target, Value value) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(target), __m256i(value));
  }
  static void end_streaming() { _mm_sfence(); }
};

struct Avx2Int8 : ByHalves<32> {
  static GPUKERN_INLINE Words dot(Words sums, Halves a, Halves b) {
    return sums + Words(_mm256_madd_epi16(__m256i(a.even), __m256i(b.even))) +
           Words(_mm256_madd_epi16(__m256i(a.odd), __m256i(b.odd)));
  }
};

}  // namespace

constexpr GroupUnit kAvx2Int8 = {"avx2_int8", DType::i8, 100e9, multiply_groups<Avx2Int8>};
constexpr InstructionSet kAvx2 = {"avx2", "AVX2 FMA", loops_of<Avx2, float>(),
                                  loops_of<Avx2, double>()};

}  // namespace gpukern::cpu

GPUKERN_END_TARGET

#endif
