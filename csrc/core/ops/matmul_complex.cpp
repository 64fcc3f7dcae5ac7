// A complex product as one real product of four times the work. Each part of the result is then an
// ordinary sum of real terms, and as accurate as any.
#include "core/ops/matmul_planner.h"
#include "core/runtime/program.h"
#include "core/runtime/strided_copy.h"

namespace gpukern {
namespace {

View with_axis_at(View x, int position) {
  x.shape.push_back(1), x.strides.push_back(0);
  std::rotate(x.shape.begin() + position, x.shape.end() - 1, x.shape.end());
  std::rotate(x.strides.begin() + position, x.strides.end() - 1, x.strides.end());
  return x;
}

// A complex matrix with contiguous rows, as a real one with rows twice as long.
View with_parts_side_by_side(const View& x) {
  View real = part(x, 0);
  real.shape.back() *= 2, real.strides.back() = real.element.bytes;
  return real;
}

// Every other row, from row `first` on.
View alternate_rows(const View& x, int first) {
  View rows = sliced(x, x.rank() - 2, first, x.shape[x.rank() - 2] / 2);
  rows.strides[x.rank() - 2] *= 2;
  return rows;
}

Dims with_twice_the_rows(Dims shape) {
  shape[shape.size() - 2] *= 2;
  return shape;
}

class ComplexPlanner {
 public:
  ComplexPlanner(Plan& plan, const Product& product)
      : plan_(plan), product_(product), real_(part_of(product.dtype)) {}

  // b's row k becomes two, b[k] and i * b[k], which meet the two parts of a's column k.
  void by_doubling_b(const View& a, const View& b, const View& sums) const {
    const Array rows = with_rows_together(a);
    const Array doubled = plan_.temporary(dense_view(with_twice_the_rows(b.shape), product_.dtype));
    // Three passes write parts of the same lines, so they go a slab at a time, which caches hold.
    constexpr int64_t kSlabBytes = 8 << 20;
    const int64_t slab = ceil_div(b.shape[0], b.bytes() / kSlabBytes + 1);
    for (int64_t first = 0; first < b.shape[0] && b.count() > 0; first += slab) {
      const auto in_slab = [&](const View& x) { return sliced(x, 0, first, slab); };
      const View given = in_slab(b), imaginary = part(given, 1);
      const View turned = in_slab(alternate_rows(doubled.view, 1));
      plan_copy(plan_, in_slab(alternate_rows(doubled.view, 0)), given);
      plan_copy(plan_, part(turned, 1), part(given, 0));
      ProgramWriter w;
      w.step(Opcode::negative, w.input(0));
      plan_program(plan_, real_, w.finish(), {&imaginary}, part(turned, 0));
    }
    const ResultPlace place(plan_, sums, has_contiguous_rows(sums));
    multiply(rows.view, doubled.view, place.view());
    place.finish();
  }

  // a's row i becomes two real ones, and their products with b are combined afterwards.
  void by_doubling_sums(const View& a, const View& b, const View& sums) const {
    const Array right = with_rows_together(b);
    const Array left = is_gram(a, b) ? right : with_rows_together(with_last_axes_swapped(a));
    const Array both = plan_.temporary(dense_view(with_twice_the_rows(sums.shape), product_.dtype));
    multiply(left.view, right.view, both.view, /*a_is_transposed=*/true);
    for (int which : {0, 1}) {
      const View x = part(alternate_rows(both.view, 0), which);
      const View y = part(alternate_rows(both.view, 1), 1 - which);
      ProgramWriter w;
      const uint8_t first = w.input(0);
      w.step(which == 0 ? Opcode::subtract : Opcode::add, first, w.input(1));
      plan_program(plan_, real_, w.finish(), {&x, &y}, part(sums, which));
    }
  }

