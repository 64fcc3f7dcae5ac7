// From mma.sync's accumulators to the result.
#pragma once

#include "cuda/general/vendor.cuh"

#include "cuda/general/mma_shapes.h"
#include "simt/narrow_product.h"

namespace gpukern::cuda {

// The accumulators hold two neighbours of a row in each lane, which would store half sectors. So
// each warp lays its sums out in shared memory, and the warps that split one tile's depth then
// share the work of adding them up, in a fixed order, and of storing whole rows.
template <class T, class Config>
class MmaEpilogue {
  using Sum = simt::Accumulator<T>;
  using Sums = simt::Pack<Sum>;
  static constexpr int kRows = 32, kCols = Config::kWarpCols;  // staged by a warp at a time
  static constexpr int kPitch = kCols + 8, kStaged = kRows * kPitch;
  static constexpr int kTeam = 32 * Config::kWarpsDeep, kThreadsPerRow = kCols / Sums::size;

 public:
  static constexpr int kSharedBytes = Config::kThreads / 32 * kStaged * sizeof(Sum);

  // Whether a warp has registers to hold addresses and the bias all through the product.
  static constexpr bool kPrepares = Config::kWarpRows * kCols < 64 * 64 &&
                                    !Config::kStoresByColumns &&
                                    Config::kFetch != Fetch::by_elements;

  // The warp's tile starts at `top` and `left` in the block's. Addresses are worked out here, while
  // the block would be waiting anyway.
  __device__ __forceinline__ MmaEpilogue(const simt::Product<Sum>& p, const simt::Block& block,
                                         int top, int left)
      : c_(p.c),
        first_col_(block.first_col + left + col()),
        cols_(block.cols - left - col()),
        rows_(block.rows - top - row()),
        place_(p.c.moved(block.corner, top + row(), left + col())) {
    // Without this the compiler would put it off.
    if constexpr (kPrepares) asm volatile("" : "+l"(place_.in_c), "+r"(rows_), "+r"(cols_));
  }

  __device__ __forceinline__ void load_bias() {
#pragma unroll
    for (int j = 0; j < Sums::size; ++j) bias_.at[j] = c_.bias_scalar;
    if (c_.bias == nullptr) return;
#pragma unroll
    for (int j = 0; j < Sums::size; ++j) {
      if (j < cols_) bias_.at[j] = c_.template bias_at<T>(first_col_ + j);
    }
  }

  template <class Held>
  __device__ __forceinline__ void store(const Held (&sums)[Config::kWarpRows / 16][kCols / 8][4],
                                        char* shared) const {
    const int lane = threadIdx.x % 32;
    Sum* own = reinterpret_cast<Sum*>(shared) + threadIdx.x / 32 * kStaged;
    const Sum* staged = reinterpret_cast<Sum*>(shared) +
                        threadIdx.x / kTeam * Config::kWarpsDeep * kStaged + row() * kPitch + col();
#pragma unroll
    for (int band = 0; band < Config::kWarpRows; band += kRows) {
      __syncthreads();
#pragma unroll
      for (int top = 0; top < kRows; top += 8) {
#pragma unroll
        for (int j = 0; j < kCols / 8; ++j) {
          const Held* pair = sums[(band + top) / 16][j] + top % 16 / 4;
          simt::store(own + (top + lane / 4) * kPitch + j * 8 + lane % 4 * 2,
                      simt::Pack<Sum, 2>{{Sum(pair[0]), Sum(pair[1])}});
        }
      }
      __syncthreads();

      // A small product waits for each line of code that it jumps to, so the usual epilogue has
      // short copies of the stores, ahead of the one with the activations' long code.
      if (__builtin_expect(!c_.usual, false)) {
        store_by_rows<2>(c_, staged, band);
      } else if (__builtin_expect(c_.whole_runs, true)) {
        constexpr int kTogether = Config::kWarpsDeep > 1 ? 2 : 4;
        c_.template as_usual<T, true>(
            [&](const auto& c) { store_by_rows<kTogether>(c, staged, band); });
      } else {
        c_.template as_usual<T, false>([&](const auto& c) {
          if (!Config::kStoresByColumns) return store_by_rows<2>(c, staged, band);
          store_by_columns(c, staged - row() * kPitch - col(), band);
        });
      }
    }
  }

 private:
  static __device__ __forceinline__ int row() { return threadIdx.x % kTeam / kThreadsPerRow; }
  static __device__ __forceinline__ int col() { return threadIdx.x % kThreadsPerRow * Sums::size; }

  __device__ __forceinline__ void add_up(const Sum* staged, Sum* totals) const {
    Sums total = simt::load<Sums>(staged);
#pragma unroll
    for (int warp = 1; warp < Config::kWarpsDeep; ++warp) {
      const auto more = simt::load<Sums>(staged + warp * kStaged);
#pragma unroll
      for (int j = 0; j < Sums::size; ++j) total.at[j] += more.at[j];
    }
#pragma unroll
    for (int j = 0; j < Sums::size; ++j) totals[j] = total.at[j] + bias_.at[j];
  }

