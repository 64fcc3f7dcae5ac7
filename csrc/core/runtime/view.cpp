#include "core/runtime/view.h"

#include <cstdlib>
#include <vector>

#include "core/contract/errors.h"

namespace gpukern {
namespace {

int64_t saturating_product(int64_t x, int64_t y) {
  int64_t product;
  return __builtin_mul_overflow(x, y, &product) ? INT64_MAX : product;
}

// Lists every element's offset: only hand-made strides get this far.
bool offsets_collide(const View& view) {
  std::vector<int64_t> offsets{0};
  for (int axis = 0; axis < view.rank(); ++axis) {
    const size_t before = offsets.size();
    for (int64_t i = 1; i < view.shape[axis]; ++i) {
      for (size_t j = 0; j < before; ++j) offsets.push_back(offsets[j] + i * view.strides[axis]);
    }
  }
  std::sort(offsets.begin(), offsets.end());
  const auto too_close = [&](int64_t x, int64_t y) { return y - x < view.element.bytes; };
  return std::adjacent_find(offsets.begin(), offsets.end(), too_close) != offsets.end();
}

}  // namespace

void Dims::make_room() {
  if (many_) return;
  many_ = std::make_unique<int64_t[]>(kMaxRank);
  values_ = many_.get();
  std::copy_n(few_, size_, values_);
}

std::string to_string(const Dims& shape) {
  std::string text = "(";
  for (int i = 0; i < shape.size(); ++i) text += (i ? ", " : "") + std::to_string(shape[i]);
  return text + (shape.size() == 1 ? ",)" : ")");
}

int64_t View::count() const {
  int64_t count = 1;
  for (int64_t size : shape) count = saturating_product(count, size);
  return count;
}

int64_t View::bytes() const { return saturating_product(count(), element.bytes); }

Span span_of(const View& view) {
  Span span{0, view.element.bytes};
  for (int axis = 0; axis < view.rank(); ++axis) {
    const int64_t reach = (view.shape[axis] - 1) * view.strides[axis];
    (reach < 0 ? span.begin : span.end) += reach;
  }
  return span;
}

bool may_overlap(const View& x, const View& y) {
  int64_t distance;  // from x's first element to y's
  if (x.host && y.host) {
    distance = static_cast<int64_t>(Address::flat(y.host).offset - Address::flat(x.host).offset);
  } else if (x.address && y.address && x.address.buffer == y.address.buffer) {
    distance = static_cast<int64_t>(y.address.offset - x.address.offset);
  } else {
    return false;
  }
  if (x.count() == 0 || y.count() == 0) return false;
  const Span first = span_of(x), second = span_of(y);
  return first.begin < distance + second.end && distance + second.begin < first.end;
}

bool same_elements(const View& x, const View& y) {
  const bool same_start = x.host && y.host ? x.host == y.host : x.address == y.address;
  if (!same_start || x.element != y.element || x.shape != y.shape) return false;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] > 1 && x.strides[axis] != y.strides[axis]) return false;
  }
  return true;
}

bool overlaps_itself(const View& view) {
  if (view.count() == 0) return false;
  const Dims order = memory_order(view);
  int64_t covered = view.element.bytes;
  bool nested = true;  // each axis steps over all the faster ones, as in any slice of an array
  for (int i = view.rank() - 1; i >= 0; --i) {
    const int64_t size = view.shape[order[i]], stride = std::abs(view.strides[order[i]]);
    if (size > 1 && stride == 0) return true;
    if (size > 1 && stride < covered) nested = false;
    covered += (size - 1) * stride;
  }
  return !nested && (view.bytes() > covered || offsets_collide(view));
}

bool holds_aligned(const View& view, DType dtype) {
  uintptr_t bits = view.address ? view.address.offset : Address::flat(view.host).offset;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] > 1) bits |= static_cast<uintptr_t>(view.strides[axis]);
  }
  return view.element == dtype && bits % size_of(dtype) == 0;
}

Dims row_major_order(int rank) {
  Dims order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  return order;
}

