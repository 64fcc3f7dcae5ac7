#include "core/ops/matmul_fitting.h"

#include "core/runtime/strided_copy.h"
#include "core/runtime/threads.h"

namespace gpukern {
namespace {

constexpr int64_t kCacheLineBytes = 128;
constexpr double kCopyLaunchSeconds = 2e-6;
constexpr double kCopyEfficiency = 0.75;  // of the theoretical bandwidth

// One of a, b and c.
struct Role {
  Matrix MatmulProblem::* matrix;
  int64_t MatmulProblem::* rows;
  int64_t MatmulProblem::* cols;
};

using P = MatmulProblem;
constexpr Role kRoles[] = {{&P::a, &P::m, &P::k}, {&P::b, &P::k, &P::n}, {&P::c, &P::m, &P::n}};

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
int64_t fit(Matrix& x, const BatchedMatmul& work, int role, const MatmulKernel& kernel) {
  if (kernel.a_layouts == Layouts::any || x.element == DType::i4) return 0;
  const MatmulProblem& p = work.problem;
  const Layouts layouts = role == kC   ? Layouts::row_major
                          : role == kB ? kernel.b_layouts
                                       : kernel.a_layouts;
  const bool keeps_type = role == kC || is_narrow(p.dtype);
  const DType dtype = keeps_type ? x.element.dtype : p.dtype;
  const int64_t rows = p.*kRoles[role].rows, cols = p.*kRoles[role].cols, size = size_of(dtype);
  const int64_t alignment =
      std::max<int64_t>(role == kC ? kernel.out_alignment : kernel.operand_alignment, size);
  const bool either = layouts == Layouts::either_major;
  const bool leans_to_columns =
      rows > 1 && (cols == 1 || std::abs(x.row_stride) < std::abs(x.col_stride));
  const bool column_major = either ? leans_to_columns : layouts == Layouts::column_major;

  uintptr_t offsets = x.address.offset | static_cast<uintptr_t>(x.outer_stride | x.inner_stride);
  for (const BatchLevel& loop : work.loops) offsets |= loop.strides[role];
  if (x.element == dtype && (offsets & (alignment - 1)) == 0 && x.outer_stride >= 0 &&
      x.inner_stride >= 0 &&
      (orient(x, rows, cols, column_major, alignment) ||
       (either && orient(x, rows, cols, !column_major, alignment)))) {
    return 0;
  }

  const int64_t line_bytes = (column_major ? std::max<int64_t>(rows, 2) : cols) * size;
  const bool long_lines = line_bytes >= 4 * kCacheLineBytes;
  const int64_t pitch =
      round_up(line_bytes, long_lines ? std::max(kCacheLineBytes, alignment) : alignment);
  int64_t bytes = pitch * (column_major ? cols : rows);
  const auto level = [&bytes](int64_t old_stride, int64_t count) {  // A broadcast stays one.
    return old_stride == 0 ? 0 : std::exchange(bytes, bytes * count);
  };
  const int64_t inner_stride = level(x.inner_stride, p.inner);
  const int64_t outer_stride = level(x.outer_stride, p.outer);
  x = {{}, dtype, pitch, size, outer_stride, inner_stride};
  if (column_major) std::swap(x.row_stride, x.col_stride);
  return bytes;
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
      for (int i = 0; i < kMatrices; ++i) {
        Address& address = matrices_of(given)[i]->address;
        address = address + rest % loop.size * loop.strides[i];
      }
      rest /= loop.size;
    }
    poll_interrupt();
    visit(given);
  }
}

// A product that is ready to be enqueued.
struct Fitted {
  const MatmulKernel& kernel;
  BatchedMatmul work;
  MatmulProblem problem;
  bool repacked[3];
  Address workspace;

  MatmulProblem as_launched(const MatmulProblem& given) const {
    MatmulProblem p = problem;
    p.epilogue.residual.address = given.epilogue.residual.address;
    p.a_scales = given.a_scales, p.b_scales = given.b_scales;
    for (int role = 0; role < 3; ++role) {
      const auto matrix = kRoles[role].matrix;
      if (!repacked[role]) (p.*matrix).address = (given.*matrix).address;
    }
    return p;
  }

