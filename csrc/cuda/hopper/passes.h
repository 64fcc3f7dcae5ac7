// The small kernels that run before or after the product, and how any of our kernels is launched.
#pragma once

#include "cuda/gpu.h"
#include "cuda/hopper/arguments.h"
#include "cuda/launch.h"

namespace gpukern::cuda::hopper {

// Launches a kernel of one parameter so that it may start before the previous one on the stream has
// ended. The kernel must call `wait_for_previous_grid`.
inline cudaError_t launch_overlapped(const void* kernel, Launch shape, const void* arguments,
                                     cudaStream_t stream) {
  shape.overlap = true;
  return cuda::launch(kernel, shape, arguments, stream);
}

// Of blocks that each fill a multiprocessor, up to kMaxCluster. A slice of a card may allow fewer.
int largest_cluster(const Gpu& gpu);

// Adds up, in a fixed order, the sums that slices of k left in a workspace, and finishes them.
struct SumSlicesArguments {
  const float4* partials;  // [slice][product][row][quad of columns]
  int slices, quads_per_slice;
  Divisor quads_per_row, rows, inner;
  Output c;
  bool* needs_repair;  // null unless the product was of terms
};
cudaError_t launch_sum_slices(const SumSlicesArguments& args, cudaStream_t stream);

// Copies an operand to lines that start on 128 bytes, with zeros up to a whole step of k. A line is
// a row, or a column if column-major. Where float32 is split on the way, each step becomes three
// steps of bfloat16, highest term first.
struct Rewrite {
  DenseMatrix source;
  void* target;
  bool k_major;
  bool aligned;  // every line of the source starts on a multiple of 16 bytes
  bool splits;
  int lines, length;        // of a source matrix
  int octets;               // a thread takes eight values; with the padding, or 0 for no work
  Divisor octets_per_line;  // padded, like the next
  Divisor padded_lines, inner;
};
// It also clears `needs_repair`, unless that is null.
cudaError_t launch_rewrite(Math math, const Rewrite& a, const Rewrite& b, bool* needs_repair,
                           cudaStream_t stream);

// Recomputes, with float32 multiply-adds, each element of c that holds NaN, if `needed`.
cudaError_t launch_repair(const MatmulProblem& problem, const Output& c, const bool* needed,
                          int multiprocessors, cudaStream_t stream);

}  // namespace gpukern::cuda::hopper
