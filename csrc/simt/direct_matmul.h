// For stacks of tiny products, and thin ones, which would leave most of a block's tile empty. Each
// thread computes a patch of 4 x 4 results by itself, and reads its operands through the cache.
#pragma once

#include "simt/product.h"

namespace gpukern::simt {

template <class Sum>
struct DirectArgs {
  Product<Sum> product;
  uint32_t patches;
  bool a_aligned, b_aligned;  // every run of a patch can be loaded at once
};

// Reads `lines` x `depth` elements, up to kPatch each way, as [line][k]. The rest become zeros.
template <class T, class Sum>
__device__ __forceinline__ void read_patch(const Operand& x, bool aligned, const T* corner,
                                           int lines, int depth, Sum (&patch)[kPatch][kPatch]) {
  using Run = PackUpTo<T, kPatch>;
  const int64_t pitch = x.depth_major ? x.line_stride : x.depth_stride;
  const int runs = x.depth_major ? lines : depth, length = x.depth_major ? depth : lines;
  T found[kPatch][kPatch] = {};
  if (aligned && runs >= kPatch && length >= kPatch) {
#pragma unroll
    for (int i = 0; i < kPatch * kPatch; i += Run::size) {
      const auto run = load<Run>(corner + i / kPatch * pitch + i % kPatch);
#pragma unroll
      for (int j = 0; j < Run::size; ++j) found[i / kPatch][i % kPatch + j] = run.at[j];
    }
  } else {
#pragma unroll
    for (int i = 0; i < kPatch * kPatch; ++i) {
      if (i / kPatch < runs && i % kPatch < length)
        found[i / kPatch][i % kPatch] = corner[i / kPatch * pitch + i % kPatch];
    }
  }
#pragma unroll
  for (int i = 0; i < kPatch * kPatch; ++i) {
    const int line = i / kPatch, k = i % kPatch;
    const Sum along = convert<Sum>(found[line][k]), across = convert<Sum>(found[k][line]);
    patch[line][k] = x.depth_major ? along : across;
  }
}

template <class Vendor, class T, class Sum = Accumulator<T>>
__global__ void __launch_bounds__(kDirectThreads) direct_matmul(const DirectArgs<Sum> args) {
  // So many terms are summed before they join the total, which limits its error.
  constexpr int kFold = 256;
  const Product<Sum>& p = args.product;
  const uint32_t index = blockIdx.x * kDirectThreads + threadIdx.x;
  const Block own = p.locate(smaller(index, args.patches - 1));
  const T* a = static_cast<const T*>(p.a.data) + own.a_offset;
  const T* b = static_cast<const T*>(p.b.data) + own.b_offset;
  Vendor::await_inputs();
  if (index >= args.patches) return;

  Sum totals[kPatch * kPatch] = {};
  for (int left = own.depth; left > 0;) {
    Sum sums[kPatch * kPatch] = {};
#pragma unroll 1
    for (const int end = left > kFold ? left - kFold : 0; left > end; left -= kPatch) {
      Sum rows[kPatch][kPatch], cols[kPatch][kPatch];
      read_patch(p.a, args.a_aligned, a, own.rows, left, rows);
      read_patch(p.b, args.b_aligned, b, own.cols, left, cols);
      a += kPatch * p.a.depth_stride, b += kPatch * p.b.depth_stride;
#pragma unroll
      for (int i = 0; i < kPatch * kPatch; ++i) {
#pragma unroll
        for (int k = 0; k < kPatch; ++k) sums[i] += rows[i / kPatch][k] * cols[i % kPatch][k];
      }
    }
#pragma unroll
    for (int i = 0; i < kPatch * kPatch; ++i) totals[i] += sums[i];
  }

#pragma unroll
  for (int col = 0; col < kPatch; ++col) {
    const Sum bias = p.c.template bias_at<T>(own.first_col + smaller(col, own.cols - 1));
#pragma unroll
    for (int row = 0; row < kPatch; ++row) totals[row * kPatch + col] += bias;
  }
  activate(p.c.activation, totals);
  p.c.template with_runs<T>([&](const auto& c) {
#pragma unroll
    for (int row = 0; row < kPatch; ++row) {
      if (row >= own.rows) continue;
      const Place place = p.c.moved(own.corner, row, 0);
      const auto values = c.template finish<T, kPatch>(place, totals + row * kPatch, own.cols);
      c.template put<T>(place, values, own.cols);
    }
  });
}

template <const DTypeSet& kTypes, class Vendor>
void launch_direct_matmul(Vendor& vendor, const MatmulProblem& p) {
  with_type<Vendor>(p.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    using Sum = Accumulator<T>;
    const auto launch = [&](const Product<Sum>& product, int64_t patches) {
      [[maybe_unused]] const DirectArgs<Sum> args = {product, static_cast<uint32_t>(patches),
                                                     has_aligned_runs(p.a), has_aligned_runs(p.b)};
      if constexpr (kTypes.contains(DType::f64) || !std::is_same_v<T, double>)
        vendor.launch(direct_matmul<Vendor, T>, ceil_div(patches, kDirectThreads), kDirectThreads,
                      args);
    };
    launch_product<T>(vendor, p, {kPatch, kPatch, kPatch}, {}, {}, launch);
  });
}

}  // namespace gpukern::simt
