// Compiles part of a file for a wider instruction set than the module's.
//
// A flag such as -mavx2 would also apply to the inline functions of shared headers, and the linker
// might keep that copy for callers on any processor. So every outside header that the loops use is
// included here, before the target changes, and the loops themselves have internal linkage.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "core/contract/half.h"
#include "cpu/instruction_set.h"

#define GPUKERN_PRAGMA(text) _Pragma(#text)

#ifdef __clang__
#define GPUKERN_BEGIN_TARGET(features) \
  GPUKERN_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define GPUKERN_END_TARGET GPUKERN_PRAGMA(clang attribute pop)
#else
#define GPUKERN_BEGIN_TARGET(features) \
  GPUKERN_PRAGMA(GCC push_options) GPUKERN_PRAGMA(GCC target(features))
#define GPUKERN_END_TARGET GPUKERN_PRAGMA(GCC pop_options)
#endif

// An array stays in registers only if every loop over it is unrolled and every call inlined.
#define GPUKERN_UNROLL GPUKERN_PRAGMA(GCC unroll 32)
#define GPUKERN_INLINE inline __attribute__((always_inline))
