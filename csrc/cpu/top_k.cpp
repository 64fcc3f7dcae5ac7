// Scans each row once. Only elements that beat the k-th best so far are kept, and on most data few
// do, so whole blocks are passed over after one vector comparison.
#include <limits>
#include <vector>

#include "cpu/ops.h"
#include "cpu/spans.h"

namespace gpukern::cpu {
namespace {

constexpr int kBlock = 32;

// `Bits` is a signed integer of the float's size. Keys are ordered as the elements are ranked.
template <class Bits>
void select(const TopKProblem& p, Bits infinity) {
  constexpr Bits kLargest = std::numeric_limits<Bits>::max();
  const Bits flip = p.largest ? 0 : -1;
  const auto key_of = [=](Bits bits) -> Bits {
    const Bits size = bits & kLargest;
    return (size > infinity ? kLargest : bits < 0 ? Bits(-size) : size) ^ flip;
  };
  struct Candidate {
    Bits key;
    int32_t index;
    bool operator<(const Candidate& other) const {  // is better than
      return key != other.key ? key > other.key : index < other.index;
    }
  };

  const auto rows = [&](int64_t first, int64_t count) {
    std::vector<Candidate> kept;
    for (int64_t row = first; row < first + count; ++row) {
      const Bits* const x = p.x.as<Bits>() + row * p.row_stride;
      kept.clear();
      for (int32_t i = 0; i < p.k; ++i) kept.push_back({key_of(x[i]), i});
      const auto drop_the_worse = [&] {
        if (p.k == 1) kept.front() = kept.back();  // Each is better than the bar.
        if (p.k > 1) std::nth_element(kept.begin(), kept.begin() + (p.k - 1), kept.end());
        kept.resize(p.k);
        return kept.back().key;
      };
      Bits bar = drop_the_worse();
      for (int64_t start = p.k; start < p.width; start += kBlock) {
        const int64_t end = std::min(start + kBlock, p.width);
        Bits any = 0;
        for (int64_t i = start; i < end; ++i) any |= key_of(x[i]) > bar;
        for (int64_t i = start; any && i < end; ++i) {
          if (key_of(x[i]) <= bar) continue;
          kept.push_back({key_of(x[i]), static_cast<int32_t>(i)});
          if (kept.size() == 2 * size_t(p.k)) bar = drop_the_worse();
        }
      }
      drop_the_worse();
      std::sort(kept.begin(), kept.end());
      for (int i = 0; i < p.k; ++i) {
        p.values.as<Bits>()[row * p.k + i] = x[kept[i].index];
        p.indices.as<int64_t>()[row * p.k + i] = kept[i].index;
      }
    }
  };
  for_each_span(p.rows, p.width * sizeof(Bits) + 256 * p.k, rows, 1);
}

}  // namespace

void top_k(const TopKProblem& p) {
  switch (p.dtype) {
    case DType::f16:
      return select<int16_t>(p, 0x7c00);
    case DType::bf16:
      return select<int16_t>(p, 0x7f80);
    case DType::f32:
      return select<int32_t>(p, 0x7f800000);
    case DType::f64:
      return select<int64_t>(p, 0x7ff0000000000000);
    default:
      throw TypeError(std::string("the CPU cannot rank ") + name_of(p.dtype));
  }
}

}  // namespace gpukern::cpu
