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
// Of b that are packed together: few enough streams for the hardware to prefetch each.
constexpr int64_t kPackedRows = 16;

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
    // The loops touch whole vectors, so a last panel that ends within one goes through scratch.
    const int64_t whole = block.n & (loops.lanes - 1) ? block.n - block.n % panel_cols_ : block.n;
    const bool brief = is_flat(block.m, loops) || block.k * block.n * size_ <= kSmallBytes;
    unpacked_cols_ = brief && has_plain_rows(block.b.values.transposed(), loops) ? whole : 0;
    const Output& output = block.output;
    direct_cols_ = output.is_plain() && has_plain_rows(output.c, loops) ? whole : 0;
  }

  void run() {
    // Whole strips and whole vectors, for the sake of a transposing pack.
    const int64_t band_rows = loops_.tile_rows * std::max(8, loops_.lanes / 2);
    const bool plain_a = has_plain_rows(block_.a.values, loops_);
    for (k_ = 0; k_ < block_.k; k_ += block_.step) {
      if (k_ > 0) poll_interrupt();
      depth_ = std::min(block_.step, block_.k - k_);
      pack_b();
      for (int64_t band = 0; band < block_.m; band += band_rows) {
        const int64_t rows = std::min(band_rows, block_.m - band);
        const Factor source = block_.a.from(band, k_);
        if (!plain_a) pack(loops_, packed_a_, source, rows, depth_, false);
        const Rows a = plain_a ? source.view().rows() : packed_a_;
        for (int64_t row = 0; row < rows; row += loops_.tile_rows) {
          multiply_strip({a.row(row), a.stride}, band + row,
                         std::min<int64_t>(loops_.tile_rows, rows - row));
        }
      }
    }
  }

 private:
  Rows panel(int64_t col) const { return {packed_b_ + col * depth_ * size_, panel_cols_ * size_}; }

  void pack_b() const {
    const Factor b = block_.b.from(0, k_);
    const int64_t together = b.values.col_stride == b.values.element.bytes ? depth_ : kPackedRows;
    for (int64_t row = 0; row < depth_; row += together) {
      for (int64_t col = unpacked_cols_; col < block_.n; col += panel_cols_) {
        const Rows target = panel(col);
        pack(loops_, {target.row(row), target.stride}, b.from(col, row),
             std::min(panel_cols_, block_.n - col), std::min(together, depth_ - row), true);
      }
    }
  }

  void multiply_strip(Rows a, int64_t row, int64_t rows) const {
    const bool first = k_ == 0, last = k_ + depth_ == block_.k;
    char* const sums = first && last ? sums_.data : sums_.row(row);
    const TileLoop* const tiles = loops_.tile[rows - 1];

    const View b = block_.b.from(0, k_).view();
    TileTask task{depth_, a, {}, {}, {}};
    for (int64_t col = 0; col < block_.n; col += panel_cols_) {
      const Rows waiting{sums + col * size_, sums_.stride};
      task.b = col < unpacked_cols_ ? Rows{b.at(col, 0), b.col_stride} : panel(col);
      if (!first) task.earlier = waiting;
      task.sums = last && col < direct_cols_ ? block_.output.c.from(row, col).rows() : waiting;
      int vectors = loops_.tile_vectors;
      while ((vectors - 1) * loops_.lanes >= block_.n - col) --vectors;
      tiles[vectors - 1](task);
    }
    if (last && direct_cols_ < block_.n) {
      finish(loops_, block_.output.from(row, direct_cols_, loops_),
             {sums + direct_cols_ * size_, sums_.stride}, rows, block_.n - direct_cols_);
    }
  }

  const Loops& loops_;
  const Block& block_;
  const int64_t size_, panel_cols_;
  char* const packed_b_;
  const Rows packed_a_;  // an odd number of cache lines apart, so that rows fall in different sets
  const Rows sums_;
  int64_t unpacked_cols_;      // of b that are read where they lie
  int64_t direct_cols_;        // of c that tiles store straight from their registers
  int64_t k_ = 0, depth_ = 0;  // the current step
};

}  // namespace

void multiply_by_tiles(const Loops& loops, const Block& block, char* scratch) {
  TiledProduct(loops, block, scratch).run();
}

}  // namespace gpukern::cpu
