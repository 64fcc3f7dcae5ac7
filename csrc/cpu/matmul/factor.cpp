#include "cpu/matmul/factor.h"

#include <algorithm>
#include <cstring>

#include "cpu/matmul/block.h"

namespace gpukern::cpu {
namespace {

constexpr int64_t kMostLines = 64, kMostDepth = 512;  // that are handled at once

float* floats_in(Rows rows, int64_t row) { return reinterpret_cast<float*>(rows.row(row)); }

void scale(Rows target, const Factor& x, int64_t lines, int64_t depth, bool across) {
  for (int64_t k = 0, end; k < depth; k = end) {
    end = std::min(depth, k + x.blocks->depth - (x.k + k) % x.blocks->depth);
    float factors[kMostLines];
    for (int64_t line = 0; line < lines; ++line) factors[line] = x.scale_at(line, k);
    if (across) {
      for (int64_t row = k; row < end; ++row) {
        float* const values = floats_in(target, row);
        for (int64_t line = 0; line < lines; ++line) values[line] *= factors[line];
      }
    } else {
      for (int64_t line = 0; line < lines; ++line) {
        float *const values = floats_in(target, line), factor = factors[line];
        for (int64_t i = k; i < end; ++i) values[i] *= factor;
      }
    }
  }
}

}  // namespace

const char* Factor::scale_address(int64_t lines, int64_t depth) const {
  const int64_t row = blocks->lines == 1 ? line + lines : (line + lines) / blocks->lines;
  return scales.at(row, blocks->vary_along_k() ? (k + depth) / blocks->depth : 0);
}

float Factor::scale_at(int64_t lines, int64_t depth) const {
  float scale = 1;
  if (scales.data) std::memcpy(&scale, scale_address(lines, depth), sizeof scale);
  return scale;
}

void unpack(Rows target, const Factor& x, int64_t lines, int64_t depth) {
  for (int64_t line = 0; line < lines; ++line) {
    const auto* __restrict pairs =
        reinterpret_cast<const uint8_t*>(x.values.at(x.line + line, x.k / 2));
    char* __restrict values = target.row(line);
    const int64_t odd = x.k % 2, whole = (depth - odd) / 2;
    const auto value = [](uint8_t bits) { return static_cast<char>((bits ^ 8) - 8); };
    if (odd) *values++ = value(*pairs++ >> 4);
    for (int64_t i = 0; i < whole; ++i) {
      values[2 * i] = value(pairs[i] & 15), values[2 * i + 1] = value(pairs[i] >> 4);
    }
    if ((depth - odd) % 2) values[2 * whole] = value(pairs[whole] & 15);
  }
}

void pack(const Loops& loops, Rows target, const Factor& x, int64_t lines, int64_t depth,
          bool across) {
  const auto widen = [&](Rows to, const View& from, int64_t some_lines, int64_t some_depth) {
    across ? pack(loops, to, from.transposed(), some_depth, some_lines)
           : pack(loops, to, from, some_lines, some_depth);
  };
  if (!x.packed && !x.scales.data) return widen(target, x.view(), lines, depth);

  for (int64_t line = 0; line < lines; line += kMostLines) {
    for (int64_t k = 0; k < depth; k += kMostDepth) {
      const Factor part = x.from(line, k);
      const int64_t some_lines = std::min(kMostLines, lines - line),
                    some_depth = std::min(kMostDepth, depth - k);
      const Rows to{target.row(across ? k : line) + (across ? line : k) * sizeof(float),
                    target.stride};
      char bytes[kMostLines * kMostDepth];
      if (x.packed) unpack({bytes, kMostDepth}, part, some_lines, some_depth);
      widen(to, x.packed ? View{bytes, kMostDepth, 1, DType::i8} : part.view(), some_lines,
            some_depth);
      if (x.scales.data) scale(to, part, some_lines, some_depth, across);
    }
  }
}

}  // namespace gpukern::cpu
