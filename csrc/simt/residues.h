// The passes around the int8 products of residue_plan.h.
#pragma once

#include <utility>

#include "simt/product.h"
#include "simt/residue_plan.h"

namespace gpukern::simt {

// The moduli's product is 2^117.78, so lines of length 2^58.35 have products under 0.49 of it.
inline constexpr int kLengthBits = 58;
inline constexpr double kLengthSlack = 0.785;  // 2^-0.35

// Calls `visit(index)` with each modulus's index as a constant, since dividing by one is quick.
template <class Visit, int... kIndex>
__device__ __forceinline__ void for_each_modulus(Visit visit,
                                                 std::integer_sequence<int, kIndex...>) {
  (visit(std::integral_constant<int, kIndex>{}), ...);
}
template <class Visit>
__device__ __forceinline__ void for_each_modulus(Visit visit) {
  for_each_modulus(visit, std::make_integer_sequence<int, kModuli>{});
}

struct LineArgs {
  Operand x;
  int lines, k;
  Verdict* verdict;
  int32_t* exponents;
  char* residues;
  int64_t pitch, plane;      // in bytes
  Divisor<uint32_t> groups;  // of lines

  __device__ __forceinline__ const double* line_at(int line) const {
    return static_cast<const double*>(x.data) + line * x.line_stride;
  }
};

inline constexpr int kMeasuredLines = 8, kSplitLines = 16, kSplitRun = 8;

// Finds each line's exponent, and rules the product out unless the line is even enough.
template <class Vendor>
__global__ void __launch_bounds__(kThreads) measure_lines(const LineArgs args) {
  constexpr int kSharers = kThreads / kMeasuredLines;
  __shared__ double shares[kMeasuredLines][kSharers];
  const int thread = static_cast<int>(threadIdx.x);
  const int slot = args.x.depth_major ? thread / kSharers : thread % kMeasuredLines;
  const int rank = args.x.depth_major ? thread % kSharers : thread / kMeasuredLines;
  const int line = smaller<int>(blockIdx.x * kMeasuredLines + slot, args.lines - 1);
  const double* const values = args.line_at(line);
  Vendor::await_inputs();
  // Once another block has ruled the product out, nothing that this one finds can matter.
  const int depth = args.verdict->ruled_out ? 0 : args.k;
  const auto total_of = [&](auto term) {
    double total = 0;
#pragma unroll 16
    for (int k = rank; k < depth; k += kSharers) total += term(values[k * args.x.depth_stride]);
    __syncthreads();
    shares[slot][rank] = total;
    __syncthreads();
    total = 0;
    for (int i = 0; i < kSharers; ++i) total += shares[slot][i];
    return total;
  };

  // Far from overflow and underflow. A line of zeros passes too, and a NaN fails.
  const double squares = total_of([](double x) { return x * x; });
  const bool in_range = squares > 0x1p-900 && squares < 0x1p900;
  const double least = in_range ? sqrt(squares / args.k) / 4 : 0;
  const double large = total_of([least](double x) { return fabs(x) > least ? 1.0 : 0.0; });
  if (rank != 0) return;
  if (in_range ? 3 * large < 2.0 * args.k : squares != 0 || large != 0) args.verdict->ruled_out = 1;
  int exponent = 0;
  if (in_range) frexp(sqrt(squares) * kLengthSlack, &exponent);
  args.exponents[line] = kLengthBits - exponent;
}

// The residue from -128 to 127 of the integer that, with 2^59 added, has these 20-bit limbs.
template <uint32_t kModulus>
__device__ __forceinline__ uint32_t residue_of(const uint32_t (&limbs)[3]) {
  constexpr uint32_t kHalf = kModulus / 2, kMiddle = (1 << 20) % kModulus;
  constexpr uint32_t kHigh = (uint64_t{1} << 40) % kModulus;
  constexpr uint32_t kShift = kHalf + kModulus - (uint64_t{1} << 59) % kModulus;
  return ((limbs[0] + limbs[1] * kMiddle + limbs[2] * kHigh + kShift) % kModulus - kHalf) & 0xff;
}

// A thread takes a run of one line. Four neighbours write a whole sector of each modulus.
template <class Vendor>
__global__ void __launch_bounds__(kThreads) split_lines(const LineArgs args) {
  constexpr int kRuns = kThreads / kSplitLines;
  const int thread = static_cast<int>(threadIdx.x);
  uint32_t step = blockIdx.x;
  const int group = static_cast<int>(args.groups.take(step));
  const int line = group * kSplitLines +
                   (args.x.depth_major ? thread / kRuns : thread % 8 + thread / 32 % 2 * 8);
  const int run = args.x.depth_major ? thread % kRuns : thread / 8 % 4 + thread / 64 * 4;
  const int first = (static_cast<int>(step) * kRuns + run) * kSplitRun;
  Vendor::await_inputs();
  if (args.verdict->ruled_out || line >= args.lines) return;
  if (blockIdx.x == 0 && thread == 0) args.verdict->accepted = 1;

  const double factor = bits_as<double>(uint64_t(1023 + args.exponents[line]) << 52);
  uint32_t limbs[kSplitRun][3];
#pragma unroll
  for (int i = 0; i < kSplitRun; ++i) {
    const double x = first + i < args.k ? args.line_at(line)[(first + i) * args.x.depth_stride] : 0;
    const auto shifted = static_cast<uint64_t>(llrint(x * factor) + (int64_t{1} << 59));
#pragma unroll
    for (int limb = 0; limb < 3; ++limb) limbs[i][limb] = shifted >> 20 * limb & 0xfffff;
  }
  for_each_modulus([&](auto index) {
    Pack<uint32_t, kSplitRun / 4> words = {};
#pragma unroll
    for (int i = 0; i < kSplitRun; ++i)
      words.at[i / 4] |= residue_of<modulus_at(index)>(limbs[i]) << i % 4 * 8;
    store(args.residues + index * args.plane + line * args.pitch + first, words);
  });
}

// The number that is 1 modulo this modulus, and 0 modulo the others. Index kModuli gives their
// product.
constexpr __uint128_t basis_at(int index) {
  __uint128_t others = 1;
  for (int i = 0; i < kModuli; ++i) others *= i == index ? 1 : modulus_at(i);
  __uint128_t basis = others;
  while (index < kModuli && basis % modulus_at(index) != 1) basis += others;
  return basis;
}

template <int kIndex>
struct Basis {
  static constexpr uint64_t kLow = uint64_t(basis_at(kIndex)),
                            kHigh = uint64_t(basis_at(kIndex) >> 64);
  static constexpr float kShare = float(double(kHigh) / double(uint64_t(basis_at(kModuli) >> 64)));

