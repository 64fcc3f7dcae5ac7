// What the runtime does not report about a card, by its architecture's name.
#pragma once

#include <string_view>

#include "core/contract/dtype.h"

namespace gpukern::hip {

struct MatrixUnit {
  struct Instruction {
    int depth = 0;  // 0 if there is none
    int lanes = 0;  // multiply-adds a clock
  };

  const char* family;
  int wave;
  Instruction half, f32, f64, i8, e4m3;
  int most_threads = 256;  // of a block

  Instruction of(DType dtype) const {
    if (is_narrow(dtype)) return dtype == DType::i8 ? i8 : e4m3;
    return dtype == DType::f64 ? f64 : dtype == DType::f32 ? f32 : half;
  }
};

// Rates are for one of HIP's multiprocessors, which on RDNA is a pair of compute units. They rank
// kernels; only those of a `documented` architecture are also reported as limits.
struct Architecture {
  std::string_view prefix;              // of the names that it covers
  const MatrixUnit* unit;               // or null
  int f16_lanes, f32_lanes, f64_lanes;  // multiply-adds a clock
  int memory_bytes_per_clock;
  int outer_cache_mib;  // the largest Infinity Cache, which the runtime leaves out of its figures
  bool documented;
};

// `name` is such as "gfx928". One that we do not know gets the kernels that need no matrix unit.
const Architecture& architecture_of(std::string_view name);

}  // namespace gpukern::hip
