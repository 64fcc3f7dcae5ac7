// Interprets core's AccumulatorCode, a run of one row at a time.
#pragma once

#include "ascend/kernels/steps.h"

namespace gpukern::ascend {

template <class Value>
PTO_INTERNAL void interpret_run(const ElementwiseArgs& args, int64_t row, int64_t col, int count) {
  using Code = AccumulatorCode;
  constexpr uint32_t kHeld = kFirstFreeRun, kOperand = kHeld + kRunBytes;
  constexpr uint32_t kConditions = kOperand + kRunBytes, kSlots = kConditions + kRunBytes;
  static_assert(kSlots + kSlotBytes <= kUnifiedBufferBytes);
  const uint32_t slot_bytes = args.run_length * sizeof(Value);

  for (int next = 0; next < args.code.count; ++next) {
    const Code::Instruction instruction = args.code.instructions[next];
    const int source = instruction.source & ~Code::swapped, index = instruction.index;
    const bool swapped = instruction.source & Code::swapped;
    const uint32_t operand = source == Code::slot ? kSlots + index * slot_bytes
                             : source == Code::none || instruction.opcode == Opcode::input
                                 ? kHeld
                                 : kOperand;
    if (source == Code::input) {
      const ArrayArgs& array = args.inputs[index];
      fetch<Value>(operand, array, row_start(array, args.shape, row) + col * array.strides[3],
                   count);
    } else if (source == Code::number && std::is_same<Value, float>::value) {
      fill(operand, float_of(static_cast<uint32_t>(args.numbers[index])), count);
    } else if (source == Code::number) {
      fill(operand, args.numbers[index], count);
    }

    if (instruction.opcode == Opcode::number) {
      step<Value>(Opcode::input, kConditions, kHeld, kHeld, count);
    } else if (instruction.opcode == Opcode::where) {
      __ubuf__ Value *const held = scalars<Value>(kHeld), *const other = scalars<Value>(operand);
      __ubuf__ Value* const conditions = scalars<Value>(kConditions);
      for (int i = 0; i < count; ++i) held[i] = conditions[i] != 0 ? other[i] : held[i];
      settle();
    } else if (instruction.opcode == Opcode::activate) {
      activate_run(static_cast<Activation>(index), kHeld, count);
      settle();
    } else if (instruction.opcode != Opcode::input || operand != kHeld) {
      step<Value>(instruction.opcode, kHeld, swapped ? operand : kHeld, swapped ? kHeld : operand,
                  count);
    }
    if (instruction.save == Code::kNoSlot) continue;
    step<Value>(Opcode::input, kSlots + instruction.save * slot_bytes, kHeld, kHeld, count);
  }
  put<Value>(args.y, row_start(args.y, args.shape, row) + col * args.y.strides[3], kHeld, count);
}

template <class Value>
PTO_INTERNAL void elementwise(const ElementwiseArgs& args) {
  const int64_t across = divide_up(args.shape[3], args.run_length);
  const int64_t runs = args.shape[0] * args.shape[1] * args.shape[2] * across;
  reset_vector_mask();
  for (int64_t run = get_block_idx(); run < runs; run += get_block_num()) {
    const int64_t col = run % across * args.run_length;
    interpret_run<Value>(args, run / across, col, at_most(args.run_length, args.shape[3] - col));
  }
}

}  // namespace gpukern::ascend
