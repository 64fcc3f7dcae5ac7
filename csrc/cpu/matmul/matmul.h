#pragma once

#include "core/contract/matmul.h"
#include "cpu/instruction_set.h"

namespace gpukern::cpu {

// Takes any layouts and element types, and returns when c is complete.
void matmul(const Loops& loops, const MatmulProblem& problem);

// The same on a unit's instructions. The loops are float32's.
void matmul(const GroupUnit& unit, const Loops& loops, const MatmulProblem& problem);
const char* refusal_of(const GroupUnit& unit, const MatmulProblem& problem);
double estimate_seconds(const GroupUnit& unit, const MatmulProblem& problem);  // on one core

}  // namespace gpukern::cpu
