// Products so small that setting up a block would take longer than they do.
#pragma once

#include "core/contract/matmul.h"
#include "cpu/instruction_set.h"
#include "cpu/matmul/plan.h"

namespace gpukern::cpu {

// Returns false, having done nothing, unless the products are such. They get the bits that blocks
// would give them.
bool multiply_as_stack(const Loops& loops, MatmulProblem problem, const Method& method);

}  // namespace gpukern::cpu
