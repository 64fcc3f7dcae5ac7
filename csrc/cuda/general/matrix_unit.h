// The tensor cores' instructions on their own, for `check` and `bench`.
#pragma once

#include "cuda/gpu.h"

namespace gpukern::cuda {

enum class MmaKind { turing_f16, f16, bf16, tf32, f64, i8, e4m3 };

// A peak kernel multiplies matrices of ones, kSteps times an iteration into each of its chains, so
// every sum grows by the instruction's depth each time. A thread's output is the total of its sums.
struct MatrixPeak {
  static constexpr int kThreads = 256, kSteps = 64;
  static constexpr int kChains = 8, kSumsPerChain = 4;  // mma.sync's
  static constexpr int kWarpgroupCols = 128;            // wgmma has one chain, of 64 rows
  static constexpr int64_t kMaxIterations = 1 << 12;    // keeps each sum within 2^23
};

cudaError_t launch_mma_probe(const Gpu& gpu, cudaStream_t stream, MmaKind kind, Address a,
                             Address b, Address d);
cudaError_t launch_mma_peak(const Gpu& gpu, cudaStream_t stream, MmaKind kind, int blocks,
                            int64_t iterations, Address outputs);
// Needs sm_90a, and a kind that wgmma has: any but turing_f16 and f64.
cudaError_t launch_wgmma_peak(const Gpu& gpu, cudaStream_t stream, MmaKind kind, int blocks,
                              int64_t iterations, Address outputs);

void add_matrix_unit_kernels(const Gpu& gpu, KernelTable& table);

}  // namespace gpukern::cuda
