// Writes elementwise programs, and adds them to a plan. They are also how core converts types, and
// finishes what a kernel does not fuse.
#pragma once

#include "core/contract/elementwise.h"
#include "core/runtime/axes.h"
#include "core/runtime/plan.h"

namespace gpukern {

// Each method adds a step, and returns the name of its value. Past a limit, it throws ValueError.
class ProgramWriter {
 public:
  uint8_t input(int index) { return step(Opcode::input, index); }
  uint8_t number(double value);
  uint8_t step(Opcode opcode, int x, int y = 0, int z = 0);

  // Gives each value its slot.
  const Program& finish();

 private:
  Program program_;
  int numbers_ = 0;
};

// y = program(inputs), computed in the accumulator's type of `dtype`. The inputs broadcast to y,
// which is not empty, and has the very elements of an input or does not overlap it.
void plan_program(Plan& plan, DType dtype, const Program& program, const View* const* inputs,
                  const View& y);

inline void plan_program(Plan& plan, DType dtype, const Program& program,
                         std::initializer_list<const View*> inputs, const View& y) {
  plan_program(plan, dtype, program, inputs.begin(), y);
}

// Sets every element of y.
void plan_fill(Plan& plan, const View& y, double value);

}  // namespace gpukern
