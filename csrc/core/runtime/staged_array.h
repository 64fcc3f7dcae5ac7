// An array of a call as kernels see it: in place, or through a buffer that stands for it.
#pragma once

#include "core/runtime/call.h"

namespace gpukern {

class StagedArray {
 public:
  // A buffer would hold `type`.
  StagedArray(const View& source, DType type) : source_(source), type_(type) {}

  const View& source() const { return source_; }
  const View& view() const { return *view_; }  // once it is in place, or has a buffer
  int64_t bytes() const { return dense_view({distinct_count(source_)}, type_).bytes(); }
  bool in_place() const { return in_place_; }

  // It stays without a place if the device cannot reach its memory.
  void use_in_place(Call& call);

  // The buffer keeps the order of the axes, so a transposed operand is read straight through, and
  // holds what a broadcast repeats only once.
  Transfer buffer_input(Call& call);
  // Takes the buffer of an input that has the same elements, as a has for a.T. False if it has not.
  bool share_buffer(const StagedArray& other);
  Transfer buffer_result(Call& call, const View& layout);

  // Makes it a matrix of `lines`, visited in `order`, of which `show_part` then shows some.
  void cut(Call& call, const Dims& order, int64_t lines, int64_t part_lines, int buffers);
  void show_part(int64_t first_line, int64_t lines);
  Transfer transfer_of_part(int64_t first_line) const;

 private:
  Transfer allocate(Call& call, const View& elements, const Dims& order, const char* what);
  const Allocation& buffer_of_part(int64_t first_line) const;

  const View& source_;
  const DType type_;
  const View* view_ = &source_;
  View staged_;
  bool in_place_ = false;

  // Of an array that was cut.
  View flat_;
  int64_t width_ = 0, part_lines_ = 0;
  std::vector<Allocation> buffers_;
};

}  // namespace gpukern
