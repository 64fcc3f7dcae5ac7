// The kernels that memory bounds: add-relu-mul, and the queue's copy, fill and comparison.
#include <algorithm>
#include <cstdlib>

#include "core/contract/elementwise.h"
#include "metal/launch.h"
#include "metal/shader_sources.h"

namespace gpukern::metal {
namespace {

constexpr int64_t kTileBytes = int64_t{kStreamThreads} * kStreamBytes;

struct Variant {
  const char* name;
  int steps, tiles_per_step;
  double efficiency;  // the share of memory's rate that we expect

  int64_t group_bytes() const { return steps * tiles_per_step * kTileBytes; }
};

constexpr Variant kVariants[] = {{"basic", 1, 1, 0.95},
                                 {"double_buffer", kStreamTiles, 1, 0.97},
                                 {"large_tile", 1, kStreamTiles, 1.0}};

Grid grid_of(int64_t groups, int64_t bytes_per_group, const Machine& machine) {
  return {groups, kStreamThreads, double(groups) * double(bytes_per_group) / machine.bytes_per_s};
}

Grid grid_of(const Variant& variant, const AddReluMulProblem& p, const Machine& machine) {
  const int64_t groups = ceil_div(p.count * size_of(p.dtype), variant.group_bytes());
  return grid_of(groups, 2 * variant.group_bytes(), machine);
}

}  // namespace

int64_t cut_into_blocks(const int64_t (&shape)[kRank], int row_threads, Blocks& blocks) {
  uint32_t log2 = 0;
  while (1 << log2 < std::min<int64_t>(ceil_div(shape[3], kRun), row_threads)) ++log2;
  const int64_t down = ceil_div(shape[2], kStreamThreads >> log2),
                across = ceil_div(shape[3], kRun << log2);
  blocks = {uint32_t(shape[1]), uint32_t(down), uint32_t(across), log2, shape[2], shape[3]};
  return shape[0] * shape[1] * down * across;
}

void add_streaming_kernels(const Machine& machine, KernelTable& table) {
  for (const Variant& variant : kVariants) {
    Kernel<AddReluMulProblem>& kernel = table.add_relu_mul.emplace_back();
    kernel.name = variant.name;
    kernel.dtypes = kDeviceFloats;
    kernel.tile.n = static_cast<int>(variant.tiles_per_step * kTileBytes / sizeof(float));
    kernel.cost = [&variant, machine](const AddReluMulProblem& p) {
      Grid grid = grid_of(variant, p, machine);
      grid.seconds *= double(round_up(grid.groups, machine.cores)) / double(grid.groups);
      return machine.launch_s + grid.seconds / variant.efficiency;
    };
    kernel.launch = [&variant, machine](Queue& queue, const AddReluMulProblem& p, Address) {
      Launcher::of(queue).launch(
          Shader("add_relu_mul", {sources::elements, sources::activation, sources::add_relu_mul})
              .with_element(p.dtype)
              .define("STEPS", variant.steps)
              .define("TILES_PER_STEP", variant.tiles_per_step),
          grid_of(variant, p, machine),
          AddReluMulArguments{static_cast<float>(p.bias), static_cast<float>(p.scale), p.count},
          {p.x, p.y});
    };
  }
}

void Launcher::copy(const CopyProblem& p) {
  CopyArguments args{};
  for (int axis = 0; axis < kRank; ++axis) {
    args.strides[axis] = {p.source_strides[axis], p.target_strides[axis]};
  }
  // Blocks are as wide as the rows, but square in a transpose, so that both sides use whole lines.
  const bool transposing = p.shape[2] > 1 && std::abs(p.source_strides[3]) > 1 &&
                           std::abs(p.source_strides[2]) < std::abs(p.source_strides[3]);
  const int64_t groups = cut_into_blocks(p.shape, transposing ? 8 : kStreamThreads, args.blocks);
  args.below_diagonal = p.below_diagonal;
  const bool widens = p.target_dtype != p.source_dtype;
  Shader shader("strided_copy", {sources::elements, sources::blocks, sources::copy});
  shader.define("WIDEN", widens);
  launch(widens ? shader.with_element(p.source_dtype) : shader.with_bits_of(p.source_dtype),
         grid_of(groups, 2 * kTileBytes, machine()), args, {p.source, p.target});
}

void Launcher::fill(Address target, uint8_t byte, size_t bytes) {
  const auto begin = static_cast<int64_t>(target.offset % kStreamBytes);
  const FillArguments args{byte * 0x01010101u, begin, begin + static_cast<int64_t>(bytes)};
  launch(Shader("fill_bytes", {sources::utilities}),
         grid_of(ceil_div(args.end, kTileBytes), kTileBytes, machine()), args, {target + -begin});
}

void Launcher::count_mismatches(Address x, Address y, int64_t words, Address counter) {
  launch(Shader("count_mismatches", {sources::utilities}),
         grid_of(ceil_div(words, int64_t{kStreamThreads} * kRun), 2 * kTileBytes, machine()),
         MismatchArguments{words}, {x, y, counter});
}

void Launcher::launch_empty() {
  launch(Shader("empty_kernel", {sources::utilities}), {1, 1}, {}, {});
}

}  // namespace gpukern::metal
