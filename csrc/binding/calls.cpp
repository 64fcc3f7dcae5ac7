// The one way in which Python runs any operation, and records or replays a graph of them. Arguments
// are positional, since keywords would cost more than the launch.
#include "binding/binding.h"
#include "core/runtime/graph.h"

namespace gpukern::binding {
namespace {

using Stream = std::optional<uintptr_t>;

py::tuple to_tuple(Outcome& outcome) {
  py::tuple values(outcome.values.size());
  for (size_t i = 0; i < outcome.values.size(); ++i) {
    values[i] = to_python(std::move(outcome.values[i]));
  }
  py::object figures = py::none();
  if (const auto& t = outcome.timing) {
    figures = py::make_tuple(t->upload_s, t->kernel_s, t->download_s, t->wall_s, outcome.operations,
                             outcome.bytes);
  }
  return py::make_tuple(values, outcome.kernel, figures);
}

py::tuple run_request(Runtime& runtime, const Operation& operation, const Request& request) {
  Outcome outcome;
  const auto work = [&] { outcome = run(runtime, operation, request); };
  guarded(operation.name, &runtime, std::cref(work));
  return to_tuple(outcome);
}

py::tuple call(Runtime& runtime, const Operation& operation, const py::tuple& inputs,
               const py::tuple& numbers, const py::tuple& outs, bool values_on_device,
               py::handle kernel, Stream stream) {
  CallArguments given(runtime, operation, inputs, numbers, outs, kernel);
  given.request.values_on_device = values_on_device;
  given.request.stream = stream;
  return run_request(runtime, operation, given.request);
}

py::tuple call_on_trial(const KernelHealth::Record& kernel, Runtime& runtime,
                        const Operation& operation, const py::tuple& inputs,
                        const py::tuple& numbers, const py::tuple& outs, bool values_on_device) {
  CallArguments given(runtime, operation, inputs, numbers, outs, py::none());
  given.request.values_on_device = values_on_device;
  given.request.choices = {&kernel.kernel, /*on_trial=*/true};
  return run_request(runtime, operation, given.request);
}

py::tuple result_shape(Runtime& runtime, const Operation& operation, const py::tuple& inputs,
                       const py::tuple& numbers, const py::tuple& outs, bool values_on_device) {
  CallArguments given(runtime, operation, inputs, numbers, outs, py::none());
  given.request.values_on_device = values_on_device;
  const Results results =
      compute(operation.name, runtime, [&] { return describe(runtime, operation, given.request); });
  const Dims& shape = results.layouts[0].shape;
  return py::cast(std::vector<int64_t>(shape.begin(), shape.end()));
}

py::tuple record(Graph& graph, const Operation& operation, const py::tuple& inputs,
                 const py::tuple& numbers, const py::tuple& outs, py::handle kernel) {
  CallArguments given(graph.runtime(), operation, inputs, numbers, outs, kernel);
  given.request.values_on_device = true;
  Outcome outcome = compute(operation.name, graph.runtime(),
                            [&] { return graph.record(operation, given.request); });
  return to_tuple(outcome);
}

class ArrayList {
 public:
  explicit ArrayList(const py::list& objects) : arguments_(objects.size()) {
    for (size_t i = 0; i < objects.size(); ++i) arrays.push_back(arguments_[i].read(objects[i]));
  }

  std::vector<const Array*> arrays;

 private:
  std::vector<ArrayArgument> arguments_;
};

void bind_graph(py::module_& module) {
  py::class_<Graph>(module, "Graph")
      .def(py::init<Runtime&>())
      .def_property_readonly("bytes", &Graph::bytes)
      .def_property_readonly("written_inputs", &Graph::written_inputs)
      .def("allocate",
           [](Graph& graph, const py::sequence& shape, int dtype, bool is_input) {
             const View layout = dense_view(to_dims(shape), dtype_at(dtype));
             return compute("graph", graph.runtime(), [&] {
               return is_input ? graph.add_input(layout) : graph.allocate(layout);
             });
           })
      .def("record", &record)
      .def("finish",
           [](Graph& graph, const py::list& outputs) {
             const ArrayList given(outputs);
             guarded("graph", &graph.runtime(), [&] { graph.finish(given.arrays); });
           })
      .def("replay", [](Graph& graph, const py::list& arguments, bool values_on_device) {
        const ArrayList given(arguments);
        Outcome outcome = compute("graph", graph.runtime(),
                                  [&] { return graph.replay(given.arrays, values_on_device); });
        return to_tuple(outcome);
      });
}

}  // namespace

CallArguments::CallArguments(Runtime& runtime, const Operation& operation, const py::tuple& inputs,
                             const py::tuple& numbers, const py::tuple& outs, py::handle kernel) {
  if (inputs.size() > kMaxInputs || numbers.size() > kMaxNumbers || outs.size() > kMaxResults) {
    throw py::value_error("too many arrays or numbers");
  }
  int count = 0;
  for (py::handle input : inputs) request.inputs[count] = inputs_[count].read(input), ++count;
  count = 0;
  for (py::handle out : outs) request.outs[count] = outs_[count].read(out), ++count;
  count = 0;
  for (py::handle number : numbers) numbers_[count++] = number.cast<double>();
  request.numbers = numbers_;
  if (kernel.is_none()) return;
  translated(operation.name, &runtime, [&] {
    request.choices.forced = &runtime.health().named(operation.name, kernel.cast<std::string>(),
                                                     operation.dtype, runtime.label());
  });
}

void bind_calls(py::module_& module) {
  module.def("run", &call);
  module.def("run_on_trial", &call_on_trial);
  module.def("result_shape", &result_shape);
  bind_graph(module);
}

}  // namespace gpukern::binding
