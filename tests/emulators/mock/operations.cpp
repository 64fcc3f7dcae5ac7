// Plain loops for the operations beyond the product. Each first checks what core promises of its
// problem, and reaches memory only through the checked addresses.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <tuple>

#include "core/contract/along_axis.h"
#include "core/contract/elementwise.h"
#include "kernels.h"
#include "queue.h"

namespace gpukern::mock {
namespace {

using Exact = long double;  // It holds every int64.

struct Array {
  Array(MockQueue& queue, const Strided& layout, const int64_t* shape) : layout(layout) {
    std::copy(shape, shape + kRank, this->shape);
    if (!layout.address) return;
    first =
        resolve_strided(queue.context.memory, layout.address, layout.dtype, shape, layout.strides);
  }
  Array(MockQueue& queue, Address address, DType dtype, int64_t rows, int64_t cols, int64_t pitch)
      : Array(queue, {address, dtype, {0, 0, pitch, 1}},
              std::array<int64_t, kRank>{1, 1, rows, cols}.data()) {}
  Array(MockQueue& queue, Address address, DType dtype, int64_t count)
      : Array(queue, address, dtype, 1, count, 0) {}

  char* at(int64_t index) const {
    char* element = first.get();
    for (int axis = kRank - 1; index > 0; index /= shape[axis--]) {
      element += index % shape[axis] * layout.strides[axis] * size_of(layout.dtype);
    }
    return element;
  }
  Exact operator[](int64_t index) const { return load(at(index), layout.dtype); }
  void set(int64_t index, Exact value) const { store(at(index), layout.dtype, value); }

  // Launches a kernel that writes this array.
  void launch(MockQueue& queue, const char* name, Work work) const {
    const int64_t count = shape[0] * shape[1] * shape[2] * shape[3];
    queue.launch(name, std::move(work), {first, at(count - 1)}, layout.dtype);
  }

  Strided layout;
  int64_t shape[kRank];
  Pointer first;
};

template <class T>
T compute(const Program::Step& step, T x, T y, T z) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const Wrapping u = x, v = y;
  switch (step.opcode) {
    case Opcode::negative:
      return -u;
    case Opcode::absolute:
      return x < 0 ? -u : u + 0;
    case Opcode::logical_not:
      return !x;
    case Opcode::add:
      return u + v;
    case Opcode::subtract:
      return u - v;
    case Opcode::multiply:
      return u * v;
    case Opcode::minimum:
      return x < y || x != x ? x : y;
    case Opcode::maximum:
      return x > y || x != x ? x : y;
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
    case Opcode::divide:
      return x / y;
    case Opcode::power:
      return std::pow(x, y);
    case Opcode::sqrt:
      return std::sqrt(x);
    case Opcode::exp:
      return std::exp(x);
    case Opcode::log:
      return std::log(x);
    case Opcode::tanh:
      return std::tanh(x);
    case Opcode::sin:
      return std::sin(x);
    case Opcode::cos:
      return std::cos(x);
    case Opcode::activate:
      return activate(static_cast<Activation>(step.y), x);
    default:
      return x;
  }
}

// Values are kept in their slots, so that a wrong choice of those shows.
template <class T>
void interpret(const Program& program, const std::vector<Array>& inputs, const Array& y,
               int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    T slots[Program::kMaxSlots] = {}, value = 0;
    for (int index = 0; index < program.steps; ++index) {
      const Program::Step& step = program.step[index];
      const auto operand = [&](int which, int name) {
        return which < arity_of(step.opcode) ? slots[program.step[name].slot] : 0;
      };
      value = step.opcode == Opcode::input ? T(inputs[step.x][i])
              : step.opcode == Opcode::number
                  ? T(program.number[step.x])
                  : compute<T>(step, operand(0, step.x), operand(1, step.y), operand(2, step.z));
      slots[step.slot] = value;
    }
    y.set(i, value);
  }
}

