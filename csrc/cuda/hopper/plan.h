// How one tile's kernel is best spread over a problem, and how long that should take.
#pragma once

#include <vector>

#include "cuda/gpu.h"
#include "cuda/hopper/arguments.h"

namespace gpukern::cuda::hopper {

// A wave of the largest tiles reads least when it covers a square of c about this high.
inline constexpr int kBandHeight = 2048;

// A block with no more steps than this gains much from starting while the last launch still runs.
inline constexpr int kShortRunSteps = 24;

struct Plan {
  int width = 0;  // of a tile; only a transposed kernel has a choice
  // A cluster is a rectangle of tiles that share operands, for each of some parts of k.
  int cluster_m = 1, cluster_n = 1, cluster_k = 1;
  int slices = 1;  // of k, whose sums meet in a workspace
  int blocks_per_multiprocessor = 1;
  bool leaves_room = false;  // for a block of the next launch, to set up and prefetch meanwhile
  double seconds = 0;

  int cluster() const { return cluster_m * cluster_n * cluster_k; }
  int residents() const { return blocks_per_multiprocessor + leaves_room; }
};

inline int64_t steps_of(const GemmKernel& kernel, const MatmulProblem& p) {
  return ceil_div(p.k, step_k_of(kernel.math));
}

inline bool has_aligned_rows(const MatmulProblem& p) {  // of c, at both ends
  const int64_t starts =
      int64_t(p.c.address.offset) | p.c.row_stride | p.c.inner_stride | p.c.outer_stride;
  return (starts | p.n * size_of(p.out_dtype)) % 16 == 0;
}

// TMA fills a line past the matrix's edge with zeros more slowly than it loads one. So, unless k is
// short, the last tiles move back inside, and store some of their neighbours' bits a second time.
inline bool overlaps_edges(int64_t steps) { return steps >= 6; }

// By all the products of a batch.
inline bool is_shared(const Matrix& x) { return x.outer_stride == 0 && x.inner_stride == 0; }

// Memory is slow to take a sector that two tiles each write a part of. So where a shallow product
// has a large, unaligned result, tiles overlap by this many columns and store whole sectors.
inline int overlap_of(const GemmKernel& kernel, const MatmulProblem& p) {
  constexpr int64_t kMostSteps = 2, kLeastResults = 1 << 24;  // Fewer stay in L2.
  const bool pays = p.m * p.n >= kLeastResults && p.n > 8 * kernel.n && size_of(p.out_dtype) == 2 &&
                    kernel.math == Math::half && !kernel.transposed && kernel.n >= 128 &&
                    steps_of(kernel, p) <= kMostSteps && !has_aligned_rows(p) && !p.upper_only;
  return pays ? kSectorBytes / 2 : 0;
}

// A cluster cannot span two groups of multiprocessors, and the groups are of uneven sizes that
// differ from card to card, so clusters of four or eight leave about one in eleven idle, and those
// of three, which divides few groups, one in eight.
inline int usable_multiprocessors(const Gpu& gpu, int cluster) {
  if (cluster == 3) return gpu.multiprocessors * 7 / 8 / 3 * 3;
  return cluster > 2 ? gpu.multiprocessors * 10 / 11 : gpu.multiprocessors;
}

inline int stages_that_fit(const Gpu& gpu, const GemmKernel& kernel, const Plan& plan,
                           int store_bytes) {
  const int reserved = gpu.shared_bytes_per_multiprocessor - gpu.shared_bytes_per_block;
  const int room =
      gpu.shared_bytes_per_multiprocessor / plan.residents() - reserved - kBarrierBytes;
  return std::min((room - kernel.consumer_warps() * store_bytes) / kernel.stage_bytes(),
                  kMaxStages);
}

// The product as the kernel's producers and consumers see it.
MatmulProblem as_seen_by(const GemmKernel& kernel, MatmulProblem p);

// Every plan that is worth an estimate, with that estimate.
std::vector<Plan> list_plans(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p);

// The quickest of them. The second is for the kernel that runs: a thread remembers its recent
// answers.
Plan quickest_plan(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p);
Plan choose_plan(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p);

// A float32 tile for each block.
size_t slice_bytes(const MatmulProblem& p, const Plan& plan);

}  // namespace gpukern::cuda::hopper
