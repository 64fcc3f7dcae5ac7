// What the host tells the Hopper kernels, and the shared-memory layout that both sides rely on.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "core/contract/matmul.h"
#include "simt/plan.h"
#include "simt/scales.h"

namespace gpukern::cuda::hopper {

// Operands move as panels of 64 rows of a, or columns of b, by 128 bytes of k, the span of the
// widest swizzle. Each consumer warpgroup takes one panel of a and all those of b.
inline constexpr int kPanel = 64;
inline constexpr int kStepBytes = 128;
inline constexpr int kPanelBytes = kPanel * kStepBytes;
inline constexpr int kFloatPanel = 32;  // a line's worth of float32

// wgmma's rows come in panels, but its columns in eights. A transposed kernel computes the
// transpose of c, as that of b times that of a, so that its tiles can cut c's rows as finely. It
// takes widths up to its own. Until the epilogue, a, b, rows and columns mean the kernel's.
inline constexpr bool kTransposed = true;

// Results leave through a buffer for each warp's 16 rows. It holds a few chunks of at most 128
// bytes a row or, for an unaligned c, rows of two bytes a column with room to shift them.
inline constexpr int kWarpRows = 16;
inline constexpr int kSectorBytes = 32;  // L2's unit
inline constexpr int kChunkBytes = kWarpRows * 128;
constexpr int chunk_row_bytes(int tile_row_bytes) { return std::gcd(tile_row_bytes, 128); }
constexpr int shifted_row_bytes(int tile_n) { return 2 * tile_n + 16; }

// A transposed kernel's holds all the warp's 16-bit results, in whole runs of 16 rows of c.
constexpr int box_bytes(int width) { return int(round_up(width, 16)) * kWarpRows * 2; }

// Shared memory holds the barriers, the stages, and then each consumer warp's buffer.
// Swizzles repeat every 1024 bytes, so the stages start at such a multiple.
inline constexpr int kBarrierBytes = 1024;
inline constexpr int kMaxStages = 32;

inline constexpr int kMaxCluster = 8;  // the largest portable size
inline constexpr int kTerms = 3;       // bfloat16 values that hold one float32

enum class Math : uint8_t {
  half,   // float16 or bfloat16
  tf32,   // float32 rounded to 11 bits; k is contiguous, except in a transposed kernel's a
  terms,  // float32 as bfloat16 terms: consumers split a, and a pass splits b beforehand
  // In the rest, k is contiguous.
  int8,     // summed in int32 all along k
  bytes,    // float8 or int8, whose sums join float32 totals after each step
  weights,  // the transposed kernel's a is narrow, and consumers widen it to b's 16-bit type
};

constexpr bool is_8bit(Math math) { return math == Math::int8 || math == Math::bytes; }
constexpr bool is_float32(Math math) { return math == Math::tf32 || math == Math::terms; }

// A step of k fills one stage, except that a step of terms fills three.
constexpr int step_k_of(Math math) {
  return is_8bit(math) ? kStepBytes : math == Math::tf32 ? kFloatPanel : kPanel;
}
constexpr int stages_per_step(Math math) { return math == Math::terms ? kTerms : 1; }

// Whether the kernel's a reaches wgmma through registers; see fragments.cuh and weights.cuh.
constexpr bool takes_fragments(Math math, bool transposed) {
  return math == Math::terms || math == Math::weights || (math == Math::tf32 && transposed);
}

constexpr int a_bytes_of(Math math, int tile_m) {
  return tile_m * (math == Math::weights ? kPanel : kStepBytes);
}

// Unless it is transposed, a tile wider than a panel loads whole ones, even if it multiplies only
// half of the last.
constexpr int stage_bytes_of(Math math, int tile_m, int tile_n, bool transposed) {
  const bool whole_panels = !transposed && tile_n > kPanel;
  return a_bytes_of(math, tile_m) +
         (whole_panels ? int(round_up(tile_n, kPanel)) : tile_n) * kStepBytes;
}

// Math::bytes multiplies a tile in parts this wide, to leave registers for the totals.
constexpr int part_width_of(int tile_n) { return tile_n > 128 ? tile_n / 2 : tile_n; }

// Whether a cluster can add up exact sums. The widest tile has no registers to spare for that.
constexpr bool adds_integers(Math math, int tile_n) { return math == Math::int8 && tile_n < 256; }

// Each width of a transposed kernel has its own inner loop, which takes time to compile.
constexpr int width_step_of(Math math) {
  return math == Math::half ? 8 : math == Math::weights ? 128 : 32;
}

// The widest 16-bit tile leaves the narrower widths to the others.
constexpr int least_width_of(Math math, int tile_n) {
  return math == Math::half && tile_n > 128 ? 136 : std::min(width_step_of(math), tile_n);
}

using Divisor = simt::Divisor<uint32_t>;

// When L2 drops a line. These are what the createpolicy instruction gives on sm_90a, where it would
// take registers that the kernels lack.
enum class Eviction : uint64_t { usual = 0x10F0ull << 48, first = 0x12F0ull << 48 };

// A batch of matrices with contiguous rows.
struct RowMajor {
  char* address;
  int64_t row_bytes, inner_bytes, outer_bytes;
};

// c, and what happens to a sum on its way there: activation(sum + bias) * scale + residual.
struct Output : RowMajor {
  int m, n;
  DType dtype;
  bool aligned;  // every row starts and ends on a multiple of 16 bytes
  bool plain;    // sums are stored as they are
  bool exact;    // int32's bits pass as float32's
  bool upper_only;
  Activation activation;
  const void* bias;
  DType bias_dtype;
  float bias_scalar, scale;
  RowMajor residual;  // at a null address, or else of c's type, and both it and c are aligned
};

struct Operand {
  CUtensorMap map;
  bool k_major;                // k is the contiguous dimension
  int stage_bytes;             // that arrive in each stage
  int inner_step, outer_step;  // 1, or 0 where the batch broadcasts
  // The blocks of a cluster that need the same panels each fetch one piece of them, for all.
  int sharers, sharer_mask;      // the mask is of the ranks that share with rank 0
  int boxes;                     // in a piece, side by side
  int piece_boxes, piece_lines;  // from one piece's start to the next's
  int last_line, line_bytes;     // no piece starts further on, so the last two may overlap
  int prefetch_steps, prefetch_turns;
  int fetched_items;  // the later ones find the operand still in the stages
};

// Work items count tiles fastest, then products, then slices of k. A cluster takes one at a time:
// along x and y its blocks compute neighbouring tiles, and along z they share out the steps.
struct Schedule {
  int items, clusters;
  int cluster_m, cluster_n;
  Divisor cluster_k;
  Divisor tiles, inner, outer;
  // Tiles go down a band of rows before they go across, so that a wave's operands stay in L2.
  Divisor band_tiles, band_rows, last_band_rows;
  int last_band, columns, column_pitch;
  int triangle;                      // see simt::TileGrid
  int last_row, last_column;         // no tile starts further on; see `overlaps_edges`
  int steps_per_part, longer_parts;  // the first `longer_parts` parts of k take one more step
};

// Of a product with narrow operands, as the kernel sees it.
struct Narrow {
  DType a_type, b_type;
  int m, n, k;
  simt::ScaleTable a_scales, b_scales;
  const uint32_t* skip_if;
};

struct GemmArguments {
  Operand a, b;
  CUtensorMap c_map;
  Eviction c_eviction;
  Output c;
  Schedule schedule;
  bool bfloat16;
  int width;  // of a tile
  int stages;
  int ring_bytes;   // of the stages, or of the partial sums that take their place
  int store_bytes;  // of each consumer warp's buffer
  bool store_by_tma;
  bool* needs_repair;    // see `mark_for_repair`
  int warps_per_store;   // of a transposed kernel: a warpgroup's four, or one
  bool hands_over_late;  // the next grid starts only once this one has asked for its operands
  Narrow narrow;
};

// One instance of the kernel in gemm.cuh.
struct GemmKernel {
  Math math;
  int m, n;
  bool transposed;
  int threads;
  int blocks_per_multiprocessor;  // that its registers allow
  const void* function;
  bool rewrites = false;  // a pass over the operands comes first; see rewritten.h

  GemmKernel at_width(int width) const {
    GemmKernel narrowed = *this;
    narrowed.n = width;
    return narrowed;
  }
  int consumer_warps() const { return m / kWarpRows; }
  int stage_bytes() const { return stage_bytes_of(math, m, n, transposed); }
};

// Defined, a few to a file, in the instances_*.cu.
template <Math kMath, int kM, int kN, bool kIsTransposed = false>
GemmKernel gemm_kernel();

}  // namespace gpukern::cuda::hopper
