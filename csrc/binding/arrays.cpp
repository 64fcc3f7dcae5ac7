// NumPy's arrays and ours.
#include "binding/binding.h"
#include "core/ops/operations.h"

namespace gpukern::binding {
namespace {

// Never released, like the module.
py::handle numpy_types[kTypeCount], array_class, array_attribute;
int numpy_numbers[kTypeCount];

// py::array checks neither the type nor the byte order.
Element element_of(const py::dtype& dtype) {
  const int* const found =
      std::find(numpy_numbers, numpy_numbers + kTypeCount, dtype.normalized_num());
  if (found == numpy_numbers + kTypeCount) {
    throw py::type_error("gpukern cannot read arrays of " + py::str(dtype).cast<std::string>());
  }
  return {static_cast<DType>(found - numpy_numbers), dtype.byteorder() == '>'};
}

py::tuple to_tuple(const Dims& dims) {
  py::tuple tuple(dims.size());
  for (int i = 0; i < dims.size(); ++i) tuple[i] = dims[i];
  return tuple;
}

Array strided_view(const Array& base, const py::sequence& shape, const py::sequence& strides,
                   int64_t offset) {
  Array array = base;
  View& view = array.view;
  view.shape = to_dims(shape);
  view.strides = to_dims(strides);
  if (view.rank() != view.strides.size()) throw py::value_error("one stride is needed per axis");
  if (view.host) view.host += offset;
  view.address = view.address + offset;
  const Span span = span_of(view), room = span_of(base.view);
  if (view.count() > 0 && (offset + span.begin < room.begin || offset + span.end > room.end)) {
    throw py::value_error("the view reaches outside the array");
  }
  if (!holds_aligned(view, view.element.dtype)) throw py::value_error("the view is misaligned");
  return array;
}

py::object download(const Array& array) {
  return to_python(compute("numpy", *array.runtime, [&] { return copy_to_host(array); }));
}

Array upload(Runtime& runtime, py::handle source, int code) {
  const ArrayArgument argument(source);
  const Array& array = *argument;
  const DType dtype = dtype_at(code);
  return compute("to_device", runtime, [&] { return copy_to_device(runtime, array, dtype); });
}

Array allocate(Runtime& runtime, const py::sequence& shape, int code) {
  const View layout = dense_view(to_dims(shape), dtype_at(code));
  return compute("empty", runtime, [&] {
    require_device_room(runtime, layout, "an array");
    const DeviceScope scope(runtime.usable_device());
    return allocate_on_device(runtime, layout);
  });
}

// For each type: NumPy's, the code of its accumulator's, and whether it is a float, and on devices.
py::tuple read_types() {
  py::module_::import("ml_dtypes");  // It teaches NumPy the names of its types.
  py::tuple types(kTypeCount);
  for (int code = 0; code < kTypeCount; ++code) {
    const TypeInfo& info = kTypes[code];
    py::dtype dtype(info.name);
    numpy_numbers[code] = dtype.normalized_num();
    types[code] = py::make_tuple(dtype, index_of(info.accumulator), is_float(dtype_at(code)),
                                 info.on_devices);
    numpy_types[code] = dtype.release();
  }
  return types;
}

}  // namespace

DType dtype_at(int code) {
  if (code < 0 || code >= kTypeCount) throw py::type_error("core has no such type");
  return static_cast<DType>(code);
}

py::dtype numpy_dtype(DType dtype) {
  return py::reinterpret_borrow<py::dtype>(numpy_types[index_of(dtype)]);
}

Dims to_dims(const py::sequence& sequence) {
  if (sequence.size() > Dims::kMaxRank) throw py::value_error("an array can have at most 64 axes");
  Dims dims;
  for (py::handle item : sequence) dims.push_back(item.cast<int64_t>());
  return dims;
}

const Array& ArrayArgument::operator*() const {
  if (!array_) throw py::type_error("an array is needed");
  return *array_;
}

const Array* ArrayArgument::read(py::handle object) {
  if (object.is_none()) return nullptr;
  if (py::type::handle_of(object).is(array_class)) return array_ = &object.cast<const Array&>();
  if (!py::isinstance<py::array>(object)) return read(object.attr(array_attribute));
  const auto array = py::reinterpret_borrow<py::array>(object);
  View& view = host_.view;
  view.host = static_cast<char*>(const_cast<void*>(array.data()));
  view.element = element_of(array.dtype());
  view.shape = Dims(array.shape(), array.shape() + array.ndim());
  view.strides = Dims(array.strides(), array.strides() + array.ndim());
  host_.read_only = !array.writeable();
  return array_ = &host_;
}

py::object to_python(Array array) {
  if (array.runtime) return py::cast(std::move(array));
  using Owner = std::shared_ptr<void>;
  const py::capsule base(new Owner(std::move(array.owner)),
                         [](void* owner) { delete static_cast<Owner*>(owner); });
  const View& view = array.view;
  py::array result(numpy_dtype(view.element.dtype), {view.shape.begin(), view.shape.end()},
                   {view.strides.begin(), view.strides.end()}, view.host, base);
  if (array.read_only) result.attr("setflags")(false);
  return result;
}

void bind_arrays(py::module_& module) {
  module.attr("TYPES") = read_types();
  array_attribute = PyUnicode_InternFromString("_array");
  array_class =
      py::class_<Array>(module, "Array")
          .def_property_readonly("shape", [](const Array& a) { return to_tuple(a.view.shape); })
          .def_property_readonly("dtype",
                                 [](const Array& a) { return numpy_dtype(a.view.element.dtype); })
          .def_property_readonly("strides", [](const Array& a) { return to_tuple(a.view.strides); })
          .def("view", &strided_view)
          .def("as_parts", [](Array a) { return a.view = as_parts(a.view), a; })
          .def("may_overlap",
               [](const Array& a, const Array& b) { return may_overlap(a.view, b.view); })
          .def("download", &download);
  module.def("upload", &upload);
  module.def("allocate", &allocate);
}

}  // namespace gpukern::binding
