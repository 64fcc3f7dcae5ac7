// Entry points and launchers of the kernels for the cube cores.
#include "ascend/kernels/entry.h"

#ifdef GPUKERN_CORE_PASS
#include "ascend/kernels/cube_probes.h"
#include "ascend/kernels/matmul.h"
#endif

extern "C" __global__ AICORE void gpukern_matmul(__gm__ uint8_t* a, __gm__ uint8_t* b,
                                                 __gm__ uint8_t* bias, __gm__ uint8_t* c,
                                                 gpukern::ascend::MatmulArgs args) {
  GPUKERN_AS_CUBE_TYPE(args.dtype, matmul, a, b, bias, c, args)
}

extern "C" __global__ AICORE void gpukern_probe(__gm__ uint8_t* a, __gm__ uint8_t* b,
                                                __gm__ uint8_t* d, __gm__ uint8_t* identity,
                                                int32_t dtype) {
  GPUKERN_ON_CORE_AS(static_cast<gpukern::DType>(dtype), probe, a, b, d, identity)
}

extern "C" __global__ AICORE void gpukern_cube_peak(__gm__ uint8_t* outputs, int64_t iterations,
                                                    int32_t dtype) {
  GPUKERN_AS_CUBE_TYPE(static_cast<gpukern::DType>(dtype), cube_peak, outputs, iterations)
}

namespace gpukern::ascend {

void launch_matmul(Grid grid, uint8_t* a, uint8_t* b, uint8_t* bias, uint8_t* c,
                   const MatmulArgs& args) {
  GPUKERN_LAUNCH(gpukern_matmul, grid, a, b, bias, c, args);
}

void launch_probe(Grid grid, uint8_t* a, uint8_t* b, uint8_t* d, uint8_t* identity, DType dtype) {
  GPUKERN_LAUNCH(gpukern_probe, grid, a, b, d, identity, static_cast<int32_t>(dtype));
}

void launch_cube_peak(Grid grid, uint8_t* outputs, int64_t iterations, DType dtype) {
  GPUKERN_LAUNCH(gpukern_cube_peak, grid, outputs, iterations, static_cast<int32_t>(dtype));
}

}  // namespace gpukern::ascend
