// Narrow weights on the 16-bit tensor cores, for Ampere and later. With few rows, all that matters
// is to stream the weights, so they go from global memory straight to registers and are widened
// there.
//
// The weights are mma.sync's first operand, whose 16 lines leave only 8 to fill with rows of a.
// Each lane loads whole chunks along k, and so meets k in another order than the instruction's own;
// a sum cannot tell, as both operands share that order. Scales multiply each step's float32 sums.
#pragma once

#include "cuda/general/mma_shapes.h"
#include "cuda/general/ptx.cuh"
#include "cuda/general/vendor.cuh"
#include "cuda/widening.cuh"
#include "simt/narrow_product.h"

namespace gpukern::cuda {

struct WideningProduct : simt::NarrowProduct {
  Tile warps;
};

// Of the sums in shared memory. The padding moves each row on by four banks.
constexpr int staged_pitch(int cols) { return cols + 4; }

template <class T, int kABits, DType kB, int kRows>
class WideningWarp {
  static constexpr int kBBits = kB == DType::i4 ? 4 : 8;
  static constexpr int kDown = kRows / 8, kAcross = kWideningCols / 16;
  // A lane has 32 of a step's 128 depths, in runs that are 16 bytes of b.
  static constexpr int kStep = kWideningStep, kRun = 128 / kBBits, kRuns = 32 / kRun;
  static constexpr int kPairs = kRun / 2, kAChunks = kRun * kABits / 128;  // of a, in a run

 public:
  __device__ __forceinline__ WideningWarp(const WideningProduct& p, const simt::Block& block)
      : p_(p), block_(block) {
    const int warp = threadIdx.x / 32,
              tile = warp >> (__ffs(p.warps.k) - 1);  // All are powers of two.
    top_ = (tile >> (__ffs(p.warps.n) - 1)) * kRows,
    left_ = (tile & (p.warps.n - 1)) * kWideningCols;
    k_ = (warp & (p.warps.k - 1)) * kStep;
    a_ = static_cast<const char*>(p.a.data) + block.a_offset * (kABits / 8);
    b_ = p.b_bytes(block);
  }

  // Each lane asks L2 for the cache line where a column's first step starts, if one starts there.
  __device__ __forceinline__ void prefetch() const {
    const int line = min(left_ + int(threadIdx.x % 32), block_.cols - 1),
              offset = k_ / (8 / kBBits);
    if (k_ < block_.depth && offset % 128 == 0)
      ptx::prefetch_to_l2(b_ + line * p_.b.line_stride + offset);
  }

  __device__ __forceinline__ void multiply() {
    const int hop = p_.warps.k * kStep;
#pragma unroll
    for (int i = 0; i < kRuns * kAcross; ++i) fetch_weights(i % kAcross, i / kAcross, k_);
    float next_scale = fetch_scale(k_);
#pragma unroll 1
    for (int k = k_; k < block_.depth; k += hop) {
      const float scales = next_scale;
      next_scale = fetch_scale(k + hop);
      float fresh[kAcross][kDown][4] = {};
#pragma unroll
      for (int run = 0; run < kRuns; ++run) {
        uint32_t a[kDown][kPairs];
        fetch_rows(a, run, k);
#pragma unroll
        for (int j = 0; j < kAcross; ++j) {
          multiply_run(weights_[run][j], a, fresh[j]);
          fetch_weights(j, run, k + hop);
        }
      }
#pragma unroll
      for (int i = 0; i < 2 * kDown; ++i) {
        const int row = min(top_ + i / 2 * 8 + 2 * member() + i % 2, block_.rows - 1);
        const float row_scale = kABits == 8 ? scale_of(p_.a_scales, block_.first_row + row, k) : 1;
#pragma unroll
        for (int j = 0; j < 2 * kAcross; ++j) fresh[j / 2][i / 2][j % 2 * 2 + i % 2] *= row_scale;
      }
#pragma unroll
      for (int j = 0; j < 2 * kAcross; ++j) {
        const float scale = __shfl_sync(~0u, scales, j * 8 + group());
#pragma unroll
        for (int i = 0; i < 2 * kDown; ++i) {
          const int at = j % 2 * 2 + i % 2;
          sums_[j / 2][i / 2][at] += fresh[j / 2][i / 2][at] * scale;
        }
      }
    }
  }

