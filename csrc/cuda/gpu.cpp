#include "cuda/gpu.h"

#include <cctype>

#include "cuda/driver.h"

namespace gpukern::cuda {
namespace {

int attribute(cudaDeviceAttr which, int ordinal) {
  int value;
  check(cudaDeviceGetAttribute(&value, which, ordinal), "describe a card");
  return value;
}

// The driver's own choice: the newest machine code of the card's generation, else PTX. 0 if none.
int code_for(int capability) {
  int code = GPUKERN_CUDA_PTX <= capability ? GPUKERN_CUDA_PTX : 0;
  for (int sass : {GPUKERN_CUDA_SASS}) {  // ascending
    if (sass / 10 == capability / 10 && sass <= capability) code = sass;
  }
  return code;
}

// An H200 is not an H20.
bool is_model(const std::string& name, const std::string& model) {
  const size_t at = name.find(model);
  return at != std::string::npos &&
         !std::isalnum(static_cast<unsigned char>(name[at + model.size()]));
}

Lanes lanes_of(int capability, const std::string& name) {
  // Both are an H100 with 1 TFLOPS of float64. The H20 also has a quarter of the tensor cores'
  // rate.
  if (is_model(name, "H20")) return {256, 128, 3, 512, 3, false, true};
  if (is_model(name, "H800")) return {256, 128, 2, 2048, 2, false, true};
  switch (capability) {
    case 75:
      return {128, 64, 2, 512, 2, true, false};
    case 80:
      return {256, 64, 32, 1024, 64, true, true};
    case 86:
    case 89:
      return {128, 128, 2, 512, 2, true, false};
    case 90:
      return {256, 128, 64, 2048, 128, true, true};
    case 100:
      return {128, 128, 64, 1024, 64, false, false};
    default:
      return {128, 128, 2, 512, 2, false, false};
  }
}

}  // namespace

Gpu describe(int ordinal) {
  Gpu gpu{};
  gpu.ordinal = ordinal;
  gpu.capability = attribute(cudaDevAttrComputeCapabilityMajor, ordinal) * 10 +
                   attribute(cudaDevAttrComputeCapabilityMinor, ordinal);
  gpu.multiprocessors = attribute(cudaDevAttrMultiProcessorCount, ordinal);
  gpu.shared_bytes_per_block = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal);
  gpu.shared_bytes_per_multiprocessor =
      attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor, ordinal);
  gpu.integrated = attribute(cudaDevAttrIntegrated, ordinal);
  gpu.l2_bytes = attribute(cudaDevAttrL2CacheSize, ordinal);
  gpu.clock_hz = attribute(cudaDevAttrClockRate, ordinal) * 1e3;
  gpu.memory_bytes_per_s = 2e3 * attribute(cudaDevAttrMemoryClockRate, ordinal) *  // kHz, DDR
                           attribute(cudaDevAttrGlobalMemoryBusWidth, ordinal) / 8;
  gpu.has_memory_pools = attribute(cudaDevAttrMemoryPoolsSupported, ordinal);
  CUdevice card;
  char name[256];
  check(driver().device_get(&card, ordinal), "find a card");
  check(driver().device_name(name, sizeof name, card), "describe a card");
  return completed(gpu, name);
}

Gpu completed(Gpu gpu, const std::string& name) {
  gpu.code = code_for(gpu.capability);
  gpu.lanes = lanes_of(gpu.capability, name);
  gpu.memory_rate_known = gpu.memory_bytes_per_s > 0;
  if (!gpu.memory_rate_known) {  // A Jetson Thor reports none. This is its data sheet's.
    gpu.memory_bytes_per_s = 273e9;
    gpu.memory_rate_known = is_model(name, "Thor");
  }
  return gpu;
}

}  // namespace gpukern::cuda
