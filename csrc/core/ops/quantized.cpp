#include "core/ops/quantized.h"

#include <cfloat>

#include "core/ops/operations.h"
#include "core/runtime/program.h"
#include "core/runtime/strided_copy.h"

namespace gpukern {
namespace {

// `count` blocks of one `length`, from block `first` on. An axis has whole ones, and maybe a short
// one.
struct BlockRun {
  int64_t first, count, length, start;
};

// A rectangle of equal blocks, in which an array's last two axes become four: the block's row, its
// column, and the element's row and column within it.
struct Region {
  BlockRun rows, cols;

  View of_values(const View& x) const {
    const int last = x.rank() - 1;
    View view = sliced(sliced(x, last - 1, rows.start, 1), last, cols.start, 1);
    view.shape[last - 1] = rows.count, view.strides[last - 1] *= rows.length;
    view.shape[last] = cols.count, view.strides[last] *= cols.length;
    view.shape.push_back(rows.length), view.strides.push_back(x.strides[last - 1]);
    view.shape.push_back(cols.length), view.strides.push_back(x.strides[last]);
    return view;
  }
  View of_scales(const View& x) const {
    return Region{{0, rows.count, 1, rows.first}, {0, cols.count, 1, cols.first}}.of_values(x);
  }
};

template <class Visit>
void for_each_region(const Dims& shape, BlockShape block, Visit visit) {
  if (shape.size() > Dims::kMaxRank - 2) throw ValueError("the array can have at most 62 axes");
  const auto runs = [](int64_t size, int64_t length) {
    const int64_t whole = size / length;
    return std::array<BlockRun, 2>{
        {{0, whole, length, 0}, {whole, 1, size % length, whole * length}}};
  };
  for (const BlockRun& rows : runs(shape[shape.size() - 2], block.rows)) {
    for (const BlockRun& cols : runs(shape.back(), block.cols)) {
      if (rows.count && rows.length && cols.count && cols.length) visit(Region{rows, cols});
    }
  }
}

double largest_of(DType narrow) {
  return narrow == DType::i8 ? 127 : narrow == DType::i4 ? 7 : narrow == DType::e4m3 ? 448 : 57344;
}

class Quantize final : public Operation {
 public:
  Quantize(DType dtype, DType narrow, BlockShape block)
      : Operation("quantize", dtype), narrow_(narrow), block_(block) {}

  Results describe(const Arguments& given) const override {
    const View& x = *given.inputs[0];
    Dims blocks = x.shape;
    blocks[x.rank() - 2] = ceil_div(blocks[x.rank() - 2], block_.rows);
    blocks.back() = ceil_div(blocks.back(), block_.cols);
    return {2,
            {dense_view(x.shape, narrow_, memory_order(x)), dense_view(blocks, DType::f32)},
            2 * double(x.count())};
  }

  void plan(Plan& plan, const Arguments& staged) const override {
    const auto& kernels = plan.runtime.kernels().quantize;
    plan.choose(kernels, dtype, [](const auto&) { return Offer{}; }, [] { return "this array"; });
    for_each_region(staged.inputs[0]->shape, block_, [&](const Region& region) {
      const View x = region.of_values(*staged.inputs[0]);
      const View scales = region.of_scales(*staged.results[1]);
      find_scales(plan, x, scales);
      divide(plan, x, scales, region.of_values(*staged.results[0]));
    });
  }

 private:
  void find_scales(Plan& plan, const View& x, const View& scales) const {
    const Array magnitudes = plan.temporary(dense_view(x.shape, dtype, memory_order(x)));
    ProgramWriter absolute;
    absolute.step(Opcode::absolute, absolute.input(0));
    plan_program(plan, dtype, absolute.finish(), {&x}, magnitudes.view);
    const Array largest = plan.temporary(dense_view(scales.shape, dtype, memory_order(x)));
    const Arguments fold{{&magnitudes.view}, {&largest.view}};
    reduce(dtype, ReduceProblem::Fold::max, uint64_t{3} << (x.rank() - 2))->plan(plan, fold);

    // A scale is never subnormal, which would be coarse, nor zero. An infinity makes it NaN.
    ProgramWriter w;
    const uint8_t most = w.input(0);
    uint8_t scale = w.step(Opcode::divide, most, w.number(largest_of(narrow_)));
    scale = w.step(Opcode::maximum, scale, w.number(FLT_MIN));
    w.step(Opcode::add, scale, w.step(Opcode::subtract, most, most));
    plan_program(plan, dtype, w.finish(), {&largest.view}, scales);
  }

