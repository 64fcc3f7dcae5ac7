// The cube's half of a narrow product: see paired.cpp.
#pragma once

#include "ascend/kernels/matmul.h"
#include "ascend/kernels/relay.h"

namespace gpukern::ascend {

// Only int8 is multiplied as it lies. Otherwise b is widened, and a too if it is narrow.
template <class T>
struct Relayed {
  PTO_INTERNAL void load(PanelA<T> panel_a, PanelB<T> panel_b, const Walk& at) {
    if constexpr (sizeof(T) == 1) {
      in_place.load(panel_a, panel_b, at);
    } else {
      const Block& block = at.block();
      if (!widens_a) in_place.load_a(panel_a, at);
      __gm__ uint8_t* const slot = panels.take();
      if (widens_a) panel_a.load(as<T>(slot), kPanelDepth<T>, 0, 0, block.rows, at.depth());
      panel_b.load(as<T>(slot + kPanelABytes), kPanelDepth<T>, 0, 0, at.depth(), block.cols);
      panels.release();
    }
  }

  PTO_INTERNAL void store(const Block& block, BlockSums<T>& tile) {
    auto global =
        Global<SumOf<T>>::matrix(as<SumOf<T>>(sums.acquire()), block.rows, block.cols, kBlockCols);
    TSTORE<STPhase::Final>(global, tile);
    sums.publish();
  }

  InPlace<T> in_place;
  bool widens_a;
  PanelRelay panels;
  SumsRelay sums;
};

template <class T>
PTO_INTERNAL void multiply_for_partners(__gm__ uint8_t* relays, const PairedArgs& args) {
  set_ffts_base_addr(args.flags_address);
  reset_extraction();
  Relayed<T> ends{{as<T>(args.a.address), as<T>(args.b.address), nullptr, args.product},
                  args.a.dtype != args.product.dtype,
                  PanelRelay(relays),
                  SumsRelay(relays)};
  Matmul<T, Relayed<T>> kernel(ends, nullptr, args.product);
  kernel.run();
  ends.sums.close();
}

}  // namespace gpukern::ascend
