// Finds a shader's arrays. Metal forbids two arguments to overlap, so a buffer that holds several
// arrays is bound once, whole, in the place of the last of them.

// The specification has neither hint, so a shader that fails is compiled again without them.
#if HINTS
#define UNROLL _Pragma("clang loop unroll(full)")
#define INLINE inline __attribute__((always_inline))
#else
#define UNROLL
#define INLINE inline
#endif

// Takes the argument in the array's own place, and those after it.
template <typename T>
INLINE const device T* input(constant Binding& binding, const device uchar* own,
                             const device uchar* next, const device uchar* second = nullptr,
                             const device uchar* third = nullptr,
                             const device uchar* fourth = nullptr,
                             const device uchar* fifth = nullptr,
                             const device uchar* sixth = nullptr) {
  const uint ahead = binding.places_ahead;
  const device uchar* near = ahead == 0 ? own : ahead == 1 ? next : ahead == 2 ? second : third;
  const device uchar* buffer = ahead < 4 ? near : ahead == 4 ? fourth : ahead == 5 ? fifth : sixth;
  return reinterpret_cast<const device T*>(buffer + binding.offset);
}

// The one or two arrays that a shader writes are its last.
template <typename T>
INLINE device T* output(constant Binding& binding, device uchar* own,
                        device uchar* next = nullptr) {
  return reinterpret_cast<device T*>((binding.places_ahead == 0 ? own : next) + binding.offset);
}
