// The cost model's constants, which benchmarks/planner.py fits to timings and rewrites here. Those
// that are times are in clocks at the card's highest rate, which a busy card does not hold.
#pragma once

namespace gpukern::cuda::hopper {

struct Costs {
  // Once a launch.
  float launch = 2400.0f;
  float full_card = 241.0f;      // times the share of the card that is busy
  float cluster_start = 201.0f;  // likewise, for blocks that share operands
  float late_start = 839.0f;     // if no block can start beside the last launch's
  float cluster_wait = 81.7f;    // and then more, for each block of a cluster
  float first_line = 0.964f;     // for each line of the first stage, which nothing hides
  float last_result = 0.0399f;   // for each result of the last tile, likewise

  // For adding up the parts of k: a fixed time, and one for each partial sum.
  float cluster_sum = 496.0f, cluster_partial = 0.35f;
  float transposed_cluster_sum = 170.0f;
  float slice_sum = 2200.0f, slice = 19.0f, slice_partial = 0.00326f;

  // For the passes around a product: a fixed time, and a multiple of memory's nominal time for the
  // bytes that are rewritten.
  float repack = 3700.0f, repacking = 2.5f;
  float split_and_repair = 7000.0f, splitting = 2.1f;

  // Once a tile, and for each of its results.
  float tile = 345.0f, result = 0.0741f;
  float float_result = 2.0f;                                   // a factor on the last
  float unaligned_tile = 1610.0f, unaligned_result = 0.0347f;  // more, for an unaligned c
  float split_result = 0.0535f;  // more, if the rows of c split 32-byte sectors
  float tile_line = 4.09f;       // for each line that k ends within

  // A transposed kernel stores a tile as one box, unless c is unaligned or float32.
  float transposed_tile = 722.0f, transposed_result = 0.0136f;
  float transposed_unaligned_result = 0.839f, transposed_float_row = 9.15f;

  // A line of an operand costs more if it straddles two of L2's, and more again if it splits a
  // sector: in TMA, in the shared memory of each block that gets it, and in a busy L2.
  float aligned_tma = 0.303f, straddling_tma = 1.7f, split_tma = 2.9f;
  float aligned_write = 0.519f, split_write = 0.668f;
  float aligned_l2 = 3.81f, straddling_l2 = 4.47f, split_l2 = 6.0f;
  float ragged = 1.2f;        // zeros past the matrix's edge come more slowly than data
  float short_line = 0.627f;  // what a line costs L2 whatever its length, against its 128 bytes

  // Of the requests for a line that very many blocks want, these shares reach L2.
  float merged = 0.645f, merged_in_clusters = 0.613f;
  float merging_readers = 6.2f;  // the further readers that bring half of that gain
  float uneven_l2 = 0.055f;      // a share more, for each of unevenness
  float paired = 0.723f;         // a further factor for b, where neighbours want the same lines

  // A step takes about as long as the slowest of its limits.
  float multiplying = 1.04f;  // times the tensor cores' nominal clocks
  float multiplying_terms = 1.05f, turning = 0.08f;
  float power_limit = 0.113f;  // a share more, on a card that is all busy
  float operand_read = 1.04f;  // of shared memory, for each line that a warpgroup reads
  float hot_line = 0.428f;     // for each read of the same line of L2
  float load_latency = 1190.0f, multicast_latency = 479.0f;  // both spread over the stages
  float shortest_step = 200.0f, shortest_transposed_step = 216.0f;
  float fragment_step = 250.0f, fragment_column = 1.0f;  // TF32 that passes through registers
  float splitting_step = 700.0f, term_column = 16.0f, paired_term_column = 16.0f;

  // And a little longer.
  float l2_wait = 0.11f;           // a share of L2's time
  float line_power = 0.1f;         // for each line fetched, on a card that is all busy
  float square_cluster = 0.0134f;  // a share, where both operands are multicast

  // Blocks that start early may land beside one of their own launch. These are the shares that do,
  // if some multiprocessors are idle, and in clusters of more than two.
  float crowding = 0.0228f, cluster_crowding = 0.0322f;

  // Memory's time over its nominal one. It is best when the larger operand streams through exactly
  // one cluster, in whole aligned rows; each of the last five adds its share.
  float reading = 1.09f, writing = 1.11f;
  float read_twice = 0.068f, read_again = 0.07f, read_apart = 0.067f;
  float read_unevenly = 0.016f, read_crowded = 0.04f, rows_out_of_step = 0.16f;
  float read_in_parts = 0.0212f;  // for a second part of k, and again for a third
  float read_unaligned = 0.0515f;
  float read_narrow = 0.0114f;      // in tiles one panel wide
  float read_out_of_step = 0.081f;  // divided by the blocks that multicast keeps in step
};

inline constexpr Costs kFittedCosts;

}  // namespace gpukern::cuda::hopper
