// Shares out the elements of arrays of one shape, in any strides and types, among threads.
#pragma once

#include "core/contract/elementwise.h"
#include "simt/stored_types.h"

namespace gpukern::simt {

inline constexpr int kGroup = 4;  // neighbours in a row, which are moved together

// A thread takes several groups that lie evenly apart along the longest axis, so that it finds its
// place once, and then needs one address for each array.
struct Walk {
  struct Array {
    char* data;
    int64_t strides[kRank], apart;  // in bytes: along each axis, and between a thread's groups
    DType dtype;
    bool grouped;  // each whole group is contiguous, and aligned to its size
    bool narrow;
    bool repeats = false;  // it is broadcast, so threads share its elements
  };

  Walk(const int64_t* shape, int groups) : width(shape[kRank - 1]) {
    int64_t lengths[kRank];
    std::copy(shape, shape + kRank, lengths);
    lengths[kRank - 1] = ceil_div(width, kGroup);
    long_axis = static_cast<int>(std::max_element(lengths, lengths + kRank) - lengths);
    length = lengths[long_axis];
    lengths[long_axis] = apart = ceil_div(length, groups);
    if (apart > UINT32_MAX) throw ValueError("an axis is too long; split the arrays");
    for (int axis = 0; axis < kRank; ++axis) {
      sizes[axis] = Divisor<uint64_t>(lengths[axis]), threads *= lengths[axis];
    }
  }

  Array describe(const Strided& x) const {
    const int64_t size = size_of(x.dtype);
    const int64_t starts =
        int64_t(x.address.offset / size) | x.strides[0] | x.strides[1] | x.strides[2];
    const int64_t step = x.strides[long_axis] * size * (long_axis == kRank - 1 ? kGroup : 1);
    Array array = {x.address.as<char>(),
                   {},
                   apart * step,
                   x.dtype,
                   x.strides[kRank - 1] == 1 && starts % kGroup == 0,
                   is_narrow(x.dtype)};
    for (int axis = 0; axis < kRank; ++axis) {
      array.strides[axis] = x.strides[axis] * size;
      array.repeats |= x.strides[axis] == 0 && sizes[axis].value() > 1;
    }
    return array;
  }

  Divisor<uint64_t> sizes[kRank];  // in threads
  int64_t threads = 1, width;
  int64_t length, apart;  // of the long axis, and between a thread's groups along it
  int long_axis;
};

// One thread's `kCount` elements.
template <class Vendor, class Value, int kCount>
class Walker {
 public:
  static constexpr int kGroups = kCount / kGroup;

  __device__ __forceinline__ Walker(const Walk& walk, int64_t thread) {
    int64_t along = 0;
#pragma unroll
    for (int axis = kRank - 1; axis >= 0; --axis) {
      if (walk.sizes[axis].value() > 1) place_[axis] = uint32_t(walk.sizes[axis].take(thread));
      along += place_[axis] * uint32_t(axis == walk.long_axis);  // An `if` would index the array.
    }
#pragma unroll
    for (int group = 0; group < kGroups; ++group, along += walk.apart) {
      const int64_t column = kGroup * (walk.long_axis == kRank - 1 ? along : place_[kRank - 1]);
      const int count =
          along < walk.length ? int(smaller<int64_t>(walk.width - column, kGroup)) : 0;
      present_ |= ((1 << count) - 1) << group * kGroup;
    }
  }

  __device__ __forceinline__ void prefetch(const Walk::Array& array) const {
    if (array.repeats || !is_whole(array)) return;  // All would queue for the same few lines.
    const char* const start = start_in(array);
#pragma unroll
    for (int group = 0; group < kGroups; ++group) Vendor::prefetch(start + group * array.apart);
  }

