#include "core/planner.h"

#include "core/choice_cache.h"
#include "core/device_copy.h"
#include "core/threads.h"

namespace gpukern {
namespace {

constexpr int64_t kCacheLineBytes = 128;
constexpr double kCopyLaunchSeconds = 2e-6;
constexpr double kCopyEfficiency = 0.75;     // of the theoretical bandwidth
constexpr double kAssumedBytesPerS = 200e9;  // where the device does not say

// One of a, b and c.
struct Role {
  Matrix MatmulProblem::* matrix;
  int64_t MatmulProblem::* rows;
  int64_t MatmulProblem::* cols;
  int64_t BatchLevel::* loop_stride;
};

using P = MatmulProblem;
constexpr Role kRoles[] = {{&P::a, &P::m, &P::k, &BatchLevel::a_stride},
                           {&P::b, &P::k, &P::n, &BatchLevel::b_stride},
                           {&P::c, &P::m, &P::n, &BatchLevel::c_stride}};
constexpr int kOut = 2;

// What a kernel asks of one matrix. The alignment is a power of two.
struct Needs {
  Layouts layouts = Layouts::any;
  int64_t alignment = 0;

  bool operator!=(const Needs& other) const {
    return layouts != other.layouts || alignment != other.alignment;
  }
};

Needs needs_of(const MatmulKernel& kernel, int role) {
  if (role == kOut) {
    return {kernel.a_layouts == Layouts::any ? Layouts::any : Layouts::row_major,
            kernel.out_alignment};
  }
  return {role == 0 ? kernel.a_layouts : kernel.b_layouts, kernel.operand_alignment};
}

// Rewrites the strides of axes of size 1, which mean nothing, so that `x` is in the given order.
bool orient(Matrix& x, int64_t rows, int64_t cols, bool column_major, int64_t alignment) {
  const int64_t size = x.element.bytes;
  const int64_t lines = column_major ? cols : rows, length = column_major ? rows : cols;
  int64_t step = column_major ? x.row_stride : x.col_stride;
  int64_t pitch = column_major ? x.col_stride : x.row_stride;
  if (length == 1) step = size;
  if (lines == 1) pitch = round_up(length * size, kCacheLineBytes);
  if (step != size || pitch < length * size || (pitch & (alignment - 1)) != 0) return false;
  if (column_major && pitch == size) return false;  // `dense` would read that as row-major
  x.row_stride = column_major ? step : pitch;
  x.col_stride = column_major ? pitch : step;
  return true;
}

// Makes `x` what the kernel will see. Returns the bytes to repack it into, or 0 if it fits as it
// is.
int64_t fit(Matrix& x, const BatchedMatmul& work, int role, Needs needs) {
  if (needs.layouts == Layouts::any) return 0;
  const MatmulProblem& p = work.problem;
  const DType dtype = role == kOut ? p.out_dtype : p.dtype;
  const int64_t rows = p.*kRoles[role].rows, cols = p.*kRoles[role].cols, size = size_of(dtype);
  const int64_t alignment = std::max(needs.alignment, size);
  const bool either = needs.layouts == Layouts::either_major;
  const bool leans_to_columns =
      rows > 1 && (cols == 1 || std::abs(x.row_stride) < std::abs(x.col_stride));
  const bool column_major = either ? leans_to_columns : needs.layouts == Layouts::column_major;

  uintptr_t offsets = x.address.offset | static_cast<uintptr_t>(x.outer_stride | x.inner_stride);
  for (const BatchLevel& loop : work.loops) offsets |= loop.*kRoles[role].loop_stride;
  if (x.element == dtype && (offsets & (alignment - 1)) == 0 && x.outer_stride >= 0 &&
      x.inner_stride >= 0 &&
      (orient(x, rows, cols, column_major, alignment) ||
       (either && orient(x, rows, cols, !column_major, alignment)))) {
    return 0;
  }

  const int64_t line_bytes = (column_major ? std::max<int64_t>(rows, 2) : cols) * size;
  const bool long_lines = line_bytes >= 4 * kCacheLineBytes;
  const int64_t pitch = round_up(line_bytes, long_lines ? kCacheLineBytes : alignment);
  int64_t bytes = pitch * (column_major ? cols : rows);
  const auto level = [&bytes](int64_t old_stride, int64_t count) {  // A broadcast stays one.
    return old_stride == 0 ? 0 : std::exchange(bytes, bytes * count);
  };
  const int64_t inner_stride = level(x.inner_stride, p.inner);
  const int64_t outer_stride = level(x.outer_stride, p.outer);
  x = {kPlaceholder, dtype, pitch, size, outer_stride, inner_stride};
  if (column_major) std::swap(x.row_stride, x.col_stride);
  return bytes;
}

// Why the kernel cannot take a problem, whatever its layout; null if it may.
const char* basic_refusal(const MatmulKernel& kernel, const MatmulProblem& p, bool allow_tf32) {
  if (kernel.tf32 && !allow_tf32)
    return "it is less exact than float32, so it needs precision='tf32'";
  if (kernel.a_layouts == Layouts::any) return nullptr;
  if (std::max({p.m, p.n, p.k, p.products()}) > INT32_MAX) {
    return "each dimension, and the number of products, must be under 2^31; split the work";
  }
  return nullptr;
}

MatmulPlan cheapest_plan(Runtime& runtime, const BatchedMatmul& work, const MatmulKernel* forced,
                         bool allow_tf32) {
  const MatmulProblem& given = work.problem;
  const double bandwidth = runtime.info().memory_bytes_per_s;
  const double copy_rate = kCopyEfficiency * (bandwidth > 0 ? bandwidth : kAssumedBytesPerS);

  MatmulPlan best, candidate;
  candidate.problem = given;
  Needs fitted[3];  // Neighbouring rows mostly ask the same, so the last fit is kept.
  const char* refusal = "no kernel has this type";
  const std::string* failure = nullptr;
  for (const MatmulKernel& kernel : runtime.kernels().matmul) {
    if ((forced && forced != &kernel) || !kernel.dtypes.contains(given.dtype)) continue;
    if (const char* why = basic_refusal(kernel, given, allow_tf32)) {
      if (forced || !kernel.tf32) refusal = why;
      continue;
    }
    candidate.cost = 0;
    for (int role = 0; role < 3; ++role) {
      if (const Needs needs = needs_of(kernel, role); needs != fitted[role]) {
        Matrix& x = candidate.problem.*kRoles[role].matrix = given.*kRoles[role].matrix;
        candidate.repacked_bytes[role] = fit(x, work, role, fitted[role] = needs);
      }
      if (const auto bytes = static_cast<double>(candidate.repacked_bytes[role])) {
        candidate.cost += kCopyLaunchSeconds + 2 * bytes / copy_rate;
      }
    }
    if (const char* why = kernel.refusal ? kernel.refusal(candidate.problem) : nullptr) {
      refusal = why;
    } else if (const std::string* withdrawn = runtime.health().of(kernel, given.dtype).failure()) {
      failure = withdrawn;
    } else if (candidate.cost += kernel.cost(candidate.problem);
               !best.kernel || candidate.cost < best.cost) {
      candidate.kernel = &kernel;
      best = candidate;
    }
  }
  if (best.kernel) return best;
  if (failure)
    throw DeviceError(forced ? *failure : "no kernel is left for this work: " + *failure);
  throw ValueError((forced ? "kernel '" + forced->name + "'" : runtime.label()) +
                   " cannot take M x N x K = " + std::to_string(given.m) + " x " +
                   std::to_string(given.n) + " x " + std::to_string(given.k) + " in a batch of " +
                   std::to_string(given.products()) + ": " + refusal);
}

View view_of(const Matrix& x, const Matrix& packed, const MatmulProblem& p, const Role& role) {
  return {nullptr,
          x.address,
          x.element,
          {packed.outer_stride ? p.outer : 1, packed.inner_stride ? p.inner : 1, p.*role.rows,
           p.*role.cols},
          {x.outer_stride, x.inner_stride, x.row_stride, x.col_stride}};
}

// Calls `visit(given)` for each launch, with the arrays as they came.
template <class Visit>
void for_each_launch(const BatchedMatmul& work, Visit visit) {
  if (work.loops.empty()) return visit(work.problem);
  int64_t launches = 1;
  for (const BatchLevel& loop : work.loops) launches *= loop.size;
  for (int64_t launch = 0; launch < launches; ++launch) {
    MatmulProblem given = work.problem;
    int64_t rest = launch;
    for (const BatchLevel& loop : work.loops) {
      for (const Role& role : kRoles) {
        Address& address = (given.*role.matrix).address;
        address = address + rest % loop.size * loop.*role.loop_stride;
      }
      rest /= loop.size;
    }
    poll_interrupt();
    visit(given);
  }
}

MatmulProblem as_launched(const MatmulPlan& plan, const MatmulProblem& given) {
  MatmulProblem p = plan.problem;
  p.bias = given.bias;
  for (int role = 0; role < 3; ++role) {
    const auto matrix = kRoles[role].matrix;
    if (plan.repacked_bytes[role] == 0) (p.*matrix).address = (given.*matrix).address;
  }
  return p;
}

// One launch, with its repacking.
void enqueue_once(Queue& queue, const MatmulPlan& plan, const MatmulProblem& given) {
  const MatmulProblem p = as_launched(plan, given);
  const auto repack = [&](int role) {
    const Matrix &packed = p.*kRoles[role].matrix, &own = given.*kRoles[role].matrix;
    const View theirs = view_of(own, packed, p, kRoles[role]);
    const View ours = view_of(packed, packed, p, kRoles[role]);
    role == kOut ? enqueue_copy(queue, theirs, ours) : enqueue_copy(queue, ours, theirs);
  };
  for (int role = 0; role < kOut; ++role) {
    if (plan.repacked_bytes[role] != 0) repack(role);
  }
  plan.kernel->launch(queue, p, plan.workspace);
  if (plan.repacked_bytes[kOut] != 0) repack(kOut);
}

}  // namespace

uint64_t MatmulPlan::variant() const {
  uint64_t variant = reinterpret_cast<uintptr_t>(kernel) << 2 | static_cast<int>(problem.dtype);
  for (bool trait : {problem.out_dtype != problem.dtype, problem.a.dense().column_major,
                     problem.b.dense().column_major, repacked_bytes[0] != 0, repacked_bytes[1] != 0,
                     repacked_bytes[2] != 0, static_cast<bool>(workspace)}) {
    variant = variant << 1 | trait;
  }
  return variant;
}

MatmulPlan plan_matmul(Runtime& runtime, const BatchedMatmul& work, const MatmulKernel* forced,
                       bool allow_tf32) {
  if (forced || !work.loops.empty()) return cheapest_plan(runtime, work, forced, allow_tf32);
  const MatmulKernel*& choice = remembered_choice(runtime, work.problem, allow_tf32);
  if (choice && !runtime.health().of(*choice, work.problem.dtype).failure()) {
    MatmulPlan plan;
    plan.kernel = choice;
    plan.problem = work.problem;
    for (int role = 0; role < 3; ++role) {
      Matrix& x = plan.problem.*kRoles[role].matrix;
      plan.repacked_bytes[role] = fit(x, work, role, needs_of(*choice, role));
    }
    return plan;
  }
  const MatmulPlan plan = cheapest_plan(runtime, work, nullptr, allow_tf32);
  choice = plan.kernel;
  return plan;
}

void allocate_plan(Call& call, MatmulPlan& plan, const BatchedMatmul& work) {
  for (int role = 0; role < 3; ++role) {
    if (const int64_t bytes = plan.repacked_bytes[role]) {
      (plan.problem.*kRoles[role].matrix).address = call.temporary(bytes).address;
    }
  }
  if (!plan.kernel->workspace) return;
  size_t bytes = 0;  // Launches may differ in alignment, and so in what they need.
  for_each_launch(work, [&](const MatmulProblem& given) {
    bytes = std::max(bytes, plan.kernel->workspace(as_launched(plan, given)));
  });
  if (bytes) plan.workspace = call.temporary(bytes).address;
}

void enqueue_plan(Queue& queue, const MatmulPlan& plan, const BatchedMatmul& work) {
  for_each_launch(work, [&](const MatmulProblem& given) { enqueue_once(queue, plan, given); });
}

}  // namespace gpukern
