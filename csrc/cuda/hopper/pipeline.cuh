// What the producers and the consumers share: a tile's shape, the order of work, a ring of stages.
#pragma once

#include "cuda/hopper/arguments.h"
#include "cuda/hopper/ptx.cuh"

namespace gpukern::cuda::hopper {

template <Math kMathOfTile, int kRows, int kColumns, bool kIsTransposed>
struct Shape {
  static constexpr Math kMath = kMathOfTile;
  static constexpr int kM = kRows, kN = kColumns;
  static constexpr bool kTransposed = kIsTransposed;
  static constexpr int kWidthStep = width_step_of(kMath);
  static constexpr int kStepK = step_k_of(kMath);
  // A step of terms has a stage for each term of b. The first two also hold a half each of a.
  static constexpr int kStagesPerStep = stages_per_step(kMath);
  static constexpr int kABytes = a_bytes_of(kMath, kM);
  static constexpr int kSums = kN / 2;  // for each consumer thread
  static constexpr int kConsumerWarps = kM / kWarpRows, kConsumers = 32 * kConsumerWarps;

  // The largest tiles need the producers' registers, which only a whole warpgroup can give up.
  static constexpr int kSumRegisters = kSums + (kMath == Math::terms   ? kSums
                                                : kMath == Math::bytes ? part_width_of(kN) / 2
                                                                       : 0);
  static constexpr bool kMovesRegisters =
      kSumRegisters * kConsumers >= (kMath == Math::int8 ? 24576 : 32768);
  static constexpr int kProducerRegisters = 40;
  static constexpr int kConsumerRegisters = kConsumers == 256 ? 232 : 152;
  static constexpr int kThreads = kConsumers + (kMovesRegisters ? 128 : 64);
  static constexpr int kBlocksPerMultiprocessor =
      kMath == Math::terms || kM + kN > 192 || (is_8bit(kMath) && kM + kN > 128 && kN < kM) ? 1
      : kM + kN > 128 || (kMath > Math::terms && kM + kN > 96)                              ? 2
                                                                                            : 4;

  __device__ static int width(const GemmArguments& args) { return kTransposed ? args.width : kN; }
  __device__ static int stage_bytes(const GemmArguments& args) {
    return stage_bytes_of(kMath, kM, width(args), kTransposed);
  }
};

// One block's share of a work item.
struct Work {
  int row, column;                  // of the tile's corner
  int cluster_row, cluster_column;  // counted in whole clusters' tiles
  int inner, outer;                 // the product
  int output_outer;                 // each slice of k has a whole batch of outputs to itself
  int first_step, steps;
};

// The blocks of a cluster that fill this block's stages: those of its row and of its column.
__device__ inline int partners(const Schedule& schedule) {
  return schedule.cluster_m + schedule.cluster_n - 1;
}

__device__ inline int rank_at(const Schedule& schedule, int3 place) {
  return (place.z * schedule.cluster_n + place.y) * schedule.cluster_m + place.x;
}

// Lanes take the partners in turn: first the block's column, then the rest of its row.
__device__ inline int partner_of_lane(const Schedule& schedule) {
  int3 place = place_in_cluster();
  const int in_row = lane_id() - schedule.cluster_m;
  if (in_row < 0) {
    place.x = lane_id();
  } else {
    place.y = in_row + (in_row >= place.y);
  }
  return lane_id() < partners(schedule) ? rank_at(schedule, place) : -1;
}

__device__ inline bool shares_k(const Schedule& schedule) { return schedule.cluster_k.value() > 1; }

// Every warp calls this once, and may use the barriers of the block and of its partners afterwards.
__device__ inline void await_set_up(const Schedule& schedule) {
  sync_block();
  if (partners(schedule) > 1) sync_cluster_relaxed();
}

// Only after `wait_for_previous_grid`.
template <class S>
__device__ bool is_cancelled(const GemmArguments& args) {
  return S::kMath == Math::int8 && args.narrow.skip_if && __ldca(args.narrow.skip_if);
}

template <class S>
__device__ Work find_work(const GemmArguments& args, int item) {
  const Schedule& schedule = args.schedule;
  Work work;
  int band = schedule.tiles.take(item);
  work.inner = schedule.inner.take(item);
  work.output_outer = item;
  work.outer = schedule.outer.take(item);
  const int slice = item;

  int column = schedule.band_tiles.take(band);
  const Divisor rows = band == schedule.last_band ? schedule.last_band_rows : schedule.band_rows;
  int row = band * schedule.band_rows.value() + rows.take(column);
  // Odd bands go back, starting with the columns of b that are still in L2.
  if (band % 2) column = schedule.columns - 1 - column;
  if (schedule.triangle) simt::unfold_triangle(schedule.triangle, row, column);

  const int3 place = place_in_cluster();
  work.cluster_row = row, work.cluster_column = column;
  work.row = min((row * schedule.cluster_m + place.x) * S::kM, schedule.last_row);
  work.column =
      min((column * schedule.cluster_n + place.y) * schedule.column_pitch, schedule.last_column);
  const int part = slice * schedule.cluster_k.value() + place.z;
  work.first_step = part * schedule.steps_per_part + min(part, schedule.longer_parts);
  work.steps = schedule.steps_per_part + (part < schedule.longer_parts);
  return work;
}

// A place in the ring. The producers' loads complete a stage's `full` barrier, and every consumer
// warp of its partners arrives at its `empty` one.
template <class S>
struct Stage {
  uint32_t shared;
  int stages, bytes;
  int index = 0, parity = 0;

  __device__ Barrier full() const { return {shared + 16 * index}; }
  __device__ Barrier empty() const { return {shared + 16 * index + 8}; }
  __device__ uint32_t a() const { return shared + kBarrierBytes + index * bytes; }
  __device__ uint32_t b() const { return a() + S::kABytes; }

  __device__ void advance() {
    if (++index == stages) index = 0, parity ^= 1;
  }
};

}  // namespace gpukern::cuda::hopper
