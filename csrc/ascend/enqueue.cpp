#include "ascend/enqueue.h"

#include <algorithm>
#include <string>

#include "core/contract/errors.h"
#include "core/contract/half.h"

namespace gpukern::ascend {
namespace {

// A shallower range of k saves less than the epilogue's launch costs.
constexpr int64_t kLeastSplitDepth = 1024;

// Kernels loop over their tiles, so a launch has at most one block a core.
Grid grid_for(int64_t tiles, int cores, void* stream) {
  return {static_cast<uint32_t>(std::min<int64_t>(tiles, cores)), stream};
}

Grid vector_grid(Target target, int64_t tiles) {
  return grid_for(tiles, target.cores.vector, target.stream);
}

Strides strides_of(const DenseMatrix& x) { return {x.leading, x.outer_stride, x.inner_stride}; }

ArrayArgs array_of(const Scales& x) {
  constexpr int kSize = sizeof(float);
  return {
      x.address.offset,
      {x.outer_stride / kSize, x.inner_stride / kSize, 0, x.lines == 1 ? x.row_stride / kSize : 0},
      kSize,
      DType::f32};
}

// The bias reaches the cube in whole 32-byte blocks. See matmul.h for the depth.
bool cube_can_finish(const MatmulProblem& p) {
  const Epilogue& epilogue = p.epilogue;
  if (p.dtype == DType::i8 || p.reproducible || epilogue.scale != 1) return false;
  return epilogue.bias ? p.n % 8 == 0 && p.k * size_of(p.dtype) > kSliceDepthBytes
                       : epilogue.bias_scalar == 0;
}

// As one launch of `transpose`, if the source is contiguous along another axis than the target.
bool enqueue_transpose(Target target, const CopyProblem& p) {
  int along = 2;
  while (along >= 0 && (p.source_strides[along] != 1 || p.shape[along] == 1)) --along;
  if (along < (p.below_diagonal ? 2 : 0) || p.source_dtype != p.target_dtype ||
      p.target_strides[3] != 1 || p.source_strides[3] == 1)
    return false;
  const int outer = along == 0 ? 1 : 0, inner = along == 2 ? 1 : 2;
  const TransposeArgs args = {
      p.shape[outer] * p.shape[inner],
      p.shape[inner],
      p.shape[along],
      p.shape[3],
      {p.source_strides[3], p.source_strides[outer], p.source_strides[inner]},
      {p.target_strides[along], p.target_strides[outer], p.target_strides[inner]},
      size_of(p.source_dtype),
      p.below_diagonal};
  const int64_t squares =
      args.products * ceil_div(args.rows, kTransposeSide) * ceil_div(args.cols, kTransposeSide);
  launch_transpose(vector_grid(target, squares), bytes_at(p.source), bytes_at(p.target), args);
  return true;
}

void enqueue_epilogue(Target target, const MatmulProblem& p, const MatmulArgs& product,
                      Address sums) {
  EpilogueArgs args{};
  args.m = p.m;
  args.n = p.n;
  args.products = p.products();
  args.inner = p.inner;
  args.splits = product.splits;
  args.split_stride = product.split_stride;
  args.sums = product.c;
  args.c = strides_of(p.c.dense());
  args.bias_scalar = static_cast<float>(p.epilogue.bias_scalar);
  args.scale = static_cast<float>(p.epilogue.scale);
  args.out_dtype = p.out_dtype;
  args.has_bias_vector = static_cast<bool>(p.epilogue.bias);
  args.relu = p.epilogue.activation == Activation::relu;
  args.integers = p.dtype == DType::i8;
  args.a_scales = array_of(p.a_scales), args.b_scales = array_of(p.b_scales);
  const int64_t tiles = ceil_div(p.m, kEpilogueRows) * ceil_div(p.n, kEpilogueCols) * p.products();
  launch_epilogue(vector_grid(target, tiles), bytes_at(sums), bytes_at(p.epilogue.bias),
                  bytes_at(p.c.address), args);
}

Conversion conversion_of(const CopyProblem& p) {
  if (p.source_dtype == p.target_dtype)
    return size_of(p.source_dtype) == 1 ? Conversion::bytes : Conversion::none;
  if (size_of(p.source_dtype) == 2 && p.target_dtype == DType::f32) {
    return p.source_dtype == DType::f16 ? Conversion::widen_f16 : Conversion::widen_bf16;
  }
  throw TypeError(std::string("an Ascend device cannot convert ") + name_of(p.source_dtype) +
                  " to " + name_of(p.target_dtype) + "; convert the array on the host");
}

}  // namespace

MatmulPlan::MatmulPlan(const MatmulProblem& p, CubeKernel kernel, Cores cores) {
  const Tile block = kernel.block;
  const bool integers = p.dtype == DType::i8;
  const int64_t tiles = ceil_div(p.m, block.m) * ceil_div(p.n, block.n) * p.products();
  const int64_t wanted =
      p.reproducible || integers
          ? 1
          : std::max<int64_t>(std::min(cores.cube / tiles, p.k / kLeastSplitDepth), 1);
  split_depth = round_up(ceil_div(p.k, wanted), kPanelDepthBytes / size_of(p.dtype));
  splits = ceil_div(p.k, split_depth);
  blocks = tiles * splits;
  const bool finished =
      integers ? p.is_exact() : p.epilogue.is_identity() || (kernel.fuses && cube_can_finish(p));
  needs_epilogue = splits > 1 || !finished;
  const bool in_place = !needs_epilogue || (splits == 1 && p.out_dtype == DType::f32);
  workspace_bytes = in_place ? 0 : sizeof(float) * splits * p.products() * p.m * p.n;
}

void enqueue_matmul(Target target, const MatmulProblem& p, CubeKernel kernel, Address workspace) {
  const MatmulPlan plan(p, kernel, target.cores);
  const DenseMatrix a = p.a.dense(), b = p.b.dense();
  MatmulArgs args{};
  args.m = p.m;
  args.n = p.n;
  args.k = p.k;
  args.products = p.products();
  args.inner = p.inner;
  args.splits = plan.splits;
  args.split_depth = plan.split_depth;
  args.a = strides_of(a);
  args.b = strides_of(b);
  args.c = strides_of(p.c.dense());
  args.block_rows = kernel.block.m;
  args.block_cols = kernel.block.n;
  args.dtype = p.dtype;
  args.out_dtype = plan.needs_epilogue ? DType::f32 : p.out_dtype;
  args.a_column_major = a.column_major;
  args.b_column_major = b.column_major;
  args.has_bias = !plan.needs_epilogue && p.epilogue.bias;
  args.relu = !plan.needs_epilogue && p.epilogue.activation == Activation::relu;
  args.hf32 = kernel.hf32, args.shuffles = !p.reproducible, args.upper_only = p.upper_only;
  Address sums = p.c.address;
  if (plan.workspace_bytes != 0) {
    sums = workspace;
    args.c = {p.n, p.inner * p.m * p.n, p.m * p.n};
    args.split_stride = p.products() * p.m * p.n;
  }
  launch_matmul(grid_for(plan.blocks, target.cores.cube, target.stream), bytes_at(a.address),
                bytes_at(b.address), bytes_at(p.epilogue.bias), bytes_at(sums), args);
  if (plan.needs_epilogue) enqueue_epilogue(target, p, args, sums);
}

void enqueue_add_relu_mul(Target target, const AddReluMulProblem& p, Streaming variant) {
  const int64_t tiles = ceil_div(p.count * size_of(p.dtype), tile_bytes_of(variant));
  launch_add_relu_mul(
      vector_grid(target, tiles), bytes_at(p.x), bytes_at(p.y),
      {p.count, static_cast<float>(p.bias), static_cast<float>(p.scale), p.dtype, variant});
}

void enqueue_copy(Target target, const CopyProblem& p) {
  if (enqueue_transpose(target, p)) return;
  CopyArgs args{};
  args.below_diagonal = p.below_diagonal;
  args.conversion = conversion_of(p);
  const int per_pair = args.conversion == Conversion::bytes ? 2 : 1;
  const int units = size_of(p.source_dtype) * per_pair / 2;  // in one element
  // If the last axis is contiguous on both sides, it is the line and the others move up.
  const int shift = !p.below_diagonal && p.source_strides[3] == 1 && p.target_strides[3] == 1;
  args.width = (shift ? p.shape[3] : 1) * units;
  args.shape[0] = 1;
  for (int axis = shift; axis < kRank; ++axis) {
    args.shape[axis] = p.shape[axis - shift];
    args.source_strides[axis] = p.source_strides[axis - shift] * units;
    args.target_strides[axis] = p.target_strides[axis - shift] * units;
  }
  const int64_t pairs = ceil_div(args.width, per_pair);
  args.tile_width = pairs <= kCopyNarrowWidth ? kCopyNarrowWidth
                    : pairs < kCopyTile / 4   ? kCopyMediumWidth
                                              : kCopyTile;
  const int64_t tiles = args.shape[0] * args.shape[1] * args.shape[2] *
                        ceil_div(args.shape[3], kCopyTile / args.tile_width) *
                        ceil_div(pairs, args.tile_width);
  launch_copy(vector_grid(target, tiles), bytes_at(p.source), bytes_at(p.target), args);
}

void enqueue_count_mismatches(Target target, Address x, Address y, int64_t words, Address counter) {
  launch_count_mismatches(vector_grid(target, ceil_div(words, kMismatchTile)), bytes_at(x),
                          bytes_at(y), bytes_at(counter), words);
}

// The vector cores first fill the outputs with ones, which the cube cores take as operands.
void enqueue_cube_peak(Target target, DType dtype, int64_t iterations, Address outputs) {
  const uint32_t one = dtype == DType::f16 ? float_to_f16(1) : float_to_bf16(1);
  const float ones =
      dtype == DType::f32 ? 1 : bit_cast<float>(dtype == DType::i8 ? 0x01010101 : one << 16 | one);
  const auto blocks = static_cast<uint32_t>(target.cores.cube);
  launch_vector_peak({blocks * (kCubePeakSide * kCubePeakSide / kVectorPeakLanes), target.stream},
                     bytes_at(outputs), 0, ones, 0);
  launch_cube_peak({blocks, target.stream}, bytes_at(outputs), iterations, dtype);
  if (dtype != DType::i8) return;
  MatmulProblem as_floats;  // The outputs are int32 so far.
  as_floats.dtype = dtype, as_floats.m = blocks * kCubePeakSide, as_floats.n = kCubePeakSide;
  as_floats.c = {outputs, DType::f32, kCubePeakSide * sizeof(float), sizeof(float)};
  MatmulArgs sums{};
  sums.splits = 1, sums.c = strides_of(as_floats.c.dense());
  enqueue_epilogue(target, as_floats, sums, outputs);
}

}  // namespace gpukern::ascend
