// Models of the matrix instructions. They share no code with the kernels' layouts.
#pragma once

namespace emulator {

enum class Family { mmac, mfma, wmma11, wmma12 };

enum class Type { f16, bf16, f32, f64, i8, e4m3 };

struct Instruction {
  Family family;
  Type type;
  int depth;
};

// One lane's.
struct Registers {
  const void *a, *b;
  void* sums;
};

constexpr int wave_of(Family family) { return family <= Family::mfma ? 64 : 32; }

// Adds the product to the sums of a whole wave's `lanes`. Returns the rule that they break, if any.
const char* execute(Instruction instruction, const Registers* lanes);

}  // namespace emulator
