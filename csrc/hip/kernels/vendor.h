// HIP's side of simt/vendor.h. It uses the compiler's own half type and no half-precision
// header, because those differ between DTK and each release of ROCm.
#pragma once

#include <hip/hip_runtime.h>

#include "hip/launchers.h"
#include "simt/vendor.h"

namespace gpukern::hip {

class BFloat16 {
 public:
  BFloat16() = default;

  // To nearest, ties to even. Rounding a NaN's bits could give infinity, so it is only made quiet.
  __device__ __forceinline__ explicit BFloat16(float value) {
    const auto word = simt::bits_as<uint32_t>(value);
    const uint32_t rounded = value != value ? word | 0x400000 : word + 0x7fff + (word >> 16 & 1);
    bits_ = static_cast<uint16_t>(rounded >> 16);
  }

  __device__ __forceinline__ explicit operator float() const {
    return simt::bits_as<float>(uint32_t{bits_} << 16);
  }

 private:
  uint16_t bits_;
};

class Vendor {
 public:
  static constexpr int kMostThreads = 256;               // as on Hygon's cards
  static constexpr int blocks_to_fit(int) { return 1; }  // These cards have registers to spare.
  using Half = _Float16;
  using BFloat16 = hip::BFloat16;
  using HalfPair = _Float16 __attribute__((vector_size(4)));

  static __device__ __forceinline__ HalfPair pair_of(float value) {
    return HalfPair{static_cast<Half>(value), static_cast<Half>(value)};
  }
  static __device__ __forceinline__ HalfPair fma(HalfPair x, HalfPair y, HalfPair z) {
    return x * y + z;
  }
  static __device__ __forceinline__ float sum_of(HalfPair pair) {
    return static_cast<float>(pair[0]) + static_cast<float>(pair[1]);
  }
  template <class T>
  static __device__ __forceinline__ T exchange(T value, int distance) {
    return __shfl_xor(value, distance);
  }
  static __device__ __forceinline__ void prefetch(const void*) {}
  static __device__ __forceinline__ void store_passing(void* target, simt::Pack<uint32_t> words) {
    simt::store(target, words);
  }
  static __device__ __forceinline__ void copy_to_shared(void* target, const void* source) {
    simt::store(target, simt::load<simt::Pack<uint32_t>>(source));
  }
  static __device__ __forceinline__ void await_copies() {}
  static __device__ __forceinline__ void await_inputs() {}

  explicit Vendor(Stream& stream) : stream_(stream) {}

  template <class Args>
  void launch(void (*kernel)(Args), int64_t blocks, int threads, const Args& args) {
    if (stream_.status != hipSuccess) return;
    if (stream_.rehearsing) {  // Asking about a kernel loads it.
      hipFuncAttributes attributes;
      stream_.status = hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel));
      return;
    }
    static_cast<void>(hipGetLastError());  // From HIP 7 on, the host program's may still be there.
    hipLaunchKernelGGL(kernel, dim3(static_cast<uint32_t>(blocks)), dim3(threads), 0,
                       stream_.native, args);
    stream_.status = hipGetLastError();
  }

 private:
  Stream& stream_;
};

}  // namespace gpukern::hip
