// The cost model's constants, which benchmarks/planner.py fits to timings and rewrites here. Those
// that are times are in clocks at the card's highest rate, which a busy card does not hold.
#pragma once

namespace gpukern::cuda::hopper {

struct Costs {
  // Once a launch.
  float launch = 2340.0f;
  float full_card = 225.0f;      // times the share of the card that is busy
  float cluster_start = 260.0f;  // likewise, for blocks that share operands
  float late_start = 794.0f;     // if no block can start beside the last launch's
  float cluster_wait = 108.0f;   // and then more, for each block of a cluster
  float first_line = 1.16f;      // for each line of the first stage, which nothing hides
  float last_result = 0.055f;    // for each result of the last tile, likewise

  // For adding up the parts of k: a fixed time, and one for each partial sum.
  float cluster_sum = 502.0f, cluster_partial = 0.303f;
  float transposed_cluster_sum = 245.0f;  // more, in a transposed kernel
  float slice_sum = 2110.0f, slice_partial = 0.00321f;
  float slice = 18.5f;  // more, for each slice

  // For the passes around a product: a fixed time, and a multiple of memory's nominal time for the
  // bytes that are rewritten.
  float repack = 1550.0f, repacking = 2.1f;
  float split_and_repair = 5290.0f, splitting = 1.98f;

  // Once a tile, and for each of its results.
  float tile = 342.0f, result = 0.0629f;
  float float_result = 2.1f;                                   // a factor on the last, for float32
  float unaligned_tile = 1720.0f, unaligned_result = 0.0328f;  // more, for an unaligned c
  float unaligned_warp = 60.1f;  // and more again, for each warp that has rows
  float split_result = 0.059f;   // more, if the rows of c split 32-byte sectors
  float tile_line = 2.74f;       // for each line that k ends within

  // A transposed kernel stores a tile as one box, unless c is unaligned or float32.
  float transposed_tile = 514.0f, transposed_result = 0.0171f;
  float transposed_unaligned_result = 0.719f, transposed_float_row = 19.7f;

  // A line of an operand costs more if it straddles two of L2's, and more again if it splits a
  // sector: in TMA, in the shared memory of each block that gets it, and in a busy L2.
  float aligned_tma = 0.306f, straddling_tma = 1.73f, split_tma = 2.91f;
  float aligned_write = 0.566f, split_write = 0.628f;
  float aligned_l2 = 3.72f, straddling_l2 = 4.69f, split_l2 = 6.09f;
  float ragged = 1.26f;      // zeros past the matrix's edge come more slowly than data
  float short_line = 0.66f;  // what a line costs L2 whatever its length, against its 128 bytes

  // Of the requests for a line that very many blocks want, these shares reach L2.
  float merged = 0.733f, merged_in_clusters = 0.632f;
  float merging_readers = 6.12f;  // the further readers that bring half of that gain
  float uneven_l2 = 0.0579f;      // a share more, times the unevenness of clusters
  float paired = 0.698f;          // a further factor for b, where neighbours want the same lines

  // A step takes about as long as the slowest of its limits.
  float multiplying = 1.06f;   // times the tensor cores' nominal clocks
  float power_limit = 0.105f;  // a share more, on a card that is all busy
  float operand_read = 1.07f;  // of shared memory, for each line that a warpgroup reads
  float hot_line = 0.435f;     // for each read of the same line of L2
  float load_latency = 1190.0f, multicast_latency = 476.0f;  // both spread over the stages
  float shortest_step = 204.0f, shortest_transposed_step = 226.0f;

  // Where a passes through registers, each four instructions take longer, and longer again if a's
  // rows are contiguous. A warpgroup also spends time of its own on each step.
  float feeding = 17.5f, feeding_tf32 = 11.2f, turning = 8.8f, shortest_fed_step = 191.0f;
  float splitting_step = 434.0f, loading_step = 257.0f, loading_column = 0.9f;

  // A step takes a little longer than its limit.
  float l2_wait = 0.104f;          // a share of L2's time
  float line_power = 0.095f;       // for each line fetched, on a card that is all busy
  float square_cluster = 0.0131f;  // a share, where both operands are multicast

  // Blocks that start early may land beside one of their own launch. These are the shares that do,
  // if some multiprocessors are idle, and in clusters of more than two.
  float crowding = 0.0229f, cluster_crowding = 0.0321f;

  // Memory's time over its nominal one. It is best when the larger operand streams through exactly
  // one cluster, in whole aligned rows; each of the others adds its share.
  float reading = 1.1f, writing = 1.14f;
  float second_reader = 0.0732f, third_reader = 0.0675f;
  float readers_apart = 0.0768f;  // if they are whole clusters
  float read_in_parts = 0.0198f;  // for a second part of k, and again for a third
  float read_unaligned = 0.0552f;
  float read_narrow = 0.0116f;    // in tiles one panel wide
  float read_unevenly = 0.0153f;  // times the unevenness of clusters
  float read_crowded = 0.0489f;   // where large clusters may land on their own launch's
  // With k contiguous, and not; divided by the blocks that multicast keeps in step.
  float lines_out_of_step = 0.147f, panels_out_of_step = 0.102f;
};

inline constexpr Costs kFittedCosts;

}  // namespace gpukern::cuda::hopper
