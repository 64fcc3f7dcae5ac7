// The product on instructions that multiply groups of bytes. For each step of k, b's block is
// packed into panels, which stay in the L2 cache while each strip of a sweeps across them.
#include <algorithm>
#include <cstring>

#include "core/runtime/element_conversion.h"
#include "core/runtime/threads.h"
#include "cpu/matmul/block.h"
#include "cpu/matmul/matmul.h"

namespace gpukern::cpu {
namespace {

constexpr int64_t kSide = GroupUnit::kSide, kPanelPitch = 4 * kSide;
constexpr int64_t kStepBytes = 1024, kMostBlockSide = 512;  // A strip of a then fits the L1 cache.
constexpr int64_t kStripPitch = kStepBytes + kCacheLine, kStripBytes = kSide * kStripPitch;
constexpr int64_t kSumPitch = 4 * kMostBlockSide + kCacheLine;
static_assert(kMostBlockSide * (kStepBytes + kSumPitch) + 4 * kStripBytes <= Scratch::kBytes);

// From a source whose lines lie side by side, to [group][line].
template <class T>
void interleave(char* panel, const View& x, int64_t depth) {
  constexpr int kEach = 4 / sizeof(T);
  for (int64_t k = 0; k < depth; k += kEach, panel += kPanelPitch) {
    T rows[kEach][kSide] = {}, groups[kSide][kEach];
    for (int i = 0; i < kEach; ++i) {
      if (k + i < depth) std::memcpy(rows[i], x.at(0, k + i), sizeof rows[i]);
    }
    for (int line = 0; line < kSide; ++line) {
      for (int i = 0; i < kEach; ++i) groups[line][i] = rows[i][line];
    }
    std::memcpy(panel, groups, sizeof groups);
  }
}

class GroupedBlock {
 public:
  GroupedBlock(const GroupUnit& unit, const Loops& loops, const Block& block, char* scratch)
      : unit_(unit),
        loops_(loops),
        block_(block),
        size_(size_of(unit.dtype)),
        strip_{scratch, kStripPitch},
        spare_(scratch + kStripBytes),
        panels_(scratch + 2 * kStripBytes),
        sums_{panels_ + kMostBlockSide * kStepBytes, kSumPitch} {}

  void run() {
    for (k_ = 0; k_ < block_.k; k_ += depth_) {
      if (k_ > 0) poll_interrupt();
      depth_ = std::min(kStepBytes / size_, block_.k - k_);
      for (const Factor* x : {&block_.a, &block_.b}) {  // A step ends where any scale changes.
        depth_ = std::min(depth_, x->blocks->depth - k_ % x->blocks->depth);
      }
      groups_ = round_up(depth_ * size_, GroupUnit::kStepBytes) / 4;
      for (int64_t col = 0; col < block_.n; col += kSide) {
        pack_panel(panel(col), block_.b.from(col, k_), std::min(kSide, block_.n - col));
      }
      for (int64_t col = 0; col < block_.n && converts(); ++col) {
        column_scales_[col] = block_.b.scale_at(col, k_);
      }
      for (int64_t row = 0; row < block_.m; row += kSide) {
        multiply_strip(row, static_cast<int>(std::min(kSide, block_.m - row)));
      }
    }
  }

 private:
  char* panel(int64_t col) const { return panels_ + col * 4 * groups_; }
  bool is_exact() const { return block_.output.c.element.dtype == DType::i32; }
  bool converts() const { return unit_.dtype == DType::i8 && !is_exact(); }
  bool lies_across(const Factor& x, int64_t lines) const {
    return !x.packed && x.values.row_stride == size_ && lines == kSide;
  }

  void interleave_into(char* panel, const Factor& x) const {
    std::memset(panel + (groups_ - 16) * kPanelPitch, 0, 16 * kPanelPitch);
    (size_ == 1 ? interleave<uint8_t> : interleave<uint16_t>)(panel, x.view(), depth_);
  }

  void copy_lines(Rows target, const Factor& x, int64_t lines) const {
    const View source = x.view();
    if (x.packed) unpack(target, x, lines, depth_);
    for (int64_t line = 0; line < lines; ++line) {
      if (!x.packed && source.col_stride == size_)
        std::memcpy(target.row(line), source.at(line, 0), depth_ * size_);
      for (int64_t i = 0; !x.packed && source.col_stride != size_ && i < depth_ * size_; ++i) {
        target.row(line)[i] = source.at(line, i >> (size_ - 1))[i & (size_ - 1)];
      }
      std::memset(target.row(line) + depth_ * size_, 0, 4 * groups_ - depth_ * size_);
    }
  }

  // Groups turn between the two layouts as float32's bits do.
  void pack_panel(char* panel, const Factor& x, int64_t lines) const {
    if (lies_across(x, lines)) return interleave_into(panel, x);
    copy_lines({spare_, kStripPitch}, x, lines);
    pack(loops_, {panel, kPanelPitch}, {spare_, 4, kStripPitch, DType::f32}, groups_, lines);
  }

