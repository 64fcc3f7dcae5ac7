// The blocked product. For each step of k, b is packed into panels one tile wide, which stay in the
// L2 cache; then each strip of a, one tile high, sweeps across them. Sums wait in scratch memory
// between steps, so c is written once, whatever its type and layout.
#include <algorithm>

#include "core/contract/matmul.h"
#include "core/runtime/threads.h"
#include "cpu/matmul/block.h"

namespace gpukern::cpu {
namespace {

// Of b that fit the L1 cache, and so gain nothing from packing.
constexpr int64_t kSmallBytes = 24 << 10;
// Rows that may be read side by side, for the hardware to prefetch each.
constexpr int64_t kMostStreams = 16;

class TiledProduct {
 public:
  TiledProduct(const Loops& loops, const Block& block, char* scratch)
      : loops_(loops),
        block_(block),
        size_(loops.bytes()),
        panel_cols_(loops.tile_cols()),
        packed_b_(scratch),
        packed_a_{scratch + kPackedBBytes, round_up(block.step * size_, kCacheLine) | kCacheLine},
        sums_{scratch + kPackedBBytes + kPackedABytes, round_up(block.n * size_, kCacheLine)} {
    // Reading part of a vector takes longer, so many rows repay packing a panel that ends in one.
    const bool flat = is_flat(block.m, loops), ragged = block.n & (loops.lanes - 1);
    const int64_t whole = ragged && !flat ? block.n - block.n % panel_cols_ : block.n;
    const bool brief = flat || block.k * block.n * size_ <= kSmallBytes;
    unpacked_cols_ = brief && has_plain_rows(block.b.values.transposed(), loops) ? whole : 0;
    whole_panels_ = block.n / panel_cols_;
    direct_ = block.output.is_plain() && has_plain_rows(block.output.c, loops);
  }

  void run() {
    // Whole strips and whole vectors, for the sake of a transposing pack.
    const int64_t band_rows = loops_.tile_rows * std::max(8, loops_.lanes / 2);
    const bool packs_a = !reads_in_place(block_.a);
    for (k_ = 0; k_ < block_.k; k_ += block_.step) {
      if (k_ > 0) poll_interrupt();
      depth_ = std::min(block_.step, block_.k - k_);
      pack_b();
      for (int64_t band = 0; band < block_.m; band += band_rows) {
        const int64_t rows = std::min(band_rows, block_.m - band);
        const Factor source = block_.a.from(band, k_);
        if (packs_a) pack(loops_, packed_a_, source, rows, depth_, false);
        multiply_band(
            packs_a ? View{packed_a_.data, packed_a_.stride, size_, loops_.dtype} : source.view(),
            band, rows);
      }
    }
  }

 private:
  Rows panel(int64_t col) const {
    const int64_t cols = std::min(panel_cols_, (block_.n - col + loops_.lanes - 1) & -loops_.lanes);
    return {packed_b_ + col * depth_ * size_, cols * size_};
  }

  void pack_b() const {
    const Factor b = block_.b.from(0, k_);
    const bool in_one_sweep =
        b.values.col_stride == b.values.element.bytes || block_.n - unpacked_cols_ <= panel_cols_;
    const int64_t together = in_one_sweep ? depth_ : kMostStreams;
    for (int64_t row = 0; row < depth_; row += together) {
      for (int64_t col = unpacked_cols_; col < block_.n; col += panel_cols_) {
        const Rows target = panel(col);
        pack(loops_, {target.row(row), target.stride}, b.from(col, row),
             std::min(panel_cols_, block_.n - col), std::min(together, depth_ - row), true);
      }
    }
  }

  // Tiles take a's elements one at a time, so only the caches mind its layout.
  bool reads_in_place(const Factor& a) const {
    if (a.values.element != loops_.dtype) return false;
    const int64_t bytes_apart = std::abs(a.values.col_stride);
    return bytes_apart <= kCacheLine || block_.step <= kMostStreams ||
           block_.step * bytes_apart <= kSmallBytes;
  }

  // A call takes longer than a shallow tile does, so each takes many. A strip sweeps across the
  // panels while it is in the L1 cache; or if they are few and small, each goes down the strips.
  void multiply_band(const View& a, int64_t band, int64_t rows) const {
    const bool goes_down = block_.n <= panel_cols_ ||
                           (whole_panels_ < 4 && depth_ * (block_.n + rows) * size_ <= kSmallBytes);
    for (int64_t row = 0, height, strips; row < rows; row += height * strips) {
      height = std::min<int64_t>(loops_.tile_rows, rows - row);
      strips = goes_down ? uint32_t(rows - row) / uint32_t(height) : 1;
      multiply_strips(a.from(row, 0), band + row, height, strips);
    }
  }

  void multiply_strips(const View& a, int64_t row, int64_t height, int64_t strips) const {
    const bool first = k_ == 0, last = k_ + depth_ == block_.k;
    char* const sums = first && last ? sums_.data : sums_.row(row);
    const bool to_c = last && direct_;

    const View b = block_.b.from(0, k_).view();
    for (int64_t col = 0, panels; col < block_.n; col += panels * panel_cols_) {
      panels = col == 0 && strips == 1 ? std::max<int64_t>(1, whole_panels_) : 1;
      const bool in_place = col < unpacked_cols_;
      const auto [loop, lanes] = loops_.tile_for(height, block_.n - col, !in_place);
      const Rows waiting{sums + col * size_, sums_.stride};
      const Rows right = in_place ? Rows{b.at(col, 0), b.col_stride} : panel(col);
      const Rows target = to_c ? block_.output.c.from(row, col).rows() : waiting;
      const int64_t down = panels > 1 ? 0 : height, across = panels > 1 ? panel_cols_ * size_ : 0;
      const Distances apart{down * a.row_stride, in_place ? across : across * depth_,
                            down * target.stride + across};
      loop({strips * panels, depth_, a, right, target, lanes, to_c ? lanes : loops_.lanes, apart,
            first ? Rows{} : waiting, down * waiting.stride + across,
            /*b_goes_on=*/in_place && !last && row == 0});
    }
    if (!last || direct_) return;
    finish(loops_, block_.output.from(row, 0, loops_), {sums, sums_.stride}, height * strips,
           block_.n);
  }

  const Loops& loops_;
  const Block& block_;
  const int64_t size_, panel_cols_;
  char* const packed_b_;
  const Rows packed_a_;  // an odd number of cache lines apart, so that rows fall in different sets
  const Rows sums_;
  int64_t unpacked_cols_;      // of b that are read where they lie
  int64_t whole_panels_;       // which are all packed, or none
  bool direct_;                // whether tiles store c straight from their registers
  int64_t k_ = 0, depth_ = 0;  // the current step
};

}  // namespace

void multiply_by_tiles(const Loops& loops, const Block& block, char* scratch) {
  TiledProduct(loops, block, scratch).run();
}

}  // namespace gpukern::cpu
