#include "core/runtime/placement.h"

#include <time.h>

#include <utility>

namespace gpukern {

#ifdef __linux__

int current_core() { return sched_getcpu(); }

std::chrono::nanoseconds time_on_cores(pthread_t thread) {
  clockid_t clock;
  timespec time{};
  if (pthread_getcpuclockid(thread, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void Placement::bring_here(pthread_t thread) {
  const int core = current_core();
  if (core < 0 || pthread_getaffinity_np(thread, sizeof own_cores_, &own_cores_) != 0) return;
  if (!CPU_ISSET(core, &own_cores_)) return;
  cpu_set_t here;
  CPU_ZERO(&here);
  CPU_SET(core, &here);
  confined_ = pthread_setaffinity_np(thread, sizeof here, &here) == 0;
}

void Placement::leave_core() {
  if (!std::exchange(confined_, false) && sched_getaffinity(0, sizeof own_cores_, &own_cores_) != 0)
    return;
  cpu_set_t others = own_cores_;
  if (const int core = current_core(); core >= 0) CPU_CLR(core, &others);
  sched_setaffinity(0, sizeof others, &others);  // It is refused if there are none.
  sched_setaffinity(0, sizeof own_cores_, &own_cores_);
}

#else

int current_core() { return -1; }
std::chrono::nanoseconds time_on_cores(pthread_t) { return {}; }
void Placement::bring_here(pthread_t) {}
void Placement::leave_core() {}

#endif

}  // namespace gpukern
