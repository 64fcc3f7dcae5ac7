#ifdef __x86_64__

#include <immintrin.h>

#include "cpu/simd/target.h"

GPUKERN_BEGIN_TARGET("avx512f,avx512bw,avx512vnni")

#include "cpu/simd/groups.h"

namespace gpukern::cpu {
namespace {

struct Avx512Vnni : ByOffset<64> {
  static constexpr int kTileRows = 8;
  static GPUKERN_INLINE Words dot(Words sums, Words a, Words b) {
    return Words(_mm512_dpbusd_epi32(__m512i(sums), __m512i(b), __m512i(a)));
  }
};

}  // namespace

constexpr GroupUnit kAvx512Vnni = {"avx512_vnni", DType::i8, 400e9, multiply_groups<Avx512Vnni>};

}  // namespace gpukern::cpu

GPUKERN_END_TARGET

#endif
