// The instructions of the mma.sync kernels.
#pragma once

#include "cuda/general/vendor.cuh"

namespace gpukern::cuda::ptx {

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr bool kIsAmpereOn = false;
#else
inline constexpr bool kIsAmpereOn = true;
#endif

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Copies `bytes` of the kBytes at `source` to shared memory, and zeros the rest.
template <int kBytes, bool kThroughL1>
__device__ __forceinline__ void copy_async(void* target, const void* source, int bytes) {
  if constexpr (!kIsAmpereOn) {  // Turing's go through registers.
    using Words = simt::Pack<uint32_t, kBytes / 4>;
    Words words = bytes > 0 ? simt::load<Words>(source) : Words{};
#pragma unroll
    for (int i = 0; i < words.size; ++i)
      words.at[i] &= __funnelshift_lc(~0u, 0, max(8 * bytes - 32 * i, 0));
    simt::store(target, words);
  } else if constexpr (kThroughL1) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(target)),
                 "l"(source), "n"(kBytes), "r"(bytes)
                 : "memory");
  } else {
    asm volatile("cp.async.cg.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(target)),
                 "l"(source), "n"(kBytes), "r"(bytes)
                 : "memory");
  }
}

__device__ __forceinline__ void prefetch_to_l2(const void* source) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(source));
}

__device__ __forceinline__ void commit_copies() {
  if constexpr (kIsAmpereOn) asm volatile("cp.async.commit_group;" ::: "memory");
}

template <int kGroupsLeft>
__device__ __forceinline__ void await_copies() {
  if constexpr (kIsAmpereOn) asm volatile("cp.async.wait_group %0;" ::"n"(kGroupsLeft) : "memory");
}

// Four 8x8 matrices of 16-bit elements. Lane i gives the address of row i % 8 of matrix i / 8.
template <bool kTransposed>
__device__ __forceinline__ void load_matrices(uint32_t (&x)[4], uint32_t row) {
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                 : "r"(row)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                 : "r"(row)
                 : "memory");
  }
}

// Each Mma adds a (16 x kDepth) @ b (kDepth x 8) to d. With g = lane / 4 and t = lane % 4, and
// columns counted in Registers, a lane holds:
//   a[i]: row g + 8 * (i % 2), column t + 4 * (i / 2)
//   b[i]: the same of b's transpose, with row g and column t + 4 * i
//   d[i]: row g + 8 * (i / 2), element 2 * t + i % 2
template <class RegisterType, class SumType, int kDepthValue, int kRegistersOfB>
struct MmaLayout {
  using Register = RegisterType;
  using Sum = SumType;
  static constexpr int kDepth = kDepthValue, kB = kRegistersOfB, kA = 2 * kB;
};

// Turing's only shape for float16.
struct TuringMma : MmaLayout<uint32_t, float, 8, 1> {
  static __device__ __forceinline__ void run(float (&d)[4], const uint32_t (&a)[2],
                                             const uint32_t (&b)[1]) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(b[0]));
  }
};

template <class T>
struct Mma;

#define GPUKERN_MMA_F32(shape, type)                                        \
  asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type      \
               ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])             \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

template <>
struct Mma<__half> : MmaLayout<uint32_t, float, 16, 2> {
  static __device__ __forceinline__ void run(float (&d)[4], const uint32_t (&a)[4],
                                             const uint32_t (&b)[2]) {
    if constexpr (kIsAmpereOn) {
      GPUKERN_MMA_F32("m16n8k16", "f16");
    } else {
      TuringMma::run(d, {a[0], a[1]}, {b[0]}), TuringMma::run(d, {a[2], a[3]}, {b[1]});
    }
  }
};

template <>
struct Mma<__nv_bfloat16> : MmaLayout<uint32_t, float, 16, 2> {
  static __device__ __forceinline__ void run(float (&d)[4], const uint32_t (&a)[4],
                                             const uint32_t (&b)[2]) {
    if constexpr (kIsAmpereOn) GPUKERN_MMA_F32("m16n8k16", "bf16");
  }
};

// TF32.
template <>
struct Mma<float> : MmaLayout<uint32_t, float, 8, 2> {
  static __device__ __forceinline__ void run(float (&d)[4], const uint32_t (&a)[4],
                                             const uint32_t (&b)[2]) {
    GPUKERN_MMA_F32("m16n8k8", "tf32");
  }
};

// Ada's float8. Its sums keep few bits, so each instruction's starts from zero.
struct E4M3 {
  uint8_t bits;
};
#define GPUKERN_HAS_FLOAT8_MMA (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204)

template <>
struct Mma<E4M3> : MmaLayout<uint32_t, float, 32, 2> {
  static __device__ __forceinline__ void run([[maybe_unused]] float (&sums)[4],
                                             [[maybe_unused]] const uint32_t (&a)[4],
                                             [[maybe_unused]] const uint32_t (&b)[2]) {
#if __CUDA_ARCH__ >= 890 && GPUKERN_HAS_FLOAT8_MMA
    float d[4] = {};
    GPUKERN_MMA_F32("m16n8k32", "e4m3");
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] += d[i];
#endif
  }
};

#undef GPUKERN_MMA_F32

template <>
struct Mma<int8_t> : MmaLayout<uint32_t, int32_t, 32, 2> {
  static __device__ __forceinline__ void run(int32_t (&d)[4], const uint32_t (&a)[4],
                                             const uint32_t (&b)[2]) {
    asm volatile(
        "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  }
};

template <>
struct Mma<double> : MmaLayout<double, double, 4, 1> {
  static __device__ __forceinline__ void run(double (&d)[4], const double (&a)[2],
                                             const double (&b)[1]) {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
        : "d"(a[0]), "d"(a[1]), "d"(b[0]));
#else
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
                   : "+d"(d[2 * i]), "+d"(d[2 * i + 1])
                   : "d"(a[i]), "d"(b[0]));
    }
#endif
  }
};

// Left alone, the tensor cores would truncate a float32 operand, which biases every product.
// So this adds half of TF32's last place. cvt.rna would do the same, but it lets a NaN that has
// only low bits set through, to be truncated to infinity.
__device__ __forceinline__ uint32_t round_to_tf32(float value) {
  // In one piece, or the compiler would hold each sign and exponent in a register of its own.
  asm volatile("{ .reg .b32 power; and.b32 power, %0, 0xff800000; fma.rz.f32 %0, power, %1, %0; }"
               : "+f"(value)
               : "f"(0x1p-11f));
  return __float_as_uint(value);
}

}  // namespace gpukern::cuda::ptx
