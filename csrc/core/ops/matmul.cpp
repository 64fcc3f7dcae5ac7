#include "core/ops/matmul_fitting.h"
#include "core/ops/matmul_planner.h"
#include "core/ops/operations.h"
#include "core/runtime/strided_copy.h"

namespace gpukern {
namespace {

// A large product of host arrays goes in panels of rows, each still enough to fill a device.
constexpr int64_t kLeastPanelBytes = 4 << 20, kLeastPanelRows = 512, kMostPanels = 8;

enum Input { kLeft, kRight, kBias, kAddend, kLeftScales, kRightScales, kCarried };

class Matmul final : public Operation {
 public:
  explicit Matmul(const MatmulSettings& settings)
      : Operation("matmul", is_complex(settings.dtype) ? part_of(settings.dtype) : settings.dtype),
        settings_(settings) {}

  Results describe(const Arguments& given) const override {
    const MatmulShape shape =
        is_narrow(dtype)
            ? matmul_shape(values_of(given, kLeft).shape, values_of(given, kRight).shape)
            : matmul_shape(given.inputs[kLeft]->shape, given.inputs[kRight]->shape);
    const View* bias = given.inputs[kBias];
    if (bias && bias->rank() > 0 && bias->shape != Dims{shape.n}) {
      throw ValueError("bias has shape " + to_string(bias->shape) +
                       "; pass a scalar, or a vector of length N = " + std::to_string(shape.n));
    }
    if (const View* x = given.inputs[kAddend]) require_broadcast("residual", *x, shape.result);
    Results results{1, {dense_view(shape.result, settings_.out_dtype)}};
    results.operations = (is_complex(settings_.dtype) ? 8.0 : 2.0) *
                         double(results.layouts[0].count()) * double(shape.k);
    return results;
  }

  DType staged_type(int input, DType given) const override {
    const DType out = settings_.out_dtype;
    if (input == kLeftScales || input == kRightScales) return DType::f32;
    if (input > kRight) return input == kAddend && given == out ? given : accumulator_of(out);
    return !is_narrow(dtype) ? settings_.dtype : given == DType::i4 ? DType::i8 : given;
  }

  bool takes_in_place(const Runtime& runtime, int array, const View& view,
                      DType type) const override {
    if (holds_aligned(view, type)) return true;
    return (array == kLeft || array == kRight) && is_float(settings_.dtype) &&
           reads_any_layout(runtime, dtype);
  }

  bool may_overwrite(int input) const override {
    return input == kAddend || (input == kCarried && !is_complex(settings_.dtype));
  }

  std::optional<Split> split(const Runtime& runtime, const Arguments& given,
                             const Results& results) const override {
    const View &a = *given.inputs[kLeft], &b = *given.inputs[kRight], &c = results.layouts[0];
    const View* residual = given.inputs[kAddend];
    const int64_t k = a.shape.back(), rows = k > 0 ? a.count() / k : 0;
    const int64_t panels =
        std::min({c.bytes() / kLeastPanelBytes, rows / kLeastPanelRows, kMostPanels});
    // Each panel must be a matrix of whole rows of a, which the host has in that order.
    const bool by_rows = b.rank() == 2 && k > 1 && distinct_count(a) == a.count() &&
                         memory_order(a) == row_major_order(a.rank()) &&
                         (!residual || residual->shape == c.shape) && !given.inputs[kLeftScales];
    const View* out = given.results[0];
    const bool round_trip =
        !a.address && !b.address && !(out && out->address) && !runtime.info().unified_memory;
    if (panels < 2 || !by_rows || !round_trip || is_gram(a, b)) return std::nullopt;
    return Split{1u << kLeft | (residual ? 1u << kAddend : 0), rows,
                 round_up(ceil_div(rows, panels), kLeastPanelRows / 4)};
  }

  void plan(Plan& plan, const Arguments& staged) const override {
    const auto& in = staged.inputs;
    const auto number = [&](int index) {
      const bool single = accumulator_of(settings_.out_dtype) == DType::f32 || dtype == DType::f32;
      return single ? static_cast<float>(staged.numbers[index]) : staged.numbers[index];
    };
    Product product{settings_.dtype, in[kLeft],   in[kRight],  staged.results[0],
                    in[kBias],       in[kAddend], in[kCarried]};
    product.epilogue.bias_scalar = number(0);
    product.epilogue.activation = settings_.activation;
    product.epilogue.scale = number(1);
    product.allow_tf32 = settings_.allow_tf32;
    product.reproducible = settings_.reproducible;
    if (is_narrow(dtype)) return plan_narrow(plan, staged, product);
    if (!is_complex(settings_.dtype)) return plan_product(plan, product);
    plan_complex_product(plan, product, {number(0), number(2)}, {number(1), number(3)});
  }

