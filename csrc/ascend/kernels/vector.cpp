// Entry points and launchers of the kernels for the vector cores.
#include "ascend/kernels/entry.h"

#ifdef GPUKERN_CORE_PASS
#include "ascend/kernels/add_relu_mul.h"
#include "ascend/kernels/copy.h"
#include "ascend/kernels/epilogue.h"
#include "ascend/kernels/transpose.h"
#include "ascend/kernels/vector_probes.h"
#endif

extern "C" __global__ AICORE void gpukern_epilogue(__gm__ uint8_t* sums,
                                                   gpukern::ascend::EpilogueArgs args) {
  GPUKERN_ON_CORE(epilogue(sums, args));
}

extern "C" __global__ AICORE void gpukern_add_relu_mul(__gm__ uint8_t* x, __gm__ uint8_t* y,
                                                       gpukern::ascend::AddReluMulArgs args) {
  GPUKERN_ON_CORE_AS(args.dtype, add_relu_mul, x, y, args)
}

extern "C" __global__ AICORE void gpukern_copy(__gm__ uint8_t* source, __gm__ uint8_t* target,
                                               gpukern::ascend::CopyArgs args) {
  GPUKERN_ON_CORE(strided_copy(source, target, args));
}

extern "C" __global__ AICORE void gpukern_transpose(__gm__ uint8_t* source, __gm__ uint8_t* target,
                                                    gpukern::ascend::TransposeArgs args) {
  GPUKERN_ON_CORE(transpose(source, target, args));
}

extern "C" __global__ AICORE void gpukern_count_mismatches(__gm__ uint8_t* x, __gm__ uint8_t* y,
                                                           __gm__ uint8_t* counter, int64_t words) {
  GPUKERN_ON_CORE(count_mismatches(x, y, counter, words));
}

extern "C" __global__ AICORE void gpukern_vector_peak(__gm__ uint8_t* outputs, int64_t iterations,
                                                      float start, float step) {
  GPUKERN_ON_CORE(vector_peak(outputs, iterations, start, step));
}

// It has an argument so that its launch costs what any other does.
extern "C" __global__ AICORE void gpukern_empty(int64_t /*unused*/) {}

namespace gpukern::ascend {

void launch_epilogue(Grid grid, uint8_t* sums, const EpilogueArgs& args) {
  GPUKERN_LAUNCH(gpukern_epilogue, grid, sums, args);
}

void launch_add_relu_mul(Grid grid, uint8_t* x, uint8_t* y, const AddReluMulArgs& args) {
  GPUKERN_LAUNCH(gpukern_add_relu_mul, grid, x, y, args);
}

void launch_copy(Grid grid, uint8_t* source, uint8_t* target, const CopyArgs& args) {
  GPUKERN_LAUNCH(gpukern_copy, grid, source, target, args);
}

void launch_transpose(Grid grid, uint8_t* source, uint8_t* target, const TransposeArgs& args) {
  GPUKERN_LAUNCH(gpukern_transpose, grid, source, target, args);
}

void launch_count_mismatches(Grid grid, uint8_t* x, uint8_t* y, uint8_t* counter, int64_t words) {
  GPUKERN_LAUNCH(gpukern_count_mismatches, grid, x, y, counter, words);
}

void launch_vector_peak(Grid grid, uint8_t* outputs, int64_t iterations, float start, float step) {
  GPUKERN_LAUNCH(gpukern_vector_peak, grid, outputs, iterations, start, step);
}

void launch_empty(Grid grid) { GPUKERN_LAUNCH(gpukern_empty, grid, int64_t{0}); }

}  // namespace gpukern::ascend
