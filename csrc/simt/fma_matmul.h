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

// A thread's lines come in runs, spread evenly over the tile, so that neighbouring threads read
// neighbouring words of shared memory.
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

// Carries an operand's steps from global memory through registers into panels, kWidth neighbours
// to a load. Threads line up along whichever direction is contiguous.
template <class T, class Shape, int kLines, int kWidth = 1>
class PanelLoader {
 public:
  __device__ __forceinline__ PanelLoader(const Operand& x, int64_t offset, int lines)
      : depth_major_(x.depth_major), lines_(lines) {
    constexpr int kAlong = Shape::kDepth / kWidth, kAcross = kLines / kWidth;
    const int thread = static_cast<int>(threadIdx.x);
    line_ = depth_major_ ? thread / kAlong : thread % kAcross * kWidth;
    k_ = depth_major_ ? thread % kAlong * kWidth : thread / kAcross;
    line_gap_ = depth_major_ ? Shape::kThreads / kAlong : 0;
    k_gap_ = depth_major_ ? 0 : Shape::kThreads / kAcross;
    next_ = static_cast<const T*>(x.data) + offset + line_ * x.line_stride + k_ * x.depth_stride;
    gap_ = line_gap_ * x.line_stride + k_gap_ * x.depth_stride;
    step_ = Shape::kDepth * x.depth_stride;
  }

  __device__ __forceinline__ void fetch(int depth_left) {
    if (lines_ == kLines && depth_left >= Shape::kDepth) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) values_[i] = load<Run>(next_ + i * gap_);
    } else {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const bool inside = line_ + i * line_gap_ < lines_ && k_ + i * k_gap_ < depth_left;
        values_[i] = inside ? load<Run>(next_ + i * gap_) : Run{};
      }
    }
    next_ += step_;
  }

  // The panel gets `change(value)` for each value.
  template <class Sum, class Change>
  __device__ __forceinline__ void deliver(Panel<Sum, Shape, kLines>& panel, Change change) const {
    if (kWidth == 1 || depth_major_) {
#pragma unroll
      for (int i = 0; i < kCount * kWidth; ++i) {
        const int run = i / kWidth, j = i % kWidth;
        panel.at[k_ + run * k_gap_ + j][line_ + run * line_gap_] = change(values_[run].at[j]);
      }
    } else {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        Pack<Sum, kWidth> run;
#pragma unroll
        for (int j = 0; j < kWidth; ++j) run.at[j] = change(values_[i].at[j]);
        store(&panel.at[k_ + i * k_gap_][line_], run);
      }
    }
  }

 private:
  using Run = Pack<T, kWidth>;
  static constexpr int kCount = kLines * Shape::kDepth / (Shape::kThreads * kWidth);

  const T* next_;
  int64_t gap_, step_;
  bool depth_major_;
  int lines_, line_, k_, line_gap_, k_gap_;
  Run values_[kCount];
};

template <class Shape, class A, class B, class Sum, int kPer>
__device__ __forceinline__ void multiply_panels(const A& a, const B& b, int down, int across,
                                                Sum (&sums)[kPer][kPer]) {
  [[maybe_unused]] constexpr int kUnrolled = 2 * kPer;  // More would spill the small tiles.
#pragma unroll kUnrolled
  for (int k = 0; k < Shape::kDepth; ++k) {
    Sum x[kPer], y[kPer];
    a.read(k, down, x);
    b.read(k, across, y);
#pragma unroll
    for (int i = 0; i < kPer * kPer; ++i) {
      // To and fro, so that each multiply-add shares a register with the one before.
      const int row = i / kPer, col = row % 2 ? kPer - 1 - i % kPer : i % kPer;
      sums[row][col] += x[row] * y[col];
    }
  }
}

// Where rows start anywhere, results leave one by one, and neighbouring threads must then take
// neighbours. So they change hands in `band`, which holds a run of each thread's rows.
template <class T, class Shape, class Sum, int kBandRows, int kPer>
__device__ __forceinline__ void store_by_columns(const Output<Sum>& c, const Block& block, int down,
                                                 int across, const Sum (&sums)[kPer],
                                                 Sum (&band)[kBandRows][Shape::kCols]) {
  constexpr int kGap = Shape::kThreads / Shape::kCols, kEach = Shape::kPerThread, kTogether = 8;
  const int top = threadIdx.x / Shape::kCols, col = threadIdx.x % Shape::kCols;
#pragma unroll
  for (int first = 0; first < Shape::kRows; first += kBandRows) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kRun * kEach; i += kRun) {
      Pack<Sum, kRun> run;
#pragma unroll
      for (int j = 0; j < kRun; ++j) run.at[j] = sums[first / kBandRows * kRun * kEach + i + j];
      *reinterpret_cast<Pack<Sum, kRun>*>(
          &band[down * kRun + i / kEach][line_of<Shape, Shape::kCols>(across, i % kEach)]) = run;
    }
    __syncthreads();
#pragma unroll 1
    for (int row = top; row < kBandRows && col < block.cols; row += kTogether * kGap) {
      Sum column[kTogether];
#pragma unroll
      for (int i = 0; i < kTogether; ++i) column[i] = band[row + i * kGap][col];
      c.template put_grid<T>(c.moved(block.corner, first + row, col), kGap, column,
                             block.rows - first - row);
    }
  }
}

// That fit on a unit with no registers spilled.
template <class Shape, int kWidth, class Sum>
inline constexpr int kFmaBlocks = kWidth > 1 || sizeof(Sum) == 8 ? 2
                                  : Shape::kPerThread > kRun     ? 1
                                                                 : 3;

