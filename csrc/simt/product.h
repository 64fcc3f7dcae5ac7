// What every matmul kernel shares: its arguments, its block's place in them, and the epilogue.
#pragma once

#include "simt/vendor.h"

namespace gpukern::simt {

// Either operand, as lines (the rows of a, the columns of b) of k elements. One of the two strides
// is 1. All are in elements.
struct Operand {
  const void* data;
  int64_t line_stride, depth_stride, outer_stride, inner_stride;
  bool depth_major;  // each line is contiguous
};

inline Operand operand_of(const Matrix& matrix, bool lines_are_columns) {
  const DenseMatrix x = matrix.dense();
  const bool depth_major = x.column_major == lines_are_columns;
  return {x.address.as(),
          depth_major ? x.leading : 1,
          depth_major ? 1 : x.leading,
          x.outer_stride,
          x.inner_stride,
          depth_major};
}

// A batch of matrices with contiguous rows. Strides are in elements.
struct RowMajor {
  void* data;
  int64_t row_stride, outer_stride, inner_stride;
};

// Offsets of one element, in c and in the residual.
struct Place {
  int64_t in_c, in_residual;
};

// Calls `visit(index, element)` for each of kSize values that lie in rows of kCols. Their rows are
// `gap` apart and their columns 32, and only those within the first `rows` and `cols` exist.
template <int kSize, int kCols, class Element, class Visit>
__device__ __forceinline__ void for_each_in_grid(Element* row, int64_t row_stride, int gap,
                                                 int rows, int cols, Visit visit) {
#pragma unroll
  for (int i = 0; i < kSize / kCols; ++i, row += gap * row_stride) {
#pragma unroll
    for (int j = 0; j < kCols; ++j) {
      if (i * gap < rows && 32 * j < cols) visit(i * kCols + j, row[32 * j]);
    }
  }
}

// What Output comes to with no residual, no activation but relu, and a known type of result.
template <class Sum, class Out, bool kWholeRuns>
struct UsualOutput {
  Out* data;
  int64_t row_stride;
  Sum scale, least;

  template <int kSize>
  __device__ __forceinline__ void activate(Sum (&values)[kSize]) const {
#pragma unroll
    for (Sum& value : values) value = at_least(value, least);
  }
  template <class, int kSize>
  __device__ __forceinline__ Pack<Out, kSize> finish(Place, const Sum* activated, int) const {
    Pack<Out, kSize> values;
#pragma unroll
    for (int i = 0; i < kSize; ++i) values.at[i] = convert<Out>(activated[i] * scale);
    return values;
  }
  template <class, int kSize>
  __device__ __forceinline__ void put(Place place, Pack<Out, kSize> values, int count) const {
    if (kWholeRuns && count > 0) store(data + place.in_c, values);
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      if (!kWholeRuns && i < count) data[place.in_c + i] = values.at[i];
    }
  }
  template <class, int kCols = 1, int kSize>
  __device__ __forceinline__ void put_grid(Place place, int gap, const Sum (&activated)[kSize],
                                           int rows, int cols = 1) const {
    for_each_in_grid<kSize, kCols>(
        data + place.in_c, row_stride, gap, rows, cols,
        [&](int i, Out& result) { result = convert<Out>(activated[i] * scale); });
  }
};

// Where finished sums go, and what happens to them on the way. A kernel adds the bias and calls
// `activate` on all the sums that it has at hand. Then neighbours in a row, of which only the first
// `count` may exist, go through `finish` and `put` together.
template <class Sum>
struct Output : RowMajor {
  int64_t slice_stride;
  const void* bias;
  bool narrow_bias;  // it holds the operands' type
  Sum bias_scalar, scale;
  Activation activation;
  bool wide;          // it and the residual hold Sum rather than the operands' type
  bool whole_runs;    // of four results, or two float64, each aligned for one store
  bool usual;         // see UsualOutput
  RowMajor residual;  // its data may be null

