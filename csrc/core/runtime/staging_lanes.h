// Moves pageable host arrays to a device and back. A driver's own path for them is one thread
// copying through one buffer, at a tenth of the link's speed, so several threads stage chunks
// through lanes, each with its own page-locked buffers and queue.
#pragma once

#include "core/runtime/gather_scatter.h"
#include "core/runtime/runtime.h"

namespace gpukern {

// A slice of a host array, and the dense buffer that stands for it on the device.
struct Transfer {
  Slice slice;
  Allocation buffer;  // if it has a `host` pointer, the transfer is a plain copy

  // Elements [begin, end) of it, or as many as there are.
  Transfer part(int64_t begin, int64_t end) const {
    const int64_t offset = begin * size_of(slice.dtype);
    void* const host = buffer.host ? static_cast<char*>(buffer.host) + offset : nullptr;
    return {slice.part(begin, end - begin), {buffer.address + offset, host}};
  }
};

// Where a slice starts, if the device can transfer it as it lies; or else null.
char* page_locked_start(Runtime& runtime, const Slice& slice);

class StagingLanes {
 public:
  explicit StagingLanes(Runtime& runtime) : runtime_(runtime) {}
  ~StagingLanes();

  // Both return when the data has arrived, and no queue may be using those bytes. With a
  // `follower`, that queue waits for the last chunks in the caller's place, so the link need not
  // run dry.
  void upload(const std::vector<Transfer>& transfers, Queue* follower);
  void download(const Transfer& transfer);

 private:
  struct Lane {
    std::unique_ptr<Queue> queue;
    Block staging;  // two chunks: one fills while the other is in flight
    std::unique_ptr<Ticket> in_flight[2];
    int turn = 0;
    bool settled = true;  // nothing is enqueued that has not been waited for
  };

  char* next_chunk(Lane& lane);
  void send_in_place(Address target, const char* source, int64_t bytes);
  void send(const std::vector<Transfer>& chunks, int threads);

  Runtime& runtime_;
  std::vector<Lane> lanes_;
};

}  // namespace gpukern