  void divide(Plan& plan, const View& x, const View& scales, const View& values) const {
    ProgramWriter w;
    const uint8_t dividend = w.input(0);
    const uint8_t value = w.step(Opcode::divide, dividend, w.input(1));
    if (is_integer(narrow_)) {  // A sum this large has no fraction, so it rounds to nearest even.
      const double shift = dtype == DType::f64 ? 0x1.8p52 : 0x1.8p23;
      const uint8_t sum = w.step(Opcode::add, value, w.number(shift));
      w.step(Opcode::subtract, sum, w.number(shift));
    }
    plan_program(plan, dtype, w.finish(), {&x, &scales}, values);
  }

  const DType narrow_;
  const BlockShape block_;
};

class Dequantize final : public Operation {
 public:
  Dequantize(DType dtype, BlockShape block, Packing packing)
      : Operation("dequantize", dtype), block_(block), packing_(packing) {}

  Results describe(const Arguments& given) const override {
    const View values = packing_.values_in(*given.inputs[0]);
    return {1, {dense_view(values.shape, dtype, memory_order(values))}, double(values.count())};
  }

  DType staged_type(int, DType given) const override { return given; }

  void plan(Plan& plan, const Arguments& staged) const override {
    Array values{*staged.inputs[0], nullptr, nullptr};
    if (packing_.axis) values = plan_unpack(plan, packing_.values_in(values.view), packing_.axis);
    if (!staged.inputs[1]) return plan_copy(plan, *staged.results[0], values.view);
    const Scaling scaling{*staged.inputs[1], block_};
    plan_dequantize(plan, *staged.results[0], values.view, &scaling);
  }

 private:
  const BlockShape block_;
  const Packing packing_;
};

}  // namespace

View Packing::values_in(View bytes) const {
  if (axis == 0) return bytes;
  int64_t& length = bytes.shape[bytes.rank() + axis];
  length = 2 * length - odd;
  bytes.element = DType::i4;
  return bytes;
}

Array plan_unpack(Plan& plan, const View& values, int axis) {
  axis += values.rank();
  const Array unpacked = plan.temporary(dense_view(values.shape, DType::i8, memory_order(values)));
  for (int high = 0; high < std::min<int64_t>(values.shape[axis], 2); ++high) {
    View low = values, y = sliced(unpacked.view, axis, high, INT64_MAX);
    low.shape[axis] = y.shape[axis] = (values.shape[axis] + 1 - high) / 2;
    y.strides[axis] *= 2;
    View both = low;
    both.element = DType::i8;
    // A byte is 16 times its high value, plus its low one; and 16 more if that is negative.
    ProgramWriter w;
    const uint8_t first = w.input(0);
    if (high) {
      const uint8_t rest = w.step(Opcode::subtract, w.input(1), first);
      const uint8_t sixteenth = w.step(Opcode::multiply, rest, w.number(1.0 / 16));
      w.step(Opcode::subtract, sixteenth, w.step(Opcode::less, first, w.number(0)));
    }
    plan_program(plan, DType::f32, w.finish(), {&low, &both}, y);
  }
  return unpacked;
}

void plan_dequantize(Plan& plan, const View& y, const View& values, const Scaling* scaling) {
  if (!scaling) return plan_copy(plan, y, values);
  ProgramWriter w;
  const uint8_t value = w.input(0);
  w.step(Opcode::multiply, value, w.input(1));
  const Program& program = w.finish();
  for_each_region(y.shape, scaling->block, [&](const Region& region) {
    const View x = region.of_values(values), scales = region.of_scales(scaling->scales);
    plan_program(plan, y.element.dtype, program, {&x, &scales}, region.of_values(y));
  });
}

OperationPointer quantize(DType dtype, DType narrow, BlockShape block) {
  return std::make_unique<Quantize>(dtype, narrow, block);
}

OperationPointer dequantize(DType dtype, BlockShape block, Packing packing) {
  return std::make_unique<Dequantize>(dtype, block, packing);
}

}  // namespace gpukern
