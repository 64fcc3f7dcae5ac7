// An ACL stream as a Queue.
#pragma once

#include <map>
#include <mutex>

#include "ascend/acl.h"
#include "ascend/enqueue.h"
#include "core/contract/event_queue.h"
#include "core/contract/stream_workspaces.h"

namespace gpukern::ascend {

struct EventApi {
  using Stream = aclrtStream;
  using Event = aclrtEvent;

  static Event create_event(bool timed);
  static void destroy_event(Event event) noexcept;
  static void record(Event event, Stream stream);
  static void synchronize(Event event, Stream stream);
  static void stream_wait(Stream stream, Event event);
  static double seconds_between(Event start, Event end);
};

// Page-locked host memory, which is the only kind that an asynchronous copy may be given.
class LockedMemory {
 public:
  void* allocate(size_t bytes);
  void free(void* host) noexcept;
  bool contains(const void* host) const;

 private:
  mutable std::mutex mutex_;
  std::map<uintptr_t, uintptr_t> begins_by_end_;
};

class AscendQueue final : public EventQueue<EventApi> {
 public:
  // Without a stream, it makes one of its own.
  AscendQueue(Cores cores, const LockedMemory& locked, StreamWorkspaces& workspaces,
              std::optional<aclrtStream> borrowed = {});
  ~AscendQueue() override;

  void upload(Address target, const void* source, size_t bytes) override;
  void download(void* target, Address source, size_t bytes) override;
  void copy_to_peer(Device& peer, Address target, Address source, size_t bytes) override;
  void fill(Address target, uint8_t byte, size_t bytes) override;
  void copy(const CopyProblem& problem) override;
  void count_mismatches(Address x, Address y, int64_t words, Address counter) override;
  void launch_empty() override;
  void probe(DType dtype, Address a, Address b, Address d);

  uintptr_t stream() const override { return reinterpret_cast<uintptr_t>(native()); }
  bool capturing() const override;
  Address allocate_ordered(size_t bytes) override;
  void free_ordered(Address address) override { workspaces_.release(address.as()); }

  // A launch returns nothing: its failure is the thread's last error, which may hold an older one.
  template <class Launches>
  void launch(const Launches& launches) {
    aclrtGetLastError(ACL_RT_THREAD_LEVEL);
    launches(Target{cores_, native()});
    check(aclrtGetLastError(ACL_RT_THREAD_LEVEL), "launch a kernel");
  }

 private:
  void transfer(void* target, const void* source, size_t bytes, aclrtMemcpyKind kind);

  const Cores cores_;
  const LockedMemory& locked_;
  StreamWorkspaces& workspaces_;
  const bool owned_;
  void* identity_ = nullptr;  // one float32 fractal on the device, made for the first probe
};

}  // namespace gpukern::ascend
