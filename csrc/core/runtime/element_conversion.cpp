#include "core/runtime/element_conversion.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include "core/contract/errors.h"
#include "core/contract/half.h"

namespace gpukern {
namespace {

struct F16 {
  uint16_t bits;
  F16() = default;
  explicit F16(float value) : bits(float_to_f16(value)) {}
  operator float() const { return f16_to_float(bits); }
};

struct BF16 {
  uint16_t bits;
  BF16() = default;
  explicit BF16(float value) : bits(float_to_bf16(value)) {}
  operator float() const { return bf16_to_float(bits); }
};

template <int kExponentBits>
struct F8 {
  uint8_t bits;
  F8() = default;
  explicit F8(float value) : bits(Float8<kExponentBits>::from_float(bit_cast<uint32_t>(value))) {}
  operator float() const { return float8_to_float<kExponentBits>(bits); }
};

struct I4 {
  uint8_t bits;
  I4() = default;
  explicit I4(int64_t value) : bits(value & 15) {}
  operator int() const { return int4_in_low_bits(bits); }
};

template <class T>
void reverse_bytes(T& value) {
  auto* bytes = reinterpret_cast<unsigned char*>(&value);
  std::reverse(bytes, bytes + sizeof value);
}

// NumPy lets any byte but 0 mean true.
struct Bool {
  uint8_t bits;
  Bool() = default;
  explicit Bool(bool value) : bits(value) {}
  operator bool() const { return bits != 0; }
};

template <class Visitor>
void visit_float(DType dtype, Visitor visitor) {
  switch (dtype) {
    case DType::f16:
      return visitor(F16{});
    case DType::bf16:
      return visitor(BF16{});
    case DType::f32:
      return visitor(float{});
    case DType::f64:
      return visitor(double{});
    case DType::e4m3:
      return visitor(F8<4>{});
    case DType::e5m2:
      return visitor(F8<5>{});
    default:
      throw TypeError(std::string(name_of(dtype)) + " is not a float type");
  }
}

template <class Visitor>
void visit_integer(DType dtype, Visitor visitor) {
  const bool is_signed = info_of(dtype).kind == TypeKind::signed_int;
  switch (info_of(dtype).bits) {
    case 8:
      if (dtype == DType::boolean) return visitor(Bool{});
      if (dtype == DType::i4) return visitor(I4{});
      return is_signed ? visitor(int8_t{}) : visitor(uint8_t{});
    case 16:
      return is_signed ? visitor(int16_t{}) : visitor(uint16_t{});
    case 32:
      return is_signed ? visitor(int32_t{}) : visitor(uint32_t{});
    case 64:
      return is_signed ? visitor(int64_t{}) : visitor(uint64_t{});
    default:
      throw TypeError(std::string("the host cannot convert ") + name_of(dtype));
  }
}

template <class To, class From>
To cast(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<To, Bool>) {
    return Bool(value != 0);
  } else if constexpr (std::is_same_v<To, I4> || std::is_same_v<To, int8_t>) {
    return To(cast<int32_t>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    constexpr To kLeast = std::numeric_limits<To>::min();  // NumPy's value where it is out of range
    return value > From(kLeast) && value < -From(kLeast) ? static_cast<To>(value) : kLeast;
  } else if constexpr (std::is_same_v<To, double> || std::is_integral_v<To>) {
    return static_cast<To>(value);
  } else if constexpr (std::is_same_v<From, double> &&
                       (std::is_same_v<To, F16> || sizeof(To) == 1)) {
    return To(float_to_round_again(value));
  } else {
    return To(static_cast<float>(value));
  }
}

}  // namespace

void convert_run(void* target, Element target_element, int64_t target_stride, const void* source,
                 Element source_element, int64_t source_stride, int64_t count) {
  if (target_element == source_element && target_stride == target_element.bytes &&
      source_stride == target_stride) {
    std::memcpy(target, source, static_cast<size_t>(count * target_stride));
    return;
  }
  const auto convert = [=](auto to, auto from) {
    for (int64_t i = 0; i < count; ++i) {
      decltype(from) loaded;
      std::memcpy(&loaded, static_cast<const char*>(source) + i * source_stride, sizeof loaded);
      if (source_element.swapped) reverse_bytes(loaded);
      auto stored = cast<decltype(to)>(loaded);
      if (target_element.swapped) reverse_bytes(stored);
      std::memcpy(static_cast<char*>(target) + i * target_stride, &stored, sizeof stored);
    }
  };
  const DType to = target_element.dtype, from = source_element.dtype;
  if (is_complex(to)) {
    const Element part(part_of(to), target_element.swapped);
    const Element given =
        is_complex(from) ? Element(part_of(from), source_element.swapped) : source_element;
    convert_run(target, part, target_stride, source, given, source_stride, count);
    void* const imaginary = static_cast<char*>(target) + part.bytes;
    if (const float zero = 0; !is_complex(from))
      return convert_run(imaginary, part, target_stride, &zero, DType::f32, 0, count);
    return convert_run(imaginary, part, target_stride,
                       static_cast<const char*>(source) + given.bytes, given, source_stride, count);
  }
  if (!is_integer(to)) {
    return visit_float(to, [&](auto wanted) {
      const auto convert_from = [&](auto given) { convert(wanted, given); };
      is_integer(from) ? visit_integer(from, convert_from) : visit_float(from, convert_from);
    });
  }
  if (to == from) return visit_integer(from, [&](auto given) { convert(given, given); });
  if (to == DType::i8 && from == DType::i4) return convert(int8_t{}, I4{});
  if (to == DType::i64 && is_integer(from)) {
    return visit_integer(from, [&](auto given) { convert(int64_t{}, given); });
  }
  if (!info_of(to).on_devices || from != accumulator_of(from)) {
    throw TypeError(std::string("the host cannot convert ") + name_of(from) + " to " + name_of(to));
  }
  const auto convert_to = [&](auto wanted) {
    from == DType::f32   ? convert(wanted, float{})
    : from == DType::f64 ? convert(wanted, double{})
                         : convert(wanted, int64_t{});
  };
  to == DType::boolean ? convert_to(Bool{})
  : to == DType::i4    ? convert_to(I4{})
  : to == DType::i8    ? convert_to(int8_t{})
  : to == DType::i32   ? convert_to(int32_t{})
                       : convert_to(int64_t{});
}

}  // namespace gpukern
