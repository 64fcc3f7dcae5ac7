// A threadgroup computes one tile of one product, over one slice of K.

// Tiles run down bands of this many rows, so that those in flight share operands in the cache.
constant constexpr uint kBandRows = 8;

// The column (x) and row (y) of a tile's first element.
INLINE int2 corner_of_tile(constant MatmulArguments& args, uint tile) {
  const uint band_tiles = kBandRows * args.tile_cols;
  const uint top = tile / band_tiles * kBandRows;
  const uint height = min(args.tile_rows - top, uint(kBandRows));
  const uint in_band = tile % band_tiles;
  return int2(int(in_band / height) * TILE_N, int(top + in_band % height) * TILE_M);
}

// float holds a sum of this many products of int8 exactly.
constant constexpr int kExactDepth = 1024;

[[max_total_threads_per_threadgroup(THREADS)]] kernel void matmul(
    PRODUCT_PARAMETERS, uint group [[threadgroup_position_in_grid]],
    uint thread_index [[thread_index_in_threadgroup]],
    uint simd_index [[simdgroup_index_in_threadgroup]]) {
  // Not float4: two threads may not write to one vector, as they would in a strip.
  alignas(16) threadgroup float panels[kPanelsSize];
  threadgroup float* a_panel = panels;
  threadgroup float* b_panel = panels + int(PanelA::kFloats);

  const uint tiles = args.tile_rows * args.tile_cols;
  const uint job = launch.first_group + group;
  const uint slice = job / tiles % args.slices;
  const int2 corner = corner_of_tile(args, job % tiles);
  if (args.upper_only && corner.y - TILE_N >= corner.x) return;
  const int rows_left = args.m - corner.y;
  const int cols_left = args.n - corner.x;
  const int first_k = int(slice) * args.slice_depth;
  const int2 first = first_sum(thread_index, simd_index);
  FIND_ARRAYS(a, b, result, job / tiles / args.slices);

  for (int k = first_k, left = min(args.k - k, int(args.slice_depth)); left > 0;) {
    const bool is_first = k == first_k;
    Sums sums;
    clear(sums);
    // One set of panels is enough: other threadgroups on the core work while this one loads, and a
    // second set would leave room for fewer of them.
    for (const int last = EXACT ? left - min(left, int(kExactDepth)) : 0; left > last;
         left -= TILE_K) {
      threadgroup_barrier(mem_flags::mem_threadgroup);  // The panels are free.
      PanelA::stage(a_panel, a, corner.y, k, rows_left, left, int(thread_index));
      PanelB::stage(b_panel, b, corner.x, k, cols_left, left, int(thread_index));
      threadgroup_barrier(mem_flags::mem_threadgroup);  // The panels are full.
      multiply_panels(a_panel, b_panel, first, thread_index, sums);
      k += min(left, TILE_K);
    }

    // Each thread finishes part of one column, so that a SIMD group writes along rows.
    threadgroup float* strip = panels;
    const int col = int(thread_index) % TILE_N;
    UNROLL for (int i = 0; i < kSumRows; ++i) {
      threadgroup_barrier(mem_flags::mem_threadgroup);  // The strip is free.
      store_strip(strip + first.y * kStripPitch + first.x, sums, i);
      threadgroup_barrier(mem_flags::mem_threadgroup);  // The strip is full.
      for (int row = int(thread_index) / TILE_N; row < ROW_STEP; row += THREADS / TILE_N) {
        if (col >= cols_left || i * ROW_STEP + row >= rows_left) continue;
        const int2 at = corner + int2(col, i * ROW_STEP + row);
        const float sum = strip[row * kStripPitch + col];
        if (EXACT) {
          device uint* total = reinterpret_cast<device uint*>(result.c) +
                               index_in_c(args, result, slice, at.y, at.x);
          *total = (is_first ? 0u : *total) + uint(int(sum));
        } else {
          write_result(args, result, slice, at.y, at.x, sum);
        }
      }
    }
  }
}
