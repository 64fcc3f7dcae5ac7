// The pass after a float32 product on bfloat16 tensor cores. NaN marks each element of c that
// depends on a value which the terms could not hold, and this recomputes those the ordinary way.
#include <algorithm>

#include "cuda/hopper/output.cuh"
#include "cuda/hopper/passes.h"

namespace gpukern::cuda::hopper {
namespace {

constexpr int kThreads = 256;

// A block repairs 64 x 64 elements at a time, and a thread 4 x 4 of them, 16 apart.
constexpr int kRepairTile = 64, kRepairDepth = 32, kSide = 16, kEach = kRepairTile / kSide;
using RepairPanel = float[kRepairDepth][kRepairTile + 1];

struct RepairArguments {
  DenseMatrix a, b;
  Output c;
  int k, tiles;
  Divisor tile_columns, tile_rows, inner;
  const bool* needed;
};

// `at` is the panel's first row of a or column of b, and `extent` how many the matrix has.
__device__ void load_panel(RepairPanel& panel, const DenseMatrix& x, bool k_major, int outer,
                           int inner, int at, int extent, int first_k, int k) {
  const float* matrix = reinterpret_cast<const float*>(x.address.offset) + outer * x.outer_stride +
                        inner * x.inner_stride;
#pragma unroll
  for (int first = 0; first < kRepairTile * kRepairDepth; first += kThreads) {
    const int i = first + threadIdx.x;
    const int depth = k_major ? i % kRepairDepth : i / kRepairTile;
    const int side = k_major ? i / kRepairDepth : i % kRepairTile;
    const int along = first_k + depth, across = at + side;
    const int64_t offset = k_major ? across * x.leading + along : along * x.leading + across;
    panel[depth][side] = along < k && across < extent ? matrix[offset] : 0;
  }
}

__global__ void __launch_bounds__(kThreads) repair(const __grid_constant__ RepairArguments args) {
  __shared__ RepairPanel a, b;
  const Output& c = args.c;
  const int x = threadIdx.x % kSide, y = threadIdx.x / kSide;
  wait_for_previous_grid();
  let_next_grid_start();
  // The flag can be raised for nothing, so the bits must not depend on it. These scales can turn an
  // unmarked total into NaN.
  if (!*args.needed && c.scale != 0 && isfinite(c.scale)) return;

  for (int tile = blockIdx.x; tile < args.tiles; tile += gridDim.x) {
    int outer = tile;
    const int column = kRepairTile * args.tile_columns.take(outer);
    const int row = kRepairTile * args.tile_rows.take(outer);
    const int inner = args.inner.take(outer);
    const auto row_at = [&](int i) { return row + y + i / kEach * kSide; };
    const auto column_at = [&](int i) { return column + x + i % kEach * kSide; };
    const auto element = [&](const RowMajor& matrix, int i) {
      return reinterpret_cast<float*>(row_of(matrix, outer, inner, row_at(i))) + column_at(i);
    };

    if (c.upper_only && column < row) continue;
    int marked = 0;
#pragma unroll
    for (int i = 0; i < kEach * kEach; ++i) {
      const float value = row_at(i) < c.m && column_at(i) < c.n ? *element(c, i) : 0;
      marked |= isnan(value) << i;
    }
    if (!__syncthreads_or(marked)) continue;

    float sums[kEach * kEach] = {};
    for (int first_k = 0; first_k < args.k; first_k += kRepairDepth) {
      load_panel(a, args.a, !args.a.column_major, outer, inner, row, c.m, first_k, args.k);
      load_panel(b, args.b, args.b.column_major, outer, inner, column, c.n, first_k, args.k);
      __syncthreads();
#pragma unroll 4
      for (int depth = 0; depth < kRepairDepth; ++depth) {
#pragma unroll
        for (int i = 0; i < kEach * kEach; ++i) {
          sums[i] += a[depth][y + i / kEach * kSide] * b[depth][x + i % kEach * kSide];
        }
      }
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < kEach * kEach; ++i) sums[i] += bias_at(c, column_at(i));
    activate_and_scale(c, sums);
#pragma unroll
    for (int i = 0; i < kEach * kEach; ++i) {
      if (!(marked >> i & 1)) continue;
      *element(c, i) = c.residual.address ? sums[i] + *element(c.residual, i) : sums[i];
    }
  }
}

}  // namespace

cudaError_t launch_repair(const MatmulProblem& p, const Output& c, const bool* needed,
                          int multiprocessors, cudaStream_t stream) {
  const int64_t rows = ceil_div(p.m, kRepairTile), columns = ceil_div(p.n, kRepairTile);
  const int tiles = static_cast<int>(rows * columns * p.products());
  const RepairArguments args{
      p.a.dense(),   p.b.dense(),      c,     static_cast<int>(p.k), tiles, Divisor(columns),
      Divisor(rows), Divisor(p.inner), needed};
  const auto blocks = static_cast<unsigned>(std::min(tiles, 4 * multiprocessors));
  return launch_overlapped(reinterpret_cast<const void*>(repair), {blocks, kThreads}, &args,
                           stream);
}

}  // namespace gpukern::cuda::hopper
