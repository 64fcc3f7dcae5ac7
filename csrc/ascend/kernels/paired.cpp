// A narrow product in one launch. The cube multiplies no mixed types, no float8 and no scales, so
// each cube core works with its two vector cores, and all three run at once:
//
//   vector cores  widen the next panels       half the lines each
//   cube          multiplies, as in matmul.h
//   vector cores  finish the last block       half the rows each
#include "ascend/kernels/entry.h"

// bisheng reads this file once for each kind of core, and refuses the other kind's instructions.
// The emulator reads it once, and chooses as it runs.
#if defined(__DAV_C220_CUBE__) || defined(__DAV_CUBE__)
#define GPUKERN_IS_CUBE true
#elif defined(__DAV_C220_VEC__) || defined(__DAV_VEC__)
#define GPUKERN_IS_VECTOR true
#endif

#if defined(GPUKERN_CORE_PASS) && defined(GPUKERN_IS_CUBE)
#include "ascend/kernels/paired_cube.h"
#endif
#if defined(GPUKERN_CORE_PASS) && defined(GPUKERN_IS_VECTOR)
#include "ascend/kernels/paired_vector.h"
#endif

extern "C" __global__ AICORE void gpukern_paired_matmul(__gm__ uint8_t* relays,
                                                        gpukern::ascend::PairedArgs args) {
#ifdef GPUKERN_IS_CUBE
  if (GPUKERN_IS_CUBE) {
    GPUKERN_AS_CUBE_TYPE(args.product.dtype, multiply_for_partners, relays, args)
  }
#endif
#ifdef GPUKERN_IS_VECTOR
  if (GPUKERN_IS_VECTOR) {
    GPUKERN_ON_CORE(serve_cube(relays, args));
  }
#endif
}

namespace gpukern::ascend {

void launch_paired_matmul(Grid grid, uint8_t* relays, const PairedArgs& args) {
  GPUKERN_LAUNCH_PAIRED(gpukern_paired_matmul, grid, relays, args);
}

}  // namespace gpukern::ascend
