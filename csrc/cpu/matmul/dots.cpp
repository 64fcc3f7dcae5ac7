// A few rows times a matrix whose columns are contiguous. Tiles would use a few lanes of each
// vector, or have to transpose the matrix; here the vectors run along k.
#include <algorithm>
#include <cstring>

#include "core/runtime/threads.h"
#include "cpu/matmul/block.h"

namespace gpukern::cpu {

void multiply_by_dots(const Loops& loops, const Block& block, char* scratch) {
  constexpr int64_t kTogether = 4;  // columns, which stay in the cache for all the rows
  constexpr int64_t kPitch = kDotStepBytes + kCacheLine;
  static_assert((kMostDotRows + kTogether) * kPitch <= kPackedABytes);
  const Rows packed_rows{scratch, kPitch}, packed_columns{packed_rows.row(kMostDotRows), kPitch};
  const Rows sums{scratch + kPackedABytes, block.n * loops.bytes()};
  std::memset(sums.data, 0, static_cast<size_t>(block.m * sums.stride));
  const bool plain_a = has_plain_rows(block.a.values, loops);
  const bool plain_b = has_plain_rows(block.b.values, loops);
  const int64_t together = plain_b && block.m == 1 ? block.n : kTogether;

  for (int64_t k = 0; k < block.k; k += block.step) {
    if (k > 0) poll_interrupt();
    const int64_t depth = std::min(block.step, block.k - k);
    const Factor a = block.a.from(0, k);
    if (!plain_a) pack(loops, packed_rows, a, block.m, depth, false);
    const Rows rows = plain_a ? a.view().rows() : packed_rows;
    for (int64_t col = 0; col < block.n; col += together) {
      const int64_t count = std::min(together, block.n - col);
      const Factor b = block.b.from(col, k);
      if (!plain_b) pack(loops, packed_columns, b, count, depth, false);
      const Rows columns = plain_b ? b.view().rows() : packed_columns;
      for (int64_t row = 0; row < block.m; ++row)
        loops.dot(sums.row(row) + col * loops.bytes(), rows.row(row), columns, count, depth);
    }
  }
  finish(loops, block.output, sums, block.m, block.n);
}

}  // namespace gpukern::cpu
