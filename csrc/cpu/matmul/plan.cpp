#include "cpu/matmul/plan.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/runtime/threads.h"
#include "cpu/matmul/block.h"

namespace gpukern::cpu {
namespace {

constexpr double kSecondsPerProduct = 50e-9;
// A thread must be given more work than it costs to wake.
constexpr double kLeastSecondsPerThread = 20e-6;

constexpr int64_t kNarrow = 16;  // a side so short that the other operand's reading is the cost
constexpr int64_t kShortestStep = 16;  // for more than one row
constexpr int64_t kLeastDotDepth = 24, kLeastGatheredDepth = 256;
constexpr int64_t kMostSlices = 64;
constexpr int64_t kMostBlockSide = 4096;  // keeps a step short enough for Ctrl-C

bool runs_down_columns(const Matrix& x) { return std::abs(x.row_stride) < std::abs(x.col_stride); }

// Each dot ends by adding up its lanes, which only a long one repays.
bool suits_dots(const Loops& loops, const MatmulProblem& p) {
  const int64_t rows = std::min(p.m, p.n);
  if (p.reproducible || rows > std::min<int64_t>(kMostDotRows, loops.lanes / 2)) return false;
  const bool larger_along_k = p.m > p.n ? !runs_down_columns(p.a) : runs_down_columns(p.b);
  // So few lines are gathered in less time than a deep tile's one sum waits for itself.
  const bool gathers = p.m + p.n <= 5 && p.k >= kLeastGatheredDepth;
  return p.k >= kLeastDotDepth * (2 * rows - 1) && (larger_along_k || gathers);
}

// Tiles read a along k, and b and c along n. The largest matrix should have its way.
bool should_transpose(const MatmulProblem& p, bool by_dots) {
  if (p.upper_only) return false;
  if (by_dots || p.m == 1 || p.n == 1) return p.m > p.n;
  // c has a say only where both ways sum in the same order, so that `out` never changes the bits.
  if (std::min(p.m, p.n) > kNarrow || p.k <= kShortestStep) return runs_down_columns(p.c);
  const bool repays_scattered_stores = p.k >= 16 * kNarrow;
  return repays_scattered_stores && runs_down_columns(p.m > p.n ? p.a : p.b);
}

// A deep product with a small result has too few blocks to share, so k is cut too.
int64_t count_slices(const Loops& loops, const MatmulProblem& p, bool by_dots) {
  const int64_t shortest = by_dots ? kDotStepBytes : std::max<int64_t>(512, 8 * std::min(p.m, p.n));
  if (p.k < 2 * shortest || p.reproducible) return 1;
  const double area = double(p.m) * p.n;
  const double fitting = Scratch::kBytes / (area * p.products() * loops.bytes());
  const double worthwhile = std::min<double>(p.k / shortest, area * p.k / (64 << 10));
  return static_cast<int64_t>(std::clamp<double>(std::min(fitting, worthwhile), 1, kMostSlices));
}

// The length, a multiple of `unit`, that cuts `length` most evenly into at most `parts`.
int64_t even_part(int64_t length, int64_t parts, int64_t unit) {
  return round_up(ceil_div(length, parts), unit);
}

int64_t round_down(int64_t x, int64_t unit) { return std::max(unit, x - x % unit); }

// The largest block that the scratch memory holds.
Partition largest_block(const Loops& loops, const Method& method) {
  if (method.by_dots) return {1, kMostDotRows, kMostBlockSide, 1};
  const int64_t cols = round_down(
      std::min(kPackedBBytes / (method.step * loops.bytes()), kMostBlockSide), loops.tile_cols());
  const int64_t row_bytes = round_up(std::min(cols, method.n) * loops.bytes(), kCacheLine);
  const int64_t rows = round_down(std::min(kSumBytes / row_bytes, kMostBlockSide), loops.tile_rows);
  return {1, rows, cols, 1};
}

// Tries the cuts that give the threads whole rounds of blocks, and keeps the first to finish.
void share_blocks(const Loops& loops, const Method& method, int64_t copies, Partition& partition) {
  // Fetching a block's operands costs about as much as this many more rows and columns would.
  constexpr double kExtraRows = 32, kExtraCols = 16;
  const int64_t fewest_down = ceil_div(method.m, partition.rows);
  const int64_t fewest_across = ceil_div(method.n, partition.cols);
  const int threads = partition.threads;

  double best = INFINITY;
  for (int64_t across = fewest_across; across < fewest_across + threads; ++across) {
    const int64_t cols = even_part(method.n, across, loops.tile_cols());
    const int64_t strips = copies * ceil_div(method.n, cols);
    const int64_t filling = ceil_div(strips * fewest_down, threads) * threads / strips;
    for (const int64_t down : {fewest_down, filling, filling + ceil_div(threads, strips)}) {
      const int64_t rows = even_part(method.m, down, loops.tile_rows);
      const double time = ceil_div(strips * ceil_div(method.m, rows), threads) *
                          (std::min(rows, method.m) + kExtraRows) * (cols + kExtraCols);
      if (time >= best) continue;
      best = time;
      partition.rows = rows;
      partition.cols = cols;
    }
  }
}

}  // namespace

double estimate_seconds(const Loops& loops, const MatmulProblem& p) {
  const double m = p.m, n = p.n, k = p.k;
  return p.products() * (kSecondsPerProduct + 2 * m * n * k / loops.operations_per_s() +
                         (m * k + k * n + m * n) * loops.bytes() / kCoreBytesPerS);
}

Method choose_method(const Loops& loops, const MatmulProblem& p) {
  Method method{};
  method.by_dots = suits_dots(loops, p);
  method.transposed = should_transpose(p, method.by_dots);
  method.m = method.transposed ? p.n : p.m;
  method.n = method.transposed ? p.m : p.n;
  const bool b_along_k = method.transposed ? !runs_down_columns(p.a) : runs_down_columns(p.b);

  method.slice_depth = even_part(p.k, count_slices(loops, p, method.by_dots), kCacheLine);
  method.slices = ceil_div(p.k, method.slice_depth);

  int64_t longest = (method.by_dots ? kDotStepBytes : kTileStepBytes) / loops.bytes();
  if (!p.reproducible && !method.by_dots && !b_along_k && is_flat(method.m, loops)) {
    // Here b streams from memory, which is fastest as a few long rows at a time.
    const int64_t fewest = method.m == 1 ? kShortestStep / 2 : kShortestStep;
    longest = std::min(longest, round_down((8 << 10) / method.n, fewest));
  }
  const int64_t depth = std::min(p.k, method.slice_depth);
  method.step = std::min({depth, longest, even_part(depth, ceil_div(depth, longest), 16)});
  return method;
}

Partition choose_partition(const Loops& loops, const MatmulProblem& p, const Method& method) {
  Partition partition = largest_block(loops, method);
  const double shares = estimate_seconds(loops, p) / kLeastSecondsPerThread;
  if (shares >= 2) partition.threads = static_cast<int>(std::min<double>(shares, thread_count()));
  if (p.upper_only) {  // Smaller blocks fit a triangle more closely, and share it out more evenly.
    partition.rows =
        std::min(partition.rows, round_down(std::max<int64_t>(method.m / 4, 96), loops.tile_rows));
    partition.cols = std::min(partition.cols,
                              round_down(std::max<int64_t>(method.n / 12, 64), loops.tile_cols()));
  }
  share_blocks(loops, method, p.products() * method.slices, partition);
  partition.products =
      static_cast<int64_t>(std::clamp<double>(p.products() / shares, 1, p.products()));
  return partition;
}

}  // namespace gpukern::cpu
