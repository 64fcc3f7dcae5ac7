// Tiles through a vector core: while one is worked on, the next is loaded and the last is stored.
#pragma once

#include "ascend/kernels/steps.h"

namespace gpukern::ascend {

class TileStream {
 public:
  static constexpr uint32_t kTileBytes = 16 << 10;
  static constexpr uint32_t kInputs = kFirstFreeRun, kOutputs = kInputs + 2 * kTileBytes;
  static constexpr uint32_t kFirstFree = kOutputs + 2 * kTileBytes;

  PTO_INTERNAL void open() { inputs_.open(), outputs_.open(); }
  PTO_INTERNAL void close() { outputs_.close(), inputs_.close(); }

  // Load into the address that this gives, await it, and release it once it has been read.
  PTO_INTERNAL uint32_t next_input() { return kInputs + inputs_.acquire() * kTileBytes; }
  PTO_INTERNAL void await_input() { inputs_.publish(), inputs_.take(); }
  PTO_INTERNAL void release_input() { inputs_.release(); }

  // Compute into the address that this gives, and then store it as `Tile`.
  PTO_INTERNAL uint32_t next_output() { return kOutputs + outputs_.acquire() * kTileBytes; }
  template <class Tile, class T>
  PTO_INTERNAL void store(__gm__ T* target, int width, int lines, int64_t stride) {
    static_assert(Tile::kBytes <= kTileBytes);
    outputs_.publish();
    Tile::store(kOutputs + outputs_.take() * kTileBytes, target, width, lines, stride);
    outputs_.release();
  }

 private:
  Ring<PIPE_MTE2, PIPE_V> inputs_;
  Ring<PIPE_V, PIPE_MTE3> outputs_;
};

// Whether each line's scale follows the last line's in memory.
PTO_INTERNAL bool side_by_side(const ScalesArgs& scales) {
  return scales.lines == 1 && scales.array.strides[3] == 1;
}

// Where the scale of a line's first block of k lies in the array.
PTO_INTERNAL int64_t scale_index(const ScalesArgs& scales, int64_t product, int64_t inner,
                                 int64_t line) {
  const int64_t* const strides = scales.array.strides;
  return offset_of({0, strides[0], strides[1]}, product, inner) +
         (scales.first_line + line) / scales.lines * strides[3];
}

}  // namespace gpukern::ascend
