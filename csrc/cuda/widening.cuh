// From narrow values to pairs of 16-bit floats, which hold any of them exactly. Conversion
// instructions are slow, so an integer is put in the low bits of a float whose last place is 1.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

#include "core/contract/dtype.h"

namespace gpukern::cuda {

template <class Pair>
__device__ __forceinline__ Pair pair_from(uint32_t bits) {
  return reinterpret_cast<const Pair&>(bits);
}
template <class Pair>
__device__ __forceinline__ uint32_t bits_of(Pair pair) {
  return reinterpret_cast<const uint32_t&>(pair);
}

// (x & mask) ^ flips, as one instruction.
__device__ __forceinline__ uint32_t masked_and_flipped(uint32_t x, uint32_t mask, uint32_t flips) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(x) : "r"(mask), "r"(flips));
  return x;
}

// Of the word's two low bytes, or with kHigh its other two.
template <DType kType, bool kHigh>
__device__ __forceinline__ __half2 bytes_as_halves(uint32_t word) {
  if constexpr (kType == DType::i8) {
    const uint32_t biased = __byte_perm(word ^ 0x80808080, 0x64, kHigh ? 0x4342 : 0x4140);
    return __hsub2(pair_from<__half2>(biased), pair_from<__half2>(0x64806480));  // 1024 + 128
  }
  const uint32_t upper = __byte_perm(word, 0, kHigh ? 0x3424 : 0x1404);
  if constexpr (kType == DType::e5m2) return pair_from<__half2>(upper);
#if __CUDA_ARCH__ >= 900
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;"
      : "=r"(word)
      : "h"(static_cast<uint16_t>(kHigh ? word >> 16 : word)));
  return pair_from<__half2>(word);
#else
  const uint32_t magnitudes = upper >> 1 & 0x3f803f80,
                 nans = (magnitudes + 0x00800080) & 0x40004000;
  return __hmul2(pair_from<__half2>((upper & 0x80008000) | magnitudes | nans),
                 __float2half2_rn(256));
#endif
}

// Of the word's int4 values number kIndex and kIndex + 4.
template <class T, int kIndex>
__device__ __forceinline__ uint32_t nibbles_as(uint32_t word) {
  if constexpr (!std::is_same_v<T, __half>) {
    const auto biased =
        pair_from<__nv_bfloat162>(masked_and_flipped(word >> 4 * kIndex, 0x000f000f, 0x43084308));
    return bits_of(__hsub2(biased, pair_from<__nv_bfloat162>(0x43084308)));  // 128 + 8
  } else if constexpr (kIndex % 2 == 0) {
    const auto biased =
        pair_from<__half2>(masked_and_flipped(word >> 4 * kIndex, 0x000f000f, 0x64086408));
    return bits_of(__hsub2(biased, pair_from<__half2>(0x64086408)));  // 1024 + 8
  } else {  // These lie 16 times as high, which saves a shift.
    const auto biased =
        pair_from<__half2>(masked_and_flipped(word >> 4 * (kIndex - 1), 0x00f000f0, 0x64806480));
    return bits_of(__hfma2(biased, __float2half2_rn(1.0f / 16), __float2half2_rn(-72)));
  }
}

template <class T>
__device__ __forceinline__ uint32_t rounded_pair(float low, float high) {
  if constexpr (std::is_same_v<T, __half>) return bits_of(__floats2half2_rn(low, high));
  return bits_of(__floats2bfloat162_rn(low, high));
}

template <class T, DType kType, bool kHigh>
__device__ __forceinline__ uint32_t bytes_as(uint32_t word) {
  const __half2 pair = bytes_as_halves<kType, kHigh>(word);
  if constexpr (std::is_same_v<T, __half>) return bits_of(pair);
  return rounded_pair<T>(__low2float(pair), __high2float(pair));
}

template <DType kType>
using TypeTag = std::integral_constant<DType, kType>;

template <class Visit>
__device__ __forceinline__ void with_byte_type(DType dtype, Visit visit) {
  if (dtype == DType::i8) return visit(TypeTag<DType::i8>{});
  dtype == DType::e4m3 ? visit(TypeTag<DType::e4m3>{}) : visit(TypeTag<DType::e5m2>{});
}

}  // namespace gpukern::cuda
