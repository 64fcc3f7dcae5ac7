#include "core/runtime/program.h"

#include <bitset>
#include <cmath>

namespace gpukern {
namespace {

void require_at_most(int count, int limit, const char* what) {
  if (count <= limit) return;
  throw ValueError("the function needs more than " + std::to_string(limit) + " " + what +
                   "; split it in two");
}

}  // namespace

uint8_t ProgramWriter::number(double value) {
  require_at_most(numbers_ + 1, Program::kMaxNumbers, "numbers");
  program_.number[numbers_] = value;
  return step(Opcode::number, numbers_++);
}

uint8_t ProgramWriter::step(Opcode opcode, int x, int y, int z) {
  require_at_most(program_.steps + 1, Program::kMaxSteps, "steps, arrays and numbers");
  if (opcode == Opcode::input) program_.inputs = std::max(program_.inputs, x + 1);
  require_at_most(program_.inputs, Program::kMaxInputs, "arrays");
  program_.step[program_.steps] = {opcode, uint8_t(x), uint8_t(y), uint8_t(z)};
  return static_cast<uint8_t>(program_.steps++);
}

const Program& ProgramWriter::finish() {
  const auto for_each_operand = [this](int index, auto visit) {
    const Program::Step& step = program_.step[index];
    const uint8_t operands[] = {step.x, step.y, step.z};
    std::for_each(operands, operands + arity_of(step.opcode), visit);
  };
  int last_use[Program::kMaxSteps];
  for (int i = 0; i < program_.steps; ++i) {
    for_each_operand(i, [&](int value) { last_use[value] = i; });
  }
  std::bitset<Program::kMaxSteps> taken;
  for (int i = 0; i < program_.steps; ++i) {
    for_each_operand(i, [&](int value) {
      if (last_use[value] == i) taken.reset(program_.step[value].slot);
    });
    uint8_t& slot = program_.step[i].slot = 0;
    while (taken[slot]) ++slot;
    taken.set(slot);
    program_.slots = std::max(program_.slots, slot + 1);
  }
  require_at_most(program_.slots, Program::kMaxSlots, "values at once");
  return program_;
}

void plan_program(Plan& plan, DType dtype, const Program& program, const View* const* inputs,
                  const View& y) {
  JointAxes::Views views = {&y};
  std::copy(inputs, inputs + program.inputs, views.begin() + 1);
  const JointAxes axes(views, memory_order(y));

  ElementwiseProblem problem;
  problem.dtype = is_float(dtype) ? dtype : accumulator_of(dtype);
  problem.program = program;
  axes.write_shape(problem.shape);
  for (int64_t launch = 0; launch < axes.launches(); ++launch) {
    problem.y = axes.strided(0, launch);
    for (int i = 0; i < program.inputs; ++i) problem.inputs[i] = axes.strided(i + 1, launch);
    plan.launch(plan.runtime.kernels().elementwise, problem);
  }
}

void plan_fill(Plan& plan, const View& y, double value) {
  if (value == 0 && !std::signbit(value) && is_contiguous(flattened(y, memory_order(y)))) {
    return plan.add(
        [at = y.address, bytes = y.bytes()](Queue& queue) { queue.fill(at, 0, bytes); });
  }
  ProgramWriter writer;
  writer.number(value);
  plan_program(plan, y.element.dtype, writer.finish(), nullptr, y);
}

}  // namespace gpukern
