// The register-tiled matmul on ordinary FMA units: every type, layout and alignment.
#pragma once

#include "simt/product.h"

namespace gpukern::simt {

template <FmaTile kTile>
struct FmaShape {
  static constexpr int kRows = shape_of(kTile).m, kCols = shape_of(kTile).n;
  static constexpr int kDepth = shape_of(kTile).k;
  static constexpr int kPerThread = kTile == FmaTile::large ? 8 : 4;  // rows, and columns
  static constexpr int kThreads = kRows * kCols / (kPerThread * kPerThread);
  // Sums move to a second accumulator this often, so that rounding error grows with neither the
  // depth nor the number of moves alone.
  static constexpr int kStepsPerFold = 16;
};

// A thread's lines come in runs of four, spread evenly over the tile, so that neighbouring threads
// read neighbouring words of shared memory.
inline constexpr int kRun = 4;

template <class Shape, int kLines>
__device__ __forceinline__ int line_of(int thread, int i) {
  return i / kRun * (kLines * kRun / Shape::kPerThread) + thread * kRun + i % kRun;
}

// One step of one operand in shared memory. The padding spreads a transposing store over the banks.
template <class Sum, class Shape, int kLines>
struct alignas(sizeof(Sum) * kRun) Panel {
  Sum at[Shape::kDepth][kLines + kRun];

  __device__ __forceinline__ void read(int k, int thread, Sum (&values)[Shape::kPerThread]) const {
#pragma unroll
    for (int i = 0; i < Shape::kPerThread; ++i)
      values[i] = at[k][line_of<Shape, kLines>(thread, i)];
  }
};

// Carries an operand's steps from global memory through registers into panels. Threads line up
// along whichever direction is contiguous.
template <class T, class Shape, int kLines>
class PanelLoader {
 public:
  __device__ __forceinline__ PanelLoader(const Operand& x, int64_t offset, int lines)
      : data_(static_cast<const T*>(x.data)), lines_(lines) {
    const int thread = static_cast<int>(threadIdx.x);
    line_ = x.depth_major ? thread / Shape::kDepth : thread % kLines;
    k_ = x.depth_major ? thread % Shape::kDepth : thread / kLines;
    line_gap_ = x.depth_major ? Shape::kThreads / Shape::kDepth : 0;
    k_gap_ = x.depth_major ? 0 : Shape::kThreads / kLines;
    offset_ = offset + line_ * x.line_stride + k_ * x.depth_stride;
    gap_ = line_gap_ * x.line_stride + k_gap_ * x.depth_stride;
    step_ = Shape::kDepth * x.depth_stride;
  }

  __device__ __forceinline__ void fetch(int depth_left) {
    if (lines_ == kLines && depth_left >= Shape::kDepth) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) values_[i] = data_[offset_ + i * gap_];
    } else {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const bool inside = line_ + i * line_gap_ < lines_ && k_ + i * k_gap_ < depth_left;
        values_[i] = inside ? data_[offset_ + i * gap_] : T{};
      }
    }
    offset_ += step_;
  }

  __device__ __forceinline__ void deliver(Panel<Accumulator<T>, Shape, kLines>& panel) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      panel.at[k_ + i * k_gap_][line_ + i * line_gap_] = convert<Accumulator<T>>(values_[i]);
    }
  }

 private:
  static constexpr int kCount = kLines * Shape::kDepth / Shape::kThreads;

  const T* data_;
  int64_t offset_, gap_, step_;
  int lines_, line_, k_, line_gap_, k_gap_;
  T values_[kCount];
};

template <class Shape, class A, class B, class Sum, int kPer>
__device__ __forceinline__ void multiply_panels(const A& a, const B& b, int down, int across,
                                                Sum (&sums)[kPer][kPer]) {
#pragma unroll
  for (int k = 0; k < Shape::kDepth; ++k) {
    Sum x[kPer], y[kPer];
    a.read(k, down, x);
    b.read(k, across, y);
#pragma unroll
    for (int i = 0; i < kPer * kPer; ++i) sums[i / kPer][i % kPer] += x[i / kPer] * y[i % kPer];
  }
}

