#include "core/device_copy.h"
#include "core/planner.h"
#include "core/request_checks.h"
#include "core/self_test.h"

namespace gpukern {
namespace {

// A large product of host arrays goes in panels of rows, so that one panel's download overlaps the
// next one's upload. Each is still enough to fill a device.
constexpr int64_t kLeastPanelBytes = 8 << 20, kLeastPanelRows = 512, kMostPanels = 4;

// An input as kernels will see it: in place, or in a buffer that is filled once there is a plan.
class Input {
 public:
  Input(Call& call, const Array& array, DType dtype, bool in_place_if_wrapped)
      : view(array.view), source_(array.view), dtype_(dtype) {
    call.await(array);
    if (view.count() == 0 || array.runtime || (in_place_if_wrapped && call.try_wrap(view))) return;
    // The buffer keeps the order of the axes, so a transposed operand is read straight through.
    const View distinct = without_repeats(source_);
    order_ = memory_order(distinct);
    view = dense_view(distinct.shape, dtype, order_);
    require_device_room(call.runtime(), view, "an operand");
    buffer_bytes = view.bytes();
    view.address = kPlaceholder;
    view.shape = source_.shape;
    for (int axis = 0; axis < view.rank(); ++axis) {
      if (source_.strides[axis] == 0) view.strides[axis] = 0;
    }
  }

  void stage(Call& call, std::vector<Transfer>& uploads) {
    if (buffer_bytes == 0) return;
    const View flat = flattened(without_repeats(source_), order_);
    uploads.push_back({{flat, dtype_, 0, flat.count()}, call.buffer(buffer_bytes)});
    view.address = uploads.back().buffer.address;
  }

  View view;
  int64_t buffer_bytes = 0;

 private:
  const View& source_;
  const DType dtype_;
  Dims order_;
};

void check_bias(const Array* bias, int64_t n) {
  if (!bias || bias->view.rank() == 0 || bias->view.shape == Dims{n}) return;
  throw ValueError("bias has shape " + to_string(bias->view.shape) +
                   "; pass a scalar, or a vector of length N = " + std::to_string(n));
}

// With K = 0 every sum is zero, so the operands become one column and one row of zeros.
void replace_with_zeros(View& operand, int long_axis_from_end, DType dtype) {
  operand.address = kPlaceholder;
  operand.element = dtype;
  for (int64_t& stride : operand.strides) stride = 0;
  if (operand.rank() > 1) operand.strides[operand.rank() - long_axis_from_end] = size_of(dtype);
}

class MatmulCall {
 public:
  MatmulCall(Call& call, const MatmulRequest& request, const MatmulShape& shape, const View& layout)
      : call_(call),
        request_(request),
        shape_(shape),
        layout_(layout),
        a_(call, *request.a, request.dtype, usable_in_place(request.a->view, request.dtype)),
        b_(call, *request.b, request.dtype, usable_in_place(request.b->view, request.dtype)) {
    if (shape.k == 0) {
      shape_.k = 1;
      replace_with_zeros(a_.view, 2, request.dtype);
      replace_with_zeros(b_.view, 1, request.dtype);
    }
    if (request.bias) {
      const DType accumulator = accumulator_of(request.dtype);
      bias_.emplace(call, *request.bias, accumulator,
                    holds_aligned(request.bias->view, accumulator));
    }
    place_result();
  }

  MatmulPlan plan(const MatmulKernel* forced) {
    work_ = batch_matmul(shape_, a_.view, b_.view, c_);
    MatmulProblem& p = work_.problem;
    p.dtype = request_.dtype;
    p.out_dtype = request_.out_dtype;
    p.bias = bias_ ? kPlaceholder : Address{};
    p.bias_scalar = round_to_accumulator(request_.bias_scalar, p.dtype);
    p.relu = request_.relu;
    p.scale = round_to_accumulator(request_.scale, p.dtype);
    rows_ = std::exchange(p.m, panel_rows());
    for (;;) {
      const MatmulPlan plan = plan_matmul(call_.runtime(), work_, forced, request_.allow_tf32);
      if (ready_to_run(call_, request_, *plan.kernel)) return plan;
    }
  }

