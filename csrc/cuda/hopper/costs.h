// The cost model's constants, which benchmarks/planner.py fits to timings and rewrites here. Those
// that are times are in clocks at the card's highest rate, which a busy card does not hold.
#pragma once

namespace gpukern::cuda::hopper {

struct Costs {
  // Once a launch.
  float launch = 2100.0f;
  float full_card = 220.0f;      // times the share of the card that is busy
  float cluster_start = 335.0f;  // likewise, for blocks that share operands
  float late_start = 672.0f;     // if no block can start beside the last launch's
  float cluster_wait = 118.0f;   // and then more, for each block of a cluster
  float first_line = 1.5f;       // for each line of the first stage, which nothing hides
  float last_result = 0.0568f;   // for each result of the last tile, likewise

  // For adding up the parts of k: a fixed time, and one for each partial sum.
  float cluster_sum = 470.0f, cluster_partial = 0.313f;
  float transposed_cluster_sum = 382.0f;  // more, in a transposed kernel
  float slice_sum = 2180.0f, slice_partial = 0.00353f;
  float slice = 18.7f;  // more, for each slice

  // For the passes around a product: a fixed time, and a multiple of memory's nominal time for the
  // bytes that are rewritten.
  float repack = 1740.0f, repacking = 1.97f;
  float split_and_repair = 5570.0f, splitting = 1.98f;

  // Once a tile, and for each of its results.
  float tile = 627.0f, result = 0.0585f;
  float float_result = 1.83f;                                  // a factor on the last, for float32
  float unaligned_tile = 1650.0f, unaligned_result = 0.0292f;  // more, for an unaligned c
  float unaligned_warp = 47.9f;  // and more again, for each warp that has rows
  float split_result = 0.0509f;  // more, if the rows of c split 32-byte sectors
  float tile_line = 2.21f;       // for each line that k ends within

  // A transposed kernel stores a tile as one box, unless c is unaligned or float32.
  float transposed_tile = 510.0f, transposed_result = 0.0168f;
  float transposed_unaligned_result = 0.622f, transposed_float_row = 13.7f;

  // A line of an operand costs more if it straddles two of L2's, and more again if it splits a
  // sector: in TMA, in the shared memory of each block that gets it, and in a busy L2.
  float aligned_tma = 0.308f, straddling_tma = 1.76f, split_tma = 2.92f;
  float aligned_write = 0.572f, split_write = 0.624f;
  float aligned_l2 = 3.65f, straddling_l2 = 4.39f, split_l2 = 5.91f;
  float ragged = 1.09f;       // zeros past the matrix's edge come more slowly than data
  float short_line = 0.743f;  // what a line costs L2 whatever its length, against its 128 bytes

  // Of the requests for a line that very many blocks want, these shares reach L2.
  float merged = 0.751f, merged_in_clusters = 0.687f;
  float merging_readers = 5.96f;  // the further readers that bring half of that gain
  float uneven_l2 = 0.0612f;      // a share more, times the unevenness of clusters
  float paired = 0.728f;          // a further factor for b, where neighbours want the same lines

  // A step takes about as long as the slowest of its limits.
  float multiplying = 1.07f;    // times the tensor cores' nominal clocks
  float power_limit = 0.0926f;  // a share more, on a card that is all busy
  float operand_read = 1.06f;   // of shared memory, for each line that a warpgroup reads
  float hot_line = 0.749f;      // for each read of the same line of L2
  float lone_panel = 2.42f;     // a factor more, where b is one step of one tile; less as it grows
  float load_latency = 1020.0f, multicast_latency = 592.0f;  // both spread over the stages
  float shortest_step = 192.0f, shortest_transposed_step = 215.0f;

  // Where a passes through registers, each four instructions take longer, and longer again if a's
  // rows are contiguous. A warpgroup also spends time of its own on each step.
  float feeding = 20.6f, feeding_tf32 = 12.5f, turning = 9.64f, shortest_fed_step = 187.0f;
  float splitting_step = 470.0f, loading_step = 277.0f, loading_column = 0.848f;

  // A step takes a little longer than its limit.
  float l2_wait = 0.116f;          // a share of L2's time
  float line_power = 0.0941f;      // for each line fetched, on a card that is all busy
  float square_cluster = 0.0127f;  // a share, where both operands are multicast

  // Blocks that start early may land beside one of their own launch. These are the shares that do,
  // if some multiprocessors are idle, and in clusters of more than two.
  float crowding = 0.0231f, cluster_crowding = 0.0319f;

  // Memory's time over its nominal one. It is best when the larger operand streams through exactly
  // one cluster, in whole aligned rows; each of the others adds its share.
  float reading = 1.09f, writing = 1.14f;
  float second_reader = 0.0893f, third_reader = 0.0699f;
  float readers_apart = 0.0892f;  // if they are whole clusters
  float read_in_parts = 0.0199f;  // for a second part of k, and again for a third
  float read_unaligned = 0.0635f;
  float read_narrow = 0.0118f;    // in tiles one panel wide
  float read_unevenly = 0.0148f;  // times the unevenness of clusters
  float read_crowded = 0.0616f;   // where large clusters may land on their own launch's
  // With k contiguous, and not; divided by the blocks that multicast keeps in step.
  float lines_out_of_step = 0.128f, panels_out_of_step = 0.122f;
  // Of a result too large for L2, whose rows straddle its lines; or split sectors, in either kind
  // of kernel.
  float straddling_rows = 0.152f, split_rows = 0.667f, transposed_split_rows = 0.724f;
  float cached_writing = 14100.0f;  // the clocks of writing at which half of that is felt
};

inline constexpr Costs kFittedCosts;

}  // namespace gpukern::cuda::hopper
