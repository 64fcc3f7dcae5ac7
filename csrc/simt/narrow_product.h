// What the kernels for narrow operands share. They learn the types of a, b and c when they run.
#pragma once

#include "simt/product.h"
#include "simt/scales.h"

namespace gpukern::simt {

// Offsets into a packed b count elements along k, and bytes across.
struct NarrowProduct : Product<float> {
  ScaleTable a_scales, b_scales;
  DType a_type, b_type, c_type;

  __device__ __forceinline__ const char* b_bytes(const Block& block) const {
    return static_cast<const char*>(b.data) + block.b_offset -
           (b_type == DType::i4) * block.first_k / 2;
  }
};

// Sums that a block has laid out in shared memory. Warps that shared the depth each leave a copy.
struct StagedSums {
  const float* data;
  int top, rows, cols, pitch;  // `top` is the first row's place in the tile
  int copies = 1;
  bool integers = false;  // They are int32's bits.
};

// The epilogue, which also applies the scales that are constant along k.
// Each of the block's threads takes four neighbours at a time.
template <class Vendor>
__device__ __forceinline__ void finish_narrow(const NarrowProduct& p, const Block& block,
                                              const StagedSums& staged) {
  using Quad = Pack<float, 4>;
  const int threads_across = staged.cols / Quad::size, thread = static_cast<int>(threadIdx.x);
  const int col = thread % threads_across * Quad::size, count = block.cols - col;
  const auto is_due = [](const ScaleTable& x) { return x.data && !x.varies; };
  const auto as_result = [&](auto visit) {
    p.c_type == DType::bf16 ? visit(typename Vendor::BFloat16{}) : visit(typename Vendor::Half{});
  };
  if (count <= 0) return;

  Quad factors, bias;
#pragma unroll
  for (int i = 0; i < Quad::size; ++i) {
    const int column = block.first_col + col + smaller(i, count - 1);
    factors.at[i] = is_due(p.b_scales) ? *p.b_scales.of_line(block.outer, block.inner, column) : 1;
    as_result([&](auto type) { bias.at[i] = p.c.bias_at<decltype(type)>(column); });
  }
  const int rows = smaller(staged.rows, block.rows - staged.top);
#pragma unroll 1
  for (int row = thread / threads_across; row < rows; row += int(blockDim.x) / threads_across) {
    const Place place = p.c.moved(block.corner, staged.top + row, col);
    const float* const first = staged.data + row * staged.pitch + col;
    Quad sums = load<Quad>(first);
    if (p.c_type == DType::i32) {
      p.c.put<float>(place, sums, count);
      continue;
    }
#pragma unroll 4
    for (int copy = 1; copy < staged.copies; ++copy) {
      const Quad more = load<Quad>(first + copy * staged.rows * staged.pitch);
#pragma unroll
      for (int i = 0; i < Quad::size; ++i) sums.at[i] += more.at[i];
    }
    const int line = block.first_row + staged.top + row;
    const float factor =
        is_due(p.a_scales) ? *p.a_scales.of_line(block.outer, block.inner, line) : 1;
#pragma unroll
    for (int i = 0; i < Quad::size; ++i) {
      const float sum =
          staged.integers ? static_cast<float>(bits_as<int32_t>(sums.at[i])) : sums.at[i];
      sums.at[i] = fmaf(sum * factor, factors.at[i], bias.at[i]);
    }
    activate(p.c.activation, sums.at);
    as_result([&](auto type) {
      using T = decltype(type);
      p.c.put<T>(place, p.c.finish<T, Quad::size>(place, sums.at, count), count);
    });
  }
}

// As `launch_product`, with a NarrowProduct.
template <class Vendor, class LaunchTiles>
void launch_narrow_product(Vendor& vendor, const MatmulProblem& p, Tile tile, Split split,
                           Address workspace, LaunchTiles launch_tiles) {
  const auto launch = [&](const Product<float>& product, int64_t blocks) {
    launch_tiles(NarrowProduct{product, ScaleTable(p.a_scales), ScaleTable(p.b_scales),
                               p.a.element.dtype, p.dtype, p.out_dtype},
                 blocks);
  };
  if (p.out_dtype == DType::bf16) {
    return launch_product<typename Vendor::BFloat16>(vendor, p, tile, split, workspace, launch);
  }
  launch_product<typename Vendor::Half>(vendor, p, tile, split, workspace, launch);
}

}  // namespace gpukern::simt
