// Plans a product, and turns it into launches. Nothing here calls ACL.
#pragma once

#include "ascend/enqueue.h"
#include "core/contract/matmul.h"

namespace gpukern::ascend {

// One entry of the table.
struct CubeKernel {
  Tile block;         // of c
  bool fuses = true;  // bias and relu, where it can, on the cube
  bool hf32 = false;
};

// How one product is spread over the cube cores.
struct MatmulPlan {
  MatmulPlan(const MatmulProblem& p, CubeKernel kernel, Cores cores);

  int64_t blocks;  // over every product and split
  int64_t splits, split_depth;
  bool needs_epilogue;
  size_t workspace_bytes;  // for sums that c cannot hold
};

void enqueue_matmul(Target target, const MatmulProblem& p, CubeKernel kernel, Address workspace);

// What the cube multiplies when its vector cores widen a narrow product for it.
DType widened_type_of(const MatmulProblem& p);

// `cube_type` is that, or int8 if both operands are. The workspace holds kRelayBytes for each of
// the cube cores that get a block.
void enqueue_paired_matmul(Target target, const MatmulProblem& p, DType cube_type, Tile block,
                           Address workspace, uint64_t flags_address);

inline int64_t count_blocks(const MatmulProblem& p, Tile block) {
  return ceil_div(p.m, block.m) * ceil_div(p.n, block.n) * p.products();
}

}  // namespace gpukern::ascend