  void operator()(Queue& queue) const {
    for_each_launch(work, [&](const MatmulProblem& given) {
      const MatmulProblem p = as_launched(given);
      const auto repack = [&](int role) {
        if (!repacked[role]) return;
        const Matrix &packed = p.*kRoles[role].matrix, &own = given.*kRoles[role].matrix;
        const View theirs = view_of(own, packed, p, kRoles[role]);
        const View ours = view_of(packed, packed, p, kRoles[role]);
        role == kC ? enqueue_copy(queue, theirs, ours) : enqueue_copy(queue, ours, theirs);
      };
      for (int role = 0; role < kC; ++role) repack(role);
      kernel.launch(queue, p, workspace);
      repack(kC);
    });
  }
};

}  // namespace

Fitting::Fitting(const BatchedMatmul& work, const MatmulKernel& kernel)
    : work_(work), kernel_(kernel), problem_(work.problem) {
  for (int role = 0; role < 3; ++role) {
    repacked_bytes_[role] = fit(problem_.*kRoles[role].matrix, work, role, kernel);
  }
}

bool Fitting::fuses() const {
  const Fusions& fusions = kernel_.fuses;
  const Matrix &residual = problem_.epilogue.residual, &c = problem_.c;
  if (!fusions.activations.contains(problem_.epilogue.activation)) return false;
  if (!residual.address) return true;
  if (!fusions.residual || (residual.address == c.address && !fusions.residual_in_place) ||
      repacked_bytes_[kC] != 0 || residual.element != c.element ||
      residual.col_stride != c.element.bytes) {
    return false;
  }
  // Negative strides set the sign bit.
  int64_t strides = problem_.n * c.element.bytes;
  for (const Matrix* x : {&residual, &c})
    strides |= x->row_stride | x->inner_stride | x->outer_stride;
  for (const BatchLevel& loop : work_.loops) strides |= loop.strides[kC] | loop.strides[kResidual];
  const uintptr_t offsets = residual.address.offset | c.address.offset | uintptr_t(strides);
  return strides >= 0 && offsets % fusions.residual_alignment == 0;
}

Offer Fitting::offer(const Runtime& runtime) const {
  const MatmulProblem& p = problem_;
  if (kernel_.a_layouts != Layouts::any && std::max({p.m, p.n, p.k, p.products()}) > INT32_MAX) {
    return {"each dimension, and the number of products, must be under 2^31; split the work"};
  }
  if (is_narrow(p.dtype) && !kernel_.a_dtypes.contains(p.a.element.dtype)) {
    return {"it does not multiply these two types"};
  }
  double repacking = 0;
  for (int64_t bytes : repacked_bytes_) {
    if (bytes != 0) repacking += seconds_to_copy(runtime, double(bytes));
  }
  Offer offer = offer_of(kernel_, p);
  offer.seconds += repacking;
  return offer;
}

void Fitting::add_to(Plan& plan) const {
  Fitted fitted{kernel_, work_, problem_, {}, {}};
  std::shared_ptr<void> held[3];
  uint64_t variant = (index_of(problem_.a.element.dtype) << 8 | index_of(problem_.out_dtype)) << 8 |
                     static_cast<int>(problem_.epilogue.activation);
  for (int role = 0; role < 3; ++role) {
    Matrix& x = fitted.problem.*kRoles[role].matrix;
    fitted.repacked[role] = repacked_bytes_[role] != 0;
    variant = variant << 2 | fitted.repacked[role] << 1 | x.column_major();
    if (!fitted.repacked[role]) continue;
    const Array memory = plan.workspace(repacked_bytes_[role]);
    x.address = memory.view.address;
    held[role] = memory.owner;
  }
  size_t bytes = 0;  // Launches may differ in alignment, and so in what they need.
  if (kernel_.workspace) {
    for_each_launch(work_, [&](const MatmulProblem& given) {
      bytes = std::max(bytes, kernel_.workspace(fitted.as_launched(given)));
    });
  }
  const Array workspace = plan.workspace(bytes);
  fitted.workspace = workspace.view.address;
  plan.add(std::move(fitted), variant << 1 | bool(problem_.epilogue.residual.address));
}

double seconds_to_copy(const Runtime& runtime, double bytes) {
  return kCopyLaunchSeconds + 2 * bytes / (kCopyEfficiency * runtime.kernels().copy_bytes_per_s);
}

bool reads_any_layout(const Runtime& runtime, DType dtype) {
  const auto& kernels = runtime.kernels().matmul;
  return std::all_of(kernels.begin(), kernels.end(), [dtype](const MatmulKernel& kernel) {
    return kernel.a_layouts == Layouts::any || !kernel.dtypes.contains(dtype) || !kernel.launch;
  });
}

}  // namespace gpukern
