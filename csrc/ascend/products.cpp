#include "ascend/products.h"

#include <algorithm>

namespace gpukern::ascend {
namespace {

// A shallower range of k saves less than the epilogue's launch costs.
constexpr int64_t kLeastSplitDepth = 1024;

// Of a matrix whose lines are its rows, or else its columns.
Strides strides_of(const Matrix& x, bool column_major) {
  const int64_t size = x.element.bytes;
  return {(column_major ? x.col_stride : x.row_stride) / size, x.outer_stride / size,
          x.inner_stride / size};
}

// The vector cores apply scales that vary along k as they widen, and the others to the sums.
ScalesArgs scales_if(const Scales& x, bool varying) {
  constexpr int kSize = sizeof(float);
  return {
      {x.vary_along_k() == varying ? x.address.offset : 0,
       {x.outer_stride / kSize, x.inner_stride / kSize, x.col_stride / kSize, x.row_stride / kSize},
       kSize,
       DType::f32},
      x.lines,
      x.depth,
      x.first_line};
}

// The bias reaches the cube in whole 32-byte blocks. See matmul.h for the depth.
bool cube_can_finish(const MatmulProblem& p) {
  const Epilogue& epilogue = p.epilogue;
  if (p.dtype == DType::i8 || p.reproducible || epilogue.scale != 1) return false;
  if (epilogue.activation > Activation::relu || epilogue.residual.address) return false;
  return epilogue.bias ? p.n % 8 == 0 && p.k * size_of(p.dtype) > kSliceDepthBytes
                       : epilogue.bias_scalar == 0;
}

// For k in one range, and sums that are stored as they are.
MatmulArgs product_args(const MatmulProblem& p, Tile block, bool a_column_major,
                        bool b_column_major) {
  MatmulArgs args{};
  args.m = p.m, args.n = p.n, args.k = p.k;
  args.products = p.products(), args.inner = p.inner;
  args.splits = 1, args.split_depth = p.k;
  args.a = strides_of(p.a, a_column_major), args.a_column_major = a_column_major;
  args.b = strides_of(p.b, b_column_major), args.b_column_major = b_column_major;
  args.c = strides_of(p.c, false);
  args.block_rows = block.m, args.block_cols = block.n;
  args.dtype = p.dtype, args.out_dtype = DType::f32;
  args.shuffles = !p.reproducible, args.upper_only = p.upper_only;
  return args;
}

EpilogueArgs epilogue_args(const MatmulProblem& p, const MatmulArgs& product) {
  const Epilogue& epilogue = p.epilogue;
  EpilogueArgs args{};
  args.m = p.m, args.n = p.n;
  args.products = p.products(), args.inner = p.inner;
  args.splits = product.splits, args.split_stride = product.split_stride;
  args.sums = product.c, args.integers = product.dtype == DType::i8;
  args.c_address = p.c.address.offset, args.c = strides_of(p.c, false);
  args.out_dtype = p.out_dtype;
  args.a_scales = scales_if(p.a_scales, false), args.b_scales = scales_if(p.b_scales, false);
  args.bias_address = epilogue.bias.offset;
  args.bias_scalar = static_cast<float>(epilogue.bias_scalar);
  args.activation = epilogue.activation;
  args.scale = static_cast<float>(epilogue.scale);
  args.residual_address = epilogue.residual.address.offset;
  if (args.residual_address) args.residual = strides_of(epilogue.residual, false);
  return args;
}

}  // namespace

MatmulPlan::MatmulPlan(const MatmulProblem& p, CubeKernel kernel, Cores cores) {
  const bool integers = p.dtype == DType::i8;
  const int64_t tiles = count_blocks(p, kernel.block);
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
  MatmulArgs args = product_args(p, kernel.block, p.a.column_major(), p.b.column_major());
  args.splits = plan.splits, args.split_depth = plan.split_depth, args.hf32 = kernel.hf32;
  if (!plan.needs_epilogue) {
    args.out_dtype = p.out_dtype;
    args.has_bias = static_cast<bool>(p.epilogue.bias);
    args.relu = p.epilogue.activation == Activation::relu;
  }
  Address sums = p.c.address;
  if (plan.workspace_bytes != 0) {
    sums = workspace;
    args.c = {p.n, p.inner * p.m * p.n, p.m * p.n};
    args.split_stride = p.products() * p.m * p.n;
  }
  launch_matmul(grid_for(plan.blocks, target.cores.cube, target.stream), bytes_at(p.a.address),
                bytes_at(p.b.address), bytes_at(p.epilogue.bias), bytes_at(sums), args);
  if (plan.needs_epilogue) enqueue_epilogue(target, sums, epilogue_args(p, args));
}

// float16 holds every narrow value, but not a scaled one: only a float a lets those be rounded.
DType widened_type_of(const MatmulProblem& p) {
  if (!is_narrow(p.a.element.dtype)) return p.a.element.dtype;
  return p.a_scales.vary_along_k() || p.b_scales.vary_along_k() ? DType::f32 : DType::f16;
}

void enqueue_paired_matmul(Target target, const MatmulProblem& p, DType cube_type, Tile block,
                           Address workspace, uint64_t flags_address) {
  MatmulArgs product = product_args(p, block, false, true);
  product.dtype = cube_type;
  product.c = {kBlockCols, 0, 0};  // The sums go to a slot.
  launch_paired_matmul(grid_for(count_blocks(p, block), target.cores.cube, target.stream),
                       bytes_at(workspace),
                       {product,
                        {p.a.address.offset, p.a.element.dtype, scales_if(p.a_scales, true)},
                        {p.b.address.offset, p.dtype, scales_if(p.b_scales, true)},
                        epilogue_args(p, product),
                        flags_address});
}

}  // namespace gpukern::ascend
