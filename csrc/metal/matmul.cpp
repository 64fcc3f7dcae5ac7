// The matmul kernels: their tiles, how K is split, and their launches.
#include <algorithm>
#include <cmath>

#include "core/contract/matmul_cost.h"
#include "metal/launch.h"
#include "metal/shader_sources.h"

namespace gpukern::metal {
namespace {

struct Variant {
  const char* name;
  bool simdgroups;
  Tile tile;
  int row_step, col_step;  // the part of the tile that the threads cover with two sums each
  double efficiency;       // the share of a core's peak that we expect on full tiles

  bool is_matvec() const { return row_step == 0; }
  int threads() const { return is_matvec() ? kMatvecThreads : row_step * col_step / 2; }
};

constexpr Variant kVariants[] = {
    {"simdgroup_64x64", true, {64, 64, 16}, 16, 16, 0.8},
    {"simdgroup_32x32", true, {32, 32, 32}, 16, 16, 0.65},
    {"simdgroup_8x64", true, {8, 64, 32}, 8, 32, 0.4},
    {"simdgroup_64x8", true, {64, 8, 32}, 32, 8, 0.4},
    {"tiled_64x64", false, {64, 64, 16}, 16, 32, 0.3},
    {"matvec", false, {32, 32, 128}, 0, 0, 0.5},
};

constexpr int kResidentGroups = 4;       // on one core
constexpr double kStepSeconds = 0.5e-6;  // a trip to memory and two barriers
constexpr int64_t kLeastDepth = 256;     // of a slice that is made to fill the GPU
// A threadgroup cannot be cut between command buffers, so this bounds its time: about 10 ms.
constexpr int64_t kMostDepth = 65536;
constexpr Tile kSumTile = {kStreamThreads / kSimdWidth, kSimdWidth, 1};

// Of a matvec: whole SIMD groups read along the matrix's lines, or across them.
bool matrix_is_a(const MatmulProblem& p) { return p.n == 1; }
int sharers_of(const MatmulProblem& p) {
  const bool along_k = matrix_is_a(p) ? !p.a.column_major() : p.b.column_major();
  return along_k ? kSimdWidth : kMatvecThreads / kSimdWidth;
}

Tile tile_of(const Variant& variant, const MatmulProblem& p) {
  if (!variant.is_matvec()) return variant.tile;
  const int lines = kMatvecThreads / sharers_of(p) * kRun;
  return {matrix_is_a(p) ? lines : 1, matrix_is_a(p) ? 1 : lines, variant.tile.k};
}

struct Split {
  int64_t slices, depth;
  double multiply_s, sum_s;

