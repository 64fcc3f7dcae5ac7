// Cuts a pass over four axes into boxes that fit the L1 cache. Within a box any order suits the
// memory, so its loops can run along a long axis, however short the rows or crossed the layouts.
#pragma once

#include <array>
#include <cstdlib>
#include <utility>

#include "cpu/instruction_set.h"
#include "cpu/spans.h"

namespace gpukern::cpu {

inline constexpr int kLastAxis = kRank - 1;
using Index = std::array<int64_t, kRank>;

inline int64_t count_of(const Index& size) { return size[0] * size[1] * size[2] * size[3]; }

struct Box {
  Index start, size;
};

// A box's elements in one array.
struct BoxView {
  char* data;
  DType dtype;
  Index strides;  // in bytes

  static BoxView of(const Strided& x, const Box& box) {
    BoxView view{x.address.as<char>(), x.dtype, {}};
    for (int axis = 0; axis < kRank; ++axis) {
      view.strides[axis] = x.strides[axis] * size_of(x.dtype);
      view.data += box.start[axis] * view.strides[axis];
    }
    return view;
  }

  static BoxView dense(char* data, DType dtype, const Index& size) {
    BoxView view{data, dtype, {0, 0, 0, size_of(dtype)}};
    for (int axis = kLastAxis; axis > 0; --axis)
      view.strides[axis - 1] = view.strides[axis] * size[axis];
    return view;
  }
};

class Boxes {
 public:
  // A box has at most `capacity` elements, in rows as long as can be. But if it is to be read from
  // an array in another order, it also holds whole cache lines of that.
  Boxes(const int64_t (&shape)[kRank], int64_t capacity, const Strided* source = nullptr)
      : capacity_(capacity) {
    std::copy(shape, shape + kRank, shape_.begin());
    if (source) cover_a_run(*source, kCacheLine / size_of(source->dtype));
    for (int axis = kLastAxis; axis >= 0; --axis) {
      grow(axis, capacity);
      counts_[axis] = ceil_div(shape_[axis], size_[axis]);
    }
  }

  int64_t elements_in_each() const { return count_of(size_); }  // at most

  // Shares the boxes among threads. `start_span()` gives a function that takes each of a span's.
  template <class StartSpan>
  void for_each(int64_t element_bytes, StartSpan start_span) const {
    const auto span = [&](int64_t first, int64_t count) {
      auto visit = start_span();
      Box box;
      for (int axis = kLastAxis; axis >= 0; first /= counts_[axis--])
        box.start[axis] = first % counts_[axis] * size_[axis];
      for (; count > 0; --count, advance(box.start)) {
        for (int axis = 0; axis < kRank; ++axis)
          box.size[axis] = std::min(size_[axis], shape_[axis] - box.start[axis]);
        visit(box);
      }
    };
    for_each_span(count_of(counts_), elements_in_each() * element_bytes, span, 1);
  }

 private:
  void grow(int axis, int64_t wanted) {
    const int64_t room = capacity_ / (count_of(size_) / size_[axis]);
    size_[axis] = std::max(size_[axis], std::min({wanted, room, shape_[axis]}));
  }

  void cover_a_run(const Strided& x, int64_t run) {
    for (int64_t covered = 1; covered < run;) {
      int axis = kLastAxis;
      while (axis >= 0 && (shape_[axis] == 1 || std::abs(x.strides[axis]) != covered)) --axis;
      if (axis < 0) return;
      grow(axis, ceil_div(run, covered));
      covered *= shape_[axis];
    }
  }

  void advance(Index& start) const {
    for (int axis = kLastAxis; (start[axis] += size_[axis]) >= shape_[axis] && axis > 0;)
      start[axis--] = 0;
  }

  const int64_t capacity_;
  Index shape_, size_ = {1, 1, 1, 1}, counts_;
};

// Calls `visit(to, to_stride, from, from_stride, length)` on runs that cover a box, in order.
template <class Visit>
void for_each_run(Index size, const BoxView& target, const BoxView& source, Visit visit) {
  constexpr int64_t kLongRun = 32;  // which repays its start
  int along = kLastAxis;
  for (int axis = kLastAxis - 1; axis >= 0; --axis) {
    const auto continues = [&](const BoxView& x) {
      return x.strides[axis] == size[along] * x.strides[along];
    };
    if (continues(target) && continues(source)) size[along] *= std::exchange(size[axis], 1);
    if (size[along] < kLongRun && size[axis] > size[along]) along = axis;
  }
  const int64_t length = std::exchange(size[along], 1);
  const Index &to = target.strides, &from = source.strides;
  for (int64_t i = 0; i < size[0]; ++i) {
    for (int64_t j = 0; j < size[1]; ++j) {
      for (int64_t k = 0; k < size[2]; ++k) {
        for (int64_t l = 0; l < size[3]; ++l) {
          visit(target.data + (i * to[0] + j * to[1] + k * to[2] + l * to[3]), to[along],
                source.data + (i * from[0] + j * from[1] + k * from[2] + l * from[3]), from[along],
                length);
        }
      }
    }
  }
}

}  // namespace gpukern::cpu
