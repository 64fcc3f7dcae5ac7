// A narrow product as several products of floats, each on panels that are widened just before it.
// This serves whatever a device has no quicker kernel for.
#include "core/ops/matmul_fitting.h"
#include "core/ops/matmul_planner.h"

namespace gpukern {
namespace {

constexpr int64_t kPanelBytes = 32 << 20, kAlignedLines = 128;

DType wide_type_of(DType a) { return is_narrow(a) ? DType::f32 : a; }

// There are at least two, so that no operand is widened all at once. They start on whole tiles,
// where they are long enough.
int64_t lines_in_panel(int64_t lines, double line_bytes) {
  const auto panels = std::max<int64_t>(int64_t(double(lines) * line_bytes / kPanelBytes) + 1, 2);
  const int64_t even = ceil_div(lines, panels);
  int64_t alignment = kAlignedLines;
  while (alignment > 1 && 4 * alignment > even) alignment /= 2;
  return round_up(even, alignment);
}

// Calls `visit(first line, panel)` for the operand's panels. Its lines lie along `axis`, -2 or -1.
template <class Visit>
void for_each_panel(Plan& plan, const View& x, const Scaling* scaling, int axis, DType wide,
                    Visit visit) {
  if (!is_narrow(x.element.dtype)) return visit(0, x);
  const bool is_vector = x.rank() == 1;
  const int along = is_vector ? 0 : x.rank() + axis;
  const int64_t lines = is_vector ? 1 : x.shape[along];
  const int64_t most = lines_in_panel(lines, double(x.count() / lines) * size_of(wide));
  const int64_t block = !scaling ? 1 : axis == -1 ? scaling->block.cols : scaling->block.rows;
  for (int64_t first = 0, count; first < lines; first += count) {
    // A panel holds whole blocks, or lies within one.
    count = block <= most ? most / block * block : std::min(most, block - first % block);
    Array values{is_vector ? x : sliced(x, along, first, count), nullptr, nullptr};
    if (x.element == DType::i4) values = plan_unpack(plan, values.view, -3 - axis);
    std::optional<Scaling> own;
    if (scaling) {
      own = {sliced(scaling->scales, scaling->scales.rank() + axis, first / block, INT64_MAX),
             scaling->block};
    }
    const Array panel = plan.temporary(dense_view(values.view.shape, wide, memory_order(x)));
    plan_dequantize(plan, panel.view, values.view, own ? &*own : nullptr);
    visit(first, panel.view);
  }
}

}  // namespace

Offer offer_in_panels(Runtime& runtime, const MatmulProblem& p) {
  if (p.is_exact()) return {"it does not sum exactly"};
  const DType wide = wide_type_of(p.a.element.dtype);
  const double lines = double(p.n + (is_narrow(p.a.element.dtype) ? p.m : 0));
  const double bytes = lines * double(p.k) * double(p.products()) * size_of(wide);
  constexpr double kLaunches = 6, kSlowness = 1.2;  // Panels fill a device less well.
  return {nullptr, kLaunches * seconds_to_copy(runtime, 1.5 * bytes / kLaunches) +
                       kSlowness * seconds_to_multiply(runtime, wide, p)};
}

void plan_in_panels(Plan& plan, const Product& whole) {
  const DType wide = wide_type_of(whole.a->element.dtype);
  const View& c = *whole.c;
  const bool has_rows = whole.a->rank() > 1, has_cols = whole.b->rank() > 1;
  for_each_panel(plan, *whole.a, whole.a_scaling, -2, wide, [&](int64_t row, const View& a) {
    for_each_panel(plan, *whole.b, whole.b_scaling, -1, wide, [&](int64_t col, const View& b) {
      const auto columns_of = [&](const View& x, const Dims& shape) {
        const View all = broadcast_to(x, shape);
        return has_cols ? sliced(all, all.rank() - 1, col, b.shape.back()) : all;
      };
      const auto block_of = [&](const View& x) {
        const View columns = columns_of(x, c.shape);
        if (!has_rows) return columns;
        return sliced(columns, c.rank() - 1 - has_cols, row, a.shape[a.rank() - 2]);
      };
      View out = block_of(c), bias, residual, carried;
      Product part = whole;
      part.dtype = wide, part.a = &a, part.b = &b, part.c = &out;
      part.a_scaling = part.b_scaling = nullptr;
      if (whole.bias && has_cols) part.bias = &(bias = columns_of(*whole.bias, {c.shape.back()}));
      if (whole.residual) part.residual = &(residual = block_of(*whole.residual));
      if (whole.carried) part.carried = &(carried = block_of(*whole.carried));
      plan_product(plan, part);
    });
  });
}

}  // namespace gpukern