template <class Vendor, class T, class Shape, int kWidth = 1, class Sum = Accumulator<T>>
__global__ void __launch_bounds__(Shape::kThreads,
                                  Vendor::blocks_to_fit(kFmaBlocks<Shape, kWidth, Sum>))
    fma_matmul(const Product<Sum> p) {
  constexpr int kPer = Shape::kPerThread, kSums = kPer * kPer,
                kWarpsAcross = Shape::kCols / kPer / 8;
  __shared__ union {
    struct {
      Panel<Sum, Shape, Shape::kRows> a;
      Panel<Sum, Shape, Shape::kCols> b;
    } steps[2];
    Sum band[Shape::kRows * kRun / kPer][Shape::kCols];
  } shared;
  const Block block = p.locate(blockIdx.x);
  // 32 threads take 4 x 8 places, in an order that lets pairs of them share each wide read.
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int down = warp / kWarpsAcross * 4 + lane / 16 * 2 + lane % 2;
  const int across = warp % kWarpsAcross * 8 + lane / 2 % 8;
  PanelLoader<T, Shape, Shape::kRows, kWidth> a(p.a, block.a_offset, block.rows);
  PanelLoader<T, Shape, Shape::kCols, kWidth> b(p.b, block.b_offset, block.cols);
  Sum recent[kPer][kPer] = {};
  // The earlier sums make room for a second block by lying in memory. k is positive, but an index
  // that the compiler cannot know keeps an array out of the registers.
  constexpr bool kInMemory = kWidth > 1 && Vendor::blocks_to_fit(2) > 1;
  alignas(kPackBytes) Sum room[kSums + kRun];
  Sum* const earlier = room + (kInMemory && p.k < 0 ? kRun : 0);
#pragma unroll
  for (int i = 0; i < kSums * !kInMemory; ++i) earlier[i] = 0;

  Vendor::await_inputs();
  if (std::is_same_v<T, double> && p.is_cancelled()) return;
  a.fetch(block.depth);
  b.fetch(block.depth);
  for (int step = 0, left = block.depth;; ++step) {
    auto& panels = shared.steps[step % 2];
    const auto widen = [](T value) { return convert<Sum>(value); };
    a.deliver(panels.a, widen);
    b.deliver(panels.b, widen);
    __syncthreads();
    left -= Shape::kDepth;
    if (left > 0) {
      a.fetch(left);
      b.fetch(left);
    }
    multiply_panels<Shape>(panels.a, panels.b, down, across, recent);
    if ((step + 1) % Shape::kStepsPerFold != 0 && left > 0) continue;
    if (!kInMemory || step >= Shape::kStepsPerFold) {
#pragma unroll
      for (int i = 0; i < kSums; ++i) recent[i / kPer][i % kPer] += earlier[i];
    }
    if (left <= 0) break;
#pragma unroll
    for (int i = 0; i < kSums; ++i)
      earlier[i] = recent[i / kPer][i % kPer], recent[i / kPer][i % kPer] = 0;
  }

  Sum sums[kSums];
#pragma unroll
  for (int j = 0; j < kPer; ++j) {
    const int col = line_of<Shape, Shape::kCols>(across, j);
    const Sum bias = p.c.template bias_at<T>(block.first_col + smaller(col, block.cols - 1));
#pragma unroll
    for (int i = 0; i < kPer; ++i) sums[i * kPer + j] = recent[i][j] + bias;
  }
  activate(p.c.activation, sums);
  if (!p.c.whole_runs || p.c.residual.data)
    return store_by_columns<T, Shape>(p.c, block, down, across, sums, shared.band);
  p.c.template as_usual<T, true>([&](const auto& c) {
    constexpr int kEach = Pack<Sum>::size;
#pragma unroll
    for (int first = 0; first < kSums; first += kEach) {
      const int row = line_of<Shape, Shape::kRows>(down, first / kPer);
      const int col = line_of<Shape, Shape::kCols>(across, first % kPer), count = block.cols - col;
      if (row >= block.rows || count <= 0) continue;
      const Place place = p.c.moved(block.corner, row, col);
      c.template put<T>(place, c.template finish<T, kEach>(place, sums + first, count), count);
    }
  });
}

template <class T, class Shape, class Vendor>
void launch_fma_matmul_as(Vendor& vendor, const MatmulProblem& p, Split split, Address workspace) {
  auto kernel = fma_matmul<Vendor, T, Shape>;
  if constexpr (Shape::kPerThread > kRun && std::is_same_v<T, float>) {
    if (has_whole_runs(p)) kernel = fma_matmul<Vendor, T, Shape, kRun>;
  }
  launch_product<T>(vendor, p, {Shape::kRows, Shape::kCols, Shape::kDepth}, split, workspace,
                    [&](const Product<Accumulator<T>>& product, int64_t blocks) {
                      vendor.launch(kernel, blocks, Shape::kThreads, product);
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
        return launch_fma_matmul_as<T, FmaShape<FmaTile::large>>(vendor, p, split, workspace);
      }
    }
    if constexpr (std::is_same_v<T, float>) {
      if (tile == FmaTile::flat) {
        return launch_fma_matmul_as<T, FmaShape<FmaTile::flat>>(vendor, p, split, workspace);
      }
      if (tile == FmaTile::tall) {
        return launch_fma_matmul_as<T, FmaShape<FmaTile::tall>>(vendor, p, split, workspace);
      }
    }
    launch_fma_matmul_as<T, FmaShape<FmaTile::small>>(vendor, p, split, workspace);
  });
}

}  // namespace gpukern::simt