template <class Vendor, class T, class Shape, class Sum = Accumulator<T>>
__global__ void __launch_bounds__(Shape::kThreads) fma_matmul(const Product<Sum> p) {
  constexpr int kPer = Shape::kPerThread, kThreadsAcross = Shape::kCols / kPer;
  __shared__ Panel<Sum, Shape, Shape::kRows> a_panels[2];
  __shared__ Panel<Sum, Shape, Shape::kCols> b_panels[2];
  const Block block = p.locate(blockIdx.x);
  const int down = threadIdx.x / kThreadsAcross, across = threadIdx.x % kThreadsAcross;
  PanelLoader<T, Shape, Shape::kRows> a(p.a, block.a_offset, block.rows);
  PanelLoader<T, Shape, Shape::kCols> b(p.b, block.b_offset, block.cols);
  Sum recent[kPer][kPer] = {}, earlier[kPer][kPer] = {};

  Vendor::await_inputs();
  if (std::is_same_v<T, double> && p.is_cancelled()) return;
  a.fetch(block.depth);
  b.fetch(block.depth);
  for (int step = 0, left = block.depth; left > 0; ++step) {
    a.deliver(a_panels[step % 2]);
    b.deliver(b_panels[step % 2]);
    __syncthreads();
    left -= Shape::kDepth;
    if (left > 0) {
      a.fetch(left);
      b.fetch(left);
    }
    multiply_panels<Shape>(a_panels[step % 2], b_panels[step % 2], down, across, recent);
    if ((step + 1) % Shape::kStepsPerFold == 0 || left <= 0) {
#pragma unroll
      for (int i = 0; i < kPer * kPer; ++i) {
        earlier[i / kPer][i % kPer] += recent[i / kPer][i % kPer];
        recent[i / kPer][i % kPer] = 0;
      }
    }
  }

  Sum sums[kPer * kPer];
#pragma unroll
  for (int j = 0; j < kPer; ++j) {
    const int col = line_of<Shape, Shape::kCols>(across, j);
    const Sum bias = p.c.template bias_at<T>(block.first_col + smaller(col, block.cols - 1));
#pragma unroll
    for (int i = 0; i < kPer; ++i) sums[i * kPer + j] = earlier[i][j] + bias;
  }
  activate(p.c.activation, sums);
  p.c.template with_runs<T>([&](const auto& c) {
#pragma unroll
    for (int first = 0; first < kPer * kPer; first += kRun) {
      const int row = line_of<Shape, Shape::kRows>(down, first / kPer);
      const int col = line_of<Shape, Shape::kCols>(across, first % kPer), count = block.cols - col;
      if (row >= block.rows || count <= 0) continue;
      const Place place = p.c.moved(block.corner, row, col);
      c.template put<T>(place, c.template finish<T, kRun>(place, sums + first, count), count);
    }
  });
}

template <class T, FmaTile kTile, class Vendor>
void launch_fma_matmul_as(Vendor& vendor, const MatmulProblem& p, Split split, Address workspace) {
  using Shape = FmaShape<kTile>;
  launch_product<T>(vendor, p, shape_of(kTile), split, workspace,
                    [&](const Product<Accumulator<T>>& product, int64_t blocks) {
                      vendor.launch(fma_matmul<Vendor, T, Shape>, blocks, Shape::kThreads, product);
                    });
}

// float64 has only the small tile: the large one's sums would not fit in registers.
template <class Vendor>
void launch_fma_matmul(Vendor& vendor, FmaTile tile, const MatmulProblem& p, Split split,
                       Address workspace) {
  with_type<Vendor>(p.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (!std::is_same_v<T, double>) {
      if (tile == FmaTile::large) {
        return launch_fma_matmul_as<T, FmaTile::large>(vendor, p, split, workspace);
      }
    }
    if constexpr (std::is_same_v<T, float>) {
      if (tile == FmaTile::flat) {
        return launch_fma_matmul_as<T, FmaTile::flat>(vendor, p, split, workspace);
      }
      if (tile == FmaTile::tall) {
        return launch_fma_matmul_as<T, FmaTile::tall>(vendor, p, split, workspace);
      }
    }
    launch_fma_matmul_as<T, FmaTile::small>(vendor, p, split, workspace);
  });
}

}  // namespace gpukern::simt
