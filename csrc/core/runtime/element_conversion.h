// Converts runs of host elements between any two layouts.
#pragma once

#include <cstdint>

#include "core/contract/dtype.h"

namespace gpukern {

// Copies `count` elements. Strides are in bytes, and neither side need be aligned. Equal types keep
// their bits. Anything real converts to a float, anything to a complex, any integer to int64, and
// an accumulator's type to any that devices hold.
void convert_run(void* target, Element target_element, int64_t target_stride, const void* source,
                 Element source_element, int64_t source_stride, int64_t count);

}  // namespace gpukern
