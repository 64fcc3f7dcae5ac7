// The tensor-core matmul for every card: a ring of asynchronous copies feeds mma.sync. One
// kernel serves every type, in every layout and every tile of kMmaShapes.
#pragma once

#include <tuple>

#include "cuda/general/mma_epilogue.cuh"
#include "cuda/general/mma_panel.cuh"
#include "cuda/general/mma_shapes.h"

namespace gpukern::cuda {

template <int kIndex>
struct MmaConfig {
  static constexpr MmaShape kShape = kMmaShapes[kIndex];
  static constexpr int kRows = kShape.tile.m, kCols = kShape.tile.n, kDepth = kShape.tile.k;
  static constexpr int kWarpsAcross = kShape.warps.n, kWarpsDeep = kShape.warps.k;
  static constexpr int kWarpRows = kRows / kShape.warps.m, kWarpCols = kCols / kWarpsAcross;
  static constexpr int kWarpDepth = kDepth / kWarpsDeep;
  static constexpr int kThreads = kShape.threads();
  static constexpr Fetch kFetch = kShape.fetch;
  static constexpr bool kInFloat64 = kShape.in_float64;
  // Left alone, the compiler would spend a block's registers on unaligned loads and stores, or on
  // float64 operands that it reads early.
  static constexpr int kLeastBlocks =
      kShape.takes_unaligned() || kShape.multiplied_bytes() == 8 ? kShape.model.resident : 0;
  static constexpr bool kStoresByColumns = kShape.stores_by_columns();
  static constexpr int kStages = kShape.stages_on(ptx::kIsAmpereOn ? 80 : 75),
                       kStageBytes = kShape.stage_bytes();
};

// A warp's operands for one instruction's depth.
template <class Mma, class Config>
struct Fragments {
  static constexpr int kDown = Config::kWarpRows / 16, kAcross = Config::kWarpCols / 16;
  typename Mma::Register a[kDown][Mma::kA], b[kAcross][Mma::kA];

