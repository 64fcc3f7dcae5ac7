// c = a @ b on one cube core, whose four pipes all run at once:
//
//   MTE2  loads the next panels into L1     two slots of 128 x 256 and 256 x 256
//   MTE1  moves the next slices into L0     two slots of 128 x 64 and 64 x 256
//   M     multiplies into L0C               one block of 128 x 256
//   FIX   rounds and stores finished sums
//
// Depths are for 16-bit types; float32 has half, and int8 twice as much. Sums can start from a
// bias, and FIX can apply relu.
#pragma once

#include "ascend/kernels/block_order.h"
#include "ascend/kernels/cube_tiles.h"
#include "ascend/kernels/pipeline.h"

namespace gpukern::ascend {

template <class T>
class Matmul {
 public:
  PTO_INTERNAL Matmul(__gm__ uint8_t* a, __gm__ uint8_t* b, __gm__ uint8_t* bias, __gm__ uint8_t* c,
                      const MatmulArgs& args)
      : a_(as<T>(a)),
        b_(as<T>(b)),
        bias_(as<float>(bias)),
        c_(c),
        args_(args),
        next_(get_block_idx()) {}

  // Loads run one panel ahead of the multiplies, from one block into the next too.
  PTO_INTERNAL void run() {
    Block ahead;
    bool more = find_next(ahead);
    if (!more) return;
    panels_.open();
    slices_.open();
    int step_ahead = 0;
    load(ahead, step_ahead);
    while (more) {
      const Block block = ahead;
      const int step = step_ahead++;
      const bool finishes = step_ahead == block.panels;
      if (finishes) more = find_next(ahead), step_ahead = 0;
      if (more) load(ahead, step_ahead);
      multiply_panels(block, step);
      if (finishes) store(block);
    }
    slices_.close();
    panels_.close();
  }

 private:
  static constexpr int kPanelDepth = kPanelDepthBytes / sizeof(T);
  static constexpr int kSliceDepth = kSliceDepthBytes / sizeof(T);
  static constexpr uint32_t kPanelABytes = kBlockRows * kPanelDepthBytes;
  static constexpr uint32_t kL1SlotBytes = (kBlockRows + kBlockCols) * kPanelDepthBytes;
  static constexpr uint32_t kL0SlotBytes = 32 << 10;
  // With fewer fractals of c, a multiply can read sums that the last has not yet written.
  static constexpr int kFractalsToHideLatency = 10;

  using PanelA = EitherPanel<T, kBlockRows, kPanelDepth, false>;
  using PanelB = EitherPanel<T, kPanelDepth, kBlockCols, true>;
  using SliceA = Left<T, kBlockRows, kSliceDepth>;
  using SliceB = Right<T, kSliceDepth, kBlockCols>;
  using BlockSums = Sums<kBlockRows, kBlockCols, SumOf<T>>;

  PTO_INTERNAL PanelA panel_a(int slot) const {
    return {slot * kL1SlotBytes, args_.a_column_major};
  }
  PTO_INTERNAL PanelB panel_b(int slot) const {
    return {slot * kL1SlotBytes + kPanelABytes, args_.b_column_major};
  }

  PTO_INTERNAL static uint32_t bias_address(int slot) {
    return 2 * kL1SlotBytes + slot * kBlockCols * sizeof(float);
  }

  PTO_INTERNAL bool find_next(Block& block) {
    for (const int64_t blocks = count_blocks(args_); next_ < blocks;) {
      block = locate_block(args_, next_, kPanelDepth);
      next_ += get_block_num();
      if (!args_.upper_only || block.row < block.col + block.cols) return true;
    }
    return false;
  }

  PTO_INTERNAL static int64_t k_of(const Block& block, int step) {
    return block.k_begin + int64_t{(block.first_panel + step) % block.panels} * kPanelDepth;
  }

  PTO_INTERNAL void load(const Block& block, int step) {
    const int64_t k = k_of(block, step);
    const int depth = at_most(kPanelDepth, block.k_end - k);
    const int slot = panels_.acquire();
    panel_a(slot).load(a_ + block.a_offset, args_.a.leading, block.row, k, block.rows, depth);
    panel_b(slot).load(b_ + block.b_offset, args_.b.leading, k, block.col, depth, block.cols);
    if (args_.has_bias && step == 0) {
      auto biases = place<Biases<TileType::Mat>>(bias_address(slot), 1, block.cols);
      auto global = Global<float>::matrix(bias_ + block.col, 1, block.cols, block.cols);
      TLOAD(biases, global);
    }
    panels_.publish();
  }