  template <class T>
  __device__ __forceinline__ Sum bias_at(int64_t col) const {
    if (bias == nullptr) return bias_scalar;
    if (sizeof(T) < sizeof(Sum) && narrow_bias)
      return convert<Sum>(static_cast<const T*>(bias)[col]);
    return static_cast<const Sum*>(bias)[col];
  }
  __device__ __forceinline__ Place matrix(uint32_t outer, uint32_t inner) const {
    return {outer * outer_stride + inner * inner_stride,
            outer * residual.outer_stride + inner * residual.inner_stride};
  }
  __device__ __forceinline__ Place moved(Place from, int rows, int cols) const {
    return {from.in_c + rows * row_stride + cols,
            from.in_residual + rows * residual.row_stride + cols};
  }

  // Calls `visit` with a UsualOutput, which saves branches that a small product feels.
  template <class T, bool kWholeRuns, class Visit>
  __device__ __forceinline__ void as_usual(Visit visit) const {
    const auto as = [&](auto* target) {
      const Sum least = activation == Activation::relu ? 0 : -INFINITY;
      using Out = std::remove_pointer_t<decltype(target)>;
      visit(UsualOutput<Sum, Out, kWholeRuns>{target, row_stride, scale, least});
    };
    if constexpr (!std::is_same_v<T, Sum>) {
      if (!wide) return as(static_cast<T*>(data));
    }
    as(static_cast<Sum*>(data));
  }

  template <int kSize>
  __device__ __forceinline__ void activate(Sum (&values)[kSize]) const {
    simt::activate(activation, values);
  }

  template <class T, int kSize>
  __device__ __forceinline__ Pack<Sum, kSize> finish(Place place, const Sum* activated,
                                                     int count) const {
    Pack<Sum, kSize> values;
#pragma unroll
    for (int i = 0; i < kSize; ++i) values.at[i] = activated[i] * scale;
    if (__builtin_expect(residual.data == nullptr, true)) return values;
    if (std::is_same_v<T, Sum> || wide) {
      add_residual<Sum>(place.in_residual, values, count);
    } else {
      add_residual<T>(place.in_residual, values, count);
    }
    return values;
  }

  template <class T, int kSize>
  __device__ __forceinline__ void put(Place place, Pack<Sum, kSize> values, int count) const {
    if (std::is_same_v<T, Sum> || wide) {
      put_as<Sum>(place.in_c, values, count);
    } else {
      put_as<T>(place.in_c, values, count);
    }
  }

  // Does both for activated sums in a grid; see `for_each_in_grid`.
  template <class T, int kCols = 1, int kSize>
  __device__ __forceinline__ void put_grid(Place place, int gap, const Sum (&activated)[kSize],
                                           int rows, int cols = 1) const {
    const auto put_all = [&](auto* target) {
      using Out = std::remove_pointer_t<decltype(target)>;
      Sum values[kSize];
#pragma unroll
      for (int i = 0; i < kSize; ++i) values[i] = activated[i] * scale;
      if (residual.data) {
        const Out* const source = static_cast<const Out*>(residual.data) + place.in_residual;
        for_each_in_grid<kSize, kCols>(
            source, residual.row_stride, gap, rows, cols,
            [&](int i, Out addend) { values[i] += convert<Sum>(addend); });
      }
      for_each_in_grid<kSize, kCols>(target, row_stride, gap, rows, cols,
                                     [&](int i, Out& result) { result = convert<Out>(values[i]); });
    };
    if (std::is_same_v<T, Sum> || wide) return put_all(static_cast<Sum*>(data) + place.in_c);
    put_all(static_cast<T*>(data) + place.in_c);
  }

 private:
  template <class Stored, int kSize>
  __device__ __forceinline__ void add_residual(int64_t offset, Pack<Sum, kSize>& values,
                                               int count) const {
    const Stored* const source = static_cast<const Stored*>(residual.data) + offset;
    Pack<Stored, kSize> pack = {};
    if (count >= kSize && reinterpret_cast<uintptr_t>(source) % sizeof pack == 0) {
      pack = load<Pack<Stored, kSize>>(source);
    } else {
#pragma unroll
      for (int i = 0; i < kSize; ++i) {
        if (i < count) pack.at[i] = source[i];
      }
    }
#pragma unroll
    for (int i = 0; i < kSize; ++i) values.at[i] += convert<Sum>(pack.at[i]);
  }

