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

// bfloat16 has no bits under 2^-133, so tiny values are lifted by this, which makes even the least
// float32 a normal number. The operand that a pass splits always is. The other is lowered by as
// much to leave the products' range as it was, except in a row's step that has a value too small
// for that.
inline constexpr float kLift = 0x1p23f, kLeastToLower = 0x1p-110f * kLift;

// The terms add up to the value times `factor`, exactly. If that is not finite, or rounds up past
// bfloat16's largest, the low term is NaN.
__device__ inline Terms split(float x, float y, float factor) {
  x *= factor, y *= factor;
  const uint32_t high = take_term(x, y), middle = take_term(x, y);
  return {high, middle, __byte_perm(__float_as_uint(x), __float_as_uint(y), 0x7632)};
}

// Terms and partial sums can overflow where float32 added in order would not, so infinities also
// become NaN. If a total is NaN, this asks for the pass in repair.cu, but only if `is_in_c(index)`:
// those past a matrix's edge are made of whatever shared memory held.
template <int kCount, class IsInC>
__device__ __forceinline__ void mark_for_repair(float (&totals)[kCount], bool* needs_repair,
                                                IsInC is_in_c) {
  bool any = false, wanted = false;
#pragma unroll
  for (float& total : totals) any |= isnan(total = fmaf(total, 0.0f, total));
  if (!any) return;
#pragma unroll
  for (int i = 0; i < kCount; ++i) wanted |= isnan(totals[i]) & is_in_c(i);
  if (wanted) *needs_repair = true;
}

}  // namespace gpukern::cuda::hopper
