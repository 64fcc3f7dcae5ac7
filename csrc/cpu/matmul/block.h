// One thread's share of one product, and the two ways to compute it.
#pragma once

#include <cstdint>

#include "cpu/instruction_set.h"
#include "cpu/matmul/factor.h"
#include "cpu/matmul/scratch.h"

namespace gpukern::cpu {

// Where finished sums go, and what is done to them on the way.
struct Output {
  View c;
  Epilogue epilogue;
  bool bias_by_row = false;  // in a transposed product
  View residual = {};        // of c's type, or null

  bool is_plain() const { return epilogue.is_identity() && !residual.data; }

  Output from(int64_t row, int64_t col, const Loops& loops) const {
    Output part{c.from(row, col), epilogue, bias_by_row};
    if (residual.data) part.residual = residual.from(row, col);
    if (epilogue.bias) part.epilogue.bias += (bias_by_row ? row : col) * loops.bytes();
    return part;
  }
};

inline Output output_of(const MatmulProblem& p, int64_t outer, int64_t inner, bool transposed) {
  const auto view = [&](const Matrix& x) {
    return transposed ? view_of(x, outer, inner).transposed() : view_of(x, outer, inner);
  };
  const gpukern::Epilogue& e = p.epilogue;
  return {view(p.c),
          {e.bias.as<char>(), e.bias_scalar, e.scale, e.activation},
          transposed,
          e.residual.address ? view(e.residual) : View{}};
}

struct Block {
  Factor a, b;
  Output output;
  int64_t m, n, k;
  int64_t step;  // of k that is summed from zero before it joins the total
};

// How a block divides its scratch memory, which bounds its size. b's share measured best with L2
// caches of both 512 KiB and 2 MiB.
inline constexpr int64_t kPackedABytes = 256 << 10;
inline constexpr int64_t kPackedBBytes = 512 << 10;
inline constexpr int64_t kSumBytes = Scratch::kBytes - kPackedABytes - kPackedBBytes;

// The most of k in a step: for tiles, few enough that a strip of a stays near the L1 cache.
inline constexpr int64_t kTileStepBytes = 2 << 10;
inline constexpr int64_t kDotStepBytes = 16 << 10;
inline constexpr int64_t kMostDotRows = 8;

// Whether the loops can read or write the view's rows where they lie.
inline bool has_plain_rows(const View& view, const Loops& loops) {
  return view.element == loops.dtype && view.col_stride == loops.bytes();
}

// With so few rows, b is used too briefly to repay packing it.
inline bool is_flat(int64_t m, const Loops& loops) { return m <= 2 * loops.tile_rows; }

// Any block, in tiles of registers.
void multiply_by_tiles(const Loops& loops, const Block& block, char* scratch);

// A block of a few rows, as dot products with each column of b.
void multiply_by_dots(const Loops& loops, const Block& block, char* scratch);

// Copies any block into rows of the loops' type, padded with zeros to whole vectors.
void pack(const Loops& loops, Rows target, const View& source, int64_t rows, int64_t cols);

// Applies the epilogue and stores the result. May overwrite `sums`.
void finish(const Loops& loops, const Output& output, Rows sums, int64_t rows, int64_t cols);

}  // namespace gpukern::cpu
