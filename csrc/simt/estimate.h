// The cost model of every kernel over simt::Product, and the table entry that uses it. Host code.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/contract/kernel_table.h"
#include "core/contract/matmul_cost.h"
#include "simt/plan.h"

namespace gpukern::simt {

struct Machine {
  int units;
  double clock_hz;
  double bytes_per_s;  // that a plain copy reaches
  double launch_s;     // what the shortest kernel adds to a stream
  // Multiply-adds that one unit starts in a clock.
  int f16_lanes, f32_lanes, f64_lanes;
  bool lanes_known;  // or else guessed, and good for ranking only
  int shared_bytes;  // of one unit
  Tile large_fma_tile = shape_of(FmaTile::large);

  // Of a launch. Neither its busy clocks nor memory's time hides the other completely.
  double seconds(double clocks, double memory_s) const {
    const double busy_s = clocks / clock_hz;
    return launch_s + std::max(busy_s, memory_s) + 0.25 * std::min(busy_s, memory_s);
  }
  int lanes(DType type) const {
    return type == DType::f64 ? f64_lanes : type == DType::f32 ? f32_lanes : f16_lanes;
  }
};

struct Estimate {
  Split split;
  double seconds;
};

// Costs run on every call. Dimensions fit in 31 bits, and 32-bit division is the quicker.
inline double count_pieces(int64_t length, int piece) {
  return static_cast<uint32_t>(length + piece - 1) / static_cast<uint32_t>(piece);
}

inline double count_tiles(const MatmulProblem& p, Tile tile) {
  return count_pieces(p.m, tile.m) * count_pieces(p.n, tile.n) * double(p.products());
}

inline const char* refuse_large_grid(const MatmulProblem& p, Tile tile) {
  if (double(p.m * p.n) * double(p.products()) <= double(kMaxBlocks)) return nullptr;
  return count_tiles(p, tile) > double(kMaxBlocks) ? "it has too many tiles for one launch"
                                                   : nullptr;
}

// For a kernel that scales an 8-bit product only once it has all the sums.
inline const char* refuse_whole_sums(const MatmulProblem& p) {
  if (p.a_scales.vary_along_k() || p.b_scales.vary_along_k())
    return "its scales cannot change along k";
  const bool overflows = p.dtype == DType::i8 && !p.is_exact() && p.k >= 1 << 17;
  return overflows ? "its int32 sums could overflow" : nullptr;
}

// The faster of the whole depth in each block, and of as many slices as fill the device. The
// workspace is thus at most one tile for each resident block. A block that takes several `matrices`
// takes their whole depth.
inline Estimate estimate(const MatmulProblem& p, Tile tile, const BlockModel& model,
                         const Machine& machine, int matrices = 1) {
  double tiles = std::ceil(count_tiles(p, tile) / matrices);
  if (p.upper_only && matrices == 1) {
    const TileGrid grid = tiles_of(p, tile.m, tile.n);
    tiles = double(grid.down * grid.across) * double(p.products());
  }
  const double memory_s = bytes_moved(p) / machine.bytes_per_s;
  // Lines past the matrices' edges are multiplied, but not loaded.
  const double fill =
      double(std::min<int64_t>(p.m, tile.m) + std::min<int64_t>(p.n, tile.n)) / (tile.m + tile.n);
  const double step_shared = std::max(model.step_shared * (0.3 + 0.7 * fill), model.step_least);
  const auto seconds = [&](double blocks, int64_t depth) {
    const double steps = count_pieces(depth, tile.k);
    const double per_unit = count_pieces(int64_t(blocks), machine.units);
    const double waves = count_pieces(int64_t(per_unit), model.resident);
    const double latency = waves * (model.start_alone + steps * model.step_alone);
    const double work = per_unit * (model.start_shared + steps * step_shared);
    return machine.seconds(std::max(latency, work), memory_s);
  };

  Estimate best = {{}, seconds(tiles, p.k)};
  const double second_launch_s = 1.95 * machine.launch_s;
  if (p.reproducible || p.is_exact() || matrices > 1 ||
      2 * tiles > machine.units * model.resident ||
      best.seconds < machine.launch_s + second_launch_s + memory_s)
    return best;
  for (int per_unit = 1; per_unit <= model.resident; per_unit *= 2) {
    const Split split = split_depth(p.k, tile.k, int64_t(machine.units * per_unit / tiles));
    if (split.slices == 1) continue;
    const double split_s = seconds(tiles * split.slices, split.depth) + second_launch_s +
                           1.25 * double(workspace_bytes(p, split)) / machine.bytes_per_s;
    if (split_s < best.seconds) best = {split, split_s};
  }
  return best;
}

// The entry for a kernel over simt::Product. `estimate(p)` returns an Estimate, and
// `launch(queue, p, split, workspace)` enqueues.
template <class MakeEstimate, class Launch>
MatmulKernel product_kernel(std::string name, DTypeSet dtypes, Tile tile, MakeEstimate estimate,
                            Launch launch) {
  MatmulKernel kernel;
  kernel.name = std::move(name);
  kernel.dtypes = dtypes;
  kernel.tile = tile;
  kernel.fuses = {kAllActivations, /*residual=*/true, /*residual_in_place=*/true};
  kernel.fuses.narrow_bias = true;
  kernel.commutes = true;
  kernel.refusal = [tile](const MatmulProblem& p) { return refuse_large_grid(p, tile); };
  kernel.cost = [estimate](const MatmulProblem& p) { return estimate(p).seconds; };
  kernel.workspace = [estimate](const MatmulProblem& p) {
    return workspace_bytes(p, estimate(p).split);
  };
  kernel.launch = [estimate, launch](Queue& queue, const MatmulProblem& p, Address workspace) {
    launch(queue, p, estimate(p).split, workspace);
  };
  return kernel;
}

}  // namespace gpukern::simt
