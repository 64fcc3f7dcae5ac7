// Narrow weights on the 16-bit tensor cores, for Ampere and later. With few rows, all that matters is
// to stream the weights, so they go from global memory straight to registers and are widened there.
//
// The weights are mma.sync's first operand, whose 16 lines leave only 8 to fill with rows of a. Each
// lane loads whole chunks along k, and so meets k in another order than the instruction's own; a
// sum cannot tell, as both operands share that order. Scales multiply each step's float32 sums.
#pragma once

#include "cuda/general/mma_shapes.h"
#include "cuda/general/ptx.cuh"
#include "cuda/general/vendor.cuh"
#include "cuda/widening.cuh"
#include "simt/narrow_product.h"

namespace gpukern::cuda {

template <class T, int kABits, int kBBits, int kIndex>
class WideningWarp {
  static constexpr WideningShape kShape = kWideningShapes[kIndex];
  static constexpr int kDown = kShape.rows / 8, kAcross = kShape.cols / 16;
  // A lane has 32 of a step's 128 depths, in runs that are 16 bytes of b.
  static constexpr int kStep = 128, kRun = 128 / kBBits, kRuns = 32 / kRun;
  static constexpr int kAChunks = kABits / 4, kAChunksPerRun = kAChunks / kRuns;

 public:
  static constexpr int kPitch = kShape.tile().n + 4, kCopyFloats = kShape.tile().m * kPitch;

  __device__ __forceinline__ WideningWarp(const simt::NarrowProduct& p, const simt::Block& block)
      : p_(p), block_(block) {
    const int warp = threadIdx.x / 32, tile = warp / kShape.warps.k;
    top_ = tile / kShape.warps.n * kShape.rows, left_ = tile % kShape.warps.n * kShape.cols;
    k_ = warp % kShape.warps.k * kStep;
    a_ = static_cast<const char*>(p.a.data) + block.a_offset * (kABits / 8);
    b_ = p.b_bytes(block);
  }

