#include "core/contract/attention.h"

#include <cmath>

#include "core/ops/matmul_planner.h"
#include "core/ops/normalize.h"
#include "core/ops/operations.h"
#include "core/runtime/program.h"
#include "core/runtime/strided_copy.h"

namespace gpukern {
namespace {

constexpr int64_t kRowAlignment = 16;  // bytes
// Of one block's scores. They are written once and read twice, so they should stay in the cache.
constexpr int64_t kLeastScoreBytes = 4 << 20, kMostScoreBytes = 32 << 20;

enum Input { kQ, kK, kV, kBias };

int64_t length_of(const View& x) { return x.shape[x.rank() - 2]; }

Dims with_last_axes(Dims shape, int64_t rows, int64_t cols) {
  shape[shape.size() - 2] = rows, shape.back() = cols;
  return shape;
}

bool has_aligned_rows(const View& x) {
  uintptr_t bits = x.address.offset;
  for (int axis = 0; axis < x.rank() - 1; ++axis) {
    if (x.shape[axis] > 1 && x.strides[axis] < 0) return false;
    if (x.shape[axis] > 1) bits |= static_cast<uintptr_t>(x.strides[axis]);
  }
  // A ragged last row may end where its memory does.
  return has_contiguous_rows(x) && (bits | x.shape.back() * x.element.bytes) % kRowAlignment == 0;
}

Array with_padded_rows(Plan& plan, const Dims& shape, DType dtype) {
  Dims padded = shape;
  padded.back() = round_up(shape.back(), kRowAlignment / size_of(dtype));
  Array array = plan.temporary(dense_view(padded, dtype));
  array.view.shape = shape;
  return array;
}

// Every array has the whole batch's axes.
struct Block {
  View q, k, v, y;
  std::optional<View> bias, mask;

  // Its part along a batch axis, or along the queries.
  Block part(int axis, int64_t first, int64_t count) const {
    Block block = *this;
    const auto cut = [&](View& x) { x = sliced(x, axis, first, count); };
    cut(block.q), cut(block.y);
    if (axis < y.rank() - 2) cut(block.k), cut(block.v);
    if (bias) cut(*block.bias);
    if (mask) cut(*block.mask);
    return block;
  }
};

class Attention final : public Operation {
 public:
  Attention(DType dtype, bool causal) : Operation("attention", dtype), causal_(causal) {}

  Results describe(const Arguments& given) const override {
    const View &q = *given.inputs[kQ], &k = *given.inputs[kK], &v = *given.inputs[kV];
    const auto refuse = [&](const char* why) {
      throw ValueError("q, k and v have shapes " + to_string(q.shape) + ", " + to_string(k.shape) +
                       " and " + to_string(v.shape) + "; " + why);
    };
    if (std::min({q.rank(), k.rank(), v.rank()}) < 2) refuse("each must be (..., length, width)");
    if (q.shape.back() != k.shape.back()) refuse("q and k must have the same width");
    if (length_of(k) != length_of(v)) refuse("k and v must have the same length");
    std::optional<Dims> heads = with_last_axes(q.shape, 1, 1);
    for (const View* x : {&k, &v}) {
      heads = broadcast_shapes(*heads, with_last_axes(x->shape, 1, 1));
      if (!heads) refuse("their leading sizes must be equal or 1 to broadcast");
    }
    const View scores = dense_view(with_last_axes(*heads, length_of(q), length_of(k)), dtype);
    if (const View* bias = given.inputs[kBias]) require_broadcast("bias", *bias, scores.shape);
    return {1,
            {dense_view(with_last_axes(*heads, length_of(q), v.shape.back()), dtype)},
            2.0 * double(scores.count()) * double(q.shape.back() + v.shape.back())};
  }

  DType staged_type(int input, DType given) const override {
    return input == kBias ? parameter_type(given, dtype) : dtype;
  }

  void plan(Plan& plan, const Arguments& staged) const override {
    const View &q = *staged.inputs[kQ], &k = *staged.inputs[kK], &y = *staged.results[0];
    AttentionProblem problem;
    problem.dtype = dtype;
    problem.queries = length_of(q), problem.keys = length_of(k);
    problem.width = q.shape.back(), problem.value_width = y.shape.back();
    problem.inner = y.count() / (problem.queries * problem.value_width);
    problem.scale = rounded(staged.numbers[0]);
    problem.causal = causal_;
    if (problem.keys == 0) return plan_fill(plan, y, 0);

    const View* bias = staged.inputs[kBias];
    const Array addends = bias ? as_parameter(plan, *bias, dtype, problem.keys) : Array{};
    if (bias) bias = &addends.view, problem.bias = {bias->address, bias->element.dtype};

    const auto offer = [&](const Kernel<AttentionProblem>& kernel) -> Offer {
      if (!kernel.launch) return {nullptr, HUGE_VAL};
      if (problem.width == 0 ||
          std::max({problem.queries, problem.keys, problem.inner}) > INT32_MAX) {
        return {"each size must be from 1 to 2^31 - 1"};
      }
      return offer_of(kernel, problem);
    };
    const auto& kernel = plan.choose(plan.runtime.kernels().attention, dtype, offer, [&] {
      return "widths of " + std::to_string(problem.width) + " and " +
             std::to_string(problem.value_width);
    });
    kernel.launch ? fuse(plan, kernel, problem, staged, bias)
                  : compose(plan, problem, staged, bias);
  }