  // `out` is the caller's array, or the new value.
  void run(MatmulPlan& plan, const Array& out) {
    if (std::max({a_.buffer_bytes, b_.buffer_bytes, layout_.bytes()}) <= kTinyArrayBytes &&
        !request_.a->runtime && !request_.b->runtime) {
      call_.prefer_host_buffers();
    }
    std::vector<Transfer> uploads;
    a_.stage(call_, uploads);
    b_.stage(call_, uploads);
    if (bias_) bias_->stage(call_, uploads);
    const std::optional<Allocation> result_buffer = bind_result(out);
    const std::optional<View> dense_bias = bind_bias();
    const int64_t zero_bytes = bind_operands();
    allocate_plan(call_, plan, work_);

    Queue& queue = call_.queue();
    const auto work = [&] {
      if (zero_bytes) queue.fill(a_.view.address, 0, zero_bytes);
      if (dense_bias) enqueue_copy(queue, *dense_bias, bias_->view);
      enqueue_plan(queue, plan, work_);
      if (result_buffer && !out.view.host) enqueue_copy(queue, out.view, c_);
    };
    const auto compute = [&] { call_.run(plan.variant(), std::cref(work)); };
    if (work_.problem.m < rows_) return in_panels(uploads, compute, out, *result_buffer);
    call_.upload(uploads);
    compute();
    if (result_buffer && out.view.host) {
      call_.download(transfer_to(out, *result_buffer), /*page_locked=*/out.block != nullptr);
    }
  }

 private:
  // It depends on the arguments alone, and never on the state of the pools, as the bits must.
  int64_t panel_rows() const {
    const MatmulProblem& p = work_.problem;
    const int64_t size = size_of(p.dtype);
    const int64_t panels =
        std::min({layout_.bytes() / kLeastPanelBytes, p.m / kLeastPanelRows, kMostPanels});
    // Rows of one element are a single line, which a panel could start anywhere in, unaligned.
    if (panels < 2 || p.k == 1 || request_.out || request_.value_on_device || p.products() > 1 ||
        call_.runtime().info().unified_memory || p.a.col_stride != size ||
        p.a.row_stride != p.k * size || a_.buffer_bytes == 0) {
      return p.m;
    }
    return round_up(ceil_div(p.m, panels), kLeastPanelRows / 4);
  }

  // `uploads` starts with a's. The last panel moves back inside the matrix, so one plan fits all.
  void in_panels(std::vector<Transfer>& uploads, const std::function<void()>& compute,
                 const Array& out, const Allocation& result_buffer) {
    MatmulProblem& p = work_.problem;
    const Transfer a = uploads.front(), c = transfer_to(out, result_buffer);
    for (int64_t begin = 0; begin < rows_; begin += p.m) {
      const int64_t end = std::min(begin + p.m, rows_);
      uploads.front() = a.part(begin * p.k, end * p.k);
      call_.upload(uploads, /*more_to_come=*/end < rows_);
      uploads.resize(1);
      p.a.address = a.buffer.address + (end - p.m) * p.a.row_stride;
      p.c.address = c.buffer.address + (end - p.m) * p.c.row_stride;
      compute();
      call_.download(c.part(begin * p.n, end * p.n), /*page_locked=*/out.block != nullptr);
    }
  }

  Transfer transfer_to(const Array& out, const Allocation& buffer) const {
    const View flat = flattened(out.view, row_major_order(out.view.rank()));
    return {{flat, request_.out_dtype, 0, flat.count()}, buffer};
  }

  bool usable_in_place(const View& host_view, DType dtype) const {
    return call_.runtime().kernels().matmul.front().a_layouts == Layouts::any ||
           holds_aligned(host_view, dtype);
  }