Dims memory_order(const View& view) {
  // Axes that do not move through memory keep their places, so a broadcast stays row-major.
  const auto moves = [&](int64_t axis) { return view.shape[axis] > 1 && view.strides[axis] != 0; };
  Dims order = row_major_order(view.rank());
  for (int i = 0; i < view.rank(); ++i) {
    for (int j = i + 1; moves(order[i]) && j < view.rank(); ++j) {
      if (moves(order[j]) && std::abs(view.strides[order[j]]) > std::abs(view.strides[order[i]])) {
        std::swap(order[i], order[j]);
      }
    }
  }
  return order;
}

View dense_view(const Dims& shape, Element element, const Dims& order) {
  View view{nullptr, {}, element, shape, shape};
  int64_t stride = element.bytes;
  for (int i = shape.size() - 1; i >= 0; --i) {
    view.strides[order[i]] = stride;
    stride = saturating_product(stride, std::max<int64_t>(shape[order[i]], 1));
  }
  return view;
}

View flattened(const View& view, const Dims& order) {
  View flat{view.host, view.address, view.element, {}, {}};
  for (int64_t axis : order) {
    const int64_t size = view.shape[axis], stride = view.strides[axis];
    if (size == 1) continue;
    if (flat.rank() > 0 && flat.strides.back() == size * stride) {
      flat.shape.back() *= size;
      flat.strides.back() = stride;
    } else {
      flat.shape.push_back(size);
      flat.strides.push_back(stride);
    }
  }
  if (flat.rank() == 0) {
    flat.shape.push_back(1);
    flat.strides.push_back(view.element.bytes);
  }
  return flat;
}

bool is_row_major(const View& view) {
  return is_contiguous(flattened(view, row_major_order(view.rank())));
}

std::optional<Dims> broadcast_shapes(const Dims& x, const Dims& y) {
  if (x.size() < y.size()) return broadcast_shapes(y, x);
  Dims shape = x;
  for (int axis = 0; axis < y.size(); ++axis) {
    int64_t& size = shape[axis + x.size() - y.size()];
    if (size != y[axis] && size != 1 && y[axis] != 1) return std::nullopt;
    if (size == 1) size = y[axis];
  }
  return shape;
}

View broadcast_to(const View& view, const Dims& shape) {
  View wider{view.host, view.address, view.element, shape, shape};
  for (int axis = 0; axis < shape.size(); ++axis) {
    const int own = axis - shape.size() + view.rank();
    wider.strides[axis] = own >= 0 && view.shape[own] == shape[axis] ? view.strides[own] : 0;
  }
  return wider;
}

void require_broadcast(const char* name, const View& view, const Dims& shape) {
  if (broadcast_shapes(view.shape, shape) == shape) return;
  throw ValueError(std::string(name) + " has shape " + to_string(view.shape) +
                   "; pass an array that broadcasts to " + to_string(shape));
}

View sliced(View view, int axis, int64_t first, int64_t count) {
  const int64_t offset = first * view.strides[axis];
  if (view.host) view.host += offset;
  view.address = view.address + offset;
  view.shape[axis] = std::min(count, view.shape[axis] - first);
  return view;
}

View with_last_axes_swapped(View view) {
  std::swap(view.shape.back(), view.shape[view.rank() - 2]);
  std::swap(view.strides.back(), view.strides[view.rank() - 2]);
  return view;
}

View as_parts(View view) {
  if (view.rank() == Dims::kMaxRank) throw ValueError("a complex array can have at most 63 axes");
  view = part(view, 0);
  view.shape.push_back(2);
  view.strides.push_back(view.element.bytes);
  return view;
}

View part(View view, int which) {
  view.element = {part_of(view.element.dtype), view.element.swapped};
  if (view.host) view.host += which * view.element.bytes;
  view.address = view.address + which * view.element.bytes;
  return view;
}

int64_t distinct_count(const View& view) { return without_repeats(view).count(); }

View without_repeats(View view) {
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.strides[axis] == 0 && view.shape[axis] > 1) view.shape[axis] = 1;
  }
  return view;
}

}  // namespace gpukern
