// Portable host conversions for the 16-bit floats. Narrowing rounds to nearest even, overflows to
// infinity and keeps NaN, whatever the floating-point mode.
#pragma once

#include <cstdint>
#include <cstring>

#include "core/contract/narrow_types.h"

namespace gpukern {

template <class To, class From>
inline To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// Rounds to odd: an inexact result has its lowest bit set, so a second rounding sees no false tie.
inline float float_to_round_again(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || value != value) return nearest;
  const bool grew = value > 0 ? nearest > value : nearest < value;
  return bit_cast<float>((bit_cast<uint32_t>(nearest) - grew) | 1);
}

inline float bf16_to_float(uint16_t bits) { return bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t float_to_bf16(float value) {
  const auto bits = bit_cast<uint32_t>(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return static_cast<uint16_t>(bits >> 16 | 0x40);
  return static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

inline float f16_to_float(uint16_t bits) {
  const uint32_t sign = uint32_t{bits & 0x8000u} << 16;
  const uint32_t magnitude = bits & 0x7fffu;
  if (magnitude >= 0x7c00) return bit_cast<float>(sign | 0x7f800000 | magnitude << 13);
  if (magnitude >= 0x0400) return bit_cast<float>(sign | ((magnitude << 13) + (112u << 23)));
  return bit_cast<float>(sign | bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f));
}

template <int kExponentBits>
float float8_to_float(uint8_t bits) {
  return f16_to_float(Float8<kExponentBits>::as_half(bits)) * Float8<kExponentBits>::kHalfFactor;
}

inline uint16_t float_to_f16(float value) {
  const auto bits = bit_cast<uint32_t>(value);
  const uint32_t sign = bits >> 16 & 0x8000;
  const uint32_t magnitude = bits & 0x7fffffff;
  if (magnitude > 0x7f800000) return static_cast<uint16_t>(sign | 0x7e00);
  if (magnitude >= 0x47800000) return static_cast<uint16_t>(sign | 0x7c00);  // 2^16 and up
  if (magnitude < 0x33000000) return static_cast<uint16_t>(sign);            // under 2^-25
  const bool normal = magnitude >= 0x38800000;                               // 2^-14 and up
  const uint32_t exact = normal ? magnitude - (112u << 23) : (magnitude & 0x7fffff) | 0x800000;
  const uint32_t dropped = normal ? 13 : 126 - (magnitude >> 23);
  const uint32_t rounding = (1u << (dropped - 1)) - 1 + (exact >> dropped & 1);
  return static_cast<uint16_t>(sign | (exact + rounding) >> dropped);
}

}  // namespace gpukern
