#include "checker.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core.h"

namespace ascend_emulator::checker {
namespace {

constexpr const char* kPipeNames[] = {"S", "V", "MTE1", "MTE2", "MTE3", "M", "ALL", "FIX"};
constexpr const char* kBufferNames[] = {"UB", "L1", "L0A", "L0B", "L0C"};
constexpr int64_t kAlignments[] = {32, 32, 512, 512, 1024};
constexpr int kFlagIds = 6;                 // 6 and 7 are reserved
constexpr int kFractalsToHideLatency = 10;  // in a multiply that needs no barrier after it

struct Access {
  const char* name;
  Region region;
  Pipe pipe;
  bool writes;
  int64_t tick;
};

struct Flag {
  std::optional<Clock> carried;  // while it is set
  int64_t cleared_at = 0;        // the waiting pipe's tick
};

// One core runs at a time, under the runtime's lock.
thread_local struct Core {
  Clock issued{};
  std::array<Clock, kPipes> known{};
  std::vector<Access> accesses[kBuffers];
  Flag flags[kPipes][kPipes][kFlagIds];
  std::optional<Clock> sums_ready, sums_stored;  // what the unit flag carries each way
  int ready_fractals = 0;
  bool control_unsettled = false;
} core;

// A test records the synchronisation that kernels run, and then leaves out one piece at a time.
struct Experiment {
  std::string dropped;
  std::set<std::string> seen;
  std::string first_finding;
};
std::optional<Experiment> experiment;

std::string name_of_flag(int from, int to, int id) {
  return std::string("flag ") + kPipeNames[from] + ">" + kPipeNames[to] + " " + std::to_string(id);
}

// A flag can be left out whole, or at one line of the source.
bool skips_flag(const char* action, int from, int to, int id, Site site) {
  if (id < 0 || id >= kFlagIds) throw Fault(name_of_flag(from, to, id) + " does not exist");
  if (!experiment) return false;
  const std::string pipes = std::string(kPipeNames[from]) + ">" + kPipeNames[to];
  return is_dropped(name_of_flag(from, to, id)) ||
         is_dropped(action + (" " + pipes) + " " + name_of(site));
}

int64_t end_of(const Region& r) { return r.begin + (r.count - 1) * r.stride + r.length; }

void check_order(const Access& now) {
  const Buffer buffer = now.region.buffer;
  if (now.region.begin % kAlignments[buffer] != 0) {
    report(std::string("misaligned: ") + now.name + " at byte " + std::to_string(now.region.begin) +
           " of " + kBufferNames[buffer]);
  }
  for (const Access& old : core.accesses[buffer]) {
    if ((old.writes || now.writes) && old.tick > core.known[now.pipe][old.pipe] &&
        overlap(old.region, now.region)) {
      return report(std::string("hazard: ") + now.name + " on " + kPipeNames[now.pipe] +
                    " may overtake " + old.name + " on " + kPipeNames[old.pipe] + " at byte " +
                    std::to_string(now.region.begin) + " of " + kBufferNames[buffer]);
    }
  }
}

void remember(const Access& now) {
  for (Access& old : core.accesses[now.region.buffer]) {
    const Region &x = old.region, &y = now.region;
    if (x.begin == y.begin && x.length == y.length && x.stride == y.stride && x.count == y.count &&
        old.pipe == now.pipe && old.writes == now.writes) {
      old = now;
      return;
    }
  }
  core.accesses[now.region.buffer].push_back(now);
}

bool uses_unit_flag(UnitFlag flag) { return flag != UnitFlag::none && !is_dropped("unit flag"); }

}  // namespace

std::string name_of(Site site) {
  return std::string(std::strrchr(site.file, '/') + 1) + ":" + std::to_string(site.line);
}

void join(Clock& clock, const Clock& other) {
  for (int pipe = 0; pipe < kPipes; ++pipe) clock[pipe] = std::max(clock[pipe], other[pipe]);
}

Clock after(int pipe) {
  Clock clock = core.known[pipe];
  clock[pipe] = core.issued[pipe];
  return clock;
}

bool overlap(const Region& x, const Region& y) {
  if (x.begin >= end_of(y) || y.begin >= end_of(x)) return false;
  if (x.stride != y.stride) return true;
  const int64_t shift = ((y.begin - x.begin) % x.stride + x.stride) % x.stride;
  return shift < x.length || shift + y.length > x.stride;  // Else their runs interleave.
}

void report(const std::string& finding) {
  if (!experiment) throw Fault(finding);
  if (experiment->first_finding.empty()) experiment->first_finding = finding;
}

bool is_dropped(const std::string& piece) {
  if (!experiment) return false;
  experiment->seen.insert(piece);
  return piece == experiment->dropped;
}

void begin_block() { core = {}; }

void end_block() {
  for (int from = 0; from < kPipes; ++from) {
    for (int to = 0; to < kPipes; ++to) {
      for (int id = 0; id < kFlagIds; ++id) {
        if (core.flags[from][to][id].carried) report("left set: " + name_of_flag(from, to, id));
      }
    }
  }
  if (core.sums_ready) report("left set: the unit flag");
  if (core.known[kScalar] != core.issued) report("unfinished: the kernel ends before its pipes");
}

void on_set(int from, int to, int id, Site site) {
  if (skips_flag("set", from, to, id, site)) return;
  Flag& flag = core.flags[from][to][id];
  if (flag.carried || flag.cleared_at > core.known[from][to]) {
    report("set twice: " + name_of_flag(from, to, id) + " at " + name_of(site));
  }
  flag.carried = after(from);
}

void on_wait(int from, int to, int id, Site site) {
  if (skips_flag("wait", from, to, id, site)) return;
  Flag& flag = core.flags[from][to][id];
  if (!flag.carried) {
    return report("endless wait: " + name_of_flag(from, to, id) + " at " + name_of(site));
  }
  join(core.known[to], *flag.carried);
  flag.carried.reset();
  flag.cleared_at = ++core.issued[to];
}

void on_barrier(int pipe, Site site) {
  if (experiment && is_dropped(std::string("barrier ") + kPipeNames[pipe] + " " + name_of(site))) {
    return;
  }
  if (pipe == kAll) {
    core.known.fill(core.issued);
    core.control_unsettled = false;
  } else {
    core.known[pipe] = after(pipe);
  }
}

void on_control() { core.control_unsettled = true; }

void on_instruction(const char* name, Pipe pipe, std::initializer_list<Region> reads,
                    std::initializer_list<Region> writes) {
  if (core.control_unsettled) report(std::string("hazard: ") + name + " may run in the old modes");
  const int64_t tick = ++core.issued[pipe];
  for (const auto step : {check_order, remember}) {
    for (const Region& region : reads) step({name, region, pipe, false, tick});
    for (const Region& region : writes) step({name, region, pipe, true, tick});
  }
  if (pipe == kScalar) core.known[pipe] = after(pipe);
}

void on_multiply(Region a, Region b, Region sums, int fractals, UnitFlag flag) {
  const bool flagged = uses_unit_flag(flag);
  if (flagged && core.sums_ready) report("endless wait: TMATMUL into sums that await their store");
  if (flagged && core.sums_stored) join(core.known[kCube], *core.sums_stored);
  on_instruction("TMATMUL", kCube, {a, b}, {sums});
  if (fractals >= kFractalsToHideLatency) core.known[kCube] = after(kCube);
  if (flagged && flag == UnitFlag::final) {
    core.sums_ready = after(kCube);
    core.ready_fractals = fractals;
  }
}

void on_store_sums(Region sums, int fractals, UnitFlag flag) {
  const bool flagged = uses_unit_flag(flag);
  if (flagged && (!core.sums_ready || core.ready_fractals != fractals)) {
    report("endless wait: TSTORE of sums that no final TMATMUL of that size has finished");
  } else if (flagged) {
    join(core.known[kFix], *core.sums_ready);
  }
  on_instruction("TSTORE", kFix, {sums}, {});
  if (flagged && flag == UnitFlag::final) {
    core.sums_ready.reset();
    core.sums_stored = after(kFix);
  }
}

#pragma GCC visibility push(default)

// Until `emulator_end_experiment`, leaves out the named piece and keeps findings to itself.
extern "C" void emulator_begin_experiment(const char* dropped) { experiment = {dropped, {}, {}}; }

// Returns the first finding or an empty line, and then a line for each piece that was met.
extern "C" const char* emulator_end_experiment() {
  static std::string text;
  text = experiment->first_finding;
  for (const std::string& piece : experiment->seen) text += "\n" + piece;
  experiment.reset();
  return text.c_str();
}

// Shows the checker a block that only writes at this address of a buffer.
extern "C" void emulator_touch(Buffer buffer, int64_t address) {
  begin_block();
  on_instruction("a test", kMte2, {}, {{buffer, address, 32, 32, 1}});
}

#pragma GCC visibility pop

}  // namespace ascend_emulator::checker
