// A wave runs as far as it can before the next one starts, which is the order that a missing
// barrier suffers most from. Successive blocks take their waves in opposite orders.
#include "waves.h"

#include <hip/hip_runtime.h>

#include <cstring>

#include "../common/fibre.h"

extern "C" char emulator_lds_begin[], emulator_lds_end[];  // from lds.ld

namespace emulator {
namespace {

// Not a power of two, or the tops of all stacks would compete for the same cache sets.
constexpr size_t kStackBytes = (64 << 10) + 832;

// Why a lane stopped: the line of its barrier, an instruction's code, or its end.
using Stop = int;
constexpr Stop kFinished = 0, kExchanging = -1000;
constexpr Stop stop_at(Instruction x) {
  return -1 - 8 * static_cast<int>(x.family) - static_cast<int>(x.type);
}

alignas(64) char stacks[kMaxThreads][kStackBytes];
gpukern::emulator::Fibre fibres[kMaxThreads];
Stop stops[kMaxThreads];
Registers registers[kMaxThreads];
uint64_t offered[kMaxThreads], received[kMaxThreads];
std::vector<std::pair<char*, const void*>> loads_to_lds[kMaxThreads];  // under way
Instruction issued;
const std::function<void()>* kernel;

void suspend(Stop stop) {
  stops[threadIdx.x] = stop;
  fibres[threadIdx.x].suspend();
}

void run_lane(void*) {
  (*kernel)();
  stops[threadIdx.x] = kFinished;
}

bool stopped_together(uint32_t first, uint32_t end) {
  return std::count(stops + first, stops + end, stops[first]) == end - first;
}

// Up to its next barrier, or its end.
const char* run_wave(uint32_t first, int width) {
  const uint32_t wave_end = std::min(first + width, blockDim.x);
  while (true) {
    for (threadIdx.x = first; threadIdx.x < wave_end; ++threadIdx.x) fibres[threadIdx.x].resume();
    if (*std::min_element(stops + first, stops + wave_end) >= kFinished) return nullptr;
    if (std::count(stops + first, stops + wave_end, kExchanging) > 0) {
      if (!stopped_together(first, wave_end)) return "only part of a wave exchanged a value";
      std::copy(offered + first, offered + wave_end, received + first);
      continue;
    }
    if (wave_of(issued.family) != width) return "the instruction is for another size of wave";
    if (wave_end != first + width || !stopped_together(first, wave_end)) {
      return "only part of a wave issued a matrix instruction";
    }
    if (const char* fault = execute(issued, registers + first)) return fault;
  }
}

const char* run_block(int width, bool backwards) {
  std::memset(emulator_lds_begin, 0xff, emulator_lds_end - emulator_lds_begin);  // NaN in any type
  for (uint32_t lane = 0; lane < blockDim.x; ++lane) {
    fibres[lane].reset(stacks[lane] + kStackBytes, run_lane, nullptr);
  }
  const uint32_t waves = (blockDim.x + width - 1) / width;
  do {
    for (uint32_t i = 0; i < waves; ++i) {
      if (const char* fault = run_wave((backwards ? waves - 1 - i : i) * width, width))
        return fault;
    }
    if (!stopped_together(0, blockDim.x)) return "only part of a block reached a barrier";
  } while (stops[0] != kFinished);
  return nullptr;
}

}  // namespace

void wait_at_barrier(int line) { suspend(line); }

uint64_t exchange(uint64_t value, int distance) {
  offered[threadIdx.x] = value;
  suspend(kExchanging);
  return received[threadIdx.x ^ distance];
}

void load_to_lds(const void* source, void* first_slot) {
  char* const slot = static_cast<char*>(first_slot) + threadIdx.x % 64 * 16;
  std::memset(slot, 0xff, 16);
  loads_to_lds[threadIdx.x].emplace_back(slot, source);
}

void await_loads() {
  for (const auto& [slot, source] : loads_to_lds[threadIdx.x]) std::memcpy(slot, source, 16);
  loads_to_lds[threadIdx.x].clear();
}

void issue(Instruction instruction, const Registers& lane) {
  issued = instruction;
  registers[threadIdx.x] = lane;
  suspend(stop_at(instruction));
}

const char* run_grid(uint32_t blocks, uint32_t threads, int wave,
                     const std::function<void()>& thread) {
  static bool backwards = false;
  gridDim = blocks;
  blockDim = threads;
  kernel = &thread;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    if (const char* fault = run_block(wave, backwards = !backwards)) return fault;
  }
  return nullptr;
}

}  // namespace emulator
