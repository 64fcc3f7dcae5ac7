// Each layout goes from an element of a matrix to its register, as the vendors' manuals do. The
// kernels go the other way.
#include "instructions.h"

#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

namespace emulator {
namespace {

constexpr int kSize = 16;

struct Location {
  int lane, element;
};

// Of a[line][k], and of b[k][line].
constexpr Location operand_location(Instruction x, int line, int k) {
  if (x.family == Family::wmma11) return {line, k};
  if (x.family == Family::wmma12 && x.type <= Type::bf16)
    return {16 * (k / 4 % 2) + line, 4 * (k / 8) + k % 4};
  const int per_lane = x.depth * kSize / wave_of(x.family);
  return {16 * (k / per_lane) + line, k % per_lane};
}

// Of d[row][col].
constexpr Location sum_location(Instruction x, int row, int col) {
  if (x.family == Family::mmac) return {16 * (col % 4) + row, col / 4};
  if (x.type == Type::f64) return {16 * (row % 4) + col, row / 4};
  if (x.family == Family::mfma) return {16 * (row / 4) + col, row % 4};
  if (x.family == Family::wmma11) return {16 * (row % 2) + col, row / 2};
  return {16 * (row / 8) + col, row % 8};
}

// The value of each pattern of a format. An 8-bit one has no infinity, and one NaN of each sign.
std::vector<float> decode_all(int width, int fraction_bits) {
  const int sign = 1 << (width - 1), top_exponent = (sign >> fraction_bits) - 1,
            bias = top_exponent / 2;
  std::vector<float> values(2 * sign);
  for (int bits = 0; bits < sign; ++bits) {
    const int exponent = bits >> fraction_bits, fraction = bits % (1 << fraction_bits);
    const int significand = exponent ? fraction + (1 << fraction_bits) : fraction;
    values[bits] = std::ldexp(float(significand), (exponent ? exponent : 1) - bias - fraction_bits);
    if (width == 8 ? bits == sign - 1 : exponent == top_exponent)
      values[bits] = fraction ? NAN : INFINITY;
    values[bits + sign] = -values[bits];
  }
  return values;
}

template <class Sum, class Stored, class Decode>
const char* multiply(Instruction x, const Registers* lanes, Decode value_of) {
  constexpr int kDeepest = 64;
  Sum a[kSize][kDeepest], b[kDeepest][kSize];
  for (int k = 0; k < x.depth; ++k) {
    const auto [first, element] = operand_location(x, 0, k);
    for (int line = 0; line < kSize; ++line) {
      a[line][k] = value_of(static_cast<const Stored*>(lanes[first + line].a)[element]);
      b[k][line] = value_of(static_cast<const Stored*>(lanes[first + line].b)[element]);
    }
  }
  for (int row = 0; row < kSize; ++row) {
    Sum products[kSize] = {};
    for (int k = 0; k < x.depth; ++k) {
      for (int col = 0; col < kSize; ++col) products[col] += a[row][k] * b[k][col];
    }
    for (int col = 0; col < kSize; ++col) {
      const auto [lane, element] = sum_location(x, row, col);
      static_cast<Sum*>(lanes[lane].sums)[element] += products[col];
    }
  }
  for (int lane = 0; x.family == Family::wmma11 && lane < 16; ++lane) {
    const Registers &low = lanes[lane], &high = lanes[lane + 16];
    constexpr size_t kBytes = kSize * sizeof(Stored);
    if (std::memcmp(low.a, high.a, kBytes) || std::memcmp(low.b, high.b, kBytes)) {
      return "the two halves of a wave gave WMMA different operands";
    }
  }
  return nullptr;
}

}  // namespace

const char* execute(Instruction x, const Registers* lanes) {
  static const std::vector<float> float16 = decode_all(16, 10), bfloat16 = decode_all(16, 7),
                                  e4m3 = decode_all(8, 3);
  const auto itself = [](auto value) { return value; };
  const auto by = [](const std::vector<float>& table) {
    return [values = table.data()](int bits) { return values[bits]; };
  };
  if (x.type == Type::f32) return multiply<float, float>(x, lanes, itself);
  if (x.type == Type::f64) return multiply<double, double>(x, lanes, itself);
  if (x.type == Type::i8) return multiply<uint32_t, int8_t>(x, lanes, itself);
  if (x.type == Type::e4m3) return multiply<float, uint8_t>(x, lanes, by(e4m3));
  return multiply<float, uint16_t>(x, lanes, by(x.type == Type::bf16 ? bfloat16 : float16));
}

// For comparing the models with another. Each array holds 16 elements for each lane.
extern "C" __attribute__((visibility("default"))) const char* emulator_execute(
    Family family, bool bfloat16, const uint16_t* a, const uint16_t* b, float* sums) {
  Registers lanes[64];
  for (int lane = 0; lane < wave_of(family); ++lane) {
    lanes[lane] = {a + lane * kSize, b + lane * kSize, sums + lane * kSize};
  }
  return execute({family, bfloat16 ? Type::bf16 : Type::f16, kSize}, lanes);
}

}  // namespace emulator
