#include "cpu/queue.h"

#include <atomic>
#include <chrono>
#include <cstring>

#include "cpu/copy.h"
#include "cpu/spans.h"

namespace gpukern::cpu {
namespace {

using Clock = std::chrono::steady_clock;

class FinishedTicket final : public Ticket {
 public:
  explicit FinishedTicket(double seconds) : seconds_(seconds) {}
  void wait() override {}
  double seconds() override { return seconds_; }

 private:
  const double seconds_;
};

class ImmediateQueue final : public Queue {
 public:
  void start_timing() override { start_ = Clock::now(); }

  std::unique_ptr<Ticket> submit() override {
    const std::chrono::duration<double> elapsed =
        start_ ? Clock::now() - *start_ : Clock::duration{};
    start_.reset();
    return std::make_unique<FinishedTicket>(elapsed.count());
  }

  void fill(Address target, uint8_t byte, size_t bytes) override {
    for_each_span(static_cast<int64_t>(bytes), 1, [&](int64_t first, int64_t count) {
      std::memset((target + first).as(), byte, static_cast<size_t>(count));
    });
  }

  void copy(const CopyProblem& p) override { cpu::copy(p); }

  void count_mismatches(Address x, Address y, int64_t words, Address counter) override {
    std::atomic<uint32_t> total{0};
    for_each_span(words, sizeof(uint32_t), [&](int64_t first, int64_t count) {
      const uint32_t *left = x.as<uint32_t>() + first, *right = y.as<uint32_t>() + first;
      uint32_t different = 0;
      for (int64_t i = 0; i < count; ++i) different += left[i] != right[i];
      total += different;
    });
    *counter.as<uint32_t>() += total;
  }

 private:
  std::optional<Clock::time_point> start_;
};

}  // namespace

std::unique_ptr<Queue> create_immediate_queue() { return std::make_unique<ImmediateQueue>(); }

}  // namespace gpukern::cpu
