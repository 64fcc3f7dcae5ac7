// A float64 product from int8 ones, by the second scheme of Ozaki, Uchino and Imamura. Host code.
//
// Each row of a and column of b is scaled by a power of two, to a length of about 2^58, and rounded
// to integers. Their product is found modulo each of 15 coprime numbers up to 256, as an exact int8
// product, and rebuilt by the Chinese remainder theorem. So the only error is the first rounding.
//
// That is small beside a line's typical element, but not beside its least. A guard therefore asks
// that two thirds of each line be a quarter of its root mean square or more. Any two such lines
// have large elements in common, which keeps the error within a float64 sum's. Otherwise the int8
// work is cancelled on the device, and the native kernel runs.
#pragma once

#include <functional>

#include "core/contract/device.h"
#include "simt/estimate.h"

namespace gpukern::simt {

inline constexpr int kModuli = 15;
constexpr uint32_t modulus_at(int index) {
  constexpr uint32_t kLargestCoprime[kModuli] = {256, 255, 253, 251, 247, 241, 239, 233,
                                                 229, 227, 223, 217, 211, 199, 197};
  return kLargestCoprime[index];
}

// Words on the device, which start as zeros.
struct Verdict {
  uint32_t ruled_out, accepted;
};

// One pass. b is measured and split as the a of a transposed problem. Each line has an int32
// exponent.
struct ResiduePass {
  enum class Kind { measure, split, rebuild } kind;
  Address verdict;
  MatmulProblem problem;  // the first two read only a, m and k
  Address a_exponents, b_exponents;
  Matrix residues;  // one matrix for each modulus: int8 that `split` writes, or int32 sums
};

// The workspace holds the residues of a panel of b, those of some rows of a, and their products.
class ResiduePlan {
 public:
  explicit ResiduePlan(const MatmulProblem& p) : p_(p), pitch_(round_up(p.k, 128)) {
    constexpr double kPanelBytes = 1 << 30, kRowBytes = 768 << 20;
    const auto even = [](int64_t lines, double most) {
      constexpr int64_t kTile = 256;
      const int64_t parts = ceil_div(lines, std::max(int64_t(most) / kTile * kTile, kTile));
      return std::min(round_up(ceil_div(lines, parts), kTile), round_up(lines, 4));
    };
    cols_ = even(p.n, std::min<double>(kPanelBytes / double(kModuli * pitch_), 16384));
    rows_ = even(p.m, kRowBytes / double(kModuli * (pitch_ + 4 * cols_)));
  }

  size_t bytes() const { return size_t(offset_of(kEnd)); }

  // Calls `pass(ResiduePass)` and `multiply(problem)` in the order that they must run.
  template <class Pass, class Multiply>
  void visit(Address workspace, Pass pass, Multiply multiply) const {
    using Kind = ResiduePass::Kind;
    const auto at = [&](Part part) { return workspace + offset_of(part); };
    const auto planes = [&](Part part, DType dtype, int64_t rows, int64_t length) {
      const int64_t size = size_of(dtype);
      return Matrix{at(part), dtype, length * size, size, 0, rows * length * size};
    };
    const auto turned = [](MatmulProblem x) {
      x.a = x.b, x.m = x.n;
      std::swap(x.a.row_stride, x.a.col_stride);
      return x;
    };
    pass({Kind::measure, workspace, p_, at(kRowExponents), {}, {}});
    pass({Kind::measure, workspace, turned(p_), at(kColumnExponents), {}, {}});
    for (int64_t left = 0; left < p_.n; left += cols_) {
      MatmulProblem panel = p_.from(0, 0, 0, left);
      panel.n = std::min(panel.n, cols_);
      const Matrix b = planes(kB, DType::i8, cols_, pitch_);
      pass({Kind::split, workspace, turned(panel), at(kColumnExponents) + 4 * left, {}, b});
      for (int64_t top = 0; top < (p_.upper_only ? left + panel.n : p_.m); top += rows_) {
        const int64_t skipped = p_.upper_only ? std::max<int64_t>(top - left, 0) : 0;
        MatmulProblem part = panel.from(0, 0, top, skipped), exact;
        part.m = std::min(part.m, rows_);
        exact.dtype = DType::i8, exact.out_dtype = DType::i32;
        exact.m = part.m, exact.n = part.n, exact.k = p_.k, exact.inner = kModuli;
        exact.a = planes(kA, DType::i8, rows_, pitch_),
        exact.c = planes(kSums, DType::i32, rows_, cols_);
        exact.b = {b.address + skipped * pitch_, DType::i8, 1, pitch_, 0, b.inner_stride};
        exact.skip_if = workspace + offsetof(Verdict, ruled_out);
        const Address row_exponents = at(kRowExponents) + 4 * top;
        pass({Kind::split, workspace, part, row_exponents, {}, exact.a});
        multiply(exact);
        pass({Kind::rebuild, workspace, part, row_exponents,
              at(kColumnExponents) + 4 * (left + skipped), exact.c});
      }
    }
  }

