// The pass after a float32 product on bfloat16 tensor cores. NaN marks each element of c that
// depends on a value which the terms could not hold, and this recomputes those the ordinary way.
#include <algorithm>

#include "cuda/general/ptx.cuh"
#include "cuda/hopper/output.cuh"
#include "cuda/hopper/passes.h"
#include "simt/fma_matmul.h"

namespace gpukern::cuda::hopper {
namespace {

constexpr int kSide = 128, kEach = 8;  // of a block's tile, and of a thread's share of it

struct RepairShape {
  static constexpr int kDepth = 32, kPerThread = kEach;
  static constexpr int kThreads = kSide * kSide / (kEach * kEach);
};
using Panel = simt::Panel<float, RepairShape, kSide>;
using Sums = float[kEach][kEach];

struct RepairArguments {
  simt::Operand a, b;
  Output c;
  int k, tiles;
  Divisor tile_columns, tile_rows, inner;
  const bool* needed;
};

// A warp has eight threads down and four across, as mma.sync's results have.
__device__ int down() { return threadIdx.x / 128 * 8 + lane_id() / 4; }
__device__ int across(int member = lane_id() % 4) { return threadIdx.x / 32 % 4 * 4 + member; }

// A bit for each of a thread's elements.
template <class Test>
__device__ __forceinline__ uint64_t those_where(Test test) {
  uint64_t bits = 0;
#pragma unroll
  for (int i = 0; i < kEach * kEach; ++i) bits |= uint64_t(test(i / kEach, i % kEach)) << i;
  return bits;
}

// An infinity or NaN among a sum's factors decides it, and of the finite values only the signs
// matter. TF32 holds those, and the addition sets a bit of a NaN that it keeps.
__device__ float kind_of(float x) { return isfinite(x) && x != 0 ? copysignf(1, x) : x + x; }

__device__ __forceinline__ void multiply_in_tf32(const Panel& a, const Panel& b, Sums& sums) {
  const int member = lane_id() % 4, column = lane_id() / 4;  // that this lane gives an instruction
#pragma unroll
  for (int k = 0; k < RepairShape::kDepth; k += 8) {
    float x[2][kEach], y[2][kEach];  // Any order of k will do, and this one spreads over the banks.
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      a.read(k + 2 * member + half, down(), x[half]);
      b.read(k + 2 * member + half, across(column / 2), y[half]);
    }
#pragma unroll
    for (int pair = 0; pair < kEach * kEach / 4; ++pair) {
      const int i = pair / 4 * 2, j = pair % 4 * 2;
      const auto of_b = [&](int half) {
        return __float_as_uint(column % 2 ? y[half][j + 1] : y[half][j]);
      };
      float d[] = {sums[i][j], sums[i][j + 1], sums[i + 1][j], sums[i + 1][j + 1]};
      ptx::Mma<float>::run(d,
                           {__float_as_uint(x[0][i]), __float_as_uint(x[0][i + 1]),
                            __float_as_uint(x[1][i]), __float_as_uint(x[1][i + 1])},
                           {of_b(0), of_b(1)});
      sums[i][j] = d[0], sums[i][j + 1] = d[1], sums[i + 1][j] = d[2], sums[i + 1][j + 1] = d[3];
    }
  }
}

// Leaves an infinity or NaN in each marked sum that has one among its factors.
template <class Loader>
__device__ __forceinline__ void classify(Loader a, Loader b, int depth, uint64_t marked,
                                         Panel (&panels)[2], Sums& sums) {
  a.fetch(depth), b.fetch(depth);
  for (int multiplied = 0; depth > 0;) {
    bool any = false;
    const auto note = [&any](float x) { return any |= !isfinite(x), kind_of(x); };
    a.deliver(panels[0], note), b.deliver(panels[1], note);
    depth -= RepairShape::kDepth;
    if (depth > 0) a.fetch(depth), b.fetch(depth);
    if (!__syncthreads_or(any)) continue;
    multiply_in_tf32(panels[0], panels[1], sums);
    const auto may_change = [&](int i, int j) { return !isnan(sums[i][j]); };
    if (!__syncthreads_or(++multiplied % 4 != 0 || (marked & those_where(may_change)))) return;
  }
}

template <class Loader>
__device__ __forceinline__ void multiply_exactly(Loader a, Loader b, int depth, Panel (&panels)[2],
                                                 Sums& sums) {
  const auto same = [](float x) { return x; };
  a.fetch(depth), b.fetch(depth);
  while (depth > 0) {
    a.deliver(panels[0], same), b.deliver(panels[1], same);
    depth -= RepairShape::kDepth;
    if (depth > 0) a.fetch(depth), b.fetch(depth);
    __syncthreads();
    simt::multiply_panels<RepairShape>(panels[0], panels[1], down(), across(), sums);
    __syncthreads();
  }
}

template <int kWidth>
__global__ void __launch_bounds__(RepairShape::kThreads)
    repair(const __grid_constant__ RepairArguments args) {
  __shared__ Panel panels[2];
  using Loader = simt::PanelLoader<float, RepairShape, kSide, kWidth>;
  const Output& c = args.c;
  wait_for_previous_grid();
  let_next_grid_start();
  // The flag can be raised for nothing, so the bits must not depend on it. These scales can turn an
  // unmarked total into NaN.
  if (!*args.needed && c.scale != 0 && isfinite(c.scale)) return;

  for (int tile = blockIdx.x; tile < args.tiles; tile += gridDim.x) {
    int outer = tile;
    const int left = kSide * args.tile_columns.take(outer);
    const int top = kSide * args.tile_rows.take(outer);
    const int inner = args.inner.take(outer);
    int columns[kEach];  // The last row and column stand in for any past the edge.
#pragma unroll
    for (int j = 0; j < kEach; ++j)
      columns[j] = min(left + simt::line_of<RepairShape, kSide>(across(), j), c.n - 1);
    const auto row_in = [&](const RowMajor& matrix, int i) {
      const int row = min(top + simt::line_of<RepairShape, kSide>(down(), i), c.m - 1);
      return reinterpret_cast<float*>(row_of(matrix, outer, inner, row));
    };
    const auto loader = [&](const simt::Operand& x, int first, int lines) {
      return Loader(x, outer * x.outer_stride + inner * x.inner_stride + first * x.line_stride,
                    min(lines - first, kSide));
    };

    if (c.upper_only && left < top) continue;
    const uint64_t marked = those_where([&](int i, int j) {
      const bool inside = top + simt::line_of<RepairShape, kSide>(down(), i) < c.m &&
                          left + simt::line_of<RepairShape, kSide>(across(), j) < c.n;
      return isnan(row_in(c, i)[columns[j]]) & inside;
    });
    if (!__syncthreads_or(marked != 0)) continue;

    Sums sums = {};
    classify(loader(args.a, top, c.m), loader(args.b, left, c.n), args.k, marked, panels, sums);
    // What is still finite had values or sums too large for the terms.
    const uint64_t finite = those_where([&](int i, int j) { return isfinite(sums[i][j]); });
    if (__syncthreads_or((marked & finite) != 0)) {
#pragma unroll
      for (int i = 0; i < kEach * kEach; ++i) {
        if (finite >> i & 1) sums[i / kEach][i % kEach] = 0;
      }
      multiply_exactly(loader(args.a, top, c.m), loader(args.b, left, c.n), args.k, panels, sums);
    }

    float results[kEach * kEach];
#pragma unroll
    for (int j = 0; j < kEach; ++j) {
      const float bias = bias_at(c, columns[j]);
#pragma unroll
      for (int i = 0; i < kEach; ++i) results[i * kEach + j] = sums[i][j] + bias;
    }
    activate_and_scale(c, results);
    if (c.residual.address) {
#pragma unroll
      for (int i = 0; i < kEach * kEach; ++i)
        results[i] += row_in(c.residual, i / kEach)[columns[i % kEach]];
    }
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      float* const row = row_in(c, i);
#pragma unroll
      for (int j = 0; j < kEach; ++j) {
        if (marked >> (i * kEach + j) & 1) row[columns[j]] = results[i * kEach + j];
      }
    }
  }
}

}  // namespace

cudaError_t launch_repair(const MatmulProblem& p, const Output& c, const bool* needed,
                          int multiprocessors, cudaStream_t stream) {
  const int64_t rows = ceil_div(p.m, kSide), columns = ceil_div(p.n, kSide);
  const int tiles = static_cast<int>(rows * columns * p.products());
  const RepairArguments args{simt::operand_of(p.a, false),
                             simt::operand_of(p.b, true),
                             c,
                             static_cast<int>(p.k),
                             tiles,
                             Divisor(columns),
                             Divisor(rows),
                             Divisor(p.inner),
                             needed};
  const auto kernel = simt::has_whole_runs(p) ? repair<simt::kRun> : repair<1>;
  const auto blocks = static_cast<unsigned>(std::min(tiles, multiprocessors));
  return launch_overlapped(reinterpret_cast<const void*>(kernel), {blocks, RepairShape::kThreads},
                           &args, stream);
}

}  // namespace gpukern::cuda::hopper
