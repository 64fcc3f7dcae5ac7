#include "core/runtime/staged_array.h"

namespace gpukern {

void StagedArray::use_in_place(Call& call) {
  in_place_ = static_cast<bool>(source_.address);
  if (in_place_) return;
  staged_ = source_;
  view_ = &staged_;
  if (source_.count() == 0) staged_.element = type_;
  in_place_ = source_.count() == 0 || call.try_wrap(staged_);
}

Transfer StagedArray::allocate(Call& call, const View& elements, const Dims& order,
                               const char* what) {
  staged_ = dense_view(elements.shape, type_, order);
  view_ = &staged_;
  require_device_room(call.runtime(), staged_, what);
  const Allocation buffer = call.buffer(staged_.bytes());
  staged_.address = buffer.address;
  return {{flattened(elements, order), type_, 0, elements.count()}, buffer};
}

Transfer StagedArray::buffer_input(Call& call) {
  const View distinct = without_repeats(source_);
  const Transfer transfer = allocate(call, distinct, memory_order(distinct), "an operand");
  staged_.shape = source_.shape;
  for (int axis = 0; axis < source_.rank(); ++axis) {
    if (source_.strides[axis] == 0) staged_.strides[axis] = 0;
  }
  return transfer;
}

bool StagedArray::share_buffer(const StagedArray& other) {
  if (other.in_place_ || source_.host != other.source_.host || type_ != other.type_) return false;
  const auto in_order = [](const View& x) { return flattened(x, memory_order(x)); };
  if (distinct_count(source_) < source_.count() ||
      !same_elements(in_order(source_), in_order(other.source_))) {
    return false;
  }
  staged_ = dense_view(source_.shape, type_, memory_order(source_));
  staged_.address = other.staged_.address;
  view_ = &staged_;
  return true;
}

Transfer StagedArray::buffer_result(Call& call, const View& layout) {
  return allocate(call, source_, memory_order(layout), "the result");
}

void StagedArray::cut(Call& call, const Dims& order, int64_t lines, int64_t part_lines,
                      int buffers) {
  flat_ = flattened(view(), order);
  width_ = source_.count() / lines;
  part_lines_ = part_lines;
  if (in_place_) return;
  const View part = dense_view({part_lines, width_}, type_);
  require_device_room(call.runtime(), part, "a part of an array");
  for (int i = 0; i < buffers && i * part_lines < lines; ++i)
    buffers_.push_back(call.buffer(part.bytes()));
}

const Allocation& StagedArray::buffer_of_part(int64_t first_line) const {
  return buffers_[first_line / part_lines_ % buffers_.size()];
}

void StagedArray::show_part(int64_t first_line, int64_t lines) {
  staged_ = dense_view({lines, width_}, in_place_ ? flat_.element : type_);
  staged_.address = in_place_ ? flat_.address + first_line * staged_.strides[0]
                              : buffer_of_part(first_line).address;
  view_ = &staged_;
}

Transfer StagedArray::transfer_of_part(int64_t first_line) const {
  const Slice whole{flat_, type_, 0, source_.count()};
  return {whole.part(first_line * width_, part_lines_ * width_), buffer_of_part(first_line)};
}

}  // namespace gpukern
