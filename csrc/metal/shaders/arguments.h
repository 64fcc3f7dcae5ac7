// What the host passes to each shader. Both compilers read this file, and lay these types out
// alike. Strides are in elements. Every shader gets its arguments at index 0, a Launch at index 1,
// and then a place for each of its arrays.
//
// Offset and Distance have 64 bits, but only 32 in the shaders of a GPU that lacks 64-bit integers.
// Such members are aligned to 8 and come last, so that there they read the low half of the host's.
// A Distance is never negative, and may wrap around in an address that is not used.

enum : int32_t { kMostArrays = 9 };

struct Binding {
  uint32_t places_ahead;     // from the array's own place, to where its buffer is bound
  alignas(8) Offset offset;  // in bytes, from the start of that buffer
};

struct Launch {
  Binding arrays[kMostArrays];
  uint32_t first_group;  // the number of threadgroups that earlier dispatches have covered
};

struct Epilogue {
  float bias_scalar;
  float scale;
  uint32_t bias_is_vector;
  uint32_t activation;
};

struct MatrixStrides {
  alignas(8) Distance leading, outer, inner;
};

struct ScaleStrides {
  alignas(8) Offset line, depth, outer, inner;
};

struct MatmulArguments {
  MatrixStrides a, b, c, residual;
  ScaleStrides a_scales, b_scales;
  int32_t m, n, k;
  int32_t slice_depth;
  uint32_t slices, inner;
  uint32_t tile_rows, tile_cols;
  uint32_t c_type, has_residual, upper_only;
  Epilogue epilogue;
  alignas(8) Distance slice_stride;  // between the sums of successive slices of K
};

struct AddReluMulArguments {
  float addend, scale;
  alignas(8) Offset count;
};

struct CopyStrides {
  alignas(8) Offset source, target;
};

struct Blocks {
  uint32_t planes;  // the size of the second axis
  uint32_t row_blocks, col_blocks;
  uint32_t row_threads_log2;  // how many threads share one row of a block
  alignas(8) Offset rows, cols;
};

struct CopyArguments {
  CopyStrides strides[4];
  Blocks blocks;
  uint32_t below_diagonal;
};

struct Long {
  alignas(8) Offset value;
};

struct ArrayLayout {
  uint32_t dtype;
  Long strides[4];
};

// As in core's AccumulatorCode.
enum : int32_t { kFromSlot = 1, kFromNumber = 2, kFromInput = 3, kSwapped = 4 };
struct Instruction {
  uint8_t opcode, source, index, save;
};

struct ElementwiseArguments {
  Blocks blocks;
  ArrayLayout layouts[kMostArrays];  // the last is the result's
  Long numbers[96];                  // each starts with the bits of a Value
  uint32_t instruction_count;
  Instruction instructions[384];
};

struct NormalizeArguments {
  ArrayLayout x, y, bias;
  uint32_t weight_dtype, has_weight, has_bias, centred;
  float scale, epsilon;
  uint32_t team;                 // threads for each row
  uint32_t rows, middle, inner;  // in all; and the sizes of the second and third axes
  alignas(8) Offset width;
};

struct ReduceArguments {
  uint32_t fold, x_dtype, y_dtype;
  uint32_t sharers, outputs, slices, inner;
  float divisor;
  alignas(8) Offset length, depth;  // of the axis, and of a slice
};

struct TopKArguments {
  uint32_t width, k, segments, threads, capacity;
  uint32_t infinity, largest, has_labels;
  alignas(8) Offset row_stride;
};

struct LookupArguments {
  int32_t table_rows, index_words;
  uint32_t row_threads, col_blocks;
  alignas(8) Offset count, row_words, pitch;
};

struct FillArguments {
  uint32_t word;
  alignas(8) Offset begin, end;  // bytes from a 16-byte boundary
};

struct MismatchArguments {
  alignas(8) Offset words;
};

struct PeakArguments {
  float zero, one;  // unknown to the compiler, so that it can fold nothing
  int32_t iterations;
};

enum : int32_t {
  kSimdWidth = 32,
  kRun = 4,                 // elements that a thread loads or stores at once
  kWholeAxis = 0x7fffffff,  // as a block's extent
  kMatvecThreads = 256,
  kStreamThreads = 256,
  kStreamBytes = 16,   // that a thread takes from each tile
  kStreamTiles = 4,    // for a threadgroup of `double_buffer` or `large_tile`
  kPeakThreads = 256,  // at most
  kFmaChains = 4,      // of four lanes each
  kFmaSteps = 16,      // in an iteration: 256 instructions, which fit the instruction cache
  kMatrixChains = 8,
  kMatrixSteps = 2,
};