  void pack_strip(const Factor& x, int64_t lines) const {
    if (!lies_across(x, lines)) return copy_lines(strip_, x, lines);
    interleave_into(spare_, x);
    pack(loops_, strip_, {spare_, 4, kPanelPitch, DType::f32}, lines, groups_);
  }

  void multiply_strip(int64_t row, int rows) const {
    const bool first = k_ == 0, last = k_ + depth_ == block_.k;
    const Rows sums{sums_.row(first && last ? 0 : row), sums_.stride};
    pack_strip(block_.a.from(row, k_), rows);
    for (int i = 0; i < rows && first; ++i)
      std::memset(sums.row(i), 0, 4 * round_up(block_.n, kSide));
    float row_scales[kSide];
    for (int i = 0; i < rows && converts(); ++i) row_scales[i] = block_.a.scale_at(row + i, k_);

    for (int64_t col = 0; col < block_.n; col += kSide) {
      if (!converts()) {
        unit_.multiply({sums.data + 4 * col, sums.stride}, strip_, panel(col), groups_, rows);
        continue;
      }
      alignas(kCacheLine) int32_t tile[kSide][kSide] = {};
      unit_.multiply({reinterpret_cast<char*>(tile), kPanelPitch}, strip_, panel(col), groups_,
                     rows);
      for (int i = 0; i < rows; ++i) {
        float* const totals = reinterpret_cast<float*>(sums.row(i)) + col;
        for (int j = 0; j < kSide; ++j)
          totals[j] += float(tile[i][j]) * row_scales[i] * column_scales_[col + j];
      }
    }
    if (!last) return;
    const Output output = block_.output.from(row, 0, loops_);
    if (!is_exact()) return finish(loops_, output, sums, rows, block_.n);
    for (int i = 0; i < rows; ++i) {
      convert_run(output.c.at(i, 0), output.c.element, output.c.col_stride, sums.row(i), DType::i32,
                  4, block_.n);
    }
  }

  const GroupUnit& unit_;
  const Loops& loops_;
  const Block& block_;
  const int64_t size_;
  const Rows strip_;
  char *const spare_, *const panels_;
  const Rows sums_;
  float column_scales_[kMostBlockSide] = {};
  int64_t k_ = 0, depth_ = 0, groups_ = 0;  // of the current step
};

}  // namespace

const char* refusal_of(const GroupUnit& unit, const MatmulProblem& p) {
  const bool fits =
      p.a.element == unit.dtype && (p.b.element == unit.dtype || p.dtype == DType::i4);
  return fits ? nullptr : "it takes only operands of its own type, in the processor's byte order";
}

double estimate_seconds(const GroupUnit& unit, const MatmulProblem& p) {
  const int64_t size = size_of(unit.dtype);
  const int64_t step =
      std::min<int64_t>({kStepBytes / size, p.k, p.a_scales.depth, p.b_scales.depth});
  const double m = round_up(p.m, 16), n = round_up(p.n, kSide), steps = double(ceil_div(p.k, step));
  const double k = steps * double(round_up(step, GroupUnit::kStepBytes / size));
  const double bytes = 4 * (m + n) * k * double(size) + 8 * m * n * steps;
  return double(p.products()) *
         (1e-6 + 2 * m * n * k / unit.operations_per_s + bytes / kCoreBytesPerS);
}

void matmul(const GroupUnit& unit, const Loops& loops, const MatmulProblem& p) {
  constexpr double kLeastSecondsPerThread = 20e-6;
  const double shares = estimate_seconds(unit, p) / kLeastSecondsPerThread;
  const int threads = shares < 2 ? 1 : static_cast<int>(std::min<double>(shares, thread_count()));
  int64_t rows = std::min(kMostBlockSide, round_up(p.m, kSide)),
          cols = std::min(kMostBlockSide, round_up(p.n, kSide));
  const auto blocks = [&] { return ceil_div(p.m, rows) * ceil_div(p.n, cols) * p.products(); };
  while (threads > 1 && blocks() < 2 * threads && std::max(rows, cols) > kSide) {
    int64_t& longer = rows > cols ? rows : cols;
    longer = round_up(longer / 2, kSide);
  }
  parallel_for(blocks(), threads, [&](int64_t task, int) {
    const int64_t across = ceil_div(p.n, cols), down = ceil_div(p.m, rows),
                  product = task / across / down;
    const int64_t col = task % across * cols, row = task / across % down * rows;
    const int64_t outer = product / p.inner, inner = product % p.inner;
    if (p.upper_only && row >= col + cols) return;
    const Block block{Factor::of(p, false, outer, inner).from(row, 0),
                      Factor::of(p, true, outer, inner).from(col, 0),
                      output_of(p, outer, inner, false).from(row, col, loops),
                      std::min(rows, p.m - row),
                      std::min(cols, p.n - col),
                      p.k,
                      0};
    const Scratch scratch;
    GroupedBlock(unit, loops, block, scratch.data()).run();
  });
}

}  // namespace gpukern::cpu