 private:
  enum Part { kVerdict, kRowExponents, kColumnExponents, kA, kB, kSums, kEnd };

  int64_t offset_of(Part part) const {
    const int64_t sizes[] = {sizeof(Verdict),
                             4 * p_.m,
                             4 * p_.n,
                             kModuli * rows_ * pitch_,
                             kModuli * cols_ * pitch_,
                             4 * kModuli * rows_ * cols_};
    int64_t offset = 0;
    for (int i = 0; i < part; ++i) offset += round_up(sizes[i], 256);
    return offset;
  }

  const MatmulProblem& p_;
  const int64_t pitch_;
  int64_t rows_, cols_;
};

// `int8` multiplies the residues, and `native` takes the data that the guard rules out. Both must
// honour `skip_if`, and need no workspace for a `reproducible` product.
inline MatmulKernel residue_kernel(const Machine& machine, MatmulKernel int8, MatmulKernel native,
                                   std::function<void(Queue&, const ResiduePass&)> launch_pass) {
  MatmulKernel kernel = native;
  kernel.name = int8.name + "_residues";
  kernel.dtypes = {DType::f64};
  kernel.tile = int8.tile;
  kernel.summation = 0;
  kernel.optional = true;
  const auto unsplit = [](MatmulProblem p) { return p.reproducible = true, p; };
  kernel.refusal = [](const MatmulProblem& p) -> const char* {
    if (p.products() > 1) return "it takes no batches";
    if (std::max(p.m, p.n) > 1 << 24) return "it takes up to 2^24 rows and columns";
    return p.k >= 1 << 17 ? "it needs k under 2^17, for int32 to hold its sums" : nullptr;
  };
  kernel.workspace = [](const MatmulProblem& p) { return ResiduePlan(p).bytes(); };
  kernel.cost = [=](const MatmulProblem& p) {
    constexpr double kPassEfficiency = 0.8;
    // A float64 sum of few terms errs less than the rounding to integers might.
    if (std::min(p.m, p.n) < 256 || p.k < 1024) return 1e3 * native.cost(p);
    double seconds = 0;
    const auto pass = [&](const ResiduePass& x) {
      const MatmulProblem& part = x.problem;
      const double bytes = x.kind == ResiduePass::Kind::rebuild ? (4.0 * kModuli + 8) * part.n
                           : x.kind == ResiduePass::Kind::split ? (8.0 + kModuli) * part.k
                                                                : 16.0 * part.k;
      seconds +=
          machine.seconds(0, bytes * double(part.m) / (kPassEfficiency * machine.bytes_per_s));
    };
    ResiduePlan(p).visit({}, pass,
                         [&](const MatmulProblem& exact) { seconds += int8.cost(unsplit(exact)); });
    return seconds;
  };
  kernel.launch = [=](Queue& queue, const MatmulProblem& p, Address workspace) {
    queue.fill(workspace, 0, sizeof(Verdict));
    ResiduePlan(p).visit(
        workspace, [&](const ResiduePass& pass) { launch_pass(queue, pass); },
        [&](const MatmulProblem& exact) { int8.launch(queue, unsplit(exact), {}); });
    MatmulProblem otherwise = unsplit(p);
    otherwise.skip_if = workspace + offsetof(Verdict, accepted);
    native.launch(queue, otherwise, {});
  };
  return kernel;
}

// From two kernels of the table, if it has them.
inline void add_residue_kernel(const Machine& machine, const std::string& int8,
                               const std::string& native,
                               std::function<void(Queue&, const ResiduePass&)> launch_pass,
                               KernelTable& table) {
  const auto find = [&](const std::string& name) {
    return std::find_if(table.matmul.begin(), table.matmul.end(),
                        [&](const MatmulKernel& kernel) { return kernel.name == name; });
  };
  if (find(int8) == table.matmul.end()) return;
  table.matmul.push_back(
      residue_kernel(machine, *find(int8), *find(native), std::move(launch_pass)));
}

}  // namespace gpukern::simt
