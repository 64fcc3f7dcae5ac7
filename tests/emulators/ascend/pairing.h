// A cube core and its two vector cores in one block of a launch. Each is a thread, which runs until
// it waits for a flag of another's. Those flags carry the checker's clocks, and must order every
// pair of conflicting accesses that two of the cores make to global memory.
#pragma once

#include <functional>

#include "checker.h"

namespace ascend_emulator::pairing {

constexpr int kCubeCore = 0, kCores = 3;
inline thread_local int this_core = kCubeCore;

// Runs `body` as each core, and throws the first Fault.
void run(const std::function<void()>& body);

void on_raise(int pipe, uint64_t message, checker::Site site);
void on_await(int flag, checker::Site site);
// For the instruction that the checker was last shown on `pipe`. Outside `run` it does nothing.
void on_global(checker::Pipe pipe, checker::Region region, bool writes);

}  // namespace ascend_emulator::pairing
