// The inner loops that each instruction set supplies. Everything that calls them is compiled once,
// for the baseline processor. Strides are in bytes, and no pointer need be aligned.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/contract/along_axis.h"
#include "core/contract/elementwise.h"

namespace gpukern::cpu {

inline constexpr int kCacheLine = 64;
inline constexpr double kCoreBytesPerS = 20e9;  // a round figure, for estimates

// Rows of contiguous elements.
struct Rows {
  char* data = nullptr;
  int64_t stride = 0;

  char* row(int64_t index) const { return data + index * stride; }
};

// Matrix elements in any layout.
struct View {
  char* data = nullptr;
  int64_t row_stride = 0, col_stride = 0;
  Element element;

  char* at(int64_t row, int64_t col) const { return data + (row * row_stride + col * col_stride); }
  View from(int64_t row, int64_t col) const {
    return {at(row, col), row_stride, col_stride, element};
  }
  View transposed() const { return {data, col_stride, row_stride, element}; }
  Rows rows() const { return {data, row_stride}; }
};

// From one tile's or product's matrices to the next one's.
struct Distances {
  int64_t a, b, c;
};

// sums = a @ b + earlier, for tiles of registers: one below another, side by side, or in a batch.
struct TileTask {
  int64_t tiles, depth;
  View a;
  Rows b;
  Rows sums;
  int b_lanes, sum_lanes;  // of each row's last vector, that are read if b is ragged, and written
  Distances apart;
  Rows earlier = {};  // may be null, or the same as `sums`
  int64_t earlier_apart = 0;
  bool b_goes_on = false;  // `depth` more rows follow, which are still in memory
};

// Adds x . (vectors[i] * scales[i]) to sums[i], for each i below `count`.
struct DotTask {
  int64_t count, depth;
  Rows vectors;
  const float* scales = nullptr;  // optional, and for narrow vectors alone
  const char* x = nullptr;
  char* sums = nullptr;
};

// y = activation(x + bias) * scale + residual: the end of a product, and the whole of add-relu-mul.
struct Epilogue {
  const char* bias = nullptr;  // one for each column, or null
  double bias_scalar = 0;
  double scale = 1;
  Activation activation = Activation::none;
  Rows residual = {};         // of y's type, or null
  bool bypass_cache = false;  // only where each row of y starts a cache line

  bool is_identity() const {
    return !bias && bias_scalar == 0 && scale == 1 && activation == Activation::none;
  }
};

// One step of a program, on blocks of whole vectors. Operands that it does not use are readable.
struct StepTask {
  Opcode opcode;
  Activation activation;
  int64_t bytes;
  char* target;
  const char *x, *y, *z;
};

// One row of a NormalizeProblem.
struct RowTask {
  NormalizeProblem::Formula formula;
  int64_t width;
  char* y;
  const char *x, *weight, *bias;
  bool wide_weight, wide_bias;  // whether they hold the accumulator's type
  double scale, epsilon;
};

using TileLoop = void (*)(const TileTask&);
using DotLoop = void (*)(const DotTask&);
// Widens a block, and pads each row with zeros to a whole vector.
using PackLoop = void (*)(Rows target, const View& source, int64_t rows, int64_t cols);
using EpilogueLoop = void (*)(Rows y, Rows x, int64_t rows, int64_t cols, const Epilogue&);
// Each of `peak_outputs` sums is multiplied by `one` and has `one` added, `iterations` times.
using PeakLoop = void (*)(float* outputs, int64_t iterations, float one);

// The loops that compute in one type, float32 or float64.
struct Loops {
  static constexpr int kMaxTileRows = 6, kMaxTileVectors = 4;

  DType dtype = DType::f32;
  int lanes = 0;
  int tile_rows = 0, tile_vectors = 0;
  // By whether b's rows end within a vector; then by rows and vectors, each less one.
  TileLoop tile[2][kMaxTileRows][kMaxTileVectors] = {};
  // By DType, and null where that type does not go with `dtype`.
  DotLoop dot[kTypeCount] = {};               // with vectors of that type; int4 is two to a byte
  PackLoop pack[kTypeCount] = {};             // from that type
  EpilogueLoop finish[4] = {};                // from `dtype` to that type
  EpilogueLoop elementwise[4] = {};           // from that type to itself
  void (*normalize[4])(const RowTask&) = {};  // of that type
  void (*step)(const StepTask&) = nullptr;
  PeakLoop peak = nullptr;
  int peak_outputs = 0;

  int bytes() const { return size_of(dtype); }
  int tile_cols() const { return tile_vectors * lanes; }
  // The loop for the first panel of these columns, and the lanes that its last vector has.
  std::pair<TileLoop, int> tile_for(int64_t rows, int64_t cols, bool b_is_padded) const {
    int vectors = tile_vectors;
    while ((vectors - 1) * lanes >= cols) --vectors;
    const int last = int(std::min<int64_t>(lanes, cols - (vectors - 1) * lanes));
    return {tile[last < lanes && !b_is_padded][rows - 1][vectors - 1], last};
  }
  // A round figure for one core, to rank kernels and to tell how many threads a job deserves.
  double operations_per_s() const { return 8e9 * lanes; }
};

struct InstructionSet {
  const char* name;
  const char* multiply_add;  // the instruction, for people
  Loops f32, f64;

  const Loops& loops(DType type) const { return type == DType::f64 ? f64 : f32; }
};

// Each is defined only on its own architecture.
extern const InstructionSet kPortable, kAvx2, kAvx512, kNeon;

// Those that this processor can run, the fastest first.
std::vector<const InstructionSet*> supported_instruction_sets();

// Instructions that multiply groups of four bytes along k: four int8, or two bfloat16.
struct GroupUnit {
  static constexpr int kSide = 32, kStepBytes = 64;  // of a tile; k is padded to whole steps

  const char* name;
  DType dtype;
  double operations_per_s;  // a round figure for one core
  // sums += a @ b, on a tile of int32 or float32 of which `rows` matter. a's rows are contiguous,
  // and b is [group][column].
  void (*multiply)(Rows sums, Rows a, const char* b, int64_t groups, int rows);
};

extern const GroupUnit kPortableInt8, kAvx2Int8, kAvxVnni, kAvx512Vnni, kAmxInt8, kAmxBfloat16,
    kNeonDot;
std::vector<const GroupUnit*> supported_group_units();

}  // namespace gpukern::cpu
