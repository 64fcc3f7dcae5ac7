#include "core/ops/matmul_planner.h"

#include <cmath>

#include "core/contract/matmul_key.h"
#include "core/contract/recent_values.h"
#include "core/ops/matmul_fitting.h"
#include "core/ops/operations.h"
#include "core/runtime/program.h"
#include "core/runtime/strided_copy.h"

namespace gpukern {
namespace {

constexpr int64_t kFewestRowsToHalve = 384;  // for many tiles to lie below the diagonal

// Ranking a whole table takes as long as a launch, so a thread remembers its recent choices.
const MatmulKernel*& remembered_choice(const Runtime& runtime, const MatmulProblem& problem,
                                       int options) {
  thread_local RecentValues<ProblemKey, const MatmulKernel*> choices;
  return choices[key_of(problem, &runtime, options)];
}

// With K = 0 every sum is zero, so the operands become one column and one row of zeros.
View as_zeros(View operand, int long_axis_from_end, Address zeros, DType dtype) {
  operand.address = zeros;
  operand.element = dtype;
  for (int64_t& stride : operand.strides) stride = 0;
  if (operand.rank() > 1) operand.strides[operand.rank() - long_axis_from_end] = size_of(dtype);
  return operand;
}

DType sum_type_of(const Product& product) {
  if (product.c->element == DType::i32) return DType::i32;
  return product.dtype == DType::f64 || product.a->element == DType::f64 ? DType::f64 : DType::f32;
}

bool is_composed(const MatmulKernel& kernel) { return !kernel.launch; }

class Planner {
 public:
  Planner(Plan& plan, const Product& product)
      : plan_(plan), product_(product), shape_(matmul_shape(product.a->shape, product.b->shape)) {
    if (shape_.k == 0) use_zeros();
    if (!is_narrow(product_.dtype)) widen(product_.a, held_[0]), widen(product_.b, held_[1]);
    if (product_.c->element == DType::i32) product_.reproducible = false;  // Exact sums always are.
    gram_ = shape_.m > 1 && is_gram(*product.a, *product.b) && have_the_same_scales();
    whole_ = batch_matmul(shape_, product_);
    if (product.bias && may_fuse()) take_bias(*product.bias, /*may_be_narrow=*/true);
  }

  void add_launches() {
    const MatmulKernel& kernel = choose();
    if (!kernel.optional || plan_.forced(kernels())) return add(kernel);
    try {
      add(kernel);
    } catch (const OutOfMemory&) {
      plan_.take_back_choice();
      frugal_ = true;
      add(choose());
    }
  }

 private:
  const std::vector<MatmulKernel>& kernels() const { return plan_.runtime.kernels().matmul; }

  void add(const MatmulKernel& kernel) {
    if (is_composed(kernel)) {
      plan_in_panels(plan_, product_);
      if (gram_ && !product_.bias && !product_.residual) plan_mirror(plan_, *product_.c);
      return;
    }
    if (bias_ && !kernel.fuses.narrow_bias) take_bias(bias_->view, /*may_be_narrow=*/false);
    const bool mirrors = gram_ && (!kernel.commutes || product_.a_scaling || halving_pays(kernel));
    whole_.problem.upper_only = mirrors;
    // What is added to a triangle would be mirrored with it.
    if (may_fuse() && !(mirrors && (product_.bias || product_.residual))) {
      if (const Fitting fitting(whole_, kernel); fitting.fuses()) {
        fitting.add_to(plan_);
        return mirrors ? plan_mirror(plan_, *product_.c) : void();
      }
    }
    // The sums stay in the accumulator's type until the second pass, so they are rounded once.
    const Array sums =
        sums_go_to_c() ? Array{*product_.c, nullptr, nullptr} : plan_.temporary(sums_layout());
    BatchedMatmul plain = plain_product(sums.view);
    plain.problem.upper_only = mirrors;
    Fitting(plain, kernel).add_to(plan_);
    if (mirrors) plan_mirror(plan_, sums.view);
    plan_epilogue(plan_, product_, sums.view);
  }

  // Whatever the kernel.
  bool may_fuse() const {
    const Epilogue& epilogue = product_.epilogue;
    const DType out = product_.c->element.dtype, a = product_.a->element.dtype;
    if (product_.carried) return false;
    if (out == DType::i32) return epilogue.is_identity() && !product_.bias && !product_.residual;
    // Compilers join a multiply and an add in some kernels and not in others.
    if (product_.reproducible && (product_.residual || epilogue.activation > Activation::relu))
      return false;
    if (out == sum_type_of(product_)) return true;
    return !is_narrow(product_.dtype) ? out == product_.dtype
                                      : kHalfTypes.contains(out) && (is_narrow(a) || a == out);
  }

