// Turns core's problems into launches. Nothing here calls ACL.
#pragma once

#include "ascend/kernels/launchers.h"
#include "core/contract/copy.h"
#include "core/contract/elementwise.h"

namespace gpukern::ascend {

struct Cores {
  int cube, vector;
};

// Where kernels go.
struct Target {
  Cores cores;
  void* stream;
};

// Kernels loop over their tiles, so a launch has at most one block a core.
inline Grid grid_for(int64_t tiles, int cores, void* stream) {
  return {static_cast<uint32_t>(tiles < cores ? tiles : cores), stream};
}

void enqueue_epilogue(Target target, Address sums, const EpilogueArgs& args);
void enqueue_add_relu_mul(Target target, const AddReluMulProblem& p, Streaming variant);
void enqueue_copy(Target target, const CopyProblem& p);
void enqueue_count_mismatches(Target target, Address x, Address y, int64_t words, Address counter);
void enqueue_cube_peak(Target target, DType dtype, int64_t iterations, Address outputs);

constexpr int tile_bytes_of(Streaming variant) {
  return variant == Streaming::large_tile ? kLargeTileBytes : kSmallTileBytes;
}

inline uint8_t* bytes_at(Address address) { return address.as<uint8_t>(); }

}  // namespace gpukern::ascend
