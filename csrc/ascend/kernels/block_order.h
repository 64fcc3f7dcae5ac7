// Which part of a matmul each block of work is, and the order in which a core takes them.
#pragma once

#include "ascend/kernels/tiles.h"

namespace gpukern::ascend {

struct Block {
  int64_t product;
  int64_t a_offset, b_offset, c_offset;  // of this product's matrices
  int64_t row, col, k_begin, k_end;
  int rows, cols;
  int panels, first_panel;  // of k, which is taken round from there
};

PTO_INTERNAL int64_t count_blocks(const MatmulArgs& args) {
  return divide_up(args.m, args.block_rows) * divide_up(args.n, args.block_cols) * args.splits *
         args.products;
}

// The longer side of c is cut into bands three tiles wide, which are walked there and back. The
// cores that run together then share operands in L2, also where one band turns into the next.
PTO_INTERNAL Block locate_block(const MatmulArgs& args, int64_t index, int panel_depth) {
  constexpr int kBandWidth = 3;
  const int64_t tiles_m = divide_up(args.m, args.block_rows);
  const int64_t tiles_n = divide_up(args.n, args.block_cols);
  const int64_t tile = index % (tiles_m * tiles_n), matrix = index / (tiles_m * tiles_n);

  const bool tall = args.m > args.n;
  const int64_t length = tall ? tiles_n : tiles_m;
  const int64_t band = tile / (kBandWidth * length), in_band = tile % (kBandWidth * length);
  const int width = at_most(kBandWidth, (tall ? tiles_m : tiles_n) - band * kBandWidth);
  const int64_t across = band * kBandWidth + in_band % width;
  const int64_t along = band % 2 == 0 ? in_band / width : length - 1 - in_band / width;

  const int64_t product = matrix / args.splits, split = matrix % args.splits;
  Block block;
  block.product = product;
  block.a_offset = offset_of(args.a, product, args.inner);
  block.b_offset = offset_of(args.b, product, args.inner);
  block.c_offset = offset_of(args.c, product, args.inner) + split * args.split_stride;
  block.row = (tall ? across : along) * args.block_rows;
  block.col = (tall ? along : across) * args.block_cols;
  block.rows = at_most(args.block_rows, args.m - block.row);
  block.cols = at_most(args.block_cols, args.n - block.col);
  block.k_begin = split * args.split_depth;
  block.k_end = split + 1 == args.splits ? args.k : block.k_begin + args.split_depth;
  // Cores that ask L2 for the same lines at the same time queue up.
  block.panels = static_cast<int>(divide_up(block.k_end - block.k_begin, panel_depth));
  block.first_panel = args.shuffles ? static_cast<int>(get_block_idx() % block.panels) : 0;
  return block;
}

// One core's way through its blocks, a panel of k at a time.
class Walk {
 public:
  PTO_INTERNAL Walk(const MatmulArgs& args, int panel_depth)
      : args_(args), panel_depth_(panel_depth), next_(get_block_idx()) {
    next_block();
  }

  PTO_INTERNAL bool more() const { return more_; }
  PTO_INTERNAL const Block& block() const { return block_; }
  PTO_INTERNAL bool starts_block() const { return step_ == 0; }
  PTO_INTERNAL bool ends_block() const { return step_ + 1 == block_.panels; }
  PTO_INTERNAL int64_t k() const {
    return block_.k_begin + int64_t{(block_.first_panel + step_) % block_.panels} * panel_depth_;
  }
  PTO_INTERNAL int depth() const { return at_most(panel_depth_, block_.k_end - k()); }

  PTO_INTERNAL void next_panel() {
    if (++step_ == block_.panels) next_block();
  }

  PTO_INTERNAL void next_block() {
    step_ = 0, more_ = false;
    for (const int64_t blocks = count_blocks(args_); !more_ && next_ < blocks;) {
      block_ = locate_block(args_, next_, panel_depth_);
      next_ += get_block_num();
      more_ = !args_.upper_only || block_.row < block_.col + block_.cols;
    }
  }

 private:
  const MatmulArgs& args_;
  const int panel_depth_;
  int64_t next_;  // block
  Block block_{};
  int step_;
  bool more_;
};

}  // namespace gpukern::ascend
