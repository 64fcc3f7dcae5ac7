// The stand-in runtime's devices, errors and launches.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <sstream>

#include "runtime.h"
#include "waves.h"

namespace emulator {
namespace {

thread_local int current = 0;
thread_local hipError_t last_error = hipSuccess;
const char* fault_reason = "";

const char* setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value ? value : otherwise;
}

uint32_t max_blocks() {
  static const uint32_t blocks = std::atoi(setting("GPUKERN_HIP_MAX_GRID", "2147483647"));
  return blocks;
}

bool exists(int ordinal) { return ordinal >= 0 && ordinal < static_cast<int>(cards().size()); }

}  // namespace

std::vector<Card>& cards() {
  static auto& all = *[] {
    auto* listed = new std::vector<Card>;
    std::istringstream names(setting("GPUKERN_HIP_CARDS", "gfx928,gfx950,gfx1100,gfx1201"));
    for (std::string arch; std::getline(names, arch, ',');) listed->push_back({arch});
    return listed;
  }();
  return all;
}

int current_ordinal() { return current; }

void break_card(int ordinal, hipError_t fault, const char* reason) {
  cards()[ordinal].fault = fault;
  fault_reason = reason;
}

std::mutex& runtime_mutex() {
  static std::mutex mutex;
  return mutex;
}

hipError_t remember(hipError_t status) {
  if (status != hipSuccess && status != hipErrorNotReady) last_error = status;
  return status;
}

void launch(dim3 grid, dim3 block, hipStream_t stream, std::function<void()> thread) {
  static_cast<void>(api_call([&] {
    const uint64_t threads = uint64_t{grid.x} * block.x;
    if (threads == 0 || threads > UINT32_MAX || grid.x > max_blocks() ||
        block.x > cards()[current].most_threads()) {
      return hipErrorInvalidConfiguration;
    }
    return enqueue(stream, [=, ordinal = current] {
      const char* broken_rule = run_grid(grid.x, block.x, cards()[ordinal].wave(), thread);
      if (broken_rule) break_card(ordinal, hipErrorLaunchFailure, broken_rule);
    });
  }));
}

}  // namespace emulator

using namespace emulator;

const char* hipGetErrorName(hipError_t status) {
  thread_local char name[32];
  std::snprintf(name, sizeof name, "emulated error %d", status);
  return name;
}

const char* hipGetErrorString(hipError_t status) {
  if (status == hipErrorLaunchFailure || status == hipErrorIllegalAddress) return fault_reason;
  return status == hipErrorOutOfMemory ? "out of memory" : hipGetErrorName(status);
}

hipError_t hipGetLastError() {
  const hipError_t status = last_error;
  last_error = hipSuccess;
  return status;
}

hipError_t hipRuntimeGetVersion(int* version) {
  *version = 60'300'000;
  return hipSuccess;
}

hipError_t hipGetDeviceCount(int* count) {
  *count = static_cast<int>(cards().size());
  return remember(*count ? hipSuccess : hipErrorNoDevice);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int ordinal) {
  if (!exists(ordinal)) return remember(hipErrorInvalidDevice);
  const Card& card = cards()[ordinal];
  *properties = {};
  std::snprintf(properties->name, sizeof properties->name, "Emulated %s", card.arch.c_str());
  std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s%s", card.arch.c_str(),
                card.wave() == 64 ? ":sramecc+:xnack-" : "");
  properties->totalGlobalMem = kCardBytes;
  properties->maxGridSize[0] = static_cast<int>(max_blocks());
  properties->clockRate = 1'400'000;
  properties->multiProcessorCount = 2;
  properties->l2CacheSize = 64 << 10;
  return hipSuccess;
}

// As if the cards were partitions of one.
hipError_t hipDeviceGetPCIBusId(char* text, int size, int ordinal) {
  std::snprintf(text, size, "0000:00:00.%d", ordinal);
  return hipSuccess;
}

hipError_t hipGetDevice(int* ordinal) {
  *ordinal = current;
  return hipSuccess;
}

hipError_t hipSetDevice(int ordinal) {
  if (!exists(ordinal)) return remember(hipErrorInvalidDevice);
  current = ordinal;
  return hipSuccess;
}

// Cards with waves of one size can reach each other.
hipError_t hipDeviceCanAccessPeer(int* possible, int ordinal, int peer) {
  if (!exists(ordinal) || !exists(peer)) return remember(hipErrorInvalidDevice);
  *possible = ordinal != peer && cards()[ordinal].wave() == cards()[peer].wave();
  return hipSuccess;
}

hipError_t hipDeviceEnablePeerAccess(int peer, unsigned) {
  if (!exists(peer) || peer == current) return remember(hipErrorInvalidDevice);
  return api_call([&] {
    const bool fresh = cards()[current].peers.insert(peer).second;
    return fresh ? hipSuccess : hipErrorPeerAccessAlreadyEnabled;
  });
}

hipError_t hipFuncGetAttributes(hipFuncAttributes*, const void*) { return hipSuccess; }
