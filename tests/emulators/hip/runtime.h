// What the parts of the stand-in runtime share. One lock guards it all, running kernels included.
#pragma once

#include <hip/hip_runtime_api.h>

#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace emulator {

struct Card {
  std::string arch;
  size_t used_bytes = 0;
  hipError_t fault = hipSuccess;  // as on hardware, it lasts until the process ends
  std::set<int> peers = {};

  int wave() const { return arch.compare(0, 4, "gfx9") == 0 ? 64 : 32; }
  uint32_t most_threads() const { return arch == "gfx942" || arch == "gfx950" ? 512 : 256; }
};

inline constexpr size_t kCardBytes = size_t{1} << 30;

// The cards that GPUKERN_HIP_CARDS lists.
std::vector<Card>& cards();
int current_ordinal();

// Makes a card fail, for the reason that hipGetErrorString will give.
void break_card(int ordinal, hipError_t fault, const char* reason);

std::mutex& runtime_mutex();
hipError_t remember(hipError_t status);  // for hipGetLastError

// The body of an API function.
template <class Body>
hipError_t api_call(Body body) {
  const std::lock_guard<std::mutex> lock(runtime_mutex());
  return remember(body());
}

// The rest need the lock.

// `work` runs only when something waits for it. The stream must belong to the current card.
hipError_t enqueue(hipStream_t stream, std::function<void()> work);
hipError_t drain(hipStream_t stream);
hipError_t drain_card(int ordinal);
bool is_capturing(hipStream_t stream);
// Is a capture under way that forbids this thread to allocate and to wait?
bool capture_forbids();

}  // namespace emulator
