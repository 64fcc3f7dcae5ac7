#include "core/ops/matmul_batches.h"

#include "core/contract/errors.h"

namespace gpukern {
namespace {

// An operand's axis for an axis of the result's batch; negative if it has none.
int operand_axis(int rank, int batch_rank, int axis) { return axis - batch_rank + rank - 2; }

int64_t batch_stride(const View& operand, int batch_rank, int axis) {
  const int own = operand_axis(operand.rank(), batch_rank, axis);
  return own < 0 || operand.shape[own] == 1 ? 0 : operand.strides[own];
}

using Views = std::array<const View*, kMatrices>;

// The levels from slowest to fastest, with neighbours merged wherever all the arrays allow.
std::vector<BatchLevel> merge_levels(const MatmulShape& shape, const Views& views) {
  std::vector<BatchLevel> levels;
  for (int axis = 0; axis < shape.batch_rank; ++axis) {
    BatchLevel level{shape.result[axis], {}};
    if (level.size == 1) continue;
    bool merges = !levels.empty();
    for (int i = 0; i < kMatrices; ++i) {
      if (!views[i]) continue;
      level.strides[i] = i == kC || i == kResidual
                             ? views[i]->strides[axis]
                             : batch_stride(*views[i], shape.batch_rank, axis);
      merges = merges && levels.back().strides[i] == level.size * level.strides[i];
    }
    if (merges) {
      level.size *= levels.back().size;
      levels.pop_back();
    }
    levels.push_back(level);
  }
  return levels;
}

// A batch that shares b, and whose rows are evenly spaced, is one tall product.
bool fold_into_rows(MatmulProblem& p, const BatchLevel& level) {
  const auto& strides = level.strides;
  if (strides[kB] != 0 || strides[kBScales] != 0 || strides[kA] == 0) return false;
  if (p.m * level.size > INT32_MAX || (p.a_scales.address && p.m > 1 && p.a_scales.lines > 1))
    return false;
  const auto matrices = matrices_of(p);
  for (int i : {kA, kC, kResidual, kAScales}) {
    if (p.m == 1) matrices[i]->row_stride = strides[i];
    if (strides[i] != p.m * matrices[i]->row_stride) return false;
  }
  p.m *= level.size;
  p.a_scales.lines = 1;
  return true;
}

// `has_rows` and `has_columns` say which of the view's last axes exist.
Matrix matrix_of(const View& view, bool has_rows, bool has_columns) {
  Matrix matrix{view.address, view.element};
  if (has_columns) matrix.col_stride = view.strides.back();
  if (has_rows) matrix.row_stride = view.strides[view.rank() - 1 - has_columns];
  return matrix;
}

Scales scales_of(const Scaling* scaling, bool of_b, int64_t k) {
  if (!scaling) return {};
  Scales scales{matrix_of(scaling->scales, true, true), scaling->block.rows, scaling->block.cols};
  if (of_b) std::swap(scales.row_stride, scales.col_stride), std::swap(scales.lines, scales.depth);
  if (scales.depth >= k) scales.depth = Scales::kWhole;
  return scales;
}

}  // namespace

MatmulShape matmul_shape(const Dims& a, const Dims& b) {
  const auto refuse = [&](const std::string& why) {
    throw ValueError("cannot multiply shapes " + to_string(a) + " and " + to_string(b) + ": " +
                     why);
  };
  if (a.size() == 0 || b.size() == 0) refuse("an operand is 0-d; use scale= for a scalar factor");

  MatmulShape shape;
  shape.batch_rank = std::max({a.size(), b.size(), 2}) - 2;
  shape.m = a.size() > 1 ? a[a.size() - 2] : 1;
  shape.n = b.size() > 1 ? b.back() : 1;
  shape.k = a.back();
  if (const int64_t rows = b[std::max(b.size() - 2, 0)]; rows != shape.k) {
    refuse("a has " + std::to_string(shape.k) + " columns and b has " + std::to_string(rows) +
           " rows, which must be equal");
  }
  for (int axis = 0; axis < shape.batch_rank; ++axis) {
    const auto size_in = [&](const Dims& operand) {
      const int own = operand_axis(operand.size(), shape.batch_rank, axis);
      return own < 0 ? 1 : operand[own];
    };
    const int64_t x = size_in(a), y = size_in(b);
    if (x != y && x != 1 && y != 1) refuse("batch sizes must be equal or 1 to broadcast");
    shape.result.push_back(x == 1 ? y : x);
  }
  if (a.size() > 1) shape.result.push_back(shape.m);
  if (b.size() > 1) shape.result.push_back(shape.n);
  return shape;
}

BatchedMatmul batch_matmul(const MatmulShape& shape, const Product& product) {
  const View &a = *product.a, &b = *product.b, &c = *product.c;
  const bool residual = product.residual;
  std::optional<View> addends;
  if (residual) addends = broadcast_to(*product.residual, shape.result);
  const auto scales = [](const Scaling* x) { return x ? &x->scales : nullptr; };
  BatchedMatmul batched{
      {},
      merge_levels(shape, {&a, &b, &c, residual ? &*addends : nullptr, scales(product.a_scaling),
                           scales(product.b_scaling)})};
  MatmulProblem& p = batched.problem;
  std::vector<BatchLevel>& levels = batched.loops;
  p.dtype = product.dtype;
  p.out_dtype = c.element.dtype;
  p.epilogue = product.epilogue;
  p.reproducible = product.reproducible;
  p.a_scales = scales_of(product.a_scaling, false, shape.k);
  p.b_scales = scales_of(product.b_scaling, true, shape.k);
  p.m = shape.m;
  p.n = shape.n;
  p.k = shape.k;
  p.a = matrix_of(a, a.rank() > 1, true);
  p.b = matrix_of(b, true, b.rank() > 1);
  p.c = matrix_of(c, a.rank() > 1, b.rank() > 1);
  if (residual) {
    Matrix& x = p.epilogue.residual = matrix_of(*addends, a.rank() > 1, b.rank() > 1);
    if (p.m == 1) x.row_stride = 0;
    if (p.n == 1) x.col_stride = x.element.bytes;
  }
  if (!levels.empty() && fold_into_rows(p, levels.back())) levels.pop_back();

  if (levels.size() > 2) {  // The kernel gets the two largest.
    std::stable_sort(levels.begin(), levels.end(),
                     [](const BatchLevel& x, const BatchLevel& y) { return x.size < y.size; });
  }
  const auto take = [&](int64_t& size, int64_t Matrix::* stride) {
    if (levels.empty()) return;
    size = levels.back().size;
    for (int i = 0; i < kMatrices; ++i) matrices_of(p)[i]->*stride = levels.back().strides[i];
    levels.pop_back();
  };
  take(p.inner, &Matrix::inner_stride);
  take(p.outer, &Matrix::outer_stride);
  return batched;
}

}  // namespace gpukern
