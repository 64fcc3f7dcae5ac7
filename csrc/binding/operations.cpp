// Makes each operation from its settings. Python keeps what it has made, and names them by text.
#include "core/ops/operations.h"

#include "binding/binding.h"

namespace gpukern::binding {
namespace {

// `names` are in the order of the enumeration.
template <class Enum, size_t N>
Enum named(const char* const (&names)[N], const std::string& name) {
  const auto found = std::find(names, names + N, name);
  if (found == names + N) throw py::value_error("core knows no '" + name + "'");
  return static_cast<Enum>(found - names);
}

// Of a quantised operand: a block's rows and columns, and the two fields of a Packing.
using Layout = std::tuple<int32_t, int32_t, int, bool>;
BlockShape block_of(const Layout& x) { return {std::get<0>(x), std::get<1>(x)}; }
Packing packing_of(const Layout& x) { return {std::get<2>(x), std::get<3>(x)}; }

OperationPointer make_elementwise(int dtype, int out_dtype, const py::sequence& written) {
  std::vector<Program::Step> steps;
  for (py::handle item : written) {
    const auto [name, x, y, z] = item.cast<std::tuple<std::string, int, int, int>>();
    steps.push_back({named<Opcode>(kOpcodeNames, name), uint8_t(x), uint8_t(y), uint8_t(z)});
  }
  OperationPointer operation;
  translated("elementwise", nullptr,
             [&] { operation = elementwise(dtype_at(dtype), dtype_at(out_dtype), steps); });
  return operation;
}

}  // namespace

void bind_operations(py::module_& module) {
  py::class_<Operation>(module, "Operation").def_readonly("name", &Operation::name);
  module.attr("MAX_ARRAYS") = kMaxInputs;

  module.def("matmul", [](int dtype, int out_dtype, const std::string& activation, bool tf32,
                          bool reproducible, Layout a, Layout b) {
    return matmul({dtype_at(dtype),
                   dtype_at(out_dtype),
                   named<Activation>(kActivationNames, activation),
                   tf32,
                   reproducible,
                   {block_of(a), block_of(b)},
                   {packing_of(a), packing_of(b)}});
  });
  module.def("quantize", [](int dtype, int narrow, Layout layout) {
    return quantize(dtype_at(dtype), dtype_at(narrow), block_of(layout));
  });
  module.def("dequantize", [](int dtype, Layout layout) {
    return dequantize(dtype_at(dtype), block_of(layout), packing_of(layout));
  });
  module.def("add_relu_mul", [](int dtype) { return add_relu_mul(dtype_at(dtype)); });
  module.def("elementwise", &make_elementwise);
  module.def("normalize", [](int dtype, const std::string& formula) {
    return normalize(dtype_at(dtype), named<NormalizeProblem::Formula>(kFormulaNames, formula));
  });
  module.def("top_k",
             [](int dtype, int64_t k, bool largest) { return top_k(dtype_at(dtype), k, largest); });
  module.def("attention",
             [](int dtype, bool causal) { return attention(dtype_at(dtype), causal); });
  module.def("reduce", [](int dtype, const std::string& fold, uint64_t axes) {
    return reduce(dtype_at(dtype), named<ReduceProblem::Fold>(kFoldNames, fold), axes);
  });
  module.def("lookup", [](int dtype) { return lookup(dtype_at(dtype)); });
  module.def("copy", [](int dtype, bool row_major) { return copy(dtype_at(dtype), row_major); });

  module.def("rank_matmul",
             [](Runtime& runtime, int64_t m, int64_t n, int64_t k, int64_t products, int code) {
               const DType dtype = dtype_at(code);
               return compute("matmul", runtime,
                              [&] { return estimate_matmul(runtime, dtype, m, n, k, products); });
             });
}

}  // namespace gpukern::binding
