// Strided arrays of any rank, on the host or on a device.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "core/contract/layouts.h"

namespace gpukern {

// A shape, strides or an order of axes. Every call makes dozens, so they are small, and allocate
// only past eight axes.
class Dims {
 public:
  static constexpr int kMaxRank = 64;  // NumPy's

  Dims() {}
  Dims(std::initializer_list<int64_t> values) : Dims(values.begin(), values.end()) {}
  template <class T>
  Dims(const T* first, const T* last) {
    for (; first != last; ++first) push_back(*first);
  }
  Dims(const Dims& other) { *this = other; }
  Dims& operator=(const Dims& other) {
    if (other.size_ > kFew) make_room();
    size_ = other.size_;
    for (int i = 0; i < size_; ++i) values_[i] = other.values_[i];
    return *this;
  }

  int size() const { return size_; }
  int64_t& operator[](int i) { return values_[i]; }
  int64_t operator[](int i) const { return values_[i]; }
  int64_t& back() { return values_[size_ - 1]; }
  int64_t back() const { return values_[size_ - 1]; }
  int64_t* begin() { return values_; }
  int64_t* end() { return values_ + size_; }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + size_; }
  void pop_back() { --size_; }
  void push_back(int64_t value) {
    if (size_ == kFew) make_room();
    values_[size_++] = value;
  }

  bool operator==(const Dims& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }
  bool operator!=(const Dims& other) const { return !(*this == other); }

 private:
  static constexpr int kFew = 8;

  void make_room();

  int size_ = 0;
  int64_t few_[kFew];
  std::unique_ptr<int64_t[]> many_;
  int64_t* values_ = few_;
};

// As Python prints a tuple.
std::string to_string(const Dims& shape);

// With unified memory, both `host` and `address` may be set.
struct View {
  char* host = nullptr;  // the first element, if the host can reach it
  Address address;       // the first element, if kernels can reach it
  Element element;
  Dims shape;
  Dims strides;  // bytes

  int rank() const { return shape.size(); }
  int64_t count() const;  // saturates at INT64_MAX
  int64_t bytes() const;  // of its elements alone; saturates too
};

// The bytes that a non-empty view spans, counted from its first element.
struct Span {
  int64_t begin, end;
};
Span span_of(const View& view);

// Whether the two have the very same elements, in the same places.
bool same_elements(const View& x, const View& y);
// May say yes for views that only interleave.
bool may_overlap(const View& x, const View& y);
bool overlaps_itself(const View& view);

// Whether kernels can read its elements as `dtype`: native, and each aligned to its size.
bool holds_aligned(const View& view, DType dtype);

// Axes from the slowest to the fastest: by index, or as they lie in memory.
Dims row_major_order(int rank);
Dims memory_order(const View& view);

// A layout without gaps, at no address yet.
View dense_view(const Dims& shape, Element element, const Dims& order);
inline View dense_view(const Dims& shape, Element element) {
  return dense_view(shape, element, row_major_order(shape.size()));
}

// The same elements, visited in `order`, on as few axes as can be (but at least one).
View flattened(const View& view, const Dims& order);

// For a flattened view.
inline bool is_contiguous(const View& view) {
  return view.rank() == 1 && view.strides[0] == view.element.bytes;
}

// Whether its elements follow one another by index, and along its last axis alone.
bool is_row_major(const View& view);
inline bool has_contiguous_rows(const View& view) {
  return view.shape.back() == 1 || view.strides.back() == view.element.bytes;
}

// NumPy's rules. The first gives nothing where the shapes do not fit together.
std::optional<Dims> broadcast_shapes(const Dims& x, const Dims& y);
View broadcast_to(const View& view, const Dims& shape);
// Throws ValueError, which names the argument, unless it broadcasts to `shape`.
void require_broadcast(const char* name, const View& view, const Dims& shape);

// The indices from `first` on, and at most `count` of them, along one axis.
View sliced(View view, int axis, int64_t first, int64_t count);
View with_last_axes_swapped(View view);
// Of a complex view: real, with a last axis of two; and the real (0) or imaginary (1) part.
View as_parts(View view);
View part(View view, int which);

// Each element once: axes that only repeat it get size 1.
View without_repeats(View view);
int64_t distinct_count(const View& view);

}  // namespace gpukern