  // The kernel writes to `out` itself if it can reach it, and reads nothing from there.
  void place_result() {
    if (const Array* out = request_.out) {
      call_.await(*out);
      c_ = out->view;
      const bool aliased = may_overlap(c_, a_.view) || may_overlap(c_, b_.view) ||
                           (bias_ && may_overlap(c_, bias_->view));
      in_place_ = !aliased &&
                  (out->runtime || (usable_in_place(c_, request_.out_dtype) && call_.try_wrap(c_)));
      if (in_place_) return;
    }
    require_device_room(call_.runtime(), layout_, "the result");
    c_ = layout_;
    c_.address = kPlaceholder;
  }

  // Returns the buffer that stands in for `out`, if one must.
  std::optional<Allocation> bind_result(const Array& out) {
    std::optional<Allocation> buffer;
    if (!request_.out) {
      c_ = out.view;
      in_place_ = c_.address || call_.try_wrap(c_);
    }
    if (!in_place_) {
      buffer = out.view.host ? call_.buffer(layout_.bytes()) : call_.temporary(layout_.bytes());
      c_.address = buffer->address;
    }
    work_.problem.c.address = c_.address;
    return buffer;
  }

  // Returns the vector that the bias must first be copied to, unless kernels can read it as it is.
  std::optional<View> bind_bias() {
    if (!bias_) return std::nullopt;
    View& given = bias_->view;
    if (given.rank() == 0) given = {nullptr, given.address, given.element, {shape_.n}, {0}};
    View dense = dense_view(given.shape, accumulator_of(request_.dtype), {0});
    if (given.element == dense.element && given.strides == dense.strides) {
      work_.problem.bias = given.address;
      return std::nullopt;
    }
    work_.problem.bias = dense.address = call_.temporary(dense.bytes()).address;
    return dense;
  }

  // Returns how many bytes of zeros the operands need.
  int64_t bind_operands() {
    int64_t zero_bytes = 0;
    if (request_.a->view.count() == 0) {
      zero_bytes = std::max(shape_.m, shape_.n) * size_of(request_.dtype);
      a_.view.address = b_.view.address = call_.temporary(zero_bytes).address;
    }
    work_.problem.a.address = a_.view.address;
    work_.problem.b.address = b_.view.address;
    return zero_bytes;
  }

  Call& call_;
  const MatmulRequest& request_;
  MatmulShape shape_;
  const View& layout_;  // of a dense, row-major result
  Input a_, b_;
  std::optional<Input> bias_;
  View c_;
  bool in_place_ = false;
  BatchedMatmul work_;  // of one panel
  int64_t rows_ = 0;    // of all the panels
};

}  // namespace

Outcome matmul(Runtime& runtime, const MatmulRequest& request) {
  const View &a = request.a->view, &b = request.b->view;
  const MatmulShape shape = matmul_shape(a.shape, b.shape);
  const View layout =
      dense_view(shape.result, request.out_dtype, row_major_order(shape.result.size()));
  const MatmulKernel* forced = forced_kernel(runtime, runtime.kernels().matmul, request);
  check_bias(request.bias, shape.n);
  check_stream(runtime, request, {request.a, request.b, request.bias});
  check_result(runtime, request, layout);

  Outcome outcome;
  Call call(runtime, request.stream);
  if (layout.count() == 0) {
    if (!request.out) outcome.value = call.allocate_value(layout, request.value_on_device);
    outcome.kernel = kNoKernel;
  } else {
    MatmulCall product(call, request, shape, layout);
    MatmulPlan plan = product.plan(forced);
    if (!request.out) outcome.value = call.allocate_value(layout, request.value_on_device);
    product.run(plan, request.out ? *request.out : *outcome.value);
    outcome.kernel = plan.kernel->name;
    outcome.operations = 2.0 * double(layout.count()) * double(shape.k);
    outcome.bytes = (double(without_repeats(a).count()) + double(without_repeats(b).count())) *
                        size_of(request.dtype) +
                    double(layout.bytes());
  }
  outcome.timing = call.finish();
  return outcome;
}

}  // namespace gpukern
