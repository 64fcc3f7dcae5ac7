// From finished float32 sums to elements of c.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/hopper/arguments.h"
#include "cuda/hopper/ptx.cuh"
#include "simt/activation.h"

namespace gpukern::cuda::hopper {

// Loading and widening are apart, so that other work can go on until the load arrives. A 16-bit
// bias comes in the aligned word that holds it: a choice between two loads would wait for them.
__device__ inline uint32_t bias_bits_at(const Output& c, int column) {
  if (!c.bias || column >= c.n) return __float_as_uint(c.bias_scalar);
  const int64_t offset = int64_t{column} << (c.bias_dtype == DType::f32 ? 2 : 1);
  const uintptr_t word = (reinterpret_cast<uintptr_t>(c.bias) + offset) & ~uintptr_t{3};
  return __ldca(reinterpret_cast<const uint32_t*>(word));
}

// Only the parity of `column` matters.
__device__ inline float widened_bias(const Output& c, uint32_t bits, int column) {
  if (c.bias_dtype == DType::f32) return __uint_as_float(bits);
  bits >>= (reinterpret_cast<uintptr_t>(c.bias) / 2 + column) % 2 * 16;
  if (c.bias_dtype == DType::f16) return __half2float(__ushort_as_half(bits));
  return __uint_as_float(bits << 16);
}

__device__ inline float bias_at(const Output& c, int column) {
  return widened_bias(c, bias_bits_at(c, column), column);
}

// The epilogue between the bias and the residual.
template <int kCount>
__device__ __forceinline__ void activate_and_scale(const Output& c, float (&x)[kCount],
                                                   bool relu_is_done = false) {
  if (!relu_is_done || c.activation > Activation::relu) simt::activate(c.activation, x);
  if (c.scale == 1) return;
#pragma unroll
  for (float& value : x) value *= c.scale;
}

__device__ inline void add_sums(float* sums, float4 more, bool exact) {
  const float terms[] = {more.x, more.y, more.z, more.w};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    sums[i] = exact ? __uint_as_float(__float_as_uint(sums[i]) + __float_as_uint(terms[i]))
                    : sums[i] + terms[i];
  }
}

// Where TMA expects a byte of a box whose rows are 32, 64 or 128 bytes long.
__device__ inline int swizzled(int offset, int row_bytes) {
  return offset ^ (offset >> 3 & (row_bytes - 16));
}

__device__ inline char* row_of(const RowMajor& x, int outer, int inner, int row) {
  return x.address + outer * x.outer_bytes + inner * x.inner_bytes + row * x.row_bytes;
}

template <DType kType>
__device__ uint32_t pack(float low, float high) {
  if constexpr (kType == DType::f16) {
    const __half2 pair = __floats2half2_rn(low, high);
    return reinterpret_cast<const uint32_t&>(pair);
  } else {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return reinterpret_cast<const uint32_t&>(pair);
  }
}

// Adds the two 16-bit values of `pair` to x[0] and x[1].
template <DType kType>
__device__ void add_pair(float* x, uint32_t pair) {
  if constexpr (kType == DType::f16) {
    const float2 both = __half22float2(reinterpret_cast<const __half2&>(pair));
    x[0] += both.x, x[1] += both.y;
  } else {
    x[0] += __uint_as_float(pair << 16), x[1] += __uint_as_float(pair & 0xffff0000);
  }
}

// Adds the four elements of a residual's row from `column`, a multiple of four.
__device__ inline void add_four(const Output& c, const char* row, int column, float (&x)[4]) {
  if (c.dtype == DType::f32) {
    const float4 more = reinterpret_cast<const float4*>(row)[column / 4];
    x[0] += more.x, x[1] += more.y, x[2] += more.z, x[3] += more.w;
    return;
  }
  const uint2 pairs = reinterpret_cast<const uint2*>(row)[column / 4];
  if (c.dtype == DType::f16) {
    add_pair<DType::f16>(x, pairs.x), add_pair<DType::f16>(x + 2, pairs.y);
  } else {
    add_pair<DType::bf16>(x, pairs.x), add_pair<DType::bf16>(x + 2, pairs.y);
  }
}

// Stores the four results from `column`, a multiple of four, or as many as c has.
__device__ inline void store_four(const Output& c, char* row, int column, float4 results) {
  const float x[4] = {results.x, results.y, results.z, results.w};
  const auto store_singly = [&](auto* target, auto element) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (column + i < c.n) target[column + i] = element(i);
    }
  };
  if (c.dtype == DType::f32) {
    if (!c.aligned) return store_singly(reinterpret_cast<float*>(row), [&](int i) { return x[i]; });
    reinterpret_cast<float4*>(row)[column / 4] = {x[0], x[1], x[2], x[3]};
    return;
  }
  const uint2 bits = c.dtype == DType::f16
                         ? uint2{pack<DType::f16>(x[0], x[1]), pack<DType::f16>(x[2], x[3])}
                         : uint2{pack<DType::bf16>(x[0], x[1]), pack<DType::bf16>(x[2], x[3])};
  if (!c.aligned) {
    return store_singly(reinterpret_cast<uint16_t*>(row), [&](int i) {
      return static_cast<uint16_t>((i < 2 ? bits.x : bits.y) >> i % 2 * 16);
    });
  }
  reinterpret_cast<uint2*>(row)[column / 4] = bits;
}

}  // namespace gpukern::cuda::hopper
