#include "cuda/hopper/launch.h"

#include <algorithm>
#include <cmath>

#include "cuda/hopper/passes.h"
#include "cuda/hopper/tensor_maps.h"
#include "simt/estimate.h"

namespace gpukern::cuda::hopper {
namespace {

constexpr int kLeastStages = 4;  // that keep the tensor cores busy

// Unfinished float32 sums, one batch of them for each slice.
Output output_in_workspace(const MatmulProblem& p, Address workspace) {
  Output c{};
  c.address = workspace.as<char>();
  c.m = int(p.m), c.n = int(round_up(p.n, 4));
  c.row_bytes = c.n * int64_t{sizeof(float)};
  c.inner_bytes = c.m * c.row_bytes;
  c.outer_bytes = p.inner * c.inner_bytes;
  c.dtype = DType::f32;
  c.aligned = c.plain = true;
  c.exact = p.is_exact();
  return c;
}

Schedule schedule_of(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p,
                     const Plan& plan) {
  const int overlap = overlap_of(kernel, p);
  Schedule s;
  s.column_pitch = kernel.n - overlap;
  const auto [rows, columns, triangle] =
      simt::tiles_of(overlap ? p.from(0, 0, 0, overlap) : p, kernel.m * plan.cluster_m,
                     s.column_pitch * plan.cluster_n);
  s.items = int(rows * columns * p.products() * plan.slices);
  const int resident =
      usable_multiprocessors(gpu, plan.cluster()) / plan.cluster() * plan.blocks_per_multiprocessor;
  s.clusters = plan.cluster_k > 1 ? s.items : std::clamp(resident, 1, s.items);
  s.cluster_m = plan.cluster_m, s.cluster_n = plan.cluster_n, s.cluster_k = Divisor(plan.cluster_k);
  s.tiles = Divisor(rows * columns), s.inner = Divisor(p.inner), s.outer = Divisor(p.outer);

  const int64_t band_rows = ceil_div(rows, ceil_div(triangle ? p.m / 2 : p.m, kBandHeight));
  s.last_band = int((rows - 1) / band_rows);
  s.columns = int(columns), s.triangle = int(triangle);
  s.band_tiles = Divisor(band_rows * columns);
  s.band_rows = Divisor(band_rows);
  s.last_band_rows = Divisor(rows - s.last_band * band_rows);

  const int64_t steps = steps_of(kernel, p), parts = plan.cluster_k * plan.slices;
  // A second store would add to the first one's result, and a moved tile would straddle scales.
  const bool overlaps = overlaps_edges(steps) && !(p.epilogue.residual.address == p.c.address) &&
                        !p.b_scales.vary_along_k();
  const auto last_start = [overlaps](int64_t extent, int tile_extent) {
    constexpr int kStartElements = 8;  // TMA starts a line on 16 bytes
    const int64_t inside = std::max<int64_t>(round_up(extent, kStartElements) - tile_extent, 0);
    return overlaps ? int(inside) : INT32_MAX;
  };
  s.last_row = last_start(p.m, kernel.m), s.last_column = last_start(p.n, kernel.n);
  s.steps_per_part = int(steps / parts), s.longer_parts = int(steps % parts);
  return s;
}

// The most that any block takes, over all its tiles.
int64_t steps_per_block(const Schedule& s) {
  return (s.steps_per_part + (s.longer_parts > 0)) * ceil_div(s.items, s.clusters);
}

// Memory is at its best with about this much work in flight. With more, the blocks of a wave drift
// apart, and stop reading the same pages of it at the same time.
int stages_in_flight(const Gpu& gpu, const MatmulProblem& p, const Plan& plan) {
  constexpr double kSeconds = 2.4e-6;
  const int a_line_bytes = p.a.element.bytes >= p.b.element.bytes ? kStepBytes
                           : p.a.element == DType::i4             ? kPanel / 2
                                                                  : kPanel;
  const double step_bytes = (double(p.m) * a_line_bytes + double(p.n) * kStepBytes) *
                            plan.cluster_k * plan.slices * p.products();
  return int(std::clamp<double>(std::ceil(kSeconds * gpu.memory_bytes_per_s / step_bytes),
                                kLeastStages, kMaxStages));
}

// The least that a consumer warp needs for its results.
int store_bytes_of(const GemmKernel& kernel, const GemmArguments& args) {
  if (kernel.transposed && args.store_by_tma) return box_bytes(kernel.n);
  if (kernel.transposed || args.store_by_tma) return kChunkBytes;
  return kWarpRows * shifted_row_bytes(kernel.n);
}

// Thousands of tiles that fetch one small operand would queue for its few lines of L2. So the ring
// is cut to whole tiles, and the first lap leaves that operand's steps where later tiles want them.
void keep_shared_operand(const GemmKernel& kernel, const MatmulProblem& p, const Plan& plan,
                         GemmArguments& args) {
  const Schedule& s = args.schedule;
  args.a.fetched_items = args.b.fetched_items = s.items;
  Operand* const kept = is_shared(p.b) && p.n <= s.column_pitch * plan.cluster_n ? &args.b
                        : is_shared(p.a) && p.m <= kernel.m * plan.cluster_m     ? &args.a
                                                                                 : nullptr;
  const int each = s.steps_per_part * stages_per_step(kernel.math), tiles = args.stages / each;
  if (!kept || plan.slices > 1 || s.items <= tiles * s.clusters) return;
  if (tiles * each < std::min(args.stages, kLeastStages)) return;
  args.stages = tiles * each, kept->fetched_items = tiles * s.clusters;
}

// Fills in the stages and the buffers for results, and returns the bytes that a block needs.
int divide_shared_memory(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p,
                         const Plan& plan, GemmArguments& args) {
  constexpr int kAmpleStages = 8, kShortTileSteps = 8;
  const Schedule& s = args.schedule;
  const bool streams =
      s.items == s.clusters && kernel.math != Math::terms && steps_per_block(s) > kShortRunSteps;
  const int wanted = int(std::min<int64_t>(steps_per_block(s) * stages_per_step(kernel.math),
                                           streams ? stages_in_flight(gpu, p, plan) : kMaxStages));
  const auto stages_beside = [&](int store_bytes) {
    return std::min(stages_that_fit(gpu, kernel, plan, store_bytes), wanted);
  };

  // The more of a tile's results fit, the sooner the consumers start on the next. That is worth a
  // stage if there are plenty, or if tiles are many and short. Where a cluster shares out k there
  // is no next, and the partial sums need the room.
  args.store_bytes = store_bytes_of(kernel, args);
  if (args.store_by_tma && !kernel.transposed && plan.cluster_k == 1) {
    const bool short_tiles =
        s.items > s.clusters && s.steps_per_part <= kShortTileSteps && !is_float32(kernel.math);
    const int enough =
        std::min(stages_beside(kChunkBytes), short_tiles ? kLeastStages : kAmpleStages);
    const int tile_bytes = kWarpRows * kernel.n * size_of(args.c.dtype);
    while (args.store_bytes < tile_bytes &&
           stages_beside(args.store_bytes + kChunkBytes) >= enough) {
      args.store_bytes += kChunkBytes;
    }
  }
  args.stages = stages_beside(args.store_bytes);
  keep_shared_operand(kernel, p, plan, args);
  const int partial_rows = int(round_up(kernel.consumer_warps(), plan.cluster_k)) * kWarpRows;
  const int partial_bytes = plan.cluster_k > 1 ? partial_rows * kernel.n * int{sizeof(float)} : 0;
  args.ring_bytes = std::max(args.stages * kernel.stage_bytes(), partial_bytes);
  const int bytes = kBarrierBytes + args.ring_bytes + kernel.consumer_warps() * args.store_bytes;

  // Blocks that start early go wherever there is room, even two to a multiprocessor while others
  // idle. So a block that is to have one to itself leaves too little.
  return plan.residents() == 1 ? std::max(bytes, gpu.shared_bytes_per_multiprocessor / 2) : bytes;
}

// Each launch prefetches its first steps while the one before it ends. A short run lets the next
// start at once. A long one first asks for all its own operands, which would otherwise push the
// prefetched ones out of L2.
void plan_overlap(const Gpu& gpu, const MatmulProblem& seen, const Plan& plan, int64_t cluster_rows,
                  GemmArguments& args) {
  const Schedule& s = args.schedule;
  const int64_t pitches = seen.a.pitch() | seen.b.pitch();
  args.hands_over_late =
      !plan.leaves_room && steps_per_block(s) > kShortRunSteps / (pitches % kSectorBytes ? 2 : 1);

  // A prefetch takes TMA as long as a load, so a block can afford more of them if it starts early.
  const int idle = usable_multiprocessors(gpu, plan.cluster()) - s.clusters * plan.cluster();
  const bool starts_early = plan.residents() > 1 || idle >= s.clusters * plan.cluster();
  const int steps_each = starts_early || args.hands_over_late ? 4 : 1;
  const int steps_in_all = starts_early && !args.hands_over_late ? 16 : 4;
  args.a.prefetch_turns = std::min(s.columns, int(ceil_div(s.clusters, s.band_rows.value())));
  args.b.prefetch_turns = int(std::min<int64_t>(cluster_rows, s.clusters));
  for (Operand* x : {&args.a, &args.b}) {
    x->prefetch_steps = std::min(x->prefetch_turns * steps_each, steps_in_all);
  }
}

void sum_slices(const MatmulProblem& p, int slices, Address workspace, cudaStream_t stream,
                bool* needs_repair) {
  const int64_t quads_per_row = ceil_div(p.n, 4);
  const SumSlicesArguments args{workspace.as<const float4>(),
                                slices,
                                int(p.products() * p.m * quads_per_row),
                                Divisor(quads_per_row),
                                Divisor(p.m),
                                Divisor(p.inner),
                                output_of(p),
                                needs_repair};
  check(launch_sum_slices(args, stream), "launch the sum of a product's slices");
}

const char* refusal_of_narrow(const GemmKernel& kernel, const MatmulProblem& p) {
  if (kernel.math == Math::int8) return simt::refuse_whole_sums(p);
  if (p.is_exact()) return "it sums in floats";
  const int unit = kernel.math == Math::weights ? kPanel / 2 : kStepBytes;
  for (const Scales* x : {&p.a_scales, &p.b_scales}) {
    if (x->vary_along_k() && x->depth % unit != 0) return "its steps along k do not fit the blocks";
  }
  if (kernel.math == Math::weights) return nullptr;
  if ((p.a.element == DType::i8) != (p.b.element == DType::i8))
    return "it does not mix int8 and float8";
  const Scales& b = p.b_scales;
  const bool covers_parts = b.lines == Scales::kWhole || b.lines % part_width_of(kernel.n) == 0;
  return !b.vary_along_k() || covers_parts ? nullptr : "b's blocks are narrower than its tiles";
}

}  // namespace

const char* refusal_of(const GemmKernel& kernel, const MatmulProblem& p) {
  if (const char* why = is_narrow(p.dtype) ? refusal_of_narrow(kernel, p) : nullptr) return why;
  constexpr int64_t kLimit = int64_t{1} << 30;
  if (std::max({p.m, p.n, p.k}) > kLimit) return "it takes dimensions up to 2^30";
  // The bound is loose, but needs no division.
  const double rows =
      double(p.m) / (kernel.transposed ? std::min(width_step_of(kernel.math), kPanel) : kPanel) + 1;
  const double columns = double(p.n) / (kernel.transposed ? kPanel : kernel.n) + 1;
  if (rows * columns * double(p.products()) > kLimit) {
    return "it takes up to 2^30 tiles";
  }
  return nullptr;
}

Output output_of(const MatmulProblem& p) {
  const auto rows_of = [](const Matrix& x) {
    return RowMajor{x.address.as<char>(), x.row_stride, x.inner_stride, x.outer_stride};
  };
  Output c;
  static_cast<RowMajor&>(c) = rows_of(p.c);
  c.residual = rows_of(p.epilogue.residual);
  c.m = int(p.m), c.n = int(p.n);
  c.exact = p.is_exact(), c.upper_only = p.upper_only;
  c.dtype = c.exact ? DType::f32 : p.out_dtype;
  c.aligned = has_aligned_rows(p);
  c.plain = p.epilogue.is_identity();
  c.bias = p.epilogue.bias.as();
  c.bias_dtype = p.epilogue.bias ? p.epilogue.bias_dtype : DType::f32;
  c.bias_scalar = float(p.epilogue.bias_scalar);
  c.activation = p.epilogue.activation;
  c.scale = float(p.epilogue.scale);
  return c;
}

void launch_gemm(const Gpu& gpu, const GemmKernel& widest, const MatmulProblem& p, const Plan& plan,
                 Address workspace, cudaStream_t stream, bool* needs_repair) {
  const GemmKernel kernel = widest.at_width(plan.width);
  const MatmulProblem seen = as_seen_by(kernel, p);
  GemmArguments args{};
  args.bfloat16 = p.a.element == DType::bf16;
  if (is_narrow(p.dtype)) {
    args.narrow = {seen.a.element.dtype,
                   seen.b.element.dtype,
                   int(seen.m),
                   int(seen.n),
                   int(seen.k),
                   simt::ScaleTable(seen.a_scales),
                   simt::ScaleTable(seen.b_scales),
                   p.skip_if.as<const uint32_t>()};
  }
  args.width = kernel.n;
  args.needs_repair = needs_repair;
  args.a = describe_a(kernel, seen, plan), args.b = describe_b(kernel, seen, plan);
  args.c = plan.slices > 1 ? output_in_workspace(p, workspace) : output_of(p);
  args.store_by_tma = args.c.aligned && !(kernel.transposed && args.c.dtype == DType::f32);
  // A result that L2 cannot hold would only push the operands out of it.
  const bool passes_l2 =
      plan.slices == 1 && p.m * p.n * p.products() > gpu.l2_bytes / size_of(p.out_dtype);
  args.c_eviction = passes_l2 ? Eviction::first : Eviction::usual;
  // A cluster's sums are dealt out by the warp.
  args.warps_per_store = kernel.transposed && args.store_by_tma && plan.cluster_k == 1 ? 4 : 1;
  if (args.store_by_tma) {
    args.c_map =
        encode_output(kernel, args.c, p.inner, p.outer * plan.slices, args.warps_per_store);
  }

  const Schedule& s = args.schedule = schedule_of(gpu, kernel, seen, plan);
  const int shared_bytes = divide_shared_memory(gpu, kernel, seen, plan, args);
  plan_overlap(gpu, seen, plan, ceil_div(seen.m, kernel.m * plan.cluster_m), args);

  const dim3 cluster(plan.cluster_m, plan.cluster_n, plan.cluster_k);
  const Launch grid{dim3(s.clusters * cluster.x, cluster.y, cluster.z), kernel.threads,
                    shared_bytes, cluster};
  check(launch_overlapped(kernel.function, grid, &args, stream), "launch a Hopper product");
  if (plan.slices > 1) sum_slices(p, plan.slices, workspace, stream, needs_repair);
}

}  // namespace gpukern::cuda::hopper