  template <class Out, int kSize>
  __device__ __forceinline__ void put_as(int64_t offset, Pack<Sum, kSize> values, int count) const {
    Pack<Out, kSize> pack;
#pragma unroll
    for (int i = 0; i < kSize; ++i) pack.at[i] = convert<Out>(values.at[i]);
    Out* const target = static_cast<Out*>(data) + offset;
    if (count >= kSize && reinterpret_cast<uintptr_t>(target) % sizeof pack == 0) {
      return store(target, pack);
    }
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      if (i < count) target[i] = pack.at[i];
    }
  }
};

template <class Sum>
Output<Sum> output_of(const MatmulProblem& p) {
  const auto rows_of = [bytes = size_of(p.out_dtype)](const Matrix& x) {
    return RowMajor{x.address.as(), x.row_stride / bytes, x.outer_stride / bytes,
                    x.inner_stride / bytes};
  };
  const int64_t offsets = reinterpret_cast<intptr_t>(p.c.address.as()) | p.c.row_stride |
                          p.c.outer_stride | p.c.inner_stride;
  constexpr int kEach = Pack<Sum>::size;
  const bool whole_runs = p.n % kEach == 0 && offsets % (kEach * size_of(p.out_dtype)) == 0;
  return {rows_of(p.c),
          0,
          p.epilogue.bias.as(),
          p.epilogue.bias_dtype != p.sum_type(),
          static_cast<Sum>(p.epilogue.bias_scalar),
          static_cast<Sum>(p.epilogue.scale),
          p.epilogue.activation,
          size_of(p.out_dtype) == sizeof(Sum),
          whole_runs,
          p.epilogue.activation <= Activation::relu && !p.epilogue.residual.address,
          rows_of(p.epilogue.residual)};
}

// The workspace of a split product: plain sums, as [slice][product][row][column].
template <class Sum>
Output<Sum> slices_of(const MatmulProblem& p, Address workspace) {
  const int64_t matrix = p.m * p.n;
  return {{workspace.as(), p.n, p.inner * matrix, matrix},
          p.products() * matrix,
          nullptr,
          false,
          0,
          1,
          Activation::none,
          true,
          p.n % Pack<Sum>::size == 0,
          true,
          {}};
}

// One block's share of the work. Offsets are in elements, to the tile's first.
struct Block {
  int rows, cols, depth;  // that lie inside the matrices
  int first_row, first_col, first_k;
  uint32_t outer, inner;
  int64_t a_offset, b_offset;
  Place corner;
};

template <class Sum>
struct Product {
  // Blocks that run together walk down a band of this many tiles, and so share lines of both
  // operands in the cache.
  static constexpr uint32_t kBand = 8;

  Operand a, b;
  Output<Sum> c;
  int m, n, k, slice_depth;
  int tile_rows, tile_cols;
  uint32_t tiles_down;
  uint32_t triangle;  // see TileGrid
  Divisor<uint32_t> tiles, band_tiles, slices, inner;
  const uint32_t* skip_if;

  // Only int8 and float64 kernels are ever asked to.
  __device__ __forceinline__ bool is_cancelled() const { return skip_if && *skip_if; }

  __device__ __forceinline__ Block locate(uint32_t index) const {
    uint32_t band = tiles.take(index);
    const uint32_t in_band = band_tiles.take(band);
    const uint32_t band_height = smaller(kBand, tiles_down - band * kBand);
    uint32_t across = band_height == kBand ? in_band / kBand : in_band / band_height;
    uint32_t down = band * kBand + in_band - across * band_height;
    if (triangle) unfold_triangle(triangle, down, across);
    const int row = static_cast<int>(down) * tile_rows, col = static_cast<int>(across) * tile_cols;
    const auto slice = static_cast<int>(slices.take(index));
    const int depth = slice * slice_depth;
    const uint32_t in_batch = inner.take(index);
    const auto matrix = [&](const auto& x) {
      return index * x.outer_stride + in_batch * x.inner_stride;
    };
    Place corner = c.moved(c.matrix(index, in_batch), row, col);
    corner.in_c += slice * c.slice_stride;
    return {smaller(tile_rows, m - row),
            smaller(tile_cols, n - col),
            smaller(slice_depth, k - depth),
            row,
            col,
            depth,
            index,
            in_batch,
            matrix(a) + row * a.line_stride + depth * a.depth_stride,
            matrix(b) + col * b.line_stride + depth * b.depth_stride,
            corner};
  }
};