  template <DType kB>
  __device__ __forceinline__ void multiply() {
    constexpr int kHop = kShape.tile().k;
#pragma unroll
    for (int j = 0; j < kAcross; ++j) fetch_weights(j, k_);
    float next_scales[kScaleLoads];
    fetch_scales(next_scales, k_);
#pragma unroll 1
    for (int k = k_; k < block_.depth; k += kHop) {
      uint32_t a[kDown][16];
      float row_scales[kDown][2];
      fetch_rows(a, row_scales, k);
      float scales[kScaleLoads];
#pragma unroll
      for (int i = 0; i < kScaleLoads; ++i) scales[i] = next_scales[i];
      fetch_scales(next_scales, k + kHop);
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        float fresh[kDown][4] = {};
        multiply_step<kB>(weights_[j], a, fresh);
        fetch_weights(j, k + kHop);
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const float scale = __shfl_sync(~0u, scales[j / 2], j % 2 * 16 + half * 8 + group());
#pragma unroll
          for (int i = 0; i < 2 * kDown; ++i) {
            const float part = fresh[i / 2][2 * half + i % 2];
            sums_[j][i / 2][2 * half + i % 2] += (kABits == 8 ? part * row_scales[i / 2][i % 2] : part) * scale;
          }
        }
      }
    }
  }

  __device__ __forceinline__ void lay_out(float* copies) const {
    float* const own = copies + k_ / kStep * kCopyFloats + (top_ + 2 * member()) * kPitch + left_ + group();
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
#pragma unroll
      for (int i = 0; i < 4 * kDown; ++i) {
        own[(i / 4 * 8 + i % 2) * kPitch + 16 * j + i / 2 % 2 * 8] = sums_[j][i / 4][i % 4];
      }
    }
  }

 private:
  using Chunk = simt::Pack<uint32_t>;
  static constexpr int kScaleLoads = kShape.cols / 32;

  static __device__ __forceinline__ int group() { return threadIdx.x % 32 / 4; }
  static __device__ __forceinline__ int member() { return threadIdx.x % 4; }
  static __device__ __forceinline__ int depth_of(int run) { return (4 * run + member()) * kRun; }

  // Lines past the edge repeat the last. Past the end of k, both operands are zeros.
  __device__ __forceinline__ void fetch_weights(int j, int k) {
#pragma unroll
    for (int i = 0; i < 2 * kRuns; ++i) {
      const int line = min(left_ + 16 * j + i / kRuns * 8 + group(), block_.cols - 1);
      const int depth = k + depth_of(i % kRuns);
      const char* const source = b_ + uint32_t(line * int(p_.b.line_stride) + depth / (8 / kBBits));
      Chunk& chunk = weights_[j][i / kRuns][i % kRuns] = {};
      if (depth < block_.depth) chunk = kShape.warps.m > 1 ? simt::load<Chunk>(source) : load_once(source);
    }
  }

  // Leaves L1 to a, which every block of the multiprocessor reads.
  static __device__ __forceinline__ Chunk load_once(const char* source) {
    Chunk x;
    asm volatile("ld.global.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
        : "=r"(x.at[0]), "=r"(x.at[1]), "=r"(x.at[2]), "=r"(x.at[3]) : "l"(source));
    return x;
  }

  // A lane has those of columns `lane`, `lane + 32` and so on.
  __device__ __forceinline__ void fetch_scales(float (&scales)[kScaleLoads], int k) const {
#pragma unroll
    for (int i = 0; i < kScaleLoads; ++i) {
      const int col = min(left_ + 32 * i + int(threadIdx.x % 32), block_.cols - 1);
      scales[i] = scale_of(p_.b_scales, block_.first_col + col, k);
    }
  }

  __device__ __forceinline__ float scale_of(const simt::ScaleTable& table, int line, int k) const {
    if (!table.varies || k >= block_.depth) return 1;
    return table.of_line(block_.outer, block_.inner, line)[table.offset_of(block_.first_k + k)];
  }

  // As pairs, in the order that the weights' come.
  __device__ __forceinline__ void fetch_rows(uint32_t (&pairs)[kDown][16], float (&scales)[kDown][2], int k) const {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
      const int row = min(top_ + 8 * i + group(), block_.rows - 1);
      uint32_t words[4 * kAChunks] = {};
#pragma unroll
      for (int c = 0; c < kAChunks; ++c) {
        const int depth = k + depth_of(c / kAChunksPerRun);
        if (depth >= block_.depth) continue;
        const uint32_t offset = (row * int(p_.a.line_stride) + depth) * (kABits / 8);
        const auto chunk = simt::load<Chunk>(a_ + offset + c % kAChunksPerRun * sizeof(Chunk));
#pragma unroll
        for (int w = 0; w < 4; ++w) words[4 * c + w] = chunk.at[w];
      }
      uint32_t in_order[16];
      if constexpr (kABits == 8) {
        with_byte_type(p_.a_type, [&](auto type) {
#pragma unroll
          for (int w = 0; w < 8; ++w) {
            in_order[2 * w] = bytes_as<T, decltype(type)::value, false>(words[w]);
            in_order[2 * w + 1] = bytes_as<T, decltype(type)::value, true>(words[w]);
          }
        });
#pragma unroll
        for (int r = 0; r < 2; ++r) {
          const int line = min(top_ + 8 * i + 2 * member() + r, block_.rows - 1);
          scales[i][r] = scale_of(p_.a_scales, block_.first_row + line, k);
        }
      }
#pragma unroll
      for (int w = 0; w < 16; ++w) {
        const uint32_t* const all = kABits == 8 ? in_order : words;
        const uint32_t* const low = all + w / 4 * 4 + w % 4 / 2;
        pairs[i][w] = kBBits == 8 ? all[w] : __byte_perm(low[0], low[2], w % 2 ? 0x7632 : 0x5410);
      }
    }
  }

  template <DType kB, int kInstruction = 0>
  static __device__ __forceinline__ void multiply_step(const Chunk (&lines)[2][kRuns], const uint32_t (&a)[kDown][16],
                                                       float (&sums)[kDown][4]) {
    constexpr int kWord = kInstruction * kBBits / 8;
    uint32_t weights[4];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const uint32_t word = lines[half][kWord / 4].at[kWord % 4];
      if constexpr (kB == DType::i4) {
        weights[half] = nibbles_as<T, kInstruction % 2 * 2>(word);
        weights[half + 2] = nibbles_as<T, kInstruction % 2 * 2 + 1>(word);
      } else {
        weights[half] = bytes_as<T, kB, false>(word), weights[half + 2] = bytes_as<T, kB, true>(word);
      }
    }