  double seconds() const { return multiply_s + sum_s; }
};

double count_tiles(const MatmulProblem& p, Tile tile) {
  return double(ceil_div(p.m, tile.m)) * double(ceil_div(p.n, tile.n)) * double(p.products());
}

Split split_into(int64_t slices, const MatmulProblem& p, const Variant& variant,
                 const Machine& machine) {
  const Tile tile = tile_of(variant, p);
  Split split{};
  split.depth = round_up(ceil_div(p.k, slices), std::max(tile.k, 32));  // alike for all tiles
  split.slices = ceil_div(p.k, split.depth);
  const double per_core = std::ceil(count_tiles(p, tile) * double(split.slices) / machine.cores);
  const double arithmetic_s = per_core * 2 * tile.m * tile.n * double(split.depth) /
                              (variant.efficiency * machine.operations_per_s);
  const double latency_s =
      std::ceil(per_core / kResidentGroups) * double(split.depth / tile.k) * kStepSeconds;
  // Arithmetic is never wholly hidden, which ranks the tiles where memory is the limit.
  split.multiply_s = machine.launch_s + 0.1 * arithmetic_s +
                     std::max({arithmetic_s, latency_s, bytes_moved(p) / machine.bytes_per_s});
  if (split.slices > 1) {
    const double sums = double(split.slices) * double(p.products()) * double(p.m) * double(p.n);
    split.sum_s = machine.launch_s + 2 * sums * sizeof(float) / machine.bytes_per_s;
  }
  return split;
}

// The faster of as few slices as the watchdog allows, and as many as fill the GPU.
Split choose_split(const MatmulProblem& p, const Variant& variant, const Machine& machine) {
  const Split few = split_into(ceil_div(p.k, kMostDepth), p, variant, machine);
  const double to_fill = 2 * kResidentGroups * machine.cores / count_tiles(p, tile_of(variant, p));
  const int64_t slices = std::min(static_cast<int64_t>(to_fill), p.k / kLeastDepth);
  if (slices <= few.slices || p.reproducible) return few;
  const Split many = split_into(slices, p, variant, machine);
  return many.seconds() < few.seconds() ? many : few;
}

Shader shader_of(const Variant& variant, const MatmulProblem& p) {
  using namespace sources;
  Shader shader = variant.is_matvec()
                      ? Shader("matvec", {elements, stored, activation, epilogue, operand, matvec})
                  : variant.simdgroups
                      ? Shader("matmul", {elements, stored, activation, epilogue, operand,
                                          simdgroup, panel, multiply_simdgroup, matmul})
                      : Shader("matmul", {elements, stored, activation, epilogue, operand, panel,
                                          multiply_plain, matmul});
  const auto describe = [&](const std::string& name, const Matrix& x, const Scales& scales) {
    shader.define((name + "_TYPE").c_str(), index_of(x.element.dtype))
        .define((name + "_COLUMN_MAJOR").c_str(), x.column_major())
        .define((name + "_BLOCK_LINES").c_str(), scales.address ? scales.lines : 0)
        .define((name + "_BLOCK_DEPTH").c_str(), scales.depth);
  };
  describe("A", p.a, p.a_scales), describe("B", p.b, p.b_scales);
  shader.with_element(DType::f32).define("WHOLE", 0);
  if (variant.is_matvec())
    return shader.define("MATRIX_IS_A", matrix_is_a(p)).define("SHARERS", sharers_of(p));
  return shader.define("TILE_M", variant.tile.m)
      .define("TILE_N", variant.tile.n)
      .define("TILE_K", variant.tile.k)
      .define("ROW_STEP", variant.row_step)
      .define("COL_STEP", variant.col_step)
      .define("THREADS", variant.threads())
      .define("EXACT", p.is_exact());
}

MatrixStrides strides_of(const Matrix& matrix) {
  const DenseMatrix dense = matrix.dense();
  return {dense.leading, dense.outer_stride, dense.inner_stride};
}

ScaleStrides strides_of(const Scales& x) {
  constexpr int kBytes = sizeof(float);
  return {x.row_stride / kBytes, x.col_stride / kBytes, x.outer_stride / kBytes,
          x.inner_stride / kBytes};
}

MatmulArguments arguments_of(const MatmulProblem& p, Tile tile, const Split& split) {
  MatmulArguments args{};
  args.a = strides_of(p.a);
  args.b = strides_of(p.b);
  args.c = strides_of(p.c);
  args.slice_stride = p.m * p.n;
  args.m = static_cast<int32_t>(p.m);
  args.n = static_cast<int32_t>(p.n);
  args.k = static_cast<int32_t>(p.k);
  args.slice_depth = static_cast<int32_t>(split.depth);
  args.slices = static_cast<uint32_t>(split.slices);
  args.inner = static_cast<uint32_t>(p.inner);
  args.tile_rows = static_cast<uint32_t>(ceil_div(p.m, tile.m));
  args.tile_cols = static_cast<uint32_t>(ceil_div(p.n, tile.n));
  args.c_type = index_of(p.out_dtype);
  args.upper_only = p.upper_only;
  if ((args.has_residual = bool(p.epilogue.residual.address)))
    args.residual = strides_of(p.epilogue.residual);
  args.a_scales = strides_of(p.a_scales), args.b_scales = strides_of(p.b_scales);
  args.epilogue = {static_cast<float>(p.epilogue.bias_scalar), static_cast<float>(p.epilogue.scale),
                   static_cast<bool>(p.epilogue.bias),
                   static_cast<uint32_t>(p.epilogue.activation)};
  return args;
}

void launch(Launcher& launcher, const Variant& variant, const MatmulProblem& p, Address workspace) {
  const Split split = choose_split(p, variant, launcher.machine());
  const auto tiles = [&p](Tile tile) { return static_cast<int64_t>(count_tiles(p, tile)); };
  const Grid grid{tiles(tile_of(variant, p)) * split.slices, variant.threads(), split.multiply_s};
  MatmulArguments args = arguments_of(p, tile_of(variant, p), split);
  const Address residual = p.epilogue.residual.address;
  const auto multiply = [&](Address c) {
    launcher.launch(shader_of(variant, p), grid, args,
                    {p.a.address, p.b.address, p.a_scales.address, p.b_scales.address,
                     p.epilogue.bias, residual, c});
  };
  if (split.slices == 1) return multiply(p.c.address);

  const int64_t product_stride = split.slices * args.slice_stride;
  MatmulArguments sum_args = arguments_of(p, kSumTile, split);
  sum_args.a = args.c = {p.n, p.inner * product_stride, product_stride};
  args.c_type = index_of(DType::f32), args.has_residual = false;
  args.epilogue = {/*bias_scalar=*/0, /*scale=*/1, /*bias_is_vector=*/false, /*activation=*/0};
  multiply(workspace);
  using namespace sources;
  launcher.launch(Shader("sum_slices", {elements, stored, activation, epilogue, sum_slices})
                      .with_element(DType::f32)
                      .define("WHOLE", 0),
                  {tiles(kSumTile), kStreamThreads, split.sum_s}, sum_args,
                  {workspace, p.epilogue.bias, residual, p.c.address});
}

MatmulKernel kernel_of(const Variant& variant, const Machine& machine) {
  MatmulKernel kernel;
  kernel.name = variant.name;
  kernel.dtypes = kernel.a_dtypes = kDeviceFloats.with(kNarrowTypes);
  kernel.fuses = {kAllActivations, /*residual=*/true, /*residual_in_place=*/true};
  kernel.summation = variant.is_matvec() ? 0 : 2 + variant.simdgroups;
  kernel.tile = variant.tile;
  kernel.refusal = [&variant](const MatmulProblem& p) -> const char* {
    if (variant.is_matvec() && p.m != 1 && p.n != 1)
      return "it needs a result of one row or one column";
    if (variant.is_matvec() && p.is_exact()) return "it sums in floats";
    const double groups = count_tiles(p, tile_of(variant, p)) * double(ceil_div(p.k, kMostDepth));
    return groups > double(kMaxGroups) ? "it has too many tiles for one launch" : nullptr;
  };
  kernel.cost = [&variant, machine](const MatmulProblem& p) {
    return choose_split(p, variant, machine).seconds();
  };
  kernel.workspace = [&variant, machine](const MatmulProblem& p) {
    const int64_t slices = choose_split(p, variant, machine).slices;
    return slices == 1 ? 0 : static_cast<size_t>(slices * p.products() * p.m * p.n) * sizeof(float);
  };
  kernel.launch = [&variant](Queue& queue, const MatmulProblem& p, Address workspace) {
    launch(Launcher::of(queue), variant, p, workspace);
  };
  return kernel;
}

}  // namespace

void add_matmul_kernels(const Machine& machine, KernelTable& table) {
  for (const Variant& variant : kVariants) {
    if (machine.has_simdgroups || !variant.simdgroups) {
      table.matmul.push_back(kernel_of(variant, machine));
    }
  }
}

}  // namespace gpukern::metal
