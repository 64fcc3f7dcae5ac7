#include "cuda/launch.h"

#include <algorithm>

#include "cuda/driver.h"

namespace gpukern::cuda {
namespace {

thread_local bool rehearsing = false;

struct Loaded {
  const void* kernel;
  CUcontext context;
  CUfunction function;
  int static_bytes, permitted_bytes;  // of shared memory: its own, and the most that a launch adds
};

// Loads the kernel at its first use in a context. Going to the driver with the handle saves the
// runtime's own look-ups on every launch.
cudaError_t load(const void* kernel, Loaded*& loaded) {
  constexpr size_t kEntries = 61;  // prime, since functions are aligned
  thread_local Loaded recent[kEntries];

  CUcontext context = nullptr;
  driver().current_context(&context);
  loaded = &recent[reinterpret_cast<uintptr_t>(kernel) % kEntries];
  if (loaded->kernel == kernel && loaded->context == context) return cudaSuccess;
  cudaFuncAttributes attributes;  // Asking for them forces a lazy load.
  CUfunction function;
  if (const cudaError_t status = cudaFuncGetAttributes(&attributes, kernel)) return status;
  if (const cudaError_t status = cudaGetFuncBySymbol(&function, kernel)) return status;
  *loaded = {kernel, context, function, static_cast<int>(attributes.sharedSizeBytes),
             attributes.maxDynamicSharedSizeBytes};
  return cudaSuccess;
}

// A kernel needs leave to take more than 48 KiB. Asking for all lets no thread lower another's.
cudaError_t permit_all_shared_memory(Loaded& loaded) {
  int device, bytes;
  cudaError_t status = cudaGetDevice(&device);
  if (!status)
    status = cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
  if (status) return status;
  bytes -= loaded.static_bytes;
  status = cudaFuncSetAttribute(loaded.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  if (!status) loaded.permitted_bytes = bytes;
  return status;
}

}  // namespace

cudaError_t launch(const void* kernel, const Launch& shape, const void* argument,
                   cudaStream_t stream) {
  Loaded* loaded;
  if (const cudaError_t status = load(kernel, loaded)) return status;
  const int shared_bytes = std::max(shape.shared_bytes, shape.claimed_bytes - loaded->static_bytes);
  if (shared_bytes > loaded->permitted_bytes) {
    if (const cudaError_t status = permit_all_shared_memory(*loaded)) return status;
  }
  if (rehearsing) return cudaSuccess;

  CUlaunchAttribute attributes[2];
  unsigned count = 0;
  if (shape.overlap) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[count++].value.programmaticStreamSerializationAllowed = 1;
  }
  if (shape.cluster.x * shape.cluster.y * shape.cluster.z > 1) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[count++].value.clusterDim = {shape.cluster.x, shape.cluster.y, shape.cluster.z};
  }
  const CUlaunchConfig config{shape.blocks.x,
                              shape.blocks.y,
                              shape.blocks.z,
                              unsigned(shape.threads),
                              1,
                              1,
                              unsigned(shared_bytes),
                              stream,
                              attributes,
                              count};
  void* parameters[] = {const_cast<void*>(argument)};
  return static_cast<cudaError_t>(
      driver().launch_kernel(&config, loaded->function, parameters, nullptr));
}

Rehearsal::Rehearsal() { rehearsing = true; }
Rehearsal::~Rehearsal() { rehearsing = false; }
bool Rehearsal::active() { return rehearsing; }

}  // namespace gpukern::cuda
