// The epilogue. Each family scatters a row's sums over lanes in its own way, so a band of rows is
// gathered in LDS, and leaves from there in wide stores that neighbouring threads make side by
// side.
#pragma once

#include "hip/kernels/vendor.h"

#include "hip/units/unit.h"
#include "simt/narrow_product.h"

namespace gpukern::hip {

inline constexpr int kQuad = 4;  // columns that a thread finishes and stores together

template <class Sum, int kRows, int kCols>
struct alignas(sizeof(Sum) * kQuad) Band {
  Sum sums[kRows][kCols + kQuad];  // The padding moves each row on to other banks.
};

template <class T, int kRows, int kCols, int kThreads>
class BandWriter {
  using Sum = simt::Accumulator<T>;

 public:
  __device__ __forceinline__ BandWriter(const simt::Product<Sum>& p, const simt::Block& block)
      : c_(p.c), block_(block), col_(threadIdx.x % kThreadsAcross * kQuad) {
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      bias_[i] = c_.template bias_at<T>(block.first_col + simt::smaller(col_ + i, block.cols - 1));
    }
  }

  // `top` is the band's first row in the tile.
  __device__ __forceinline__ void write(const Band<Sum, kRows, kCols>& band, int top) const {
    const int rows = simt::smaller(kRows, block_.rows - top);
#pragma unroll 1
    for (int row = threadIdx.x / kThreadsAcross; row < rows; row += kThreadsDown) {
      auto values = simt::load<simt::Pack<Sum, kQuad>>(&band.sums[row][col_]);
#pragma unroll
      for (int i = 0; i < kQuad; ++i) values.at[i] += bias_[i];
      simt::activate(c_.activation, values.at);
      const simt::Place place = c_.moved(block_.corner, top + row, col_);
      const int count = block_.cols - col_;
      c_.template put<T>(place, c_.template finish<T, kQuad>(place, values.at, count), count);
    }
  }

 private:
  static constexpr int kThreadsAcross = kCols / kQuad;
  static constexpr int kThreadsDown = kThreads / kThreadsAcross;

  const simt::Output<Sum>& c_;
  const simt::Block& block_;
  const int col_;
  Sum bias_[kQuad];
};

// The same for narrow operands. The band holds float32, or with kIntegers the bits of int32.
template <bool kIntegers>
struct NarrowBandWriter {
  const simt::NarrowProduct& p;
  const simt::Block& block;

  template <int kRows, int kCols>
  __device__ __forceinline__ void write(const Band<float, kRows, kCols>& band, int top) const {
    simt::finish_narrow<Vendor>(p, block,
                                {band.sums[0], top, kRows, kCols, kCols + kQuad, 1, kIntegers});
  }
};

}  // namespace gpukern::hip