void elementwise(MockQueue& queue, const ElementwiseProblem& p) {
  std::vector<Array> inputs;
  for (int i = 0; i < p.program.inputs; ++i) {
    require(is_float(p.dtype) || is_integer(p.inputs[i].dtype), "integer programs read no floats");
    require(info_of(p.inputs[i].dtype).on_devices, "an input holds a type that devices have");
    inputs.emplace_back(queue, p.inputs[i], p.shape);
  }
  const Array y(queue, p.y, p.shape);
  const DType type = accumulator_of(p.dtype);
  const auto run = type == DType::i64   ? interpret<int64_t>
                   : type == DType::f64 ? interpret<double>
                                        : interpret<float>;
  y.launch(queue, "interpreter", [=] { run(p.program, inputs, y, p.count()); });
}

void normalize(MockQueue& queue, const NormalizeProblem& p) {
  using Formula = NormalizeProblem::Formula;
  for (const Strided* array : {&p.x, &p.y, &p.weight, &p.bias}) {
    const bool may_be_wide = array == &p.weight || array == &p.bias;
    require(!array->address || array->dtype == p.dtype ||
                (may_be_wide && array->dtype == accumulator_of(p.dtype)),
            "each array holds a type that the problem allows");
    require(array->strides[kRank - 1] == 1, "rows are contiguous");
  }
  const Array x(queue, p.x, p.shape), y(queue, p.y, p.shape);
  const Array weight(queue, p.weight, p.shape), bias(queue, p.bias, p.shape);
  y.launch(queue, "rows", [=] {
    const int64_t width = p.width();
    std::vector<double> row(width);
    const auto mean = [&](auto term) {
      return double(std::accumulate(row.begin(), row.end(), Exact(0),
                                    [&](Exact sum, double v) { return sum + term(v); }) /
                    width);
    };
    for (int64_t start = 0; start < p.rows() * width; start += width) {
      const auto addend = [&](int64_t i) { return bias.first ? double(bias[start + i]) : 0; };
      for (int64_t i = 0; i < width; ++i) row[i] = x[start + i];
      if (p.formula == Formula::softmax) {
        double top = -HUGE_VAL;
        for (int64_t i = 0; i < width; ++i) {
          row[i] = addend(i) == -HUGE_VAL ? -HUGE_VAL : row[i] * p.scale + addend(i);
          top = std::fmax(top, row[i]);
        }
        for (double& v : row) v = v == -HUGE_VAL ? 0 : std::exp(v - top);
        const double sum = mean([](double v) { return v; }) * width;
        for (int64_t i = 0; i < width; ++i) y.set(start + i, sum == 0 ? 0 : row[i] / sum);
        continue;
      }
      const double centre = p.formula == Formula::layer_norm ? mean([](double v) { return v; }) : 0;
      const double spread =
          std::sqrt(mean([=](double v) { return (v - centre) * (v - centre); }) + p.epsilon);
      for (int64_t i = 0; i < width; ++i) {
        y.set(start + i, (row[i] - centre) / spread * (weight.first ? weight[i] : 1) + addend(i));
      }
    }
  });
}

void top_k(MockQueue& queue, const TopKProblem& p) {
  require(p.k >= 1 && p.k <= std::min<int64_t>(p.width, p.kMaxK) && p.row_stride >= 0,
          "k and the stride are in range");
  const Array x(queue, p.x, p.dtype, p.rows, p.width, p.row_stride);
  const Array values(queue, p.values, p.dtype, p.rows * p.k),
      indices(queue, p.indices, DType::i64, p.rows * p.k);
  values.launch(queue, "sort", [=] {
    for (int64_t row = 0; row < p.rows; ++row) {
      std::vector<std::tuple<bool, double, int64_t>> ranked;
      for (int64_t i = 0; i < p.width; ++i) {
        const double v = x[row * p.width + i];
        ranked.emplace_back((v != v) != p.largest, v != v ? 0 : p.largest ? -v : v, i);
      }
      std::partial_sort(ranked.begin(), ranked.begin() + p.k, ranked.end());
      for (int i = 0; i < p.k; ++i) {
        const int64_t index = std::get<2>(ranked[i]);
        indices.set(row * p.k + i, index);
        std::memcpy(values.at(row * p.k + i), x.at(row * p.width + index), size_of(p.dtype));
      }
    }
  });
}

