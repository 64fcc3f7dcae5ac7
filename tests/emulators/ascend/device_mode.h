// Included ahead of each kernel file, so that Clang reads it as bisheng's pass for the cores does:
// with PTO's own device code, and each buffer an address space. The intrinsics come from PTO's cost
// model.
#pragma once

#define __CCE_AICORE__ 220
using half = _Float16;

#define __COSTMODEL
#include "element_types.h"

#include <pto/costmodel/runtime_stub.hpp>
#undef __COSTMODEL

#define PTO_COMM_NOT_SUPPORTED

#undef __ubuf__
#undef __cbuf__
#undef __ca__
#undef __cb__
#undef __cc__
#undef __fbuf__
#undef __biasbuf__
#define __cbuf__ __attribute__((address_space(2)))
#define __ca__ __attribute__((address_space(3)))
#define __cb__ __attribute__((address_space(4)))
#define __cc__ __attribute__((address_space(5)))
#define __ubuf__ __attribute__((address_space(6)))
#define __fbuf__ __attribute__((address_space(7)))
#define __biasbuf__ __attribute__((address_space(8)))

#include <pto/common/memory.hpp>  // It returns a string literal as global memory's.
#undef __gm__
#define __gm__ __attribute__((address_space(1)))

// What the cost model leaves out.
enum { DSB_DDR, ENTIRE_DATA_CACHE, SINGLE_CACHE_LINE, EVENT_ID7 = 7 };
void copy_gm_to_ubuf(__ubuf__ void*, __gm__ void*, ...),
    copy_ubuf_to_gm(__gm__ void*, __ubuf__ void*, ...);
void set_l1_3d_size(uint64_t);
template <class... Arguments>
void dcci(Arguments...) {}

#define GPUKERN_LAUNCH(kernel, grid, ...) static_cast<void>(kernel)
#define GPUKERN_LAUNCH_PAIRED GPUKERN_LAUNCH
int64_t get_block_idx(), get_block_num();
