// The vector cores' half of a narrow product: see paired.cpp.
#pragma once

#include "ascend/kernels/block_order.h"
#include "ascend/kernels/epilogue.h"
#include "ascend/kernels/relay.h"
#include "ascend/kernels/widening.h"

namespace gpukern::ascend {

// This core's half of `lines`, which may be none.
struct Share {
  PTO_INTERNAL explicit Share(int lines)
      : first(get_subblockid() == 0 ? 0 : (lines + 1) / 2),
        count(get_subblockid() == 0 ? (lines + 1) / 2 : lines / 2) {}
  int first, count;
};

template <class T>
PTO_INTERNAL void widen_panels(TileStream& stream, __gm__ uint8_t* slot, const Walk& at,
                               const PairedArgs& args) {
  const MatmulArgs& product = args.product;
  const Block& block = at.block();
  for (int side = args.a.dtype == product.dtype ? 1 : 0; side < 2; ++side) {
    const bool is_a = side == 0;
    const Share lines(is_a ? block.rows : block.cols);
    Widening<T> widening(stream, is_a ? args.a : args.b, is_a ? product.a : product.b,
                         block.product, product.inner);
    widening.run(as<T>(slot + side * kPanelABytes) + lines.first * kPanelDepth<T>,
                 (is_a ? block.row : block.col) + lines.first, lines.count, at.k(), at.depth());
  }
}

PTO_INTERNAL void serve_cube(__gm__ uint8_t* relays, const PairedArgs& args) {
  set_ffts_base_addr(args.flags_address);
  reset_vector_mask();
  const DType type = args.product.dtype;
  const int panel_depth = type == DType::i8    ? kPanelDepth<int8_t>
                          : type == DType::f32 ? kPanelDepth<float>
                                               : kPanelDepth<half>;
  Walk ahead(args.product, panel_depth), behind = ahead;
  PanelRelay panels(relays);
  SumsRelay sums(relays);
  TileStream stream;
  Epilogue epilogue(stream, args.epilogue);
  stream.open();
  // The cube has panels in hand while a block is finished: one in L1, and one in each slot.
  for (int64_t owed = 1 + kRelaySlots; behind.more(); behind.next_block()) {
    const Block& block = behind.block();
    for (owed += block.panels; type != DType::i8 && owed > 0 && ahead.more(); --owed) {
      __gm__ uint8_t* const slot = panels.acquire();
      if (type == DType::f16) widen_panels<half>(stream, slot, ahead, args);
      if (type == DType::bf16) widen_panels<bfloat16_t>(stream, slot, ahead, args);
      if (type == DType::f32) widen_panels<float>(stream, slot, ahead, args);
      panels.publish();
      ahead.next_panel();
    }

    const Share rows(block.rows);
    __gm__ float* const slot = as<float>(sums.take());
    for (int done = 0; done < rows.count; done += kEpilogueRows) {
      const int row = rows.first + done;
      epilogue.finish(slot + row * kBlockCols, block.product, block.row + row, block.col,
                      at_most(kEpilogueRows, rows.count - done), block.cols);
    }
    sums.release();
  }
  panels.close();
  stream.close();
}

}  // namespace gpukern::ascend
