// Table entries and costs for the kernels of this folder. Host code.
#pragma once

#include <algorithm>

#include "core/contract/elementwise.h"
#include "simt/estimate.h"
#include "simt/thin_plan.h"

namespace gpukern::simt {

// The launch_* templates of the same names, as the vendor's compiler built them.
struct Launchers {
  using Thin = std::function<void(Queue&, const MatmulProblem&, const ThinPlan&, Split, Address)>;

  std::function<void(Queue&, Streaming, const AddReluMulProblem&)> add_relu_mul;
  std::function<void(Queue&, FmaTile, const MatmulProblem&, Split, Address)> fma_matmul,
      widening_matmul;
  std::function<void(Queue&, const MatmulProblem&, const MatvecPlan&, Split, Address)> matvec;
  Thin thin_matmul;
  std::function<void(Queue&, int rows, const MatmulProblem&)> shallow_matmul;
  std::function<void(Queue&, DType, int blocks, int64_t iterations, Address)> fma_peak;
};

// Fitted to an H200's timings in float32, on the shapes where each tile is among the quickest.
struct FmaFit {
  int resident;
  double efficiency;  // the share of the lanes that are busy, in a full unit
  double waiting;     // clocks more, for a step of a lone block
  double start_alone, start_shared;
};
inline constexpr FmaFit kFmaFits[] = {{3, 0.465, 270, 340, 840},  // in FmaTile's order
                                      {1, 0.61, 0, 2930, 3630},
                                      {3, 0.416, 280, 370, 940},
                                      {3, 0.382, 300, 420, 1690}};
inline constexpr FmaFit kWideFmaFit = {2, 0.7, 750, 1430, 3190};  // large, with whole runs

inline MatmulKernel fma_kernel(FmaTile kind, const Machine& machine, const Launchers& launchers) {
  const bool large = kind == FmaTile::large;
  const Tile tile = large ? machine.large_fma_tile : shape_of(kind);
  const bool narrow = kind == FmaTile::flat || kind == FmaTile::tall;
  constexpr const char* kNames[] = {"fma", "fma_large", "fma_flat", "fma_tall"};
  const DTypeSet dtypes = narrow  ? DTypeSet{DType::f32}
                          : large ? DTypeSet{DType::f16, DType::bf16, DType::f32}
                                  : kFloatTypes;
  MatmulKernel kernel = product_kernel(
      kNames[static_cast<int>(kind)], dtypes, tile,
      [=](const MatmulProblem& p) {
        const FmaFit& fit = large && has_whole_runs(p) ? kWideFmaFit : kFmaFits[int(kind)];
        const bool is_double = p.dtype == DType::f64;
        const double lanes =
            is_double ? std::min(0.22 * machine.f32_lanes, 0.95 * machine.f64_lanes)
                      : fit.efficiency * machine.f32_lanes * (p.dtype == DType::f32 ? 1 : 0.83);
        const double step = double(tile.m) * tile.n * tile.k / lanes;
        BlockModel model = {fit.resident, step + fit.waiting, step, fit.start_alone,
                            is_double ? 2400 : fit.start_shared};
        if (p.c.row_stride % (kRun * size_of(p.out_dtype)) != 0) {  // Results leave one by one.
          const double results = std::min<double>(p.m, tile.m) * std::min<double>(p.n, tile.n);
          model.start_alone += 0.25 * results, model.start_shared += 0.1 * results;
        }
        return estimate(p, tile, model, machine);
      },
      [kind, launch = launchers.fma_matmul](Queue& queue, const MatmulProblem& p, Split split,
                                            Address workspace) {
        launch(queue, kind, p, split, workspace);
      });
  kernel.summation = 1;
  return kernel;
}

inline MatmulKernel shallow_kernel(int rows, const Machine& machine, const Launchers& launchers) {
  const Tile tile = shallow_tile(rows);
  MatmulKernel kernel = product_kernel(
      "fma_shallow_" + std::to_string(tile.m) + "x" + std::to_string(tile.n),
      shallow_blocks(rows, sizeof(double)) ? kFloatTypes : kHalfTypes.with(DType::f32), tile,
      [=](MatmulProblem p) {
        // Fitted to an H200's timings: by rows, in float32 and then float64. A step is one term.
        constexpr BlockModel kModels[] = {{0, 164, 58, 160, 310},
                                          {0, 141, 97, 690, 470},
                                          {0, 215, 151, 970, 1390},
                                          {0, 142, 89, 1030, 640},
                                          {0, 191, 150, 930, 790}};
        BlockModel model = kModels[rows / 32 + (p.dtype == DType::f64 ? 3 : 0)];
        model.resident = shallow_blocks(rows, size_of(p.sum_type()));
        const double arithmetic = double(tile.m * tile.n) / machine.lanes(p.sum_type());
        model.step_shared = std::max(model.step_shared, 1.1 * arithmetic);
        if (size_of(p.dtype) == 2) model.step_shared *= 1.05, model.step_alone *= 1.05;
        // With b by columns, each load touches a line of cache for each thread.
        if (p.b.column_major() && p.k >= kShallowStep)
          model.step_shared *= 1.25, model.step_alone *= 1.25;
        if (p.c.row_stride % 32 != 0) model.start_shared += 0.02 * tile.m * tile.n;
        p.reproducible = true;  // It never splits k.
        return estimate(p, {tile.m, tile.n, 1}, model, machine);
      },
      [rows, launch = launchers.shallow_matmul](Queue& queue, const MatmulProblem& p, Split,
                                                Address) { launch(queue, rows, p); });
  kernel.refusal = [tile](const MatmulProblem& p) {
    return p.k > kShallowDepth ? "it takes k up to 256" : refuse_large_grid(p, tile);
  };
  return kernel;
}

// It takes any narrow product but float64's.
inline MatmulKernel widening_kernel(FmaTile kind, const Machine& machine,
                                    const Launchers& launchers) {
  const Tile tile = shape_of(kind);
  const double step = double(tile.m) * tile.n * tile.k / machine.f32_lanes / 0.3;
  MatmulKernel kernel = product_kernel(
      kind == FmaTile::flat ? "fma_widening_flat" : "fma_widening", kNarrowTypes, tile,
      [=](const MatmulProblem& p) {
        return estimate(p, tile, {2, step + 1200, step, 1000, 2400}, machine);
      },
      [kind, launch = launchers.widening_matmul](Queue& queue, const MatmulProblem& p, Split split,
                                                 Address workspace) {
        launch(queue, kind, p, split, workspace);
      });
  kernel.a_dtypes = kHalfTypes.with(DType::f32).with(kNarrowTypes);
  kernel.summation = 2;
  return kernel;
}

inline MatvecPlan plan_matvec(const MatmulProblem& p) {
  const bool is_a = p.n == 1;
  const Matrix &matrix = is_a ? p.a : p.b, &vector = is_a ? p.b : p.a;
  const int64_t lines = is_a ? p.m : p.n, bytes = size_of(p.dtype), pack = kPackBytes / bytes;
  const int64_t line_stride = is_a ? matrix.row_stride : matrix.col_stride;
  const int64_t depth_stride = is_a ? matrix.col_stride : matrix.row_stride;
  const int64_t vector_stride = is_a ? vector.row_stride : vector.col_stride;
  const auto aligned = [](const Matrix& x, int64_t stride) {
    return (int64_t(x.address.offset) | x.outer_stride | x.inner_stride | stride) % kPackBytes == 0;
  };

  if (lines == 1 || depth_stride == bytes) {
    const bool wide = depth_stride == bytes && vector_stride == bytes && p.k % pack == 0 &&
                      aligned(matrix, lines == 1 ? 0 : line_stride) && aligned(vector, 0);
    const int width = wide ? int(pack) : 1;
    // A small product is all latency. In a large one, longer runs pay for adding up the shares.
    const bool large = double(lines) * double(p.products()) * double(p.k) > 1 << 22;
    const int loads = (wide ? 4 : 8) * (large ? 4 : 1);
    const int least = power_of_two(p.k / (4 * width), 1, 8);  // to read whole cache lines
    return {is_a, true, width, std::max(least, power_of_two(p.k / (loads * width), 1, kThreads))};
  }
  const bool wide = lines % pack == 0 && aligned(matrix, depth_stride);
  const int width = wide ? int(pack) : 1;
  // Narrow blocks make more of them, but each should read whole cache lines.
  const int teams = power_of_two(lines / width, 1, wide ? 8 : 64);
  return {is_a, false, width, power_of_two(p.k / 8, 1, kThreads / teams)};
}

inline MatmulKernel matvec_kernel(const Machine& machine, const Launchers& launchers) {
  MatmulKernel kernel = product_kernel(
      "matvec", kFloatTypes, {kThreads, kThreads, kThreads},
      [machine](const MatmulProblem& p) {
        const MatvecPlan plan = plan_matvec(p);
        return estimate(p, plan.tile(), {4, 1500, plan.width > 1 ? 400.0 : 250.0, 0, 150}, machine);
      },
      [launch = launchers.matvec](Queue& queue, const MatmulProblem& p, Split split,
                                  Address workspace) {
        launch(queue, p, plan_matvec(p), split, workspace);
      });
  kernel.refusal = [](const MatmulProblem& p) {
    if (p.m != 1 && p.n != 1) return "it needs a result of one row or one column";
    return refuse_large_grid(p, {});
  };
  return kernel;
}

inline Estimate estimate_thin(const MatmulProblem& p, PatchShape patch, const Machine& machine) {
  const ThinPlan plan = plan_thin(p, patch);
  const auto& clocks = patch.clocks;
  const bool is_double = p.dtype == DType::f64;
  const int resident =
      std::clamp(machine.shared_bytes / kThinBytes, 1, thin_blocks(patch, is_double));
  const double step = is_double ? std::max(clocks.step, 600.0 / machine.f64_lanes)
                                : clocks.step * 128 / machine.f32_lanes;
  const double steps = count_pieces(plan.tile.k, plan.sharers * patch.depth);
  const double warps = count_pieces(plan.patches() * plan.sharers * patch.team, 32);
  // A box of one run moves at almost no cost.
  const auto moving = [&](const Box& x) { return x.joins_matrices ? 0 : x.packs * clocks.pack; };
  const Box c = plan.result_box(size_of(p.out_dtype), p.c.row_stride, plan.stride_of(p.c));
  const double fetching =
      moving(plan.operand_box(p.a, false)) + moving(plan.operand_box(p.b, true));
  const BlockModel model = {resident, 3000 + clocks.step_alone * steps,
                            clocks.stage + fetching + warps * steps * step, 8 * clocks.block,
                            clocks.block + moving(c) + clocks.run * (c.packs / c.run_packs)};
  Estimate made = estimate(p, plan.tile, model, machine, plan.matrices);
  // float64 takes longer than was fitted, most of all with no short side.
  if (is_double) made.seconds *= std::min(p.m, p.n) > 32 ? 1.5 : 1.15;
  return made;
}

inline MatmulKernel thin_kernel(const char* name, DTypeSet dtypes, PatchShape patch,
                                const Machine& machine, const Launchers::Thin& launch) {
  MatmulKernel kernel = product_kernel(
      name, dtypes, {32, 32, 64},
      [=](const MatmulProblem& p) { return estimate_thin(p, patch, machine); },
      [=](Queue& queue, const MatmulProblem& p, Split split, Address workspace) {
        launch(queue, p, plan_thin(p, patch), split, workspace);
      });
  kernel.refusal = [](const MatmulProblem& p) { return refuse_large_grid(p, {4, 4}); };
  return kernel;
}

inline Kernel<AddReluMulProblem> streaming_kernel(const char* name, Streaming kind,
                                                  double efficiency, const Machine& machine,
                                                  const Launchers& launchers) {
  Kernel<AddReluMulProblem> kernel;
  kernel.name = name;
  kernel.dtypes = kFloatTypes;
  kernel.tile.n = kThreads * kPackBytes * packs_per_thread(kind) / sizeof(float);
  kernel.cost = [=](const AddReluMulProblem& p) {
    return machine.launch_s +
           2.0 * double(p.count) * size_of(p.dtype) / (efficiency * machine.bytes_per_s);
  };
  kernel.launch = [kind, launch = launchers.add_relu_mul](Queue& queue, const AddReluMulProblem& p,
                                                          Address) { launch(queue, kind, p); };
  return kernel;
}

inline PeakKernel fma_peak_kernel(DType dtype, const Machine& machine, const Launchers& launchers) {
  const int blocks = 4 * machine.units;  // resident together on every device
  const int lanes = dtype == DType::f16 ? 2 : 1;
  PeakKernel kernel;
  kernel.name = "fma";
  kernel.dtype = dtype;
  kernel.outputs = int64_t{blocks} * kThreads;
  kernel.operations_per_iteration =
      2.0 * double(kernel.outputs) * lanes * FmaPeak::kChains * (FmaPeak::kSteps + 1);
  kernel.operations_per_clock =
      machine.lanes_known ? 2.0 * machine.units * machine.lanes(dtype) : 0;
  kernel.max_iterations = FmaPeak::kMaxIterations;
  kernel.expected = [lanes](int64_t iterations) {
    return double(iterations) * lanes * FmaPeak::kSum;
  };
  kernel.launch = [dtype, blocks, launch = launchers.fma_peak](Queue& queue, int64_t iterations,
                                                               Address outputs) {
    launch(queue, dtype, blocks, iterations, outputs);
  };
  return kernel;
}

inline void add_kernels(const Machine& machine, const Launchers& launchers, KernelTable& table) {
  for (FmaTile tile : {FmaTile::small, FmaTile::large}) {
    table.matmul.push_back(fma_kernel(tile, machine, launchers));
  }
  table.matmul.push_back(shallow_kernel(kShallowRows, machine, launchers));
  table.matmul.push_back(matvec_kernel(machine, launchers));
  table.matmul.push_back(
      thin_kernel("thin", kFloatTypes, kFmaPatch, machine, launchers.thin_matmul));
  for (FmaTile tile : {FmaTile::small, FmaTile::flat}) {
    table.matmul.push_back(widening_kernel(tile, machine, launchers));
  }
  auto& streaming = table.add_relu_mul;
  streaming.push_back(streaming_kernel("basic", Streaming::basic, 1, machine, launchers));
  streaming.push_back(
      streaming_kernel("double_buffer", Streaming::double_buffer, 0.98, machine, launchers));
  streaming.push_back(
      streaming_kernel("large_tile", Streaming::large_tile, 0.99, machine, launchers));
  for (DType dtype : {DType::f32, DType::f16, DType::f64}) {
    table.peaks.push_back(fma_peak_kernel(dtype, machine, launchers));
  }
}

}  // namespace gpukern::simt
