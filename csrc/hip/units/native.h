// `Native` is the family of matrix unit of the card that this pass compiles for. It has no
// instructions in the host's pass, or for a card without one. architecture.cpp has the host's list.
#pragma once

#include "hip/units/unit.h"

#if defined(__gfx928__) || defined(__gfx92a__) || defined(__gfx936__) || defined(__gfx938__) || \
    defined(__gfx946__)
#include "hip/units/mmac.h"
#define GPUKERN_HIP_UNIT Mmac
#elif defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
#include "hip/units/mfma.h"
#define GPUKERN_HIP_UNIT Mfma
#elif defined(__gfx1100__) || defined(__gfx1101__) || defined(__gfx1102__) || \
    defined(__gfx1103__) || defined(__gfx1150__) || defined(__gfx1151__) ||   \
    defined(__gfx1152__) || defined(__gfx1153__)
#include "hip/units/wmma_gfx11.h"
#define GPUKERN_HIP_UNIT WmmaGfx11
#elif defined(__gfx1200__) || defined(__gfx1201__)
#include "hip/units/wmma_gfx12.h"
#define GPUKERN_HIP_UNIT WmmaGfx12
#else
#define GPUKERN_HIP_UNIT Family
#endif

namespace gpukern::hip {
using Native = GPUKERN_HIP_UNIT;
}
