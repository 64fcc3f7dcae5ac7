// The few driver functions that the runtime API has no equal for.
#pragma once

#include <cuda.h>

#include "cuda/gpu.h"

namespace gpukern::cuda {

struct Driver {
  decltype(&cuDeviceGet) device_get;
  decltype(&cuDeviceGetName) device_name;
  decltype(&cuDeviceTotalMem) device_memory;
  CUresult (*device_uuid)(CUuuid*, CUdevice);
  decltype(&cuDevicePrimaryCtxRetain) retain_primary_context;
  decltype(&cuCtxGetCurrent) current_context;
  decltype(&cuCtxPushCurrent) push_context;
  decltype(&cuCtxPopCurrent) pop_context;
  decltype(&cuPointerGetAttributes) pointer_attributes;
  decltype(&cuLaunchKernelEx) launch_kernel;
};

const Driver& driver();

// The driver and the runtime number their errors alike.
inline void check(CUresult status, const char* action) {
  check(static_cast<cudaError_t>(status), action);
}

// Drops the status of a call that cleans up, so that a later launch does not report it.
inline void ignore(cudaError_t status) noexcept {
  if (status != cudaSuccess) cudaGetLastError();
}

// While any thread captures a graph in the default mode, CUDA refuses every thread's allocations
// and waits, and voids that capture. Ours never touch the captured stream, so we opt out.
class RelaxedCapture {
 public:
  RelaxedCapture() { ignore(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  ~RelaxedCapture() { ignore(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace gpukern::cuda
