// One call's use of a device: its queue, its temporary memory and its timings.
#pragma once

#include <chrono>
#include <optional>

#include "core/runtime/arena.h"
#include "core/runtime/index_flag.h"
#include "core/runtime/staging_lanes.h"

namespace gpukern {

inline constexpr uint8_t kPoison = 0xff;  // NaN in every float type

struct Timing {
  double upload_s = 0, kernel_s = 0, download_s = 0, wall_s = 0;
};

// If it is left by an exception, it waits for the work that was enqueued before it lets go of the
// memory.
class Call {
 public:
  // With the caller's `stream` nothing is timed or waited for, and nothing can be transferred.
  explicit Call(Runtime& runtime, std::optional<uintptr_t> stream = std::nullopt);
  ~Call();

  Runtime& runtime() const { return runtime_; }
  Queue& queue() const { return *queue_; }
  Arena& arena() { return arena_; }
  IndexFlag& index_flag() { return index_flag_; }

  // Orders the queue after whoever is still writing `array`.
  void await(const Array& array);

  // Gives a host view an address, if kernels can use its memory in place.
  bool try_wrap(View& view);

  // Device memory that lasts until the call's work is done.
  Allocation temporary(size_t bytes);
  // Page-locked host memory that lasts as long.
  Allocation staging(size_t bytes);
  // Memory to transfer through: the first kind, or after `prefer_host_buffers` maybe the second.
  Allocation buffer(size_t bytes);
  // For a call of a few kilobytes: a kernel reads them over the link sooner than a DMA can start.
  void prefer_host_buffers() { host_buffers_ = !runtime_.info().unified_memory; }

  // Makes a value that the call returns. The call keeps it alive while work may write to it.
  Array allocate_value(const View& layout, bool on_device);
  // Sets every byte of a new value, which makes each float NaN.
  void poison(const Array& value);

  // Later work follows it. Unless another upload is to come, it returns when the data has arrived.
  void upload(const std::vector<Transfer>& transfers, bool more_to_come = false);
  // Follows the work enqueued so far. Into page-locked memory it only enqueues.
  void download(const Transfer& transfer, bool page_locked);
  // Into page-locked memory, after `work`, and on a queue of its own so that later kernels need not
  // wait. Returns its ticket.
  Ticket* download_beside(const Transfer& transfer, Ticket& work);

  // Enqueues `work` and counts it as kernel time. `variant` tells apart calls that may load
  // different code, and is left out if that is loaded. Returns its ticket, or null on the caller's
  // stream.
  Ticket* run(std::optional<uint64_t> variant, const std::function<void()>& work);

  // Waits for everything. There is no timing on the caller's stream.
  std::optional<Timing> finish();

 private:
  using Clock = std::chrono::steady_clock;

  static double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }
  Ticket* enqueue_download(Queue& queue, const Transfer& transfer);
  void wait();

  const Clock::time_point start_ = Clock::now();
  Runtime& runtime_;
  const DeviceScope scope_;
  const bool borrowed_;
  std::unique_ptr<Queue> queue_, download_queue_;
  std::vector<std::shared_ptr<void>> values_;
  std::vector<Block> blocks_;
  std::vector<Address> ordered_, wrapped_;
  Arena arena_;
  IndexFlag index_flag_;
  StagingLanes lanes_;  // After `blocks_`, so that they are idle before those are released.
  std::vector<std::unique_ptr<Ticket>> kernels_, downloads_;
  Ticket* last_ = nullptr;  // covers all that is on `queue_`, unless null
  Timing timing_;
  bool awaited_producers_ = false;
  bool host_buffers_ = false;
  bool finished_ = false;
};

}  // namespace gpukern
