// One block's share of a matmul on the matrix units, for every family.
#pragma once

#include "hip/kernels/band_writer.h"
#include "hip/kernels/slab_loader.h"
#include "hip/kernels/widening_loader.h"

namespace gpukern::hip {

template <int kShape>
inline constexpr bool kIsNarrow =
    is_narrow(kMatrixShapes[kShape].dtype) || kMatrixShapes[kShape].widens != Widens::none;

template <class T, int kShape>
using ProductOf =
    std::conditional_t<kIsNarrow<kShape>, simt::NarrowProduct, simt::Product<simt::Accumulator<T>>>;

// The tile is cut into 16 x 16 squares, which are dealt out to a grid of waves in turn.
template <class Unit, int kShape>
class TiledMatmul {
  using T = typename Unit::Element;
  using Sums = typename Unit::Sums;
  using Product = ProductOf<T, kShape>;
  static constexpr int kRows = kMatrixShapes[kShape].tile.m, kCols = kMatrixShapes[kShape].tile.n;
  static constexpr int kDepth = kMatrixShapes[kShape].tile.k,
                       kSlabs = kDepth * sizeof(T) / kSlabBytes;
  static constexpr int kThreads = kMatrixShapes[kShape].threads;
  static constexpr Widens kWidens = kMatrixShapes[kShape].widens;

  // Each wave's share is as square as it can be, which needs the fewest reads of LDS.
  static constexpr int kWaves = kThreads / Unit::kWave;
  static constexpr int kWavesDown = kRows > 2 * kCols ? 4 : kRows >= kCols ? 2 : 1;
  static constexpr int kWavesAcross = kWaves / kWavesDown;
  static constexpr int kBandRows = kWavesDown * kSide, kBandCols = kWavesAcross * kSide;
  static constexpr int kDown = kRows / kBandRows, kAcross = kCols / kBandCols;  // a wave's squares

  // A long chain of float32 additions would lose accuracy, and float8's instruction may keep fewer
  // bits. So their sums start afresh after this many steps, and are added to a total.
  static constexpr int kStepsPerFold = std::is_same_v<T, float>  ? 256 / kDepth
                                       : std::is_same_v<T, E4M3> ? 2
                                                                 : 0;

  template <int kLines, bool kWidened>
  using Loader = std::conditional_t<
      kWidened, WideningLoader<T>,
      SlabLoader<sizeof(T), kLines, kSlabs, kThreads, Unit::kLoadsToLds && kSlabs == 1>>;
  using Writer = std::conditional_t<kIsNarrow<kShape>, NarrowBandWriter<std::is_same_v<T, int8_t>>,
                                    BandWriter<T, kBandRows, kCols, kThreads>>;
  using Gathered = Band<simt::Accumulator<T>, kBandRows, kCols>;

  struct Stage {
    Slab<kRows> a[kSlabs];
    Slab<kCols> b[kSlabs];
  };

  union Lds {
    Stage stages[2];
    Gathered band;
  };

 public:
  static __device__ __forceinline__ void run(const Product& p) {
    __shared__ Lds lds;
    if ((sizeof(T) == 8 || std::is_same_v<T, int8_t>) && p.is_cancelled()) return;
    const simt::Block block = p.locate(tile_of_block());
    TiledMatmul wave;
    wave.accumulate(p, block, lds);
    wave.finish(p, block, lds);
  }

 private:
  // The card deals blocks to its chiplets in turn. This gives each chiplet a run of neighbouring
  // tiles, which share operands in its L2.
  static __device__ __forceinline__ uint32_t tile_of_block() {
    constexpr uint32_t kChiplets = Unit::kChiplets;
    const uint32_t chiplet = blockIdx.x % kChiplets, blocks = gridDim.x;
    return chiplet * (blocks / kChiplets) + simt::smaller(chiplet, blocks % kChiplets) +
           blockIdx.x / kChiplets;
  }

