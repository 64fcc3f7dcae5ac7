// For shaders that learn an array's type only when they run. They compute in Value: float, or with
// WHOLE a 64-bit integer.

#if WHOLE
typedef long Value;
typedef ulong Wrapping;
INLINE bool is_nan(Value) { return false; }
#else
typedef float Value;
typedef float Wrapping;
INLINE bool is_nan(Value x) { return x != x; }
#endif

// Both keep NaN.
INLINE Value least_of(Value x, Value y) { return x < y || is_nan(x) ? x : y; }
INLINE Value greatest_of(Value x, Value y) { return x > y || is_nan(x) ? x : y; }

INLINE int whole_of_bits(uint dtype, uint bits) {
  return dtype == TYPE_int8 ? int((bits & 255u) ^ 128u) - 128 : int((bits & 15u) ^ 8u) - 8;
}

// e5m2 is the upper byte of a half. e4m3 has no infinity, and its NaN is all ones.
INLINE float float_of_bits(uint dtype, uint bits) {
  if (dtype == TYPE_int8 || dtype == TYPE_int4) return float(whole_of_bits(dtype, bits));
  if (dtype == TYPE_float8_e5m2) return float(as_type<half>(ushort(bits << 8)));
  // Apple's GPUs may flush a subnormal half that is not simply converted.
  const uint magnitude = bits & 127u;
  const float value = magnitude == 127u ? as_type<float>(0x7fc00000u)
                      : magnitude < 8u  ? float(magnitude) / 512.0f
                                        : as_type<float>((magnitude << 20) + (120u << 23));
  return (bits & 128u) != 0u ? -value : value;
}

// To nearest, with ties to even.
INLINE uchar float8_of(uint dtype, float value) {
  const bool is_e5m2 = dtype == TYPE_float8_e5m2;
  const int fraction_bits = is_e5m2 ? 2 : 3, bias = is_e5m2 ? 15 : 7;
  const uint sign = as_type<uint>(value) >> 24 & 128u,
             magnitude = as_type<uint>(value) & 0x7fffffffu;
  const int too_small_by = 128 - bias - int(magnitude >> 23);  // binades
  if (magnitude > 0x7f800000u) return uchar(sign | 127u);
  if (too_small_by > fraction_bits + 1) return uchar(sign);
  const uint exact = too_small_by <= 0 ? magnitude - (uint(127 - bias) << 23)
                                       : (magnitude & 0x7fffffu) | 0x800000u;
  const int dropped = 23 - fraction_bits + (too_small_by <= 0 ? 0 : too_small_by);
  const uint code = (exact + (1u << (dropped - 1)) - 1u + (exact >> dropped & 1u)) >> dropped;
  return uchar(sign | min(code, is_e5m2 ? 124u : 127u));
}

INLINE Value read_as(uint dtype, const device uchar* data, Offset at) {
  switch (dtype) {
#if !WHOLE
    case TYPE_float32:
      return reinterpret_cast<const device float*>(data)[at];
    case TYPE_float16:
      return widen(reinterpret_cast<const device half*>(data)[at]);
    case TYPE_bfloat16:
      return widen(reinterpret_cast<const device ushort*>(data)[at]);
    case TYPE_float8_e4m3fn:
    case TYPE_float8_e5m2:
      return float_of_bits(dtype, data[at]);
#endif
    case TYPE_int8:
    case TYPE_int4:
      return Value(whole_of_bits(dtype, data[at]));
    case TYPE_int32:
      return Value(reinterpret_cast<const device int*>(data)[at]);
    case TYPE_int64:
#if HAS_INT64
      return Value(reinterpret_cast<const device long*>(data)[at]);
#else
    {
      const int low = reinterpret_cast<const device int*>(data)[2 * at];
      const int high = reinterpret_cast<const device int*>(data)[2 * at + 1];
      return (float(high) + float(low < 0)) * 4294967296.0f + float(low);
    }
#endif
    default:
      return Value(data[at] != 0);
  }
}

INLINE void write_as(uint dtype, device uchar* data, Offset at, Value value) {
  switch (dtype) {
#if !WHOLE
    case TYPE_float32:
      reinterpret_cast<device float*>(data)[at] = value;
      break;
    case TYPE_float16:
      reinterpret_cast<device half*>(data)[at] = narrow<half>(value);
      break;
    case TYPE_bfloat16:
      reinterpret_cast<device ushort*>(data)[at] = narrow<ushort>(value);
      break;
    case TYPE_float8_e4m3fn:
    case TYPE_float8_e5m2:
      data[at] = float8_of(dtype, value);
      break;
#endif
    case TYPE_int8:
    case TYPE_int4:
      data[at] = uchar(int(value) & (dtype == TYPE_int8 ? 255 : 15));
      break;
    case TYPE_int32:
      reinterpret_cast<device int*>(data)[at] = int(value);
      break;
    case TYPE_int64:
#if HAS_INT64
      reinterpret_cast<device long*>(data)[at] = long(value);
      break;
#else
    {
      const uint high = uint(fabs(value) / 4294967296.0f);
      const uint low = uint(fabs(value) - float(high) * 4294967296.0f);
      reinterpret_cast<device uint*>(data)[2 * at] = value < 0.0f ? 0u - low : low;
      reinterpret_cast<device uint*>(data)[2 * at + 1] =
          value < 0.0f ? ~high + uint(low == 0u) : high;
      break;
    }
#endif
    default:
      data[at] = uchar(value != Value(0));
  }
}
