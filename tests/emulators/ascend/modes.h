// A core's mode registers, which the simulator lacks. Each block starts with them as another
// library's kernel may have left them, and an instruction that would then go wrong is a finding.
#pragma once

#include <cstdint>
#include <string>

#include "checker.h"
#include "core.h"

namespace ascend_emulator {

// Bits of the control register.
enum ControlBit { kHf32Bit = 46, kInfNanBit = 48, kAlongRowsBit = 51, kCountingMaskBit = 56 };

struct Modes {
  bool has(ControlBit bit) const { return control >> bit & 1; }

  uint64_t control = uint64_t{1} << kHf32Bit | uint64_t{1} << kCountingMaskBit;
  uint64_t l1_boundary = 1024, padding = 1, flags_address = 0;
  bool atomic = true, full_mask = false;
};

inline thread_local Modes modes;

inline void require_mode(bool holds, const char* instruction, const char* otherwise) {
  if (!holds) checker::report(std::string("wrong mode: ") + instruction + " " + otherwise);
}

inline void require_store_modes() {
  require_mode(!modes.atomic, "TSTORE", "would add to what is there");
  require_mode(modes.has(kInfNanBit), "TSTORE", "would saturate");
}

inline void require_extract_modes() {
  require_mode(modes.l1_boundary == 0 && modes.padding == 0, "TEXTRACT", "would wrap or pad");
}

inline void require_multiply_modes(bool unit_flag) {
  require_mode(modes.has(kInfNanBit), "TMATMUL", "would saturate");
  require_mode(!unit_flag || modes.has(kAlongRowsBit), "TMATMUL", "would cross its store's order");
}

inline void require_vector_modes(const char* name) {
  require_mode(modes.full_mask && !modes.has(kCountingMaskBit), name, "would skip lanes");
  require_mode(modes.has(kInfNanBit), name, "would saturate");
}

inline void require_signal_modes() {
  require_mode(modes.flags_address == kFlagsAddress, "a flag between cores", "would go astray");
}

// Other libraries' kernels count on these three being as they left them.
inline void require_restored_modes() {
  for (const ControlBit bit : {kHf32Bit, kInfNanBit, kAlongRowsBit}) {
    require_mode(modes.has(bit) == Modes{}.has(bit), "a kernel", "leaves a control bit changed");
  }
}

template <class Value>
void write_mode(const char* name, Value& mode, Value value) {
  if (!checker::is_dropped(std::string("reset ") + name)) mode = value;
}

// The simulator defines these two as nothing.
#undef set_mask_norm
#undef set_vector_mask

inline namespace intrinsics {

inline uint64_t get_ctrl() { return modes.control; }
inline void set_ctrl(uint64_t control) {
  write_mode("control", modes.control, control);
  checker::on_control();
}
inline void set_atomic_none() { write_mode("atomics", modes.atomic, false); }
inline void set_l1_3d_size(uint64_t bytes) { write_mode("boundary", modes.l1_boundary, bytes); }
inline void set_padding(uint64_t value) { write_mode("padding", modes.padding, value); }
inline void set_ffts_base_addr(uint64_t flags) { write_mode("flags", modes.flags_address, flags); }
inline void set_mask_norm() {
  write_mode("counting", modes.control, modes.control & ~(uint64_t{1} << kCountingMaskBit));
}
inline void set_vector_mask(int64_t high, int64_t low) {
  write_mode("mask", modes.full_mask, high == -1 && low == -1);
}

}  // namespace intrinsics
}  // namespace ascend_emulator

using namespace ascend_emulator::intrinsics;