  __device__ __forceinline__ void lay_out(float* copies) const {
    const int pitch = staged_pitch(p_.tile_cols);
    float* const own =
        copies + (k_ / kStep * p_.tile_rows + top_ + 2 * member()) * pitch + left_ + group();
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
#pragma unroll
      for (int i = 0; i < 4 * kDown; ++i) {
        own[(i / 4 * 8 + i % 2) * pitch + 16 * j + i / 2 % 2 * 8] = sums_[j][i / 4][i % 4];
      }
    }
  }

 private:
  using Chunk = simt::Pack<uint32_t>;

  static __device__ __forceinline__ int group() { return threadIdx.x % 32 / 4; }
  static __device__ __forceinline__ int member() { return threadIdx.x % 4; }
  static __device__ __forceinline__ int depth_of(int run) { return (4 * run + member()) * kRun; }

  // Lines past the edge repeat the last. Past the end of k, both operands are zeros.
  __device__ __forceinline__ void fetch_weights(int j, int run, int k) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int line = min(left_ + 16 * j + 8 * half + group(), block_.cols - 1);
      const uint32_t offset = line * int(p_.b.line_stride) + (k + depth_of(0)) / (8 / kBBits);
      const char* const source = b_ + offset + run * 4 * sizeof(Chunk);
      Chunk& chunk = weights_[run][j][half] = {};
      if (k + depth_of(run) < block_.depth)
        chunk = kRows > 16 ? simt::load<Chunk>(source) : load_once(source);
    }
  }

  // Leaves L1 to a, which every block of the multiprocessor reads.
  static __device__ __forceinline__ Chunk load_once(const char* source) {
    Chunk x;
    asm volatile("ld.global.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x.at[0]), "=r"(x.at[1]), "=r"(x.at[2]), "=r"(x.at[3])
                 : "l"(source));
    return x;
  }

  // Each lane has one column's.
  __device__ __forceinline__ float fetch_scale(int k) const {
    const int col = min(left_ + int(threadIdx.x % 32), block_.cols - 1);
    return scale_of(p_.b_scales, block_.first_col + col, k);
  }

  __device__ __forceinline__ float scale_of(const simt::ScaleTable& table, int line, int k) const {
    if (!table.varies || k >= block_.depth) return 1;
    return table.of_line(block_.outer, block_.inner, line)[table.offset_of(block_.first_k + k)];
  }

  // As pairs, in the order that the weights' come.
  __device__ __forceinline__ void fetch_rows(uint32_t (&pairs)[kDown][kPairs], int run,
                                             int k) const {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
      const int row = min(top_ + 8 * i + group(), block_.rows - 1);
      const uint32_t offset = (row * int(p_.a.line_stride) + k + depth_of(0)) * (kABits / 8);
      Chunk chunks[kAChunks] = {};
#pragma unroll
      for (int c = 0; c < kAChunks; ++c) {
        const char* const source = a_ + offset + (run * 4 * kAChunks + c) * sizeof(Chunk);
        if (k + depth_of(run) < block_.depth) chunks[c] = simt::load<Chunk>(source);
      }
      uint32_t in_order[kPairs];
      if constexpr (kABits == 8) {
        with_byte_type(p_.a_type, [&](auto type) {
#pragma unroll
          for (int w = 0; w < kPairs / 2; ++w) {
            in_order[2 * w] = bytes_as<T, decltype(type)::value, false>(chunks[w / 4].at[w % 4]);
            in_order[2 * w + 1] = bytes_as<T, decltype(type)::value, true>(chunks[w / 4].at[w % 4]);
          }
        });
      } else {
#pragma unroll
        for (int w = 0; w < kPairs; ++w) in_order[w] = chunks[w / 4].at[w % 4];
      }
#pragma unroll
      for (int w = 0; w < kPairs; ++w) {
        const uint32_t* const low = in_order + w / 4 * 4 + w % 4 / 2;
        pairs[i][w] =
            kBBits == 8 ? in_order[w] : __byte_perm(low[0], low[2], w % 2 ? 0x7632 : 0x5410);
      }
    }
  }

  template <int kInstruction = 0>
  static __device__ __forceinline__ void multiply_run(const Chunk (&lines)[2],
                                                      const uint32_t (&a)[kDown][kPairs],
                                                      float (&sums)[kDown][4]) {
    uint32_t weights[4];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const uint32_t word = lines[half].at[kInstruction * kBBits / 8];
      if constexpr (kB == DType::i4) {
        weights[half] = nibbles_as<T, kInstruction % 2 * 2>(word);
        weights[half + 2] = nibbles_as<T, kInstruction % 2 * 2 + 1>(word);
      } else {
        weights[half] = bytes_as<T, kB, false>(word),
        weights[half + 2] = bytes_as<T, kB, true>(word);
      }
    }
