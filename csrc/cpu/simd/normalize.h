// softmax, layer_norm and rms_norm of one row, which stays in the cache between the passes.
#pragma once

#include "cpu/simd/math.h"

namespace gpukern::cpu {
namespace {

template <class S, DType kStored>
class RowNormalizer {
 public:
  using Value = typename S::Value;
  using Scalar = typename S::Scalar;

  explicit RowNormalizer(const RowTask& task) : t_(task) {}

  void softmax() const {
    Value tops = S::broadcast(-kInfinity);
    for (int64_t at = 0; at < t_.width; at += S::kLanes) {
      const Value x = score(at);
      tops = x > tops ? x : tops;  // A NaN reaches the sum instead.
    }
    Scalar top = tops[0];
    for (int lane = 1; lane < S::kLanes; ++lane) top = tops[lane] > top ? tops[lane] : top;
    if (top == -kInfinity) top = 0;

    constexpr bool kKeepsWeights = kStored == S::kType;  // or else they would be rounded twice
    Sum total;
    for (int64_t at = 0; at < t_.width; at += S::kLanes) {
      const Value weight = Math<S>::template exp<true>(score(at) - top);
      if (kKeepsWeights) write(at, weight);
      total.add(weight);
    }
    const double sum = total.value();
    const Scalar factor = sum == 0 ? 0 : 1 / sum;
    for (int64_t at = 0; at < t_.width; at += S::kLanes) {
      write(at, factor * (kKeepsWeights ? read<kStored>(t_.y, at)
                                        : Math<S>::template exp<true>(score(at) - top)));
    }
  }

  void norm(bool centred) const {
    Sum first;
    for (int64_t at = 0; centred && at < t_.width; at += S::kLanes)
      first.add(read<kStored>(t_.x, at));
    // The mean's own rounding can be much of a small spread, so the second pass measures it too.
    const Scalar centre = first.value() / t_.width;
    Sum rest, squares;
    for (int64_t at = 0; at < t_.width; at += S::kLanes) {
      const Value x = within(at, read<kStored>(t_.x, at) - centre, 0);
      rest.add(x), squares.add(x * x);
    }
    const double offset = centred ? rest.value() / t_.width : 0;
    const double variance = squares.value() / t_.width - offset * offset;
    const Scalar factor = 1 / ::sqrt((variance < 0 ? 0 : variance) + t_.epsilon);
    for (int64_t at = 0; at < t_.width; at += S::kLanes) {
      Value y = (read<kStored>(t_.x, at) - centre - Scalar(offset)) * factor;
      if (t_.weight) y *= parameter(t_.weight, t_.wide_weight, at);
      write(at, t_.bias ? y + parameter(t_.bias, t_.wide_bias, at) : y);
    }
  }

 private:
  static constexpr Scalar kInfinity = __builtin_inff();

  // In two levels, so that a long row keeps its later terms.
  class Sum {
   public:
    GPUKERN_INLINE void add(Value x) {
      lanes_ += x;
      if (++terms_ % 32 == 0) total_ = value(), lanes_ = Value{};
    }
    GPUKERN_INLINE double value() const {
      Value sums = lanes_;
      GPUKERN_UNROLL
      for (int half = S::kLanes / 2; half > 0; half /= 2) {
        GPUKERN_UNROLL
        for (int lane = 0; lane < half; ++lane) sums[lane] += sums[lane + half];
      }
      return total_ + sums[0];
    }

   private:
    Value lanes_ = {};
    double total_ = 0;
    unsigned terms_ = 0;
  };

  // Lanes past the row's end read as zero, and are not written.
  template <DType kType>
  GPUKERN_INLINE Value read(const char* row, int64_t at) const {
    constexpr int kSize = size_of(kType);
    if (at + S::kLanes <= t_.width) return S::template read<kType>(row + at * kSize);
    return S::template read_first<kType>(row + at * kSize, int(t_.width - at));
  }

  GPUKERN_INLINE void write(int64_t at, Value value) const {
    constexpr int kSize = size_of(kStored);
    if (at + S::kLanes <= t_.width) return S::template write<kStored>(t_.y + at * kSize, value);
    S::template write_first<kStored>(t_.y + at * kSize, value, int(t_.width - at));
  }

  GPUKERN_INLINE Value within(int64_t at, Value value, Scalar beyond) const {
    if (at + S::kLanes <= t_.width) return value;
    return S::lane_numbers() < Scalar(t_.width - at) ? value : S::broadcast(beyond);
  }

  GPUKERN_INLINE Value parameter(const char* row, bool wide, int64_t at) const {
    return wide ? read<S::kType>(row, at) : read<kStored>(row, at);
  }

  GPUKERN_INLINE Value score(int64_t at) const {
    Value x = read<kStored>(t_.x, at) * Scalar(t_.scale);
    if (t_.bias) {
      const Value bias = parameter(t_.bias, t_.wide_bias, at);
      x = bias == -kInfinity ? bias : x + bias;
    }
    return within(at, x, -kInfinity);
  }

  const RowTask t_;
};

template <class S, DType kStored>
void normalize_row(const RowTask& task) {
  using Formula = NormalizeProblem::Formula;
  const RowNormalizer<S, kStored> row(task);
  task.formula == Formula::softmax ? row.softmax() : row.norm(task.formula == Formula::layer_norm);
}

}  // namespace
}  // namespace gpukern::cpu
