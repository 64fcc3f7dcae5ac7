// What a kernel's entry point and its launcher need.
#pragma once

#include <cstdint>  // PTO's headers assume it.

#include <pto/pto-inst.hpp>

#ifndef GPUKERN_ANYWHERE
#define GPUKERN_ANYWHERE PTO_INTERNAL
#endif
#include "ascend/kernels/launchers.h"

// bisheng reads each file once for the host and once for the cores. PTO declares its tiles only
// under this condition, so the kernels' bodies exist only under it too.
#if defined(__CCE_AICORE__) || defined(__CPU_SIM) || defined(__COSTMODEL)
#include "ascend/kernels/core_state.h"
#define GPUKERN_CORE_PASS
#define GPUKERN_ON_CORE(call)                             \
  const uint64_t control = gpukern::ascend::enter_core(); \
  gpukern::ascend::call;                                  \
  pipe_barrier(PIPE_ALL);                                 \
  set_ctrl(control)
#else
#define GPUKERN_ON_CORE(call)
#endif

// The emulator brings its own.
#ifndef GPUKERN_LAUNCH
#define GPUKERN_LAUNCH(kernel, grid, ...) \
  kernel<<<(grid).blocks, nullptr, (grid).stream>>>(__VA_ARGS__)
#define GPUKERN_LAUNCH_PAIRED GPUKERN_LAUNCH  // The binary says which cores it needs.
#endif

// Runs `kernel<T>(...)` for the element type that `dtype` names.
#define GPUKERN_ON_CORE_AS(dtype, kernel, ...)        \
  if (dtype == gpukern::DType::f16) {                 \
    GPUKERN_ON_CORE(kernel<half>(__VA_ARGS__));       \
  } else if (dtype == gpukern::DType::bf16) {         \
    GPUKERN_ON_CORE(kernel<bfloat16_t>(__VA_ARGS__)); \
  } else {                                            \
    GPUKERN_ON_CORE(kernel<float>(__VA_ARGS__));      \
  }

// The same for any type that the cube multiplies.
#define GPUKERN_AS_CUBE_TYPE(dtype, kernel, ...)   \
  if (dtype == gpukern::DType::i8) {               \
    GPUKERN_ON_CORE(kernel<int8_t>(__VA_ARGS__));  \
  } else {                                         \
    GPUKERN_ON_CORE_AS(dtype, kernel, __VA_ARGS__) \
  }
