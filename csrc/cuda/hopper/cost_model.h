// Estimates a launch's time from its tiles, waves, lines and bytes.
#pragma once

#include "cuda/hopper/costs.h"
#include "cuda/hopper/plan.h"

namespace gpukern::cuda::hopper {

class CostModel {
 public:
  // `kernel` has the plans' width, and `seen` comes from `as_seen_by`.
  CostModel(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& seen,
            const Costs& costs = kFittedCosts);

  float blocks(const Plan& plan) const;  // if each took a single tile, or part of one
  double seconds(const Plan& plan) const;

  float tiles, steps;
  bool keeps_k_whole, exact;
  bool oversized;  // a smaller tile would cover as much

 private:
  // One operand's lines in one step of one tile, and the clocks that they take.
  struct Fetch {
    float lines, tma, writing, l2;
    float lines_cut_short;  // in the last step
    bool aligned, narrow, k_major;
    bool shared;  // by the whole batch
  };

  // How a plan's blocks fill the card.
  struct Load {
    float cluster_rows, cluster_columns;
    float waves;
    float together;         // blocks on each busy multiprocessor
    float in_wave;          // blocks
    float last_share;       // of all the blocks, those in the last wave
    float busy, mean_busy;  // shares of the card, in the first wave and over all
    float unevenness;  // the share more that a group of multiprocessors may get, in whole clusters
    bool leaves_half_idle;
    float steps_held;            // by the ring
    float a_fetched, b_fetched;  // shares of the steps; the others find the operand still there
  };

  Fetch fetch_of(const Matrix& x, bool k_major, int64_t extent, int tile_extent, int64_t k) const;
  bool folds(const Plan& plan) const;
  Load load_of(const Plan& plan) const;
  float l2_clocks(const Plan& plan, const Load& load) const;
  float tensor_clocks() const;
  float shortest_step() const;
  float step_clocks(const Plan& plan, const Load& load) const;
  float tile_clocks(const Plan& plan, const Load& load) const;
  float memory_clocks(const Plan& plan, const Load& load) const;
  float once_clocks(const Plan& plan, const Load& load) const;

  const Gpu& gpu_;
  const GemmKernel kernel_;
  const Costs& costs_;
  Fetch a_, b_;
  float rows_, columns_, products_;  // of tiles
  float reads_per_line_;  // by one block in one step; above 1 where b's rows share lines of L2
  float results_, tile_results_, tile_warps_;
  float finishing_;                   // clocks that the epilogue adds for each result
  float read_clocks_, write_clocks_;  // at memory's nominal rate
  float write_waste_;                 // a share more
  bool upper_only_, b_is_larger_, float_results_, aligned_results_, splits_sectors_;
};

}  // namespace gpukern::cuda::hopper