  bool have_the_same_scales() const {
    const Scaling *a = product_.a_scaling, *b = product_.b_scaling;
    if (!a || !b) return a == b;
    return a->block.rows == b->block.cols && a->block.cols == b->block.rows &&
           is_gram(a->scales, b->scales);
  }

  bool halving_pays(const MatmulKernel& kernel) const {
    if (shape_.m < kFewestRowsToHalve) return false;
    const double bytes = double(product_.c->bytes());
    const double passes =
        seconds_to_copy(plan_.runtime, bytes / 2) +
        (product_.bias || product_.residual) * seconds_to_copy(plan_.runtime, 2 * bytes);
    const BatchedMatmul plain = plain_product(sums_layout());
    return Fitting(plain, kernel).offer(plan_.runtime).seconds > 4 * passes;
  }

  void take_bias(const View& given, bool may_be_narrow) {
    const View vector = broadcast_to(given, {shape_.n});
    const DType wide = sum_type_of(product_), out = product_.c->element.dtype;
    const DType narrow = is_narrow(product_.dtype) ? out : product_.dtype;
    const bool fits = vector.element == wide || (may_be_narrow && vector.element == narrow);
    if (!bias_ || !fits)
      bias_ = unless_it_fits(plan_, vector, fits && has_contiguous_rows(vector), wide);
    whole_.problem.epilogue.bias = bias_->view.address;
    whole_.problem.epilogue.bias_dtype = bias_->view.element.dtype;
  }

  void use_zeros() {
    const DType sums = sum_type_of(product_);
    const DType dtype = !is_narrow(product_.dtype) ? product_.dtype
                        : sums == DType::i32       ? DType::i8
                                                   : sums;
    Array& zeros = *(held_[0] = plan_.temporary(dense_view({std::max(shape_.m, shape_.n)}, dtype)));
    plan_fill(plan_, zeros.view, 0);
    held_[1] = Array{as_zeros(*product_.b, 1, zeros.view.address, dtype), nullptr, nullptr};
    zeros.view = as_zeros(*product_.a, 2, zeros.view.address, dtype);
    product_.a = &held_[0]->view, product_.b = &held_[1]->view;
    product_.a_scaling = product_.b_scaling = nullptr;
    product_.dtype = dtype;
    shape_.k = 1;
  }

  // Repacking only widens floats.
  void widen(const View*& x, std::optional<Array>& held) {
    if (is_float(x->element.dtype) || reads_any_layout(plan_.runtime, product_.dtype)) return;
    held = unless_it_fits(plan_, *x, false, product_.dtype);
    x = &held->view;
  }

  View sums_layout() const { return dense_view(shape_.result, sum_type_of(product_)); }
  bool sums_go_to_c() const {
    const auto is_c = [this](const View* x) { return x && may_overlap(*x, *product_.c); };
    return holds_aligned(*product_.c, sum_type_of(product_)) && !is_c(product_.residual) &&
           !is_c(product_.carried);
  }
  BatchedMatmul plain_product(const View& sums) const {
    Product plain = product_;
    plain.c = &sums, plain.residual = nullptr, plain.epilogue = {};
    return batch_matmul(shape_, plain);
  }

  const char* refusal_by_rule(const MatmulKernel& kernel) const {
    if (kernel.tf32 && !product_.allow_tf32)
      return "it is less exact than float32, so it needs precision='tf32'";
    return frugal_ && kernel.optional ? "there is no memory for its workspace" : nullptr;
  }

  // It is that of the product's first element, since it must not depend on the sizes.
  int reproducible_summation() const {
    BatchedMatmul corner{plain_product(sums_layout()).problem, {}};
    corner.problem.m = corner.problem.n = corner.problem.outer = corner.problem.inner = 1;
    int highest = 1;
    for (const MatmulKernel& kernel : kernels()) {
      if (kernel.summation <= highest || !kernel.dtypes.contains(product_.dtype)) continue;
      if (plan_.runtime.health().of(kernel).failure(product_.dtype)) continue;
      if (!refusal_by_rule(kernel) && !Fitting(corner, kernel).offer(plan_.runtime).refusal)
        highest = kernel.summation;
    }
    return highest;
  }

