// The one table of types. Every size, name and conversion, in C++ and in Python, reads it.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace gpukern {

// A type's value is its index in `kTypes`, and its code in Python.
// clang-format off
enum class DType : uint8_t {
  f16, bf16, f32, f64, boolean, i32, i64, i8, i4, e4m3, e5m2, c64, c128, i16, u8, u16, u32, u64
};
// clang-format on

// The values are DLPack's type codes.
enum class TypeKind : uint8_t {
  signed_int = 0,
  unsigned_int = 1,
  ieee_float = 2,
  brain_float = 4,
  complex = 5,
  boolean = 6,
  float8_e4m3 = 10,
  float8_e5m2 = 12,
  padded_int = 255,  // in the low bits of its byte, which DLPack cannot describe
};

struct TypeInfo {
  const char* name;  // NumPy's
  TypeKind kind;
  int bits;           // that an element takes in an array
  DType accumulator;  // what kernels compute in
  bool on_devices;    // or else it is converted on its way there
};

inline constexpr TypeInfo kTypes[] = {
    {"float16", TypeKind::ieee_float, 16, DType::f32, true},
    {"bfloat16", TypeKind::brain_float, 16, DType::f32, true},
    {"float32", TypeKind::ieee_float, 32, DType::f32, true},
    {"float64", TypeKind::ieee_float, 64, DType::f64, true},
    {"bool", TypeKind::boolean, 8, DType::i64, true},
    {"int32", TypeKind::signed_int, 32, DType::i64, true},
    {"int64", TypeKind::signed_int, 64, DType::i64, true},
    {"int8", TypeKind::signed_int, 8, DType::i64, true},
    {"int4", TypeKind::padded_int, 8, DType::i64, true},
    {"float8_e4m3fn", TypeKind::float8_e4m3, 8, DType::f32, true},
    {"float8_e5m2", TypeKind::float8_e5m2, 8, DType::f32, true},
    {"complex64", TypeKind::complex, 64, DType::c64, true},
    {"complex128", TypeKind::complex, 128, DType::c128, true},
    {"int16", TypeKind::signed_int, 16, DType::i64, false},
    {"uint8", TypeKind::unsigned_int, 8, DType::i64, false},
    {"uint16", TypeKind::unsigned_int, 16, DType::i64, false},
    {"uint32", TypeKind::unsigned_int, 32, DType::i64, false},
    {"uint64", TypeKind::unsigned_int, 64, DType::i64, false},
};
inline constexpr int kTypeCount = sizeof kTypes / sizeof *kTypes;

// The table is in the host's memory, so device code may call these only in constant expressions.
constexpr int index_of(DType type) { return static_cast<int>(type); }
constexpr const TypeInfo& info_of(DType type) { return kTypes[index_of(type)]; }
constexpr const char* name_of(DType type) { return info_of(type).name; }
constexpr int size_of(DType type) { return info_of(type).bits / 8; }
constexpr DType accumulator_of(DType type) { return info_of(type).accumulator; }
constexpr bool is_complex(DType type) { return info_of(type).kind == TypeKind::complex; }
constexpr DType part_of(DType complex) { return complex == DType::c64 ? DType::f32 : DType::f64; }
constexpr bool is_integer(DType type) { return accumulator_of(type) == DType::i64; }  // or bool
// Of 16 bits or more, which every operation takes.
constexpr bool is_float(DType type) {
  return info_of(type).kind == TypeKind::ieee_float || info_of(type).kind == TypeKind::brain_float;
}

// A set of the values of an enumeration that has at most 32.
template <class Enum>
class SetOf {
 public:
  constexpr SetOf() = default;
  constexpr SetOf(std::initializer_list<Enum> members) {
    for (Enum member : members) insert(member);
  }
  constexpr void insert(Enum member) { bits_ |= 1u << static_cast<int>(member); }
  constexpr void insert_all(SetOf others) { bits_ |= others.bits_; }
  constexpr bool contains(Enum member) const { return bits_ >> static_cast<int>(member) & 1; }
  constexpr SetOf with(SetOf others) const { return others.insert_all(*this), others; }
  constexpr SetOf with(Enum member) const { return with(SetOf{member}); }

 private:
  uint32_t bits_ = 0;
};

using DTypeSet = SetOf<DType>;

inline constexpr DTypeSet kHalfTypes = {DType::f16, DType::bf16};
inline constexpr DTypeSet kFloatTypes = {DType::f16, DType::bf16, DType::f32, DType::f64};
inline constexpr DTypeSet kFloat8Types = {DType::e4m3, DType::e5m2};
// Those that only products compute on. Other kernels just read and write them.
inline constexpr DTypeSet kNarrowTypes = {DType::i8, DType::i4, DType::e4m3, DType::e5m2};
constexpr bool is_narrow(DType type) { return kNarrowTypes.contains(type); }

// How one element is stored. Foreign byte order is put right as it is read, so that no whole copy
// of such an array is ever made on the host.
struct Element {
  DType dtype = DType::f32;
  uint8_t bytes = 4;
  bool swapped = false;

  constexpr Element() = default;
  constexpr Element(DType dtype, bool swapped = false)  // Implicit: every DType is an Element.
      : dtype(dtype), bytes(static_cast<uint8_t>(size_of(dtype))), swapped(swapped) {}

  friend constexpr bool operator==(Element x, Element y) {
    return x.dtype == y.dtype && x.swapped == y.swapped;
  }
  friend constexpr bool operator!=(Element x, Element y) { return !(x == y); }
};

}  // namespace gpukern