  // Or the compiler would work each row out only in the branch that stores it, one after another.
  template <class Results>
  static __device__ __forceinline__ Results settled(Results results) {
    auto words = simt::bits_as<simt::Pack<uint32_t, sizeof results / 4>>(results);
#pragma unroll
    for (uint32_t& word : words.at) asm volatile("" : "+r"(word));
    return simt::bits_as<Results>(words);
  }

  // kTogether rows at a time, so that their latencies overlap.
  template <int kTogether, class Output>
  __device__ __forceinline__ void store_by_rows(const Output& c, const Sum* staged,
                                                int band) const {
    constexpr int kGap = kTeam / kThreadsPerRow, kSize = Sums::size;
    static_assert(kRows % (kTogether * kGap) == 0);
    simt::Place place = c_.moved(place_, band, 0);
#pragma unroll 1
    for (int r = 0; r < kRows && band + r < rows_ && cols_ > 0; r += kTogether * kGap) {
      Sum totals[kTogether * kSize];
#pragma unroll
      for (int i = 0; i < kTogether; ++i)
        add_up(staged + (r + i * kGap) * kPitch, totals + i * kSize);
      c.activate(totals);
      const auto cols = [&](int i) { return i == 0 || band + r + i * kGap < rows_ ? cols_ : 0; };
      decltype(c.template finish<T, kSize>(place, totals, 0)) results[kTogether];
#pragma unroll
      for (int i = 0; i < kTogether; ++i) {
        const simt::Place own = c_.moved(place, i * kGap, 0);
        results[i] = settled(c.template finish<T, kSize>(own, totals + i * kSize, cols(i)));
      }
#pragma unroll
      for (int i = 0; i < kTogether; ++i, place = c_.moved(place, kGap, 0))
        c.template put<T>(place, results[i], cols(i));
    }
  }

  // Where rows start anywhere, results leave one by one, and neighbouring lanes must then take
  // neighbours, or each store would write a quarter of four times the sectors.
  template <class Output>
  __device__ __forceinline__ void store_by_columns(const Output& c, const Sum* staged,
                                                   int band) const {
    constexpr int kTogether = 32 / sizeof(Sum);
    const int top = threadIdx.x % kTeam / 32 * kTogether, rows = rows_ + row() - band;
#pragma unroll 1
    for (int left = threadIdx.x % 32; left < min(kCols, cols_ + col()); left += 32) {
      const Sum bias = c_.template bias_at<T>(first_col_ - col() + left);
#pragma unroll 1
      for (int r = top; r < min(kRows, rows); r += kTogether * Config::kWarpsDeep) {
        Sum totals[kTogether];
#pragma unroll
        for (int i = 0; i < kTogether; ++i) {
          totals[i] = staged[(r + i) * kPitch + left];
#pragma unroll
          for (int warp = 1; warp < Config::kWarpsDeep; ++warp)
            totals[i] += staged[warp * kStaged + (r + i) * kPitch + left];
          totals[i] += bias;
        }
        c.activate(totals);
        c.template put_grid<T>(c_.moved(place_, band + r - row(), left - col()), 1, totals,
                               rows - r);
      }
    }
  }

  const simt::Output<Sum>& c_;
  int first_col_, cols_, rows_;  // the last two count from this thread's first element
  simt::Place place_;
  Sums bias_;
};

// Stands in for an epilogue that is prepared only after the product.
struct NoEpilogue {
  template <class... Arguments>
  __device__ __forceinline__ explicit NoEpilogue(const Arguments&...) {}
  __device__ __forceinline__ void load_bias() {}
};

// The same for 8-bit operands, whose whole tile is laid out at once.
template <class Config>
struct NarrowEpilogue {
  static constexpr int kPitch = Config::kCols + 8,
                       kSharedBytes = Config::kRows * kPitch * sizeof(float);
  static constexpr bool kPrepares = false;

  const simt::NarrowProduct& p;
  const simt::Block block;
  const int top, left;

  __device__ __forceinline__ NarrowEpilogue(const simt::NarrowProduct& p, const simt::Block& block,
                                            int top, int left)
      : p(p), block(block), top(top), left(left) {}
  __device__ __forceinline__ void load_bias() {}

  template <class Sum, int kDown, int kAcross>
  __device__ __forceinline__ void store(const Sum (&sums)[kDown][kAcross][4], char* shared) const {
    const int lane = threadIdx.x % 32;
    Sum* const own =
        reinterpret_cast<Sum*>(shared) + (top + lane / 4) * kPitch + left + lane % 4 * 2;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 2 * kDown * kAcross; ++i) {
      const Sum* pair = sums[i / (2 * kAcross)][i % kAcross] + i / kAcross % 2 * 2;
      simt::store(own + i / kAcross * 8 * kPitch + i % kAcross * 8,
                  simt::Pack<Sum, 2>{{pair[0], pair[1]}});
    }
    __syncthreads();
    simt::finish_narrow<Vendor>(p, block,
                                {reinterpret_cast<float*>(shared), 0, Config::kRows, Config::kCols,
                                 kPitch, 1, std::is_integral_v<Sum>});
  }
};

}  // namespace gpukern::cuda
