// The tiles that the mma.sync kernel is built for.
#pragma once

#include <iterator>

#include "cuda/gpu.h"
#include "simt/thin_plan.h"

namespace gpukern::cuda {

// How operands reach shared memory.
enum class Fetch {
  past_l1,     // 16-byte asynchronous copies
  through_l1,  // the same; where thousands of blocks share a small operand, L2 would queue them
  // These two take unaligned rows.
  by_elements,  // a copy for each float64, or for two 16-bit elements, since none takes less
  shifted,      // Rows come with the aligned chunks around them, and lie as far past a multiple of
                // 16 bytes as they do in memory.
};

// float32 can be widened on its way to the float64 tensor cores, where each product is exact. An
// A100's or H100's have the rate of its FMA units, and come near it with far smaller tiles.
inline constexpr bool kInFloat64 = true;

// Bytes after a shifted row: room for its last chunk, and what a warp reads of a row at once.
constexpr int padding_of(bool depth_major, int element_bytes) {
  return depth_major ? 16 : 8 * element_bytes;
}

struct MmaShape {
  const char* name;
  int element_bytes;
  Tile tile;
  Tile warps;  // along each dimension; those along k add up their sums in the epilogue
  int stages;
  simt::BlockModel model;  // fitted to timings of an H100 or an H200
  Fetch fetch = Fetch::past_l1;
  bool in_float64 = false;  // for float32, which is otherwise multiplied as TF32

