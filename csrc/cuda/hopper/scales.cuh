// The scales of two 8-bit operands, for a consumer warp's 16 rows. Those that change along k
// multiply each step's sums, and the others its totals.
#pragma once

#include "cuda/hopper/pipeline.cuh"

namespace gpukern::cuda::hopper {

template <class S>
class TileScales {
 public:
  // The loads here arrive during the loop over k.
  __device__ TileScales(const Narrow& narrow, const Work& work, int warp_row)
      : narrow_(narrow),
        work_(work),
        row_(work.row + warp_row + lane_id() / 4),
        k_(work.first_step * S::kStepK) {
    rows_ = row_scales();
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      columns_[i] = column_scale(narrow.b_scales.varies ? i * kPartWidth : 32 * i + lane_id());
    }
  }

  // For this step, and for the lane's two rows. Each part of the tile asks in turn. A scale of b
  // that changes along k covers a whole part.
  __device__ float2 take_factors(int part) {
    const bool rows_vary = narrow_.a_scales.varies, columns_vary = narrow_.b_scales.varies;
    const float column = columns_vary ? columns_[part] : 1;
    const float2 factors =
        rows_vary ? float2{rows_.x * column, rows_.y * column} : float2{column, column};
    if ((rows_vary || columns_vary) && (part + 1) * kPartWidth == S::kN) {
      k_ = min(k_ + S::kStepK, narrow_.k - 1);
      if (rows_vary) rows_ = row_scales();
#pragma unroll
      for (int i = 0; i < S::kN / kPartWidth; ++i) {
        if (columns_vary) columns_[i] = column_scale(i * kPartWidth);
      }
    }
    return factors;
  }

  template <class Total>
  __device__ __forceinline__ void apply(const Total* totals, float* sums) const {
    const auto is_due = [](const simt::ScaleTable& x) { return x.data && !x.varies; };
    const float2 rows = is_due(narrow_.a_scales) ? rows_ : float2{1, 1};
    const bool by_column = is_due(narrow_.b_scales) && narrow_.b_scales.lines.value() < narrow_.n;
    const float shared = is_due(narrow_.b_scales) && !by_column ? columns_[0] : 1;
#pragma unroll
    for (int i = 0; i < S::kSums; ++i)
      sums[i] = float(totals[i]) * ((i % 4 < 2 ? rows.x : rows.y) * shared);
    if (!by_column) return;
#pragma unroll
    for (int i = 0; i < S::kSums / 2; ++i) {
      const int column = i / 2 * 8 + i % 2;
      const float scale = __shfl_sync(~0u, columns_[column / 32], column % 32 + lane_id() % 4 * 2);
      sums[i / 2 * 4 + i % 2] *= scale, sums[i / 2 * 4 + i % 2 + 2] *= scale;
    }
  }

 private:
  static constexpr int kLoads = (S::kN + 31) / 32, kPartWidth = part_width_of(S::kN);

  __device__ float scale_of(const simt::ScaleTable& table, int line) const {
    return table.data ? __ldca(table.of_line(work_.outer, work_.inner, line) + table.offset_of(k_))
                      : 1;
  }
  __device__ float2 row_scales() const {
    const int last = narrow_.m - 1;
    return {scale_of(narrow_.a_scales, min(row_, last)),
            scale_of(narrow_.a_scales, min(row_ + 8, last))};
  }
  __device__ float column_scale(int column) const {
    return scale_of(narrow_.b_scales, min(work_.column + column, narrow_.n - 1));
  }

  const Narrow& narrow_;
  const Work& work_;
  int row_, k_;
  float2 rows_;
  float columns_[kLoads];
};

}  // namespace gpukern::cuda::hopper
