// The epilogue of a transposed kernel, where a warp's 16 rows are columns of c. Results turn the
// right way round in shared memory.
#pragma once

#include "cuda/hopper/output.cuh"
#include "cuda/hopper/pipeline.cuh"

namespace gpukern::cuda::hopper {

template <class S>
struct TransposedEpilogue {
  using Sums = float[S::kSums];

  const GemmArguments& args;
  char* buffer;
  int warp_row;
  uint32_t biases[2];  // of the warp's columns lane / 4 and lane / 4 + 8

  // Warps that store together must all take part.
  __device__ bool has_rows(const Work& work) const {
    return work.row + warp_row - member() * kWarpRows < args.c.n;
  }

  // Called before the loop over k, which hides the loads' latency.
  __device__ void prepare(const Work& work) {
    if (args.c.plain) return;
    const int column = work.row + warp_row + lane_id() / 4;
    biases[0] = bias_bits_at(args.c, column), biases[1] = bias_bits_at(args.c, column + 8);
  }

  __device__ __forceinline__ void store(const Work& work, Sums& sums) const {
    // The usual case has a copy of the stores, ahead of the activations' long code.
    if (comes_first(args.c.plain)) return store_finished(work, sums);
    const float widened[] = {widened_bias(args.c, biases[0], lane_id() / 4),
                             widened_bias(args.c, biases[1], lane_id() / 4)};
#pragma unroll
    for (int i = 0; i < S::kSums; ++i) sums[i] += widened[i / 2 % 2];
    activate_and_scale(args.c, sums);
    if constexpr (S::kMath == Math::weights) {
      if (args.c.residual.address) add_residual(work, sums);
    }
    store_finished(work, sums);
  }

  // Shared memory must outlive the stores that read it.
  __device__ void drain() const { wait_for_tma_stores<0>(); }

 private:
  // This warp's place among those that store together.
  __device__ int member() const { return warp_row / kWarpRows & (args.warps_per_store - 1); }

  __device__ void sync_members() const {
    args.warps_per_store > 1 ? sync_warpgroup(warp_row / kPanel) : __syncwarp();
  }

  __device__ __forceinline__ void store_finished(const Work& work, const Sums& sums) const {
    if constexpr (!is_float32(S::kMath)) {
      if (args.store_by_tma && args.c.dtype == DType::f16) return store_box<DType::f16>(work, sums);
      if (args.store_by_tma) return store_box<DType::bf16>(work, sums);
    }
    store_in_fours(work, sums);
  }

  // An element at a time, which only a product with no quicker kernel is left to do.
  __device__ __forceinline__ void add_residual(const Work& work, Sums& sums) const {
    const Output& c = args.c;
    const int column = min(work.row + warp_row + lane_id() / 4, c.n - 1),
              next = min(8, c.n - 1 - column);
    const auto add = [&](auto type) {
#pragma unroll
      for (int i = 0; i < S::kSums; ++i) {
        if (i % 16 == 0 && 2 * i >= args.width) break;
        const int row = min(work.column + i / 4 * 8 + lane_id() % 4 * 2 + i % 2, c.m - 1);
        const auto* const values =
            reinterpret_cast<decltype(type)*>(row_of(c.residual, work.outer, work.inner, row));
        sums[i] += static_cast<float>(values[column + i / 2 % 2 * next]);
      }
    };
    c.dtype == DType::f32   ? add(float{})
    : c.dtype == DType::f16 ? add(__half{})
                            : add(__nv_bfloat16{});
  }

  // The members' buffers make one box for TMA. A whole warpgroup's has rows of 128 bytes.
  template <DType kType>
  __device__ void store_box(const Work& work, const Sums& sums) const {
    constexpr int kWarpBytes = 2 * kWarpRows;  // of each row
    const int lane = lane_id(), row_bytes = kWarpBytes * args.warps_per_store;
    const int first_row = lane % 8 + lane / 16 * 8,
              byte = member() * kWarpBytes + lane / 8 % 2 * 16;
    const uint32_t box = shared_address(buffer) - member() * args.store_bytes;
    const uint32_t target = box + swizzled(first_row * row_bytes + byte, row_bytes);
    wait_for_tma_stores<0>();
    sync_members();
#pragma unroll
    for (int row = 0; row < S::kN; row += 16) {
      if (row >= args.width) break;
      const float* x = sums + row / 2;
      store_transposed_matrices(target + row * row_bytes, pack<kType>(x[0], x[1]),
                                pack<kType>(x[2], x[3]), pack<kType>(x[4], x[5]),
                                pack<kType>(x[6], x[7]));
    }
    fence_for_tma();
    sync_members();
    const int4 corner = {work.row + warp_row, work.column, work.inner, work.output_outer};
    if (member() == 0 && elect_one()) tma_store(args.c_map, corner, box, args.c_eviction);
  }

  // For any type and alignment: 32 rows at a time pass through the buffer as float32.
  __device__ void store_in_fours(const Work& work, const Sums& sums) const {
    constexpr int kChunkRows = kChunkBytes / (kWarpRows * sizeof(float));
    // The swizzle spreads a warp's four pairs of rows over all the banks.
    const auto at = [&](int row, int column) {
      return reinterpret_cast<float*>(buffer) + ((row * kWarpRows + column) ^ row / 2 % 4 * 8);
    };
    const Output& c = args.c;
    const int lane = lane_id(), rows = min(args.width, c.m - work.column);
    const int column = work.row + warp_row + lane % 4 * 4;
    char* target = row_of(c, work.output_outer, work.inner, work.column + lane / 4);
#pragma unroll
    for (int first = 0; first < S::kN; first += kChunkRows) {
      if (first >= rows) break;
      __syncwarp();
#pragma unroll
      for (int i = 0; i < kChunkRows / 2; ++i) {
        // The swizzle repeats every 8 rows, so four addresses serve all the stores.
        float* const cell = at(lane % 4 * 2 + i % 2, lane / 4 + i / 2 % 2 * 8);
        cell[i / 4 * 8 * kWarpRows] = sums[first / 2 + i];
      }
      __syncwarp();
      const int end = column < c.n ? min(kChunkRows, rows - first) : 0;
#pragma unroll 1
      for (int row = lane / 4; row < end; row += 8, target += 8 * c.row_bytes) {
        store_four(c, target, column, *reinterpret_cast<float4*>(at(row, lane % 4 * 4)));
      }
    }
  }
};

}  // namespace gpukern::cuda::hopper
