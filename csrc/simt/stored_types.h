// For kernels that learn an array's type only when they run.
#pragma once

#include "core/contract/narrow_types.h"
#include "simt/vendor.h"

namespace gpukern::simt {

// NumPy lets any byte but 0 mean true.
enum class Bool : uint8_t {};

// What to compute in, so that integers wrap around.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

// Both keep NaN.
template <class T>
__device__ __forceinline__ T minimum(T x, T y) {
  return x < y || x != x ? x : y;
}
template <class T>
__device__ __forceinline__ T maximum(T x, T y) {
  return x > y || x != x ? x : y;
}

// Rounds to odd, so that a second rounding sees no false tie.
__device__ __forceinline__ float to_round_again(float value) { return value; }
__device__ __forceinline__ float to_round_again(double value) {
  const auto nearest = static_cast<float>(value);
  const uint32_t bits = bits_as<uint32_t>(nearest) - (fabs(double(nearest)) > fabs(value));
  return nearest == value || value != value ? nearest : bits_as<float>(bits | 1);
}

// Between a stored type and float, double or int64_t, as ElementwiseProblem describes it.
template <class Vendor, class To, class From>
__device__ __forceinline__ To cast(From value) {
  if constexpr (std::is_same_v<From, Bool>) {
    return value != Bool{};
  } else if constexpr (std::is_same_v<To, Bool>) {
    return Bool(value != 0);
  } else if constexpr (sizeof(From) == 2) {
    return static_cast<float>(value);
  } else if constexpr (std::is_same_v<To, typename Vendor::Half> && std::is_same_v<From, double>) {
    return To(to_round_again(value));
  } else if constexpr (sizeof(To) == 2) {
    return To(static_cast<float>(value));
  } else {
    return static_cast<To>(value);
  }
}

// The narrow types are bytes until these give them a meaning. Each takes a whole array, so that
// it asks the type once. Only the low bits of each word are read.
template <class Vendor, class Value, int kCount>
__device__ __forceinline__ void widen(DType dtype, const uint32_t (&bits)[kCount],
                                      Value (&values)[kCount]) {
  const auto each = [&](auto value_of) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] = static_cast<Value>(value_of(bits[i]));
  };
  const auto each_float = [&](auto format) {
    each([](uint32_t x) {
      using Format = decltype(format);
      return static_cast<float>(bits_as<typename Vendor::Half>(Format::as_half(x))) *
             Format::kHalfFactor;
    });
  };
  if (dtype == DType::i8) return each([](uint32_t x) { return static_cast<int8_t>(x); });
  if (dtype == DType::i4) return each([](uint32_t x) { return int4_in_low_bits(x); });
  if constexpr (!std::is_integral_v<Value>)
    dtype == DType::e4m3 ? each_float(Float8<4>{}) : each_float(Float8<5>{});
}

template <class Value, int kCount>
__device__ __forceinline__ void narrow(DType dtype, const Value (&values)[kCount],
                                       uint8_t (&bytes)[kCount]) {
  const auto each = [&](auto bits_of) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) bytes[i] = static_cast<uint8_t>(bits_of(values[i]));
  };
  if constexpr (!std::is_integral_v<Value>) {
    const auto bits_of = [](Value x) { return bits_as<uint32_t>(to_round_again(x)); };
    if (dtype == DType::e4m3)
      return each([&](Value x) { return Float8<4>::from_float(bits_of(x)); });
    if (dtype == DType::e5m2)
      return each([&](Value x) { return Float8<5>::from_float(bits_of(x)); });
  }
  each([mask = dtype == DType::i4 ? 15 : 255](Value x) { return static_cast<int32_t>(x) & mask; });
}

// Calls `visit` with the Tag for `dtype`, which is not narrow, and is one that can go with values
// of type `Value`.
template <class Vendor, class Value, class Visit>
__device__ __forceinline__ void with_stored_type(DType dtype, Visit visit) {
  if constexpr (!std::is_integral_v<Value>) {
    if (dtype == DType::f32) return visit(Tag<float>{});
    if (dtype == DType::f16) return visit(Tag<typename Vendor::Half>{});
    if (dtype == DType::bf16) return visit(Tag<typename Vendor::BFloat16>{});
    if (dtype == DType::f64) return visit(Tag<double>{});
  }
  if (dtype == DType::boolean) return visit(Tag<Bool>{});
  if (dtype == DType::i32) return visit(Tag<int32_t>{});
  if (dtype == DType::i64) return visit(Tag<int64_t>{});
}

}  // namespace gpukern::simt
