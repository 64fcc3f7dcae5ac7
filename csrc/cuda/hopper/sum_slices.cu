// The second pass of a product whose k was cut into more parts than a cluster can add up.
#include "cuda/hopper/passes.h"
#include "cuda/hopper/terms.cuh"

namespace gpukern::cuda::hopper {
namespace {

// A warp's lanes form teams, which take the slices in turn and the same quads of each. There are
// enough teams for one trip to L2 to fetch every slice.
constexpr int kThreads = 256, kInFlight = 9;

template <int kTeams>
__global__ void __launch_bounds__(kThreads)
    sum_slices(const __grid_constant__ SumSlicesArguments args) {
  constexpr int kTeamLanes = 32 / kTeams;
  const int team = lane_id() / kTeamLanes;
  int quad = (blockIdx.x * kThreads + threadIdx.x) / 32 * kTeamLanes + lane_id() % kTeamLanes;
  const bool inside = quad < args.quads_per_slice;
  let_next_grid_start();
  wait_for_previous_grid();

  float x[4] = {};
  for (int first = team; inside && first < args.slices; first += kTeams * kInFlight) {
    float4 parts[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int slice = first + i * kTeams;
      parts[i] =
          slice < args.slices ? args.partials[slice * args.quads_per_slice + quad] : float4{};
    }
#pragma unroll
    for (float4 part : parts) add_sums(x, part, args.c.exact);
  }
#pragma unroll
  for (int distance = kTeamLanes; distance < 32; distance *= 2) {
    const auto other = [&](int i) { return __shfl_down_sync(~0u, x[i], distance); };
    add_sums(x, {other(0), other(1), other(2), other(3)}, args.c.exact);
  }
  if (!inside || team != 0) return;

  const int column = 4 * args.quads_per_row.take(quad);
  const int row = args.rows.take(quad);
  const int inner = args.inner.take(quad);
  const Output& c = args.c;
  if (c.upper_only && column + 4 <= row) return;  // No tile may have been computed there.
  if (args.needs_repair)
    mark_for_repair(x, args.needs_repair, [&](int i) { return column + i < c.n; });
  if (!c.plain) {
#pragma unroll
    for (int i = 0; i < 4; ++i) x[i] += bias_at(c, column + i);
    activate_and_scale(c, x);
    if (c.residual.address) add_four(c, row_of(c.residual, quad, inner, row), column, x);
  }
  store_four(c, row_of(c, quad, inner, row), column, {x[0], x[1], x[2], x[3]});
}

template <int kTeams>
cudaError_t launch_in_teams(const SumSlicesArguments& args, cudaStream_t stream) {
  if constexpr (kTeams < 16) {
    if (args.slices > kTeams * kInFlight) return launch_in_teams<2 * kTeams>(args, stream);
  }
  const auto blocks = static_cast<unsigned>(ceil_div(args.quads_per_slice, kThreads / kTeams));
  return launch_overlapped(reinterpret_cast<const void*>(sum_slices<kTeams>), {blocks, kThreads},
                           &args, stream);
}

}  // namespace

cudaError_t launch_sum_slices(const SumSlicesArguments& args, cudaStream_t stream) {
  return launch_in_teams<1>(args, stream);
}

}  // namespace gpukern::cuda::hopper
