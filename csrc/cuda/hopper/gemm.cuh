// The Hopper matrix product. Blocks are persistent and their warps specialised: two producers feed
// a ring of stages by TMA, running ahead into the next tile, while warpgroups of consumers multiply
// with wgmma and store.
#pragma once

#include "cuda/hopper/cluster_sum.cuh"
#include "cuda/hopper/consumer.cuh"
#include "cuda/hopper/epilogue.cuh"
#include "cuda/hopper/producer.cuh"
#include "cuda/hopper/transposed_epilogue.cuh"

namespace gpukern::cuda::hopper {

template <class S>
using EpilogueOf = std::conditional_t<S::kTransposed, TransposedEpilogue<S>, Epilogue<S>>;

// A warp sets up one barrier at a time, in about 80 clocks, so all the consumers share the work.
template <class S>
__device__ void set_up(const GemmArguments& args, Stage<S> stage, char* shared, int warp) {
  if (elect_one()) {
#pragma unroll 1
    for (stage.index = warp; stage.index < args.stages; stage.index += S::kConsumerWarps) {
      stage.full().init(2);
      stage.empty().init(S::kConsumerWarps * partners(args.schedule));
    }
    ClusterSum<S>{args, shared, warp}.received().init(1);
    Barrier::publish_inits();
    if (warp == 0 && args.store_by_tma) prefetch_map(args.c_map);
  }
  __syncwarp();
  await_set_up(args.schedule);
}

template <class S>
__device__ __forceinline__ void consume(const GemmArguments& args, Stage<S> stage, char* shared,
                                        int warp) {
  const Schedule& schedule = args.schedule;
  char* const buffer = shared + kBarrierBytes + args.ring_bytes + warp * args.store_bytes;
  Consumer<S> consumer{stage, warp, partner_of_lane(schedule)};
  EpilogueOf<S> epilogue{args, buffer, warp * kWarpRows};
  if constexpr (S::kMath == Math::int8) wait_for_previous_grid();
  if (is_cancelled<S>(args)) return;

#pragma unroll 1
  for (int item = cluster_index(); item < schedule.items; item += schedule.clusters) {
    const Work work = find_work<S>(args, item);
    wait_for_previous_grid();
    epilogue.prepare(work);
    float sums[S::kSums];
    consumer.multiply(args, work, sums);
    if (shares_k(schedule)) sync_cluster_relaxed();  // every block has finished with its stages
    if (!epilogue.has_rows(work)) continue;
    if (shares_k(schedule) && !ClusterSum<S>{args, shared, warp}.add_up(sums)) continue;
    if constexpr (S::kMath == Math::terms) {
      const int row = work.row + warp * kWarpRows + lane_id() / 4;
      const int rows = (S::kTransposed ? args.c.n : args.c.m) - row;
      const int columns = (S::kTransposed ? args.c.m : args.c.n) - work.column - lane_id() % 4 * 2;
      mark_for_repair(sums, args.needs_repair,
                      [=](int i) { return i / 2 % 2 * 8 < rows & i / 4 * 8 + i % 2 < columns; });
    }
    epilogue.store(work, sums);
  }
  epilogue.drain();
}

template <class S>
__global__ void __launch_bounds__(S::kThreads, S::kBlocksPerMultiprocessor)
    gemm(const __grid_constant__ GemmArguments args) {
  extern __shared__ __align__(1024) char shared[];
  const Stage<S> first_stage{shared_address(shared), args.stages, S::stage_bytes(args)};
  const int warp = warp_id();

  if (comes_first(warp >= S::kConsumerWarps)) {
    if constexpr (S::kMovesRegisters) shrink_registers<S::kProducerRegisters>();
    if (warp == S::kConsumerWarps) Producer<S, Side::a>{args}.run(first_stage);
    if (warp == S::kConsumerWarps + 1) Producer<S, Side::b>{args}.run(first_stage);
    if (warp > S::kConsumerWarps + 1) await_set_up(args.schedule);
    if (shares_k(args.schedule)) sync_cluster_relaxed();  // the consumers' sync counts everyone
  } else {
    set_up(args, first_stage, shared, warp);
    if constexpr (S::kMovesRegisters) grow_registers<S::kConsumerRegisters>();
    consume(args, first_stage, shared, warp);
  }
}

template <Math kMath, int kM, int kN, bool kIsTransposed>
GemmKernel gemm_kernel() {
  using S = Shape<kMath, kM, kN, kIsTransposed>;
  const void* function = reinterpret_cast<const void*>(gemm<S>);
  return {kMath, kM, kN, kIsTransposed, S::kThreads, S::kBlocksPerMultiprocessor, function};
}

}  // namespace gpukern::cuda::hopper
