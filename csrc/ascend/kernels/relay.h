// Slots of global memory that a cube core and its two vector cores fill for each other.
//
// Flags between cores are counters. One that the cube raises goes up on both vector cores, and one
// that it waits for goes up once both have raised it. A wait holds up all that a core issues later.
#pragma once

#include "ascend/kernels/tiles.h"

namespace gpukern::ascend {

// `Writer` is the pipe that fills a slot. It takes flags `Full` and `Full + 1`.
template <pipe_t Writer, int Full, int Offset, int SlotBytes>
class Relay {
 public:
  PTO_INTERNAL explicit Relay(__gm__ uint8_t* relays)
      : slots_(relays + int64_t{kRelayBytes} * get_block_idx() + Offset) {}

  // The producer's side: waits for an empty slot, and passes it on once it is full.
  PTO_INTERNAL __gm__ uint8_t* acquire() {
    if (turn_ >= kRelaySlots) wait_flag_dev(kEmpty);
    return slot();
  }
  PTO_INTERNAL void publish() {
    ffts_cross_core_sync(Writer, message(Full));
    ++turn_;
  }
  // A flag that is left raised would mislead the next kernel on these cores.
  PTO_INTERNAL void close() {
    for (int left = at_most(kRelaySlots, turn_); left > 0; --left) wait_flag_dev(kEmpty);
  }

  // The consumer's side.
  PTO_INTERNAL __gm__ uint8_t* take() {
    wait_flag_dev(Full);
    return slot();
  }
  PTO_INTERNAL void release() {
    ffts_cross_core_sync(PIPE_MTE2, message(kEmpty));
    ++turn_;
  }

 private:
  static constexpr int kEmpty = Full + 1;

  // A count of one, in mode 2: between a cube core and its vector cores.
  PTO_INTERNAL static uint64_t message(int flag) { return 1 | 2 << 4 | flag << 8; }
  PTO_INTERNAL __gm__ uint8_t* slot() const { return slots_ + turn_ % kRelaySlots * SlotBytes; }

  __gm__ uint8_t* slots_;
  int64_t turn_ = 0;
};

// A slot holds a's panel and then b's, each with its lines along k; or a block's sums.
using PanelRelay = Relay<PIPE_MTE3, 0, 0, kPanelsBytes>;
using SumsRelay = Relay<PIPE_FIX, 2, kRelaySlots * kPanelsBytes, kSumsBytes>;

}  // namespace gpukern::ascend
