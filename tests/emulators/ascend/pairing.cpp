#include "pairing.h"

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "core.h"

namespace ascend_emulator::pairing {
namespace {

using namespace checker;

constexpr int kFlagIds = 11;        // Huawei's own barriers take the rest.
constexpr size_t kMostRaised = 15;  // A counter has four bits.

// How much of each core's work is known to be complete.
using Knowledge = std::array<Clock, kCores>;

struct Access {
  int core;
  Pipe pipe;
  int64_t tick;
  Region region;
};

struct Group {
  std::mutex mutex;  // held by the core whose turn it is
  std::condition_variable_any turned;
  int turn = kCubeCore, idle_turns = 0;
  bool finished[kCores] = {};
  std::exception_ptr fault;

  Knowledge heard[kCores] = {};
  std::deque<Knowledge> raised[kCores][kCores][kFlagIds];  // from, to
  std::vector<Access> reads, writes;
};

thread_local Group* group = nullptr;

std::vector<int> partners() {
  return this_core == kCubeCore ? std::vector{1, 2} : std::vector{kCubeCore};
}

std::string name_of_flag(int flag) { return "flag between cores " + std::to_string(flag); }

bool skips(const char* action, int flag, Site site) {
  if (!group) throw Fault("a flag between cores, in a launch for one kind of core");
  if (flag >= kFlagIds) throw Fault(name_of_flag(flag) + " is reserved");
  return is_dropped(name_of_flag(flag)) || is_dropped(action + (" cores " + name_of(site)));
}

void await_turn() {
  group->turned.wait(group->mutex, [] { return group->turn == this_core; });
}

void pass_turn() {
  for (int step = kCores - 1; step > 0; --step) {
    if (!group->finished[(this_core + step) % kCores]) group->turn = (this_core + step) % kCores;
  }
  group->turned.notify_all();
}

void run_core(Group& shared, int core, const std::function<void()>& body) {
  group = &shared, this_core = core;
  const std::lock_guard lock(group->mutex);
  await_turn();
  try {
    body();
  } catch (const Fault&) {
    if (!group->fault) group->fault = std::current_exception();
  }
  group->finished[core] = true, group->idle_turns = 0;
  pass_turn();
}

void require_order(const Access& now, const std::vector<Access>& earlier) {
  for (const Access& old : earlier) {
    if (old.core != now.core && old.tick > group->heard[now.core][old.core][old.pipe] &&
        overlap(old.region, now.region)) {
      return report("hazard: core " + std::to_string(now.core) + " may overtake core " +
                    std::to_string(old.core) + " in global memory");
    }
  }
}

}  // namespace

void run(const std::function<void()>& body) {
  Group shared;
  std::thread cores[kCores];
  for (int core = 0; core < kCores; ++core)
    cores[core] = std::thread([&, core] { run_core(shared, core, body); });
  for (std::thread& core : cores) core.join();
  if (shared.fault) std::rethrow_exception(shared.fault);
  for (const auto& from : shared.raised) {
    for (const auto& to : from) {
      for (int flag = 0; flag < kFlagIds; ++flag) {
        if (!to[flag].empty()) report("left set: " + name_of_flag(flag));
      }
    }
  }
}

void on_raise(int pipe, uint64_t message, Site site) {
  const int flag = static_cast<int>(message >> 8);
  if ((message & 0xff) != 0x21) throw Fault("not a count of one, between a cube and its partners");
  if (skips("set", flag, site)) return;
  Knowledge carried = group->heard[this_core];
  join(carried[this_core], after(pipe));
  for (const int partner : partners()) {
    auto& counter = group->raised[this_core][partner][flag];
    counter.push_back(carried);
    if (counter.size() > kMostRaised) report("set twice: " + name_of_flag(flag) + " overflows");
  }
}

void on_await(int flag, Site site) {
  if (skips("wait", flag, site)) return;
  for (const int partner : partners()) {
    auto& counter = group->raised[partner][this_core][flag];
    for (group->idle_turns = 0; counter.empty(); await_turn()) {
      if (++group->idle_turns > kCores) {
        return report("endless wait: " + name_of_flag(flag) + " at " + name_of(site));
      }
      pass_turn();
    }
    for (int core = 0; core < kCores; ++core)
      join(group->heard[this_core][core], counter.front()[core]);
    counter.pop_front();
  }
}

void on_global(Pipe pipe, Region region, bool writes) {
  if (!group) return;
  const Access now{this_core, pipe, after(pipe)[pipe], region};
  require_order(now, group->writes);
  if (writes) require_order(now, group->reads);
  (writes ? group->writes : group->reads).push_back(now);
}

}  // namespace ascend_emulator::pairing
