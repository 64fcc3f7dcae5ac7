// The kernels for every card from Turing on.
#include "simt/table.h"
#include "cuda/general/launchers.h"
#include "cuda/general/matrix_unit.h"
#include "cuda/general/mma_shapes.h"
#include "cuda/kernels.h"

namespace gpukern::cuda {
namespace {

simt::Machine machine_of(const Gpu& gpu) {
  const double launch_s = gpu.code >= 90 ? 1.1e-6 : 2e-6;
  return {gpu.multiprocessors,
          gpu.clock_hz,
          0.9 * gpu.memory_bytes_per_s,
          launch_s,
          gpu.lanes.f16,
          gpu.lanes.f32,
          gpu.lanes.f64,
          gpu.lanes.documented,
          gpu.shared_bytes_per_multiprocessor};
}

// Multiply-adds a clock in one multiprocessor's tensor cores, through mma.sync.
double tensor_lanes(const Gpu& gpu, int element_bytes) {
  // From Hopper on, the whole rate needs newer instructions. An H20 is taken to lose an H100's
  // share.
  constexpr double kMostOfMmaSync = 1300, kOfAnH100 = 2048;
  if (element_bytes == 8) return gpu.lanes.tensor_f64;
  const double lanes = gpu.lanes.tensor_f16;
  const double most = gpu.capability == 90 ? kMostOfMmaSync * lanes / kOfAnH100 : kMostOfMmaSync;
  return 2 * std::min(lanes, most) / element_bytes;
}

DTypeSet half_types_of(const Gpu& gpu) { return gpu.code < 80 ? DTypeSet{DType::f16} : kHalfTypes; }

// Lines that start halfway through one of L2's 32-byte sectors take longer to copy.
constexpr double split_sector_slowdown(const MmaShape& shape) {
  return shape.multiplied_bytes() == 8 ? 1.2 : 1.4;
}

bool splits_sectors(const MatmulProblem& p) { return (p.a.pitch() | p.b.pitch()) % 32 != 0; }

// Where the rows of c do not start on a whole store of four, results leave one by one.
constexpr double kLoneResultClocks = 0.35, kLoneResultClocksInThread = 50;

simt::BlockModel slowed_by_alignment(simt::BlockModel model, const MmaShape& shape,
                                     const MatmulProblem& p) {
  if (!shape.takes_unaligned() && splits_sectors(p)) {
    const double slowdown = split_sector_slowdown(shape);
    model.step_alone *= slowdown, model.step_shared *= slowdown;
  }
  if (p.c.row_stride % std::min(4 * size_of(p.out_dtype), 16) != 0) {
    // float64 would have left only in twos.
    const bool by_columns = shape.stores_by_columns(), is_double = shape.element_bytes == 8;
    const double share = is_double ? (by_columns ? 0.6 : 0.35) : by_columns ? 0.3 : 1;
    const double results =
        share * double(std::min<int64_t>(p.m, shape.tile.m) * std::min<int64_t>(p.n, shape.tile.n));
    model.start_alone += kLoneResultClocksInThread * results / shape.threads();
    model.start_shared += kLoneResultClocks * results;
  }
  return model;
}

MatmulKernel mma_kernel(const Gpu& gpu, const simt::Machine& machine, int index) {
  const MmaShape& shape = kMmaShapes[index];
  const Tile tile = shape.tile;
  simt::BlockModel model = shape.model;
  const int fitting =
      gpu.shared_bytes_per_multiprocessor /
      (shape.stages_on(gpu.code) * shape.stage_bytes() + (gpu.code < 80 ? 0 : 1024));
  const double multiplying = tile.m * tile.n * tile.k / tensor_lanes(gpu, shape.multiplied_bytes());
  model.resident = std::clamp(fitting, 1, model.resident);
  model.step_alone = std::max(model.step_alone, multiplying);
  model.step_least = multiplying;

  const DTypeSet bytes =
      gpu.code >= 89 && kHasFloat8Mma ? DTypeSet{DType::i8, DType::e4m3} : DTypeSet{DType::i8};
  const DTypeSet dtypes = shape.element_bytes == 1   ? bytes
                          : shape.element_bytes == 2 ? half_types_of(gpu)
                          : shape.element_bytes == 4 ? DTypeSet{DType::f32}
                                                     : DTypeSet{DType::f64};
  MatmulKernel kernel = simt::product_kernel(
      shape.name, dtypes, tile,
      [=](const MatmulProblem& p) {
        return simt::estimate(p, tile, slowed_by_alignment(model, shape, p), machine);
      },
      [&gpu, index](Queue& queue, const MatmulProblem& p, simt::Split split, Address workspace) {
        constexpr MmaLauncher* kByType[] = {launch_mma<DType::f16>, launch_mma<DType::bf16>,
                                            launch_mma<DType::f32>, launch_mma<DType::f64>};
        MmaLauncher* const launch = p.dtype == DType::i8     ? launch_mma<DType::i8>
                                    : p.dtype == DType::e4m3 ? launch_mma<DType::e4m3>
                                                             : kByType[index_of(p.dtype)];
        on_queue(gpu, launch)(queue, index, p, split, workspace);
      });
  kernel.tf32 = dtypes.contains(DType::f32) && !shape.in_float64;
  kernel.operand_alignment = shape.alignment();
  if (shape.warps.k == 1 && !shape.in_float64) kernel.summation = kernel.tf32 ? 5 : 3;
  if (shape.element_bytes == 1) {
    kernel.a_dtypes = dtypes;
    kernel.a_layouts = Layouts::row_major, kernel.b_layouts = Layouts::column_major;
    kernel.refusal = [tile](const MatmulProblem& p) {
      if (p.a.element != p.b.element) return "it takes two operands of one type";
      const char* const why = simt::refuse_whole_sums(p);
      return why ? why : simt::refuse_large_grid(p, tile);
    };
  }
  return kernel;
}

// With as many warps along k as still let every block start at once.
WideningShape fitted(WideningShape shape, const MatmulProblem& p, int multiprocessors) {
  const double blocks = std::ceil(simt::count_tiles(p, shape.tile()) / multiprocessors);
  while (shape.warps.k > 1 && 2 * shape.warps.k * blocks <= most_widening_warps(shape.rows) &&
         shape.tile().k < p.k) {
    shape.warps.k *= 2;
  }
  return shape;
}

MatmulKernel widening_kernel(const Gpu& gpu, const simt::Machine& machine, WideningShape least) {
  const Tile tile = least.tile();
  const auto estimate = [=, lanes = tensor_lanes(gpu, 2)](const MatmulProblem& p) {
    const WideningShape shape = fitted(least, p, machine.units);
    const Tile tile = shape.tile();
    // L1 takes a clock for each cache line that a load touches.
    const double b_bytes = p.dtype == DType::i4 ? 0.5 : 1, warps = shape.threads() / 32;
    const double rows = double(std::min<int64_t>(shape.rows, p.m));
    const double loads = 2 * b_bytes * kWideningCols + 2 * rows * p.a.element.bytes / b_bytes;
    // Timings grow with the square of the rows, whose registers leave room for fewer warps.
    const double instructions =
        80 + shape.rows * (is_narrow(p.a.element.dtype) ? 8 : shape.rows / 4);
    const double step =
        std::max(warps * std::max(loads, instructions), 1.6 * tile.m * tile.n * tile.k / lanes);
    const int resident = most_widening_warps(shape.rows) / int(warps);
    const double start = 3000 + tile.m * tile.n / 2.0;
    return simt::estimate(
        p, tile, {resident, std::max(step, 1200.0), step, start, start / resident}, machine);
  };
  MatmulKernel kernel = simt::product_kernel(
      "mma_widening_" + std::to_string(tile.m) + "x" + std::to_string(tile.n), kNarrowTypes, tile,
      estimate,
      [&gpu, least](Queue& queue, const MatmulProblem& p, simt::Split split, Address workspace) {
        const DType a = p.a.element.dtype;
        WideningLauncher* const launch = a == DType::f16    ? launch_mma_widening<DType::f16>
                                         : a == DType::bf16 ? launch_mma_widening<DType::bf16>
                                                            : launch_mma_widening<DType::i8>;
        on_queue(gpu, launch)(queue, fitted(least, p, gpu.multiprocessors), p, split, workspace);
      });
  kernel.a_dtypes = least.rows > 8 ? kHalfTypes.with(kNarrowTypes) : kHalfTypes;
  kernel.a_layouts = Layouts::row_major, kernel.b_layouts = Layouts::column_major;
  kernel.operand_alignment = 16;
  kernel.refusal = [tile](const MatmulProblem& p) {
    if (p.is_exact()) return "it sums in floats";
    if (p.k % 32 != 0) return "it needs k to be a multiple of 32";
    for (const Scales* x : {&p.a_scales, &p.b_scales}) {
      if (x->vary_along_k() && x->depth % 128 != 0)
        return "it needs blocks of a multiple of 128 along k";
    }
    if (std::max(p.a.pitch(), p.b.pitch()) >= 1 << 23) return "it takes lines of under 8 MiB";
    return simt::refuse_large_grid(p, tile);
  };
  return kernel;
}

}  // namespace

void add_general_kernels(const Gpu& gpu, KernelTable& table) {
  const simt::Machine machine = machine_of(gpu);
  const simt::Launchers launchers{
      on_queue(gpu, launch_add_relu_mul),    on_queue(gpu, launch_fma_matmul),
      on_queue(gpu, launch_widening_matmul), on_queue(gpu, launch_matvec),
      on_queue(gpu, launch_thin_matmul),     on_queue(gpu, launch_shallow_matmul),
      on_queue(gpu, launch_fma_peak)};
  simt::add_kernels(machine, launchers, table);
  for (simt::FmaTile tile : {simt::FmaTile::flat, simt::FmaTile::tall}) {
    table.matmul.push_back(simt::fma_kernel(tile, machine, launchers));
  }
  for (int rows : {32, 64}) table.matmul.push_back(simt::shallow_kernel(rows, machine, launchers));
  add_operations(gpu, table);
  add_matrix_unit_kernels(gpu, table);
  table.matmul.push_back(simt::thin_kernel("mma_thin", half_types_of(gpu), kMmaPatch, machine,
                                           on_queue(gpu, launch_mma_thin)));
  for (int i = 0; i < kMmaShapeCount; ++i) {
    if (gpu.code >= 80 || kMmaShapes[i].element_bytes == 2)
      table.matmul.push_back(mma_kernel(gpu, machine, i));
  }
  if (gpu.code >= 80) {
    add_attention(gpu, table);
    for (WideningShape shape : kWideningShapes)
      table.matmul.push_back(widening_kernel(gpu, machine, shape));
    for (const char* int8 : {"wgmma_int8_128x256", "mma_8bit_128x128"}) {
      simt::add_residue_kernel(machine, int8, "mma_f64_128x128", on_queue(gpu, launch_residue_pass),
                               table);
    }
  }
}

}  // namespace gpukern::cuda
