// The kernels that a Workload can repeat.
#include "core/device_copy.h"
#include "core/measure.h"
#include "core/planner.h"
#include "core/request_checks.h"
#include "core/self_test.h"

namespace gpukern {
namespace {

// The layout that `copy_to_device` gives an array.
View on_device(const Array& array) {
  View view = dense_view(array.view.shape, array.view.element.dtype(), memory_order(array.view));
  if (view.count() == 0) throw ValueError("an empty array leaves nothing to measure");
  view.address = kPlaceholder;
  return view;
}

void require_type(const Array& array, DType dtype) {
  if (array.view.element != Element(dtype)) {
    throw TypeError(std::string("the arrays to measure on must hold ") + name_of(dtype));
  }
}

// For a step that needs no workspace.
std::function<Job::Step(Call&)> always(Job::Step step) {
  return [step = std::move(step)](Call&) { return step; };
}

}  // namespace

Job matmul_job(Runtime& runtime, const MatmulRequest& request) {
  require_type(*request.a, request.dtype);
  require_type(*request.b, request.dtype);
  const View a = on_device(*request.a), b = on_device(*request.b);
  const MatmulShape shape = matmul_shape(a.shape, b.shape);
  View c = dense_view(shape.result, request.out_dtype, row_major_order(shape.result.size()));
  c.address = kPlaceholder;
  BatchedMatmul work = batch_matmul(shape, a, b, c);
  work.problem.dtype = request.dtype;
  work.problem.out_dtype = request.out_dtype;

  const MatmulKernel* forced = forced_kernel(runtime, runtime.kernels().matmul, request);
  Call planning(runtime);
  MatmulPlan plan;
  do {
    plan = plan_matmul(runtime, work, forced, request.allow_tf32);
  } while (!ready_to_run(planning, request, *plan.kernel));
  planning.finish();

  const auto prepare = [plan, work](Call& call) mutable -> Job::Step {
    allocate_plan(call, plan, work);
    return [plan, work](Queue& queue, const Slot& slot) mutable {
      work.problem.a.address = slot.inputs[0];
      work.problem.b.address = slot.inputs[1];
      work.problem.c.address = slot.output;
      enqueue_plan(queue, plan, work);
    };
  };
  return {plan.kernel->name, {request.a, request.b}, c, prepare};
}

Job add_relu_mul_job(Runtime& runtime, const AddReluMulRequest& request) {
  require_type(*request.x, request.dtype);
  const AddReluMulKernel* kernel = forced_kernel(runtime, runtime.kernels().add_relu_mul, request);
  if (!kernel) throw ValueError("name the kernel to measure");
  Call planning(runtime);
  if (!ready_to_run(planning, request, *kernel)) {
    throw DeviceError(*runtime.health().of(*kernel, request.dtype).failure());
  }
  planning.finish();

  const View x = on_device(*request.x);
  AddReluMulProblem problem;
  problem.dtype = request.dtype;
  problem.count = x.count();
  problem.bias = round_to_accumulator(request.bias_scalar, request.dtype);
  problem.scale = round_to_accumulator(request.scale, request.dtype);
  const auto step = [kernel, problem](Queue& queue, const Slot& slot) mutable {
    problem.x = slot.inputs[0];
    problem.y = slot.output;
    kernel->launch(queue, problem);
  };
  return {kernel->name, {request.x}, x, always(step)};
}

Job copy_job(const Array& source) {
  const View layout = on_device(source);
  const auto step = [from = layout, to = layout](Queue& queue, const Slot& slot) mutable {
    from.address = slot.inputs[0];
    to.address = slot.output;
    enqueue_copy(queue, to, from);
  };
  return {"copy", {&source}, layout, always(step)};
}

Job peak_job(const PeakKernel& kernel, int64_t iterations) {
  if (iterations < 1 || iterations > kernel.max_iterations) {
    throw ValueError(kernel.name + " takes from 1 to " + std::to_string(kernel.max_iterations) +
                     " iterations");
  }
  const auto step = [&kernel, iterations](Queue& queue, const Slot& slot) {
    kernel.launch(queue, iterations, slot.output);
  };
  return {kernel.name, {}, dense_view({kernel.outputs}, DType::f32, {0}), always(step)};
}

}  // namespace gpukern
