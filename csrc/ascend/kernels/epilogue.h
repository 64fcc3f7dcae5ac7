// c = activation(sums * scales + bias) * scale + residual on the vector cores, where `sums` is the
// cube's result in one or more parts. The cube's own store cannot scale a float result.
#pragma once

#include "ascend/kernels/tile_stream.h"

namespace gpukern::ascend {

class Epilogue {
 public:
  PTO_INTERNAL Epilogue(TileStream& stream, const EpilogueArgs& args)
      : stream_(stream), args_(args) {}

  // One tile of c, whose first sum is at `sums`.
  PTO_INTERNAL void finish(__gm__ float* sums, int64_t product, int64_t row, int64_t col, int rows,
                           int cols) {
    product_ = product, row_ = row, col_ = col, rows_ = rows, cols_ = cols;
    add_parts(sums);
    if (args_.a_scales.array.address) scale_rows();
    if (args_.b_scales.array.address) scale_columns();
    add_bias();
    for (int first = 0; first < span(); first += kRunLength) {
      activate_run(args_.activation, kTotal + first * sizeof(float),
                   at_most(kRunLength, span() - first));
    }
    if (args_.out_dtype == DType::f16) {
      store<half>();
    } else if (args_.out_dtype == DType::bf16) {
      store<bfloat16_t>();
    } else {
      store<float>();
    }
  }

 private:
  static constexpr int kCount = kEpilogueRows * kEpilogueCols;
  template <class T>
  using Tile = Lines<T, kEpilogueRows, kEpilogueCols>;
  using Flat = Line<float, kCount>;
  using Row = Line<float, kEpilogueCols>;
  static constexpr uint32_t kTotal = TileStream::kFirstFree, kAddends = kTotal + Flat::kBytes;

  // One instruction covers a tile and the gaps between its rows, which are never stored.
  PTO_INTERNAL int span() const { return (rows_ - 1) * kEpilogueCols + cols_; }

  template <class T>
  PTO_INTERNAL __gm__ T* corner(uint64_t address, const Strides& strides) const {
    return as<T>(address) + offset_of(strides, product_, args_.inner) + row_ * strides.leading +
           col_;
  }

  template <class T>
  PTO_INTERNAL uint32_t take_tile(__gm__ T* source, int lines, int64_t stride) {
    const uint32_t input = stream_.next_input();
    Tile<T>::load(input, source, cols_, lines, stride);
    stream_.await_input();
    return input;
  }

  // Always in the same order, so that the bits repeat.
  PTO_INTERNAL void add_parts(__gm__ float* first) {
    auto total = Flat::at(kTotal, span());
    for (int64_t split = 0; split < args_.splits; ++split) {
      const uint32_t input =
          take_tile<float>(first + split * args_.split_stride, rows_, args_.sums.leading);
      auto part = Flat::at(input, span());
      if (args_.integers) {  // They are never split.
        convert<float, int32_t, kCount>(kTotal, input, span());
      } else if (split == 0) {
        TMULS(total, part, 1.0f);
      } else {
        TADD(total, total, part);
      }
      stream_.release_input();
      pipe_barrier(PIPE_V);
    }
  }

  // Takes an input that holds a scale for each of `count` lines, side by side.
  PTO_INTERNAL uint32_t take_scales(const ScalesArgs& scales, int64_t line, int count) {
    const int64_t first = scale_index(scales, product_, args_.inner, line);
    const uint32_t input = stream_.next_input();
    if (side_by_side(scales)) {
      Row::load(input, as<float>(scales.array.address) + first, count);
    } else {
      gather_scales(input, scales, first, (scales.first_line + line) % scales.lines, count);
    }
    stream_.await_input();
    return input;
  }