  constexpr int threads() const { return 32 * warps.m * warps.n * warps.k; }
  constexpr int multiplied_bytes() const { return in_float64 ? 8 : element_bytes; }
  // Turing's copies are not asynchronous, so it does better with room for a second block.
  constexpr int stages_on(int code) const { return code < 80 ? 2 : stages; }
  constexpr bool takes_unaligned() const { return fetch >= Fetch::by_elements; }
  constexpr int alignment() const {  // of the operands' rows, in bytes
    return !takes_unaligned() ? 16 : std::max(element_bytes, fetch == Fetch::shifted ? 0 : 4);
  }
  // Where the result's rows start anywhere. It would slow the tile for the tiniest products.
  constexpr bool stores_by_columns() const { return takes_unaligned() && warps.k == 1; }
  constexpr int stage_bytes() const {
    const auto panel = [this](int lines) {
      const int padding = std::max(lines * padding_of(true, element_bytes),
                                   tile.k * padding_of(false, element_bytes));
      return lines * tile.k * element_bytes + (fetch == Fetch::shifted) * padding;
    };
    return panel(tile.m) + panel(tile.n);
  }
};

// None takes more than 96 KiB of shared memory, so all fit every card from Ampere on. The small
// ones are all latency: they spread a product over many multiprocessors, split its depth over
// their warps, and ask for all of it at once.
// clang-format off
inline constexpr MmaShape kMmaShapes[] = {
    {"mma_warp", 2, {32, 32, 32}, {1, 1, 1}, 4, {16, 350, 180, 790, 140}, Fetch::through_l1},
    {"mma_32x32", 2, {32, 32, 128}, {1, 1, 4}, 4, {3, 460, 610, 300, 500}},
    {"mma_32x64", 2, {32, 64, 128}, {1, 2, 4}, 4, {2, 660, 720, 500, 1180}},
    {"mma_64x64", 2, {64, 64, 64}, {2, 2, 1}, 4, {3, 490, 570, 970, 700}},
    {"mma_128x128", 2, {128, 128, 32}, {2, 2, 1}, 4, {2, 540, 600, 3800, 2800}},
    {"mma_pairs_64x64", 2, {64, 64, 32}, {2, 2, 1}, 4, {4, 530, 530, 2540, 1060},
     Fetch::by_elements},
    {"mma_unaligned", 2, {32, 32, 128}, {1, 1, 4}, 3, {3, 1110, 970, 500, 610}, Fetch::shifted},
    {"mma_unaligned_32x64", 2, {32, 64, 64}, {1, 2, 2}, 3, {4, 860, 810, 810, 620}, Fetch::shifted},
    {"mma_unaligned_64x32", 2, {64, 32, 64}, {2, 1, 2}, 3, {4, 970, 820, 770, 570}, Fetch::shifted},
    {"mma_unaligned_64x64", 2, {64, 64, 32}, {2, 2, 1}, 4, {4, 810, 740, 1650, 920},
     Fetch::shifted},

    {"mma_8bit_64x64", 1, {64, 64, 128}, {2, 2, 1}, 4, {3, 490, 570, 1500, 1200}},
    {"mma_8bit_128x128", 1, {128, 128, 64}, {2, 2, 1}, 4, {2, 540, 600, 5000, 3800}},

    {"mma_tf32_32x32", 4, {32, 32, 64}, {1, 1, 4}, 4, {3, 460, 550, 400, 700}},
    {"mma_tf32_128x128", 4, {128, 128, 32}, {2, 2, 1}, 3, {2, 1700, 1370, 3800, 3300}},

    {"mma_f32_32x32", 4, {32, 32, 64}, {1, 1, 4}, 4, {3, 640, 540, 910, 900},
     Fetch::past_l1, kInFloat64},
    {"mma_f32_unaligned", 4, {32, 32, 64}, {1, 1, 4}, 3, {3, 1090, 820, 700, 690},
     Fetch::shifted, kInFloat64},
    {"mma_f32_unaligned_32x64", 4, {32, 64, 32}, {1, 2, 2}, 4, {3, 880, 640, 760, 810},
     Fetch::shifted, kInFloat64},
    {"mma_f32_unaligned_64x32", 4, {64, 32, 32}, {2, 1, 2}, 4, {3, 950, 650, 1040, 780},
     Fetch::shifted, kInFloat64},
    {"mma_f32_unaligned_64x64", 4, {64, 64, 32}, {2, 2, 1}, 4, {3, 1640, 1250, 1550, 910},
     Fetch::shifted, kInFloat64},

    {"mma_f64_32x32", 8, {32, 32, 32}, {1, 1, 4}, 4, {3, 410, 420, 1090, 900}},
    {"mma_f64_32x64", 8, {32, 64, 32}, {1, 2, 2}, 3, {3, 840, 690, 1240, 1220}},
    {"mma_f64_64x32", 8, {64, 32, 32}, {2, 1, 2}, 3, {3, 770, 650, 1240, 1290}},
    {"mma_f64_64x64", 8, {64, 64, 16}, {2, 2, 1}, 4, {3, 600, 550, 1540, 1600}},
    {"mma_f64_128x128", 8, {128, 128, 16}, {2, 4, 1}, 3, {1, 2050, 2050, 5260, 7990}},
    {"mma_f64_unaligned", 8, {32, 32, 32}, {1, 1, 4}, 4, {3, 660, 530, 1770, 1080},
     Fetch::by_elements},
    {"mma_f64_unaligned_64x64", 8, {64, 64, 16}, {2, 2, 1}, 4, {3, 890, 670, 2660, 2040},
     Fetch::by_elements},
};
// clang-format on

inline constexpr int kMmaShapeCount = static_cast<int>(std::size(kMmaShapes));

// `shape` is an index into kMmaShapes, whose elements have kType's size.
using MmaLauncher = cudaError_t(const Gpu& gpu, cudaStream_t stream, int shape,
                                const MatmulProblem& problem, simt::Split split, Address workspace);
template <DType kType>
MmaLauncher launch_mma;

inline constexpr simt::PatchShape kMmaPatch = {16, 16, 32, 4, {33, 1160, 250, 880, 0.32, 19}};

// The kernel that widens narrow operands in registers. A warp takes `rows` of a and kWideningCols
// of b, kWideningStep of k at a time. Only `rows` is compiled in.
inline constexpr int kWideningCols = 32, kWideningStep = 128;
constexpr int most_widening_warps(int rows) { return rows <= 16 ? 16 : 8; }  // that registers allow

struct WideningShape {
  int rows;
  Tile warps;

  constexpr int threads() const { return 32 * warps.m * warps.n * warps.k; }
  constexpr Tile tile() const {
    return {rows * warps.m, kWideningCols * warps.n, kWideningStep * warps.k};
  }
};

// Those whose warps share k get more of them where there are few tiles; see table.cpp.
inline constexpr WideningShape kWideningShapes[] = {
    {8, {1, 1, 4}}, {16, {1, 1, 4}}, {32, {1, 1, 4}}, {32, {2, 4, 1}}};

// For a float16 a, a bfloat16 one, or with kType int8 a narrow one.
using WideningLauncher = cudaError_t(const Gpu& gpu, cudaStream_t stream, WideningShape shape,
                                     const MatmulProblem& problem, simt::Split split,
                                     Address workspace);
template <DType kType>
WideningLauncher launch_mma_widening;

extern const bool kHasFloat8Mma;  // which needs nvcc 12.4

}  // namespace gpukern::cuda
