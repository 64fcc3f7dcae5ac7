// Attention in one pass over the keys, on mma.sync. A block takes a tile of one head's queries, and
// each warp some of its rows. The scores never leave registers: a row keeps its highest score so
// far, and rescales its sums whenever that rises.
#pragma once

#include "cuda/general/ptx.cuh"

#include "core/contract/attention.h"

namespace gpukern::cuda {

struct AttentionArgs {
  AttentionProblem problem;
  simt::Divisor<uint32_t> tiles, inner;
};

// A warp takes kBands bands of 16 queries. Narrower heads are padded with zeros to kWidth.
template <int kWidthValue, int kBandsValue>
struct AttentionShape {
  static constexpr int kWidth = kWidthValue, kBands = kBandsValue;
  static constexpr int kThreads = 128, kWarpQueries = 16 * kBands, kQueries = 4 * kWarpQueries;
  static constexpr int kKeys = kWidth * kBands > 128 ? 32 : 64;  // a step; registers allow no more
  static constexpr int kBlocksPerMultiprocessor = kWidth * kBands <= 32 ? 4 : kWidth == 32 ? 3 : 2;

  // Shared memory holds the queries, and then two stages of keys, values and the keys' addends.
  // The 16 spare bytes put the eight rows of an ldmatrix in different banks.
  static constexpr int kPitch = 2 * kWidth + 16;
  static constexpr int kStageBytes = kKeys * (2 * kPitch + sizeof(float));
  static constexpr int kSharedBytes = kQueries * kPitch + 2 * kStageBytes;
};

template <class T, class S>
class AttentionBlock {
 public:
  __device__ __forceinline__ AttentionBlock(const AttentionArgs& args, char* shared)
      : p_(args.problem), shared_(shared) {
    outer_ = blockIdx.x;
    // Under a causal mask the last queries take longest, so they start first.
    first_query_ = (args.tiles.value() - 1 - args.tiles.take(outer_)) * S::kQueries;
    inner_ = args.inner.take(outer_);
  }

  __device__ __forceinline__ void run() {
    const int keys = keys_seen_by(first_query_ + S::kQueries - 1);
#pragma unroll
    for (float& highest : highest_) highest = -kInfinity;
    Vendor::await_inputs();
    fetch<S::kQueries>(shared_, p_.q, first_query_, p_.queries, p_.width);
    fetch_step(0, 0);
    put_addend(0, addend_of_thread(0));

    for (int key = 0, stage = 0; key < keys; stage ^= 1) {
      ptx::await_copies<0>();
      __syncthreads();  // This stage is full, and every warp has finished with the other.
      const int next = keys - key > S::kKeys ? key + S::kKeys : keys;
      if (next < keys) fetch_step(next, stage ^ 1);
      const float addend = addend_of_thread(next);
      if (warp_query() < p_.queries && key < keys_seen_by(warp_query() + S::kWarpQueries - 1)) {
        Scores scores = {};
        score(stage, scores);
        scale_and_mask(key, stage, scores);
        weigh(scores);
        add_values(stage, scores);
      }
      put_addend(stage ^ 1, addend);
      key = next;
    }
    if (keys == 0) ptx::await_copies<0>(), __syncthreads();
    store();
  }

 private:
  // In mma.sync's layout: [band][run of eight columns][upper pair, then lower pair].
  using Scores = float[S::kBands][S::kKeys / 8][4];
  static constexpr int kRows = 2 * S::kBands;  // of which a lane holds parts
  static constexpr float kInfinity = __builtin_inff();

  static __device__ __forceinline__ int lane() { return threadIdx.x % 32; }
  static __device__ __forceinline__ int warp_row() { return threadIdx.x / 32 * S::kWarpQueries; }
  __device__ __forceinline__ int warp_query() const { return first_query_ + warp_row(); }
  __device__ __forceinline__ int query_of(int row) const {
    return warp_query() + 8 * row + lane() / 4;
  }

  __device__ __forceinline__ int keys_seen_by(int query) const {
    const int keys = p_.keys, later_queries = max(int(p_.queries) - 1 - query, 0);
    return p_.causal ? max(keys - later_queries, 0) : keys;
  }

  __device__ __forceinline__ int64_t offset_of(const Strided& x, int row) const {
    return outer_ * x.strides[0] + inner_ * x.strides[1] + row * x.strides[2];
  }

  __device__ __forceinline__ char* keys_of(int stage) const {
    return shared_ + S::kQueries * S::kPitch + stage * S::kStageBytes;
  }
  __device__ __forceinline__ char* values_of(int stage) const {
    return keys_of(stage) + S::kKeys * S::kPitch;
  }
  __device__ __forceinline__ float* addends_of(int stage) const {
    return reinterpret_cast<float*>(values_of(stage) + S::kKeys * S::kPitch);
  }

