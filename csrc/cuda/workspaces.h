// Memory for calls on the caller's streams, which never wait: it is lent and reused in stream
// order.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "core/contract/stream_workspaces.h"
#include "cuda/gpu.h"

namespace gpukern::cuda {

// The most that a graph keeps. Larger workspaces mean longer kernels, and are better shared between
// graphs, as those of allocating nodes are.
inline constexpr size_t kMostKeptBytes = 32 << 20;

class Workspaces {
 public:
  explicit Workspaces(const Gpu& gpu);

  void* allocate(size_t bytes, cudaStream_t stream);
  void free(void* pointer, cudaStream_t stream);
  void trim();

 private:
  // A graph keeps a small workspace for as long as it lives, and the calls that it captured from
  // one stream share it. Nodes that allocate and free would stop their launches from overlapping.
  struct Kept {
    size_t bytes;
    cudaEvent_t returned = nullptr;  // follows its last use in the capture
    unsigned long long capture = 0;
    cudaStream_t stream = nullptr;
    std::weak_ptr<void> graph{};  // expires once the graph and all its copies are gone
    bool lent = false;            // to a call that is being captured

    bool spare() const { return !lent && graph.expired(); }
  };

  cudaMemPool_t pool();
  void* keep(size_t bytes, cudaStream_t stream, unsigned long long capture, cudaGraph_t graph);

  const Gpu& gpu_;
  StreamWorkspaces without_pool_;  // for virtual cards and others whose driver has none
  std::once_flag created_;
  std::atomic<cudaMemPool_t> pool_{nullptr};
  std::mutex mutex_;
  std::unordered_map<void*, Kept> kept_;
};

}  // namespace gpukern::cuda
