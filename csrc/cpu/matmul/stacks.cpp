#include "cpu/matmul/stacks.h"

#include <algorithm>
#include <utility>

#include "cpu/matmul/block.h"
#include "cpu/spans.h"

namespace gpukern::cpu {
namespace {

constexpr int64_t kRunBytes = 16 << 10;  // of products, which stay in the L1 cache for every tile
constexpr int64_t kMostBytes = kRunBytes / 4;  // of one, so that several share each call

// Products that lie at even distances.
struct Run {
  int64_t count, m, n, k;
  View a, b, c;
  Distances apart;

  static Run of(const MatmulProblem& p, int64_t outer, int64_t first, int64_t count) {
    return {count,
            p.m,
            p.n,
            p.k,
            view_of(p.a, outer, first),
            view_of(p.b, outer, first),
            view_of(p.c, outer, first),
            {p.a.inner_stride, p.b.inner_stride, p.c.inner_stride}};
  }

  Run transposed() const {  // c' = b' a'
    return {count,
            n,
            m,
            k,
            b.transposed(),
            a.transposed(),
            c.transposed(),
            {apart.b, apart.a, apart.c}};
  }

  // Nothing is packed, so rows that are not contiguous go a column at a time.
  int64_t tile_cols(const Loops& loops) const {
    return has_plain_rows(b, loops) && has_plain_rows(c, loops) ? loops.tile_cols() : 1;
  }

  int64_t count_tiles(const Loops& loops) const {
    return ceil_div(m, loops.tile_rows) * ceil_div(n, tile_cols(loops));
  }

  // Tiles of one column waste their other lanes. They win only if few, and small or thin.
  bool repays_packing(const Loops& loops) const {
    constexpr int64_t kFewTiles = 6, kFewTerms = 256, kThinSide = 2;
    if (n > 1 && tile_cols(loops) > 1) return false;
    return count_tiles(loops) > kFewTiles || (m * n * k > kFewTerms && std::min(m, n) > kThinSide);
  }

  // One call takes the same tile of every product.
  void multiply(const Loops& loops) const {
    const int64_t cols = tile_cols(loops);
    for (int64_t row = 0; row < m; row += loops.tile_rows) {
      for (int64_t col = 0; col < n; col += cols) {
        const auto [loop, lanes] = loops.tile_for(std::min<int64_t>(loops.tile_rows, m - row),
                                                  std::min(cols, n - col), /*b_is_padded=*/false);
        loop({count, k, a.from(row, 0), b.from(0, col).rows(), c.from(row, col).rows(), lanes,
              lanes, apart});
      }
    }
  }
};

}  // namespace

bool multiply_as_stack(const Loops& loops, MatmulProblem p, const Method& method) {
  const double bytes = (double(p.m) * p.k + double(p.k) * p.n + double(p.m) * p.n) * loops.bytes();
  const auto plain = [&](const Matrix& x) { return x.element == loops.dtype; };
  if (bytes > kMostBytes || !plain(p.a) || !plain(p.b) || !plain(p.c)) return false;
  if (!output_of(p, 0, 0, false).is_plain()) return false;
  if (method.by_dots || method.step < p.k) return false;

  const Run given = Run::of(p, 0, 0, 1), turned = given.transposed();
  const bool turns = turned.count_tiles(loops) < given.count_tiles(loops);
  if ((turns ? turned : given).repays_packing(loops)) return false;

  if (p.outer > p.inner) {
    std::swap(p.outer, p.inner);
    for (Matrix* x : {&p.a, &p.b, &p.c}) std::swap(x->outer_stride, x->inner_stride);
  }
  const int64_t each = std::min(int64_t(kRunBytes / bytes), p.inner);
  const int64_t runs = ceil_div(p.inner, each);
  const auto span = [&](int64_t start, int64_t count) {
    for (int64_t index = start; index < start + count; ++index) {
      const int64_t first = index % runs * each;
      const Run run = Run::of(p, index / runs, first, std::min(each, p.inner - first));
      (turns ? run.transposed() : run).multiply(loops);
    }
  };
  for_each_span(p.outer * runs, each * int64_t(bytes), span, 1);
  return true;
}

}  // namespace gpukern::cpu
