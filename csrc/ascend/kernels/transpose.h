// The copy that turns matrices, a square at a time.
#pragma once

#include "ascend/kernels/vector_tiles.h"

namespace gpukern::ascend {

template <class T>
PTO_INTERNAL void transpose_as(__gm__ T* source, __gm__ T* target, const TransposeArgs& args) {
  using Square = Lines<T, kTransposeSide, kTransposeSide>;
  constexpr uint32_t kOutputs = 2 * Square::kBytes, kScratch = 4 * Square::kBytes;
  const int64_t down = divide_up(args.rows, kTransposeSide),
                across = divide_up(args.cols, kTransposeSide);
  Ring<PIPE_MTE2, PIPE_V> inputs;
  Ring<PIPE_V, PIPE_MTE3> outputs;
  inputs.open();
  outputs.open();
  for (int64_t index = get_block_idx(); index < down * across * args.products;
       index += get_block_num()) {
    const int64_t product = index / (down * across);
    const int64_t row = index / across % down * kTransposeSide,
                  col = index % across * kTransposeSide;
    if (args.below_diagonal && col > row) continue;
    const int rows = at_most(kTransposeSide, args.rows - row),
              cols = at_most(kTransposeSide, args.cols - col);
    __gm__ T* const from =
        source + offset_of(args.source, product, args.inner) + col * args.source.leading + row;
    Square::load(inputs.acquire() * Square::kBytes, from, rows, cols, args.source.leading);
    inputs.publish();

    auto lying = Square::at(inputs.take() * Square::kBytes, rows, cols);
    auto turned = Square::at(kOutputs + outputs.acquire() * Square::kBytes, cols, rows);
    auto scratch = Square::at(kScratch, kTransposeSide, kTransposeSide);
    TTRANS(turned, lying, scratch);
    pipe_barrier(PIPE_V);  // The next square reuses `scratch`.
    inputs.release();
    outputs.publish();

    const uint32_t address = kOutputs + outputs.take() * Square::kBytes;
    __gm__ T* const to =
        target + offset_of(args.target, product, args.inner) + row * args.target.leading + col;
    if (args.below_diagonal && col == row) {
      for (int line = 1; line < rows; ++line) {
        Line<T, kTransposeSide>::store(address + line * kTransposeSide * sizeof(T),
                                       to + line * args.target.leading, line);
      }
    } else {
      Square::store(address, to, cols, rows, args.target.leading);
    }
    outputs.release();
  }
  outputs.close();
  inputs.close();
}

PTO_INTERNAL void transpose(__gm__ uint8_t* source, __gm__ uint8_t* target,
                            const TransposeArgs& args) {
  reset_vector_mask();
  if (args.size == 1) return transpose_as(source, target, args);
  if (args.size == 2) return transpose_as(as<uint16_t>(source), as<uint16_t>(target), args);
  transpose_as(as<uint32_t>(source), as<uint32_t>(target), args);
}

}  // namespace gpukern::ascend
