// Runs of up to kRunLength values in the unified buffer, and their way from and to arrays of any
// type and stride. Each function here has finished when it returns, whichever pipes it used.
#pragma once

#include "ascend/kernels/scalar_math.h"
#include "ascend/kernels/vector_tiles.h"
#include "core/contract/narrow_types.h"

// The emulator shows the scalar unit's accesses to its checker.
#ifndef GPUKERN_ON_SCALAR_ACCESS
#define GPUKERN_ON_SCALAR_ACCESS()
#endif

namespace gpukern::ascend {

// The unified buffer starts with room for elements as they lie in memory: each in a 32-byte block
// of its own, as a strided transfer needs them, and then side by side. The kernels' runs follow.
constexpr uint32_t kBlockBytes = 32, kRunBytes = kRunLength * sizeof(int64_t);
constexpr uint32_t kSpread = 0, kPacked = kRunLength * kBlockBytes, kFirstRun = kPacked + kRunBytes;

template <class T>
using Run = Line<T, kRunLength>;

PTO_INTERNAL void settle() { pipe_barrier(PIPE_ALL); }

template <class T>
PTO_INTERNAL __ubuf__ T* scalars(uint32_t address) {
  GPUKERN_ON_SCALAR_ACCESS();
  auto tile = Line<uint8_t, kBlockBytes>::at(address, 1);
  return reinterpret_cast<__ubuf__ T*>(tile.data());
}

template <class Value>
PTO_INTERNAL void fill(uint32_t target, Value value, int count) {
  if constexpr (std::is_same<Value, float>::value) {
    auto tile = Run<float>::at(target, count);
    TEXPANDS(tile, value);
  } else {
    __ubuf__ Value* const values = scalars<Value>(target);
    for (int i = 0; i < count; ++i) values[i] = value;
  }
  settle();
}

PTO_INTERNAL void move_bytes(uint32_t target, int target_pitch, uint32_t source, int source_pitch,
                             int size, int count) {
  __ubuf__ uint8_t *const to = scalars<uint8_t>(target), *const from = scalars<uint8_t>(source);
  for (int i = 0; i < count; ++i) {
    for (int byte = 0; byte < size; ++byte)
      to[i * target_pitch + byte] = from[i * source_pitch + byte];
  }
  settle();
}

// Between `count` elements of an array, from element `first` on, and the same side by side.
PTO_INTERNAL void load_elements(uint32_t target, const ArrayArgs& array, int64_t first, int count) {
  __gm__ uint8_t* const source =
      reinterpret_cast<__gm__ uint8_t*>(array.address) + first * array.size;
  if (array.strides[3] == 1 || count == 1) {
    Line<uint8_t, kRunBytes>::load(target, source, count * array.size);
    return settle();
  }
  Lines<uint8_t, kRunLength, kBlockBytes>::load(kSpread, source, array.size, count,
                                                array.strides[3] * array.size);
  settle();
  move_bytes(target, array.size, kSpread, kBlockBytes, array.size, count);
}

PTO_INTERNAL void store_elements(const ArrayArgs& array, int64_t first, uint32_t source,
                                 int count) {
  __gm__ uint8_t* const target =
      reinterpret_cast<__gm__ uint8_t*>(array.address) + first * array.size;
  if (array.strides[3] == 1 || count == 1) {
    Line<uint8_t, kRunBytes>::store(source, target, count * array.size);
  } else {
    move_bytes(kSpread, kBlockBytes, source, array.size, array.size, count);
    Lines<uint8_t, kRunLength, kBlockBytes>::store(kSpread, target, array.size, count,
                                                   array.strides[3] * array.size);
  }
  settle();
}

template <class To, class From>
PTO_INTERNAL void convert_by_vector(uint32_t target, uint32_t source, int count) {
  convert<To, From, kRunLength>(target, source, count);
}

// uint8_t stands for bool.
template <class To, class From>
PTO_INTERNAL void convert_by_scalars(uint32_t target, uint32_t source, int count) {
  __ubuf__ To* const to = scalars<To>(target);
  __ubuf__ From* const from = scalars<From>(source);
  for (int i = 0; i < count; ++i) {
    to[i] = sizeof(To) == 1 || sizeof(From) == 1 ? static_cast<To>(from[i] != 0 ? 1 : 0)
                                                 : static_cast<To>(from[i]);
  }
}

// int8 or float8 to float16, which holds them exactly. A byte is a small integer, so the vector
// unit can work out the bits of the float16 that a float8 stands for; see Float8::as_half. That
// takes twice the target's room as `scratch`.
template <int Length>
PTO_INTERNAL void bytes_to_halves(uint32_t target, uint32_t source, uint32_t scratch, DType dtype,
                                  int count) {
  using Halves = Line<half, Length>;
  auto value = Halves::at(target, count), negative = Halves::at(scratch, count),
       nan = Halves::at(scratch + Halves::kBytes, count);
  GPUKERN_VECTOR((convert<half, int8_t, Length>(target, source, count)));
  if (dtype == DType::i8) return;
  if (dtype == DType::e4m3) {
    GPUKERN_VECTOR(TMULS(negative, value, half(-128.0f)));
    GPUKERN_VECTOR(TMAXS(negative, negative, half(0.0f)));
    GPUKERN_VECTOR(TMINS(negative, negative, half(128.0f)));  // 128 if the sign bit is set
    GPUKERN_VECTOR(TADD(nan, value, negative));               // the other seven bits
    TSUB(value, value, negative);
    GPUKERN_VECTOR(TADDS(nan, nan, half(-126.0f)));
    GPUKERN_VECTOR(TMAXS(nan, nan, half(0.0f)));
    GPUKERN_VECTOR(TMULS(nan, nan, half(128.0f)));  // 128 if they are all ones
    GPUKERN_VECTOR(TADD(value, value, nan));
  }
  GPUKERN_VECTOR(TMULS(negative, value, half(dtype == DType::e4m3 ? 128.0f : 256.0f)));
  auto bits = Line<int16_t, Length>::at(target, count);
  GPUKERN_VECTOR(vconv_f162s16r(bits.data(), negative.data(), repeats_of(count), 1, 1, 8, 8));
  if (dtype == DType::e4m3) {
    GPUKERN_VECTOR(TMULS(value, value, half(Float8<4>::kHalfFactor)));
  }
}

PTO_INTERNAL bool is_byte(DType dtype) {
  return dtype == DType::i8 || dtype == DType::i4 || dtype == DType::e4m3 || dtype == DType::e5m2;
}

template <class Value>
PTO_INTERNAL void widen(uint32_t target, DType dtype, int count) {
  if (std::is_same<Value, float>::value && dtype != DType::i4) {
    bytes_to_halves<kRunLength>(kSpread, kPacked, kSpread + kRunBytes, dtype, count);
    return convert_by_vector<float, half>(target, kSpread, count);
  }
  __ubuf__ Value* const to = scalars<Value>(target);
  __ubuf__ int8_t* const from = scalars<int8_t>(kPacked);
  for (int i = 0; i < count; ++i)
    to[i] = static_cast<Value>(dtype == DType::i4 ? int4_in_low_bits(from[i]) : int{from[i]});
}

template <class Value>
PTO_INTERNAL void narrow(uint32_t source, DType dtype, int count) {
  __ubuf__ uint8_t* const to = scalars<uint8_t>(kPacked);
  __ubuf__ Value* const from = scalars<Value>(source);
  for (int i = 0; i < count; ++i) {
    if (dtype == DType::i8 || dtype == DType::i4) {
      to[i] = static_cast<uint8_t>(static_cast<int32_t>(from[i]) & (dtype == DType::i4 ? 15 : 255));
    } else {
      const uint32_t bits = bits_of(static_cast<float>(from[i]));
      to[i] = dtype == DType::e4m3 ? Float8<4>::from_float(bits) : Float8<5>::from_float(bits);
    }
  }
}

// `Value` is float, or int64_t for arrays that hold no floats.
template <class Value>
PTO_INTERNAL void fetch(uint32_t target, const ArrayArgs& array, int64_t first, int count) {
  constexpr bool kFloat = std::is_same<Value, float>::value;
  const int distinct = array.strides[3] == 0 ? 1 : count;
  const bool as_it_is = array.dtype == (kFloat ? DType::f32 : DType::i64);
  load_elements(as_it_is ? target : kPacked, array, first, distinct);
  if (array.dtype == DType::f16) convert_by_vector<float, half>(target, kPacked, distinct);
  if (array.dtype == DType::bf16) convert_by_vector<float, bfloat16_t>(target, kPacked, distinct);
  if (is_byte(array.dtype)) widen<Value>(target, array.dtype, distinct);
  if (array.dtype == DType::boolean) convert_by_scalars<Value, uint8_t>(target, kPacked, distinct);
  if (array.dtype == DType::i32) convert_by_scalars<Value, int32_t>(target, kPacked, distinct);
  if (array.dtype == DType::i64 && kFloat)
    convert_by_scalars<Value, int64_t>(target, kPacked, distinct);
  settle();
  if (distinct == count) return;
  const Value repeated = *scalars<Value>(target);
  settle();
  fill(target, repeated, count);
}

template <class Value>
PTO_INTERNAL void put(const ArrayArgs& array, int64_t first, uint32_t source, int count) {
  constexpr bool kFloat = std::is_same<Value, float>::value;
  if (array.dtype == DType::f16) convert_by_vector<half, float>(kPacked, source, count);
  if (array.dtype == DType::bf16) convert_by_vector<bfloat16_t, float>(kPacked, source, count);
  if (is_byte(array.dtype)) narrow<Value>(source, array.dtype, count);
  if (array.dtype == DType::boolean) convert_by_scalars<uint8_t, Value>(kPacked, source, count);
  if (array.dtype == DType::i32) convert_by_scalars<int32_t, Value>(kPacked, source, count);
  if (array.dtype == DType::i64 && kFloat)
    convert_by_scalars<int64_t, Value>(kPacked, source, count);
  settle();
  store_elements(array, first, array.dtype == (kFloat ? DType::f32 : DType::i64) ? source : kPacked,
                 count);
}

// The first element of a row, counted over the first three axes.
PTO_INTERNAL int64_t row_start(const ArrayArgs& array, const int64_t* shape, int64_t row) {
  return row % shape[2] * array.strides[2] + row / shape[2] % shape[1] * array.strides[1] +
         row / shape[2] / shape[1] * array.strides[0];
}

}  // namespace gpukern::ascend