  // Starts to copy kCount rows from `first`. What lies outside the matrix becomes zeros.
  template <int kCount>
  __device__ __forceinline__ void fetch(char* target, const Strided& x, int first, int rows,
                                        int width) const {
    constexpr int kAcross = S::kWidth / 8, kDown = S::kThreads / kAcross;
    const int row = threadIdx.x / kAcross, col = threadIdx.x % kAcross * 8;
    const int bytes = 2 * min(max(width - col, 0), 8), left = bytes ? rows - first - row : 0;
    const T* const origin = simt::elements<T>(x.address);
    const T* source = origin + offset_of(x, first) + row * x.strides[2] + col;
    target += row * S::kPitch + 2 * col;
#pragma unroll
    for (int i = 0; i < kCount; i += kDown, source += kDown * x.strides[2]) {
      ptx::copy_async<16, false>(target + i * S::kPitch, i < left ? source : origin,
                                 i < left ? bytes : 0);
    }
  }

  __device__ __forceinline__ void fetch_step(int key, int stage) const {
    fetch<S::kKeys>(keys_of(stage), p_.k, key, p_.keys, p_.width);
    fetch<S::kKeys>(values_of(stage), p_.v, key, p_.keys, p_.value_width);
    ptx::commit_copies();
  }

  __device__ __forceinline__ bool has_bias() const { return p_.bias.address.offset != 0; }
  __device__ __forceinline__ bool has_bias_by_query() const {
    return has_bias() && p_.bias.strides[2] != 0;
  }
  __device__ __forceinline__ float bias_at(int64_t offset) const {
    return p_.bias.dtype == DType::f32 ? simt::elements<float>(p_.bias.address)[offset]
                                       : float(simt::elements<T>(p_.bias.address)[offset]);
  }

  // What every query adds to one key's score: a padding mask, say, or -infinity past the last key.
  __device__ __forceinline__ float addend_of_thread(int first_key) const {
    if (threadIdx.x >= S::kKeys || int(threadIdx.x) >= int(p_.keys) - first_key) return -kInfinity;
    if (!has_bias() || has_bias_by_query()) return 0;
    return bias_at(offset_of(p_.bias, 0) + first_key + threadIdx.x);
  }
  __device__ __forceinline__ void put_addend(int stage, float addend) const {
    if (threadIdx.x < S::kKeys) addends_of(stage)[threadIdx.x] = addend;
  }

  __device__ __forceinline__ void score(int stage, Scores& scores) const {
    const uint32_t queries =
        ptx::shared_address(shared_) + (warp_row() + lane() % 16) * S::kPitch + lane() / 16 * 16;
    const uint32_t keys = ptx::shared_address(keys_of(stage)) +
                          (lane() / 16 * 8 + lane() % 8) * S::kPitch + lane() / 8 % 2 * 16;
#pragma unroll
    for (int col = 0; col < S::kWidth; col += 16) {
      uint32_t q[S::kBands][4];
#pragma unroll
      for (int band = 0; band < S::kBands; ++band) {
        ptx::load_matrices<false>(q[band], queries + 16 * band * S::kPitch + 2 * col);
      }
#pragma unroll
      for (int key = 0; key < S::kKeys; key += 16) {
        uint32_t k[4];
        ptx::load_matrices<false>(k, keys + key * S::kPitch + 2 * col);
#pragma unroll
        for (int band = 0; band < S::kBands; ++band) {
          ptx::Mma<T>::run(scores[band][key / 8], q[band], {k[0], k[1]});
          ptx::Mma<T>::run(scores[band][key / 8 + 1], q[band], {k[2], k[3]});
        }
      }
    }
  }

  // Calls `visit(score, row, column)`. The column lacks the lane's own 2 * (lane % 4).
  template <class Visit>
  static __device__ __forceinline__ void for_each(Scores& scores, Visit visit) {
#pragma unroll
    for (int run = 0; run < S::kKeys / 8; ++run) {
#pragma unroll
      for (int i = 0; i < 2 * kRows; ++i) visit(scores[i / 4][run][i % 4], i / 2, 8 * run + i % 2);
    }
  }

  __device__ __forceinline__ void scale_and_mask(int key, int stage, Scores& scores) const {
    const float scale = p_.scale;
    const int own = lane() % 4 * 2, left = int(p_.keys) - key - own;
    // A masked score is -infinity even if it was NaN.
    const auto add = [scale](float& x, float addend) {
      x = addend == -kInfinity ? addend : fmaf(x, scale, addend);
    };
    if (has_bias_by_query()) {
      for_each(scores, [&](float& x, int row, int col) {
        const int64_t start = offset_of(p_.bias, min(query_of(row), int(p_.queries) - 1));
        add(x, col < left ? bias_at(start + key + own + col) : -kInfinity);
      });
    } else if (has_bias() || int(p_.keys) - key < S::kKeys) {
      for_each(scores, [&](float& x, int, int col) { add(x, addends_of(stage)[own + col]); });
    } else {
      for_each(scores, [&](float& x, int, int) { x *= scale; });
    }
    if (!p_.causal || keys_seen_by(warp_query()) - key >= S::kKeys) return;
    for_each(scores, [&](float& x, int row, int col) {
      if (col >= keys_seen_by(query_of(row)) - key - own) x = -kInfinity;
    });
  }

