// A matrix unit adds a 16 x 16 product to sums that are spread over a wave's registers. All of the
// wave's lanes must issue the instruction together. Each family is a struct with:
//
//   kWave     the lanes in a wave
//   kRuns     how many lanes share a line, which is row `line_of(lane)` of a or that column of b.
//             Each has one run of neighbouring depths.
//   place_of  where element i of a lane's sums lies in the result
//   multiply  the instruction, for each type that the card has one for
#pragma once

#include "hip/kernels/vendor.h"

namespace gpukern::hip {

using simt::Tag;

using Half4 = _Float16 __attribute__((vector_size(8)));
using Half8 = _Float16 __attribute__((vector_size(16)));
using Half16 = _Float16 __attribute__((vector_size(32)));
using Short4 = short __attribute__((vector_size(8)));
using Short8 = short __attribute__((vector_size(16)));
using Short16 = short __attribute__((vector_size(32)));
using Int2 = int __attribute__((vector_size(8)));
using Int4 = int __attribute__((vector_size(16)));
using Int8 = int __attribute__((vector_size(32)));
using Single2 = float __attribute__((vector_size(8)));
using Single4 = float __attribute__((vector_size(16)));
using Single8 = float __attribute__((vector_size(32)));
using Double4 = double __attribute__((vector_size(32)));

enum class E4M3 : uint8_t {};

struct Place {
  int row, col;
};

constexpr int line_of(int lane) { return lane % kSide; }
constexpr int group_of(int lane) { return lane / kSide; }

// What a family has unless it says otherwise.
struct Family {
  static constexpr int kChiplets = 1;         // each with an L2 of its own
  static constexpr bool kLoadsToLds = false;  // 16 bytes a lane, through no register
  static constexpr int kMostThreads = 256;
};

// One lane's share of an operand and of the result, read off the instruction's signature.
template <class OperandType, class SumsType>
struct Registers {
  using Operand = OperandType;
  using Sums = SumsType;
};
template <class T, class Operand, class Sums>
Registers<Operand, Sums> registers_of(Sums (*)(Tag<T>, Operand, Operand, Sums));

// A family's instruction for one type.
template <class Of, class T, class = void>
struct Unit {
  static constexpr int kDepth = 0;  // It has none.
};

template <class Of, class T>
struct Unit<Of, T, std::void_t<decltype(registers_of<T>(&Of::multiply))>> : Of {
  using Element = T;
  using Operand = typename decltype(registers_of<T>(&Of::multiply))::Operand;
  using Sums = typename decltype(registers_of<T>(&Of::multiply))::Sums;
  using Sum = std::decay_t<decltype(Sums{}[0])>;
  static constexpr int kRunLength = sizeof(Operand) / sizeof(T), kDepth = Of::kRuns * kRunLength;
  static constexpr int kSumsPerLane = sizeof(Sums) / sizeof(Sum);

  static constexpr int run_of(int lane) { return group_of(lane) % Of::kRuns; }
  static constexpr Place place_of(int lane, int i) { return Of::template place_of<T>(lane, i); }
  static __device__ __forceinline__ Sums multiply(Operand a, Operand b, Sums c) {
    return Of::multiply(Tag<T>{}, a, b, c);
  }
};

}  // namespace gpukern::hip
