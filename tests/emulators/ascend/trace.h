#pragma once

#include <cstdint>
#include <functional>

namespace ascend_emulator {

inline uint32_t traced_block, traced_blocks;
inline uint32_t traced_core;  // of a paired launch: the cube, and then its vector cores

// Runs each core of each block in cost-model mode, and keeps what PTO recorded.
void trace_launch(const char* kernel, uint32_t blocks, uint32_t cores,
                  const std::function<void()>& run);

}  // namespace ascend_emulator
