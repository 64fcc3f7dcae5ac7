// The bits of the 8-bit and 4-bit types, in integer arithmetic that any compiler's device code can
// call.
#pragma once

#include <cstdint>

#ifndef GPUKERN_ANYWHERE  // for a compiler whose constexpr functions are the host's alone
#define GPUKERN_ANYWHERE constexpr
#endif

namespace gpukern {

GPUKERN_ANYWHERE int int4_in_low_bits(uint32_t bits) { return int((bits & 15) ^ 8) - 8; }

// e5m2 is the upper byte of a float16. e4m3 has no infinity, and its NaN is all ones.
template <int kExponentBits>
struct Float8 {
  static constexpr uint32_t kFractionBits = 7 - kExponentBits;
  static constexpr uint32_t kBias = (1 << (kExponentBits - 1)) - 1;
  static constexpr uint32_t kNaN = 0x7f, kOverflow = kExponentBits == 5 ? 0x7c : kNaN;
  static constexpr float kHalfFactor = 1 << (15 - kBias);

  // The float16 that, times kHalfFactor, is the value.
  static GPUKERN_ANYWHERE uint16_t as_half(uint32_t bits) {
    const uint32_t magnitude = bits & 0x7f;
    return uint16_t((bits & 0x80) << 8 |
                    (magnitude == kNaN ? 0x7e00 : magnitude << (10 - kFractionBits)));
  }

  // Rounds a float32 to nearest even.
  static GPUKERN_ANYWHERE uint8_t from_float(uint32_t bits) {
    const uint32_t sign = bits >> 24 & 0x80, magnitude = bits & 0x7fffffff;
    if (magnitude > 0x7f800000) return uint8_t(sign | kNaN);
    const int32_t too_small_by = int32_t(128 - kBias) - int32_t(magnitude >> 23);  // binades
    if (too_small_by > int32_t(kFractionBits) + 1) return uint8_t(sign);
    const bool normal = too_small_by <= 0;
    const uint32_t exact =
        normal ? magnitude - ((127 - kBias) << 23) : (magnitude & 0x7fffff) | 0x800000;
    const uint32_t dropped = 23 - kFractionBits + (normal ? 0 : too_small_by);
    const uint32_t code = (exact + (1u << (dropped - 1)) - 1 + (exact >> dropped & 1)) >> dropped;
    return uint8_t(sign | (code < kOverflow ? code : kOverflow));
  }
};

}  // namespace gpukern
