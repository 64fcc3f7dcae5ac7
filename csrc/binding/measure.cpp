// What `check`, `bench` and `burn` need beyond the operations.
#include "binding/binding.h"
#include "core/measure/driver_costs.h"
#include "core/measure/workload.h"

namespace gpukern::binding {
namespace {

std::unique_ptr<Workload> load(Runtime& runtime, const Operation& operation,
                               const py::tuple& inputs, const py::tuple& numbers, py::handle kernel,
                               int64_t copies) {
  const CallArguments given(runtime, operation, inputs, numbers, py::tuple(), kernel);
  const auto values = numbers.cast<std::vector<double>>();
  return compute("bench", runtime, [&] {
    return std::make_unique<Workload>(runtime, operation, given.request, values, copies);
  });
}

void enqueue_and_wait(Runtime& runtime, const std::function<void(Queue&)>& work) {
  guarded("check", &runtime, [&] {
    Call call(runtime);
    work(call.queue());
    call.finish();
  });
}

void issue(const MatrixProbe& probe, const Array& a, const Array& b, const Array& d) {
  const auto [m, n, k] = probe.shape;
  const int size = size_of(probe.dtype), sum_size = std::max(size, 4);
  if (a.view.bytes() != m * k * size || b.view.bytes() != k * n * size ||
      d.view.bytes() != m * n * sum_size) {
    throw py::value_error("the arrays do not fit " + probe.instruction);
  }
  enqueue_and_wait(*d.runtime, [&](Queue& queue) {
    probe.launch(queue, a.view.address, b.view.address, d.view.address);
  });
}

void count_mismatches(const Array& x, const Array& y, const Array& counter) {
  const int64_t words = std::min(x.view.bytes(), y.view.bytes()) / 4;
  enqueue_and_wait(*counter.runtime, [&](Queue& queue) {
    queue.count_mismatches(x.view.address, y.view.address, words, counter.view.address);
  });
}

void bind_instructions(py::module_& module) {
  py::class_<MatrixProbe>(module, "MatrixProbe")
      .def_readonly("instruction", &MatrixProbe::instruction)
      .def_property_readonly("dtype", [](const MatrixProbe& p) { return int(p.dtype); })
      .def_property_readonly(
          "shape", [](const MatrixProbe& p) { return std::tuple(p.shape.m, p.shape.n, p.shape.k); })
      .def("issue", &issue);
  py::class_<PeakKernel>(module, "PeakKernel")
      .def_readonly("name", &PeakKernel::name)
      .def_property_readonly("dtype", [](const PeakKernel& p) { return int(p.dtype); })
      .def_readonly("matrix_unit", &PeakKernel::matrix_unit)
      .def_readonly("operations_per_iteration", &PeakKernel::operations_per_iteration)
      .def_readonly("operations_per_clock", &PeakKernel::operations_per_clock)
      .def_readonly("max_iterations", &PeakKernel::max_iterations)
      .def("expected", [](const PeakKernel& p, int64_t count) { return p.expected(count); })
      .def("loop", [](const PeakKernel& p, int64_t iterations) {
        std::unique_ptr<Operation> operation;
        translated("bench", nullptr, [&] { operation = peak_loop(p, iterations); });
        return operation;
      });

  module.def("matrix_probes", [](Runtime& r) -> auto& { return r.kernels().probes; }, kForever);
  module.def("peak_kernels", [](Runtime& r) -> auto& { return r.kernels().peaks; }, kForever);
}

void bind_workloads(py::module_& module) {
  py::class_<Batch>(module, "Batch")
      .def_readonly("seconds", &Batch::seconds)
      .def_readonly("checked", &Batch::checked)
      .def_readonly("wrong_results", &Batch::wrong_results)
      .def_readonly("wrong_words", &Batch::wrong_words);
  py::class_<Workload>(module, "Workload")
      .def_readonly_static("MAX_BATCH", &Workload::kMaxBatch)
      .def(py::init(&load), py::keep_alive<1, 3>())
      .def_property_readonly("kernel", &Workload::kernel)
      .def_property_readonly("first_seconds", &Workload::first_seconds)
      .def_property_readonly("operations", &Workload::operations)
      .def_property_readonly("bytes", &Workload::bytes)
      .def_property_readonly("references", [](const Workload& w) { return w.references(); })
      .def("run", [](Workload& w, int64_t count) {
        return compute("bench", w.runtime(), [&] { return w.run(count); });
      });
}

void bind_driver_costs(py::module_& module) {
  module.def("time_launches", [](Runtime& runtime, int how, int64_t steps, int64_t batch) {
    return compute("bench", runtime, [&] {
      return time_launches(runtime, static_cast<LaunchCase>(how), steps, batch);
    });
  });
  py::class_<Link>(module, "Link")
      .def(py::init([](Runtime& runtime, py::array_t<float, py::array::c_style> data, bool locked) {
        const void* const bytes = data.data();
        const size_t count = data.nbytes();
        return compute("bench", runtime,
                       [&] { return std::make_unique<Link>(runtime, bytes, count, locked); });
      }))
      .def("round_trip",
           [](Link& link) {
             const RoundTrip trip =
                 compute("bench", link.runtime(), [&] { return link.round_trip(); });
             return std::tuple(trip.upload_s, trip.download_s, trip.wrong_bytes);
           })
      .def("both_directions", [](Link& link) {
        const Crossing both =
            compute("bench", link.runtime(), [&] { return link.both_directions(); });
        return std::tuple(both.seconds, both.wrong_bytes);
      });
  module.def("connect", [](Runtime& first, Runtime& second) {
    return compute("bench", first, [&] { return connect(first, second); });
  });
  module.def("send_to_peer", [](const Array& source, const Array& target) {
    return compute("bench", *source.runtime, [&] { return send_to_peer(source, target); });
  });
}

}  // namespace

void bind_measure(py::module_& module) {
  bind_instructions(module);
  bind_workloads(module);
  bind_driver_costs(module);
  module.def("count_mismatches", &count_mismatches);
}

}  // namespace gpukern::binding
