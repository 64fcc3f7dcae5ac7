// Tiles in a vector core's unified buffer, and their way from and to global memory.
#pragma once

#include "ascend/kernels/pipeline.h"
#include "ascend/kernels/tiles.h"

namespace gpukern::ascend {

constexpr uint32_t kUnifiedBufferBytes = 192 << 10;

template <class T, int Rows, int Cols>
struct Lines {
  using Storage = pto::Tile<TileType::Vec, T, Rows, Cols, BLayout::RowMajor, DYNAMIC, DYNAMIC>;
  static constexpr uint32_t kBytes = Rows * Cols * sizeof(T);

  // Transfers are exact to the element in global memory, at any alignment and any stride.
  PTO_INTERNAL static void load(uint32_t address, __gm__ T* source, int width, int lines = 1,
                                int64_t stride = 0) {
    transfer<true>(address, source, width, lines, stride);
  }
  PTO_INTERNAL static void store(uint32_t address, __gm__ T* target, int width, int lines = 1,
                                 int64_t stride = 0) {
    transfer<false>(address, target, width, lines, stride);
  }

  PTO_INTERNAL static Storage at(uint32_t address, int width, int lines = 1) {
    return place<Storage>(address, lines, width);
  }

 private:
  // One instruction takes the gap between lines as an unsigned 32-bit count of bytes.
  static constexpr int64_t kMaxStride = INT32_MAX / sizeof(T);

  template <bool kLoad>
  PTO_INTERNAL static void transfer(uint32_t address, __gm__ T* data, int width, int lines,
                                    int64_t stride) {
    const int at_once = stride >= width && stride <= kMaxStride ? lines : 1;
    for (int line = 0; line < lines; line += at_once) {
      auto tile = at(address + line * Cols * sizeof(T), width, at_once);
      auto global =
          Global<T>::matrix(data + line * stride, at_once, width, at_once > 1 ? stride : width);
      if constexpr (kLoad) {
        TLOAD(tile, global);
      } else {
        TSTORE(global, tile);
      }
    }
  }
};

template <class T, int Cols>
using Line = Lines<T, 1, Cols>;

// PTO's instructions assume a full mask, and the last kernel on this core may have left another.
PTO_INTERNAL void reset_vector_mask() { set_vector_mask(-1, -1); }

// Vector instructions overlap, so each of these waits for the one before.
#define GPUKERN_VECTOR(instruction) \
  instruction;                      \
  pipe_barrier(PIPE_V)

// Between the first `count` elements of two buffers that each hold `Length`.
template <class To, class From, int Length>
PTO_INTERNAL void convert(uint32_t target, uint32_t source, int count) {
  static_assert(!std::is_integral<To>::value,
                "Some releases of PTO stage integers in 8 KiB, which a long line overruns");
  auto from = Line<From, Length>::at(source, count);
  auto to = Line<To, Length>::at(target, count);
  TCVT(to, from, sizeof(To) > sizeof(From) ? RoundMode::CAST_NONE : RoundMode::CAST_RINT);
}

// For the compiler's own conversions, which make 128 values of 16 bits at each repeat.
PTO_INTERNAL uint8_t repeats_of(int count) { return static_cast<uint8_t>(divide_up(count, 128)); }

// Multiplies each line of a tile by its own factor. PTO spreads them in the buffer's last 8 KiB.
template <int Rows>
using Factors = pto::Tile<TileType::Vec, float, Rows, 1, BLayout::ColMajor, DYNAMIC, DYNAMIC>;
template <int Rows, int Cols>
PTO_INTERNAL void scale_lines(uint32_t address, uint32_t factors_address, int width, int lines) {
  auto tile = Lines<float, Rows, Cols>::at(address, width, lines);
  auto factors = place<Factors<Rows>>(factors_address, lines, 1);
  GPUKERN_VECTOR(TROWEXPANDMUL(tile, tile, factors));
}

}  // namespace gpukern::ascend
