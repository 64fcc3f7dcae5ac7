// Multiplies panels with ordinary multiply-adds, on any GPU and at any SIMD width.

struct Sums {
  float2 pairs[kSumRows][kSumCols];  // of neighbours in a row
};

// The column (x) and row (y) of a thread's first sum.
INLINE int2 first_sum(uint thread_index, uint /*simd_index*/) {
  const int across = COL_STEP / 2;
  return int2(int(thread_index) % across * 2, int(thread_index) / across);
}

INLINE void clear(thread Sums& sums) {
  UNROLL for (int i = 0; i < kSumRows; ++i) {
    UNROLL for (int j = 0; j < kSumCols; ++j) sums.pairs[i][j] = float2(0.0f);
  }
}

INLINE void multiply_panels(const threadgroup float* a_panel, const threadgroup float* b_panel,
                            int2 first, uint /*thread_index*/, thread Sums& sums) {
  UNROLL for (int k = 0; k < TILE_K; ++k) {
    float2 b[kSumCols];
    UNROLL for (int j = 0; j < kSumCols; ++j) {
      const int col = first.x + j * COL_STEP;
      b[j] = float2(PanelB::at(b_panel, col, k), PanelB::at(b_panel, col + 1, k));
    }
    UNROLL for (int i = 0; i < kSumRows; ++i) {
      const float2 a = float2(PanelA::at(a_panel, first.y + i * ROW_STEP, k));
      UNROLL for (int j = 0; j < kSumCols; ++j) sums.pairs[i][j] = fma(a, b[j], sums.pairs[i][j]);
    }
  }
}

// Puts strip `i` of the sums at `target`, which is the place of the first.
INLINE void store_strip(threadgroup float* target, thread Sums& sums, int i) {
  UNROLL for (int j = 0; j < kSumCols; ++j) {
    target[j * COL_STEP] = sums.pairs[i][j].x;
    target[j * COL_STEP + 1] = sums.pairs[i][j].y;
  }
}
