// A HIP stream, ours or the caller's, as a Queue.
#pragma once

#include "core/contract/event_queue.h"
#include "core/contract/stream_workspaces.h"
#include "hip/gpu.h"
#include "hip/launchers.h"
#include "hip/status.h"

namespace gpukern::hip {

struct Events {
  using Stream = hipStream_t;
  using Event = hipEvent_t;

  static Event create_event(bool timed) {
    Event event;
    check(hipEventCreateWithFlags(&event, timed ? hipEventDefault : hipEventDisableTiming),
          "create an event");
    return event;
  }
  static void destroy_event(Event event) noexcept { ignore(hipEventDestroy(event)); }
  static void record(Event event, Stream stream) {
    check(hipEventRecord(event, stream), "record an event");
  }
  static void synchronize(Event event, Stream) {
    const RelaxedCapture relaxed;
    check(hipEventSynchronize(event), "finish the work");
  }
  static void stream_wait(Stream stream, Event event) {
    check(hipStreamWaitEvent(stream, event, 0), "order two streams");
  }
  static double seconds_between(Event start, Event end) {
    float milliseconds;
    check(hipEventElapsedTime(&milliseconds, start, end), "read the device's clock");
    return milliseconds * 1e-3;
  }
};

class HipQueue final : public EventQueue<Events> {
 public:
  HipQueue(const Gpu& gpu, StreamWorkspaces& workspaces, hipStream_t stream, bool owned)
      : EventQueue(stream), gpu_(gpu), workspaces_(workspaces), owned_(owned) {}
  ~HipQueue() override;

  // Calls one of launchers.h on this queue, and throws if it fails.
  template <class Launcher, class... Args>
  void launch(Launcher launcher, const Args&... args) {
    hip::Stream stream = {native(), rehearsing_};
    launcher(stream, args...);
    check(stream.status, "launch a kernel");
  }

  void upload(Address target, const void* source, size_t bytes) override;
  void download(void* target, Address source, size_t bytes) override;
  void copy_to_peer(Device& peer, Address target, Address source, size_t bytes) override;
  void fill(Address target, uint8_t byte, size_t bytes) override;
  void copy(const CopyProblem& problem) override;
  void count_mismatches(Address x, Address y, int64_t words, Address counter) override;
  void launch_empty() override { delay(0); }
  void delay(double seconds) override;
  void rehearse(const std::function<void()>& work) override;
  std::unique_ptr<CapturedGraph> capture(const std::function<void()>& work) override;

  uintptr_t stream() const override { return reinterpret_cast<uintptr_t>(native()); }
  bool capturing() const override;
  Address allocate_ordered(size_t bytes) override;
  void free_ordered(Address address) override;

 private:
  void transfer(void* target, const void* source, size_t bytes, hipMemcpyKind direction);

  const Gpu& gpu_;
  StreamWorkspaces& workspaces_;
  const bool owned_;
  bool rehearsing_ = false;
};

}  // namespace gpukern::hip
