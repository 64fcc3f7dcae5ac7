// A few rows times a matrix whose columns are contiguous. Tiles would use a few lanes of each
// vector, or have to transpose the matrix; here the vectors run along k.
#include <algorithm>
#include <cstring>
#include <utility>

#include "core/runtime/threads.h"
#include "cpu/matmul/block.h"

namespace gpukern::cpu {

namespace {

constexpr int64_t kTogether = 4;  // columns, which stay in the cache for all the rows
constexpr int64_t kPitch = kDotStepBytes + kCacheLine;
static_assert((kMostDotRows + kTogether) * kPitch <= kPackedABytes);

// The loop that reads b's columns where they lie, or null. It takes one scale at a time.
DotLoop loop_in_place(const Loops& loops, const Factor& b, int64_t rows) {
  const Element element = b.values.element;
  const int64_t depth = b.blocks->depth;
  if (b.blocks->vary_along_k() && (depth < 2 * loops.lanes || depth % 2 != 0)) return nullptr;
  // These are slow to widen, which is then better done once for all the rows.
  if (rows > 2 && (b.packed || kFloat8Types.contains(element.dtype))) return nullptr;
  if (b.packed) return loops.dot[index_of(DType::i4)];
  const bool fits =
      !element.swapped && element != DType::i4 && b.values.col_stride == element.bytes;
  return fits ? loops.dot[index_of(element.dtype)] : nullptr;
}

void add_dots(DotLoop loop, DotTask task, Rows a, Rows sums, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) {
    task.x = a.row(row), task.sums = sums.row(row);
    loop(task);
  }
}

// For `cols` columns, in runs of k that share their scales.
void add_dots_in_place(DotLoop loop, Rows a, const Factor& b, Rows sums, int64_t rows, int64_t cols,
                       int64_t depth) {
  if (!b.scales.data) return add_dots(loop, {cols, depth, b.lines()}, a, sums, rows);
  const bool varies = b.blocks->vary_along_k();
  const char* scales[kTogether];
  for (int64_t col = 0; col < cols; ++col) scales[col] = b.scale_address(col, 0);
  int64_t run = varies ? b.blocks->depth - b.k % b.blocks->depth : depth;
  for (int64_t k = 0; k < depth; k += std::exchange(run, b.blocks->depth)) {
    float factors[kTogether];
    for (int64_t col = 0; col < cols; scales[col++] += b.scales.col_stride)
      std::memcpy(&factors[col], scales[col], sizeof(float));
    add_dots(loop, {cols, std::min(run, depth - k), b.from(0, k).lines(), factors},
             {a.data + k * sizeof(float), a.stride}, sums, rows);
  }
}

}  // namespace

void multiply_by_dots(const Loops& loops, const Block& block, char* scratch) {
  const Rows packed_a{scratch, kPitch}, packed_b{packed_a.row(kMostDotRows), kPitch};
  const Rows sums{scratch + kPackedABytes, block.n * loops.bytes()};
  std::memset(sums.data, 0, static_cast<size_t>(block.m * sums.stride));
  const bool plain_a = has_plain_rows(block.a.values, loops);
  const DotLoop in_place = loop_in_place(loops, block.b, block.m);
  const int64_t together = in_place && !block.b.scales.data && block.m == 1 ? block.n : kTogether;

  for (int64_t k = 0; k < block.k; k += block.step) {
    if (k > 0) poll_interrupt();
    const int64_t depth = std::min(block.step, block.k - k);
    if (!plain_a) pack(loops, packed_a, block.a.from(0, k), block.m, depth, false);
    const Rows a = plain_a ? block.a.from(0, k).lines() : packed_a;
    for (int64_t col = 0; col < block.n; col += together) {
      const int64_t cols = std::min(together, block.n - col);
      const Factor b = block.b.from(col, k);
      const Rows part{sums.data + col * loops.bytes(), sums.stride};
      if (in_place) {
        add_dots_in_place(in_place, a, b, part, block.m, cols, depth);
        continue;
      }
      pack(loops, packed_b, b, cols, depth, false);
      add_dots(loops.dot[index_of(loops.dtype)], {cols, depth, packed_b}, a, part, block.m);
    }
  }
  finish(loops, block.output, sums, block.m, block.n);
}

}  // namespace gpukern::cpu
