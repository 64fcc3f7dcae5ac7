// For products so shallow that storing the result is most of the work. A thread's columns lie 32
// apart, so that it stores straight from its registers wherever the rows of c start. Nor does it
// pad k to whole steps.
#pragma once

#include "simt/product.h"

namespace gpukern::simt {

// Carries a step of an operand's kLines lines through registers into shared memory. The last line
// stands in for any past the edge.
template <class T, int kLines>
class LineLoader {
  static constexpr int kTurns = kShallowThreads / kLines, kCount = kShallowStep / kTurns;

 public:
  __device__ __forceinline__ LineLoader(const Operand& x, int64_t offset, int lines)
      : next_(static_cast<const T*>(x.data) + offset + smaller(line(), lines - 1) * x.line_stride +
              turn() * x.depth_stride),
        gap_(kTurns * x.depth_stride) {}

  __device__ __forceinline__ void fetch(int terms) {
    for_each_term(terms, [&](int i) { values_[i] = *next_, next_ += gap_; });
  }
  template <class Sum>
  __device__ __forceinline__ void deliver(Sum (&panel)[kShallowStep][kLines], int terms) const {
    for_each_term(terms,
                  [&](int i) { panel[turn() + i * kTurns][line()] = convert<Sum>(values_[i]); });
  }

 private:
  static __device__ __forceinline__ int line() { return threadIdx.x % kLines; }
  static __device__ __forceinline__ int turn() { return kTurns > 1 ? threadIdx.x / kLines : 0; }

  template <class Visit>
  static __device__ __forceinline__ void for_each_term(int terms, Visit visit) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i % 4 == 0 && i * kTurns >= terms) break;
      if (turn() + i * kTurns < terms) visit(i);
    }
  }

  const T* next_;
  const int64_t gap_;
  T values_[kCount];
};

template <class Vendor, class T, int kRows, class Sum = Accumulator<T>>
__global__ void __launch_bounds__(kShallowThreads,
                                  Vendor::blocks_to_fit(shallow_blocks(kRows, sizeof(Sum))))
    shallow_matmul(const Product<Sum> p) {
  constexpr int kCols = kShallowThreads, kPer = kRows / kRun;
  __shared__ struct alignas(kPackBytes) {
    Sum rows[kShallowStep][kRows], cols[kShallowStep][kCols];
  } shared;
  const Block block = p.locate(blockIdx.x);
  const int top = threadIdx.x / 32 * kPer, left = threadIdx.x % 32;
  LineLoader<T, kRows> a(p.a, block.a_offset, block.rows);
  LineLoader<T, kCols> b(p.b, block.b_offset, block.cols);
  const bool has_results = top < block.rows && left < block.cols;
  Sum sums[kPer * kRun] = {};

  Vendor::await_inputs();
  a.fetch(block.depth), b.fetch(block.depth);
  for (int remaining = block.depth;;) {
    a.deliver(shared.rows, remaining), b.deliver(shared.cols, remaining);
    __syncthreads();
    const int terms = has_results ? smaller(remaining, kShallowStep) : 0;
    remaining -= kShallowStep;
    a.fetch(remaining), b.fetch(remaining);
#pragma unroll 2
    for (int k = 0; k < terms; ++k) {
#pragma unroll
      for (int i = 0; i < kPer * kRun; ++i)
        sums[i] += shared.rows[k][top + i / kRun] * shared.cols[k][left + i % kRun * 32];
    }
    if (remaining <= 0) break;
    __syncthreads();
  }
  if (!has_results) return;

#pragma unroll
  for (int j = 0; j < kRun; ++j) {
    const int col = block.first_col + smaller(left + 32 * j, block.cols - 1);
    const Sum bias = p.c.template bias_at<T>(col);
#pragma unroll
    for (int i = 0; i < kPer; ++i) sums[i * kRun + j] += bias;
  }
  activate(p.c.activation, sums);
  p.c.template put_grid<T, kRun>(p.c.moved(block.corner, top, left), 1, sums, block.rows - top,
                                 block.cols - left);
}

template <int kRows, class Vendor>
void launch_shallow_matmul(Vendor& vendor, const MatmulProblem& p) {
  with_type<Vendor>(p.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    const auto launch = [&](const auto& product, int64_t blocks) {
      if constexpr (shallow_blocks(kRows, sizeof(Accumulator<T>)) > 0)
        vendor.launch(shallow_matmul<Vendor, T, kRows>, blocks, kShallowThreads, product);
    };
    launch_product<T>(vendor, p, shallow_tile(kRows), {}, {}, launch);
  });
}

}  // namespace gpukern::simt