  __device__ __forceinline__ void read(const Walk::Array& array, Value (&values)[kCount]) const {
    const char* const start = start_in(array);
    if (__builtin_expect(array.narrow, false)) return read_narrow(array, start, values);
    with_stored_type<Vendor, Value>(array.dtype, [&](auto tag) {
      using T = typename decltype(tag)::type;
      if (is_whole(array)) {
#pragma unroll
        for (int i = 0; i < kCount; i += Piece<T>::size) {
          const auto piece = load<Piece<T>>(start + offset_of(i, array, sizeof(T)));
#pragma unroll
          for (int j = 0; j < piece.size; ++j) values[i + j] = cast<Vendor, Value>(piece.at[j]);
        }
        return;
      }
#pragma unroll
      for (int i = 0; i < kCount; ++i) {  // The first element stands in for those that are absent.
        const int64_t offset = is_present(i) ? offset_of(i, array, array.strides[kRank - 1]) : 0;
        values[i] = cast<Vendor, Value>(*reinterpret_cast<const T*>(start + offset));
      }
    });
  }

  __device__ __forceinline__ void write(const Walk::Array& array,
                                        const Value (&values)[kCount]) const {
    char* const start = start_in(array);
    if (__builtin_expect(array.narrow, false)) return write_narrow(array, start, values);
    with_stored_type<Vendor, Value>(array.dtype, [&](auto tag) {
      using T = typename decltype(tag)::type;
      if (is_whole(array)) {
#pragma unroll
        for (int i = 0; i < kCount; i += Piece<T>::size) {
          Piece<T> piece;
#pragma unroll
          for (int j = 0; j < piece.size; ++j) piece.at[j] = cast<Vendor, T>(values[i + j]);
          store(start + offset_of(i, array, sizeof(T)), piece);
        }
        return;
      }
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (!is_present(i)) continue;
        char* const element = start + offset_of(i, array, array.strides[kRank - 1]);
        *reinterpret_cast<T*>(element) = cast<Vendor, T>(values[i]);
      }
    });
  }

 private:
  template <class T>
  using Piece = PackUpTo<T, kGroup>;

  __device__ __forceinline__ void read_narrow(const Walk::Array& array, const char* start,
                                              Value (&values)[kCount]) const {
    uint32_t bits[kCount];
    if (is_whole(array)) {
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        bits[i] = load<uint32_t>(start + i / kGroup * array.apart) >> i % kGroup * 8;
    } else {
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        bits[i] = load<uint8_t>(
            start + (is_present(i) ? offset_of(i, array, array.strides[kRank - 1]) : 0));
    }
    widen<Vendor>(array.dtype, bits, values);
  }

  // A group at a time, or the float32 interpreter would run out of registers.
  __device__ __forceinline__ void write_narrow(const Walk::Array& array, char* start,
                                               const Value (&values)[kCount]) const {
#pragma unroll
    for (int first = 0; first < kCount; first += kGroup) {
      Value group[kGroup];
      uint8_t bytes[kGroup];
#pragma unroll
      for (int j = 0; j < kGroup; ++j) group[j] = values[first + j];
      narrow(array.dtype, group, bytes);
#pragma unroll
      for (int j = 0; j < kGroup; ++j) {
        if (is_present(first + j))
          store(start + offset_of(first + j, array, array.strides[kRank - 1]), bytes[j]);
      }
    }
  }

  __device__ __forceinline__ bool is_present(int i) const { return present_ >> i & 1; }
  __device__ __forceinline__ bool is_whole(const Walk::Array& array) const {
    return array.grouped && present_ == (1 << kCount) - 1;
  }

  __device__ __forceinline__ char* start_in(const Walk::Array& array) const {
    char* start = array.data + place_[kRank - 1] * array.strides[kRank - 1] * kGroup;
#pragma unroll
    for (int axis = 0; axis < kRank - 1; ++axis) start += place_[axis] * array.strides[axis];
    return start;
  }

  __device__ __forceinline__ static int64_t offset_of(int i, const Walk::Array& array,
                                                      int64_t stride) {
    return i / kGroup * array.apart + i % kGroup * stride;
  }

  uint32_t place_[kRank] = {};
  int present_ = 0;  // a bit for each element
};

}  // namespace gpukern::simt
