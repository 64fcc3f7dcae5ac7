// Backends, devices and their kernel tables.
#include <cstdlib>

#include "binding/binding.h"
#include "core/ops/operations.h"
#include "core/runtime/threads.h"
#include "cpu/backend.h"

namespace gpukern::binding {
namespace {

// The GIL is kept, so that no thread can fork or open a backend while a driver starts.
std::vector<Runtime*> open_backend(const std::string& name,
                                   std::optional<py::capsule> entry_point) {
  const OpenDevices open =
      entry_point ? *entry_point->get_pointer<OpenDevices>() : cpu::open_devices;
  std::vector<Runtime*> runtimes;
  translated(name.c_str(), nullptr,
             [&] { runtimes = open_runtimes(name, open, with_composed_kernels); });
  return runtimes;
}

void bind_kernel(py::module_& module) {
  using Record = KernelHealth::Record;
  py::class_<Record, std::unique_ptr<Record, py::nodelete>>(module, "Kernel")
      .def_readonly("operation", &Record::operation)
      .def_property_readonly("name", [](const Record& r) { return r.kernel.name; })
      .def_property_readonly("tf32", [](const Record& r) { return r.kernel.tf32; })
      .def_property_readonly("tile",
                             [](const Record& r) {
                               return py::make_tuple(r.kernel.tile.m, r.kernel.tile.n,
                                                     r.kernel.tile.k);
                             })
      .def_property_readonly("dtypes",
                             [](const Record& r) {
                               py::list codes;
                               for (int code = 0; code < kTypeCount; ++code) {
                                 if (r.kernel.dtypes.contains(dtype_at(code))) codes.append(code);
                               }
                               return codes;
                             })
      .def("failure",
           [](const Record& r, int code) {
             const std::string* text = r.failure(dtype_at(code));
             return text ? std::optional(*text) : std::nullopt;
           })
      .def("admit", [](Record& r, int code) { r.pass(dtype_at(code)); })
      .def("withdraw", [](Record& r, int code, const std::string& reason) {
        return r.withdraw(dtype_at(code), reason);
      });
}

py::list kernels_of(Runtime& runtime) {
  py::list kernels;
  for (auto& record : runtime.health().records()) kernels.append(py::cast(&record, kForever));
  return kernels;
}

py::dict pool_usage(Runtime& runtime) {
  py::dict pools;
  for (const auto& [name, kind] : {std::pair{"device", MemoryKind::device},
                                   {"staging", MemoryKind::staging},
                                   {"result", MemoryKind::result}}) {
    const PoolUsage usage = runtime.pool(kind).usage();
    pools[name] = py::make_tuple(usage.live_bytes, usage.idle_bytes);
  }
  return pools;
}

int64_t free_bytes(Runtime& runtime) {
  return compute("free memory", runtime, [&] {
    const DeviceScope scope(runtime.usable_device());
    return runtime.device().free_bytes();
  });
}

}  // namespace

void bind_devices(py::module_& module) {
  py::class_<DeviceInfo>(module, "DeviceInfo")
      .def_readonly("name", &DeviceInfo::name)
      .def_readonly("arch", &DeviceInfo::arch)
      .def_readonly("driver", &DeviceInfo::driver)
      .def_readonly("bus_id", &DeviceInfo::bus_id)
      .def_readonly("uuid", &DeviceInfo::uuid)
      .def_readonly("integrated", &DeviceInfo::integrated)
      .def_readonly("unusable", &DeviceInfo::unusable)
      .def_readonly("memory_bytes", &DeviceInfo::memory_bytes)
      .def_readonly("max_allocation_bytes", &DeviceInfo::max_allocation_bytes)
      .def_readonly("cache_bytes", &DeviceInfo::cache_bytes)
      .def_readonly("units", &DeviceInfo::units)
      .def_readonly("clock_hz", &DeviceInfo::clock_hz)
      .def_readonly("memory_bytes_per_s", &DeviceInfo::memory_bytes_per_s)
      .def_readonly("emulated", &DeviceInfo::emulated)
      .def_readonly("proven", &DeviceInfo::proven)
      .def_readonly("unified_memory", &DeviceInfo::unified_memory)
      .def_readonly("foreign_streams", &DeviceInfo::foreign_streams)
      .def_readonly("dlpack_type", &DeviceInfo::dlpack_type);

  bind_kernel(module);
  py::class_<Runtime, std::unique_ptr<Runtime, py::nodelete>>(module, "Runtime")
      .def_property_readonly("info", &Runtime::info, kForever)
      .def_property_readonly("kernels", &kernels_of)
      .def("free_bytes", &free_bytes)
      .def("trim", [](Runtime& runtime) { guarded("trim", &runtime, [&] { runtime.trim(); }); })
      .def("pool_usage", &pool_usage)
      .def("set_pool_limits", &Runtime::set_pool_limits);

  module.def("open_backend", &open_backend, kForever);
  module.def("empty_cache", [] { guarded("empty_cache", nullptr, trim_all); });
  module.def("getenv", [](const char* name) -> py::object {
    const char* const value = std::getenv(name);
    return value ? py::bytes(value) : py::object(py::none());
  });
  module.def("thread_count", [] {
    int count = 0;
    translated("gpukern", nullptr, [&] { count = thread_count(); });
    return count;
  });
}

}  // namespace gpukern::binding
