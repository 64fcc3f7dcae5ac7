// A producer: one warp that keeps one operand's part of every stage full. A step of a small tile
// takes under 200 clocks, so a and b have a producer each, and its loop is kept short.
#pragma once

#include "cuda/hopper/pipeline.cuh"

namespace gpukern::cuda::hopper {

enum class Side { a, b };

template <class S, Side kSide>
struct Producer {
  static constexpr bool kIsA = kSide == Side::a;
  static constexpr bool kInHalves = kIsA && S::kMath == Math::terms;
  static constexpr int kBoxLength =
      kIsA && is_float32(S::kMath) && takes_fragments(S::kMath, S::kTransposed) ? kFloatPanel
                                                                                : kPanel;
  static constexpr int kBoxBytes = kBoxLength * kStepBytes;
  static constexpr int kMostBoxes = S::kMath > Math::terms ? 1
                                    : kIsA                 ? S::kM / kBoxLength
                                    : S::kTransposed       ? 1
                                                           : ceil_div(S::kN, kBoxLength);

  const GemmArguments& args;

  // The whole warp runs this, which lets the compiler keep TMA's operands in uniform registers.
  __device__ void run(Stage<S> stage) const {
    if (elect_one()) prefetch_map(operand().map);
    const Work work = find_work<S>(args, cluster_index());
    prefetch(work);
    await_set_up(args.schedule);
    wait_for_previous_grid();
    if (is_cancelled<S>(args)) return;
    if (!args.hands_over_late) let_next_grid_start();
    if (operand().sharers > 1) {
      fill_stages<true>(work, stage);
    } else {
      fill_stages<false>(work, stage);
    }
  }

 private:
  __device__ const Operand& operand() const { return kIsA ? args.a : args.b; }

  // Where the piece starts that this block fetches for those that share the operand.
  __device__ int piece() const { return kIsA ? place_in_cluster().y : place_in_cluster().x; }
  __device__ int first_box() const { return piece() * operand().piece_boxes; }
  __device__ int first_line() const {
    return min(piece() * operand().piece_lines, operand().last_line);
  }

  __device__ static bool has_part_in(int stage_k) { return !kInHalves || stage_k % kTerms < 2; }
  __device__ int k_of(int stage_k) const {
    if constexpr (kIsA && S::kMath == Math::weights) return stage_k * operand().line_bytes;
    return kInHalves ? (stage_k - stage_k / kTerms) * kFloatPanel : stage_k * S::kStepK;
  }

  // Calls `visit(box, corner)` in one lane, for each box of this block's piece at `stage_k`.
  template <class Visit>
  __device__ void for_each_box(const Work& work, int stage_k, Visit visit) const {
    if (!has_part_in(stage_k)) return;
    const Operand& x = operand();
    const int start = kIsA ? work.row : work.column, k = k_of(stage_k);
    int4 corner = {(x.k_major ? k : start) + first_box() * kBoxLength,
                   (x.k_major ? start : k) + first_line(), work.inner * x.inner_step,
                   work.outer * x.outer_step};
#pragma unroll
    for (int box = 0; box < kMostBoxes; ++box, corner.x += kBoxLength) {
      if (box > 0 && box >= x.boxes) break;
      if (elect_one()) visit(box, corner);
    }
  }

  // Starts the first steps on their way to L2. It is coherent, so the previous grid may still be
  // writing them. Prefetches of one line queue up, so the clusters that need a step take turns.
  __device__ void prefetch(const Work& work) const {
    const int turn = kIsA ? work.cluster_column : work.cluster_row;
    const int end = min(work.steps * S::kStagesPerStep, operand().prefetch_steps);
#pragma unroll 1
    for (int step = turn; step < end; step += operand().prefetch_turns) {
      for_each_box(work, work.first_step * S::kStagesPerStep + step,
                   [&](int, int4 corner) { tma_prefetch(operand().map, corner); });
    }
  }

  template <bool kMulticast>
  __device__ void fill_stages(Work work, Stage<S> stage) const {
    const Operand& x = operand();
    int3 first_sharer = place_in_cluster();
    (kIsA ? first_sharer.y : first_sharer.x) = 0;
    const uint16_t blocks = x.sharer_mask << rank_at(args.schedule, first_sharer);
    const int offset =
        (kIsA ? 0 : S::kABytes) + first_box() * kBoxBytes + first_line() * x.line_bytes;
    int item = cluster_index();
    for (;;) {
      const int end = (work.first_step + work.steps) * S::kStagesPerStep;
#pragma unroll 1
      for (int stage_k = work.first_step * S::kStagesPerStep; stage_k < end; ++stage_k) {
        stage.empty().wait(stage.parity ^ 1);  // passes at once on the first lap
        if (elect_one()) stage.full().arrive_expecting(has_part_in(stage_k) ? x.stage_bytes : 0);
        for_each_box(work, stage_k, [&](int box, int4 corner) {
          const uint32_t target = stage.a() + offset + box * kBoxBytes;
          if constexpr (kMulticast) {
            tma_multicast(target, x.map, corner, stage.full(), blocks);
          } else {
            tma_load(target, x.map, corner, stage.full());
          }
        });
        stage.advance();
      }
      item += args.schedule.clusters;
      if (item >= x.fetched_items) break;
      work = find_work<S>(args, item);
    }
    for (; item < args.schedule.items; item += args.schedule.clusters) {
#pragma unroll 1
      for (int i = 0; i < work.steps * S::kStagesPerStep; ++i, stage.advance()) {
        stage.empty().wait(stage.parity ^ 1);
        if (elect_one()) stage.full().arrive_expecting(0);
      }
    }
    if (args.hands_over_late) let_next_grid_start();
    // Reaching into a block that has ended is a fault, so outlast the partners' last releases.
    if constexpr (kMulticast) {
      for (int i = 0; i < stage.stages; ++i, stage.advance()) stage.empty().wait(stage.parity ^ 1);
    }
  }
};

}  // namespace gpukern::cuda::hopper
