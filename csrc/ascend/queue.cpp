#include "ascend/queue.h"

namespace gpukern::ascend {
namespace {

// Some CANN releases ask this of both sides of an asynchronous copy.
constexpr uintptr_t kAsyncCopyAlignment = 64;

aclrtStream create_stream() {
  aclrtStream stream;
  check(aclrtCreateStream(&stream), "create a stream");
  return stream;
}

}  // namespace

// Unlike ACL's older events, these can be recorded again without a reset.
aclrtEvent EventApi::create_event(bool timed) {
  aclrtEvent event;
  check(aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC | (timed ? ACL_EVENT_TIME_LINE : 0)),
        "create an event");
  return event;
}

void EventApi::destroy_event(Event event) noexcept { aclrtDestroyEvent(event); }

void EventApi::record(Event event, Stream stream) {
  check(aclrtRecordEvent(event, stream), "record an event");
}

// A stream runs on past a failed task, so an event can complete after a fault. The stream's own
// synchronisation is where ACL reports it.
void EventApi::synchronize(Event, Stream stream) {
  check(aclrtSynchronizeStream(stream), "finish the work");
}

void EventApi::stream_wait(Stream stream, Event event) {
  check(aclrtStreamWaitEvent(stream, event), "order two streams");
}

double EventApi::seconds_between(Event start, Event end) {
  float milliseconds;
  check(aclrtEventElapsedTime(&milliseconds, start, end), "read the device's clock");
  return milliseconds * 1e-3;
}

void* LockedMemory::allocate(size_t bytes) {
  void* host;
  if (const aclError error = aclrtMallocHost(&host, bytes)) {
    fail(error, "lock " + std::to_string(bytes) + " bytes of host memory");
  }
  const auto begin = reinterpret_cast<uintptr_t>(host);
  std::lock_guard<std::mutex> lock(mutex_);
  begins_by_end_[begin + bytes] = begin;
  return host;
}

void LockedMemory::free(void* host) noexcept {
  {
    std::lock_guard<std::mutex> lock(mutex_);
    begins_by_end_.erase(begins_by_end_.upper_bound(reinterpret_cast<uintptr_t>(host)));
  }
  aclrtFreeHost(host);
}

bool LockedMemory::contains(const void* host) const {
  const auto address = reinterpret_cast<uintptr_t>(host);
  std::lock_guard<std::mutex> lock(mutex_);
  const auto range = begins_by_end_.upper_bound(address);
  return range != begins_by_end_.end() && range->second <= address;
}

AscendQueue::AscendQueue(Cores cores, const LockedMemory& locked, StreamWorkspaces& workspaces,
                         std::optional<aclrtStream> borrowed)
    : EventQueue(borrowed ? *borrowed : create_stream()),
      cores_(cores),
      locked_(locked),
      workspaces_(workspaces),
      owned_(!borrowed) {}

AscendQueue::~AscendQueue() {
  if (!owned_) return;
  aclrtSynchronizeStream(native());
  aclrtDestroyStream(native());
  if (identity_) aclrtFree(identity_);
}

void AscendQueue::transfer(void* target, const void* source, size_t bytes, aclrtMemcpyKind kind) {
  const bool up = kind == ACL_MEMCPY_HOST_TO_DEVICE;
  const char* action = up ? "upload" : "download";
  const auto addresses = reinterpret_cast<uintptr_t>(target) | reinterpret_cast<uintptr_t>(source);
  if (addresses % kAsyncCopyAlignment == 0 && locked_.contains(up ? source : target)) {
    return check(aclrtMemcpyAsync(target, bytes, source, bytes, kind, native()), action);
  }
  check(aclrtSynchronizeStream(native()), "finish the work");
  check(aclrtMemcpy(target, bytes, source, bytes, kind), action);
}

void AscendQueue::upload(Address target, const void* source, size_t bytes) {
  transfer(target.as(), source, bytes, ACL_MEMCPY_HOST_TO_DEVICE);
}

void AscendQueue::download(void* target, Address source, size_t bytes) {
  transfer(target, source.as(), bytes, ACL_MEMCPY_DEVICE_TO_HOST);
}

void AscendQueue::copy_to_peer(Device&, Address target, Address source, size_t bytes) {
  check(aclrtMemcpyAsync(target.as(), bytes, source.as(), bytes, ACL_MEMCPY_DEVICE_TO_DEVICE,
                         native()),
        "copy between devices");
}

void AscendQueue::fill(Address target, uint8_t byte, size_t bytes) {
  check(aclrtMemsetAsync(target.as(), bytes, byte, bytes, native()), "fill memory");
}

void AscendQueue::copy(const CopyProblem& problem) {
  launch([&](Target target) { enqueue_copy(target, problem); });
}

void AscendQueue::count_mismatches(Address x, Address y, int64_t words, Address counter) {
  launch([&](Target target) { enqueue_count_mismatches(target, x, y, words, counter); });
}

void AscendQueue::launch_empty() {
  launch([](Target target) { ascend::launch_empty({1, target.stream}); });
}

bool AscendQueue::capturing() const {
  if (owned_ || !native()) return false;
  aclmdlRICaptureStatus status;
  aclmdlRI graph;
  check(aclmdlRICaptureGetInfo(native(), &status, &graph), "query the stream");
  return status != ACL_MODEL_RI_CAPTURE_STATUS_NONE;
}

Address AscendQueue::allocate_ordered(size_t bytes) {
  if (capturing()) {
    throw ValueError(
        "this call needs a workspace, which ACL cannot give to a graph; make it outside the "
        "capture");
  }
  return Address::flat(workspaces_.acquire(native(), bytes));
}

void AscendQueue::probe(DType dtype, Address a, Address b, Address d) {
  float identity[kFractal][kFractal] = {};
  for (int i = 0; i < kFractal; ++i) identity[i][i] = 1;
  if (!identity_) {
    check(aclrtMalloc(&identity_, sizeof identity, ACL_MEM_MALLOC_HUGE_FIRST), "allocate a tile");
  }
  upload(Address::flat(identity_), identity, sizeof identity);  // It is pageable, so this blocks.
  launch([&](Target target) {
    launch_probe({1, target.stream}, bytes_at(a), bytes_at(b), bytes_at(d),
                 static_cast<uint8_t*>(identity_), dtype);
  });
}

}  // namespace gpukern::ascend