  // The sizes are exact, so the cube ignores the rest of each fractal, which may hold NaN. The unit
  // flag also asks that a multiply be the size of its store.
  PTO_INTERNAL void multiply_panels(const Block& block, int step) {
    const int rows = block.rows, cols = block.cols;
    const int panel_depth = at_most(kPanelDepth, block.k_end - k_of(block, step));
    auto sums = place<BlockSums>(0, rows, cols);
    const int panel = panels_.take();
    for (int offset = 0; offset < panel_depth; offset += kSliceDepth) {
      const int depth = at_most(kSliceDepth, panel_depth - offset);
      const uint32_t address = slices_.acquire() * kL0SlotBytes;
      auto a = place_slice<SliceA>(address, rows, depth);
      auto b = place_slice<SliceB>(address, depth, cols);
      panel_a(panel).extract(a, 0, offset);
      panel_b(panel).extract(b, offset, 0);
      const bool first = step == 0 && offset == 0;
      if (first && args_.has_bias) {
        // A block with a bias has two slices or more, so the last block's first multiply is over.
        auto table = place<Biases<TileType::Bias>>(0, 1, cols);
        auto biases = place<Biases<TileType::Mat>>(bias_address(panel), 1, cols);
        TMOV(table, biases);
      }
      slices_.publish();

      slices_.take();
      if (step + 1 == block.panels && offset + depth == panel_depth) {
        multiply<AccPhase::Final>(sums, a, b, first);
      } else {
        multiply<AccPhase::Partial>(sums, a, b, first);
      }
      if ((rows / kFractal) * (cols / kFractal) < kFractalsToHideLatency) pipe_barrier(PIPE_M);
      slices_.release();
    }
    panels_.release();
  }

  // The phases are the hardware's unit flag, which orders M and FIX piece by piece: the store
  // follows the last multiply through L0C, and the next block's first multiply follows the store.
  template <AccPhase kPhase>
  PTO_INTERNAL void multiply(BlockSums& sums, SliceA& a, SliceB& b, bool first) const {
    if constexpr (sizeof(T) > 1) {
      if (first && args_.has_bias) {
        auto table = place<Biases<TileType::Bias>>(0, 1, sums.GetValidCol());
        TMATMUL_BIAS<kPhase>(sums, a, b, table);
        return;
      }
    }
    if (first) {
      TMATMUL<kPhase>(sums, a, b);
    } else {
      TMATMUL_ACC<kPhase>(sums, sums, a, b);
    }
  }

  PTO_INTERNAL void store(const Block& block) {
    if constexpr (sizeof(T) == 1) {
      store_as<int32_t>(block);
    } else if (args_.out_dtype == DType::f32) {
      store_as<float>(block);
    } else {
      store_as<T>(block);
    }
  }

  template <class Out>
  PTO_INTERNAL void store_as(const Block& block) {
    __gm__ Out* corner = as<Out>(c_) + block.c_offset + block.row * args_.c.leading + block.col;
    auto global = Global<Out>::matrix(corner, block.rows, block.cols, args_.c.leading);
    auto sums = place<BlockSums>(0, block.rows, block.cols);
    if (args_.relu) {
      TSTORE<STPhase::Final, BlockSums, decltype(global), AtomicType::AtomicNone,
             ReluPreMode::NormalRelu>(global, sums);
    } else {
      TSTORE<STPhase::Final>(global, sums);
    }
  }

  __gm__ T* a_;
  __gm__ T* b_;
  __gm__ float* bias_;
  __gm__ uint8_t* c_;
  const MatmulArgs& args_;
  int64_t next_;  // block
  Ring<PIPE_MTE2, PIPE_MTE1> panels_;
  Ring<PIPE_MTE1, PIPE_M> slices_;
};

template <class T>
PTO_INTERNAL void matmul(__gm__ uint8_t* a, __gm__ uint8_t* b, __gm__ uint8_t* bias,
                         __gm__ uint8_t* c, const MatmulArgs& args) {
  reset_extraction();
  if (args.hf32) allow_hf32();
  Matmul<T> kernel(a, b, bias, c, args);
  kernel.run();
}

}  // namespace gpukern::ascend
