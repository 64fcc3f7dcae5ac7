// The epilogue: each consumer warp sends its own 16 rows to c, with no barrier between warps.
#pragma once

#include <type_traits>

#include "cuda/hopper/output.cuh"
#include "cuda/hopper/pipeline.cuh"
#include "cuda/hopper/residual.cuh"

namespace gpukern::cuda::hopper {

// 16 rows of results in shared memory, in the swizzle that TMA undoes.
template <int kElementBytes, int kTileN>
struct Chunk {
  static constexpr int kRowBytes = chunk_row_bytes(kTileN * kElementBytes);
  static constexpr int kColumns = kRowBytes / kElementBytes, kBytes = kWarpRows * kRowBytes;

  char* start;

  __device__ char* at(int row, int byte) const {
    return start + swizzled(row * kRowBytes + byte, kRowBytes);
  }

  template <DType kType>
  __device__ void fill(const float* sums) const {
    const int lane = lane_id();
    if constexpr (kType == DType::f32) {
#pragma unroll
      for (int i = 0; i < kColumns / 4; ++i) {
        char* target = at(lane / 4 + i % 2 * 8, i / 2 * 32 + lane % 4 * 8);
        *reinterpret_cast<float2*>(target) = {sums[2 * i], sums[2 * i + 1]};
      }
    } else {
#pragma unroll
      for (int i = 0; i < kColumns / 16; ++i) {
        const float* x = sums + 8 * i;
        store_matrices(shared_address(at(lane % 16, i * 32 + lane / 16 * 16)),
                       pack<kType>(x[0], x[1]), pack<kType>(x[2], x[3]), pack<kType>(x[4], x[5]),
                       pack<kType>(x[6], x[7]));
      }
    }
  }
};

// 16 rows of results for a c that no tensor map can describe. Each lies in shared memory as far
// past a multiple of 16 bytes as it will in c, so that all but its two ends leave 16 bytes at a
// time.
template <int kElementBytes, int kTileN>
struct ShiftedRows {
  // Reading sums as integers would make the compiler keep them so, and serialise every wgmma.
  using Stored = std::conditional_t<kElementBytes == 4, float, uint16_t>;
  static constexpr int kColumns = 2 * kTileN / kElementBytes;

  char* start;
  char* target;  // of the first row
  int64_t target_pitch;

  __device__ char* target_of(int row) const { return target + row * target_pitch; }
  __device__ int shift_of(int row) const {
    return reinterpret_cast<uintptr_t>(target_of(row)) % 16;
  }
  __device__ char* at(int row) const {
    return start + row * shifted_row_bytes(kTileN) + shift_of(row);
  }

  template <DType kType>
  __device__ void fill(const float* sums) const {
    Stored* const rows[] = {reinterpret_cast<Stored*>(at(lane_id() / 4)) + lane_id() % 4 * 2,
                            reinterpret_cast<Stored*>(at(lane_id() / 4 + 8)) + lane_id() % 4 * 2};
#pragma unroll
    for (int i = 0; i < kColumns / 4; ++i) {
      Stored* pair = rows[i % 2] + i / 2 * 8;
      if constexpr (kType == DType::f32) {
        pair[0] = sums[2 * i], pair[1] = sums[2 * i + 1];
      } else {
        const uint32_t both = pack<kType>(sums[2 * i], sums[2 * i + 1]);
        pair[0] = static_cast<Stored>(both), pair[1] = static_cast<Stored>(both >> 16);
      }
    }
  }

  // On a side that it shares with another tile, a row stops at a sector; see `overlap_of`.
  __device__ void copy_out(int rows, int bytes, bool shares_left, bool shares_right) const {
    const auto middle_of = [&](int row) {
      const int gap = -int(reinterpret_cast<uintptr_t>(target_of(row))) & (kSectorBytes - 1);
      const int begin = min(bytes, shares_left ? gap : gap % 16);
      return int2{begin,
                  shares_right ? bytes - kSectorBytes + gap : begin + ((bytes - begin) & ~15)};
    };
    constexpr int kPacks = kColumns * kElementBytes / 16;  // of a row
#pragma unroll 4
    for (int first = 0; first < kWarpRows * kPacks; first += 32) {
      const int row = (first + lane_id()) / kPacks;
      const auto [begin, end] = middle_of(row);
      const int byte = begin + (first + lane_id()) % kPacks * 16;
      if (row < rows && byte < end) copy<uint4>(row, byte);
    }
    if (shares_left && shares_right) return;
    // Eight lanes take each end of a row, so that an end is one store.
#pragma unroll
    for (int pair = 0; pair < kWarpRows / 2; ++pair) {
      const int row = 2 * pair + lane_id() / 16;
      const auto [begin, end] = middle_of(row);
      const bool tail = lane_id() & 8;
      const int byte = (tail ? end : 0) + lane_id() % 8 * kElementBytes;
      if (row < rows && byte < (tail ? bytes : begin) && !(tail ? shares_right : shares_left))
        copy<Stored>(row, byte);
    }
  }

  template <class Piece>
  __device__ void copy(int row, int byte) const {
    __stwb(reinterpret_cast<Piece*>(target_of(row) + byte),
           *reinterpret_cast<const Piece*>(at(row) + byte));
  }
};

template <class S>
struct Epilogue {
  using Sums = float[S::kSums];
  static constexpr int kBiases = (S::kN + 31) / 32;

