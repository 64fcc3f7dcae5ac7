#include "cuda/hopper/tensor_maps.h"

#include <algorithm>
#include <string>

namespace gpukern::cuda::hopper {
namespace {

// A batch of matrices as TMA sees it: lines of contiguous elements.
struct Tensor {
  void* address;
  CUtensorMapDataType type;
  int element_bytes;
  int64_t length, lines, inner, outer;
  int64_t line_bytes, inner_bytes, outer_bytes;
};

CUtensorMapDataType plain_bits(int element_bytes) {
  if (element_bytes == 1) return CU_TENSOR_MAP_DATA_TYPE_UINT8;
  return element_bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32 : CU_TENSOR_MAP_DATA_TYPE_UINT16;
}

CUtensorMap encode(const Tensor& x, int box_length, int box_lines) {
  static const auto encode_tiled = reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(
      driver_function("cuTensorMapEncodeTiled"));
  const cuuint64_t sizes[] = {cuuint64_t(x.length), cuuint64_t(x.lines), cuuint64_t(x.inner),
                              cuuint64_t(x.outer)};
  // The stride of a dimension of one is never used, but must still be aligned.
  const auto stride = [](int64_t size, int64_t bytes) { return cuuint64_t(size > 1 ? bytes : 16); };
  const cuuint64_t strides[] = {stride(x.lines, x.line_bytes), stride(x.inner, x.inner_bytes),
                                stride(x.outer, x.outer_bytes)};
  const cuuint32_t box[] = {cuuint32_t(box_length), cuuint32_t(box_lines), 1, 1};
  const cuuint32_t unit[] = {1, 1, 1, 1};
  const int box_bytes = box_length * x.element_bytes;
  const CUtensorMapSwizzle swizzle = box_bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                                     : box_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                                       : CU_TENSOR_MAP_SWIZZLE_32B;
  CUtensorMap map;
  const CUresult status = encode_tiled(
      &map, x.type, 4, x.address, sizes, strides, box, unit, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    throw DeviceError("CUDA failed to encode a tensor map: driver error " + std::to_string(status));
  }
  return map;
}

// a or b, which has `extent` rows or columns against the tile's `tile_extent`. The ranks of its
// sharers are `rank_stride` apart.
Operand operand_of(const GemmKernel& kernel, const MatmulProblem& p, const Matrix& matrix,
                   bool k_major, int64_t extent, int tile_extent, int sharers, int rank_stride) {
  const bool widened = kernel.math == Math::weights && is_narrow(matrix.element.dtype);
  const int bytes = matrix.element.bytes, packing = matrix.element == DType::i4 ? 2 : 1;
  const int stage_k = widened ? kPanel / packing : kStepBytes / bytes;
  const bool holds_terms = kernel.math == Math::terms && bytes == 2;
  const int64_t k = holds_terms ? kTerms * round_up(p.k, stage_k) : ceil_div(p.k, packing);
  Operand operand{};
  operand.k_major = k_major;
  operand.inner_step = matrix.inner_stride != 0;
  operand.outer_step = matrix.outer_stride != 0;

  // As TFLOAT32, TMA rounds to nearest what wgmma would truncate.
  const Tensor tensor{
      matrix.address.as(),
      kernel.math == Math::tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : plain_bits(bytes),
      bytes,
      k_major ? k : extent,
      k_major ? extent : k,
      operand.inner_step ? p.inner : 1,
      operand.outer_step ? p.outer : 1,
      matrix.dense().leading * bytes,
      matrix.inner_stride,
      matrix.outer_stride};
  operand.sharers = sharers;
  for (int i = 0; i < sharers; ++i) operand.sharer_mask |= 1 << i * rank_stride;

  // What lies past the end of a small matrix is not even zeroed: it reaches no sum that is stored.
  const int needed = int(std::min<int64_t>(extent, tile_extent));
  int length = stage_k, lines = stage_k;
  if (k_major) {
    lines = widened ? tile_extent : needed, operand.boxes = 1;  // one box spans all the panels
  } else {
    length = std::min(stage_k, tile_extent), operand.boxes = int(ceil_div(needed, stage_k));
  }
  operand.line_bytes = length * bytes;

  // Sharers take whole boxes if they can, or else lines of each. A box starts on 128 bytes of
  // shared memory, and its swizzle follows the address.
  if (operand.boxes % sharers == 0) {
    operand.piece_boxes = operand.boxes /= sharers;
  } else {
    operand.piece_lines = int(round_up(ceil_div(lines, sharers), kStepBytes / operand.line_bytes));
    operand.last_line = lines - operand.piece_lines;
    lines = operand.piece_lines;
  }
  operand.stage_bytes = sharers * operand.boxes * lines * operand.line_bytes;
  operand.map = encode(tensor, length, lines);
  return operand;
}

}  // namespace

Operand describe_a(const GemmKernel& kernel, const MatmulProblem& p, const Plan& plan) {
  return operand_of(kernel, p, p.a, !p.a.dense().column_major, p.m, kernel.m, plan.cluster_n,
                    plan.cluster_m);
}

Operand describe_b(const GemmKernel& kernel, const MatmulProblem& p, const Plan& plan) {
  return operand_of(kernel, p, p.b, p.b.dense().column_major, p.n, kernel.n, plan.cluster_m, 1);
}

CUtensorMap encode_output(const GemmKernel& kernel, const Output& c, int64_t inner, int64_t outer,
                          int warps) {
  const int bytes = size_of(c.dtype);
  const Tensor tensor{c.address, plain_bits(bytes), bytes,         c.n,          c.m, inner,
                      outer,     c.row_bytes,       c.inner_bytes, c.outer_bytes};
  if (kernel.transposed) return encode(tensor, warps * kWarpRows, kernel.n);
  return encode(tensor, chunk_row_bytes(kernel.n * bytes) / bytes, kWarpRows);
}

}  // namespace gpukern::cuda::hopper