  const MatmulKernel& choose() {
    Runtime& runtime = plan_.runtime;
    const bool fusing = may_fuse();
    const MatmulKernel* unshared = nullptr;
    whole_.problem.upper_only = gram_ && shape_.m >= kFewestRowsToHalve;
    const MatmulKernel*& choice =
        plan_.forced(kernels()) || !whole_.loops.empty() || frugal_
            ? unshared
            : remembered_choice(runtime, whole_.problem, 2 * fusing + product_.allow_tf32);
    if (choice && !runtime.health().of(*choice).failure(product_.dtype)) {
      plan_.use(*choice, product_.dtype);
      return *choice;
    }
    const int summation = product_.reproducible ? reproducible_summation() : 0;
    std::optional<BatchedMatmul> plain;
    const auto offer = [&](const MatmulKernel& kernel) -> Offer {
      if (const char* why = refusal_by_rule(kernel)) return {why};
      if (summation && kernel.summation != summation)
        return {"it sums in another order than reproducible=True does"};
      if (is_composed(kernel)) return offer_in_panels(runtime, whole_.problem);
      if (const Fitting fitting(whole_, kernel); fusing && fitting.fuses())
        return fitting.offer(runtime);
      const View layout = sums_layout();
      if (!plain) plain = plain_product(sums_go_to_c() ? *product_.c : layout);
      plain->problem.upper_only = whole_.problem.upper_only;
      Offer made = Fitting(*plain, kernel).offer(runtime);
      made.seconds += seconds_to_copy(runtime, double(layout.bytes()));
      return made;
    };
    const MatmulProblem& p = whole_.problem;
    choice = &plan_.choose(kernels(), p.dtype, offer, [&p] {
      return "M x N x K = " + std::to_string(p.m) + " x " + std::to_string(p.n) + " x " +
             std::to_string(p.k) + " in a batch of " + std::to_string(p.products());
    });
    return *choice;
  }

  Plan& plan_;
  Product product_;
  MatmulShape shape_;
  std::optional<Array> held_[2], bias_;
  BatchedMatmul whole_;
  bool gram_ = false, frugal_ = false;
};

// Calls `visit(kernel, seconds)` for each that takes a dense, row-major product. A narrow b is by
// columns.
template <class Visit>
void for_each_estimate(Runtime& runtime, DType dtype, int64_t m, int64_t n, int64_t k,
                       int64_t products, Visit visit) {
  const View a = dense_view({products, m, k}, dtype),
             b = is_narrow(dtype) ? with_last_axes_swapped(dense_view({products, n, k}, dtype))
                                  : dense_view({products, k, n}, dtype);
  const View c = dense_view({products, m, n}, dtype == DType::i8 ? DType::i32
                                              : is_narrow(dtype) ? DType::bf16
                                                                 : dtype);
  const BatchedMatmul work = batch_matmul(matmul_shape(a.shape, b.shape), {dtype, &a, &b, &c});
  for (const MatmulKernel& kernel : runtime.kernels().matmul) {
    if (!kernel.dtypes.contains(dtype) || runtime.health().of(kernel).failure(dtype)) continue;
    const Offer offer = is_composed(kernel) ? offer_in_panels(runtime, work.problem)
                                            : Fitting(work, kernel).offer(runtime);
    if (!offer.refusal) visit(kernel, offer.seconds);
  }
}

}  // namespace

void plan_product(Plan& plan, const Product& product) { Planner(plan, product).add_launches(); }

bool is_gram(const View& a, const View& b) {
  const bool same_start = a.host && b.host ? a.host == b.host : a.address == b.address;
  return same_start && a.rank() >= 2 && b.rank() == a.rank() &&
         same_elements(a, with_last_axes_swapped(b));
}

void plan_epilogue(Plan& plan, const Product& product, const View& sums) {
  const Epilogue& epilogue = product.epilogue;
  const View* inputs[4] = {&sums};
  int count = 1;
  ProgramWriter writer;
  const auto read = [&](const View* view) {
    inputs[count] = view;
    return writer.input(count++);
  };
  uint8_t value = writer.input(0);
  if (product.carried) value = writer.step(Opcode::add, value, read(product.carried));
  value = writer.step(Opcode::add, value,
                      product.bias ? read(product.bias) : writer.number(epilogue.bias_scalar));
  if (epilogue.activation != Activation::none) {
    value = is_integer(sums.element.dtype)
                ? writer.step(Opcode::maximum, value, writer.number(0))
                : writer.step(Opcode::activate, value, static_cast<int>(epilogue.activation));
  }
  if (epilogue.scale != 1)
    value = writer.step(Opcode::multiply, value, writer.number(epilogue.scale));
  if (product.residual) writer.step(Opcode::add, value, read(product.residual));
  plan_program(plan, sums.element.dtype, writer.finish(), inputs, *product.c);
}

double seconds_to_multiply(Runtime& runtime, DType dtype, const MatmulProblem& p) {
  double least = INFINITY;
  for_each_estimate(runtime, dtype, p.m, p.n, p.k, p.products(),
                    [&](const MatmulKernel& kernel, double seconds) {
                      if (!kernel.tf32) least = std::min(least, seconds);
                    });
  return least;
}

std::map<std::string, double> estimate_matmul(Runtime& runtime, DType dtype, int64_t m, int64_t n,
                                              int64_t k, int64_t products) {
  const DeviceScope scope(runtime.usable_device());
  std::map<std::string, double> estimates;
  for_each_estimate(runtime, dtype, m, n, k, products, [&](const MatmulKernel& kernel, double s) {
    estimates.emplace(kernel.name, s);
  });
  return estimates;
}

}  // namespace gpukern
