// Multiplies panels with the matrix instruction. The SIMD groups' 8x8 blocks interleave, so that
// together they cover ROW_STEP x COL_STEP of the tile at a time.

struct Sums {
  Block blocks[kSumRows][kSumCols];
};

// The column (x) and row (y) of a SIMD group's first sum.
INLINE int2 first_sum(uint /*thread_index*/, uint simd_index) {
  const int across = COL_STEP / kBlock;
  return int2(int(simd_index) % across * kBlock, int(simd_index) / across * kBlock);
}

INLINE void clear(thread Sums& sums) {
  UNROLL for (int i = 0; i < kSumRows; ++i) {
    UNROLL for (int j = 0; j < kSumCols; ++j) {
      sums.blocks[i][j] = make_filled_simdgroup_matrix<float, kBlock, kBlock>(0.0f);
    }
  }
}

INLINE void multiply_panels(const threadgroup float* a_panel, const threadgroup float* b_panel,
                            int2 first, uint thread_index, thread Sums& sums) {
  const int2 own = pair_of_lane(int(thread_index) % kSimdWidth);
  UNROLL for (int k = 0; k < TILE_K; k += kBlock) {
    // Orders no memory: it keeps the compiler from hoisting every load, at a cost in registers.
    simdgroup_barrier(mem_flags::mem_none);
    Block a[kSumRows], b[kSumCols];
    UNROLL for (int i = 0; i < kSumRows; ++i) {
      const int row = first.y + i * ROW_STEP + own.y;
      set_pair(a[i], PanelA::at(a_panel, row, k + own.x), PanelA::at(a_panel, row, k + own.x + 1));
    }
    UNROLL for (int j = 0; j < kSumCols; ++j) {
      const int col = first.x + j * COL_STEP + own.x;
      set_pair(b[j], PanelB::at(b_panel, col, k + own.y), PanelB::at(b_panel, col + 1, k + own.y));
    }
    simdgroup_barrier(mem_flags::mem_none);
    UNROLL for (int i = 0; i < kSumRows; ++i) {
      UNROLL for (int j = 0; j < kSumCols; ++j) {
        simdgroup_multiply_accumulate(sums.blocks[i][j], a[i], b[j], sums.blocks[i][j]);
      }
    }
  }
}

// Puts strip `i` of the sums at `target`, which is the place of the first.
INLINE void store_strip(threadgroup float* target, thread Sums& sums, int i) {
  UNROLL for (int j = 0; j < kSumCols; ++j) {
    simdgroup_store(sums.blocks[i][j], target + j * COL_STEP, ulong(kStripPitch));
  }
}
