// The cost model's constants, which benchmarks/planner.py fits to timings and rewrites here. Those
// that are times are in clocks at the card's highest rate, which a busy card does not hold.
#pragma once

namespace gpukern::cuda::hopper {

struct Costs {
  // Once a launch.
  float launch = 2110.0f;
  float full_card = 228.0f;      // times the share of the card that is busy
  float cluster_start = 388.0f;  // likewise, for blocks that share operands
  float late_start = 664.0f;     // if no block can start beside the last launch's
  float cluster_wait = 123.0f;   // and then more, for each block of a cluster
  float first_line = 2.14f;      // for each line of the first stage, which nothing hides
  float last_result = 0.0494f;   // for each result of the last tile, likewise

  // For adding up the parts of k: a fixed time, and one for each partial sum.
  float cluster_sum = 399.0f, cluster_partial = 0.308f;
  float transposed_cluster_sum = 670.0f;  // more, in a transposed kernel
  float slice_sum = 2180.0f, slice_partial = 0.00345f;
  float slice = 19.9f;  // more, for each slice

  // For the passes around a product: a fixed time, and a multiple of memory's nominal time for the
  // bytes that are rewritten.
  float repack = 1690.0f, repacking = 1.98f;
  float split_and_repair = 5350.0f, splitting = 1.96f;

  // Once a tile, and for each of its results.
  float tile = 551.0f, result = 0.0566f;
  float float_result = 2.04f;                                  // a factor on the last, for float32
  float unaligned_tile = 1650.0f, unaligned_result = 0.0295f;  // more, for an unaligned c
  float unaligned_warp = 44.1f;  // and more again, for each warp that has rows
  float split_result = 0.0385f;  // more, if the rows of c split 32-byte sectors
  float tile_line = 2.21f;       // for each line that k ends within

  // A transposed kernel stores a tile as one box, unless c is unaligned or float32.
  float transposed_tile = 485.0f, transposed_result = 0.0181f;
  float transposed_unaligned_result = 0.56f, transposed_float_row = 14.7f;
  float tallest = 1.03f;  // a factor on the whole time, for its 16-bit tiles over 128 high

  // A line of an operand costs more if it straddles two of L2's, and more again if it splits a
  // sector: in TMA, in the shared memory of each block that gets it, and in a busy L2.
  float aligned_tma = 0.311f, straddling_tma = 1.89f, split_tma = 3.0f;
  float aligned_write = 0.536f, split_write = 0.659f;
  float aligned_l2 = 3.58f, straddling_l2 = 4.37f, split_l2 = 5.84f;
  float ragged = 0.853f;     // zeros past the matrix's edge come more slowly than data
  float short_line = 0.87f;  // what a line costs L2 whatever its length, against its 128 bytes

  // Of the requests for a line that very many blocks want, these shares reach L2.
  float merged = 0.8f, merged_in_clusters = 0.683f;
  float merging_readers = 5.91f;  // the further readers that bring half of that gain
  float uneven_l2 = 0.066f;       // a share more, times the unevenness of clusters
  float paired = 0.699f;          // a further factor for b, where neighbours want the same lines

  // A step takes about as long as the slowest of its limits.
  float multiplying = 1.08f;    // times the tensor cores' nominal clocks
  float power_limit = 0.0821f;  // a share more, on a card that is all busy
  float operand_read = 1.06f;   // of shared memory, for each line that a warpgroup reads
  float hot_line = 0.853f;      // for each read of the same line of L2
  float lone_panel = 2.64f;     // a factor more, where b is one step of one tile; less as it grows
  float load_latency = 1100.0f, multicast_latency = 535.0f;  // both spread over the stages
  float shortest_step = 203.0f, shortest_transposed_step = 205.0f;

  // Where a passes through registers, each four instructions take longer, and longer again if a's
  // rows are contiguous. A warpgroup also spends time of its own on each step.
  float feeding = 25.1f, feeding_tf32 = 15.0f, turning = 10.8f, shortest_fed_step = 189.0f;
  float splitting_step = 464.0f, loading_step = 273.0f, loading_column = 0.777f;

  // A step takes a little longer than its limit.
  float l2_wait = 0.121f;          // a share of L2's time
  float line_power = 0.0887f;      // for each line fetched, on a card that is all busy
  float square_cluster = 0.0125f;  // a share, where both operands are multicast

  // Blocks that start early may land beside one of their own launch. These are the shares that do,
  // if some multiprocessors are idle, and in clusters of more than two.
  float crowding = 0.0236f, cluster_crowding = 0.0317f;

  // Memory's time over its nominal one. It is best when the larger operand streams through exactly
  // one cluster, in whole aligned rows; each of the others adds its share.
  float reading = 1.07f, writing = 1.1f;
  float second_reader = 0.115f, third_reader = 0.0752f;
  float readers_apart = 0.102f;  // if they are whole clusters
  float read_in_parts = 0.02f;   // for a second part of k, and again for a third
  float read_unaligned = 0.0699f;
  float read_narrow = 0.0122f;    // in tiles one panel wide
  float read_unevenly = 0.0142f;  // times the unevenness of clusters
  float read_crowded = 0.0858f;   // where large clusters may land on their own launch's
  // With k contiguous, and not; divided by the blocks that multicast keeps in step.
  float lines_out_of_step = 0.139f, panels_out_of_step = 0.138f;
  // Of a result too large for L2, whose rows straddle its lines; or split sectors, in either kind
  // of kernel.
  float straddling_rows = 0.19f, split_rows = 0.877f, transposed_split_rows = 1.05f;
  float cached_writing = 16300.0f;  // the clocks of writing at which half of that is felt
};

inline constexpr Costs kFittedCosts;

}  // namespace gpukern::cuda::hopper
