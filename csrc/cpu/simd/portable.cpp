// Whatever the compiler makes of 16-byte vectors on the baseline processor: SSE2 on x86-64.
#include "cpu/simd/groups.h"
#include "cpu/simd/loops.h"

namespace gpukern::cpu {
namespace {

struct Portable : CachedStores, PartsByLanes {
  static constexpr int kVectorBytes = 16;
  // With no fused instruction, each product needs one of the 16 registers too.
  static constexpr int kTileRows = 4, kTileVectors = 2;

  template <class Value>
  static GPUKERN_INLINE Value multiply_add(Value x, Value y, Value z) {
    return x * y + z;
  }

  template <class Value>
  static GPUKERN_INLINE Value sqrt(Value x) {
    for (size_t lane = 0; lane < sizeof x / sizeof x[0]; ++lane) x[lane] = std::sqrt(x[lane]);
    return x;
  }

  static GPUKERN_INLINE Vector<float, 4> widen_f16(Vector<uint16_t, 4> x) {
    return Vector<float, 4>{f16_to_float(x[0]), f16_to_float(x[1]), f16_to_float(x[2]),
                            f16_to_float(x[3])};
  }
  static GPUKERN_INLINE Vector<uint16_t, 4> narrow_f16(Vector<float, 4> x) {
    return Vector<uint16_t, 4>{float_to_f16(x[0]), float_to_f16(x[1]), float_to_f16(x[2]),
                               float_to_f16(x[3])};
  }
};

struct PortableInt8 : ByHalves<16> {
  static GPUKERN_INLINE Words dot(Words sums, Halves a, Halves b) {
    using Ints = Vector<int32_t, 4>;
    const auto add_pairs = [](Shorts x) {
      return Words((Ints(Words(x) << 16) >> 16) + (Ints(x) >> 16));
    };
    return sums + add_pairs(a.even * b.even) + add_pairs(a.odd * b.odd);
  }
};

}  // namespace

constexpr GroupUnit kPortableInt8 = {"portable_int8", DType::i8, 20e9,
                                     multiply_groups<PortableInt8>};
constexpr InstructionSet kPortable = {"portable", "multiply, add", loops_of<Portable, float>(),
                                      loops_of<Portable, double>()};

}  // namespace gpukern::cpu
