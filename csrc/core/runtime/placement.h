// Moves our own workers between cores. Linux lets a thread that has lost its core to another wait
// there for milliseconds, even while our caller has nothing to do but wait for it. Other systems
// offer no such control, and there nothing moves.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <chrono>

namespace gpukern {

int current_core();  // or -1, if unknown

// How long the thread has had a core, in all. 0 if unknown.
std::chrono::nanoseconds time_on_cores(pthread_t thread);

// Whether that time moves between two looks. In some sandboxes it ticks every 10 ms.
inline bool has_fine_clocks() {
  static const bool fine = time_on_cores(pthread_self()) != time_on_cores(pthread_self());
  return fine;
}

// Where one thread may run, which is narrowed for a moment at a time and never widened.
class Placement {
 public:
  // Confines `thread` to the calling thread's core, if that is among its own, until it leaves.
  void bring_here(pthread_t thread);
  // For the thread itself: goes to another of its cores, and has them all again.
  void leave_core();

 private:
#ifdef __linux__
  cpu_set_t own_cores_;
  bool confined_ = false;
#endif
};

}  // namespace gpukern
