// The interface that each vendor implements. It is header-only: a vendor's module does not link
// against core.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/contract/copy.h"
#include "core/contract/errors.h"
#include "core/contract/kernel_table.h"

namespace gpukern {

struct DeviceInfo {
  std::string name, arch, driver;
  std::string bus_id;    // PCI address, by which monitoring libraries find the card; may be empty
  std::string uuid;      // or a serial number: it follows the card to another slot; may be empty
  std::string unusable;  // if the card has no kernels in this build: why, and the remedy
  int64_t memory_bytes = 0;
  int64_t max_allocation_bytes = INT64_MAX;
  int64_t cache_bytes = 0;        // the last level
  int units = 1;                  // multiprocessors, compute units or cores
  double clock_hz = 0;            // the highest, or 0 if unknown
  double memory_bytes_per_s = 0;  // theoretical, or 0 if unknown
  bool emulated = false;
  bool proven = false;           // our kernels have run on this architecture: skip the self-test
  bool unified_memory = false;   // every allocation has a `host` pointer; nothing is transferred
  bool integrated = false;       // its memory is taken from the host's
  bool foreign_streams = false;  // `borrow_queue` and `Queue::stream` work
  bool survives_fork = false;
  int dlpack_type = 0;  // DLDeviceType, or 0 if its memory cannot be shared
};

enum class MemoryKind : uint8_t {
  device,
  staging,  // page-locked host memory for transfers
  result,   // the same, but handed to the caller, so it must stay readable in a forked child
};

// At least 64-byte aligned, and not zeroed.
struct Allocation {
  Address address;       // for kernels; null for host memory that they cannot reach
  void* host = nullptr;  // null for device memory that the host cannot reach
  size_t bytes = 0;
};

// A submitted batch of work. It may be used from any thread, and does not outlive its queue.
class Ticket {
 public:
  virtual ~Ticket() = default;
  // Blocks until the batch and all before it on its queue are done; throws what went wrong.
  virtual void wait() = 0;
  // After `wait`, for a batch that called `start_timing`: its length on the device's clock.
  virtual double seconds() = 0;
};

class Device;

// Launches that a driver has taken in once, to run them again as one.
class CapturedGraph {
 public:
  virtual ~CapturedGraph() = default;
  // On any of the device's own queues. The last launch has finished before the next, and before
  // this is destroyed.
  virtual void launch(Queue& queue) = 0;
};

// Runs work in order. Calls only enqueue, and nothing need start before `submit`. One thread uses a
// queue at a time.
class Queue {
 public:
  virtual ~Queue() = default;

  // The next ticket is timed from here.
  virtual void start_timing() = 0;
  virtual std::unique_ptr<Ticket> submit() = 0;
  // Later work waits for a batch of another queue. The ticket may be destroyed straight after.
  virtual void wait_for(Ticket& ticket) { ticket.wait(); }

  // Never called with unified memory. The host side is page-locked, except where locking is
  // refused or `bench` measures the driver's own path for pageable memory; then the call may block.
  virtual void upload(Address /*target*/, const void* /*source*/, size_t /*bytes*/) {
    lacks("uploads");
  }
  virtual void download(void* /*target*/, Address /*source*/, size_t /*bytes*/) {
    lacks("downloads");
  }

  // Into the memory of `peer`, once each of the two devices has connected to the other.
  virtual void copy_to_peer(Device& /*peer*/, Address /*target*/, Address /*source*/,
                            size_t /*bytes*/) {
    lacks("copies between devices");
  }

  virtual void fill(Address target, uint8_t byte, size_t bytes) = 0;
  virtual void copy(const CopyProblem& problem) = 0;
  // Adds the number of 32-bit words that differ to the uint32 at `counter`. x and y are 64-byte
  // aligned, and `words` is from 1 to 2^32 - 1.
  virtual void count_mismatches(Address x, Address y, int64_t words, Address counter) = 0;
  virtual void launch_empty() { lacks("kernel launches"); }
  // Optional: keeps the device busy for a while, so that a benchmark's launches queue up behind it
  // and their gaps stay out of the time.
  virtual void delay(double /*seconds*/) {}
  // Optional, for drivers that load code at its first launch: goes through the launches that
  // `work` makes on this queue without running them, so that loading stays out of the kernel's
  // time.
  virtual void rehearse(const std::function<void()>& /*work*/) {}
  // Optional: turns the fills, copies and launches that `work` makes on this queue into a graph,
  // without running them. Where it gives null, core enqueues them one by one each time.
  virtual std::unique_ptr<CapturedGraph> capture(const std::function<void()>& /*work*/) {
    return nullptr;
  }

  // The rest are for devices with `foreign_streams`.
  virtual uintptr_t stream() const { lacks("streams"); }
  virtual bool capturing() const { return false; }  // is work being recorded into a graph?
  // Workspace that belongs to the work enqueued between these two calls, in a graph too.
  virtual Address allocate_ordered(size_t /*bytes*/) { lacks("streams"); }
  virtual void free_ordered(Address /*address*/) { lacks("streams"); }

 private:
  [[noreturn]] static void lacks(const std::string& what) {
    throw DeviceError("this device has no " + what);
  }
};

// Lives until the process ends, so no destructor ever calls a driver that has shut down. Every
// method may be called from several threads at once.
class Device {
 public:
  virtual ~Device() = default;

  // Listing devices and kernels should not create a context.
  virtual const DeviceInfo& info() const = 0;
  virtual const KernelTable& kernels() const = 0;

  // Makes this the thread's device, and returns what `leave` needs to restore the caller's state.
  // Core brackets every call below, and every use of a queue, ticket or kernel, with these on
  // the same thread. Pairs may nest.
  virtual uintptr_t enter() { return 0; }
  virtual void leave(uintptr_t /*saved*/) noexcept {}

  // `bytes` is positive. Throws OutOfMemory, also where `result` memory is not offered. With
  // unified memory, `staging` is never asked for and `result` must have an address.
  virtual Allocation allocate(MemoryKind kind, size_t bytes) = 0;
  virtual void free(MemoryKind kind, const Allocation& allocation) noexcept = 0;
  virtual int64_t free_bytes() = 0;

  // Optional: whether the caller's memory is one page-locked block's, so that it needs no staging.
  virtual bool is_page_locked(const void* /*host*/, size_t /*bytes*/) { return false; }

  // With unified memory: lets kernels use the caller's memory in place, if the device can. The
  // address is that of `host`, with the same alignment up to 64 bytes.
  virtual std::optional<Address> wrap(void* /*host*/, size_t /*bytes*/) { return std::nullopt; }
  virtual void unwrap(Address /*address*/) noexcept {}

  virtual std::unique_ptr<Queue> create_queue() = 0;
  // A queue over the caller's stream. Called once a call, so it must be cheap.
  virtual std::unique_ptr<Queue> borrow_queue(uintptr_t /*stream*/) { return nullptr; }
  // With `foreign_streams`: waits for every stream on the device, other libraries' too.
  virtual void synchronize() {}
  // Opens the direct path to another device of the same backend. False if there is none.
  virtual bool connect(Device& /*peer*/) { return false; }
  // Returns whatever the vendor's side caches, such as ordered workspaces.
  virtual void trim() {}
};

// A backend's entry point. Called once; throws BackendUnavailable, with the cause and the remedy,
// rather than return no device.
using DeviceList = std::vector<std::unique_ptr<Device>>;
using OpenDevices = DeviceList (*)();

// Defined by each vendor's module.
DeviceList open_devices();

}  // namespace gpukern
