#include "cuda/driver.h"

#include <dlfcn.h>

#include <string>

namespace gpukern::cuda {
namespace {

// After these, every call in the context fails until the process ends.
bool is_sticky(cudaError_t status) {
  switch (status) {
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchTimeout:
    case cudaErrorAssert:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorECCUncorrectable:
    case cudaErrorContextIsDestroyed:
      return true;
    default:
      return false;
  }
}

template <class Function>
void load(Function& function, const char* name) {
  function = reinterpret_cast<Function>(driver_function(name));
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  const std::string message = std::string("CUDA failed to ") + action + ": " +
                              cudaGetErrorString(status) + " (" + cudaGetErrorName(status) + ")";
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion) {
    throw KernelUnavailable(message + "; reinstall gpukern from source on this machine");
  }
  if (is_sticky(status)) throw DeviceLost(message);
  throw DeviceError(message);
}

void* driver_function(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  void* const function = library ? dlsym(library, name) : nullptr;
  if (!function) {
    throw DeviceError(std::string("the NVIDIA driver lacks ") + name + "; install a newer driver");
  }
  return function;
}

const Driver& driver() {
  static const Driver functions = [] {
    Driver loaded;
    load(loaded.device_get, "cuDeviceGet");
    load(loaded.device_name, "cuDeviceGetName");
    load(loaded.device_memory, "cuDeviceTotalMem_v2");
    load(loaded.device_uuid, "cuDeviceGetUuid_v2");  // It tells the slices of a card apart.
    load(loaded.retain_primary_context, "cuDevicePrimaryCtxRetain");
    load(loaded.current_context, "cuCtxGetCurrent");
    load(loaded.push_context, "cuCtxPushCurrent_v2");
    load(loaded.pop_context, "cuCtxPopCurrent_v2");
    load(loaded.pointer_attributes, "cuPointerGetAttributes");
    load(loaded.launch_kernel, "cuLaunchKernelEx");
    return loaded;
  }();
  return functions;
}

}  // namespace gpukern::cuda
