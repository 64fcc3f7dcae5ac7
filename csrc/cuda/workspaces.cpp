#include "cuda/workspaces.h"

#include <algorithm>
#include <vector>

#include "cuda/driver.h"
#include "cuda/queue.h"

namespace gpukern::cuda {
namespace {

// What the pool keeps across a synchronisation. Growing it again costs milliseconds.
constexpr uint64_t kIdleBytes = uint64_t{1} << 30;

constexpr size_t kLeastKeptBytes = 1 << 20;

// CUDA calls back on a thread of its own, where nothing can be freed.
std::weak_ptr<void> lifetime_of(cudaGraph_t graph) {
  using Token = std::shared_ptr<char>;
  auto token = std::make_unique<Token>(std::make_shared<char>());
  const auto destroy = [](void* owned) { delete static_cast<Token*>(owned); };
  cudaUserObject_t object;
  check(cudaUserObjectCreate(&object, token.get(), destroy, 1, cudaUserObjectNoDestructorSync),
        "follow a graph's lifetime");
  const std::weak_ptr<void> lifetime = *token.release();
  const cudaError_t status = cudaGraphRetainUserObject(graph, object);
  ignore(cudaUserObjectRelease(object));
  check(status, "follow a graph's lifetime");
  return lifetime;
}

void* allocate_now(size_t bytes) {
  void* pointer;
  check(cudaMalloc(&pointer, bytes), "allocate a workspace");
  return pointer;
}

}  // namespace

Workspaces::Workspaces(const Gpu& gpu)
    : gpu_(gpu), without_pool_(allocate_now, [](void* pointer) { ignore(cudaFree(pointer)); }) {}

// The pool is our own, so the host program's keeps its settings.
cudaMemPool_t Workspaces::pool() {
  std::call_once(created_, [&] {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = gpu_.ordinal;
    cudaMemPool_t pool;
    check(cudaMemPoolCreate(&pool, &properties), "create a workspace pool");
    uint64_t threshold = kIdleBytes;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold),
          "size the workspace pool");
    pool_ = pool;
  });
  return pool_;
}

void* Workspaces::keep(size_t bytes, cudaStream_t stream, unsigned long long capture,
                       cudaGraph_t graph) {
  const std::lock_guard<std::mutex> lock(mutex_);
  for (auto& [pointer, x] : kept_) {
    if (x.capture != capture || x.stream != stream || x.lent || x.bytes < bytes) continue;
    // Equal handles nearly always mean that order already, but a per-thread stream's do not.
    check(cudaStreamWaitEvent(stream, x.returned), "order two uses of a workspace");
    x.lent = true;
    return pointer;
  }
  size_t size = kLeastKeptBytes;  // doubling bounds what a graph of growing calls collects
  while (size < bytes) size *= 2;
  auto found = std::find_if(kept_.begin(), kept_.end(), [size](const auto& entry) {
    return entry.second.bytes == size && entry.second.spare();
  });
  if (found == kept_.end()) found = kept_.emplace(allocate_now(size), Kept{size}).first;
  Kept& x = found->second;
  if (!x.returned) x.returned = EventApi::create_event(/*timed=*/false);
  x = {size, x.returned, capture, stream, lifetime_of(graph), /*lent=*/true};
  return found->first;
}

void* Workspaces::allocate(size_t bytes, cudaStream_t stream) {
  const RelaxedCapture relaxed;
  cudaStreamCaptureStatus status;
  unsigned long long capture;
  cudaGraph_t graph;
  check(cudaStreamGetCaptureInfo(stream, &status, &capture, &graph), "query the stream");
  if (status == cudaStreamCaptureStatusActive &&
      (bytes <= kMostKeptBytes || !gpu_.has_memory_pools)) {
    return keep(bytes, stream, capture, graph);
  }
  if (!gpu_.has_memory_pools)
    return without_pool_.acquire(stream, bytes, stream == cudaStreamPerThread);
  void* pointer;
  check(cudaMallocFromPoolAsync(&pointer, bytes, pool(), stream), "allocate a workspace");
  return pointer;
}

void Workspaces::free(void* pointer, cudaStream_t stream) {
  const RelaxedCapture relaxed;
  const std::lock_guard<std::mutex> lock(mutex_);
  if (const auto found = kept_.find(pointer); found != kept_.end()) {
    found->second.lent = false;
    check(cudaEventRecord(found->second.returned, stream), "record an event");
  } else if (gpu_.has_memory_pools || !without_pool_.release(pointer)) {
    check(cudaFreeAsync(pointer, stream), "free a workspace");
  }
}

void Workspaces::trim() {
  const RelaxedCapture relaxed;
  without_pool_.trim();
  if (cudaMemPool_t pool = pool_) ignore(cudaMemPoolTrimTo(pool, 0));
  std::vector<decltype(kept_)::node_type> spares;
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (auto next = kept_.begin(); next != kept_.end();) {
      if (const auto entry = next++; entry->second.spare()) spares.push_back(kept_.extract(entry));
    }
  }
  for (const auto& spare : spares) {  // Freeing waits for the card, so the lock is not held.
    ignore(cudaFree(spare.key()));
    if (spare.mapped().returned) EventApi::destroy_event(spare.mapped().returned);
  }
}

}  // namespace gpukern::cuda
