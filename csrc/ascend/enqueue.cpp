#include "ascend/enqueue.h"

#include <string>

#include "core/contract/errors.h"
#include "core/contract/half.h"

namespace gpukern::ascend {
namespace {

Grid vector_grid(Target target, int64_t tiles) {
  return grid_for(tiles, target.cores.vector, target.stream);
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

void enqueue_epilogue(Target target, Address sums, const EpilogueArgs& args) {
  const int64_t tiles = ceil_div(args.m, kEpilogueRows) * ceil_div(args.n, kEpilogueCols);
  launch_epilogue(vector_grid(target, tiles * args.products), bytes_at(sums), args);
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
  EpilogueArgs as_floats{};  // The outputs are int32 so far.
  as_floats.m = blocks * kCubePeakSide, as_floats.n = kCubePeakSide;
  as_floats.products = as_floats.inner = as_floats.splits = 1, as_floats.scale = 1;
  as_floats.sums = as_floats.c = {kCubePeakSide, 0, 0};
  as_floats.c_address = outputs.offset, as_floats.out_dtype = DType::f32, as_floats.integers = true;
  enqueue_epilogue(target, outputs, as_floats);
}

}  // namespace gpukern::ascend
