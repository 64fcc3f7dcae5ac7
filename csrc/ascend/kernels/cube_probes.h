// The cube alone, for `check` and `bench`.
#pragma once

#include "ascend/kernels/cube_tiles.h"
#include "ascend/kernels/pipeline.h"

namespace gpukern::ascend {

// Dense operands of one multiply, which are at `Address` in each buffer on their way.
template <class T, int Side, int Depth, uint32_t Address = 0>
struct Operands {
  static constexpr int kRoom = Depth < kFractal ? kFractal : Depth;  // as `place_slice` pads it
  static constexpr uint32_t kAddressOfB = Address + Side * kRoom * sizeof(T);
  using PanelB = Panel<T, kRoom, Side, sizeof(T) == 1>;
  using SliceA = Left<T, Side, kRoom>;
  using SliceB = Right<T, kRoom, Side>;

  PTO_INTERNAL void load(__gm__ uint8_t* global_a, __gm__ uint8_t* global_b) {
    Panel<T, Side, kRoom>::load(Address, as<T>(global_a), Side, Depth, Depth);
    PanelB::load(kAddressOfB, as<T>(global_b), Depth, Side, sizeof(T) == 1 ? Depth : Side);
  }

  PTO_INTERNAL void extract() {
    Panel<T, Side, kRoom>::extract(a, Address, 0, 0);
    PanelB::extract(b, kAddressOfB, 0, 0);
  }

  PTO_INTERNAL Operands()
      : a(place_slice<SliceA>(Address, Side, Depth)),
        b(place_slice<SliceB>(Address, Depth, Side)) {}

  SliceA a;
  SliceB b;
};

template <int Side, class Sum>
PTO_INTERNAL void store_square(__gm__ uint8_t* target, Sums<Side, Side, Sum>& sums) {
  hand_over<PIPE_M, PIPE_FIX>();
  auto global = Global<Sum>::matrix(as<Sum>(target), Side, Side, Side);
  TSTORE(global, sums);
}

// d += a @ b in one instruction, on one fractal of each. Only a multiply can write to L0C, so d
// gets there as identity @ d.
template <class T>
PTO_INTERNAL void probe(__gm__ uint8_t* a, __gm__ uint8_t* b, __gm__ uint8_t* d,
                        __gm__ uint8_t* identity) {
  reset_extraction();
  Operands<float, kFractal, kFractal> start;
  Operands<T, kFractal, 32 / sizeof(T), 2 * kFractal * kFractal * sizeof(float)> product;
  start.load(identity, d);
  product.load(a, b);
  hand_over<PIPE_MTE2, PIPE_MTE1>();
  start.extract();
  product.extract();
  hand_over<PIPE_MTE1, PIPE_M>();
  auto sums = place<Sums<kFractal, kFractal>>(0, kFractal, kFractal);
  TMATMUL(sums, start.a, start.b);
  pipe_barrier(PIPE_M);
  TMATMUL_ACC(sums, sums, product.a, product.b);
  store_square<kFractal, float>(d, sums);
}

template <class T>
PTO_INTERNAL void cube_peak(__gm__ uint8_t* outputs, int64_t iterations) {
  reset_extraction();
  __gm__ uint8_t* own = outputs + get_block_idx() * (kCubePeakSide * kCubePeakSide * sizeof(float));
  Operands<T, kCubePeakSide, kSliceDepthBytes / sizeof(T)> ones;
  ones.load(own, own);
  hand_over<PIPE_MTE2, PIPE_MTE1>();
  ones.extract();
  hand_over<PIPE_MTE1, PIPE_M>();
  auto sums = place<Sums<kCubePeakSide, kCubePeakSide, SumOf<T>>>(0, kCubePeakSide, kCubePeakSide);
  TMATMUL(sums, ones.a, ones.b);
  for (int64_t i = 1; i < iterations; ++i) TMATMUL_ACC(sums, sums, ones.a, ones.b);
  store_square<kCubePeakSide, SumOf<T>>(own, sums);
}

}  // namespace gpukern::ascend
