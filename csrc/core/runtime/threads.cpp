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

#include "core/runtime/placement.h"

namespace gpukern {
namespace {

using Clock = std::chrono::steady_clock;

// Waking a sleeping thread costs 50 us or more in a virtual machine, so workers wait actively for
// about the gap between two calls from Python.
constexpr auto kSpinTime = std::chrono::microseconds(300);
constexpr auto kStallTime = std::chrono::microseconds(15);  // about what moving a thread costs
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
bool spin_until(Clock::duration limit, Condition condition) {
  for (const auto deadline = Clock::now() + limit; Clock::now() < deadline;) {
    for (int i = 0; i < 64; ++i) {
      if (condition()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
  }
  return false;
}

// For a caller that has no more tasks to run, and must not leave before its helpers.
void poll_for(Loop& loop) {
  try {
    if (!loop.cancelled) poll_interrupt();
  } catch (...) {
    loop.fail(std::current_exception());
  }
}

// Each worker has its own mailbox, so that a short loop wakes only the threads that it uses.
class alignas(64) Worker {
 public:
  explicit Worker(int number) {
    std::thread thread(&Worker::serve, this, number);
    thread_ = thread.native_handle();
    thread.detach();
  }

  void offer(Loop& loop, int callers_core) {
    {
      std::lock_guard<std::mutex> lock(mutex_);
      loop_ = &loop;
      callers_core_ = callers_core;
      state_ = State::offered;
    }
    changed_.notify_one();
  }

  void withdraw_offer() { change(State::offered, State::idle); }  // if it never woke
  bool is_idle() const { return state_ == State::idle; }

  // Whether it is at work, but has had no core since this was last asked.
  bool is_stalled() {
    if (is_idle()) return false;
    const auto time = time_on_cores(thread_);
    return std::exchange(time_on_cores_, time) == time;
  }

  // The caller sleeps while the worker finishes its task on the caller's core.
  void lend_core() {
    std::unique_lock<std::mutex> lock(mutex_);
    if (!change(State::working, State::on_callers_core)) return;
    placement_.bring_here(thread_);
    while (!changed_.wait_for(lock, kInterruptPeriod, [this] { return is_idle(); })) {
      lock.unlock();
      poll_for(*loop_);
      lock.lock();
    }
  }

 private:
  enum class State { idle, offered, working, on_callers_core };

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  void serve(int number) {
    is_worker = true;
    const auto offered = [this] { return state_ == State::offered; };
    for (;;) {
      if (!spin_until(kSpinTime, offered)) {
        std::unique_lock<std::mutex> lock(mutex_);
        changed_.wait(lock, offered);
      }
      // With no core idle, a thread is often woken on its waker's, which then stands still.
      if (const int core = current_core(); core >= 0 && core == callers_core_)
        placement_.leave_core();
      if (!change(State::offered, State::working)) continue;
      std::fesetenv(&loop_->float_mode);
      run_tasks(*loop_, number);
      if (state_.exchange(State::idle) == State::on_callers_core) return_core();
    }
  }

  void return_core() {
    std::unique_lock<std::mutex> lock(mutex_);  // The caller holds it until it is asleep.
    lock.unlock();
    changed_.notify_one();
    placement_.leave_core();
  }

  std::atomic<State> state_{State::idle};
  std::atomic<int> callers_core_{-1};
  Loop* loop_ = nullptr;
  std::mutex mutex_;
  std::condition_variable changed_;
  pthread_t thread_;
  Placement placement_;
  std::chrono::nanoseconds time_on_cores_{};
};

class Pool {
 public:
  // Fails if another loop has the workers: the cores are busy then anyway.
  bool try_run(Loop& loop, int threads) {
    if (busy_.exchange(true)) return false;
    const int count = grow(threads - 1);
    const auto first = workers_.begin(), last = first + count;
    std::fegetenv(&loop.float_mode);
    const int core = current_core();
    std::for_each(first, last, [&](auto& worker) { worker->offer(loop, core); });
    run_tasks(loop, 0);
    std::for_each(first, last, [](auto& worker) { worker->withdraw_offer(); });
    const auto all_idle = [&] {
      return std::all_of(first, last, [](auto& worker) { return worker->is_idle(); });
    };
    while (!spin_until(has_fine_clocks() ? kStallTime : kSpinTime, all_idle)) {
      const auto stalled =
          std::find_if(first, last, [](auto& worker) { return worker->is_stalled(); });
      if (stalled != last) (*stalled)->lend_core();
      poll_for(loop);
    }
    busy_ = false;
    return true;
  }

 private:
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
          workers_.push_back(std::make_unique<Worker>(static_cast<int>(workers_.size()) + 1));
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