  static __device__ __forceinline__ __uint128_t times(uint32_t x) {
    return (__uint128_t{kHigh} << 64 | kLow) * x;
  }
};

// Rounds to nearest: the bits that are dropped first leave a mark, which breaks any false tie.
__device__ __forceinline__ double to_double(__uint128_t signed_bits) {
  const bool negative = signed_bits >> 127;
  const __uint128_t x = negative ? -signed_bits : signed_bits;
  const auto high = static_cast<uint64_t>(x >> 64), low = static_cast<uint64_t>(x);
  const int shift = high ? int(bits_as<uint64_t>(static_cast<double>(high)) >> 52) - 1022 : 0;
  const uint64_t kept =
      static_cast<uint64_t>(x >> shift) | ((low & ((uint64_t{1} << shift) - 1)) != 0);
  return static_cast<double>(kept) *
         bits_as<double>(uint64_t{negative} << 63 | uint64_t(1023 + shift) << 52);
}

struct RebuildArgs {
  const Verdict* verdict;
  const int32_t *row_exponents, *column_exponents;
  const char* sums;
  int64_t pitch, plane;  // in bytes
  int m, n;
  Divisor<uint32_t> pairs;  // in a row
  Output<double> c;
};

template <class Vendor>
__global__ void __launch_bounds__(kThreads) rebuild(const RebuildArgs args) {
  using Pair = Pack<int32_t, 2>;
  auto row = static_cast<int>(thread_in_grid());
  const int col = Pair::size * args.pairs.take(row), count = args.n - col;
  Vendor::await_inputs();
  if (args.verdict->ruled_out || row >= args.m) return;

  Pair sums[kModuli];
#pragma unroll
  for (int i = 0; i < kModuli; ++i)
    sums[i] = load<Pair>(args.sums + i * args.plane + row * args.pitch + 4 * col);
  double values[Pair::size];
#pragma unroll
  for (int j = 0; j < Pair::size; ++j) {
    // The total wraps around, but what is left after the moduli's product is taken out fits.
    __uint128_t total = 0;
    float products = 0.5f;
    for_each_modulus([&](auto index) {
      constexpr uint32_t kModulus = modulus_at(index),
                         kShift = (uint32_t{1} << 31) / kModulus * kModulus;
      const uint32_t residue = (static_cast<uint32_t>(sums[index].at[j]) + kShift) % kModulus;
      total += Basis<index>::times(residue);
      products += Basis<index>::kShare * static_cast<float>(residue);
    });
    total -= Basis<kModuli>::times(static_cast<uint32_t>(products));
    const int column = col + smaller(j, count - 1);
    values[j] = ldexp(to_double(total), -args.row_exponents[row] - args.column_exponents[column]) +
                args.c.bias_at<double>(column);
  }
  activate(args.c.activation, values);
  const Place place = args.c.moved({}, row, col);
  args.c.put<double>(place, args.c.finish<double, Pair::size>(place, values, count), count);
}

template <class Vendor>
void launch_residue_pass(Vendor& vendor, const ResiduePass& pass) {
  using By = Divisor<uint32_t>;
  const MatmulProblem& p = pass.problem;
  const Matrix& planes = pass.residues;
  if (pass.kind == ResiduePass::Kind::rebuild) {
    const int64_t pairs = ceil_div(p.n, 2);
    const RebuildArgs args = {pass.verdict.as<Verdict>(),
                              pass.a_exponents.as<int32_t>(),
                              pass.b_exponents.as<int32_t>(),
                              planes.address.as<char>(),
                              planes.row_stride,
                              planes.inner_stride,
                              int(p.m),
                              int(p.n),
                              By(pairs),
                              output_of<double>(p)};
    return vendor.launch(rebuild<Vendor>, ceil_div(p.m * pairs, kThreads), kThreads, args);
  }
  const int64_t groups = ceil_div(p.m, kSplitLines), size = sizeof(double);
  const Operand lines = {p.a.address.as(),      p.a.row_stride / size, p.a.col_stride / size, 0, 0,
                         p.a.col_stride == size};
  const LineArgs args = {lines,
                         int(p.m),
                         int(p.k),
                         pass.verdict.as<Verdict>(),
                         pass.a_exponents.as<int32_t>(),
                         planes.address.as<char>(),
                         planes.row_stride,
                         planes.inner_stride,
                         By(groups)};
  if (pass.kind == ResiduePass::Kind::measure) {
    return vendor.launch(measure_lines<Vendor>, ceil_div(p.m, kMeasuredLines), kThreads, args);
  }
  vendor.launch(split_lines<Vendor>, groups * ceil_div(p.k, kThreads / kSplitLines * kSplitRun),
                kThreads, args);
}

}  // namespace gpukern::simt
