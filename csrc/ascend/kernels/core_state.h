// A core keeps its mode registers from one kernel to the next, whichever library that came from.
// Ascend C resets them as each kernel starts; PTO leaves that to us.
#pragma once

#include <cstdint>

#include <pto/pto-inst.hpp>

namespace gpukern::ascend {

// Bits of the control register.
constexpr uint64_t kHf32 = uint64_t{1} << 46;  // the cube shortens float32 operands
constexpr uint64_t kHf32TiesAway = uint64_t{1} << 47;
constexpr uint64_t kInfNan = uint64_t{1} << 48;     // else 16-bit results saturate, and NaN is 0
constexpr uint64_t kAlongRows = uint64_t{1} << 51;  // the order in which a multiply writes L0C

// Returns the control register as it was. Under the unit flag, a multiply must write its sums in
// the order in which a row-major store reads them.
PTO_INTERNAL uint64_t enter_core() {
  set_atomic_none();
  set_mask_norm();
  const uint64_t control = get_ctrl();
  set_ctrl((control & ~kHf32) | kInfNan | kAlongRows);
  pipe_barrier(PIPE_ALL);  // Huawei's examples have one after a change of saturation.
  return control;
}

PTO_INTERNAL void allow_hf32() {
  set_ctrl((get_ctrl() & ~kHf32TiesAway) | kHf32);
  pipe_barrier(PIPE_ALL);
}

}  // namespace gpukern::ascend
