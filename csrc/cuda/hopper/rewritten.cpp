#include "cuda/hopper/rewritten.h"

#include <algorithm>

#include "cuda/hopper/launch.h"
#include "cuda/hopper/passes.h"

namespace gpukern::cuda::hopper {
namespace {

// A problem whose rewritten operands would take more goes in parts.
constexpr double kMaxRewrittenBytes = 512 << 20;
constexpr int64_t kMinPartExtent = 256, kDeepestReproducible = 1 << 17;
constexpr int64_t kFlagBytes = 128;  // which keeps what follows aligned

// One of the problem's operands, and what the pass makes of it. Rewritten lines start on 128 bytes,
// whichever way they run.
struct Target {
  Matrix MatmulProblem::* matrix;
  int64_t extent;  // rows of a, or columns of b
  bool k_major, aligned, splits;
  int element_bytes;  // of all its terms; 0 if the kernel reads the operand where it lies
  int64_t outer, inner, k;

  Target(const GemmKernel& kernel, const MatmulProblem& p, bool is_a)
      : matrix(is_a ? &MatmulProblem::a : &MatmulProblem::b), extent(is_a ? p.m : p.n) {
    const Matrix& x = p.*matrix;
    k_major = x.column_major() != is_a;
    aligned = (int64_t(x.address.offset) | x.pitch() | x.inner_stride | x.outer_stride) % 16 == 0;
    splits = kernel.math == Math::terms && is_a == kernel.transposed;
    const bool stays = kernel.math == Math::terms && !splits && aligned;
    element_bytes = splits ? 2 * kTerms : stays ? 0 : x.element.bytes;
    outer = x.outer_stride ? p.outer : 1, inner = x.inner_stride ? p.inner : 1;
    k = round_up(p.k, kPanel);
  }

  int64_t lines() const { return k_major ? extent : k; }
  int64_t length() const { return k_major ? k : round_up(extent, kPanel); }
  double bytes() const { return double(outer * inner) * lines() * length() * element_bytes; }

  void redirect(MatmulProblem& p, Address address) const {
    if (element_bytes == 0) return;
    const DType dtype = splits ? DType::bf16 : p.dtype;
    const int64_t line_bytes = length() * (k_major ? element_bytes : size_of(dtype));
    const int64_t matrix_bytes = lines() * length() * element_bytes;
    Matrix& x = p.*matrix;
    const bool column_major = x.column_major();
    x = {address,
         dtype,
         line_bytes,
         size_of(dtype),
         outer > 1 ? inner * matrix_bytes : 0,
         inner > 1 ? matrix_bytes : 0};
    if (column_major) std::swap(x.row_stride, x.col_stride);
  }

  Rewrite rewrite(const MatmulProblem& p, Address address) const {
    return {(p.*matrix).dense(),
            address.as(),
            k_major,
            aligned,
            splits,
            int(k_major ? extent : p.k),
            int(k_major ? p.k : extent),
            element_bytes ? int(outer * inner * lines() * length() / 8) : 0,
            Divisor(length() / 8),
            Divisor(lines()),
            Divisor(inner)};
  }
};

// The workspace holds a, b, the flag that asks for a repair, and any slices' sums.
struct Targets {
  Target a, b;

