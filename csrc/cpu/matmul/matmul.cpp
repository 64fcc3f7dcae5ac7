// Hands the blocks of a batch of products to the threads. Blocks share nothing, so no thread ever
// waits for another.
#include "cpu/matmul/matmul.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/runtime/threads.h"
#include "cpu/matmul/block.h"
#include "cpu/matmul/plan.h"
#include "cpu/matmul/stacks.h"

namespace gpukern::cpu {
namespace {

class Batch {
 public:
  Batch(const Loops& loops, const MatmulProblem& problem, const Method& method)
      : loops_(loops),
        problem_(problem),
        method_(method),
        partition_(choose_partition(loops, problem, method_)),
        blocks_down_(ceil_div(method_.m, partition_.rows)),
        blocks_across_(ceil_div(method_.n, partition_.cols)) {
    if (method_.slices > 1) slice_sums_.emplace();
  }

  void run() const {
    const int64_t groups = ceil_div(problem_.products(), partition_.products);
    parallel_for(groups * method_.slices * blocks_down_ * blocks_across_, partition_.threads,
                 [this](int64_t task, int) { multiply(task); });
    if (!slice_sums_) return;
    parallel_for(problem_.products() * method_.m, partition_.threads,
                 [this](int64_t row, int) { join_slices(row / method_.m, row % method_.m); });
  }

 private:
  // A product's place at the two levels of the batch.
  struct Place {
    int64_t outer, inner;
  };

  Place place_of(int64_t product) const {
    return {product / problem_.inner, product % problem_.inner};
  }

  Factor factor_of(bool is_b, Place place) const {
    return Factor::of(problem_, is_b != method_.transposed, place.outer, place.inner);
  }

  Output final_output(Place place) const {
    return output_of(problem_, place.outer, place.inner, method_.transposed);
  }

  Output slice_output(int64_t product, int64_t slice) const {
    const int64_t row_bytes = method_.n * loops_.bytes();
    char* sums = slice_sums_->data() + (product * method_.slices + slice) * method_.m * row_bytes;
    return {{sums, row_bytes, loops_.bytes(), loops_.dtype}, {}};
  }

  void multiply(int64_t task) const {
    const auto next_digit = [&task](int64_t base) {
      return std::exchange(task, task / base) % base;
    };
    const int64_t col = next_digit(blocks_across_) * partition_.cols;
    const int64_t row = next_digit(blocks_down_) * partition_.rows;
    const int64_t slice = next_digit(method_.slices), k = slice * method_.slice_depth;
    const int64_t first = task * partition_.products;
    const int64_t end = std::min(first + partition_.products, problem_.products());

    const int64_t bottom =
        problem_.upper_only ? std::min(method_.m, col + partition_.cols) : method_.m;
    if (row >= bottom) return;
    const Scratch scratch;
    Place place = place_of(first);
    for (int64_t product = first; product < end; ++product) {
      const Output output = slice_sums_ ? slice_output(product, slice) : final_output(place);
      const Block block{factor_of(false, place).from(row, k),
                        factor_of(true, place).from(col, k),
                        output.from(row, col, loops_),
                        std::min(partition_.rows, bottom - row),
                        std::min(partition_.cols, method_.n - col),
                        std::min(method_.slice_depth, problem_.k - k),
                        method_.step};
      (method_.by_dots ? multiply_by_dots : multiply_by_tiles)(loops_, block, scratch.data());
      if (++place.inner == problem_.inner) place = {place.outer + 1, 0};
    }
  }

  // Adds up one row's slices in order. Adding a row is an epilogue whose bias is that row.
  void join_slices(int64_t product, int64_t row) const {
    const Rows total{slice_output(product, 0).c.at(row, 0)};
    for (int64_t slice = 1; slice < method_.slices; ++slice) {
      const Epilogue add{slice_output(product, slice).c.at(row, 0)};
      loops_.finish[index_of(loops_.dtype)](total, total, 1, method_.n, add);
    }
    finish(loops_, final_output(place_of(product)).from(row, 0, loops_), total, 1, method_.n);
  }

  const Loops& loops_;
  const MatmulProblem& problem_;
  const Method method_;
  const Partition partition_;
  const int64_t blocks_down_, blocks_across_;
  std::optional<Scratch> slice_sums_;
};

}  // namespace

void matmul(const Loops& loops, const MatmulProblem& problem) {
  const Method method = choose_method(loops, problem);
  if (!multiply_as_stack(loops, problem, method)) Batch(loops, problem, method).run();
}

}  // namespace gpukern::cpu