void reduce(MockQueue& queue, const ReduceProblem& p) {
  using Fold = ReduceProblem::Fold;
  const Array x(queue, p.x, p.dtype, p.outer * p.length * p.inner),
      y(queue, p.y, p.dtype, p.outer * p.inner);
  y.launch(queue, "fold", [=] {
    const Program::Step step{p.fold == Fold::max   ? Opcode::maximum
                             : p.fold == Fold::min ? Opcode::minimum
                                                   : Opcode::add};
    for (int64_t i = 0; i < p.outer * p.inner; ++i) {
      const int64_t first = i / p.inner * p.length * p.inner + i % p.inner;
      Exact total = x[first];
      for (int64_t j = 1; j < p.length; ++j) {
        const Exact term = x[first + j * p.inner];
        total = is_float(p.dtype) ? compute<Exact>(step, total, term, 0)
                                  : compute<int64_t>(step, total, term, 0);
      }
      y.set(i, p.fold == Fold::mean ? total / p.length : total);
    }
  });
}

void lookup(MockQueue& queue, const LookupProblem& p) {
  const int64_t size = size_of(p.dtype), width = p.row_bytes / size;
  require(p.table_pitch >= 0 && (p.table_pitch | p.row_bytes) % size == 0, "rows are aligned");
  const Array table(queue, p.table, p.dtype, p.table_rows, width, p.table_pitch / size);
  const Array indices(queue, p.indices, p.index_dtype, p.count),
      y(queue, p.y, p.dtype, p.count * width);
  const Array out_of_range(queue, p.out_of_range, DType::i32, 1);
  y.launch(queue, "gather", [=] {
    for (int64_t i = 0; i < p.count; ++i) {
      const auto row =
          static_cast<int64_t>(indices[i] < 0 ? indices[i] + p.table_rows : indices[i]);
      std::memset(y.at(i * width), 0, p.row_bytes);
      if (row < 0 || row >= p.table_rows)
        out_of_range.set(0, 1);
      else
        std::memcpy(y.at(i * width), table.at(row * width), p.row_bytes);
    }
  });
}

template <class Problem>
Kernel<Problem> kernel(const char* name, DTypeSet dtypes, void (*run)(MockQueue&, const Problem&)) {
  Kernel<Problem> made;
  made.name = name;
  made.dtypes = dtypes;
  made.tile = {2, 64};
  made.cost = [](const Problem&) { return 1e-6; };
  made.launch = [=](Queue& queue, const Problem& p, Address) {
    require(dtypes.contains(p.dtype), "a kernel gets only its own types");
    run(static_cast<MockQueue&>(queue), p);
  };
  return made;
}

}  // namespace

double activate(Activation activation, double x) {
  const double bounded = x < -1024 ? -1024 : x;
  switch (activation) {
    case Activation::none:
      break;
    case Activation::relu:
      return x < 0 ? 0 : x;
    case Activation::gelu:
      return bounded * std::erfc(-x / M_SQRT2) / 2;
    case Activation::gelu_tanh:
      return bounded * (1 + std::tanh(std::sqrt(M_2_PI) * (x + 0.044715 * x * x * x))) / 2;
    case Activation::silu:
      return bounded / (1 + std::exp(-x));
  }
  return x;
}

void add_operations(KernelTable& table, DTypeSet floats) {
  const DTypeSet numbers = floats.with(DType::i64);
  table.elementwise = {kernel("interpreter", numbers, elementwise)};
  table.softmax = table.layer_norm = table.rms_norm = {kernel("rows", floats, normalize)};
  table.top_k = {kernel("sort", floats, top_k)};
  table.reduce = {kernel("fold", numbers, reduce)};
  table.lookup = {kernel("gather", numbers.with(DType::i32).with(DType::boolean), lookup)};
}

}  // namespace gpukern::mock
