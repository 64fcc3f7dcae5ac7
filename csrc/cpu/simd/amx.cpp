#ifdef __x86_64__

#include <immintrin.h>

#include "cpu/simd/target.h"

GPUKERN_BEGIN_TARGET("amx-tile,amx-int8,amx-bf16")

namespace gpukern::cpu {
namespace {

// Eight tiles of 16 rows by 64 bytes: four of sums, two of a and two of b.
struct alignas(64) TileShapes {
  uint8_t palette = 1, reserved[15] = {};
  uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr TileShapes kTileShapes;

#define GPUKERN_MULTIPLY_TILES(sums, a, b) \
  if constexpr (kType == DType::i8) {      \
    _tile_dpbssd(sums, a, b);              \
  } else {                                 \
    _tile_dpbf16ps(sums, a, b);            \
  }

template <DType kType>
void multiply_tiles(Rows sums, Rows a, const char* b, int64_t groups, int /*rows*/) {
  constexpr int kPitch = 4 * GroupUnit::kSide;
  asm volatile("" ::: "memory");  // GCC does not know that these instructions touch memory.
  // Another library on this thread may have set other shapes. Asking is quicker than setting.
  TileShapes shapes;
  asm volatile("sttilecfg %0" : "=m"(shapes));
  if (std::memcmp(&shapes, &kTileShapes, sizeof shapes) != 0)
    asm volatile("ldtilecfg %0" ::"m"(kTileShapes));

  _tile_loadd(0, sums.row(0), sums.stride);
  _tile_loadd(1, sums.row(0) + 64, sums.stride);
  _tile_loadd(2, sums.row(16), sums.stride);
  _tile_loadd(3, sums.row(16) + 64, sums.stride);
  for (int64_t group = 0; group < groups; group += 16) {
    _tile_loadd(4, a.row(0) + 4 * group, a.stride);
    _tile_stream_loadd(6, b + group * kPitch, kPitch);  // b passes by, and a stays in L1.
    GPUKERN_MULTIPLY_TILES(0, 4, 6)
    _tile_stream_loadd(7, b + group * kPitch + 64, kPitch);
    GPUKERN_MULTIPLY_TILES(1, 4, 7)
    _tile_loadd(5, a.row(16) + 4 * group, a.stride);
    GPUKERN_MULTIPLY_TILES(2, 5, 6)
    GPUKERN_MULTIPLY_TILES(3, 5, 7)
  }
  _tile_stored(0, sums.row(0), sums.stride);
  _tile_stored(1, sums.row(0) + 64, sums.stride);
  _tile_stored(2, sums.row(16), sums.stride);
  _tile_stored(3, sums.row(16) + 64, sums.stride);
  asm volatile("" ::: "memory");
}

#undef GPUKERN_MULTIPLY_TILES

}  // namespace

constexpr GroupUnit kAmxInt8 = {"amx_int8", DType::i8, 2000e9, multiply_tiles<DType::i8>};
constexpr GroupUnit kAmxBfloat16 = {"amx_bf16", DType::bf16, 1000e9, multiply_tiles<DType::bf16>};

}  // namespace gpukern::cpu

GPUKERN_END_TARGET

#endif
