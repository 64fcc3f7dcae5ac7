// HIP counts a launch's threads in 32 bits, which allows only 2^24 of our blocks: a batch of small
// products soon passes that. These cut a problem into pieces that fit, and call `visit` with each.
#pragma once

#include <algorithm>

#include "core/contract/copy.h"
#include "core/contract/elementwise.h"
#include "simt/plan.h"

namespace gpukern::hip {

template <class Visit>
void in_pieces(const AddReluMulProblem& whole, int64_t max_blocks, const Visit& visit) {
  const int bytes = size_of(whole.dtype);
  const int64_t most = max_blocks * simt::kThreads * simt::kPackBytes / bytes;
  for (int64_t first = 0; first < whole.count; first += most) {
    AddReluMulProblem piece = whole;
    piece.count = std::min(most, whole.count - first);
    piece.x = whole.x + first * bytes;
    piece.y = whole.y + first * bytes;
    visit(piece);
  }
}

template <class Visit>
void in_pieces(const CopyProblem& whole, int64_t max_blocks, const Visit& visit) {
  // The narrowest rows take two threads for each element.
  if (whole.count() <= max_blocks * simt::kThreads / 2) return visit(whole);
  const int axes = whole.below_diagonal ? 2 : kRank;  // A triangle stays whole.
  const auto axis = std::max_element(whole.shape, whole.shape + axes) - whole.shape;
  if (whole.shape[axis] == 1) return visit(whole);
  const int64_t half = whole.shape[axis] / 2;
  CopyProblem front = whole, back = whole;
  front.shape[axis] = half;
  back.shape[axis] -= half;
  back.source = whole.source + half * whole.source_strides[axis] * size_of(whole.source_dtype);
  back.target = whole.target + half * whole.target_strides[axis] * size_of(whole.target_dtype);
  in_pieces(front, max_blocks, visit);
  in_pieces(back, max_blocks, visit);
}

// A product with this many tiles is never split in depth, so the pieces share no workspace.
template <class Visit>
void in_pieces(const MatmulProblem& whole, Tile tile, int64_t max_blocks, const Visit& visit) {
  const int64_t down = ceil_div(whole.m, tile.m), across = ceil_div(whole.n, tile.n);
  if (down * across * whole.products() <= max_blocks) return visit(whole);

  MatmulProblem front = whole, back;
  front.upper_only = false;
  const auto halve = [&](int64_t MatmulProblem::* size, int64_t multiple) {
    return front.*size = round_up(whole.*size / 2, multiple);
  };
  // A cut at a multiple of kPackBytes lines keeps every alignment.
  if (whole.outer > 1) {
    back = whole.from(halve(&MatmulProblem::outer, 1), 0, 0, 0);
  } else if (whole.inner > 1) {
    back = whole.from(0, halve(&MatmulProblem::inner, 1), 0, 0);
  } else if (down >= across) {
    back = whole.from(0, 0, halve(&MatmulProblem::m, simt::kPackBytes), 0);
  } else {
    back = whole.from(0, 0, 0, halve(&MatmulProblem::n, simt::kPackBytes));
  }
  back.upper_only = false;
  in_pieces(front, tile, max_blocks, visit);
  in_pieces(back, tile, max_blocks, visit);
}

}  // namespace gpukern::hip
