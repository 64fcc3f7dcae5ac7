// Runs a kernel, with a fibre for each lane.
#pragma once

#include <cstdint>
#include <functional>

namespace emulator {

inline constexpr uint32_t kMaxThreads = 512;  // of a block

// Calls `thread` for each thread of the grid. Returns the rule that the kernel broke, if any. Only
// one grid may run at a time.
const char* run_grid(uint32_t blocks, uint32_t threads, int wave,
                     const std::function<void()>& thread);

}  // namespace emulator
