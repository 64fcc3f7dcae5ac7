// Copies between any two layouts.
#pragma once

#include "core/contract/copy.h"

namespace gpukern::cpu {

void copy(const CopyProblem& problem);

// Core's `convert_run`, but quicker where only the strides differ.
void copy_run(char* target, Element target_element, int64_t target_stride, const char* source,
              Element source_element, int64_t source_stride, int64_t count);

}  // namespace gpukern::cpu
