// c = activation(sums + bias) * scale on the vector cores, where `sums` is the cube's
// result in one or more parts. The cube's own store cannot scale a float result.
#pragma once

#include "ascend/kernels/values.h"

namespace gpukern::ascend {

template <class T>
class Epilogue {
 public:
  PTO_INTERNAL void run(__gm__ float* sums, __gm__ float* bias, __gm__ T* c,
                        const EpilogueArgs& args) {
    const int64_t tiles_m = divide_up(args.m, kEpilogueRows);
    const int64_t tiles_n = divide_up(args.n, kEpilogueCols);
    const int64_t tiles = tiles_m * tiles_n * args.products;
    inputs_.open();
    outputs_.open();
    for (int64_t tile = get_block_idx(); tile < tiles; tile += get_block_num()) {
      const int64_t product = tile / (tiles_m * tiles_n);
      const int64_t row = tile / tiles_n % tiles_m * kEpilogueRows;
      const int64_t col = tile % tiles_n * kEpilogueCols;
      rows_ = at_most(kEpilogueRows, args.m - row);
      cols_ = at_most(kEpilogueCols, args.n - col);

      add_parts(sums + offset_of(args.sums, product, args.inner) + row * args.sums.leading + col,
                args);
      if (args.a_scales.address)
        scale_rows(args.a_scales, first_of(args.a_scales, product, args.inner, row));
      if (args.b_scales.address)
        scale_columns(args.b_scales, first_of(args.b_scales, product, args.inner, col));
      if (args.has_bias_vector) {
        add_bias_vector(bias + col);
      } else {
        auto total = Flat::at(kTotal, span());
        TADDS(total, total, args.bias_scalar);
      }
      pipe_barrier(PIPE_V);

      activate<T, kCount>(kOutputs + outputs_.acquire() * Output::kBytes, kTotal, span(), args.relu,
                          args.scale);
      outputs_.publish();
      Output::store(kOutputs + outputs_.take() * Output::kBytes,
                    c + offset_of(args.c, product, args.inner) + row * args.c.leading + col, cols_,
                    rows_, args.c.leading);
      outputs_.release();
    }
    outputs_.close();
    inputs_.close();
  }

 private:
  static constexpr int kCount = kEpilogueRows * kEpilogueCols;
  using Input = Lines<float, kEpilogueRows, kEpilogueCols>;
  using Output = Lines<T, kEpilogueRows, kEpilogueCols>;
  using Flat = Line<float, kCount>;
  using Row = Line<float, kEpilogueCols>;
  static constexpr uint32_t kScales = kFirstRun, kTotal = kScales + kRunBytes;
  static constexpr uint32_t kInputs = kTotal + Input::kBytes,
                            kOutputs = kInputs + 2 * Input::kBytes;

  // One instruction covers a tile and the gaps between its rows, which are never stored.
  PTO_INTERNAL int span() const { return (rows_ - 1) * kEpilogueCols + cols_; }

  // Always in the same order, so that the bits repeat.
  PTO_INTERNAL void add_parts(__gm__ float* first, const EpilogueArgs& args) {
    auto total = Flat::at(kTotal, span());
    for (int64_t split = 0; split < args.splits; ++split) {
      Input::load(kInputs + inputs_.acquire() * Input::kBytes, first + split * args.split_stride,
                  cols_, rows_, args.sums.leading);
      inputs_.publish();
      const uint32_t address = kInputs + inputs_.take() * Input::kBytes;
      auto part = Flat::at(address, span());
      if (args.integers) {  // They are never split.
        auto integers = Line<int32_t, kCount>::at(address, span());
        TCVT(total, integers, RoundMode::CAST_RINT);
      } else if (split == 0) {
        TMULS(total, part, 1.0f);
      } else {
        TADD(total, total, part);
      }
      inputs_.release();
      pipe_barrier(PIPE_V);
    }
  }

  PTO_INTERNAL static int64_t first_of(const ArrayArgs& scales, int64_t product, int64_t inner,
                                       int64_t line) {
    return offset_of({0, scales.strides[0], scales.strides[1]}, product, inner) +
           line * scales.strides[3];
  }

  PTO_INTERNAL void scale_rows(const ArrayArgs& scales, int64_t first) {
    fetch<float>(kScales, scales, first, rows_);
    float factors[kEpilogueRows];
    __ubuf__ float* const fetched = scalars<float>(kScales);
    for (int row = 0; row < rows_; ++row) factors[row] = fetched[row];
    settle();
    for (int row = 0; row < rows_; ++row) {
      auto total = Row::at(kTotal + row * Row::kBytes, cols_);
      TMULS(total, total, factors[row]);
    }
    settle();
  }

  PTO_INTERNAL void scale_columns(const ArrayArgs& scales, int64_t first) {
    fetch<float>(kScales, scales, first, cols_);
    auto factors = Row::at(kScales, cols_);
    for (int row = 0; row < rows_; ++row) {
      auto total = Row::at(kTotal + row * Row::kBytes, cols_);
      TMUL(total, total, factors);
    }
    settle();
  }

  PTO_INTERNAL void add_bias_vector(__gm__ float* bias) {
    Row::load(kInputs + inputs_.acquire() * Input::kBytes, bias, cols_);
    inputs_.publish();
    auto values = Row::at(kInputs + inputs_.take() * Input::kBytes, cols_);
    for (int row = 0; row < rows_; ++row) {
      auto total = Row::at(kTotal + row * Row::kBytes, cols_);
      TADD(total, total, values);
    }
    inputs_.release();
  }

  Ring<PIPE_MTE2, PIPE_V> inputs_;
  Ring<PIPE_V, PIPE_MTE3> outputs_;
  int rows_, cols_;
};

template <class T>
PTO_INTERNAL void epilogue(__gm__ uint8_t* sums, __gm__ uint8_t* bias, __gm__ uint8_t* c,
                           const EpilogueArgs& args) {
  reset_vector_mask();
  Epilogue<T> kernel;
  kernel.run(as<float>(sums), as<float>(bias), as<T>(c), args);
}

}  // namespace gpukern::ascend
