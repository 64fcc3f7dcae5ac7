#include "cuda/general/matrix_unit.h"

#include "cuda/general/ptx.cuh"

#include "core/contract/narrow_types.h"
#include "simt/fma_peak.h"

namespace gpukern::cuda {
namespace {

using simt::PeakArgs;

// The kernels for later cards' instructions are empty in older cards' code.
template <class Mma>
__device__ constexpr bool compiled_for() {
#if __CUDA_ARCH__ >= 800
  return true;
#else
  return std::is_same_v<Mma, ptx::TuringMma>;
#endif
}

// The elements that one of Mma's registers holds.
template <class Mma, class T>
using Elements = simt::Pack<T, sizeof(typename Mma::Register) / sizeof(T)>;

template <class Register, class T>
__device__ Register filled_with(float value) {
  simt::Pack<T, sizeof(Register) / sizeof(T)> elements;
  for (T& element : elements.at) {
    if constexpr (std::is_same_v<T, ptx::E4M3>) {
      element.bits = Float8<4>::from_float(__float_as_uint(value));
    } else {
      element = static_cast<T>(value);
    }
  }
  return simt::bits_as<Register>(elements);
}

struct ProbeArgs {
  const void *a, *b;
  void* d;
};

template <class Mma, class T>
__global__ void probe(const ProbeArgs args) {
  if constexpr (compiled_for<Mma>()) {
    using Register = typename Mma::Register;
    constexpr int kPacked = Elements<Mma, T>::size, kCols = 8;
    const int g = threadIdx.x / 4, t = threadIdx.x % 4;
    const auto gather = [&](const void* matrix, int line, int part, int line_stride,
                            int depth_stride) {
      Elements<Mma, T> elements;
      for (int e = 0; e < kPacked; ++e) {
        const int k = (t + 4 * part) * kPacked + e;
        elements.at[e] = static_cast<const T*>(matrix)[line * line_stride + k * depth_stride];
      }
      return simt::bits_as<Register>(elements);
    };
    const auto sum_at = [&](int i) {
      return static_cast<typename Mma::Sum*>(args.d) + (g + i / 2 * 8) * kCols + 2 * t + i % 2;
    };

    Vendor::await_inputs();
    Register a[Mma::kA], b[Mma::kB];
    typename Mma::Sum d[4];
    for (int i = 0; i < Mma::kA; ++i) a[i] = gather(args.a, g + i % 2 * 8, i / 2, Mma::kDepth, 1);
    for (int i = 0; i < Mma::kB; ++i) b[i] = gather(args.b, g, i, 1, kCols);
    for (int i = 0; i < 4; ++i) d[i] = *sum_at(i);
    Mma::run(d, a, b);
    for (int i = 0; i < 4; ++i) *sum_at(i) = d[i];
  }
}

template <class Sum, int kCount>
__device__ __forceinline__ float total_of(const Sum (&sums)[kCount]) {
  Sum total = 0;
#pragma unroll
  for (const Sum& sum : sums) total += sum;
  return static_cast<float>(total);
}

template <class Mma, class T>
__global__ void __launch_bounds__(MatrixPeak::kThreads) mma_peak(const PeakArgs args) {
  if constexpr (compiled_for<Mma>()) {
    using Register = typename Mma::Register;
    Register a[Mma::kA], b[Mma::kB];
    for (Register& x : a) x = filled_with<Register, T>(args.one);
    for (Register& x : b) x = filled_with<Register, T>(args.one);
    // Chains that started equal could be merged, so they start at values that cancel in the total.
    typename Mma::Sum chains[MatrixPeak::kChains][MatrixPeak::kSumsPerChain];
#pragma unroll
    for (int c = 0; c < MatrixPeak::kChains; ++c) {
      for (auto& sum : chains[c])
        sum = args.one * MatrixPeak::kSteps * (2 * c + 1 - MatrixPeak::kChains);
    }

    Vendor::await_inputs();
#pragma unroll 8
    for (int step = 0; step < args.iterations * MatrixPeak::kSteps; ++step) {
#pragma unroll
      for (auto& chain : chains) Mma::run(chain, a, b);
    }
    float total = 0;
#pragma unroll
    for (const auto& chain : chains) total += total_of(chain);
    args.outputs[simt::thread_in_grid()] = total;
  }
}

#define GPUKERN_EIGHT_SUMS(as, i)                                                               \
  as(d[i]), as(d[i + 1]), as(d[i + 2]), as(d[i + 3]), as(d[i + 4]), as(d[i + 5]), as(d[i + 6]), \
      as(d[i + 7])
#define GPUKERN_WGMMA(as, shape_and_types, flags)                                                  \
  asm volatile("wgmma.mma_async.sync.aligned." shape_and_types                                     \
               " "                                                                                 \
               "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "           \
               "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "  \
               "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "  \
               "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, " \
               "%64, %64, " flags ";"                                                              \
               : GPUKERN_EIGHT_SUMS(as, 0), GPUKERN_EIGHT_SUMS(as, 8), GPUKERN_EIGHT_SUMS(as, 16), \
                 GPUKERN_EIGHT_SUMS(as, 24), GPUKERN_EIGHT_SUMS(as, 32),                           \
                 GPUKERN_EIGHT_SUMS(as, 40), GPUKERN_EIGHT_SUMS(as, 48),                           \
                 GPUKERN_EIGHT_SUMS(as, 56)                                                        \
               : "l"(descriptor))

// On Hopper mma.sync reaches only two thirds of the tensor cores' rate.
template <class T>
__global__ void __launch_bounds__(MatrixPeak::kThreads) wgmma_peak(const PeakArgs args) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  constexpr int kWords = MatrixPeak::kWarpgroupCols * 8;  // each column is 32 bytes deep
  __shared__ __align__(128) uint32_t matrix[kWords];      // serves as both operands
  const uint32_t ones = filled_with<uint32_t, T>(args.one);
  for (int i = threadIdx.x; i < kWords; i += MatrixPeak::kThreads) matrix[i] = ones;
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  // Unswizzled blocks of 8 columns by 16 bytes, 128 bytes apart in depth and 256 across. The
  // descriptor counts in 16 bytes.
  const uint64_t descriptor = (__cvta_generic_to_shared(matrix) & 0x3ffff) / 16 |
                              uint64_t{128 / 16} << 16 | uint64_t{256 / 16} << 32;

