// What the kernel tables and launchers need from the runtime glue.
#pragma once

#include <cuda_runtime_api.h>

#include "core/contract/device.h"

namespace gpukern::cuda {

// Multiply-adds that a multiprocessor starts in a clock.
struct Lanes {
  int f16, f32, f64, tensor_f16, tensor_f64;
  bool documented;         // or else guessed, and good for ranking only
  bool tensor_documented;  // GeForce cards have half the rate of others of their capability.
};

// One card's figures. It outlives its kernel table, so its entries may keep a reference.
struct Gpu {
  int ordinal;
  int capability;  // major * 10 + minor
  int code;        // the architecture that the code it runs was compiled for, in the same form
  int multiprocessors;
  int shared_bytes_per_block;  // with opt-in
  int shared_bytes_per_multiprocessor;
  bool integrated;  // with the CPU, whose memory it shares
  int64_t l2_bytes;
  double clock_hz;
  double memory_bytes_per_s;
  bool memory_rate_known;
  bool has_memory_pools;
  int largest_cluster;  // or 0 until the driver can be asked, which needs a context
  Lanes lanes;
};

Gpu describe(int ordinal);

// Adds what the driver does not report, from the capability and the card's name.
Gpu completed(Gpu reported, const std::string& name);

// Throws OutOfMemory, DeviceLost or DeviceError unless `status` is success. `action` completes the
// phrase "CUDA failed to ...".
void check(cudaError_t status, const char* action);

cudaStream_t stream_of(Queue& queue);

// A driver function by name, so that the module loads where there is no driver to link against.
void* driver_function(const char* name);

}  // namespace gpukern::cuda
