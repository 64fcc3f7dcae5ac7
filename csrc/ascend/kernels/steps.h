// The opcodes and activations on runs of values. Arithmetic on floats is the vector unit's work.
// Comparisons, integers and the functions that it lacks are the scalar unit's, and far slower.
#pragma once

#include "ascend/kernels/scalar_math.h"
#include "ascend/kernels/values.h"

namespace gpukern::ascend {

constexpr uint32_t kScratch = kFirstRun,
                   kFirstFreeRun = kScratch + kRunBytes;  // two runs of floats

// x / (1 + e^-y), which overwrites y. From -1024 down the weight is 0, and stopping x keeps
// -infinity from making NaN.
template <class Floats>
PTO_INTERNAL void weigh(Floats& x, Floats& y) {
  GPUKERN_VECTOR(TMULS(y, y, -1.0f));
  GPUKERN_VECTOR(TEXP(y, y));
  GPUKERN_VECTOR(TADDS(y, y, 1.0f));
  GPUKERN_VECTOR(TMAXS(x, x, -1024.0f));
  GPUKERN_VECTOR(TDIV(x, x, y));
}

// To add an activation, give it a case here.
PTO_INTERNAL void activate_run(Activation activation, uint32_t address, int count) {
  auto x = Run<float>::at(address, count), y = Run<float>::at(kScratch, count);
  auto size = Run<float>::at(kScratch + Run<float>::kBytes, count);
  switch (activation) {
    case Activation::none:
      break;
    case Activation::relu:
      TMAXS(x, x, 0.0f);
      break;
    case Activation::gelu: {
      // relu(x) - |x| * tail, with a polynomial for log2 of the normal distribution's tail beyond
      // |x|, which gives that to 2e-8.
      const float fit[] = {2.97949973e-5f,  -1.46990176e-4f, -2.1693499e-4f, 7.14962417e-3f,
                           -5.25437556e-2f, -0.459196329f,   -1.15110612f,   -1.0f};
      GPUKERN_VECTOR(TABS(size, x));
      GPUKERN_VECTOR(TMINS(size, size, 1024.0f));
      GPUKERN_VECTOR(TEXPANDS(y, -1.91876143e-6f));
      for (const float coefficient : fit) {
        GPUKERN_VECTOR(TMUL(y, y, size));
        GPUKERN_VECTOR(TADDS(y, y, coefficient));
      }
      GPUKERN_VECTOR(TMULS(y, y, 0.693147181f));
      GPUKERN_VECTOR(TEXP(y, y));
      GPUKERN_VECTOR(TMUL(y, y, size));
      GPUKERN_VECTOR(TMAXS(x, x, 0.0f));
      TSUB(x, x, y);
      break;
    }
    case Activation::gelu_tanh:
      GPUKERN_VECTOR(TMUL(y, x, x));
      GPUKERN_VECTOR(TMULS(y, y, 0.0713548163f));
      GPUKERN_VECTOR(TADDS(y, y, 1.59576912f));
      GPUKERN_VECTOR(TMUL(y, y, x));
      weigh(x, y);
      break;
    case Activation::silu:
      GPUKERN_VECTOR(TMULS(y, x, 1.0f));
      weigh(x, y);
      break;
  }
  pipe_barrier(PIPE_V);
}

// False if the vector unit has no instruction for it.
PTO_INTERNAL bool vector_step(Opcode opcode, uint32_t target, uint32_t first, uint32_t second,
                              int count) {
  auto out = Run<float>::at(target, count), x = Run<float>::at(first, count),
       y = Run<float>::at(second, count);
  auto nans = Run<float>::at(kScratch, count);
  switch (opcode) {
    case Opcode::input:
      TMULS(out, y, 1.0f);
      break;
    case Opcode::negative:
      TMULS(out, x, -1.0f);
      break;
    case Opcode::absolute:
      TABS(out, x);
      break;
    case Opcode::add:
      TADD(out, x, y);
      break;
    case Opcode::subtract:
      TSUB(out, x, y);
      break;
    case Opcode::multiply:
      TMUL(out, x, y);
      break;
    case Opcode::divide:
      TDIV(out, x, y);
      break;
    case Opcode::sqrt:
      TSQRT(out, x);
      break;
    case Opcode::exp:
      TEXP(out, x);
      break;
    case Opcode::log:
      TLOG(out, x);
      break;
    case Opcode::minimum:
    case Opcode::maximum:  // Only the first operand's NaN is sure to be kept, so y's is added.
      GPUKERN_VECTOR(TMAXS(nans, y, 0.0f));
      TMINS(nans, nans, 0.0f);
      if (opcode == Opcode::minimum) TMIN(out, x, y);
      if (opcode == Opcode::maximum) TMAX(out, x, y);
      pipe_barrier(PIPE_V);
      TADD(out, out, nans);
      break;
    default:
      return false;
  }
  return true;
}

template <class Value>
PTO_INTERNAL Value scalar_step(Opcode opcode, Value x, Value y) {
  constexpr bool kFloat = std::is_same<Value, float>::value;
  using Wrapping = typename std::conditional<kFloat, float, uint64_t>::type;
  const Wrapping u = x, v = y;
  if constexpr (kFloat) {
    if (opcode == Opcode::power) return power(x, y);
    if (opcode == Opcode::tanh) return hyperbolic_tangent(x);
    if (opcode == Opcode::sin || opcode == Opcode::cos) return sine(x, opcode == Opcode::cos);
  }
  switch (opcode) {
    case Opcode::negative:
      return -u;
    case Opcode::absolute:
      return x < 0 ? -u : u;
    case Opcode::logical_not:
      return x == 0 ? 1 : 0;
    case Opcode::add:
      return u + v;
    case Opcode::subtract:
      return u - v;
    case Opcode::multiply:
      return u * v;
    case Opcode::minimum:
      return x < y || x != x ? x : y;
    case Opcode::maximum:
      return x > y || x != x ? x : y;
    case Opcode::less:
      return x < y ? 1 : 0;
    case Opcode::less_equal:
      return x <= y ? 1 : 0;
    case Opcode::equal:
      return x == y ? 1 : 0;
    case Opcode::not_equal:
      return x != y ? 1 : 0;
    case Opcode::logical_and:
      return x != 0 && y != 0 ? 1 : 0;
    case Opcode::logical_or:
      return x != 0 || y != 0 ? 1 : 0;
    default:
      return y;
  }
}

// target = opcode(first, second), where `input` copies the second.
template <class Value>
PTO_INTERNAL void step(Opcode opcode, uint32_t target, uint32_t first, uint32_t second, int count) {
  if (!std::is_same<Value, float>::value || !vector_step(opcode, target, first, second, count)) {
    __ubuf__ Value *const out = scalars<Value>(target), *const x = scalars<Value>(first),
                          *const y = scalars<Value>(second);
    for (int i = 0; i < count; ++i) out[i] = scalar_step<Value>(opcode, x[i], y[i]);
  }
  settle();
}

// Combines a run's values in a tree. The run at `spare` is overwritten.
template <class Value>
PTO_INTERNAL Value fold_run(Opcode opcode, uint32_t source, uint32_t spare, int count) {
  constexpr int kBlock = kBlockBytes / sizeof(Value);  // A vector operand starts on a block.
  int blocks = count / kBlock;
  if (blocks > 0) step<Value>(Opcode::input, spare, source, source, blocks * kBlock);
  for (; blocks > 1; blocks -= blocks / 2) {
    step<Value>(opcode, spare, spare, spare + (blocks - blocks / 2) * kBlockBytes,
                blocks / 2 * kBlock);
  }
  __ubuf__ Value *const folded = scalars<Value>(spare), *const rest = scalars<Value>(source) +
                                                                      count / kBlock * kBlock;
  const int left = blocks * kBlock;
  Value total = left > 0 ? folded[0] : rest[0];
  for (int i = 1; i < left + count % kBlock; ++i)
    total = scalar_step<Value>(opcode, total, i < left ? folded[i] : rest[i - left]);
  settle();
  return total;
}

}  // namespace gpukern::ascend