  const GemmArguments& args;
  char* buffer;
  int warp_row;
  int chunk_offset = 0;
  uint32_t biases[kBiases];  // of the tile's columns lane, lane + 32, ...

  __device__ bool has_rows(const Work& work) const { return work.row + warp_row < args.c.m; }

  // Called before the loop over k, which hides the loads' latency.
  __device__ void prepare(const Work& work) {
    if (args.c.plain) return;
#pragma unroll
    for (int i = 0; i < kBiases; ++i)
      biases[i] = bias_bits_at(args.c, work.column + 32 * i + lane_id());
    if (args.c.residual.address) Residual<S>(args.c, work, warp_row).prefetch();
  }

  __device__ __forceinline__ void store(const Work& work, Sums& sums) {
    const Output& c = args.c;
    // The usual case has a copy of the stores, ahead of the activations' long code.
    if (comes_first(c.plain && c.aligned))
      return with_type([&](auto type) { store_chunks<type()>(work, sums); });
    if (!c.plain) finish_sums(sums);
    with_type([&](auto type) {
      if (c.residual.address) Residual<S>(c, work, warp_row).template add_to<type()>(sums);
      c.aligned ? store_chunks<type()>(work, sums) : store_shifted<type()>(work, sums);
    });
  }

  // Shared memory must outlive the stores that read it.
  __device__ void drain() const { wait_for_tma_stores<0>(); }

 private:
  template <DType kType>
  using Tag = std::integral_constant<DType, kType>;

  __device__ void finish_sums(Sums& sums) const {
    // relu costs nothing here, where each sum waits for its bias anyway.
    const float least = args.c.activation == Activation::relu ? 0 : -INFINITY;
    float widened[kBiases];
#pragma unroll
    for (int i = 0; i < kBiases; ++i) widened[i] = widened_bias(args.c, biases[i], lane_id());
#pragma unroll
    for (int i = 0; i < S::kSums / 2; ++i) {
      const int group = i / 2, column = 8 * group + i % 2;
      const float bias = __shfl_sync(~0u, widened[column / 32], column % 32 + lane_id() % 4 * 2);
      float* pair = sums + 4 * group + i % 2;
      pair[0] = simt::at_least(pair[0] + bias, least),
      pair[2] = simt::at_least(pair[2] + bias, least);
    }
    activate_and_scale(args.c, sums, /*relu_is_done=*/true);
  }

  // The instruction takes only a constant.
  template <int kMost>
  __device__ static void wait_for_a_chunk(int others) {
    if constexpr (kMost > 0) {
      if (others < kMost) return wait_for_a_chunk<kMost - 1>(others);
    }
    wait_for_tma_stores<kMost>();
  }

  template <class Visit>
  __device__ __forceinline__ void with_type(Visit visit) const {
    if (is_float32(S::kMath) || args.c.dtype == DType::f32) return visit(Tag<DType::f32>{});
    args.c.dtype == DType::f16 ? visit(Tag<DType::f16>{}) : visit(Tag<DType::bf16>{});
  }

  // The buffer is a ring of chunks: one is filled while TMA reads the others.
  template <DType kType>
  __device__ __forceinline__ void store_chunks(const Work& work, const Sums& sums) {
    using TileChunk = Chunk<kType == DType::f32 ? 4 : 2, S::kN>;
#pragma unroll
    for (int first = 0; first < S::kN; first += TileChunk::kColumns) {
      const int4 corner = {work.column + first, work.row + warp_row, work.inner, work.output_outer};
      if (corner.x >= args.c.n) break;
      wait_for_a_chunk<4>(args.store_bytes / TileChunk::kBytes - 1);
      __syncwarp();
      const TileChunk chunk{buffer + chunk_offset};
      if ((chunk_offset += TileChunk::kBytes) == args.store_bytes) chunk_offset = 0;
      chunk.template fill<kType>(sums + first / 2);
      fence_for_tma();
      __syncwarp();
      if (elect_one()) tma_store(args.c_map, corner, shared_address(chunk.start), args.c_eviction);
    }
  }

  template <DType kType>
  __device__ void store_shifted(const Work& work, const Sums& sums) {
    constexpr int kBytes = kType == DType::f32 ? 4 : 2;
    using Rows = ShiftedRows<kBytes, S::kN>;
    const Output& c = args.c;
    const int row = work.row + warp_row;
#pragma unroll
    for (int first = 0; first < S::kN; first += Rows::kColumns) {
      const int column = work.column + first;
      if (column >= c.n) break;
      __syncwarp();
      char* target = row_of(c, work.output_outer, work.inner, row);
      const Rows rows{buffer, target + int64_t{column} * kBytes, c.row_bytes};
      rows.template fill<kType>(sums + first / 2);
      __syncwarp();
      const bool overlaps = kBytes == 2 && args.schedule.column_pitch < S::kN;
      rows.copy_out(min(kWarpRows, c.m - row), min(Rows::kColumns, c.n - column) * kBytes,
                    overlaps && column > 0, overlaps && column + S::kN < c.n);
    }
  }
};

}  // namespace gpukern::cuda::hopper
