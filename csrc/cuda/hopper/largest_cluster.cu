#include <atomic>

#include "cuda/hopper/passes.h"

namespace gpukern::cuda::hopper {
namespace {

// The driver answers only for a kernel, and any real one would take a while to load.
__global__ void placeholder() {}

int ask_driver(const Gpu& gpu) {
  cudaLaunchConfig_t config{};
  config.gridDim = kMaxCluster, config.blockDim = 32;
  config.dynamicSmemBytes = gpu.shared_bytes_per_block;
  int largest;
  check(cudaFuncSetAttribute(placeholder, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             gpu.shared_bytes_per_block),
        "find the largest cluster");
  check(cudaOccupancyMaxPotentialClusterSize(&largest, placeholder, &config),
        "find the largest cluster");
  return std::clamp(largest, 1, kMaxCluster);
}

}  // namespace

int largest_cluster(const Gpu& gpu) {
  static std::atomic<int> answers[64];
  if (gpu.largest_cluster) return gpu.largest_cluster;
  if (gpu.ordinal >= 64) return ask_driver(gpu);
  std::atomic<int>& answer = answers[gpu.ordinal];
  return answer ? answer.load() : answer = ask_driver(gpu);
}

}  // namespace gpukern::cuda::hopper
