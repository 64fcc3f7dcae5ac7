#include "cpu/copy.h"

#include <cstring>

#include "core/runtime/element_conversion.h"
#include "cpu/boxes.h"

namespace gpukern::cpu {
namespace {

constexpr int64_t kBoxBytes = 16 << 10;

template <int kBytes>
void move_each(char* to, int64_t to_stride, const char* from, int64_t from_stride, int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * to_stride, from + i * from_stride, kBytes);
}

void move_run(int bytes, char* to, int64_t to_stride, const char* from, int64_t from_stride,
              int64_t count) {
  if (to_stride == bytes && from_stride == bytes) return void(std::memcpy(to, from, count * bytes));
  static constexpr decltype(&move_each<1>) kByWidth[] = {move_each<1>, move_each<2>, move_each<4>,
                                                         move_each<8>, move_each<16>};
  kByWidth[__builtin_ctz(bytes)](to, to_stride, from, from_stride, count);
}

// Moves the first columns of a box that is to be transposed, as many as fill whole vectors, and
// leaves the arguments at the rest. Packing keeps the bits of any element as wide as a float.
void transpose_vectors(int bytes, Index& size, BoxView& to, BoxView& from) {
  static const InstructionSet& widest = *supported_instruction_sets().front();
  const Loops& loops = bytes == 8 ? widest.f64 : widest.f32;
  const auto dense_axis = [&](const BoxView& x) {
    int axis = kLastAxis;
    while (axis >= 0 && (x.strides[axis] != loops.bytes() || size[axis] < loops.lanes)) --axis;
    return axis;
  };
  const int across = dense_axis(to), down = dense_axis(from);
  if (bytes != loops.bytes() || across < 0 || down < 0 || across == down) return;
  if (size[across] * size[down] < count_of(size)) return;  // more than one matrix
  const int64_t cols = size[across] - size[across] % loops.lanes;
  loops.pack[index_of(loops.dtype)]({to.data, to.strides[down]},
                                    {from.data, bytes, from.strides[across], loops.dtype},
                                    size[down], cols);
  size[across] -= cols, to.data += cols * bytes, from.data += cols * from.strides[across];
}

void copy_box(const Strided& target, const Strided& source, const Box& box) {
  Index size = box.size;
  int bytes = size_of(target.dtype);
  const bool converts = target.dtype != source.dtype;
  // The two parts of a complex number move as one.
  if (!converts && size[kLastAxis] == 2 && target.strides[kLastAxis] == 1 &&
      source.strides[kLastAxis] == 1) {
    bytes *= std::exchange(size[kLastAxis], 1);
  }
  const auto run = [&](char* to, int64_t to_stride, char* from, int64_t from_stride,
                       int64_t count) {
    converts ? convert_run(to, target.dtype, to_stride, from, source.dtype, from_stride, count)
             : move_run(bytes, to, to_stride, from, from_stride, count);
  };
  BoxView to = BoxView::of(target, box), from = BoxView::of(source, box);
  if (!converts) transpose_vectors(bytes, size, to, from);
  if (count_of(size) > 0) for_each_run(size, to, from, run);
}

// Rows that the diagonal crosses go one at a time.
void copy_below_diagonal(const Strided& target, const Strided& source, Box box) {
  constexpr int kDown = kLastAxis - 1;
  const int64_t left = box.start[kLastAxis], right = left + box.size[kLastAxis];
  const int64_t bottom = box.start[kDown] + box.size[kDown];
  for (int64_t row = std::max(box.start[kDown], left + 1); row < bottom; row += box.size[kDown]) {
    box.start[kDown] = row, box.size[kDown] = row < right ? 1 : bottom - row;
    box.size[kLastAxis] = std::min(row, right) - left;
    copy_box(target, source, box);
  }
}

}  // namespace

void copy(const CopyProblem& p) {
  Strided target{p.target, p.target_dtype}, source{p.source, p.source_dtype};
  std::copy_n(p.target_strides, kRank, target.strides);
  std::copy_n(p.source_strides, kRank, source.strides);
  const auto visit = [&](const Box& box) {
    p.below_diagonal ? copy_below_diagonal(target, source, box) : copy_box(target, source, box);
  };
  const Boxes boxes(p.shape, kBoxBytes / size_of(target.dtype), &source);
  boxes.for_each(size_of(target.dtype), [&] { return visit; });
}

void copy_run(char* target, Element target_element, int64_t target_stride, const char* source,
              Element source_element, int64_t source_stride, int64_t count) {
  if (target_element == source_element)
    return move_run(target_element.bytes, target, target_stride, source, source_stride, count);
  convert_run(target, target_element, target_stride, source, source_element, source_stride, count);
}

}  // namespace gpukern::cpu
