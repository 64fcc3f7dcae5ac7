// The stored type, ELEMENT, and its conversions to and from float. bfloat16 is stored as ushort and
// converted here, because Metal's own type needs macOS 14. A copy that keeps the bits stores
// every type as an integer, because Metal promises nothing of a signalling NaN.

typedef ELEMENT Element;
typedef ELEMENT4 Element4;
typedef PACKED_ELEMENT4 PackedElement4;  // needs only the alignment of one element

INLINE float widen(float x) { return x; }
INLINE float widen(half x) { return float(x); }
INLINE float widen(ushort x) { return as_type<float>(uint(x) << 16); }
INLINE float widen(uchar x) { return float(x); }
INLINE float widen(uint x) { return as_type<float>(x); }
INLINE float4 widen(Element4 x) { return float4(widen(x.x), widen(x.y), widen(x.z), widen(x.w)); }

template <typename T>
INLINE T narrow(float x) {
  return T(x);
}

// To nearest, with ties to even. A NaN skips the rounding, which could carry it to infinity.
template <>
INLINE ushort narrow<ushort>(float x) {
  const uint bits = as_type<uint>(x);
  const bool is_nan = (bits & 0x7fffffffu) > 0x7f800000u;
  return ushort((is_nan ? bits | 0x400000u : bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16);
}

// The run at `source`, with zeros in place of whatever lies past the first `count` elements.
INLINE Element4 load_run(const device Element* source, int count) {
  if (count >= kRun) return Element4(*reinterpret_cast<const device PackedElement4*>(source));
  Element4 run = Element4(Element(0));
  UNROLL for (int i = 0; i < kRun; ++i) {
    if (i < count) run[i] = source[i];
  }
  return run;
}

INLINE void store_run(device Element* target, int count, Element4 run) {
  if (count >= kRun) {
    *reinterpret_cast<device PackedElement4*>(target) = PackedElement4(run);
    return;
  }
  UNROLL for (int i = 0; i < kRun; ++i) {
    if (i < count) target[i] = run[i];
  }
}

// The lesser of the two, which fits an int.
INLINE int at_most(Offset count, int limit) { return count < limit ? int(count) : limit; }
