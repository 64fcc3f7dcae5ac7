// Any narrow product, on ordinary FMA units. Each value is widened and scaled on its way to shared
// memory.
#pragma once

#include "simt/fma_matmul.h"
#include "simt/narrow_product.h"
#include "simt/stored_types.h"

namespace gpukern::simt {

// Each thread carries a run along k of one line.
template <class Vendor, class Shape, int kLines>
class WideningLoader {
 public:
  __device__ __forceinline__ WideningLoader(const Operand& x, DType dtype, const ScaleTable& scales,
                                            const char* corner, const Block& block, int first_line,
                                            int lines)
      : dtype_(dtype),
        scales_(scales),
        step_(x.depth_stride),
        first_k_(block.first_k),
        depth_(block.depth) {
    constexpr int kRuns = Shape::kDepth / kCount;
    const int thread = static_cast<int>(threadIdx.x);
    line_ = x.depth_major ? thread / kRuns : thread % kLines;
    k_ = (x.depth_major ? thread % kRuns : thread / kLines) * kCount;
    const int inside = smaller(line_, lines - 1);  // Lines past the edge reach no stored sum.
    data_ = corner + inside * x.line_stride * element_bytes(dtype);
    line_scales_ =
        scales.data ? scales.of_line(block.outer, block.inner, first_line + inside) : nullptr;
  }

  static __device__ __forceinline__ int element_bytes(DType dtype) {
    return dtype == DType::f32 ? 4 : dtype == DType::f16 || dtype == DType::bf16 ? 2 : 1;
  }

  __device__ __forceinline__ void fetch(int start) {
    const auto each = [&](auto word) {
#pragma unroll
      for (int i = 0; i < kCount; ++i)
        bits_[i] = start + k_ + i < depth_ ? word(start + k_ + i) : 0;
    };
    if (dtype_ == DType::i4) {
      each([&](int k) { return uint32_t{load<uint8_t>(data_ + k / 2)} >> k % 2 * 4; });
    } else if (element_bytes(dtype_) == 1) {
      each([&](int k) { return uint32_t{load<uint8_t>(data_ + k * step_)}; });
    } else if (element_bytes(dtype_) == 2) {
      each([&](int k) { return uint32_t{load<uint16_t>(data_ + 2 * step_ * k)}; });
    } else {
      each([&](int k) { return load<uint32_t>(data_ + 4 * step_ * k); });
    }
  }

  __device__ __forceinline__ void deliver(Panel<float, Shape, kLines>& panel, int start) const {
    float values[kCount];
    if (element_bytes(dtype_) == 1) {
      widen<Vendor>(dtype_, bits_, values);
    } else {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const auto half = bits_as<typename Vendor::Half>(static_cast<uint16_t>(bits_[i]));
        values[i] = dtype_ == DType::f16 ? static_cast<float>(half)
                                         : bits_as<float>(bits_[i] << (dtype_ == DType::bf16) * 16);
      }
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int k = start + k_ + i;
      if (scales_.varies && k < depth_) values[i] *= line_scales_[scales_.offset_of(first_k_ + k)];
      panel.at[k_ + i][line_] = values[i];
    }
  }

 private:
  static constexpr int kCount = kLines * Shape::kDepth / Shape::kThreads;

  const DType dtype_;
  const ScaleTable& scales_;
  const int64_t step_;
  const int first_k_, depth_;
  const char* data_;
  const float* line_scales_;
  int line_, k_;
  uint32_t bits_[kCount];
};

template <class Vendor, class Shape>
__global__ void __launch_bounds__(Shape::kThreads, Vendor::blocks_to_fit(2))
    widening_matmul(GPUKERN_IN_PLACE const NarrowProduct parameter) {
  constexpr int kPer = Shape::kPerThread, kThreadsAcross = Shape::kCols / kPer,
                kPitch = Shape::kCols + kRun;
  using ALoader = WideningLoader<Vendor, Shape, Shape::kRows>;
  __shared__ union {
    struct {
      Panel<float, Shape, Shape::kRows> a;
      Panel<float, Shape, Shape::kCols> b;
    } steps[2];
    float sums[Shape::kRows * kPitch];
  } shared;

  const NarrowProduct& p = in_place(parameter);
  const Block block = p.locate(blockIdx.x);
  const int down = threadIdx.x / kThreadsAcross, across = threadIdx.x % kThreadsAcross;
  const char* const a_corner =
      static_cast<const char*>(p.a.data) + block.a_offset * ALoader::element_bytes(p.a_type);
  ALoader a(p.a, p.a_type, p.a_scales, a_corner, block, block.first_row, block.rows);
  WideningLoader<Vendor, Shape, Shape::kCols> b(p.b, p.b_type, p.b_scales, p.b_bytes(block), block,
                                                block.first_col, block.cols);
  // float32 holds one fold's sum of int8 products exactly.
  float recent[kPer][kPer] = {}, earlier[kPer][kPer] = {};
  Vendor::await_inputs();
  if (p.is_cancelled()) return;

  a.fetch(0), b.fetch(0);
  for (int step = 0, start = 0; start < block.depth; ++step) {
    auto& panels = shared.steps[step % 2];
    a.deliver(panels.a, start), b.deliver(panels.b, start);
    __syncthreads();
    start += smaller(Shape::kDepth, block.depth - start);
    if (start < block.depth) a.fetch(start), b.fetch(start);
    multiply_panels<Shape>(panels.a, panels.b, down, across, recent);
    if ((step + 1) % Shape::kStepsPerFold != 0 && start < block.depth) continue;
#pragma unroll
    for (int i = 0; i < kPer * kPer; ++i) {
      float &total = earlier[i / kPer][i % kPer], &part = recent[i / kPer][i % kPer];
      total = p.c_type == DType::i32
                  ? bits_as<float>(bits_as<uint32_t>(total) + static_cast<int32_t>(part))
                  : total + part;
      part = 0;
    }
  }

  __syncthreads();
#pragma unroll
  for (int i = 0; i < kPer * kPer; ++i) {
    const int row = line_of<Shape, Shape::kRows>(down, i / kPer);
    shared.sums[row * kPitch + line_of<Shape, Shape::kCols>(across, i % kPer)] =
        earlier[i / kPer][i % kPer];
  }
  __syncthreads();
  finish_narrow<Vendor>(p, block, {shared.sums, 0, Shape::kRows, Shape::kCols, kPitch});
}

template <class Vendor>
void launch_widening_matmul(Vendor& vendor, FmaTile tile, const MatmulProblem& p, Split split,
                            Address workspace) {
  auto kernel = widening_matmul<Vendor, FmaShape<FmaTile::small>>;
  if (tile == FmaTile::flat) kernel = widening_matmul<Vendor, FmaShape<FmaTile::flat>>;
  launch_narrow_product(vendor, p, shape_of(tile), split, workspace,
                        [&](const NarrowProduct& product, int64_t blocks) {
                          vendor.launch(kernel, blocks, kThreads, product);
                        });
}

}  // namespace gpukern::simt
