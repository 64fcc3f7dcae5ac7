// y = activation(x + bias) * scale + residual, rounded once to y's type.
#pragma once

#include "cpu/simd/math.h"

namespace gpukern::cpu {
namespace {

// NaN fails the comparison, and so is kept.
template <class S>
GPUKERN_INLINE typename S::Value activate(typename S::Value sum, Activation activation) {
  using Value = typename S::Value;
  if (activation == Activation::relu) return sum <= Value{} ? Value{} : sum;
  return activation == Activation::none ? sum : Math<S>::activate(activation, sum);
}

template <class S, DType kFrom, DType kTo>
void apply_epilogue(Rows y, Rows x, int64_t rows, int64_t cols, const Epilogue& epilogue) {
  using Value = typename S::Value;
  using Scalar = typename S::Scalar;
  constexpr int kFromSize = size_of(kFrom), kToSize = size_of(kTo), kSize = sizeof(Scalar);
  const char* const biases = epilogue.bias;
  const Scalar bias = epilogue.bias_scalar, scale = epilogue.scale;
  const Activation activation = epilogue.activation;
  const bool streaming = kTo == S::kType && epilogue.bypass_cache;

  for (int64_t row = 0; row < rows; ++row) {
    const char* from = x.row(row);
    const char* residual = epilogue.residual.data ? epilogue.residual.row(row) : nullptr;
    char* to = y.row(row);
    int64_t col = 0;
    for (; col + S::kLanes <= cols; col += S::kLanes) {
      const Value sum = S::template read<kFrom>(from + col * kFromSize) +
                        (biases ? load<Value>(biases + col * kSize) : S::broadcast(bias));
      Value result = activate<S>(sum, activation) * scale;
      if (residual) result += S::template read<kTo>(residual + col * kToSize);
      if (streaming) {
        S::Isa::stream(to + col * kToSize, result);
      } else {
        S::template write<kTo>(to + col * kToSize, result);
      }
    }
    if (const int rest = static_cast<int>(cols - col)) {
      const Value sum = S::template read_first<kFrom>(from + col * kFromSize, rest) +
                        (biases ? S::template read_first<S::kType>(biases + col * kSize, rest)
                                : S::broadcast(bias));
      Value result = activate<S>(sum, activation) * scale;
      if (residual) result += S::template read_first<kTo>(residual + col * kToSize, rest);
      S::template write_first<kTo>(to + col * kToSize, result, rest);
    }
  }
  if (streaming) S::Isa::end_streaming();
}

}  // namespace
}  // namespace gpukern::cpu
