// This folder holds the kernels that are the same on every device of blocks, threads and shared
// memory. They assume no warp size. plan.h and table.h are host code; the rest is for the vendor's
// compiler, after its runtime header. Each kernel is a template over one vendor's type:
//
//   struct Vendor {
//     static constexpr int kMostThreads = ...;  // of a block that needs 64 registers for each
//     // For __launch_bounds__, of a kernel that should fit on a unit that many times.
//     static constexpr int blocks_to_fit(int wanted);
//     using Half = ...;      // both convert to and from float by static_cast, rounding to nearest
//     using BFloat16 = ...;
//     using HalfPair = ...;  // two Halfs that one instruction works on
//     static __device__ HalfPair pair_of(float value);
//     static __device__ HalfPair fma(HalfPair x, HalfPair y, HalfPair z);
//     static __device__ float sum_of(HalfPair pair);
//     // The value that the thread at `threadIdx.x ^ distance` passes, for a distance under 32.
//     static __device__ T exchange(T value, int distance);
//     // A hint that the address will soon be read. It may be empty.
//     static __device__ void prefetch(const void* address);
//     // Stores 16 bytes, with a hint that caches should drop them before anything else.
//     static __device__ void store_passing(void* target, Pack<uint32_t> words);
//     // Starts to copy 16 bytes; and waits for all that this thread has started.
//     static __device__ void copy_to_shared(void* target, const void* source);
//     static __device__ void await_copies();
//     // Every kernel calls this before it touches memory. Empty, unless launches overlap.
//     static __device__ void await_inputs();
//     // Enqueues on the object's own stream, and throws or remembers a failure.
//     template <class Args>
//     void launch(void (*kernel)(Args), int64_t blocks, int threads, const Args& args);
//   };
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/contract/errors.h"
#include "simt/activation.h"
#include "simt/divisor.h"
#include "simt/plan.h"

// Marks a kernel's parameter that is indexed or referred to, so that no thread makes a copy of it.
#ifdef __NVCC__
#define GPUKERN_IN_PLACE __grid_constant__
#else
#define GPUKERN_IN_PLACE
#endif

namespace gpukern::simt {

// The same for clang, which gives up on a parameter that has hundreds of uses. It must be the
// first.
template <class Args>
__device__ __forceinline__ const Args& in_place([[maybe_unused]] const Args& parameter) {
#ifdef __AMDGCN__
  return *(const Args*)__builtin_amdgcn_kernarg_segment_ptr();  // No named cast leaves its space.
#else
  return parameter;
#endif
}

template <class T>
using Accumulator = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
struct Tag {
  using type = T;
};

// Calls `visit` with the Tag of the vendor's type for `dtype`.
template <class Vendor, class Visit>
void with_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::f16:
      return visit(Tag<typename Vendor::Half>{});
    case DType::bf16:
      return visit(Tag<typename Vendor::BFloat16>{});
    case DType::f32:
      return visit(Tag<float>{});
    case DType::f64:
      return visit(Tag<double>{});
    default:
      throw TypeError(std::string("no kernel computes on ") + name_of(dtype));
  }
}

// Neighbouring elements that one instruction loads or stores.
template <class T, int kSize = kPackBytes / sizeof(T)>
struct alignas(sizeof(T) * kSize) Pack {
  static constexpr int size = kSize;
  T at[kSize];
};

template <class T, int kMost>
using PackUpTo = Pack<T, kMost <= Pack<T>::size ? kMost : Pack<T>::size>;

template <class To, class From>
__device__ __forceinline__ To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof(To));
  return to;
}

// 16-bit types are classes, which compilers copy one by one, so a Pack moves as plain words.
#if defined(__clang__) && !defined(__NVCC__)
// clang would cut up even a Pack of words, to share the parts with another branch's accesses.
template <int kBytes>
struct Words {
  typedef uint32_t type __attribute__((vector_size(kBytes)));
};
#else
template <int kBytes>
struct Words {
  using type = Pack<uint32_t, kBytes / 4>;
};
#endif

template <class P>
using WordsOf =
    std::conditional_t<sizeof(P) % 4 == 0, typename Words<(sizeof(P) + 3) / 4 * 4>::type, P>;

template <class P>
__device__ __forceinline__ P load(const void* source) {
  const WordsOf<P> words = *static_cast<const WordsOf<P>*>(source);
  return bits_as<P>(words);
}

template <class P>
__device__ __forceinline__ void store(void* target, const P& pack) {
  *static_cast<WordsOf<P>*>(target) = bits_as<WordsOf<P>>(pack);
}

template <class To, class From>
__device__ __forceinline__ To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else {
    return static_cast<To>(static_cast<Accumulator<From>>(value));
  }
}

template <class T>
__device__ __forceinline__ T smaller(T x, T y) {
  return x < y ? x : y;
}

template <class T>
__device__ __forceinline__ T* elements(Address address) {
  return reinterpret_cast<T*>(address.offset);
}

__device__ __forceinline__ int64_t thread_in_grid() {
  return int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

}  // namespace gpukern::simt
