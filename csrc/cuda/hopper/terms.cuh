// A float32 as the sum of three bfloat16 terms.
#pragma once

#include "cuda/hopper/output.cuh"

namespace gpukern::cuda::hopper {

// Two neighbouring values share each word.
struct Terms {
  uint32_t high, middle, low;
};

// Returns both values rounded to bfloat16, and leaves what remains of them.
__device__ inline uint32_t take_term(float& x, float& y) {
  const uint32_t term = pack<DType::bf16>(x, y);
  x -= __uint_as_float(term << 16);
  y -= __uint_as_float(term & 0xffff0000);
  return term;
}

// The sum is exact for almost any float32. The exceptions are infinities, NaN, values that round up
// past bfloat16's largest, and those with bits under 2^-133. The low term of each is NaN.
__device__ inline Terms split(float x, float y) {
  const uint32_t high = take_term(x, y), middle = take_term(x, y);
  const uint32_t low = __byte_perm(__float_as_uint(x), __float_as_uint(y), 0x7632);
  const uint32_t lost = __byte_perm(__float_as_uint(x), __float_as_uint(y), 0x5410);
  return {high, middle, low | __vminu2(lost, 0x00010001) * 0x7fff};
}

// Terms and partial sums can overflow where float32 added in order would not, so infinities also
// become NaN. If any total is NaN, this asks for the pass in repair.cu.
template <int kCount>
__device__ void mark_for_repair(float (&totals)[kCount], bool* needs_repair) {
  bool marked = false;
#pragma unroll
  for (float& total : totals) marked |= isnan(total = fmaf(total, 0.0f, total));
  if (marked) *needs_repair = true;
}

}  // namespace gpukern::cuda::hopper
