// How thin_matmul.h shares out a product, and lays it out in shared memory. Host code.
#pragma once

#include "simt/divisor.h"
#include "simt/plan.h"

namespace gpukern::simt {

inline constexpr int kThinThreads = 128, kThinBytes = 24 << 10;  // of a block

// A team of threads computes square patches of results, some terms at a time.
struct PatchShape {
  int side, depth, team, per_team;
  // Fitted to timings of an H100. The first two are for a warp's step, on a busy unit and alone.
  struct {
    double step, step_alone, block, stage, pack, run;
  } clocks;

  constexpr int per_block() const { return kThinThreads / team * per_team; }
};
inline constexpr PatchShape kFmaPatch = {4, 1, 1, 1, {13, 120, 50, 575, 0.64, 6}};

// That the registers of one unit hold.
constexpr int thin_blocks(PatchShape patch, bool is_double) {
  return is_double ? 4 : patch.team > 1 ? 5 : 7;
}

// A block's part of one array: some matrices, of some lines each, which are contiguous. Lines and
// matrices that follow each other are joined into one run. Each run lies as far past a multiple of
// kPackBytes in shared memory as in global memory, so it moves in whole packs at any alignment.
struct Box {
  int64_t line_bytes, matrix_bytes;  // from one to the next, in global memory
  int shared_line_bytes, shared_matrix_bytes;
  bool joins_lines, joins_matrices;
  int run_packs, matrix_runs, packs;  // at the worst alignment
  int bytes;

  // A run may take in gaps of up to `gap` bytes. With -1, no lines are joined.
  Box(int matrices, int lines, int length, int64_t pitch, int64_t stride, int gap)
      : line_bytes(lines > 1 ? pitch : 0), matrix_bytes(matrices > 1 ? stride : 0) {
    const auto packs_in = [](int span) { return int(ceil_div(span + kPackBytes - 2, kPackBytes)); };
    // An odd number of packs spreads the runs over the banks.
    const auto apart = [&](int span, int64_t step) {
      return (packs_in(span) | 1) * kPackBytes + int(step % kPackBytes);
    };
    joins_lines = line_bytes <= length + gap;
    shared_line_bytes = joins_lines ? int(line_bytes) : apart(length, line_bytes);
    const int matrix = (lines - 1) * shared_line_bytes + length;
    joins_matrices = joins_lines && matrix_bytes <= matrix + gap;
    shared_matrix_bytes = joins_matrices ? int(matrix_bytes) : apart(matrix, matrix_bytes);
    const int whole = (matrices - 1) * shared_matrix_bytes + matrix;
    run_packs = packs_in(joins_matrices ? whole : joins_lines ? matrix : length);
    matrix_runs = joins_lines ? 1 : lines;
    packs = run_packs * matrix_runs * (joins_matrices ? 1 : matrices);
    bytes = packs_in(whole) * kPackBytes;
  }
};

// A block takes the same tile of several matrices, tile.k terms at a time.
struct ThinPlan {
  PatchShape patch;
  Tile tile;
  int matrices;
  bool along_outer;  // the level of the batch that they are neighbours in
  int sharers;       // teams that take turns at the terms of one patch

  int patches() const {
    return matrices * int(ceil_div(tile.m, patch.side) * ceil_div(tile.n, patch.side));
  }
  int64_t stride_of(const Matrix& x) const { return along_outer ? x.outer_stride : x.inner_stride; }

  Box operand_box(const Matrix& x, bool is_b) const {
    const int side = is_b ? tile.n : tile.m;
    const bool depth_major = x.column_major() == is_b;
    // Threads read one term of many lines at once, which at such a pitch lie in the same banks.
    const bool conflicts = depth_major && side >= 8 && x.pitch() % 64 == 0;
    return {matrices,
            depth_major ? side : tile.k,
            (depth_major ? tile.k : side) * x.element.bytes,
            x.pitch(),
            stride_of(x),
            conflicts ? -1 : kPackBytes};
  }
  Box result_box(int element_bytes, int64_t pitch, int64_t stride) const {
    return {matrices, tile.m, tile.n * element_bytes, pitch, stride, 0};
  }
};

// As many results as the threads hold, and then as much of those and of k as shared memory does.
inline ThinPlan plan_thin(const MatmulProblem& p, PatchShape patch) {
  constexpr int kShortSide = 32, kWorthAStep = 64, kWorthSharing = 16;
  const auto at_most = [](int64_t x, int64_t most) { return int(std::min(x, most)); };
  ThinPlan plan{patch, {}, 1, p.outer > p.inner, 1};
  Tile& tile = plan.tile;
  int &shorter = p.m < p.n ? tile.m : tile.n, &longer = p.m < p.n ? tile.n : tile.m;
  shorter = at_most(std::min(p.m, p.n), kShortSide);
  longer =
      at_most(std::max(p.m, p.n), patch.per_block() / ceil_div(shorter, patch.side) * patch.side);
  if (tile.m == p.m && tile.n == p.n && p.k <= 4 * kWorthAStep)
    plan.matrices = at_most(std::max(p.outer, p.inner), patch.per_block() / plan.patches());
  const int fitting = kThinBytes / (plan.matrices * (tile.m + tile.n) * size_of(p.dtype));
  tile.k = at_most(p.k, std::max(fitting, kWorthAStep));

  for (;;) {
    const int bytes =
        std::max(plan.operand_box(p.a, false).bytes + plan.operand_box(p.b, true).bytes,
                 plan.result_box(size_of(p.out_dtype), p.c.row_stride, plan.stride_of(p.c)).bytes);
    if (bytes <= kThinBytes) break;
    int& cut = tile.k > kWorthAStep  ? tile.k
               : plan.matrices > 1   ? plan.matrices
               : longer > kShortSide ? longer
                                     : tile.k;
    const int least = &cut == &tile.k && cut > kWorthAStep ? kWorthAStep : 1;
    cut = std::max(int(int64_t{cut} * kThinBytes / bytes), least);
  }
  plan.sharers =
      std::clamp(tile.k / (kWorthSharing + patch.depth), 1, patch.per_block() / plan.patches());
  return plan;
}

}  // namespace gpukern::simt
