// y = max(x + bias, 0) * scale on the vector cores, which take tiles in turn.
#pragma once

#include "ascend/kernels/vector_tiles.h"

namespace gpukern::ascend {

template <class T, int TileBytes>
struct AddReluMul {
  static constexpr int kCount = TileBytes / sizeof(T);
  static constexpr bool kWidens = !std::is_same<T, float>::value;
  // 16-bit types are computed in a float32 tile at the start of the buffer.
  static constexpr uint32_t kWideBytes = kWidens ? kCount * sizeof(float) : 0;
  // As many pairs of an input and an output tile as the buffer has room for.
  static constexpr int kMostSlots = (kUnifiedBufferBytes - kWideBytes) / (2 * TileBytes);
  using Elements = Line<T, kCount>;

  PTO_INTERNAL static void compute(uint32_t out, uint32_t in, int count,
                                   const AddReluMulArgs& args) {
    const uint32_t wide = kWidens ? 0 : out;
    auto sums = Line<float, kCount>::at(wide, count);
    if constexpr (kWidens) {
      GPUKERN_VECTOR((convert<float, T, kCount>(wide, in, count)));
      TADDS(sums, sums, args.bias);
    } else {
      auto x = Elements::at(in, count);
      TADDS(sums, x, args.bias);
    }
    pipe_barrier(PIPE_V);
    GPUKERN_VECTOR(TMAXS(sums, sums, 0.0f));  // The maximum keeps NaN.
    GPUKERN_VECTOR(TMULS(sums, sums, args.scale));
    if constexpr (kWidens) {  // This waits too, since the next tile reuses `sums`.
      GPUKERN_VECTOR((convert<T, float, kCount>(out, wide, count)));
    }
  }

  // One tile, in place: each pipe waits for the one before it.
  PTO_INTERNAL static void in_turn(__gm__ T* x, __gm__ T* y, const AddReluMulArgs& args) {
    for (int64_t tile = get_block_idx(); tile * kCount < args.count; tile += get_block_num()) {
      const int count = at_most(kCount, args.count - tile * kCount);
      Elements::load(kWideBytes, x + tile * kCount, count);
      hand_over<PIPE_MTE2, PIPE_V>();
      compute(kWideBytes, kWideBytes, count, args);
      hand_over<PIPE_V, PIPE_MTE3>();
      Elements::store(kWideBytes, y + tile * kCount, count);
      hand_over<PIPE_MTE3, PIPE_MTE2>();
    }
  }

  // The next tile loads and the last one is stored while this one is computed.
  template <int Slots>
  PTO_INTERNAL static void overlapped(__gm__ T* x, __gm__ T* y, const AddReluMulArgs& args) {
    static_assert(Slots >= 2 && Slots <= kMostSlots);
    Ring<PIPE_MTE2, PIPE_V, Slots> inputs;
    Ring<PIPE_V, PIPE_MTE3, Slots> outputs;
    constexpr uint32_t kInputs = kWideBytes, kOutputs = kInputs + Slots * TileBytes;
    inputs.open();
    outputs.open();
    for (int64_t tile = get_block_idx(); tile * kCount < args.count; tile += get_block_num()) {
      const int count = at_most(kCount, args.count - tile * kCount);
      Elements::load(kInputs + inputs.acquire() * TileBytes, x + tile * kCount, count);
      inputs.publish();

      const uint32_t in = kInputs + inputs.take() * TileBytes;
      compute(kOutputs + outputs.acquire() * TileBytes, in, count, args);
      inputs.release();
      outputs.publish();

      Elements::store(kOutputs + outputs.take() * TileBytes, y + tile * kCount, count);
      outputs.release();
    }
    outputs.close();
    inputs.close();
  }
};

template <class T>
PTO_INTERNAL void add_relu_mul(__gm__ uint8_t* x, __gm__ uint8_t* y, const AddReluMulArgs& args) {
  using Small = AddReluMul<T, kSmallTileBytes>;
  using Large = AddReluMul<T, kLargeTileBytes>;
  reset_vector_mask();
  if (args.variant == Streaming::basic) {
    Small::in_turn(as<T>(x), as<T>(y), args);
  } else if (args.variant == Streaming::double_buffer) {
    Small::template overlapped<2>(as<T>(x), as<T>(y), args);
  } else {
    Large::template overlapped<Large::kMostSlots>(as<T>(x), as<T>(y), args);
  }
}

}  // namespace gpukern::ascend
