// CUDA's side of simt/vendor.h.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <utility>

#include "cuda/gpu.h"
#include "cuda/launch.h"
#include "simt/vendor.h"

namespace gpukern::cuda {

class Vendor {
 public:
  static constexpr int kMostThreads = 1024;
  static constexpr int blocks_to_fit(int wanted) { return wanted; }
  using Half = __half;
  using BFloat16 = __nv_bfloat16;
  using HalfPair = __half2;

  static __device__ __forceinline__ HalfPair pair_of(float value) {
    return __float2half2_rn(value);
  }
  static __device__ __forceinline__ HalfPair fma(HalfPair x, HalfPair y, HalfPair z) {
    return __hfma2(x, y, z);
  }
  static __device__ __forceinline__ float sum_of(HalfPair pair) {
    return __low2float(pair) + __high2float(pair);
  }

  template <class T>
  static __device__ __forceinline__ T exchange(T value, int distance) {
    return __shfl_xor_sync(~0u, value, distance);
  }

  static __device__ __forceinline__ void prefetch(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
  }

  static __device__ __forceinline__ void store_passing(void* target, simt::Pack<uint32_t> words) {
    __stcs(static_cast<uint4*>(target), simt::bits_as<uint4>(words));
  }

  // Through L1, since thousands of blocks may all ask L2 for one small operand.
  static __device__ __forceinline__ void copy_to_shared(void* target, const void* source) {
#if __CUDA_ARCH__ >= 800
    const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(target));
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(address), "l"(source)
                 : "memory");
#else
    *static_cast<uint4*>(target) = *static_cast<const uint4*>(source);
#endif
  }
  static __device__ __forceinline__ void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  }

  // From Hopper on, a kernel starts while the one before it on the stream still runs, and waits
  // here for that one's results. This hides most of a launch, which is most of a small product.
  static __device__ __forceinline__ void await_inputs() {
#if __CUDA_ARCH__ >= 900
    // Small grids may queue several deep. Large ones that did would crowd onto the same units.
    if (gridDim.x <= 32) asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
  }

  // Whether this block is likely to idle in `await_inputs`, and so has time to prefetch.
  static __device__ __forceinline__ bool starts_early() {
#if __CUDA_ARCH__ >= 900
    return blockIdx.x < 256;
#else
    return false;
#endif
  }

  Vendor(const Gpu& gpu, cudaStream_t stream) : gpu_(gpu), stream_(stream) {}

  // Blocks that start early go wherever there is room, so some units would get more than their
  // share of a product. Those of the next launch then claim too much shared memory for that.
  void keep_even() { keeps_even_ = true; }

  template <class Args>
  void launch(void (*kernel)(Args), int64_t blocks, int threads, const Args& args,
              int shared_bytes = 0) {
    if (status_ != cudaSuccess) return;
    Launch shape{static_cast<unsigned>(blocks), threads, shared_bytes, 1, gpu_.code >= 90};
    if (std::exchange(keeps_even_, false) && shape.overlap && blocks <= kMostKeptEven * units()) {
      const auto share = static_cast<int>(ceil_div(blocks, units()));
      shape.claimed_bytes = gpu_.shared_bytes_per_multiprocessor / (share + 1) - kUnclaimedBytes;
    }
    status_ = cuda::launch(reinterpret_cast<const void*>(kernel), shape, &args, stream_);
  }

  int units() const { return gpu_.multiprocessors; }
  int code() const { return gpu_.code; }
  cudaError_t status() const { return status_; }  // the first failure

 private:
  static constexpr int kMostKeptEven = 4;      // blocks for each unit; more even out by themselves
  static constexpr int kUnclaimedBytes = 768;  // a little under the 1 KiB that CUDA adds to a block

  const Gpu& gpu_;
  cudaStream_t stream_;
  bool keeps_even_ = false;
  cudaError_t status_ = cudaSuccess;
};

// Calls `launches(vendor)`, and returns the first failure.
template <class Launches>
cudaError_t on_stream(const Gpu& gpu, cudaStream_t stream, Launches launches) {
  Vendor vendor(gpu, stream);
  launches(vendor);
  return vendor.status();
}

}  // namespace gpukern::cuda
