// The strided, widening copy. It moves lines, which at worst are one element long.
#pragma once

#include "ascend/kernels/vector_tiles.h"

namespace gpukern::ascend {

struct CopyTile {
  int64_t source_offset, target_offset;
  int width, lines;
};

template <int Rows, int Cols>
PTO_INTERNAL CopyTile locate_copy_tile(const CopyArgs& args, int64_t index) {
  const int64_t across = divide_up(args.width, Cols), down = divide_up(args.shape[3], Rows);
  const int64_t col = index % across * Cols, line = index / across % down * Rows;
  CopyTile tile = {col + line * args.source_strides[3], col + line * args.target_strides[3],
                   at_most(Cols, args.width - col), at_most(Rows, args.shape[3] - line)};
  int64_t rest = index / (across * down);
  if (args.below_diagonal) tile.lines = at_most(tile.lines, rest % args.shape[2] - line);
  for (int axis = 2; axis >= 0; --axis) {
    tile.source_offset += rest % args.shape[axis] * args.source_strides[axis];
    tile.target_offset += rest % args.shape[axis] * args.target_strides[axis];
    rest /= args.shape[axis];
  }
  return tile;
}

template <class From, class To, int kTileWidth>
PTO_INTERNAL void copy_tiles(__gm__ From* source, __gm__ To* target, const CopyArgs& args) {
  constexpr int kRows = kCopyTile / kTileWidth, Cols = kTileWidth * 2 / sizeof(From);
  constexpr bool kWidens = !std::is_same<From, To>::value;
  using Input = Lines<From, kRows, Cols>;
  using Output = Lines<To, kRows, Cols>;
  const int64_t tiles = args.shape[0] * args.shape[1] * args.shape[2] *
                        divide_up(args.shape[3], kRows) * divide_up(args.width, Cols);

  Ring<PIPE_MTE2, kWidens ? PIPE_V : PIPE_MTE3> inputs;
  Ring<PIPE_V, PIPE_MTE3> outputs;
  inputs.open();
  if (kWidens) outputs.open();
  for (int64_t index = get_block_idx(); index < tiles; index += get_block_num()) {
    const CopyTile tile = locate_copy_tile<kRows, Cols>(args, index);
    if (tile.lines <= 0) continue;
    Input::load(inputs.acquire() * Input::kBytes, source + tile.source_offset, tile.width,
                tile.lines, args.source_strides[3]);
    inputs.publish();

    uint32_t address = inputs.take() * Input::kBytes;
    if constexpr (kWidens) {
      auto narrow = Input::at(address, tile.width, tile.lines);
      address = 2 * Input::kBytes + outputs.acquire() * Output::kBytes;
      auto wide = Output::at(address, tile.width, tile.lines);
      TCVT(wide, narrow, RoundMode::CAST_NONE);
      outputs.publish();
      outputs.take();
    }
    Output::store(address, target + tile.target_offset, tile.width, tile.lines,
                  args.target_strides[3]);
    inputs.release();
    if (kWidens) outputs.release();
  }
  if (kWidens) outputs.close();
  inputs.close();
}

template <class From, class To>
PTO_INTERNAL void copy_as(__gm__ uint8_t* source, __gm__ uint8_t* target, const CopyArgs& args) {
  if (args.tile_width == kCopyNarrowWidth) {
    copy_tiles<From, To, kCopyNarrowWidth>(as<From>(source), as<To>(target), args);
  } else if (args.tile_width == kCopyMediumWidth) {
    copy_tiles<From, To, kCopyMediumWidth>(as<From>(source), as<To>(target), args);
  } else {
    copy_tiles<From, To, kCopyTile>(as<From>(source), as<To>(target), args);
  }
}

PTO_INTERNAL void strided_copy(__gm__ uint8_t* source, __gm__ uint8_t* target,
                               const CopyArgs& args) {
  reset_vector_mask();
  if (args.conversion == Conversion::widen_f16) {
    copy_as<half, float>(source, target, args);
  } else if (args.conversion == Conversion::widen_bf16) {
    copy_as<bfloat16_t, float>(source, target, args);
  } else if (args.conversion == Conversion::bytes) {
    copy_as<uint8_t, uint8_t>(source, target, args);
  } else {
    copy_as<uint16_t, uint16_t>(source, target, args);
  }
}

}  // namespace gpukern::ascend
