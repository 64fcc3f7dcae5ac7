// The operations. Each comment lists the inputs and then the numbers, in order. Python has chosen
// the types; each operation checks the shapes.
#pragma once

#include <map>

#include "core/contract/along_axis.h"
#include "core/contract/elementwise.h"
#include "core/ops/quantized.h"
#include "core/runtime/operation.h"

namespace gpukern {

using OperationPointer = std::unique_ptr<Operation>;

struct MatmulSettings {
  DType dtype;  // that the operands are converted to; or, if they keep theirs, the narrow one's
  DType out_dtype;
  Activation activation;
  bool allow_tf32, reproducible;
  std::array<BlockShape, 2> blocks;  // of a's scales, and of b's
  std::array<Packing, 2> packings;
};

// a and b, and then if there are any: bias, residual, a's scales, b's scales, and sums carried from
// another part of k. The bias where there is no array, the scale, and their imaginary parts.
OperationPointer matmul(const MatmulSettings& settings);
// x. The results are its narrow values and their scales.
OperationPointer quantize(DType dtype, DType narrow, BlockShape block);
// Values, and optional scales.
OperationPointer dequantize(DType dtype, BlockShape block, Packing packing);
// x; bias and scale.
OperationPointer add_relu_mul(DType dtype);

// The program's arrays; its numbers. The steps need no slots.
OperationPointer elementwise(DType dtype, DType out_dtype, const std::vector<Program::Step>& steps);

// x, optional weight, optional bias; scale and epsilon.
OperationPointer normalize(DType dtype, NormalizeProblem::Formula formula);

// x. The results are the values and their indices.
OperationPointer top_k(DType dtype, int64_t k, bool largest);

// q, k, v, optional bias; the scale.
OperationPointer attention(DType dtype, bool causal);

// x, which is converted to `dtype`. `axes` has a bit for each, and those get size 1.
OperationPointer reduce(DType dtype, ReduceProblem::Fold fold, uint64_t axes);

// The table, and the indices into its first axis.
OperationPointer lookup(DType dtype);

// x, which is converted to `dtype`, and broadcast to any `out`. A new value's axes lie in x's order
// or are row-major.
OperationPointer copy(DType dtype, bool row_major);

// What the planner expects of each kernel that takes a dense, row-major product, in seconds.
std::map<std::string, double> estimate_matmul(Runtime& runtime, DType dtype, int64_t m, int64_t n,
                                              int64_t k, int64_t products);

// Adds the kernels that core composes of a device's own.
KernelTable with_composed_kernels(KernelTable table);

// Each makes a dense copy whose axes lie in the source's order.
Array copy_to_device(Runtime& runtime, const Array& source, DType dtype);
Array copy_to_host(const Array& source);

}  // namespace gpukern
