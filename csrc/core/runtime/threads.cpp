#include "core/runtime/threads.h"

#include <pthread.h>
#include <signal.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace gpukern {
namespace {

using Clock = std::chrono::steady_clock;

// Waking a sleeping thread costs 50 us or more in a virtual machine, so workers wait actively for
// about the gap between two calls from Python.
constexpr auto kSpinTime = std::chrono::microseconds(300);
constexpr auto kInterruptPeriod = std::chrono::milliseconds(50);

struct Cancelled {};

struct Loop {
  Loop(int64_t count, const std::function<void(int64_t, int)>& task) : count(count), task(task) {}

  void fail(std::exception_ptr exception) {
    if (!cancelled.exchange(true)) error = std::move(exception);
  }

  const int64_t count;
  const std::function<void(int64_t, int)>& task;
  std::fenv_t float_mode;  // the caller's, so that the bits do not depend on who runs a task
  std::atomic<int64_t> next{0};
  std::atomic<int> helpers{0};
  std::atomic<bool> cancelled{false};
  std::exception_ptr error;
};

std::atomic<void (*)()> interrupt_check{nullptr};
thread_local Loop* current_loop = nullptr;
thread_local bool is_worker = false;

void run_tasks(Loop& loop, int thread) {
  Loop* const outer = std::exchange(current_loop, &loop);
  try {
    for (int64_t index; (index = loop.next++) < loop.count;) {
      poll_interrupt();
      loop.task(index, thread);
    }
  } catch (...) {
    loop.fail(std::current_exception());
  }
  current_loop = outer;
}

// It never yields: another library's spinning thread would then keep the core for milliseconds.
template <class Condition>
bool spin_until(Condition condition) {
  for (const auto deadline = Clock::now() + kSpinTime; Clock::now() < deadline;) {
    for (int i = 0; i < 64; ++i) {
      if (condition()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
  }
  return false;
}

// Each worker has its own mailbox, so that a short loop wakes only the threads that it uses.
struct alignas(64) Worker {
  std::atomic<Loop*> offer{nullptr};
  std::mutex mutex;
  std::condition_variable wake;

  void serve(int thread) {
    is_worker = true;
    const auto offered = [this] { return offer.load() != nullptr; };
    for (;;) {
      if (!spin_until(offered)) {
        std::unique_lock<std::mutex> lock(mutex);
        wake.wait(lock, offered);
      }
      if (Loop* loop = offer.exchange(nullptr)) {
        std::fesetenv(&loop->float_mode);
        run_tasks(*loop, thread);
        --loop->helpers;
      }
    }
  }
};

class Pool {
 public:
  // Fails if another loop has the workers: the cores are busy then anyway.
  bool try_run(Loop& loop, int threads) {
    if (busy_.exchange(true)) return false;
    const int helpers = grow(threads - 1);
    std::fegetenv(&loop.float_mode);
    loop.helpers = helpers;
    for (int i = 0; i < helpers; ++i) {
      {
        std::lock_guard<std::mutex> lock(workers_[i]->mutex);
        workers_[i]->offer = &loop;
      }
      workers_[i]->wake.notify_one();
    }
    run_tasks(loop, 0);
    for (int i = 0; i < helpers; ++i) {
      if (workers_[i]->offer.exchange(nullptr)) --loop.helpers;  // it never woke
    }
    await_helpers(loop);
    busy_ = false;
    return true;
  }

 private:
  static void await_helpers(Loop& loop) {
    while (!spin_until([&] { return loop.helpers == 0; })) {
      std::this_thread::yield();  // A helper may be waiting for this core.
      try {
        if (!loop.cancelled) poll_interrupt();
      } catch (...) {
        loop.fail(std::current_exception());
      }
    }
  }

  // Returns how many workers there are to use, which is fewer where threads are rationed.
  int grow(int wanted) noexcept {
    if (static_cast<int>(workers_.size()) < wanted) {
      // Workers inherit the mask; the host program's signals belong to its own threads.
      sigset_t blocked, saved;
      sigfillset(&blocked);
      for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
      pthread_sigmask(SIG_BLOCK, &blocked, &saved);
      try {
        workers_.reserve(wanted);
        while (static_cast<int>(workers_.size()) < wanted) {
          auto worker = std::make_unique<Worker>();
          std::thread(&Worker::serve, worker.get(), static_cast<int>(workers_.size()) + 1).detach();
          workers_.push_back(std::move(worker));
        }
      } catch (const std::exception&) {
      }
      pthread_sigmask(SIG_SETMASK, &saved, nullptr);
    }
    return std::min(wanted, static_cast<int>(workers_.size()));
  }

  std::atomic<bool> busy_{false};
  std::vector<std::unique_ptr<Worker>> workers_;
};

// Never destroyed, since its threads never end. A forked child has none of them and starts afresh.
Pool& pool() {
  static Pool* instance = [] {
    pthread_atfork(nullptr, nullptr, [] { instance = new Pool; });
    return new Pool;
  }();
  return *instance;
}

}  // namespace

void parallel_for(int64_t count, int threads, const std::function<void(int64_t, int)>& task) {
  Loop loop(count, task);
  const auto useful = static_cast<int>(std::min<int64_t>(threads, count));
  if (useful <= 1 || !pool().try_run(loop, useful)) run_tasks(loop, 0);
  if (loop.error) std::rethrow_exception(loop.error);
}

void poll_interrupt() {
  if (current_loop && current_loop->cancelled) throw Cancelled{};
  const auto check = interrupt_check.load();
  if (is_worker || !check) return;
  thread_local Clock::time_point last_check;
  const auto now = Clock::now();
  if (now - last_check < kInterruptPeriod) return;
  last_check = now;
  check();
}

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

}  // namespace gpukern