 private:
  void fuse(Plan& plan, const Kernel<AttentionProblem>& kernel, AttentionProblem problem,
            const Arguments& staged, const View* bias) const {
    Array operands[3];
    for (int i : {kQ, kK, kV}) {
      const View x = without_repeats_of_heads(*staged.inputs[i]);
      operands[i].view = x;
      if (x.element == dtype && has_aligned_rows(x)) continue;
      operands[i] = with_padded_rows(plan, x.shape, dtype);
      plan_copy(plan, operands[i].view, x);
    }
    const bool forward =
        !bias || *std::min_element(bias->strides.begin(), bias->strides.end()) >= 0;
    const Array addends =
        bias ? unless_it_fits(plan, *bias, forward, bias->element.dtype) : Array{};
    const View& y = *staged.results[0];
    const bool y_fits = has_aligned_rows(y);
    const Array target =
        y_fits ? Array{y, nullptr, nullptr} : with_padded_rows(plan, y.shape, dtype);

    const JointAxes axes({&target.view, &operands[kQ].view, &operands[kK].view, &operands[kV].view,
                          bias ? &addends.view : nullptr},
                         row_major_order(y.rank()), /*kept=*/2);
    int64_t shape[kRank];
    axes.write_shape(shape);
    problem.outer = shape[0], problem.inner = shape[1];
    for (int64_t launch = 0; launch < axes.launches(); ++launch) {
      int index = 0;
      for (Strided* array : {&problem.y, &problem.q, &problem.k, &problem.v, &problem.bias}) {
        *array = axes.strided(index++, launch);
        array->strides[kRank - 1] = 1;  // also for rows of one element
      }
      plan.launch(kernel, problem);
    }
    if (!y_fits) plan_copy(plan, y, target.view);
  }

  static View without_repeats_of_heads(const View& x) {
    View distinct = without_repeats(x);
    distinct.shape = with_last_axes(distinct.shape, length_of(x), x.shape.back());
    return distinct;
  }

  void compose(Plan& plan, const AttentionProblem& p, const Arguments& staged,
               const View* bias) const {
    const View& y = *staged.results[0];
    const auto widened = [&y](const View& x, int64_t rows, int64_t cols) {
      return broadcast_to(x, with_last_axes(y.shape, rows, cols));
    };
    Block whole{widened(*staged.inputs[kQ], p.queries, p.width),
                widened(*staged.inputs[kK], p.keys, p.width),
                widened(*staged.inputs[kV], p.keys, p.value_width),
                y,
                {},
                {}};
    if (bias) whole.bias = widened(*bias, p.queries, p.keys);

    // Each row of the causal mask is the one before, moved right by one, so one line holds them
    // all.
    Array line;
    if (causal_ && p.queries > 1) {
      line = plan.temporary(dense_view({p.keys + p.queries - 1}, accumulator_of(dtype)));
      plan_fill(plan, sliced(line.view, 0, 0, p.keys), 0);
      plan_fill(plan, sliced(line.view, 0, p.keys, p.queries), -HUGE_VAL);
      View mask = sliced(line.view, 0, p.queries - 1, p.keys);
      mask.shape = {p.queries, p.keys};
      mask.strides = {-mask.element.bytes, mask.element.bytes};
      whole.mask = widened(mask, p.queries, p.keys);
    }
    in_blocks(plan, whole, 0, p.scale);
  }

  // Cuts the axes from `axis` on, until a block's scores are few enough.
  void in_blocks(Plan& plan, const Block& block, int axis, double scale) const {
    const View& y = block.y;
    const int64_t most =
        std::clamp(plan.runtime.info().cache_bytes / 2, kLeastScoreBytes, kMostScoreBytes);
    const View scores = dense_view(with_last_axes(y.shape, length_of(y), length_of(block.k)),
                                   accumulator_of(dtype));
    if (scores.bytes() <= most || axis == y.rank() - 1) return compute(plan, block, scores, scale);
    const int64_t size = y.shape[axis],
                  longest = std::max<int64_t>(most / (scores.bytes() / size), 1);
    const int64_t step = ceil_div(size, ceil_div(size, longest));
    for (int64_t first = 0; first < size; first += step) {
      in_blocks(plan, block.part(axis, first, step), axis + 1, scale);
    }
  }

  void compute(Plan& plan, const Block& block, const View& layout, double scale) const {
    const Array scores = plan.temporary(layout);
    const View keys = with_last_axes_swapped(block.k);
    plan_product(plan, {dtype, &block.q, &keys, &scores.view});

    std::optional<View> bias = block.mask ? block.mask : block.bias;
    Array both;
    if (block.mask && block.bias) {
      ProgramWriter writer;
      const uint8_t mask = writer.input(0);
      writer.step(Opcode::where, mask, mask, writer.input(1));
      const View* const inputs[] = {&*block.mask, &*block.bias};
      both = plan.temporary(layout);
      plan_program(plan, layout.element.dtype, writer.finish(), inputs, both.view);
      bias = both.view;
    }
    NormalizeProblem softmax;
    softmax.dtype = layout.element.dtype;
    softmax.scale = scale;
    plan_normalize(plan, softmax, scores.view, nullptr, bias ? &*bias : nullptr, scores.view);
    both = {};

    const Array weights = unless_it_fits(plan, scores.view, layout.element == dtype, dtype);
    plan_product(plan, {dtype, &weights.view, &block.v, &block.y});
  }

  const bool causal_;
};

}  // namespace

OperationPointer attention(DType dtype, bool causal) {
  return std::make_unique<Attention>(dtype, causal);
}

}  // namespace gpukern
