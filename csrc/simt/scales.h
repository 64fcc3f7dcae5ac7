// A narrow operand's scales, as kernels find them.
#pragma once

#include "core/contract/matmul.h"
#include "simt/divisor.h"

namespace gpukern::simt {

struct ScaleTable {
  const float* data = nullptr;  // null if there are none
  int64_t line_stride = 0, depth_stride = 0, outer_stride = 0, inner_stride = 0;
  Divisor<uint32_t> lines, depth;
  int first_line = 0;
  bool varies = false;  // along k

  ScaleTable() = default;
  explicit ScaleTable(const Scales& x) {
    if (!x.address) return;
    constexpr int kBytes = sizeof(float);
    data = x.address.as<const float>();
    line_stride = x.row_stride / kBytes, depth_stride = x.col_stride / kBytes;
    outer_stride = x.outer_stride / kBytes, inner_stride = x.inner_stride / kBytes;
    lines = Divisor<uint32_t>(x.lines), depth = Divisor<uint32_t>(x.depth);
    first_line = x.first_line, varies = x.vary_along_k();
  }

#ifdef __device__
  // A line's scale for k is at `of_line(...)[offset_of(k)]`.
  __device__ __forceinline__ const float* of_line(uint32_t outer, uint32_t inner, int line) const {
    uint32_t block = first_line + line;
    lines.take(block);
    return data + outer * outer_stride + inner * inner_stride + block * line_stride;
  }
  __device__ __forceinline__ int64_t offset_of(uint32_t k) const {
    return depth.take(k), k * depth_stride;
  }
#endif
};

}  // namespace gpukern::simt