  // The first line is `skipped` into its block. The scalar unit helps, so every pipe stops.
  PTO_INTERNAL static void gather_scales(uint32_t target, const ScalesArgs& scales, int64_t first,
                                         int64_t skipped, int count) {
    ArrayArgs array = scales.array;
    const int blocks = static_cast<int>(divide_up(skipped + count, scales.lines));
    if (blocks == 1) array.strides[3] = 0;
    settle();
    fetch<float>(target, array, first, blocks == 1 ? count : blocks);
    if (blocks == 1) return;
    __ubuf__ float* const values = scalars<float>(target);
    for (int i = count - 1; i > 0; --i) values[i] = values[(skipped + i) / scales.lines];
    settle();
  }

  PTO_INTERNAL void scale_rows() {
    const uint32_t factors = take_scales(args_.a_scales, row_, rows_);
    scale_lines<kEpilogueRows, kEpilogueCols>(kTotal, factors, cols_, rows_);
    stream_.release_input();
  }

  PTO_INTERNAL void scale_columns() {
    auto factors = Row::at(take_scales(args_.b_scales, col_, cols_), cols_);
    for (int row = 0; row < rows_; ++row) {
      auto total = Row::at(kTotal + row * Row::kBytes, cols_);
      TMUL(total, total, factors);
    }
    stream_.release_input();
    pipe_barrier(PIPE_V);
  }

  PTO_INTERNAL void add_bias() {
    if (args_.bias_address) {
      auto bias = Row::at(take_tile<float>(as<float>(args_.bias_address) + col_, 1, 0), cols_);
      for (int row = 0; row < rows_; ++row) {
        auto total = Row::at(kTotal + row * Row::kBytes, cols_);
        TADD(total, total, bias);
      }
      stream_.release_input();
    } else {
      auto total = Flat::at(kTotal, span());
      TADDS(total, total, args_.bias_scalar);
    }
    pipe_barrier(PIPE_V);
  }

  template <class T>
  PTO_INTERNAL void store() {
    constexpr bool kRounds = !std::is_same<T, float>::value;
    const uint32_t output = stream_.next_output(), values = kRounds ? kTotal : output;
    auto total = Flat::at(kTotal, span()), result = Flat::at(values, span());
    GPUKERN_VECTOR(TMULS(result, total, args_.scale));
    if (args_.residual_address) {
      const uint32_t input = take_tile<T>(corner<T>(args_.residual_address, args_.residual), rows_,
                                          args_.residual.leading);
      if constexpr (kRounds) {
        GPUKERN_VECTOR((convert<float, T, kCount>(kAddends, input, span())));
      }
      auto addends = Flat::at(kRounds ? kAddends : input, span());
      GPUKERN_VECTOR(TADD(result, result, addends));
      stream_.release_input();
    }
    if constexpr (kRounds) {
      GPUKERN_VECTOR((convert<T, float, kCount>(output, values, span())));
    }
    stream_.store<Tile<T>, T>(corner<T>(args_.c_address, args_.c), cols_, rows_, args_.c.leading);
  }

  TileStream& stream_;
  const EpilogueArgs& args_;
  int64_t product_, row_, col_;
  int rows_, cols_;
};

// As a kernel of its own, whose cores take the tiles in turn.
PTO_INTERNAL void epilogue(__gm__ uint8_t* sums, const EpilogueArgs& args) {
  const int64_t tiles_m = divide_up(args.m, kEpilogueRows);
  const int64_t tiles_n = divide_up(args.n, kEpilogueCols);
  const int64_t tiles = tiles_m * tiles_n * args.products;
  reset_vector_mask();
  TileStream stream;
  Epilogue epilogue(stream, args);
  stream.open();
  for (int64_t tile = get_block_idx(); tile < tiles; tile += get_block_num()) {
    const int64_t product = tile / (tiles_m * tiles_n);
    const int64_t row = tile / tiles_n % tiles_m * kEpilogueRows;
    const int64_t col = tile % tiles_n * kEpilogueCols;
    const int64_t first = offset_of(args.sums, product, args.inner) + row * args.sums.leading + col;
    epilogue.finish(as<float>(sums) + first, product, row, col,
                    at_most(kEpilogueRows, args.m - row), at_most(kEpilogueCols, args.n - col));
  }
  stream.close();
}

}  // namespace gpukern::ascend
