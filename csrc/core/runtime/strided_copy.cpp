#include "core/runtime/strided_copy.h"

#include "core/runtime/program.h"

namespace gpukern {
namespace {

void enqueue_copy(Queue& queue, const JointAxes& axes, bool below_diagonal = false) {
  CopyProblem problem;
  problem.below_diagonal = below_diagonal;
  axes.write_shape(problem.shape);
  for (int64_t launch = 0; launch < axes.launches(); ++launch) {
    const Strided to = axes.strided(0, launch), from = axes.strided(1, launch);
    problem.target = to.address, problem.target_dtype = to.dtype;
    problem.source = from.address, problem.source_dtype = from.dtype;
    if (size_of(to.dtype) == 1) problem.target_dtype = problem.source_dtype = DType::i8;
    std::copy(to.strides, to.strides + kRank, problem.target_strides);
    std::copy(from.strides, from.strides + kRank, problem.source_strides);
    queue.copy(problem);
  }
}

View reversed(View view, int axis) {
  view.address = view.address + (view.shape[axis] - 1) * view.strides[axis];
  view.strides[axis] = -view.strides[axis];
  return view;
}

// A copy keeps the bits of float32, so integers travel as one or two of those.
View as_words(View view) {
  view.shape.push_back(view.element.bytes / size_of(DType::f32));
  view.strides.push_back(size_of(DType::f32));
  view.element = DType::f32;
  return view;
}

}  // namespace

void enqueue_copy(Queue& queue, const View& target, const View& source) {
  enqueue_copy(queue, JointAxes({&target, &source}, memory_order(target)));
}

void plan_mirror(Plan& plan, const View& square) {
  View target = square;
  if (std::abs(target.strides.back()) > std::abs(target.strides[target.rank() - 2])) {
    // Copies write along rows. The other triangle is the lower one of the reversed transpose.
    target =
        with_last_axes_swapped(reversed(reversed(target, target.rank() - 1), target.rank() - 2));
  }
  if (target.element.dtype == DType::i32) target.element = DType::f32;
  const View source = with_last_axes_swapped(target);
  const JointAxes axes({&target, &source}, row_major_order(target.rank()), /*kept=*/2);
  plan.add([axes](Queue& queue) { enqueue_copy(queue, axes, /*below_diagonal=*/true); },
           index_of(target.element.dtype));
}

void plan_copy(Plan& plan, const View& target, const View& source) {
  const DType to = target.element.dtype, from = source.element.dtype;
  if (is_complex(to) && is_complex(from))
    return plan_copy(plan, as_parts(target), as_parts(source));
  if (is_complex(to)) {
    plan_copy(plan, part(target, 0), source);
    return plan_fill(plan, part(target, 1), 0);
  }
  if (to == from ? is_float(to) || size_of(to) == 1
                 : is_float(to) && is_float(from) && to == accumulator_of(to)) {
    const JointAxes axes({&target, &source}, memory_order(target));
    return plan.add([axes](Queue& queue) { enqueue_copy(queue, axes); },
                    index_of(to) * kTypeCount + index_of(from));
  }
  if (to == from && size_of(to) >= size_of(DType::f32) && target.rank() < Dims::kMaxRank) {
    return plan_copy(plan, as_words(target), as_words(source));
  }
  ProgramWriter writer;
  writer.input(0);
  const View* const inputs[] = {&source};
  // float32 holds every narrow value, and some old GPUs have no 64-bit integers.
  const DType through = is_narrow(from) && is_narrow(to) ? DType::f32
                        : is_integer(from)               ? to
                                                         : from;
  plan_program(plan, through, writer.finish(), inputs, target);
}

Array unless_it_fits(Plan& plan, const View& view, bool fits, DType dtype) {
  if (fits) return {view, &plan.runtime, nullptr};
  View distinct = without_repeats(view);
  if (view.rank() > 0) distinct.shape.back() = view.shape.back();
  Array copy = plan.temporary(dense_view(distinct.shape, dtype));
  plan_copy(plan, copy.view, distinct);
  copy.view = broadcast_to(copy.view, view.shape);
  return copy;
}

ResultPlace::ResultPlace(Plan& plan, const View& result, bool fits) : plan_(plan), result_(result) {
  if (!fits) stand_in_ = plan.temporary(dense_view(result.shape, result.element.dtype));
}

void ResultPlace::finish() const {
  if (stand_in_) plan_copy(plan_, result_, stand_in_->view);
}

}  // namespace gpukern
