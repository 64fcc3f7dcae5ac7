// What happens to a product's sums on their way to memory.
#pragma once

#include "core/contract/layouts.h"

namespace gpukern {

// Each kernel language has one function for each of these. All keep NaN. The smooth ones take
// infinity to itself and its negative to zero.
enum class Activation : uint8_t { none, relu, gelu, gelu_tanh, silu };
inline constexpr const char* kActivationNames[] = {"none", "relu", "gelu", "gelu_tanh", "silu"};

inline constexpr SetOf<Activation> kAllActivations = [] {
  SetOf<Activation> all;
  for (size_t i = 0; i < sizeof kActivationNames / sizeof *kActivationNames; ++i)
    all.insert(Activation(i));
  return all;
}();

// activation(sum + bias) * scale + residual, in the accumulator's type, to be rounded once.
struct Epilogue {
  Address bias;                   // one contiguous value for each column, or null
  DType bias_dtype = DType::f32;  // the accumulator's, unless the kernel fuses a narrow bias
  double bias_scalar = 0;  // used when `bias` is null; already rounded to the accumulator's type
  Activation activation = Activation::none;
  double scale = 1;  // already rounded to the accumulator's type
  Matrix residual;   // at a null address if there is none

  bool is_identity() const {
    return !bias && bias_scalar == 0 && activation == Activation::none && scale == 1 &&
           !residual.address;
  }
};

// The epilogues that a kernel applies itself. Every kernel takes a bias and a scale. For anything
// else that it does not list, core has it store plain sums, and finishes them in a second pass.
struct Fusions {
  SetOf<Activation> activations = {Activation::none, Activation::relu};
  // A residual of c's type with contiguous rows, whose other strides may be zero but not negative.
  bool residual = false;
  // The residual may be c itself. A kernel that stores any element twice cannot take that.
  bool residual_in_place = false;
  // Bytes that the addresses, the strides and the length of a row must be a multiple of, in both
  // the residual and c.
  int residual_alignment = 1;
  bool narrow_bias = false;  // of the operands' 16-bit type, or c's if they are narrow
};

}  // namespace gpukern
