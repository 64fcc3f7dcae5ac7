// What the kernels that treat each element alone are asked to do.
#pragma once

#include "core/contract/epilogue.h"

namespace gpukern {

// y = max(x + bias, 0) * scale over `count` >= 1 contiguous elements, computed in the
// accumulator's type. y is x or does not overlap it.
struct AddReluMulProblem {
  DType dtype = DType::f32;
  int64_t count = 1;
  Address x, y;
  double bias = 0;  // both already rounded to the accumulator's type
  double scale = 1;
};

// These follow NumPy's functions of the same names. Comparisons give 0 or 1, and any value but 0
// counts as true. On floats, the four operations and `sqrt` round as IEEE says, each by itself, and
// the other functions are within 4 ulp. Integers wrap around.
enum class Opcode : uint8_t {
  input,   // array number x
  number,  // number x
  // Of the value x.
  negative,
  absolute,
  logical_not,
  // Of the values x and y. `minimum` and `maximum` keep NaN.
  add,
  subtract,
  multiply,
  minimum,
  maximum,
  less,
  less_equal,
  equal,
  not_equal,
  logical_and,
  logical_or,
  // y if x, else z.
  where,
  // The rest are for floats alone. Of the values x and y:
  divide,
  power,
  // Of the value x:
  sqrt,
  exp,
  log,
  tanh,
  sin,
  cos,
  activate,  // by `Activation(y)`
};
inline constexpr const char* kOpcodeNames[] = {
    "input",       "number",     "negative", "absolute", "logical_not", "add",   "subtract",
    "multiply",    "minimum",    "maximum",  "less",     "less_equal",  "equal", "not_equal",
    "logical_and", "logical_or", "where",    "divide",   "power",       "sqrt",  "exp",
    "log",         "tanh",       "sin",      "cos",      "activate"};
static_assert(sizeof kOpcodeNames / sizeof *kOpcodeNames == int(Opcode::activate) + 1);

// How many of x, y and z name values.
constexpr int arity_of(Opcode opcode) {
  if (opcode <= Opcode::number) return 0;
  if (opcode == Opcode::where) return 3;
  return opcode < Opcode::add || opcode > Opcode::power ? 1 : 2;
}

// A formula as steps, each of which makes one value from earlier ones. A value is named by the
// index of its step, and the last is the result. Every other value is used, and each array and
// number is read by one step, which comes just before the first that uses it.
struct Program {
  static constexpr int kMaxInputs = 8, kMaxNumbers = 96, kMaxSteps = 232, kMaxSlots = 64;

  struct Step {
    Opcode opcode;
    uint8_t x = 0, y = 0, z = 0;
    // Where an interpreter may keep the value: the lowest slot that no value still needed is in. So
    // it may be that of one of this step's own operands.
    uint8_t slot = 0;
  };

  int inputs = 0, steps = 0, slots = 0;
  Step step[kMaxSteps];
  double number[kMaxNumbers];  // already rounded to the accumulator's type
};

// A Program as code for a machine with one accumulator, in which most values never leave
// its registers. Each instruction is `accumulator = opcode(accumulator, operand)`.
struct AccumulatorCode {
  static constexpr int kMaxInstructions = 384;
  static constexpr uint8_t kNoSlot = 255;

  // `swapped` marks an operand that is the opcode's first, with the accumulator as its second.
  enum Source : uint8_t { none, slot, number, input, swapped = 4 };

  // Two opcodes change their meaning. `input` puts the operand in the accumulator. `number` makes
  // the accumulator the condition, by which `where` then takes the operand or keeps what it has.
  struct alignas(4) Instruction {
    Opcode opcode;
    uint8_t source;
    uint8_t index;  // of the operand among its kind; or the activation
    uint8_t save;   // the slot that keeps the result
  };

  int count = 0, slots = 0;
  Instruction instructions[kMaxInstructions];
};

// y = program(inputs), for each index of `shape`, which is not empty.
//
// Values have the accumulator's type of `dtype`: float32, float64 or int64. Each array may hold any
// real type that is `on_devices` (float64 only if the kernel lists it), and is converted as it is
// read or written: to nearest even for floats, toward zero from a float to an integer, and to bool
// by comparing with zero. With int64 values no array holds floats. y's smallest stride comes last,
// and y has the very elements of an input or does not overlap it. There may be no inputs.
struct ElementwiseProblem {
  DType dtype = DType::f32;
  int64_t shape[kRank] = {1, 1, 1, 1};
  Strided inputs[Program::kMaxInputs];
  Strided y;
  Program program;

  int64_t count() const { return shape[0] * shape[1] * shape[2] * shape[3]; }
};

// y[i] = table[indices[i]], for `count` >= 1 rows of `row_bytes` >= 1 contiguous bytes. y is dense.
// A negative index counts from the end. For one that is out of range, the kernel writes zeros, and
// sets the uint32 at `out_of_range` to 1. Nothing overlaps y.
struct LookupProblem {
  DType dtype = DType::f32;  // rows start at multiples of its size, and last as many bytes
  Address table;
  int64_t table_rows = 1, table_pitch = 0;  // the pitch is in bytes, and not negative
  int64_t row_bytes = 1;
  Address indices;                 // contiguous
  DType index_dtype = DType::i64;  // or i32
  int64_t count = 1;
  Address y, out_of_range;
};

}  // namespace gpukern
