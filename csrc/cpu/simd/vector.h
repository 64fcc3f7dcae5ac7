// Vectors of any width, on the vector extension of GCC and Clang. An instruction set `Isa` gives:
//
//   kVectorBytes, kTileRows, kTileVectors
//   multiply_add(x, y, z)      on vectors of float and of double
//   sqrt(x)                    likewise
//   widen_f16, narrow_f16      between a vector of float and as many uint16_t
//   load_first(source, bytes)  a vector of float of which only so many bytes exist; the rest are 0
//   store_first(target, vector, bytes)
//   stream(target, vector)     a store that bypasses the caches, and end_streaming()
#pragma once

#include "cpu/simd/target.h"

namespace gpukern::cpu {
namespace {

template <class T, int kLanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * kLanes)));
};
template <class T, int kLanes>
using Vector = typename VectorOf<T, kLanes>::Type;

template <class Value>
GPUKERN_INLINE Value load(const char* source) {
  Value value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

template <class Value>
GPUKERN_INLINE void store(char* target, Value value) {
  std::memcpy(target, &value, sizeof value);
}

template <int kBytes, int kCacheLevel = 1>
GPUKERN_INLINE void prefetch(const char* start) {
  GPUKERN_UNROLL for (int at = 0; at < kBytes; at += kCacheLine) {
    __builtin_prefetch(start + at, /*for writing=*/0, /*locality=*/4 - kCacheLevel);
  }
}

// That so many elements take. Here int4 is two to a byte.
template <DType kType>
constexpr int64_t bytes_of(int64_t count) {
  return kType == DType::i4 ? (count + 1) >> 1 : count * size_of(kType);
}

// The vectors of `Isa` that hold `T`, and their conversions from and to each type in memory.
template <class Isa_, class T>
struct Simd {
  using Isa = Isa_;
  using Scalar = T;
  static constexpr DType kType = sizeof(T) == 8 ? DType::f64 : DType::f32;
  static constexpr int kBytes = Isa::kVectorBytes;
  static constexpr int kLanes = kBytes / sizeof(T);
  using Value = Vector<T, kLanes>;
  using Halves = Vector<uint16_t, kLanes>;
  using Words = Vector<uint32_t, kLanes>;
  static constexpr auto kEachLane = std::make_integer_sequence<int, kLanes>{};

  // Lane by lane, of which GCC makes one instruction. __builtin_convertvector takes it up to eight.
  template <class To, class From, int... kLane>
  static GPUKERN_INLINE Vector<To, kLanes> extend(const char* source,
                                                  std::integer_sequence<int, kLane...>) {
    const auto narrow = load<Vector<From, kLanes>>(source);
    return Vector<To, kLanes>{narrow[kLane]...};
  }

  // Subtracting zero changes nothing, not even the sign of a zero, so it compiles to nothing.
  static GPUKERN_INLINE Value broadcast(T value) { return value - Value{}; }

  static GPUKERN_INLINE Value lane_numbers() {
    Value lanes;
    GPUKERN_UNROLL for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = lane;
    return lanes;
  }

  template <DType kFrom>
  static GPUKERN_INLINE Value read(const char* source) {
    if constexpr (kFrom == DType::f16) {
      return Isa::widen_f16(load<Halves>(source));
    } else if constexpr (kFrom == DType::bf16) {
      return Value(extend<uint32_t, uint16_t>(source, kEachLane) << 16);
    } else if constexpr (kFrom == DType::i8) {
      return __builtin_convertvector(extend<int32_t, int8_t>(source, kEachLane), Value);
    } else if constexpr (kFrom == DType::i4) {
      return read_int4(source, kEachLane);
    } else if constexpr (kFloat8Types.contains(kFrom)) {  // as Float8::as_half
      using Format = Float8<kFrom == DType::e4m3 ? 4 : 5>;
      const Halves bits = extend<uint16_t, uint8_t>(source, kEachLane);
      const Halves magnitude = bits & 0x7f, nan = Halves(magnitude == uint16_t{Format::kNaN});
      const Halves half =
          (bits & 0x80) << 8 | magnitude << (10 - Format::kFractionBits) | (nan & 0x7e00);
      return Isa::widen_f16(half) * Format::kHalfFactor;
    } else if constexpr (kFrom != kType) {
      return __builtin_convertvector(load<Vector<float, kLanes>>(source), Value);
    } else {
      return load<Value>(source);
    }
  }

  // Each lane moves its own four bits to the top of a word, and then down with their sign.
  template <int... kLane>
  static GPUKERN_INLINE Value read_int4(const char* source, std::integer_sequence<int, kLane...>) {
    uint64_t bits = 0;
    std::memcpy(&bits, source, kLanes / 2);
    const Words pairs = Words(Vector<uint64_t, kLanes / 2>{} + bits);
    const Words spread = {pairs[kLane / 8]...};
    const auto tops = Vector<int32_t, kLanes>(spread << Words{(28 - kLane % 8 * 4)...});
    return __builtin_convertvector(tops >> 28, Value);
  }

  template <DType kFrom>
  static GPUKERN_INLINE T read_one(const char* source) {
    if constexpr (kFrom == DType::f16) return f16_to_float(load<uint16_t>(source));
    if constexpr (kFrom == DType::bf16) return bf16_to_float(load<uint16_t>(source));
    if constexpr (kFrom == DType::i8) return load<int8_t>(source);
    if constexpr (kFrom == DType::e4m3) return float8_to_float<4>(load<uint8_t>(source));
    if constexpr (kFrom == DType::e5m2) return float8_to_float<5>(load<uint8_t>(source));
    if constexpr (kFrom == DType::f32) return load<float>(source);
    if constexpr (kFrom == DType::f64) return load<double>(source);
  }

  template <DType kTo>
  static GPUKERN_INLINE void write(char* target, Value value) {
    if constexpr (kTo == DType::f16) {
      store(target, Isa::narrow_f16(value));
    } else if constexpr (kTo == DType::bf16) {
      const Words bits = Words(value);
      const Words nearest_even = bits + 0x7fff + (bits >> 16 & 1), quiet_nan = bits | 0x400000;
      const Words rounded = value == value ? nearest_even : quiet_nan;
      store(target, __builtin_convertvector(rounded >> 16, Halves));
    } else {
      store(target, value);
    }
  }

  // These two touch only the first `count` elements, as the end of a row needs.
  template <DType kFrom>
  static GPUKERN_INLINE Value read_first(const char* source, int count) {
    if constexpr (kFrom == kType) return Value(Isa::load_first(source, count * sizeof(T)));
    char whole[bytes_of<kFrom>(kLanes)] = {};
    std::memcpy(whole, source, bytes_of<kFrom>(count));
    return read<kFrom>(whole);
  }

  template <DType kTo>
  static GPUKERN_INLINE void write_first(char* target, Value value, int count) {
    if constexpr (kTo == kType) {
      Isa::store_first(target, Vector<float, kBytes / 4>(value), count * sizeof(T));
    } else {
      char whole[kLanes * size_of(kTo)];
      write<kTo>(whole, value);
      std::memcpy(target, whole, count * size_of(kTo));
    }
  }
};

// For instruction sets with vectors of 16 bytes and no masks.
struct PartsByLanes {
  static GPUKERN_INLINE Vector<float, 4> load_first(const char* source, int bytes) {
    const auto lane = [=](int i) { return 4 * i < bytes ? load<uint32_t>(source + 4 * i) : 0; };
    return Vector<float, 4>(Vector<uint32_t, 4>{lane(0), lane(1), lane(2), lane(3)});
  }
  static GPUKERN_INLINE void store_first(char* target, Vector<float, 4> value, int bytes) {
    GPUKERN_UNROLL for (int i = 0; i < 4; ++i) {
      if (4 * i < bytes) store(target + 4 * i, Vector<uint32_t, 4>(value)[i]);
    }
  }
};

// For instruction sets with no store that bypasses the caches.
struct CachedStores {
  template <class Value>
  static GPUKERN_INLINE void stream(char* target, Value value) {
    store(target, value);
  }
  static void end_streaming() {}
};

}  // namespace
}  // namespace gpukern::cpu
