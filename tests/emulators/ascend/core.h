// What simulated kernels see of the stand-in runtime. The simulator defines ACL's names as macros,
// so the two cannot share a file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>

namespace ascend_emulator {

// Ends a kernel, and surfaces when its stream is synchronised.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Where the stand-in says that the flags between cores are.
constexpr uint64_t kFlagsAddress = 0xf1a95000;

void enqueue_kernel(void* stream, uint32_t blocks, std::function<void()> kernel);

// Throws a Fault unless the bytes lie within one live allocation on the device.
void require_device_memory(const void* begin, size_t bytes);

}  // namespace ascend_emulator
