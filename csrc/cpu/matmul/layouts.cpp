// Between the caller's arrays and the loops' rows: vector code for the usual types, and core's
// conversions for the rest.
#include <cstring>
#include <utility>

#include "core/contract/matmul.h"
#include "cpu/copy.h"
#include "cpu/matmul/block.h"

namespace gpukern::cpu {
namespace {

bool is_native_float(Element element) { return is_float(element.dtype) && !element.swapped; }

void convert_block(View target, View source, int64_t rows, int64_t cols) {
  if (rows > cols) {  // a run costs as much to start as several elements do
    target = target.transposed();
    source = source.transposed();
    std::swap(rows, cols);
  }
  for (int64_t row = 0; row < rows; ++row) {
    copy_run(target.at(row, 0), target.element, target.col_stride, source.at(row, 0),
             source.element, source.col_stride, cols);
  }
}

View rows_as_view(Rows rows, const Loops& loops) {
  return {rows.data, rows.stride, loops.bytes(), loops.dtype};
}

double read_sum(const char* source, const Loops& loops) {
  return loops.dtype == DType::f64 ? *reinterpret_cast<const double*>(source)
                                   : *reinterpret_cast<const float*>(source);
}

// Adding a piece of a row is an epilogue whose bias is that piece.
void add_to_sums(const Loops& loops, Rows sums, const View& addends, int64_t rows, int64_t cols) {
  constexpr int64_t kPiece = 256;
  char piece[kPiece * sizeof(double)];
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t col = 0; col < cols; col += kPiece) {
      const Rows part{sums.row(row) + col * loops.bytes()};
      pack(loops, {piece}, addends.from(row, col), 1, std::min(kPiece, cols - col));
      loops.finish[index_of(loops.dtype)](part, part, 1, std::min(kPiece, cols - col), {piece});
    }
  }
}

}  // namespace

void pack(const Loops& loops, Rows target, const View& source, int64_t rows, int64_t cols) {
  if (!source.element.swapped) {
    if (const PackLoop loop = loops.pack[index_of(source.element.dtype)]) {
      return loop(target, source, rows, cols);
    }
  }
  const View packed = rows_as_view(target, loops);
  convert_block(packed, source, rows, cols);
  if (const int64_t padding = round_up(cols, loops.lanes) - cols) {
    for (int64_t row = 0; row < rows; ++row) {
      std::memset(packed.at(row, cols), 0, static_cast<size_t>(padding * loops.bytes()));
    }
  }
}

void finish(const Loops& loops, const Output& output, Rows sums, int64_t rows, int64_t cols) {
  const View& c = output.c;
  const View& residual = output.residual;
  const bool direct = is_native_float(c.element) && c.col_stride == c.element.bytes &&
                      (!residual.data || residual.col_stride == c.col_stride);
  const EpilogueLoop loop = loops.finish[index_of(direct ? c.element.dtype : loops.dtype)];
  const Rows target = direct ? c.rows() : sums;

  Epilogue epilogue = output.epilogue;
  if (direct) epilogue.residual = residual.rows();
  if (epilogue.bias && output.bias_by_row) {
    const char* biases = std::exchange(epilogue.bias, nullptr);
    for (int64_t row = 0; row < rows; ++row) {
      epilogue.bias_scalar = read_sum(biases + row * loops.bytes(), loops);
      if (epilogue.residual.data) epilogue.residual.data = residual.at(row, 0);
      loop({target.row(row)}, {sums.row(row)}, 1, cols, epilogue);
    }
  } else {
    loop(target, sums, rows, cols, epilogue);
  }
  if (direct) return;
  if (residual.data) add_to_sums(loops, sums, residual, rows, cols);
  convert_block(c, rows_as_view(sums, loops), rows, cols);
}

}  // namespace gpukern::cpu
