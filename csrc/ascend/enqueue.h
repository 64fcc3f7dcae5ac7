// Turns core's problems into launches. Nothing here calls ACL.
#pragma once

#include "ascend/kernels/launchers.h"
#include "core/contract/copy.h"
#include "core/contract/elementwise.h"
#include "core/contract/matmul.h"

namespace gpukern::ascend {

struct Cores {
  int cube, vector;
};

// Where kernels go.
struct Target {
  Cores cores;
  void* stream;
};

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
void enqueue_add_relu_mul(Target target, const AddReluMulProblem& p, Streaming variant);
void enqueue_copy(Target target, const CopyProblem& p);
void enqueue_count_mismatches(Target target, Address x, Address y, int64_t words, Address counter);
void enqueue_cube_peak(Target target, DType dtype, int64_t iterations, Address outputs);

constexpr int tile_bytes_of(Streaming variant) {
  return variant == Streaming::large_tile ? kLargeTileBytes : kSmallTileBytes;
}

inline uint8_t* bytes_at(Address address) { return address.as<uint8_t>(); }

}  // namespace gpukern::ascend