  __device__ __forceinline__ void multiply(typename Mma::Sum (&sums)[kDown][2 * kAcross][4]) const {
#pragma unroll
    for (int j = 0; j < 2 * kAcross; ++j) {
      typename Mma::Register columns[Mma::kB];
#pragma unroll
      for (int r = 0; r < Mma::kB; ++r) columns[r] = b[j / 2][j % 2 * Mma::kB + r];
#pragma unroll
      for (int i = 0; i < kDown; ++i) Mma::run(sums[i][j], a[i], columns);
    }
  }
};

template <class T>
using ProductOf =
    std::conditional_t<sizeof(T) == 1, simt::NarrowProduct, simt::Product<simt::Accumulator<T>>>;

template <class T, class Config, bool kADepthMajor, bool kBDepthMajor>
__device__ __forceinline__ void multiply_tile(const ProductOf<T>& p) {
  using Mma = ptx::Mma<std::conditional_t<Config::kInFloat64, double, T>>;
  using A = Panel<T, Config::kRows, Config::kDepth, kADepthMajor, Config::kFetch>;
  using B = Panel<T, Config::kCols, Config::kDepth, kBDepthMajor, Config::kFetch>;
  using Operands = Fragments<Mma, Config>;
  constexpr int kSlices = Config::kWarpDepth / Mma::kDepth;
  static_assert(kSlices % 2 == 0, "two sets of fragments take turns");
  extern __shared__ __align__(128) char shared[];

  const simt::Block block = p.locate(blockIdx.x);
  const int warp = threadIdx.x / 32, warp_tile = warp / Config::kWarpsDeep;
  const int top = warp_tile / Config::kWarpsAcross * Config::kWarpRows;
  const int left = warp_tile % Config::kWarpsAcross * Config::kWarpCols;
  const int near = warp % Config::kWarpsDeep * Config::kWarpDepth;

  // Producer.
  const PanelSource<A> a(p.a, block.a_offset);
  const PanelSource<B> b(p.b, block.b_offset);
  PanelCopier<A, Config::kThreads> a_copier(a, block.rows);
  PanelCopier<B, Config::kThreads> b_copier(b, block.cols);
  const auto fetch = [&](int stage, int depth) {
    a_copier.fetch(shared + stage * Config::kStageBytes, depth);
    b_copier.fetch(shared + stage * Config::kStageBytes + A::kBytes, depth);
  };
  const int steps = (block.depth - 1) / Config::kDepth + 1;
  const auto depth_of = [&](int step) {
    return min(block.depth - step * Config::kDepth, Config::kDepth);
  };

  // Consumer.
  const PanelReader<A, Mma, true> a_reader(a, top, near);
  const PanelReader<B, Mma, false> b_reader(b, left, near);
  typename Mma::Sum sums[Operands::kDown][2 * Operands::kAcross][4] = {};
  Operands operands[2];
  const auto read = [&](int stage, int slice) {
    const char* panels = shared + stage * Config::kStageBytes;
    Operands& x = operands[slice % 2];
#pragma unroll
    for (int i = 0; i < Operands::kDown; ++i)
      a_reader.read(x.a[i], panels, 16 * i, slice * Mma::kDepth);
#pragma unroll
    for (int j = 0; j < Operands::kAcross; ++j)
      b_reader.read(x.b[j], panels + A::kBytes, 16 * j, slice * Mma::kDepth);
  };

  // One step: multiplies a stage, and refills it with `refill_depth` of a later step. Every step
  // commits a group of copies, even an empty one, so that waits can count them.
  int stage = 0;
  const auto advance = [&](bool last, int refill_depth) {
#pragma unroll
    for (int slice = 1; slice < kSlices; ++slice) {
      read(stage, slice);
      operands[(slice - 1) % 2].multiply(sums);
    }
    if (!last) {  // The stage is all in registers, so one barrier frees it and opens the next.
      const int freed = stage;
      stage = stage + 1 == Config::kStages ? 0 : stage + 1;
      ptx::await_copies<Config::kStages - 2>();
      __syncthreads();
      read(stage, 0);
      if (refill_depth > 0) fetch(freed, refill_depth);
      ptx::commit_copies();
    }
    operands[1].multiply(sums);
  };

  using Epilogue =
      std::conditional_t<sizeof(T) == 1, NarrowEpilogue<Config>, MmaEpilogue<T, Config>>;
  std::conditional_t<Epilogue::kPrepares, Epilogue, NoEpilogue> early(p, block, top, left);
  if (Vendor::starts_early()) {  // The blocks that share an operand's lines share out its steps.
    const auto prefetch = [&](const auto& copier, int step, int sharers) {
#pragma unroll 1
      for (int i = 0; i < Config::kStages && step < steps; ++i, step += sharers)
        copier.prefetch(step, depth_of(step));
    };
    prefetch(a_copier, block.first_col / Config::kCols, (p.n - 1) / Config::kCols + 1);
    prefetch(b_copier, block.first_row / Config::kRows, (p.m - 1) / Config::kRows + 1);
  }
  Vendor::await_inputs();
  if constexpr (sizeof(T) == 1 || sizeof(T) == 8) {
    if (p.is_cancelled()) return;
  }
#pragma unroll 1
  for (int step = 0; step < Config::kStages; ++step) {
    if (step < steps) fetch(step, depth_of(step));
    ptx::commit_copies();
  }
  early.load_bias();
  ptx::await_copies<Config::kStages - 1>();
  __syncthreads();
  read(0, 0);

  // The first loop refills only whole steps, and so has no branches.
  int step = 0;
#pragma unroll 1
  for (; step + Config::kStages < block.depth / Config::kDepth; ++step)
    advance(false, Config::kDepth);
#pragma unroll 1
  for (; step < steps; ++step) {
    advance(step + 1 == steps, step + Config::kStages < steps ? depth_of(steps - 1) : 0);
  }
  if constexpr (Epilogue::kPrepares) {
    early.store(sums, shared);
  } else {
    uint32_t index = blockIdx.x;
    asm volatile("" : "+r"(index));  // Or the compiler would keep `block` all through the product.
    Epilogue late(p, p.locate(index), top, left);
    late.load_bias();
    late.store(sums, shared);
  }
}

template <class T, class Config, bool kADepthMajor, bool kBDepthMajor>
__global__ void __launch_bounds__(Config::kThreads, Config::kLeastBlocks)
    mma_matmul(const ProductOf<T> p) {
  if constexpr (ptx::kIsAmpereOn || std::is_same_v<T, __half>)
    multiply_tile<T, Config, kADepthMajor, kBDepthMajor>(p);
}

template <class T, int kIndex>
void launch_mma_shape(Vendor& vendor, const MatmulProblem& p, simt::Split split,
                      Address workspace) {
  using Config = MmaConfig<kIndex>;
  using Product = simt::Product<simt::Accumulator<T>>;
  constexpr void (*kKernels[2][2])(Product) = {
      {mma_matmul<T, Config, false, false>, mma_matmul<T, Config, false, true>},
      {mma_matmul<T, Config, true, false>, mma_matmul<T, Config, true, true>}};

  // A shallow product leaves the stages that it would never fill to other blocks.
  const int64_t steps = ceil_div(std::min<int64_t>(p.k, split.depth), Config::kDepth);
  const int stages = int(std::min<int64_t>(steps, kMmaShapes[kIndex].stages_on(vendor.code())));
  const int shared_bytes =
      std::max(stages * Config::kStageBytes, MmaEpilogue<T, Config>::kSharedBytes);
  const auto launch_tiles = [&](const Product& product, int64_t blocks) {
    // A few blocks that fetch all they need at once mostly wait, and may as well share a unit.
    if (2 * blocks > 3 * vendor.units() || steps > stages) vendor.keep_even();
    vendor.launch(kKernels[product.a.depth_major][product.b.depth_major], blocks, Config::kThreads,
                  product, shared_bytes);
  };
  simt::launch_product<T>(vendor, p, kMmaShapes[kIndex].tile, split, workspace, launch_tiles);
}

// Instructions for 8 bits take only operands that are contiguous along k.
template <class T, int kIndex>
void launch_narrow_mma_shape(Vendor& vendor, const MatmulProblem& p, simt::Split split,
                             Address workspace) {
  using Config = MmaConfig<kIndex>;
  constexpr int kBytes =
      std::max(Config::kStages * Config::kStageBytes, NarrowEpilogue<Config>::kSharedBytes);
  const auto kernel = mma_matmul<T, Config, true, true>;
  vendor.keep_even();
  simt::launch_narrow_product(vendor, p, kMmaShapes[kIndex].tile, split, workspace,
                              [&](const simt::NarrowProduct& product, int64_t blocks) {
                                vendor.launch(kernel, blocks, Config::kThreads, product, kBytes);
                              });
}

template <class T, int kIndex = 0>
void launch_mma_as(Vendor& vendor, int shape, const MatmulProblem& p, simt::Split split,
                   Address workspace) {
  if constexpr (kMmaShapes[kIndex].element_bytes == 1 && sizeof(T) == 1) {
    if (shape == kIndex) return launch_narrow_mma_shape<T, kIndex>(vendor, p, split, workspace);
  } else if constexpr (kMmaShapes[kIndex].element_bytes == sizeof(T)) {
    if (shape == kIndex) return launch_mma_shape<T, kIndex>(vendor, p, split, workspace);
  }
  if constexpr (kIndex + 1 < kMmaShapeCount)
    launch_mma_as<T, kIndex + 1>(vendor, shape, p, split, workspace);
}

// Each type is instantiated in a file of its own, so that they compile side by side.
template <DType kType>
cudaError_t launch_mma(const Gpu& gpu, cudaStream_t stream, int shape, const MatmulProblem& problem,
                       simt::Split split, Address workspace) {
  using T =
      std::tuple_element_t<kType == DType::i8     ? 4
                           : kType == DType::e4m3 ? 5
                                                  : index_of(kType),
                           std::tuple<__half, __nv_bfloat16, float, double, int8_t, ptx::E4M3>>;
  return on_stream(gpu, stream,
                   [&](Vendor& v) { launch_mma_as<T>(v, shape, problem, split, workspace); });
}

}  // namespace gpukern::cuda
