// Checks what Huawei's simulator ignores: that flags and barriers order every pair of conflicting
// accesses to a core's buffers, and that tiles are aligned. Each pipe has a vector clock, which a
// flag carries from its set to its wait. A finding is a Fault.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>

namespace ascend_emulator::checker {

// Numbered as the simulator numbers them.
enum Pipe { kScalar, kVector, kMte1, kMte2, kMte3, kCube, kAll, kFix, kPipes };
enum Buffer { kUnified, kL1, kL0A, kL0B, kL0C, kBuffers, kGlobal };
enum class UnitFlag { none = 0, partial = 2, final = 3 };

// `count` runs of `length` bytes, `stride` apart.
struct Region {
  Buffer buffer;
  int64_t begin, length, stride, count;
};

struct Site {
  const char* file;
  int line;
};

// For each pipe, how many of its instructions are known to be complete.
using Clock = std::array<int64_t, kPipes>;

std::string name_of(Site site);
bool overlap(const Region& x, const Region& y);
void join(Clock& clock, const Clock& other);
// What is known once everything that `pipe` has been given is complete.
Clock after(int pipe);

// Throws a Fault, unless an experiment is on.
void report(const std::string& finding);
// Whether an experiment leaves this piece out.
bool is_dropped(const std::string& piece);

void begin_block();
void end_block();

void on_set(int from, int to, int id, Site site);
void on_wait(int from, int to, int id, Site site);
void on_barrier(int pipe, Site site);
// A write to the control register, which takes a barrier of all pipes to settle.
void on_control();

void on_instruction(const char* name, Pipe pipe, std::initializer_list<Region> reads,
                    std::initializer_list<Region> writes);
// `fractals` is the size of the sums.
void on_multiply(Region a, Region b, Region sums, int fractals, UnitFlag flag);
void on_store_sums(Region sums, int fractals, UnitFlag flag);

}  // namespace ascend_emulator::checker