#pragma unroll
    for (int i = 0; i < kDown; ++i)
      ptx::Mma<T>::run(sums[i], weights, {a[i][2 * kInstruction], a[i][2 * kInstruction + 1]});
    if constexpr (2 * kInstruction + 2 < kPairs) multiply_run<kInstruction + 1>(lines, a, sums);
  }

  const WideningProduct& p_;
  const simt::Block& block_;
  const char *a_, *b_;
  int top_, left_, k_;
  Chunk weights_[kRuns][kAcross][2];
  float sums_[kAcross][kDown][4] = {};
};

template <class T, int kABits, DType kB, int kRows>
__global__ void __launch_bounds__(32 * most_widening_warps(kRows), 1)
    widening_matmul(const __grid_constant__ WideningProduct p) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ __align__(128) char shared[];
  const simt::Block block = p.locate(blockIdx.x);
  WideningWarp<T, kABits, kB, kRows> warp(p, block);
  if (Vendor::starts_early()) warp.prefetch();
  Vendor::await_inputs();
  warp.multiply();
  float* const copies = reinterpret_cast<float*>(shared);
  warp.lay_out(copies);
  __syncthreads();
  simt::finish_narrow<Vendor>(
      p, block, {copies, 0, p.tile_rows, p.tile_cols, staged_pitch(p.tile_cols), p.warps.k});
#endif
}

template <class T, int kABits, int kRows = 32>
void launch_widening_as(Vendor& vendor, const WideningShape& shape, const MatmulProblem& p,
                        simt::Split split, Address workspace) {
  if constexpr (kRows > (kABits == 16 ? 8 : 16)) {
    if (shape.rows < kRows)
      return launch_widening_as<T, kABits, kRows / 2>(vendor, shape, p, split, workspace);
  }
  const Tile tile = shape.tile();
  const int bytes = shape.warps.k * tile.m * staged_pitch(tile.n) * int{sizeof(float)};
  const auto kernel = p.dtype == DType::i4     ? widening_matmul<T, kABits, DType::i4, kRows>
                      : p.dtype == DType::i8   ? widening_matmul<T, kABits, DType::i8, kRows>
                      : p.dtype == DType::e4m3 ? widening_matmul<T, kABits, DType::e4m3, kRows>
                                               : widening_matmul<T, kABits, DType::e5m2, kRows>;
  simt::launch_narrow_product(vendor, p, tile, split, workspace,
                              [&](const simt::NarrowProduct& product, int64_t blocks) {
                                vendor.launch(kernel, blocks, shape.threads(),
                                              WideningProduct{product, shape.warps}, bytes);
                              });
}

template <DType kType>
cudaError_t launch_mma_widening(const Gpu& gpu, cudaStream_t stream, WideningShape shape,
                                const MatmulProblem& problem, simt::Split split,
                                Address workspace) {
  using T = std::conditional_t<kType == DType::bf16, __nv_bfloat16, __half>;
  return on_stream(gpu, stream, [&](Vendor& v) {
    launch_widening_as<T, kType == DType::i8 ? 8 : 16>(v, shape, problem, split, workspace);
  });
}

}  // namespace gpukern::cuda