  Vendor::await_inputs();
  constexpr bool kIntegers = std::is_same_v<T, int8_t>;
  std::conditional_t<kIntegers, int32_t, float> d[MatrixPeak::kWarpgroupCols / 2] = {};
  float moved = 0;
  for (int iteration = 0; iteration < args.iterations; ++iteration) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int step = 0; step < MatrixPeak::kSteps; ++step) {
      if constexpr (std::is_same_v<T, __half>) {
        GPUKERN_WGMMA("+f", "m64n128k16.f32.f16.f16", "1, 1, 1, 0, 0");
      } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
        GPUKERN_WGMMA("+f", "m64n128k16.f32.bf16.bf16", "1, 1, 1, 0, 0");
      } else if constexpr (kIntegers) {
        GPUKERN_WGMMA("+r", "m64n128k32.s32.s8.s8", "1");
      } else if constexpr (sizeof(T) == 1) {
        GPUKERN_WGMMA("+f", "m64n128k32.f32.e4m3.e4m3", "1, 1, 1");
      } else {
        GPUKERN_WGMMA("+f", "m64n128k8.f32.tf32.tf32", "1, 1, 1");
      }
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
    for (auto& sum : d) {  // Keeps reads of the sums after the wait.
      if constexpr (kIntegers) {
        asm volatile("" : "+r"(sum));
      } else {
        asm volatile("" : "+f"(sum));
      }
      // float8's sums keep too few bits to grow any further.
      if constexpr (std::is_same_v<T, ptx::E4M3>) moved += sum, sum = 0;
    }
  }
  args.outputs[simt::thread_in_grid()] = moved + total_of(d);
#endif
}

#undef GPUKERN_WGMMA
#undef GPUKERN_EIGHT_SUMS

// Calls `launch(vendor, mma, element)`, where only the types of the last two matter.
template <class Launch>
cudaError_t with_mma(const Gpu& gpu, cudaStream_t stream, MmaKind kind, Launch launch) {
  return on_stream(gpu, stream, [&](Vendor& vendor) {
    switch (kind) {
      case MmaKind::turing_f16:
        return launch(vendor, ptx::TuringMma{}, __half{});
      case MmaKind::f16:
        return launch(vendor, ptx::Mma<__half>{}, __half{});
      case MmaKind::bf16:
        return launch(vendor, ptx::Mma<__nv_bfloat16>{}, __nv_bfloat16{});
      case MmaKind::tf32:
        return launch(vendor, ptx::Mma<float>{}, float{});
      case MmaKind::f64:
        return launch(vendor, ptx::Mma<double>{}, double{});
      case MmaKind::i8:
        return launch(vendor, ptx::Mma<int8_t>{}, int8_t{});
      case MmaKind::e4m3:
        return launch(vendor, ptx::Mma<ptx::E4M3>{}, ptx::E4M3{});
    }
  });
}

}  // namespace

cudaError_t launch_mma_probe(const Gpu& gpu, cudaStream_t stream, MmaKind kind, Address a,
                             Address b, Address d) {
  return with_mma(gpu, stream, kind, [&](Vendor& vendor, auto mma, auto element) {
    vendor.launch(probe<decltype(mma), decltype(element)>, 1, 32,
                  ProbeArgs{a.as(), b.as(), d.as()});
  });
}

cudaError_t launch_mma_peak(const Gpu& gpu, cudaStream_t stream, MmaKind kind, int blocks,
                            int64_t iterations, Address outputs) {
  return with_mma(gpu, stream, kind, [&](Vendor& vendor, auto mma, auto element) {
    vendor.launch(mma_peak<decltype(mma), decltype(element)>, blocks, MatrixPeak::kThreads,
                  PeakArgs{1, static_cast<int>(iterations), outputs.as<float>()});
  });
}

cudaError_t launch_wgmma_peak(const Gpu& gpu, cudaStream_t stream, MmaKind kind, int blocks,
                              int64_t iterations, Address outputs) {
  const auto kernel = kind == MmaKind::f16    ? wgmma_peak<__half>
                      : kind == MmaKind::bf16 ? wgmma_peak<__nv_bfloat16>
                      : kind == MmaKind::i8   ? wgmma_peak<int8_t>
                      : kind == MmaKind::e4m3 ? wgmma_peak<ptx::E4M3>
                                              : wgmma_peak<float>;
  return on_stream(gpu, stream, [&](Vendor& vendor) {
    vendor.launch(kernel, blocks, MatrixPeak::kThreads,
                  PeakArgs{1, static_cast<int>(iterations), outputs.as<float>()});
  });
}

}  // namespace gpukern::cuda