  // One part of c = (sums + carried + bias) * scale + residual.
  void finish(const View& sums, std::complex<double> bias, std::complex<double> scale,
              int which) const {
    View views[Program::kMaxInputs];
    const View* inputs[Program::kMaxInputs];
    int count = 0;
    ProgramWriter w;
    const auto read = [&](const View& x, int index) {
      inputs[count] = &(views[count] = part(x, index));
      return w.input(count++);
    };
    const auto term = [&](int index, double factor) {
      uint8_t value = read(sums, index);
      if (product_.carried) value = w.step(Opcode::add, value, read(*product_.carried, index));
      value = w.step(Opcode::add, value,
                     product_.bias ? read(*product_.bias, index)
                                   : w.number(index ? bias.imag() : bias.real()));
      return w.step(Opcode::multiply, value, w.number(factor));
    };
    uint8_t value = term(which, scale.real());
    if (scale.imag() != 0)
      value = w.step(Opcode::add, value, term(1 - which, which ? scale.imag() : -scale.imag()));
    if (product_.residual) w.step(Opcode::add, value, read(*product_.residual, which));
    plan_program(plan_, real_, w.finish(), inputs, part(*product_.c, which));
  }

 private:
  Array with_rows_together(const View& x) const {
    return unless_it_fits(plan_, x, has_contiguous_rows(x) || x.count() == 0, product_.dtype);
  }

  void multiply(View a, View b, View c, bool a_is_transposed = false) const {
    for (View* x : {&a, &b, &c}) *x = with_parts_side_by_side(*x);
    if (a_is_transposed) a = with_last_axes_swapped(a);
    Product real{real_, &a, &b, &c};
    real.allow_tf32 = product_.allow_tf32, real.reproducible = product_.reproducible;
    plan_product(plan_, real);
  }

  Plan& plan_;
  const Product& product_;
  const DType real_;
};

}  // namespace

void plan_complex_product(Plan& plan, const Product& given, std::complex<double> bias,
                          std::complex<double> scale) {
  Product product = given;
  Array held[4];
  Array* next = held;
  for (const View** x : {&product.a, &product.b, &product.bias, &product.residual}) {
    if (!*x) continue;
    const bool fits = (*x)->element == product.dtype || (*x)->count() == 0;
    *next = unless_it_fits(plan, **x, fits, product.dtype);
    next->view.element = product.dtype;
    *x = &next++->view;
  }
  const bool plain =
      !product.bias && !product.residual && !product.carried && bias == 0.0 && scale == 1.0;
  const Array sums = plain ? Array{*product.c, nullptr, nullptr}
                           : plan.temporary(dense_view(product.c->shape, product.dtype));

  View a = *product.a, b = *product.b, c = sums.view;
  if (b.rank() == 1) b = with_axis_at(b, 1), c = with_axis_at(c, c.rank());
  if (a.rank() == 1) a = with_axis_at(a, 0), c = with_axis_at(c, c.rank() - 1);
  // The elements that each way moves, beyond the product itself.
  const auto copying = [](const View& x) { return has_contiguous_rows(x) ? 0 : 2.0 * x.count(); };
  const auto turned = with_last_axes_swapped;
  const double doubling_b = copying(a) + 5.0 * b.count() + copying(c);
  const double doubling_a = copying(turned(b)) + 5.0 * a.count() + copying(turned(c));
  const double doubling_sums = copying(turned(a)) + copying(b) + 6.0 * c.count();
  const ComplexPlanner planner(plan, product);
  // Only doubled sums keep a @ a.T symmetric and so halve its terms, which must repay the moves.
  constexpr int64_t kFewestTermsToHalve = 128;
  const bool gram = is_gram(a, b), halves = gram && a.shape.back() >= kFewestTermsToHalve;
  if (product.reproducible || halves || doubling_sums < std::min(doubling_a, doubling_b)) {
    planner.by_doubling_sums(a, b, c);
  } else {
    doubling_a < doubling_b ? planner.by_doubling_b(turned(b), turned(a), turned(c))
                            : planner.by_doubling_b(a, b, c);
    for (int which = 0; which < 2 && gram; ++which) plan_mirror(plan, part(c, which));
  }
  for (int which = 0; which < 2 && !plain; ++which) planner.finish(sums.view, bias, scale, which);
}

}  // namespace gpukern
