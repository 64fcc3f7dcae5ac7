// Narrow values together with their scales, and the passes between those and floats.
#pragma once

#include "core/contract/matmul.h"
#include "core/runtime/plan.h"

namespace gpukern {

// The elements of the last two axes that share a scale.
struct BlockShape {
  int32_t rows = Scales::kWhole, cols = Scales::kWhole;
};

struct Scaling {
  View scales;  // float32, with one for each block, and leading axes that broadcast
  BlockShape block;

  Scaling transposed() const { return {with_last_axes_swapped(scales), {block.cols, block.rows}}; }
};

// int4 values that come two to a byte, in an array of int8.
struct Packing {
  int axis = 0;      // along which they pair up: -1 or -2, or 0 if they do not
  bool odd = false;  // the last byte holds only one

  // As if each value had a byte to itself, which `axis` must then be told with.
  View values_in(View bytes) const;
};

// Packed `values`, as int8.
Array plan_unpack(Plan& plan, const View& values, int axis);

// y = values * scales, rounded to y's type. `scaling` may be null.
void plan_dequantize(Plan& plan, const View& y, const View& values, const Scaling* scaling);

}  // namespace gpukern
