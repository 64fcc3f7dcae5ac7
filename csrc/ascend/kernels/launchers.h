// The boundary between the host's compiler and bisheng: plain data, and one launcher a kernel.
#pragma once

#include <cstdint>

#include "core/contract/elementwise.h"

namespace gpukern::ascend {

struct Grid {
  uint32_t blocks;
  void* stream;
};

// A batch of matrices. Strides are in elements.
struct Strides {
  int64_t leading, outer, inner;
};

// The largest block of c, whose float32 sums fill L0C. Smaller ones use the same buffers.
constexpr int kBlockRows = 128, kBlockCols = 256;
// Bytes along k in one L1 panel, and in one L0 slice: 256 and 64 elements of 16 bits.
constexpr int kPanelDepthBytes = 512, kSliceDepthBytes = 128;
constexpr int kFractal = 16;  // rows and columns of the cube's smallest tile

struct MatmulArgs {
  int64_t m, n, k, products, inner;
  int64_t splits, split_depth;  // k is cut into `splits` ranges, each with a c of its own
  int64_t split_stride;         // between those
  Strides a, b, c;
  int32_t block_rows, block_cols;
  DType dtype, out_dtype;
  bool a_column_major, b_column_major;
  bool has_bias, relu;  // which the cube applies itself
  bool hf32;            // float32 operands are rounded to 11 bits, at twice the rate
  bool shuffles;        // each core starts at another panel of k
  bool upper_only;
};

// Strides are in elements. A missing array has address 0.
struct ArrayArgs {
  uint64_t address;
  int64_t strides[4];
  int32_t size;  // of an element
  DType dtype;
};

// As core's `Scales`. The array's axes are outer, inner, blocks of k and blocks of lines.
struct ScalesArgs {
  ArrayArgs array;
  int32_t lines, depth, first_line;
};

constexpr int kEpilogueRows = 16, kEpilogueCols = 256;

// Missing arrays have address 0.
struct EpilogueArgs {
  int64_t m, n, products, inner, splits, split_stride;
  uint64_t c_address, bias_address, residual_address;
  Strides sums, c, residual;
  ScalesArgs a_scales, b_scales;  // which do not vary along k
  float bias_scalar, scale;
  DType out_dtype;
  Activation activation;
  bool integers;  // The sums are int32.
};

// An operand as it lies in memory, with its lines along k. It is widened unless it has the cube's
// type, and its strides in `MatmulArgs` are then bytes.
struct OperandArgs {
  uint64_t address;
  DType dtype;
  ScalesArgs scales;  // if they vary along k
};

struct PairedArgs {
  MatmulArgs product;
  OperandArgs a, b;
  EpilogueArgs epilogue;
  uint64_t flags_address;  // of the counters by which cores signal each other
};

// A cube core and its two vector cores share no buffer, so tiles pass between them through slots of
// global memory. These are few enough to stay in L2.
constexpr int kRelaySlots = 2;
constexpr int kPanelABytes = kBlockRows * kPanelDepthBytes;
constexpr int kPanelsBytes = (kBlockRows + kBlockCols) * kPanelDepthBytes;
constexpr int kSumsBytes = kBlockRows * kBlockCols * sizeof(float);
constexpr int kRelayBytes = kRelaySlots * (kPanelsBytes + kSumsBytes);  // for each cube core

enum class Streaming : uint8_t { basic, double_buffer, large_tile };
constexpr int kSmallTileBytes = 8 << 10, kLargeTileBytes = 32 << 10;

struct AddReluMulArgs {
  int64_t count;
  float bias, scale;
  DType dtype;
  Streaming variant;
};

// A copy moves bytes or 16-bit units, and either keeps their bits or widens them to float32.
enum class Conversion : uint8_t { bytes, none, widen_f16, widen_bf16 };
// The widths that its tiles come in, in pairs of bytes. Each tile holds as many lines as fill
// `kCopyTile`.
constexpr int kCopyTile = 8192, kCopyMediumWidth = 128, kCopyNarrowWidth = 16;

struct CopyArgs {
  int64_t shape[4], source_strides[4], target_strides[4];  // of lines
  int64_t width;  // of a line, which is contiguous on both sides
  int32_t tile_width;
  Conversion conversion;
  bool below_diagonal;
};

constexpr int kTransposeSide = 64;

// target[..., row, col] = source[..., col, row]. Strides are in elements, and the last of each
// is 1.
struct TransposeArgs {
  int64_t products, inner, rows, cols;
  Strides source, target;
  int32_t size;  // of an element
  bool below_diagonal;
};

constexpr int kMismatchTile = 4096;  // words
constexpr int kCubePeakSide = 128;   // of one block's square of outputs
constexpr int kVectorPeakLanes = 8192;

// The operations beyond the product work on runs of this many values.
constexpr int kRunLength = 1024;
constexpr int kSlotBytes = 96 << 10;  // for the values that a program needs again
constexpr int kLookupRows = 16;       // that a core takes at a time

struct ElementwiseArgs {
  int64_t shape[4];
  ArrayArgs inputs[Program::kMaxInputs], y;
  int64_t numbers[Program::kMaxNumbers];  // or the bits of floats
  AccumulatorCode code;
  int32_t run_length;
  bool whole;  // It computes in int64.
};

struct NormalizeArgs {
  int64_t shape[4];
  ArrayArgs x, y, weight, bias;
  float scale, epsilon;
  bool softmax, centred;
};

struct ReduceArgs {
  int64_t outer, length, inner;
  ArrayArgs x, y;
  Opcode opcode;
  bool mean;
};

struct TopKArgs {
  int64_t rows, width, row_stride;
  ArrayArgs x, values, indices;
  int32_t k;
  bool largest;
};

struct LookupArgs {
  int64_t count, table_rows, table_pitch, row_bytes;
  ArrayArgs table, indices, y, out_of_range;
};

#pragma GCC visibility push(default)

// For the cube cores.
void launch_matmul(Grid grid, uint8_t* a, uint8_t* b, uint8_t* bias, uint8_t* c,
                   const MatmulArgs& args);
void launch_probe(Grid grid, uint8_t* a, uint8_t* b, uint8_t* d, uint8_t* identity, DType dtype);
// Each block reads its operands from its own outputs.
void launch_cube_peak(Grid grid, uint8_t* outputs, int64_t iterations, DType dtype);

// Each block is a cube core and two vector cores.
void launch_paired_matmul(Grid grid, uint8_t* relays, const PairedArgs& args);

// For the vector cores.
void launch_epilogue(Grid grid, uint8_t* sums, const EpilogueArgs& args);
void launch_add_relu_mul(Grid grid, uint8_t* x, uint8_t* y, const AddReluMulArgs& args);
void launch_copy(Grid grid, uint8_t* source, uint8_t* target, const CopyArgs& args);
void launch_transpose(Grid grid, uint8_t* source, uint8_t* target, const TransposeArgs& args);
void launch_count_mismatches(Grid grid, uint8_t* x, uint8_t* y, uint8_t* counter, int64_t words);
// Writes start + iterations * step.
void launch_vector_peak(Grid grid, uint8_t* outputs, int64_t iterations, float start, float step);
void launch_empty(Grid grid);
void launch_operation(Grid grid, const ElementwiseArgs& args);
void launch_operation(Grid grid, const NormalizeArgs& args);
void launch_operation(Grid grid, const ReduceArgs& args);
void launch_operation(Grid grid, const TopKArgs& args);
void launch_operation(Grid grid, const LookupArgs& args);

#pragma GCC visibility pop

}  // namespace gpukern::ascend
