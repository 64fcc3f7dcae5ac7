// Workspaces for calls with stream=, where the driver has no pool of its own to lend them in stream
// order. Each stays with one stream, whose order alone makes it safe to use again.
#pragma once

#include <algorithm>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace gpukern {

class StreamWorkspaces {
 public:
  // `free` must first wait for the device.
  StreamWorkspaces(std::function<void*(size_t)> allocate, std::function<void(void*)> free)
      : allocate_(std::move(allocate)), free_(std::move(free)) {}

  // `per_thread` is for a handle that names another stream in each thread.
  void* acquire(void* stream, size_t bytes, bool per_thread = false) {
    const auto thread = per_thread ? std::this_thread::get_id() : std::thread::id();
    std::unique_lock<std::mutex> lock(mutex_);
    Workspace* best = nullptr;
    size_t idle_bytes = 0;
    for (Workspace& one : all_) {
      if (one.held) continue;
      idle_bytes += one.bytes;
      const bool suits = one.stream == stream && one.thread == thread && one.bytes >= bytes;
      if (suits && (!best || one.bytes < best->bytes)) best = &one;
    }
    if (best) {
      best->held = true;
      return best->memory;
    }
    const bool crowded = idle_bytes > kMostIdleBytes || all_.size() >= kMostWorkspaces;
    lock.unlock();

    if (crowded) trim();
    void* const memory = allocate_(bytes);
    lock.lock();
    all_.push_back({memory, bytes, stream, thread, true});
    return memory;
  }

  // Once all the work that uses `memory` is enqueued. False if it is not one of these.
  bool release(void* memory) {
    const std::lock_guard<std::mutex> lock(mutex_);
    for (Workspace& one : all_) {
      if (one.memory != memory) continue;
      one.held = false;
      return true;
    }
    return false;
  }

  // Frees those that are not held.
  void trim() {
    std::unique_lock<std::mutex> lock(mutex_);
    const auto first_idle =
        std::partition(all_.begin(), all_.end(), [](const Workspace& one) { return one.held; });
    const std::vector<Workspace> idle(first_idle, all_.end());
    all_.erase(first_idle, all_.end());
    lock.unlock();
    for (const Workspace& one : idle) free_(one.memory);
  }

 private:
  // Past either, the idle ones are freed before another is made.
  static constexpr size_t kMostIdleBytes = size_t{1} << 30, kMostWorkspaces = 1024;

  struct Workspace {
    void* memory;
    size_t bytes;
    void* stream;
    std::thread::id thread;
    bool held;
  };

  const std::function<void*(size_t)> allocate_;
  const std::function<void(void*)> free_;
  std::mutex mutex_;
  std::vector<Workspace> all_;
};

}  // namespace gpukern