  // While one stage is multiplied, the next step is on its way to the other. The last step, which
  // may be ragged, is taken first, so that the loop has no bounds to check.
  __device__ __forceinline__ void accumulate(const Product& p, const simt::Block& block, Lds& lds) {
    Loader<kRows, kWidens == Widens::both> a(p, block, true);
    Loader<kCols, kWidens != Widens::none> b(p, block, false);
    const int whole_steps = (block.depth - 1) / kDepth;
    a.fetch_ragged(whole_steps, block.depth - whole_steps * kDepth);
    b.fetch_ragged(whole_steps, block.depth - whole_steps * kDepth);

    Sums fresh[kDown][kAcross] = {};
    for (int step = 0; step <= whole_steps; ++step) {
      Stage &stage = lds.stages[step & 1], &next = lds.stages[~step & 1];
      a.deliver(stage.a);
      b.deliver(stage.b);
      __syncthreads();  // The stage is full, and the other is free again.
      multiply(stage, kStepsPerFold ? fresh : sums_, [&] {
        if (step < whole_steps) a.fetch(next.a), b.fetch(next.b);
      });
      if constexpr (kStepsPerFold > 0) {
        if ((step + 1) % kStepsPerFold != 0 && step < whole_steps) continue;
#pragma unroll
        for (int square = 0; square < kDown * kAcross; ++square) {
          Sums& part = fresh[square / kAcross][square % kAcross];
          sums_[square / kAcross][square % kAcross] += part, part = Sums{};
        }
      }
    }
  }

  template <class Fetch>
  __device__ __forceinline__ void multiply(const Stage& stage, Sums (&sums)[kDown][kAcross],
                                           Fetch fetch) {
#pragma unroll
    for (int slab = 0; slab < kSlabs; ++slab) {
      Fragment<Unit> a[kDown], b[kAcross];
#pragma unroll
      for (int i = 0; i < kDown; ++i) a[i] = a->read(stage.a[slab], top_ + i * kBandRows, lane_);
#pragma unroll
      for (int j = 0; j < kAcross; ++j) b[j] = b->read(stage.b[slab], left_ + j * kBandCols, lane_);
      // No sooner, or the compiler would make those reads wait for loads that go straight to LDS.
      if (slab == 0) fetch();
      // Successive instructions add to different sums, so that none waits for the one before.
#pragma unroll
      for (int part = 0; part < Fragment<Unit>::kParts; ++part) {
#pragma unroll
        for (int square = 0; square < kDown * kAcross; ++square) {
          const int i = square / kAcross, j = square % kAcross;
          sums[i][j] = Unit::multiply(a[i].parts[part], b[j].parts[part], sums[i][j]);
        }
      }
    }
  }

  __device__ __forceinline__ void finish(const Product& p, const simt::Block& block, Lds& lds) {
    const Writer writer{p, block};
#pragma unroll 1
    for (int band = 0; band * kBandRows < block.rows; ++band) {
      __syncthreads();  // All have read the stages, or the band before.
      scatter(sums_[0], lds.band);
      // The next band moves up. Choosing it by `band`, even with a branch for each, makes clang 17
      // keep the sums in memory throughout.
#pragma unroll
      for (int square = kAcross; square < kDown * kAcross; ++square) {
        const int i = square / kAcross, j = square % kAcross;
        sums_[i - 1][j] = sums_[i][j];
      }
      __syncthreads();  // The band is full.
      writer.write(lds.band, band * kBandRows);
    }
  }

  __device__ __forceinline__ void scatter(const Sums (&squares)[kAcross], Gathered& band) const {
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
#pragma unroll
      for (int i = 0; i < Unit::kSumsPerLane; ++i) {
        const Place at = Unit::place_of(lane_, i);
        band.sums[top_ + at.row][left_ + j * kBandCols + at.col] =
            simt::bits_as<simt::Accumulator<T>>(typename Unit::Sum{squares[j][i]});
      }
    }
  }

  __device__ __forceinline__ TiledMatmul()
      : lane_(threadIdx.x % Unit::kWave),
        top_(threadIdx.x / Unit::kWave / kWavesAcross * kSide),
        left_(threadIdx.x / Unit::kWave % kWavesAcross * kSide) {}

  const int lane_;
  const int top_, left_;  // of the wave's first square
  Sums sums_[kDown][kAcross] = {};
};

}  // namespace gpukern::hip