template <class Sum>
struct SliceSumArgs {
  const Sum* slices;
  int count;
  int64_t outputs;
  int group_bits;  // 2^group_bits threads share the slices of one output
  Divisor<uint32_t> n, m, inner;
  Output<Sum> c;
};

template <class Vendor, class T, class Sum = Accumulator<T>>
__global__ void __launch_bounds__(kThreads) sum_slices(const SliceSumArgs<Sum> args) {
  __shared__ Sum shares[kThreads];
  const int groups = 1 << args.group_bits, width = kThreads >> args.group_bits;
  const int thread = static_cast<int>(threadIdx.x), group = thread / width;
  uint32_t index = blockIdx.x * width + thread % width;
  const bool inside = index < args.outputs;

  Vendor::await_inputs();
  Sum sum = 0;
  if (inside) {
#pragma unroll 8
    for (int s = group; s < args.count; s += groups) sum += args.slices[s * args.outputs + index];
  }
  shares[thread] = sum;
  __syncthreads();
  if (group != 0 || !inside) return;
  for (int g = 1; g < groups; ++g) sum += shares[g * width + thread];

  const Output<Sum>& c = args.c;
  const uint32_t col = args.n.take(index), row = args.m.take(index);
  const uint32_t in_batch = args.inner.take(index);
  const Place place = c.moved(c.matrix(index, in_batch), row, col);
  Sum value[] = {sum + c.template bias_at<T>(col)};
  activate(c.activation, value);
  c.template put<T>(place, c.template finish<T, 1>(place, value, 1), 1);
}

template <class T, class Vendor>
void launch_sum_slices(Vendor& vendor, const MatmulProblem& p, int slices, Address workspace) {
  using Sum = Accumulator<T>;
  using By = Divisor<uint32_t>;
  constexpr int kSlicesPerThread = 8, kMostGroupBits = 5;
  int group_bits = 0;
  while (group_bits < kMostGroupBits && slices > kSlicesPerThread << group_bits) ++group_bits;
  const SliceSumArgs<Sum> args = {workspace.as<Sum>(), slices,           p.products() * p.m * p.n,
                                  group_bits,          By(p.n),          By(p.m),
                                  By(p.inner),         output_of<Sum>(p)};
  vendor.launch(sum_slices<Vendor, T>, ceil_div(args.outputs, kThreads >> group_bits), kThreads,
                args);
}

// Calls `launch_tiles(product, blocks)`, and then adds up the slices if there are several.
template <class T, class Vendor, class LaunchTiles>
void launch_product(Vendor& vendor, const MatmulProblem& p, Tile tile, Split split,
                    Address workspace, LaunchTiles launch_tiles) {
  using Sum = Accumulator<T>;
  using By = Divisor<uint32_t>;
  const auto [down, across, triangle] = tiles_of(p, tile.m, tile.n);
  const Product<Sum> product = {operand_of(p.a, false),
                                operand_of(p.b, true),
                                split.slices > 1 ? slices_of<Sum>(p, workspace) : output_of<Sum>(p),
                                static_cast<int>(p.m),
                                static_cast<int>(p.n),
                                static_cast<int>(p.k),
                                split.depth,
                                tile.m,
                                tile.n,
                                static_cast<uint32_t>(down),
                                triangle,
                                By(down * across),
                                By(std::min<int64_t>(down, Product<Sum>::kBand) * across),
                                By(split.slices),
                                By(p.inner),
                                p.skip_if.as<const uint32_t>()};
  launch_tiles(product, down * across * split.slices * p.products());
  if (split.slices > 1) launch_sum_slices<T>(vendor, p, split.slices, workspace);
}

}  // namespace gpukern::simt
