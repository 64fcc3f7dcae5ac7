// A vector times a matrix whose columns are contiguous. Tiles would use one lane of each vector, or
// have to transpose the matrix; here the vectors run along k.
#include <algorithm>
#include <cstring>

#include "core/runtime/threads.h"
#include "cpu/matmul/block.h"

namespace gpukern::cpu {

void multiply_by_dots(const Loops& loops, const Block& block, char* scratch) {
  constexpr int64_t kPackedColumns = 4;
  const Rows packed_x{scratch}, packed_columns{scratch + kDotStepBytes, kDotStepBytes + kCacheLine};
  char* const sums = scratch + kPackedABytes;
  std::memset(sums, 0, static_cast<size_t>(block.n * loops.bytes()));

  for (int64_t k = 0; k < block.k; k += block.step) {
    if (k > 0) poll_interrupt();
    const int64_t depth = std::min(block.step, block.k - k);
    const Factor a = block.a.from(0, k), columns = block.b.from(0, k);
    const char* x = a.view().data;
    if (!has_plain_rows(a.values, loops)) {
      pack(loops, packed_x, a, 1, depth, false);
      x = packed_x.data;
    }
    if (has_plain_rows(columns.values, loops)) {
      loops.dot(sums, x, columns.view().rows(), block.n, depth);
      continue;
    }
    for (int64_t col = 0; col < block.n; col += kPackedColumns) {
      const int64_t count = std::min(kPackedColumns, block.n - col);
      pack(loops, packed_columns, columns.from(col, 0), count, depth, false);
      loops.dot(sums + col * loops.bytes(), x, packed_columns, count, depth);
    }
  }
  finish(loops, block.output, {sums}, 1, block.n);
}

}  // namespace gpukern::cpu
