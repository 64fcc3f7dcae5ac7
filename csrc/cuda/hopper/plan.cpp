#include "cuda/hopper/plan.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/contract/matmul_key.h"
#include "core/contract/recent_values.h"
#include "cuda/hopper/cost_model.h"
#include "cuda/hopper/passes.h"
#include "cuda/workspaces.h"

namespace gpukern::cuda::hopper {
namespace {

// Rows and columns of tiles.
constexpr std::pair<int, int> kClusterShapes[] = {{1, 1}, {2, 1}, {1, 2}, {3, 1}, {1, 3},
                                                  {4, 1}, {2, 2}, {1, 4}, {4, 2}, {2, 4}};

// Calls `visit(width)` for the widths that cut c into the fewest tiles, into whole clusters of
// them, or into as many as one wave holds.
template <class Visit>
void for_each_width(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& seen,
                    Visit visit) {
  if (!kernel.transposed) return visit(kernel.n);
  const int64_t fewest = ceil_div(seen.n, kernel.n);
  const int64_t rows = ceil_div(seen.m, kernel.m) * seen.products();
  const int64_t in_wave = gpu.multiprocessors / rows;
  const int64_t in_clusters = usable_multiprocessors(gpu, kMaxCluster) / rows;
  const int step = std::min(width_step_of(kernel.math), kernel.n);
  uint32_t visited = 0;
  for (int64_t columns : {fewest, round_up(fewest, 2), round_up(fewest, 4), in_wave, in_wave / 2,
                          in_clusters / 2 * 2, in_clusters / 4 * 4, in_clusters / 4 * 2}) {
    const auto steps = int(ceil_div(seen.n, std::max(columns, fewest) * step));
    if (steps * step < least_width_of(kernel.math, kernel.n) && columns != fewest) continue;
    if (!(std::exchange(visited, visited | 1 << steps) >> steps & 1))
      visit(std::max(steps * step, least_width_of(kernel.math, kernel.n)));
  }
}

// Calls `visit(slices)` for the counts that fill one wave, or that fill a few much better.
template <class Visit>
void for_each_slicing(float blocks, float usable, float steps, Visit visit) {
  const int in_one_wave = int(std::min(usable / blocks, steps / 3));
  if (in_one_wave >= 3) return visit(in_one_wave);  // a cluster does better for two

  constexpr int kMostWaves = 4;
  constexpr float kLeastSteps = 10, kGain = 0.9f;
  float span = usable >= 2 * blocks ? 0.5f : std::ceil(blocks / usable);  // in whole tiles' times
  for (int waves = 2; waves <= kMostWaves; ++waves) {
    const int slices = int(float(waves) * usable / blocks);
    if (slices < 2 || steps < kLeastSteps * float(slices)) continue;
    if (float(waves) > kGain * span * float(slices)) continue;
    span = float(waves) / float(slices);
    visit(slices);
  }
}

// Calls `visit(plan)` for the ways to divide the tiles and k between blocks.
template <class Visit>
void for_each_division(const Gpu& gpu, const GemmKernel& kernel, const CostModel& model,
                       Visit visit) {
  const int largest = largest_cluster(gpu);
  for (const auto& [rows, columns] : kClusterShapes) {
    const int neighbours = rows * columns;
    if (neighbours > largest) continue;
    Plan plan{kernel.n, rows, columns};
    const float blocks = model.blocks(plan);
    // A cluster takes some steps to repay its start, and few of its blocks may lack a tile.
    if (neighbours > 1 && (model.steps <= float(neighbours) || 0.85f * blocks > model.tiles)) {
      continue;
    }
    visit(plan);
    if (model.keeps_k_whole) continue;

    // A cluster splits k only to fill idle multiprocessors.
    for (int parts : {2, 3, 4, 8}) {
      const int cluster = neighbours * parts;
      if (cluster > largest || blocks * parts > usable_multiprocessors(gpu, cluster)) break;
      if (model.steps < 2 * parts || (model.exact && !adds_integers(kernel.math, kernel.n))) break;
      if (parts == 8 && kernel.consumer_warps() > 8) break;       // the sums might not fit
      if (cluster != 6) visit({kernel.n, rows, columns, parts});  // six divides groups worst
    }
    for_each_slicing(blocks, float(usable_multiprocessors(gpu, neighbours)), model.steps,
                     [&](int slices) { plan.slices = slices, visit(plan); });
    if (model.oversized)
      break;  // planning takes the host's time, and this kernel will not be chosen
  }
}

// Calls `visit(plan)` for the ways in which its blocks may share multiprocessors.
template <class Visit>
void for_each_sharing(const Gpu& gpu, const GemmKernel& kernel, const CostModel& model, Plan plan,
                      Visit visit) {
  const float each = model.blocks(plan) / float(usable_multiprocessors(gpu, plan.cluster()));
  // Large clusters cannot count on a second place in every multiprocessor.
  const bool alone = kernel.blocks_per_multiprocessor == 1 || (each > 1 && plan.cluster() > 2);
  if (alone) return visit(plan);
  if (each > 1) plan.blocks_per_multiprocessor = 2;
  visit(plan);
  if (each > 2 && kernel.blocks_per_multiprocessor > 2) {
    plan.blocks_per_multiprocessor = kernel.blocks_per_multiprocessor;
    visit(plan);
  } else if (each <= 1 && plan.slices == 1 && model.steps <= kShortRunSteps * plan.cluster_k) {
    if (kernel.rewrites) return;  // what follows is a pass, which needs no shared memory
    plan.leaves_room = true;
    visit(plan);
  }
}

template <class Visit>
void for_each_plan(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p, Visit visit) {
  const MatmulProblem seen = as_seen_by(kernel, p);
  for_each_width(gpu, kernel, seen, [&](int width) {
    const GemmKernel narrowed = kernel.at_width(width);
    const CostModel model(gpu, narrowed, seen);
    for_each_division(gpu, narrowed, model, [&](const Plan& division) {
      // More would put a node that allocates in a caller's graph, which then cannot be cloned.
      if (slice_bytes(p, division) > kMostKeptBytes) return;
      for_each_sharing(gpu, narrowed, model, division, [&](Plan plan) {
        plan.seconds = model.seconds(plan);
        visit(plan);
      });
    });
  });
}

}  // namespace

MatmulProblem as_seen_by(const GemmKernel& kernel, MatmulProblem p) {
  if (!kernel.transposed) return p;
  std::swap(p.m, p.n), std::swap(p.a, p.b), std::swap(p.a_scales, p.b_scales);
  p.upper_only = false;
  for (Matrix* x : {&p.a, &p.b, &p.c}) std::swap(x->row_stride, x->col_stride);
  return p;
}

std::vector<Plan> list_plans(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p) {
  std::vector<Plan> plans;
  for_each_plan(gpu, kernel, p, [&plans](const Plan& plan) { plans.push_back(plan); });
  return plans;
}

Plan quickest_plan(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p) {
  Plan best;
  for_each_plan(gpu, kernel, p, [&best](const Plan& plan) {
    if (best.width == 0 || plan.seconds < best.seconds) best = plan;
  });
  return best;
}

Plan choose_plan(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p) {
  thread_local RecentValues<ProblemKey, Plan> recent;
  Plan& plan = recent[key_of(p, kernel.function, 2 * gpu.ordinal + kernel.rewrites)];
  if (plan.width == 0) plan = quickest_plan(gpu, kernel, p);
  return plan;
}

size_t slice_bytes(const MatmulProblem& p, const Plan& plan) {
  if (plan.slices == 1) return 0;
  return size_t(plan.slices * p.products() * p.m * round_up(p.n, 4)) * sizeof(float);
}

}  // namespace gpukern::cuda::hopper
