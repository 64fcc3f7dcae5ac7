// A stand-in for HIP's kernel language, with which the host's compiler builds unchanged kernels.
#pragma once

#include <math.h>  // with the overloads that HIP has too
#include <algorithm>

#include <cmath>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "hip/hip_runtime_api.h"

#if defined(__aarch64__) && !defined(__clang__) && __GNUC__ < 13
#define _Float16 __fp16
#endif

#define __bf16 short  // which only newer compilers have
#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
// One block runs at a time. The tag lets lds.ld gather these, to be poisoned before each block.
#define __shared__ static __attribute__((abi_tag("lds")))

struct dim3 {
  constexpr dim3(uint32_t x = 1) : x(x) {}
  uint32_t x;
};

inline dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

void launch(dim3 grid, dim3 block, hipStream_t stream, std::function<void()> thread);
void wait_at_barrier(int line);
uint64_t exchange(uint64_t value, int distance);
void load_to_lds(const void* source, void* first_slot);
void await_loads();

}  // namespace emulator

template <class Args>
void hipLaunchKernelGGL(void (*kernel)(Args), dim3 grid, dim3 block, size_t /*lds_bytes*/,
                        hipStream_t stream, const Args& args) {
  emulator::launch(grid, block, stream, [kernel, args] { kernel(args); });
}

inline void __syncthreads(int line = __builtin_LINE()) { emulator::wait_at_barrier(line); }
template <class T>
T __shfl_xor(T value, int distance) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = emulator::exchange(bits, distance);
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}
inline void __builtin_amdgcn_s_sleep(int /*periods*/) {}

// The slot holds NaN until the lane has waited for its loads.
inline void __builtin_amdgcn_global_load_lds(void* source, void* first_slot, int bytes, int offset,
                                             int) {
  if (bytes != 16 || offset != 0) std::abort();
  emulator::load_to_lds(source, first_slot);
}
inline void __builtin_amdgcn_s_waitcnt(int counts) {
  constexpr int kLoadsLeft = 0xc00f;
  if ((counts & kLoadsLeft) == 0) emulator::await_loads();
}

// Each byte of `selector` picks one of the eight bytes of high:low.
inline uint32_t __builtin_amdgcn_perm(uint32_t high, uint32_t low, uint32_t selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  const auto pick = [=](int at) { return (bytes >> 8 * (selector >> at & 0xff) & 0xff) << at; };
  return static_cast<uint32_t>(pick(0) | pick(8) | pick(16) | pick(24));
}

inline uint32_t atomicAdd(uint32_t* counter, uint32_t amount) {
  return (*counter += amount) - amount;
}

#include "hip/matrix_builtins.h"