  Targets(const GemmKernel& kernel, const MatmulProblem& p)
      : a(kernel, p, true), b(kernel, p, false) {}
  double bytes() const { return a.bytes() + b.bytes(); }
};

// The first and largest part: the batch is halved until it fits, and then the larger operand.
MatmulProblem first_part(const GemmKernel& kernel, MatmulProblem p) {
  for (Targets x(kernel, p); x.bytes() > kMaxRewrittenBytes; x = {kernel, p}) {
    if (p.products() > 1) {
      int64_t& count = p.outer > 1 ? p.outer : p.inner;
      count = ceil_div(count, 2);
    } else {
      const bool rows =
          p.m > kMinPartExtent && (p.n <= kMinPartExtent || x.a.bytes() > x.b.bytes());
      int64_t& extent = rows ? p.m : p.n;
      extent = round_up(ceil_div(extent, 2), kMinPartExtent);
      if (p.upper_only) p.m = p.n = extent;  // Square parts keep the diagonal to themselves.
    }
  }
  return p;
}

// The part of `p`, at most as large as `first`, whose corner is at the given indices.
MatmulProblem part_at(const MatmulProblem& p, const MatmulProblem& first, int64_t outer,
                      int64_t inner, int64_t row, int64_t column) {
  MatmulProblem part = p.from(outer, inner, row, column);
  for (auto size :
       {&MatmulProblem::outer, &MatmulProblem::inner, &MatmulProblem::m, &MatmulProblem::n}) {
    part.*size = std::min(part.*size, first.*size);
  }
  part.upper_only &= part.m == part.n;
  return part;
}

}  // namespace

MatmulProblem as_rewritten(const GemmKernel& kernel, MatmulProblem p, Address workspace) {
  const Targets x(kernel, p);
  x.a.redirect(p, workspace), x.b.redirect(p, workspace + int64_t(x.a.bytes()));
  return p;
}

double seconds_in_passes(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p,
                         const Costs& costs) {
  const bool splits = kernel.math == Math::terms;
  const double writing = Targets(kernel, p).bytes() / gpu.memory_bytes_per_s;
  return (splits ? costs.split_and_repair : costs.repack) / gpu.clock_hz +
         (splits ? costs.splitting : costs.repacking) * writing;
}

void launch_part(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p, const Plan& plan,
                 Address workspace, cudaStream_t stream) {
  const Targets x(kernel, p);
  const Rewrite a = x.a.rewrite(p, workspace), b = x.b.rewrite(p, workspace + int64_t(x.a.bytes()));
  const Address flag = workspace + int64_t(x.bytes()), slices = flag + kFlagBytes;
  bool* const needs_repair = kernel.math == Math::terms ? flag.as<bool>() : nullptr;
  check(launch_rewrite(kernel.math, a, b, needs_repair, stream),
        "launch the rewriting of operands");
  launch_gemm(gpu, kernel, as_rewritten(kernel, p, workspace), plan, slices, stream, needs_repair);
  if (!needs_repair) return;
  check(launch_repair(p, output_of(p), needs_repair, gpu.multiprocessors, stream),
        "launch a product's repair");
}

const char* rewritten_refusal(const GemmKernel& kernel, const MatmulProblem& p) {
  MatmulProblem smallest = p;
  smallest.outer = smallest.inner = 1;
  smallest.a.address = smallest.b.address = {nullptr, 4};  // unaligned, which takes the most
  smallest.m = std::min(p.m, kMinPartExtent), smallest.n = std::min(p.n, kMinPartExtent);
  // The kernel of a reproducible product may depend on k alone.
  if (p.reproducible ? p.k > kDeepestReproducible
                     : Targets(kernel, smallest).bytes() > kMaxRewrittenBytes) {
    return "k is too deep for its 512 MiB of workspace";
  }
  return refusal_of(kernel, p);
}

double rewritten_cost(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p) {
  const MatmulProblem part = first_part(kernel, p);
  const double parts =
      double(p.products()) * p.m * p.n / (double(part.products()) * part.m * part.n);
  if (p.upper_only && part.m < p.m) {
    MatmulProblem whole = part;
    whole.upper_only = false;
    return parts / 2 * rewritten_cost(gpu, kernel, whole);
  }
  return parts * (seconds_in_passes(gpu, kernel, part) +
                  quickest_plan(gpu, kernel, as_rewritten(kernel, part)).seconds);
}

size_t rewritten_workspace(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p) {
  const MatmulProblem part = first_part(kernel, p);
  const Plan plan = choose_plan(gpu, kernel, as_rewritten(kernel, part));
  return size_t(Targets(kernel, part).bytes()) + kFlagBytes + slice_bytes(part, plan);
}

void launch_rewritten(const Gpu& gpu, const GemmKernel& kernel, const MatmulProblem& p,
                      Address workspace, cudaStream_t stream) {
  const MatmulProblem first = first_part(kernel, p);
  const Plan plan = choose_plan(gpu, kernel, as_rewritten(kernel, first));
  for (int64_t outer = 0; outer < p.outer; outer += first.outer) {
    for (int64_t inner = 0; inner < p.inner; inner += first.inner) {
      for (int64_t row = 0; row < p.m; row += first.m) {
        for (int64_t column = 0; column < p.n; column += first.n) {
          if (p.upper_only && column + first.n <= row) continue;
          launch_part(gpu, kernel, part_at(p, first, outer, inner, row, column), plan, workspace,
                      stream);
        }
      }
    }
  }
}

}  // namespace gpukern::cuda::hopper
