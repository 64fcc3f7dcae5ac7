#include "cuda/hopper/cost_model.h"

#include <algorithm>
#include <cmath>

#include "core/contract/matmul_cost.h"

namespace gpukern::cuda::hopper {
namespace {

constexpr float kTermProducts = 6;
constexpr float kSmoothActivationClocks = 0.15f, kResidualClocks = 0.13f;  // for each result
// A warpgroup waits for each part of a step of bytes, and then adds it up.
constexpr float kPartClocks = 150, kAddingShare = 0.3f;
constexpr float kShortestWidenedStep = 200, kWideningClocks = 700;
constexpr float kGroups = 8;  // of multiprocessors, each with its own path to L2

// A little over the longest, since limits that are close hold each other up.
template <class... Clocks>
float slowest_of(Clocks... clocks) {
  const auto square = [](double x) { return x * x; };
  return float(std::sqrt(std::sqrt(std::sqrt((square(square(square(clocks))) + ...)))));
}

// Exact for whole numbers from 1 to 2^23, and far quicker than 64-bit division.
float ceil_of(float x, float y) { return float(int64_t((x - 1) / y) + 1); }

}  // namespace

CostModel::CostModel(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& seen,
                     const Costs& costs)
    : gpu_(gpu), kernel_(kernel), costs_(costs), products_(float(seen.products())) {
  const float m = float(seen.m), n = float(seen.n), overlap = float(overlap_of(kernel, seen));
  rows_ = ceil_of(m, float(kernel.m)), columns_ = ceil_of(n - overlap, float(kernel.n) - overlap);
  tiles = rows_ * columns_ * products_;
  steps = float(steps_of(kernel, seen));
  keeps_k_whole = seen.reproducible, exact = seen.is_exact(), upper_only_ = seen.upper_only;
  oversized = seen.m <= kernel.m - kPanel || (kernel.n > kPanel && 2 * seen.n <= kernel.n);
  results_ = products_ * m * n;
  tile_results_ = std::min(m, float(kernel.m)) * std::min(n, float(kernel.n));
  tile_warps_ = ceil_of(std::min(m, float(kernel.m)), kWarpRows);

  const int result_bytes = size_of(seen.out_dtype);
  const double clocks_per_byte = gpu.clock_hz / gpu.memory_bytes_per_s;
  write_clocks_ = float(results_ * result_bytes * clocks_per_byte);
  read_clocks_ = float(bytes_moved(seen) * clocks_per_byte) - write_clocks_;
  b_is_larger_ = n > m;
  const int64_t row_ends = (kernel.transposed ? seen.m : seen.n) * result_bytes | seen.c.pitch();
  float_results_ = result_bytes == 4, aligned_results_ = row_ends % 16 == 0;
  splits_sectors_ = row_ends % 32 != 0 && overlap == 0;
  const float split_rows = kernel.transposed ? costs.transposed_split_rows : costs.split_rows;
  const float waste = splits_sectors_ ? split_rows : row_ends % 128 ? costs.straddling_rows : 0;
  write_waste_ = waste * write_clocks_ / (write_clocks_ + costs.cached_writing);
  const Epilogue& epilogue = seen.epilogue;
  finishing_ = (epilogue.activation > Activation::relu ? kSmoothActivationClocks : 0) +
               (epilogue.residual.address ? kResidualClocks : 0);

  a_ = fetch_of(seen.a, !seen.a.column_major(), seen.m, kernel.m, seen.k);
  b_ = fetch_of(seen.b, seen.b.column_major(), seen.n, kernel.n, seen.k);
  reads_per_line_ = std::max(1.0f, kStepBytes / float(seen.b.pitch()));
}

CostModel::Fetch CostModel::fetch_of(const Matrix& x, bool k_major, int64_t extent, int tile_extent,
                                     int64_t k) const {
  const float count = ceil_of(float(extent), float(tile_extent));
  const float needed = float(std::min<int64_t>(extent, tile_extent));
  const int panel = kernel_.math == Math::weights ? kPanel : kStepBytes / x.element.bytes;
  const float panels = ceil_of(needed, float(panel));
  const int stages = kernel_.math != Math::terms ? 1 : panel == kPanel ? kTerms : 2;
  const float lines = (k_major ? needed : panels * float(panel)) * float(stages);
  const int line_length = k_major ? panel : std::min(tile_extent, panel);

  // The share of the lines that reach past the matrix's edge.
  const bool edge_moves_inside = count > 1 && overlaps_edges(int64_t(steps));
  float ragged = 0;
  if (!edge_moves_inside && k_major) ragged = 1 - float(extent) / (count * needed);
  if (!edge_moves_inside && !k_major && extent % line_length) {
    ragged = 1 / (panels * std::max(count / 4, 1.0f));
  }

  const int64_t starts = x.pitch() | (!k_major && count > 1 ? x.element.bytes * tile_extent : 0);
  const auto by_alignment = [&](float aligned, float straddling, float split) {
    return lines * (starts % 128 == 0 ? aligned : starts % 32 == 0 ? straddling : split);
  };
  const Costs& c = costs_;
  const float used = std::min(float(k_major ? k : extent), float(line_length)) / float(panel);
  return {lines,
          by_alignment(c.aligned_tma, c.straddling_tma, c.split_tma) * (1 + c.ragged * ragged),
          by_alignment(c.aligned_write, c.aligned_write, c.split_write) * line_length / panel,
          by_alignment(c.aligned_l2, c.straddling_l2, c.split_l2) * (used + c.short_line) /
              (1 + c.short_line),
          k_major && k % panel ? lines : 0,
          starts % 128 == 0,
          !k_major && panels == 1 && count > 1,
          k_major,
          is_shared(x)};
}

bool CostModel::folds(const Plan& plan) const {
  return upper_only_ && kernel_.m * plan.cluster_m == kernel_.n * plan.cluster_n &&
         rows_ > float(plan.cluster_m);
}

float CostModel::blocks(const Plan& plan) const {
  const float rows = ceil_of(rows_, float(plan.cluster_m));
  const float clusters =
      folds(plan) ? ceil_of(rows, 2) * (rows + 1) : rows * ceil_of(columns_, float(plan.cluster_n));
  return clusters * products_ * float(plan.cluster() * plan.slices);
}

CostModel::Load CostModel::load_of(const Plan& plan) const {
  const float blocks = this->blocks(plan), card = float(gpu_.multiprocessors);
  const float usable = float(usable_multiprocessors(gpu_, plan.cluster()));
  const float each = ceil_of(blocks, usable);
  const float waves = ceil_of(each, float(plan.blocks_per_multiprocessor));
  const float rows = ceil_of(rows_, float(plan.cluster_m));
  const float columns = ceil_of(columns_, float(plan.cluster_n));
  const bool stores_box = kernel_.transposed && !float_results_;
  const float steps_held =
      float(stages_that_fit(gpu_, kernel_, plan, stores_box ? box_bytes(kernel_.n) : kChunkBytes)) /
      float(stages_per_step(kernel_.math));
  const auto fetched = [&](const Fetch& x, float count) {  // see `keep_shared_operand`
    const bool kept = x.shared && count == 1 && plan.slices == 1 && steps <= steps_held;
    return kept ? std::min(steps_held / (steps * waves), 1.0f) : 1;
  };
  return {rows,
          columns,
          waves,
          each / waves,
          blocks / waves,
          1 - (waves - 1) * usable * float(plan.blocks_per_multiprocessor) / blocks,
          std::min(blocks, usable) / card,
          blocks / (each * card),
          std::clamp(card - blocks, 0.0f, kGroups * float(plan.cluster() - 1)) / blocks,
          2 * blocks <= usable && !kernel_.rewrites,
          steps_held,
          fetched(a_, rows),
          fetched(b_, columns)};
}

// Blocks that ask for the same line at about the same time cost L2 less, even with no multicast.
float CostModel::l2_clocks(const Plan& plan, const Load& load) const {
  const float b_readers = std::min({rows_, load.in_wave, float(kBandHeight / kernel_.m)});
  const float a_readers = std::min(columns_, load.in_wave / b_readers);
  const auto requests = [&](int sharers, float readers) {
    if (sharers > 1) return 1 / float(sharers);
    const float least = plan.cluster() > 1 ? costs_.merged_in_clusters : costs_.merged;
    return least + (1 - least) * costs_.merging_readers / (costs_.merging_readers + readers - 1);
  };
  // Without clusters, neighbouring multiprocessors take tiles of one column.
  const float pairing = plan.cluster() == 1 && rows_ > 1 ? costs_.paired : 1;
  return load.in_wave / float(gpu_.multiprocessors) * (1 + costs_.uneven_l2 * load.unevenness) *
         (a_.l2 * load.a_fetched * requests(plan.cluster_n, a_readers) +
          b_.l2 * load.b_fetched * pairing * requests(plan.cluster_m, b_readers));
}

// Of a warpgroup's step. An instruction that takes a from registers has a floor, however narrow.
float CostModel::tensor_clocks() const {
  const Costs& c = costs_;
  const float plain =
      float(kPanel * kernel_.n * kPanel) / float(gpu_.lanes.tensor_f16) * c.multiplying;
  if (!takes_fragments(kernel_.math, kernel_.transposed)) return plain;
  if (kernel_.math == Math::tf32) return plain + c.feeding_tf32;
  if (kernel_.math == Math::weights) return slowest_of(kShortestWidenedStep, plain + c.feeding);
  const float fed = plain + c.feeding + (a_.k_major ? 0 : c.turning);
  return kTermProducts * slowest_of(c.shortest_fed_step, fed);
}

// A warpgroup's own chain of waits, loads and instructions.
float CostModel::shortest_step() const {
  const Costs& c = costs_;
  if (kernel_.math == Math::terms) return c.splitting_step + tensor_clocks();
  if (kernel_.math == Math::bytes) {
    return (1 + kAddingShare) * tensor_clocks() +
           kPartClocks * float(kernel_.n / part_width_of(kernel_.n));
  }
  if (kernel_.math == Math::weights) return kWideningClocks;
  if (!kernel_.transposed) return c.shortest_step;
  return kernel_.math == Math::half ? c.shortest_transposed_step
                                    : c.loading_step + c.loading_column * float(kernel_.n);
}

float CostModel::step_clocks(const Plan& plan, const Load& load) const {
  const Costs& c = costs_;
  const float a_share = load.a_fetched / float(plan.cluster_n);
  const float b_share = load.b_fetched / float(plan.cluster_m);
  const bool multicasts = plan.cluster_m * plan.cluster_n > 1;
  float together = load.together;
  if (plan.leaves_room && !load.leaves_half_idle) {
    together += (load.busy < 0.9f ? c.crowding : 0) + (plan.cluster() > 2 ? c.cluster_crowding : 0);
  }

  const bool splits = kernel_.math == Math::terms;
  const float products = splits ? kTermProducts : 1, warpgroups = float(kernel_.m / kPanel);
  const float multiplying = warpgroups * tensor_clocks() * (1 + c.power_limit * load.mean_busy);
  const float shared_memory =
      c.operand_read * warpgroups * (kPanel * (splits ? 2 : 1) + products * float(kernel_.n)) +
      a_.writing * load.a_fetched + b_.writing * load.b_fetched;
  const float tma = a_.tma * a_share + b_.tma * b_share;
  const float l2 = l2_clocks(plan, load);
  const float queueing =
      c.hot_line * reads_per_line_ * (1 + c.lone_panel / (steps * columns_)) *
      std::min(load.cluster_rows * (b_.shared ? products_ : 1), load.in_wave * b_share);
  const float latency =
      (c.load_latency + (multicasts ? c.multicast_latency : 0)) / (load.steps_held - 1);

  const float step = slowest_of(together * multiplying, together * shared_memory, together * tma,
                                l2, together * queueing, latency, shortest_step());
  return step * (plan.cluster_m > 1 && plan.cluster_n > 1 ? 1 + c.square_cluster : 1) +
         c.l2_wait * l2 +
         c.line_power * together * load.mean_busy * (a_.lines * a_share + b_.lines * b_share);
}

float CostModel::tile_clocks(const Plan& plan, const Load& load) const {
  const Costs& c = costs_;
  float tile = c.tile + c.tile_line * load.together *
                            (a_.lines_cut_short * load.a_fetched / float(plan.cluster_n) +
                             b_.lines_cut_short * load.b_fetched / float(plan.cluster_m));
  float result = kernel_.transposed ? c.transposed_result : c.result;
  if (plan.slices > 1 || float_results_) result *= c.float_result;
  if (splits_sectors_) result += c.split_result;
  if (kernel_.transposed) {
    tile += c.transposed_tile;
    if (plan.slices > 1 || float_results_) tile += c.transposed_float_row * float(kernel_.n);
    if (plan.slices == 1 && !aligned_results_) result += c.transposed_unaligned_result;
  } else if (plan.slices == 1 && !aligned_results_) {
    tile += c.unaligned_tile + c.unaligned_warp * tile_warps_ * load.together;
    result += c.unaligned_result;
  }
  if (plan.slices == 1) {
    // A lone warpgroup hides none of its own latencies. Blocks that share a multiprocessor finish
    // one's tile while they multiply another's.
    result += finishing_ * (load.together > 1 ? 0.7f : kernel_.m == kPanel ? 2.2f : 1);
  }
  return tile + result * tile_results_ * load.together;
}

float CostModel::memory_clocks(const Plan& plan, const Load& load) const {
  const Costs& c = costs_;
  const Fetch& larger = b_is_larger_ ? b_ : a_;
  const float readers = b_is_larger_ ? load.cluster_rows : load.cluster_columns;
  const float neighbours = float(plan.cluster_m * plan.cluster_n);
  float waste = (larger.k_major ? c.lines_out_of_step : c.panels_out_of_step) / neighbours +
                c.read_in_parts * float(std::min(plan.cluster_k * plan.slices - 1, 2)) +
                c.read_unevenly * load.unevenness;
  if (readers > 1) waste += c.second_reader + (plan.cluster() > 1 ? c.readers_apart : 0);
  if (readers > 2) waste += c.third_reader;
  if (!larger.aligned) waste += c.read_unaligned;
  if (larger.narrow) waste += c.read_narrow;
  if (plan.leaves_room && !load.leaves_half_idle && plan.cluster() > 2) waste += c.read_crowded;
  return c.reading * read_clocks_ * (1 + waste) + c.writing * write_clocks_ * (1 + write_waste_);
}

float CostModel::once_clocks(const Plan& plan, const Load& load) const {
  const Costs& c = costs_;
  float clocks = c.launch + c.full_card * load.busy + c.first_line * (a_.lines + b_.lines) +
                 c.last_result * tile_results_;
  if (plan.cluster_m * plan.cluster_n > 1) clocks += c.cluster_start * load.busy;
  if (!plan.leaves_room && !load.leaves_half_idle) {
    clocks += c.late_start + c.cluster_wait * float(plan.cluster());
  }
  if (plan.cluster_k > 1) {
    const float warps = ceil_of(tile_warps_, float(plan.cluster_k)) * float(plan.cluster_k);
    clocks += c.cluster_sum + c.cluster_partial * warps * kWarpRows * float(kernel_.n);
    if (kernel_.transposed) clocks += c.transposed_cluster_sum;
  }
  if (plan.slices > 1) {
    clocks += c.slice_sum + (c.slice + c.slice_partial * results_) * float(plan.slices);
  }
  return clocks;
}

double CostModel::seconds(const Plan& plan) const {
  const Load load = load_of(plan);
  const float steps_each = ceil_of(steps, float(plan.cluster_k * plan.slices));
  const float wave = steps_each * step_clocks(plan, load) + tile_clocks(plan, load);
  const float memory = memory_clocks(plan, load);
  // A last wave of few blocks cannot keep memory busy, nor borrow from the waves before it.
  const float working = slowest_of((load.waves - 1) * wave, (1 - load.last_share) * memory) +
                        slowest_of(wave, load.last_share * memory);
  const bool tallest = kernel_.transposed && kernel_.math == Math::half && kernel_.n > 128;
  return (tallest ? costs_.tallest : 1) * (once_clocks(plan, load) + working) / gpu_.clock_hz;
}

}  // namespace gpukern::cuda::hopper