  // Turns scores into weights relative to the row's highest. A NaN passes fmaxf by, and reaches the
  // total instead.
  __device__ __forceinline__ void weigh(Scores& scores) {
    const auto weight = [](float score, float top) {
      return simt::two_to_the((score - top) * float(simt::kLog2OfE));
    };
    float tops[kRows];
#pragma unroll
    for (int row = 0; row < kRows; ++row) tops[row] = highest_[row];
    for_each(scores, [&](float x, int row, int) { tops[row] = fmaxf(tops[row], x); });
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      float top = fmaxf(tops[row], Vendor::exchange(tops[row], 1));
      top = fmaxf(top, Vendor::exchange(top, 2));
      tops[row] = top == -kInfinity ? 0 : top;
      const float shrink = weight(highest_[row], tops[row]);
      highest_[row] = top, totals_[row] *= shrink;
#pragma unroll
      for (auto& run : sums_[row / 2]) run[row % 2 * 2] *= shrink, run[row % 2 * 2 + 1] *= shrink;
    }
    for_each(scores, [&](float& x, int row, int) { totals_[row] += x = weight(x, tops[row]); });
  }

  static __device__ __forceinline__ uint32_t pack(float low, float high) {
    if constexpr (std::is_same_v<T, __half>) {
      return simt::bits_as<uint32_t>(__floats2half2_rn(low, high));
    } else {
      return simt::bits_as<uint32_t>(__floats2bfloat162_rn(low, high));
    }
  }

  // One product's sums already lie as the next one's left operand must.
  __device__ __forceinline__ void add_values(int stage, const Scores& weights) {
    const uint32_t values =
        ptx::shared_address(values_of(stage)) + lane() % 16 * S::kPitch + lane() / 16 * 16;
#pragma unroll
    for (int key = 0; key < S::kKeys; key += 16) {
      uint32_t w[S::kBands][4];
#pragma unroll
      for (int i = 0; i < 4 * S::kBands; ++i) {
        const float* pair = weights[i / 4][key / 8 + i / 2 % 2] + i % 2 * 2;
        w[i / 4][i % 4] = pack(pair[0], pair[1]);
      }
#pragma unroll
      for (int col = 0; col < S::kWidth; col += 16) {
        uint32_t v[4];
        ptx::load_matrices<true>(v, values + key * S::kPitch + 2 * col);
#pragma unroll
        for (int band = 0; band < S::kBands; ++band) {
          ptx::Mma<T>::run(sums_[band][col / 8], w[band], {v[0], v[1]});
          ptx::Mma<T>::run(sums_[band][col / 8 + 1], w[band], {v[2], v[3]});
        }
      }
    }
  }

  // Through the warp's own queries in shared memory, so that whole rows leave together.
  __device__ __forceinline__ void store() const {
    char* const staged = shared_ + warp_row() * S::kPitch;
    __syncwarp();
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      float total = totals_[row] + Vendor::exchange(totals_[row], 1);
      total += Vendor::exchange(total, 2);
      const float factor = total == 0 ? 0 : simt::reciprocal(total);
      auto* words = reinterpret_cast<uint32_t*>(staged + (8 * row + lane() / 4) * S::kPitch);
#pragma unroll
      for (int run = 0; run < S::kWidth / 8; ++run) {
        const float* pair = sums_[row / 2][run] + row % 2 * 2;
        words[4 * run + lane() % 4] = pack(pair[0] * factor, pair[1] * factor);
      }
    }
    __syncwarp();
    constexpr int kAcross = S::kWidth / 8;
    const int col = lane() % kAcross * 8;
    const int rows = col < p_.value_width ? int(p_.queries) - warp_query() : 0;
    T* const y = simt::elements<T>(p_.y.address) + offset_of(p_.y, warp_query()) + col;
#pragma unroll
    for (int first = 0; first < S::kWarpQueries; first += 32 / kAcross) {
      const int row = first + lane() / kAcross;
      if (row >= rows) break;
      simt::store(y + row * p_.y.strides[2], simt::load<uint4>(staged + row * S::kPitch + 2 * col));
    }
  }

  const AttentionProblem& p_;
  char* const shared_;
  uint32_t outer_, inner_;
  int first_query_;
  float highest_[kRows], totals_[kRows] = {};  // A total is of this lane's columns alone.
  float sums_[S::kBands][S::kWidth / 8][4] = {};
};

template <class T, class S>
__global__ void __launch_bounds__(S::kThreads, S::kBlocksPerMultiprocessor)
    attention(const __grid_constant__ AttentionArgs args) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ __align__(16) char shared[];
  AttentionBlock<T, S>(args, shared).run();
#endif
}

}  // namespace gpukern::cuda