#pragma unroll
    for (int i = 0; i < kDown; ++i) ptx::Mma<T>::run(sums[i], weights, {a[i][2 * kInstruction], a[i][2 * kInstruction + 1]});
    if constexpr (kInstruction < 7) multiply_step<kB, kInstruction + 1>(lines, a, sums);
  }

  const simt::NarrowProduct& p_;
  const simt::Block& block_;
  const char *a_, *b_;
  int top_, left_, k_;
  Chunk weights_[kAcross][2][kRuns];
  float sums_[kAcross][kDown][4] = {};
};

template <class T, int kABits, int kBBits, int kIndex, int kThreads = kWideningShapes[kIndex].threads()>
__global__ void __launch_bounds__(kThreads, kWideningShapes[kIndex].cols == 32 ? 2 : 1)
    mma_widening(const __grid_constant__ simt::NarrowProduct p) {
#if __CUDA_ARCH__ >= 800
  using Warp = WideningWarp<T, kABits, kBBits, kIndex>;
  constexpr Tile kTile = kWideningShapes[kIndex].tile();
  extern __shared__ __align__(128) char shared[];
  const simt::Block block = p.locate(blockIdx.x);
  Warp warp(p, block);
  if (Vendor::starts_early()) {  // Each thread asks L2 for a line of the weights' first step.
    constexpr int kLines = ceil_div(kTile.k * kBBits / 8, 128);  // in a column
    for (int i = threadIdx.x; i < block.cols * kLines; i += kThreads) {
      if (i % kLines * 128 * 8 / kBBits < block.depth)
        ptx::prefetch_to_l2(p.b_bytes(block) + i / kLines * p.b.line_stride + i % kLines * 128);
    }
  }
  Vendor::await_inputs();
  if constexpr (kBBits == 4) {
    warp.template multiply<DType::i4>();
  } else {
    with_byte_type(p.b_type, [&](auto type) { warp.template multiply<decltype(type)::value>(); });
  }
  float* const copies = reinterpret_cast<float*>(shared);
  warp.lay_out(copies);
  __syncthreads();
  simt::finish_narrow<Vendor>(p, block, {copies, 0, kTile.m, kTile.n, Warp::kPitch, kTile.k / 128});
#endif
}

template <class T, int kABits, int kIndex = 0>
void launch_widening_as(Vendor& vendor, int shape, const MatmulProblem& p, simt::Split split, Address workspace) {
  if constexpr (kIndex + 1 < kWideningShapeCount) {
    if (shape != kIndex) return launch_widening_as<T, kABits, kIndex + 1>(vendor, shape, p, split, workspace);
  }
  constexpr WideningShape kShape = kWideningShapes[kIndex];
  if constexpr (kABits == 16 || kShape.narrow_a) {
    constexpr int kBytes = kShape.warps.k * WideningWarp<T, kABits, 8, kIndex>::kCopyFloats * sizeof(float);
    constexpr int kThreads = kShape.threads();
    const bool packed = p.dtype == DType::i4;
    const auto kernel = packed ? mma_widening<T, kABits, 4, kIndex> : mma_widening<T, kABits, 8, kIndex>;
    static Vendor::Devices permitted[2];
    vendor.permit_shared(kernel, kBytes, permitted[packed]);
    simt::launch_narrow_product(vendor, p, kShape.tile(), split, workspace,
                                [&](const simt::NarrowProduct& product, int64_t blocks) {
                                  vendor.launch(kernel, blocks, kThreads, product, kBytes);
                                });
  }
}

template <DType kType>
cudaError_t launch_mma_widening(const Gpu& gpu, cudaStream_t stream, int shape, const MatmulProblem& problem,
                                simt::Split split, Address workspace) {
  using T = std::conditional_t<kType == DType::bf16, __nv_bfloat16, __half>;
  return on_stream(gpu, stream, [&](Vendor& v) {
    launch_widening_as<T, kType == DType::i8 ? 8 : 16>(v, shape, problem, split, workspace);
  });
}

}  // namespace gpukern::cuda