 private:
  View values_of(const Arguments& arrays, int side) const {
    return settings_.packings[side].values_in(*arrays.inputs[side]);
  }

  // Leaves int4 only where it is packed along k, and never on the left alone.
  void plan_narrow(Plan& plan, const Arguments& staged, Product product) const {
    const bool swaps = !is_narrow(product.b->element.dtype);
    Array values[2];
    std::optional<Scaling> scalings[2];
    for (int side : {kLeft, kRight}) {
      const View given = values_of(staged, side);
      const int axis = settings_.packings[side].axis, depth_axis = side == kLeft ? -1 : -2;
      const bool stays =
          given.element != DType::i4 ||
          (axis == depth_axis && (side == kRight || swaps) && has_aligned_lines(given, axis));
      values[side] = stays || given.count() == 0 ? Array{given, nullptr, nullptr}
                     : axis                      ? plan_unpack(plan, given, axis)
                                                 : as_int8(plan, given);
      if (const View* scales = staged.inputs[kLeftScales + side])
        scalings[side] = {*scales, settings_.blocks[side]};
    }
    if (swaps) return plan_transposed(plan, product, values[kLeft].view, scalings[kLeft]);
    product.a = &values[kLeft].view, product.b = &values[kRight].view;
    product.dtype = product.b->element.dtype;
    if (scalings[kLeft]) product.a_scaling = &*scalings[kLeft];
    if (scalings[kRight]) product.b_scaling = &*scalings[kRight];
    plan_product(plan, product);
  }

  static bool has_aligned_lines(const View& x, int axis) {
    int64_t starts = int64_t(x.address.offset);
    for (int i = 0; i < x.rank(); ++i)
      starts |= i == x.rank() + axis ? x.strides[i] - 1 : x.strides[i];
    return starts % 16 == 0;
  }

  static Array as_int8(Plan& plan, const View& x) {
    const Array copy = plan.temporary(dense_view(x.shape, DType::i8, memory_order(x)));
    plan_copy(plan, copy.view, x);
    return copy;
  }

  // Kernels take weights on the right, so weights on the left go as c.T = b.T @ a.T.
  static void plan_transposed(Plan& plan, const Product& product, const View& weights,
                              std::optional<Scaling> scaling) {
    const auto turned = [](const View& x) { return x.rank() > 1 ? with_last_axes_swapped(x) : x; };
    const bool has_both_axes = weights.rank() > 1 && product.b->rank() > 1;
    const auto turned_like_c = [&](const View& x) {
      const View all = broadcast_to(x, product.c->shape);
      return has_both_axes ? turned(all) : all;
    };
    const View a = turned(*product.b), b = turned(weights);
    if (scaling) scaling = scaling->transposed();
    Product swapped = product;
    swapped.dtype = weights.element.dtype, swapped.a = &a, swapped.b = &b;
    swapped.b_scaling = scaling ? &*scaling : nullptr;
    // A bias now runs down the rows, so it joins the sums as `carried` ones do.
    View c = turned_like_c(*product.c), residual, addends;
    Array both;
    if (product.residual) swapped.residual = &(residual = turned_like_c(*product.residual));
    const View* carried = product.bias ? product.bias : product.carried;
    if (product.bias && product.carried) {
      both = plan.temporary(dense_view(product.c->shape, product.carried->element));
      Product sum{product.dtype, nullptr, nullptr, &both.view, product.bias};
      plan_epilogue(plan, sum, *product.carried);
      carried = &both.view;
    }
    if (carried) swapped.carried = &(addends = turned_like_c(*carried));
    swapped.c = &c, swapped.bias = nullptr;
    plan_product(plan, swapped);
  }

  const MatmulSettings settings_;
};

}  // namespace

OperationPointer matmul(const MatmulSettings& settings) {
  return std::make_unique<Matmul>(settings);
}

}  // namespace gpukern
