#ifdef __x86_64__

#include <immintrin.h>

#include "cpu/simd/target.h"

GPUKERN_BEGIN_TARGET("avx2,avxvnni")

#include "cpu/simd/groups.h"

namespace gpukern::cpu {
namespace {

struct AvxVnni : ByOffset<32> {
  static constexpr int kTileRows = 4;
  static GPUKERN_INLINE Words dot(Words sums, Words a, Words b) {
    return Words(_mm256_dpbusd_avx_epi32(__m256i(sums), __m256i(b), __m256i(a)));
  }
};

}  // namespace

constexpr GroupUnit kAvxVnni = {"avx_vnni", DType::i8, 200e9, multiply_groups<AvxVnni>};

}  // namespace gpukern::cpu

GPUKERN_END_TARGET

#endif
