// Adds up the partial sums of the blocks that shared out one tile's steps of k. They take turns to
// own a warp's rows, and the others send it their registers as they lie, through distributed shared
// memory. It adds them in order of k: no workspace, and always the same bits.
#pragma once

#include "cuda/hopper/output.cuh"
#include "cuda/hopper/pipeline.cuh"

namespace gpukern::cuda::hopper {

template <class S>
struct ClusterSum {
  const GemmArguments& args;
  char* shared;
  int warp;

  // It follows the stages' barriers.
  __device__ Barrier received() const {
    return {shared_address(shared) + 16 * kMaxStages + 8 * warp};
  }

  // Returns whether this warp owns its rows, and so holds their totals.
  __device__ bool add_up(float (&sums)[S::kSums]) const {
    const Schedule& schedule = args.schedule;
    const int parts = schedule.cluster_k.value(), quads = S::width(args) / 8;
    const int3 place = place_in_cluster();
    int slot = warp;
    const int owner = schedule.cluster_k.take(slot);
    const int rank = rank_at(schedule, {place.x, place.y, owner});

    // [slot][part][quad][lane], in place of the stages, since such a cluster has only the one tile.
    const float4* partials =
        reinterpret_cast<float4*>(shared + kBarrierBytes) + slot * parts * quads * 32 + lane_id();
    const uint32_t target = address_in_block(shared_address(partials + place.z * quads * 32), rank);
    const Barrier sent{address_in_block(received().address, rank)};
#pragma unroll
    for (int i = 0; i < S::kSums / 4; ++i) {
      if (i >= quads) break;
      send_four(target + i * 32 * sizeof(float4), sums + 4 * i, sent);
    }
    if (owner != place.z) return false;

    if (elect_one()) received().arrive_expecting(parts * quads * 32 * sizeof(float4));
    received().wait_for_cluster();
#pragma unroll
    for (float& sum : sums) sum = 0;
#pragma unroll 1
    for (int part = 0; part < parts; ++part, partials += quads * 32) {
#pragma unroll
      for (int i = 0; i < S::kSums / 4; ++i) {
        if (i % 4 == 0 && i >= quads) break;  // four loads go together
        const float4 x = i < quads ? partials[32 * i] : float4{};
        add_sums(sums + 4 * i, x, adds_integers(S::kMath, S::kN) && args.c.exact);
      }
    }
    return true;
  }
};

}  // namespace gpukern::cuda::hopper
