// The figures that this folder's kernels and their table rows agree on.
#pragma once

#include "core/contract/layouts.h"

namespace gpukern::hip {

inline constexpr int kSide = 16;       // Every family's instruction has a result of 16 x 16.
inline constexpr int kSlabBytes = 64;  // of each line, that move through LDS together

// Which operands are narrow ones that become 16-bit floats on their way to LDS.
enum class Widens { none, b, both };

struct MatrixShape {
  const char* kind;  // in the kernel's name
  DType dtype;       // of the instruction; f16 stands for bf16 too
  Tile tile;
  Widens widens = Widens::none;
  int threads = 256;
};

// With 256 threads, two stages take at most 32 KiB, so that a compute unit holds two blocks or
// more, and one multiplies while another waits at a barrier. The largest tiles halve the traffic to
// L2, which is what limits gfx942 and gfx950.
inline constexpr MatrixShape kMatrixShapes[] = {
    {"", DType::f16, {128, 128, 32}},
    {"", DType::f16, {64, 64, 64}},
    {"", DType::f16, {32, 128, 32}},
    {"", DType::f16, {128, 32, 32}},
    {"", DType::f16, {256, 256, 32}, Widens::none, 512},
    {"_f32", DType::f32, {128, 128, 16}},
    {"_f32", DType::f32, {64, 64, 32}},
    {"_f64", DType::f64, {128, 64, 8}},
    {"_int8", DType::i8, {128, 128, 64}},
    {"_int8", DType::i8, {32, 128, 64}},
    {"_int8", DType::i8, {256, 256, 64}, Widens::none, 512},
    {"_float8", DType::e4m3, {128, 128, 64}},
    {"_weights", DType::f16, {128, 128, 32}, Widens::b},
    {"_weights", DType::f16, {32, 128, 32}, Widens::b},
    {"_widening", DType::f16, {128, 128, 32}, Widens::both},
};
inline constexpr int kMatrixShapeCount = sizeof kMatrixShapes / sizeof(MatrixShape);

inline constexpr int kWidenedRun = 16;  // values that a thread widens together, with one scale

// Shallower than CUDA's large FMA tile, whose loads would not fit in a lane's 256 registers.
inline constexpr Tile kLargeFmaTile = {128, 128, 8};

// Each wave of the peak kernel keeps kChains accumulators, enough to hide the instruction's
// latency. Its operands are all ones, and chain c starts as if it had run c iterations.
struct MatrixPeak {
  static constexpr int kChains = 8, kSteps = 8;
  static constexpr int64_t kMaxIterations = 1 << 14;  // Sums stay within 2^24.

  // A thread's output: one sum of each chain, added up.
  static constexpr double expected(int depth, int64_t iterations) {
    return double(kSteps * depth) * double(kChains * iterations + kChains * (kChains - 1) / 2);
  }
};

}  // namespace gpukern::hip
