// The shapes that the kernels and their tables agree on.
#pragma once

#include <algorithm>

#include "core/contract/matmul.h"

namespace gpukern::simt {

inline constexpr int kPackBytes = 16;  // the widest load
inline constexpr int kThreads = 256;   // of a block, unless a kernel has a reason to differ
inline constexpr int64_t kMaxBlocks = INT32_MAX;

// The first from `least` on that reaches `wanted`, or else `most`.
inline int power_of_two(int64_t wanted, int least, int most) {
  while (least < wanted && least < most) least *= 2;
  return least;
}

enum class Streaming { basic, double_buffer, large_tile };

constexpr int packs_per_thread(Streaming kind) { return kind == Streaming::basic ? 1 : 4; }

// The last two are for narrow float32, which no matrix unit takes as it is.
enum class FmaTile { small, large, flat, tall };

constexpr Tile shape_of(FmaTile tile) {
  constexpr Tile kShapes[] = {{64, 64, 16}, {128, 128, 16}, {32, 128, 16}, {128, 32, 16}};
  return kShapes[static_cast<int>(tile)];
}

inline constexpr int kRun = 4;  // neighbours that a thread of the FMA kernels moves at once

// The kernel for a short k has a column of its tile for each thread. A vendor may add tiles of 32
// and 64 rows.
inline constexpr int kShallowThreads = 128, kShallowRows = 16, kShallowStep = 16;
inline constexpr int kShallowDepth = 256;  // One running sum of more would be less accurate.
constexpr Tile shallow_tile(int rows) { return {rows, kShallowThreads, kShallowStep}; }

// That the registers of one unit hold; or 0, if the tile is too large for the type.
constexpr int shallow_blocks(int rows, int sum_bytes) {
  const int sum_registers = rows * sum_bytes / 4;
  if (sum_registers >= 64) return sum_registers == 64 ? 3 : 0;
  return sum_bytes == 8 ? 4 : sum_registers == 32 ? 5 : 8;
}

// Whether float32 operands can be loaded in runs, with none across an edge.
inline bool has_whole_runs(const MatmulProblem& p) {
  const auto whole = [](const Matrix& x, int64_t rows, int64_t cols) {
    const int64_t offsets = int64_t(x.address.offset) | x.pitch() | x.outer_stride | x.inner_stride;
    return offsets % kPackBytes == 0 && (x.column_major() ? rows : cols) % kRun == 0;
  };
  return p.dtype == DType::f32 && whole(p.a, p.m, p.k) && whole(p.b, p.k, p.n);
}

// The tiles that a product needs. Of a square's upper triangle, row r and the row as far from the
// bottom make one full row together, so those tiles too go by the rows and columns of a rectangle.
struct TileGrid {
  int64_t down, across;
  uint32_t triangle;  // its side in tiles, or 0 for a whole matrix
};
inline TileGrid tiles_of(const MatmulProblem& p, int tile_rows, int tile_cols) {
  const int64_t down = ceil_div(p.m, tile_rows);
  if (!p.upper_only || tile_rows != tile_cols || down < 2)
    return {down, ceil_div(p.n, tile_cols), 0};
  return {ceil_div(down, 2), down + 1, static_cast<uint32_t>(down)};
}
// With an odd side, the middle row's tiles come twice.
template <class Index>
constexpr void unfold_triangle(Index side, Index& row, Index& col) {
  const bool upper = col > row;
  col = upper ? col - 1 : side - 1 - col;
  row = upper ? row : side - 1 - row;
}

// Split-K. Each slice of the depth goes to its own blocks, which leave their sums in the workspace;
// a second kernel adds those in a fixed order, so that every run gives the same bits.
struct Split {
  int slices = 1;
  int depth = INT32_MAX;  // of each slice but the last
};

// At most `wanted` slices, none of them empty, each a whole number of steps.
inline Split split_depth(int64_t k, int step, int64_t wanted) {
  if (wanted <= 1) return {};
  const int64_t depth = round_up(ceil_div(k, wanted), step);
  if (depth >= k) return {};
  return {static_cast<int>(ceil_div(k, depth)), static_cast<int>(depth)};
}

inline size_t workspace_bytes(const MatmulProblem& p, Split split) {
  if (split.slices == 1) return 0;
  return static_cast<size_t>(split.slices * p.products() * p.m * p.n * size_of(p.sum_type()));
}

// How long the blocks of one tiled kernel take. Times are in clocks.
struct BlockModel {
  int resident;        // blocks that one unit holds at once
  double step_alone;   // one step of tile.k, for a block that has the unit to itself
  double step_shared;  // what each block's step adds once the unit is busy
  double start_alone;  // the same two for a block's prologue and epilogue
  double start_shared;
  double step_least = 0;  // the arithmetic, which is no less in a tile that is partly empty
};

// How a block's threads share a product with one row or one column. The other operand, the
// matrix, is seen as lines of k elements.
struct MatvecPlan {
  bool matrix_is_a;
  bool along;   // its lines are contiguous
  int width;    // elements in one load: a pack's, or 1
  int sharers;  // threads that sum one line; a power of two

  Tile tile() const {
    const int lines = kThreads / sharers * (along ? 1 : width);
    return {matrix_is_a ? lines : 1, matrix_is_a ? 1 : lines, 8 * sharers * (along ? width : 1)};
  }
};

// One thread of a peak kernel runs kChains independent chains, enough to hide an FMA's latency.
// Chain c counts from kSpacing * c up by kSteps in each iteration, which float16 holds exactly.
struct FmaPeak {
  static constexpr int kChains = 8, kSteps = 512, kSpacing = 64;
  static constexpr int kSum = kChains * kSteps + kSpacing * kChains * (kChains - 1) / 2;
  static constexpr int64_t kMaxIterations = 1 << 19;  // kSum is 23 * 2^8, and float32 has 24 bits
};

}  // namespace gpukern::simt
