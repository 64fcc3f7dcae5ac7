// Interprets a program a block at a time. Each step is a vector loop over the whole block, so the
// cost of choosing it is shared by hundreds of elements.
#include <cstring>

#include "core/runtime/element_conversion.h"
#include "cpu/boxes.h"
#include "cpu/copy.h"
#include "cpu/matmul/block.h"
#include "cpu/ops.h"

namespace gpukern::cpu {
namespace {

constexpr int64_t kBlockBytes = 2048;  // A dozen blocks fit in the L1 cache.
constexpr int64_t kLeastVectorRun = 16;

uint64_t integer_step(Opcode opcode, int64_t x, int64_t y, int64_t z) {
  const uint64_t u = x, v = y;  // These wrap around.
  switch (opcode) {
    case Opcode::negative:
      return -u;
    case Opcode::absolute:
      return x < 0 ? -u : u;
    case Opcode::logical_not:
      return !x;
    case Opcode::add:
      return u + v;
    case Opcode::subtract:
      return u - v;
    case Opcode::multiply:
      return u * v;
    case Opcode::minimum:
      return std::min(x, y);
    case Opcode::maximum:
      return std::max(x, y);
    case Opcode::less:
      return x < y;
    case Opcode::less_equal:
      return x <= y;
    case Opcode::equal:
      return x == y;
    case Opcode::not_equal:
      return x != y;
    case Opcode::logical_and:
      return x && y;
    case Opcode::logical_or:
      return x || y;
    case Opcode::where:
      return x ? y : z;
    default:
      return x;
  }
}

void run_integer_step(const StepTask& t) {
  const auto at = [](const char* values, int64_t i) {
    return reinterpret_cast<const int64_t*>(values)[i];
  };
  for (int64_t i = 0; i < t.bytes / 8; ++i) {
    reinterpret_cast<uint64_t*>(t.target)[i] =
        integer_step(t.opcode, at(t.x, i), at(t.y, i), at(t.z, i));
  }
}

// A block holds a box's values, densely.
class Interpreter {
 public:
  Interpreter(const Loops& loops, const ElementwiseProblem& p, int64_t most_elements)
      : loops_(loops), p_(p), type_(accumulator_of(p.dtype)), size_(size_of(type_)) {
    const Program& program = p.program;
    for (int i = 0; i < program.steps; ++i) {
      if (program.step[i].opcode != Opcode::number) continue;
      const int index = program.step[i].x;
      convert_run(block(0), type_, size_, &program.number[index], DType::f64, 0, 1);
      values_[i] = repeat(block(Program::kMaxSlots + index), block(0), most_elements);
    }
  }

  void operator()(const Box& box) {
    const Program& program = p_.program;
    const int64_t bytes = round_up(count_of(box.size) * size_, kCacheLine);
    char* const direct = in_place(p_.y, box);
    char* target = nullptr;
    for (int i = 0; i < program.steps; ++i) {
      const Program::Step& step = program.step[i];
      const int arity = arity_of(step.opcode);
      target = block(step.slot);
      if (step.opcode == Opcode::input) values_[i] = read(p_.inputs[step.x], box, target);
      if (arity == 0 && i + 1 < program.steps) continue;
      if (direct && i + 1 == program.steps) target = direct;
      const char* const x = values_[arity > 0 ? step.x : i];
      (is_float(type_) ? loops_.step : run_integer_step)(
          {step.opcode, static_cast<Activation>(step.y), bytes, target, x,
           arity > 1 ? values_[step.y] : x, arity > 2 ? values_[step.z] : x});
      values_[i] = target;
    }
    if (!direct) write(box, target);
  }

 private:
  char* block(int index) const { return scratch_.data() + index * (kBlockBytes + kCacheLine); }

  char* repeat(char* target, const char* value, int64_t count) const {
    const auto fill = [&](auto word) {
      std::memcpy(&word, value, sizeof word);
      std::fill_n(reinterpret_cast<decltype(word)*>(target), count, word);
    };
    size_ == 4 ? fill(uint32_t{}) : fill(uint64_t{});
    return target;
  }

  // The array's own memory, if steps can use it for this box; or else null.
  char* in_place(const Strided& x, const Box& box) const {
    int64_t count = 1, offset = 0;
    for (int axis = kLastAxis; axis >= 0; count *= box.size[axis--]) {
      if (box.size[axis] > 1 && x.strides[axis] != count) return nullptr;
      offset += box.start[axis] * x.strides[axis];
    }
    const bool fits = x.dtype == type_ && count * size_ % kCacheLine == 0;
    return fits ? (x.address + offset * size_).as<char>() : nullptr;
  }

  const char* read(const Strided& x, const Box& box, char* slot) const {
    if (const char* own = in_place(x, box)) return own;
    const auto run = [&](char* to, int64_t step, char* from, int64_t stride, int64_t length) {
      const bool packs = is_float(type_) && (x.dtype != type_ || stride != size_);
      if (step == size_ && stride == 0) {
        convert_run(to, type_, size_, from, x.dtype, 0, 1);
        repeat(to, to, length);
      } else if (step == size_ && length >= kLeastVectorRun && packs) {
        pack(loops_, {to}, {from, 0, stride, x.dtype}, 1, length);  // The next run hides its zeros.
      } else {
        copy_run(to, type_, step, from, x.dtype, stride, length);
      }
    };
    for_each_run(box.size, BoxView::dense(slot, type_, box.size), BoxView::of(x, box), run);
    return slot;
  }

  void write(const Box& box, char* values) const {
    const DType type = p_.y.dtype;
    const bool narrows = type_ == DType::f32 && kHalfTypes.contains(type);
    const auto run = [&](char* to, int64_t stride, char* from, int64_t step, int64_t length) {
      if (narrows && stride == size_of(type) && step == size_) {
        // Adding -0 changes no value, not even a zero's sign.
        return loops_.finish[index_of(type)]({to}, {from}, 1, length, {nullptr, -0.0});
      }
      copy_run(to, type, stride, from, type_, step, length);
    };
    for_each_run(box.size, BoxView::of(p_.y, box), BoxView::dense(values, type_, box.size), run);
  }

  const Loops& loops_;
  const ElementwiseProblem& p_;
  const DType type_;
  const int64_t size_;
  const Scratch scratch_;
  const char* values_[Program::kMaxSteps];
};

}  // namespace

void elementwise(const Loops& loops, const ElementwiseProblem& p) {
  const int64_t size = size_of(accumulator_of(p.dtype));
  const Boxes boxes(p.shape, kBlockBytes / size);
  boxes.for_each(size * ceil_div(p.program.steps, 4),
                 [&] { return Interpreter(loops, p, boxes.elements_in_each()); });
}

}  // namespace gpukern::cpu
