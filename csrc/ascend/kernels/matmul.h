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
using PanelA = EitherPanel<T, kBlockRows, kPanelDepth<T>, false>;
template <class T>
using PanelB = EitherPanel<T, kPanelDepth<T>, kBlockCols, true>;
template <class T>
using BlockSums = Sums<kBlockRows, kBlockCols, SumOf<T>>;

// The ends of a core that works alone: it reads the operands where they lie, and stores into c.
template <class T>
struct InPlace {
  PTO_INTERNAL void load_a(PanelA<T> panel_a, const Walk& at) const {
    const Block& block = at.block();
    panel_a.load(a + block.a_offset, args.a.leading, block.row, at.k(), block.rows, at.depth());
  }

  PTO_INTERNAL void load(PanelA<T> panel_a, PanelB<T> panel_b, const Walk& at) const {
    const Block& block = at.block();
    load_a(panel_a, at);
    panel_b.load(b + block.b_offset, args.b.leading, at.k(), block.col, at.depth(), block.cols);
  }

  PTO_INTERNAL void store(const Block& block, BlockSums<T>& sums) const {
    if constexpr (sizeof(T) == 1) {
      store_as<int32_t>(block, sums);
    } else if (args.out_dtype == DType::f32) {
      store_as<float>(block, sums);
    } else {
      store_as<T>(block, sums);
    }
  }

  template <class Out>
  PTO_INTERNAL void store_as(const Block& block, BlockSums<T>& sums) const {
    __gm__ Out* corner = as<Out>(c) + block.c_offset + block.row * args.c.leading + block.col;
    auto global = Global<Out>::matrix(corner, block.rows, block.cols, args.c.leading);
    if (args.relu) {
      TSTORE<STPhase::Final, BlockSums<T>, decltype(global), AtomicType::AtomicNone,
             ReluPreMode::NormalRelu>(global, sums);
    } else {
      TSTORE<STPhase::Final>(global, sums);
    }
  }

  __gm__ T* a;
  __gm__ T* b;
  __gm__ uint8_t* c;
  const MatmulArgs& args;
};

// `Ends` loads the panels and stores the sums.
template <class T, class Ends>
class Matmul {
 public:
  PTO_INTERNAL Matmul(Ends& ends, __gm__ float* bias, const MatmulArgs& args)
      : ends_(ends), bias_(bias), args_(args) {}

  // Loads run one panel ahead of the multiplies, from one block into the next too.
  PTO_INTERNAL void run() {
    Walk ahead(args_, kPanelDepth<T>);
    if (!ahead.more()) return;
    panels_.open();
    slices_.open();
    load(ahead);
    while (ahead.more()) {
      const Walk at = ahead;
      ahead.next_panel();
      if (ahead.more()) load(ahead);
      auto sums = place<BlockSums<T>>(0, at.block().rows, at.block().cols);
      multiply_panels(sums, at);
      if (at.ends_block()) ends_.store(at.block(), sums);
    }
    slices_.close();
    panels_.close();
  }

 private:
  static constexpr int kSliceDepth = kSliceDepthBytes / sizeof(T);
  static constexpr uint32_t kL1SlotBytes = kPanelsBytes, kL0SlotBytes = 32 << 10;
  // With fewer fractals of c, a multiply can read sums that the last has not yet written.
  static constexpr int kFractalsToHideLatency = 10;

  using SliceA = Left<T, kBlockRows, kSliceDepth>;
  using SliceB = Right<T, kSliceDepth, kBlockCols>;

  PTO_INTERNAL PanelA<T> panel_a(int slot) const {
    return {slot * kL1SlotBytes, args_.a_column_major};
  }
  PTO_INTERNAL PanelB<T> panel_b(int slot) const {
    return {slot * kL1SlotBytes + kPanelABytes, args_.b_column_major};
  }

  PTO_INTERNAL static uint32_t bias_address(int slot) {
    return 2 * kL1SlotBytes + slot * kBlockCols * sizeof(float);
  }

  PTO_INTERNAL void load(const Walk& at) {
    const int slot = panels_.acquire();
    ends_.load(panel_a(slot), panel_b(slot), at);
    if (args_.has_bias && at.starts_block()) {
      const Block& block = at.block();
      auto biases = place<Biases<TileType::Mat>>(bias_address(slot), 1, block.cols);
      auto global = Global<float>::matrix(bias_ + block.col, 1, block.cols, block.cols);
      TLOAD(biases, global);
    }
    panels_.publish();
  }

  // The sizes are exact, so the cube ignores the rest of each fractal, which may hold NaN. The unit
  // flag also asks that a multiply be the size of its store.
  PTO_INTERNAL void multiply_panels(BlockSums<T>& sums, const Walk& at) {
    const int rows = at.block().rows, cols = at.block().cols, panel_depth = at.depth();
    const int panel = panels_.take();
    for (int offset = 0; offset < panel_depth; offset += kSliceDepth) {
      const int depth = at_most(kSliceDepth, panel_depth - offset);
      const uint32_t address = slices_.acquire() * kL0SlotBytes;
      auto a = place_slice<SliceA>(address, rows, depth);
      auto b = place_slice<SliceB>(address, depth, cols);
      panel_a(panel).extract(a, 0, offset);
      panel_b(panel).extract(b, offset, 0);
      const bool first = at.starts_block() && offset == 0;
      if (first && args_.has_bias) {
        // A block with a bias has two slices or more, so the last block's first multiply is over.
        auto table = place<Biases<TileType::Bias>>(0, 1, cols);
        auto biases = place<Biases<TileType::Mat>>(bias_address(panel), 1, cols);
        TMOV(table, biases);
      }
      slices_.publish();

      slices_.take();
      if (at.ends_block() && offset + depth == panel_depth) {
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
  PTO_INTERNAL void multiply(BlockSums<T>& sums, SliceA& a, SliceB& b, bool first) const {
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

  Ends& ends_;
  __gm__ float* bias_;
  const MatmulArgs& args_;
  Ring<PIPE_MTE2, PIPE_MTE1> panels_;
  Ring<PIPE_MTE1, PIPE_M> slices_;
};

template <class T>
PTO_INTERNAL void matmul(__gm__ uint8_t* a, __gm__ uint8_t* b, __gm__ uint8_t* bias,
                         __gm__ uint8_t* c, const MatmulArgs& args) {
  reset_extraction();
  if (args.hf32) allow_hf32();
  InPlace<T> ends{as<T>(a), as<T>(b), c, args};
  Matmul<T, InPlace<T>> kernel(ends, as<float>(bias), args);
  kernel.run();
}

}  // namespace gpukern::ascend
