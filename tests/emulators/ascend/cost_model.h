// Included ahead of each kernel file. It puts PTO in cost-model mode, which runs the real A2/A3
// instruction code with its assertions, computes no values, and records each call.
#pragma once

#define __COSTMODEL
#define __NPU_ARCH__ 2201
#define _DEBUG
#define PTO_COMM_NOT_SUPPORTED

#include <cstdio>
#include <stdexcept>

#include "element_types.h"

// A failed assertion prints and then aborts. Throwing here lets a test read the message.
namespace cce {
template <class... Arguments>
void printf(const char* format, Arguments... arguments) {
  char text[1024];
  std::snprintf(text, sizeof text, format, arguments...);
  throw std::runtime_error(text);
}
}  // namespace cce

#include <pto/pto-inst.hpp>

// This mode leaves these out.
#include <pto/npu/a2a3/TExpandS.hpp>
#include <pto/npu/a2a3/TRowExpandMul.hpp>
inline void set_l1_3d_size(uint64_t) {}

#include "trace.h"

inline int64_t get_block_idx() { return ascend_emulator::traced_block; }
inline int64_t get_block_num() { return ascend_emulator::traced_blocks; }

#define GPUKERN_LAUNCH(kernel, grid, ...) \
  ascend_emulator::trace_launch(#kernel, (grid).blocks, 1, [&] { kernel(__VA_ARGS__); })
#define GPUKERN_LAUNCH_PAIRED(kernel, grid, ...) \
  ascend_emulator::trace_launch(#kernel, (grid).blocks, 3, [&] { kernel(__VA_ARGS__); })
#define GPUKERN_IS_CUBE (ascend_emulator::traced_core == 0)
#define GPUKERN_IS_VECTOR (!GPUKERN_IS_CUBE)
#define get_subblockid() (ascend_emulator::traced_core / 2)

// PTO records only what happens within an instruction.
#define TRACED(name, ...) (pto::mocker::PtoInstrScope(#name), ::name(__VA_ARGS__))
#define set_flag(...) TRACED(set_flag, __VA_ARGS__)
#define wait_flag(...) TRACED(wait_flag, __VA_ARGS__)
#define pipe_barrier(...) TRACED(pipe_barrier, __VA_ARGS__)
#define ffts_cross_core_sync(...) TRACED(ffts_cross_core_sync, __VA_ARGS__)
#define wait_flag_dev(...) TRACED(wait_flag_dev, __VA_ARGS__)
#define vconv_f162s16r(...) TRACED(vconv_f162s16r, __VA_ARGS__)
#define vconv_s42f16(...) TRACED(vconv_s42f16, __VA_ARGS__)

// Scalar accesses would touch buffers, which this mode does not have.
#define GetValue(index) GetValidRow()
#define SetValue(index, value) SetKAligned(value)
