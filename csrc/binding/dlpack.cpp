// Arrays to and from other libraries, without a copy.
#include <type_traits>

#include "binding/binding.h"
#include "binding/dlpack_abi.h"
#include "core/ops/operations.h"

namespace gpukern::binding {
namespace {

Element element_of(const dlpack::Tensor& tensor) {
  const int bits = tensor.bits;
  for (int code = 0; code < kTypeCount && tensor.lanes == 1; ++code) {
    if (uint8_t(kTypes[code].kind) == tensor.code && kTypes[code].bits == bits)
      return dtype_at(code);
  }
  throw TypeError("cannot read an array of DLPack type code " + std::to_string(tensor.code) +
                  " with " + std::to_string(bits) + " bits; convert it to float32 first");
}

View view_of(const dlpack::Tensor& tensor, bool on_device) {
  if (tensor.rank < 0 || tensor.rank > Dims::kMaxRank) {
    throw ValueError("an array has " + std::to_string(tensor.rank) +
                     " axes; reshape it to 64 or fewer");
  }
  const Dims shape(tensor.shape, tensor.shape + tensor.rank);
  View view = dense_view(shape, element_of(tensor), row_major_order(tensor.rank));
  for (int axis = 0; tensor.strides && axis < tensor.rank; ++axis) {
    view.strides[axis] = tensor.strides[axis] * view.element.bytes;
  }
  if (!tensor.data && view.count() > 0) {
    throw TypeError("an array of shape " + to_string(shape) + " has no memory; pass a dense array");
  }
  const Address first = Address::flat(tensor.data) + static_cast<int64_t>(tensor.byte_offset);
  if (!on_device) {
    view.host = first.as<char>();
  } else if (first.offset % view.element.bytes == 0) {
    view.address = first;
  } else {
    throw ValueError("a device array is not aligned to its elements' size; pass a copy of it");
  }
  return view;
}

template <class Managed>
std::shared_ptr<Managed> own(Managed* managed) {
  return {managed, [](Managed* taken) {
            if (taken->deleter) taken->deleter(taken);
          }};
}

template <class Managed>
std::shared_ptr<Managed> consume(py::handle capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  return own(managed);
}

template <class Managed>
Array array_of(const std::shared_ptr<Managed>& managed, Runtime* runtime) {
  Array array;
  array.owner = managed;
  if constexpr (std::is_same_v<Managed, dlpack::Versioned>) {
    if (managed->major != 1) {
      throw TypeError("an array came in DLPack version " + std::to_string(managed->major) +
                      ", and gpukern reads version 1; update gpukern");
    }
    // Writing to a copy would be lost on the caller.
    array.read_only = managed->flags & (dlpack::kReadOnly | dlpack::kIsCopy);
  }
  array.view = view_of(managed->tensor, runtime != nullptr);
  array.runtime = runtime;
  array.imported = runtime != nullptr;
  return array;
}

// `produce` is given the stream that our work will follow, or None, and returns a capsule. It runs
// with the device current, as PyTorch demands.
py::object import_array(const char* operation, py::handle device, const py::function& produce) {
  Runtime* const runtime = device.is_none() ? nullptr : &device.cast<Runtime&>();
  Array array;
  translated(operation, runtime, [&] {
    std::optional<DeviceScope> scope;
    if (runtime) scope.emplace(runtime->usable_device());
    const py::object capsule = runtime ? produce(runtime->import_stream()) : produce(py::none());
    if (PyCapsule_IsValid(capsule.ptr(), dlpack::Versioned::kName)) {
      array = array_of(consume<dlpack::Versioned>(capsule), runtime);
    } else if (PyCapsule_IsValid(capsule.ptr(), dlpack::Legacy::kName)) {
      array = array_of(consume<dlpack::Legacy>(capsule), runtime);
    } else {
      throw TypeError("an array's __dlpack__ gave no unused DLPack capsule; pass a NumPy array");
    }
  });
  return to_python(std::move(array));
}

// Gives the Target for a DLPack device, None for the host, or False; and wraps a device array.
py::handle find_target, resident_class;  // never released, like the module

py::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

struct Home {
  int32_t device_type, device_id;
  py::handle target;  // as `find_target` gave it; never released
  Runtime* runtime;
};

// Python is asked once for each device, since that takes a third as long as the rest of an import.
Home home_of(const dlpack::Tensor& tensor) {
  static auto& known = *new std::vector<Home>;
  for (const Home& home : known) {
    if (home.device_type == tensor.device_type && home.device_id == tensor.device_id) return home;
  }
  const py::handle target = find_target(tensor.device_type, tensor.device_id).release();
  const bool on_device = !target.is_none() && target.ptr() != Py_False;
  Runtime* const runtime = on_device ? &target.attr("runtime").cast<Runtime&>() : nullptr;
  return known.emplace_back(Home{tensor.device_type, tensor.device_id, target, runtime});
}

// Whether PyTorch keeps something beside the tensor's memory. Other libraries lack these names.
bool is_lazy(py::handle source, const dlpack::Tensor& tensor) {
  static const py::handle kGradient = interned("requires_grad"), kNegated = interned("is_neg"),
                          kConjugated = interned("is_conj");
  const auto is_true = [](PyObject* answer) {
    if (!answer) PyErr_Clear();
    return py::reinterpret_steal<py::object>(answer).ptr() == Py_True;
  };
  return is_true(PyObject_GetAttr(source.ptr(), kGradient.ptr())) ||
         is_true(PyObject_CallMethodNoArgs(source.ptr(), kNegated.ptr())) ||
         (tensor.code == uint8_t(TypeKind::complex) &&
          is_true(PyObject_CallMethodNoArgs(source.ptr(), kConjugated.ptr())));
}

// The same through the producer's C functions, which take a tenth of the time of PyTorch's
// __dlpack__. Returns None if the type has none, or if Python has more to do or to say. Our own
// arrays pass as they are.
py::object exchange_array(py::handle name, py::handle source, std::optional<uintptr_t> stream) {
  if (PyObject_TypeCheck(source.ptr(), reinterpret_cast<PyTypeObject*>(resident_class.ptr())))
    return py::reinterpret_borrow<py::object>(source);
  // Not inherited ones: a subclass may mean something other than its memory holds.
  static const py::handle kFunctions = interned("__dlpack_c_exchange_api__");
  PyObject* const members = Py_TYPE(source.ptr())->tp_dict;
  PyObject* const functions = members ? PyDict_GetItem(members, kFunctions.ptr()) : nullptr;
  if (!PyCapsule_IsValid(functions, dlpack::ExchangeApi::kName)) return py::none();
  const auto& api = *static_cast<const dlpack::ExchangeApi*>(
      PyCapsule_GetPointer(functions, dlpack::ExchangeApi::kName));
  dlpack::Versioned* exported = nullptr;
  if (api.major != 1 || api.export_unordered(source.ptr(), &exported) != 0) {
    PyErr_Clear();
    return py::none();
  }
  const auto managed = own(exported);
  const dlpack::Tensor& tensor = managed->tensor;
  const Home home = home_of(tensor);
  if (home.target.ptr() == Py_False || is_lazy(source, tensor)) return py::none();
  Runtime* const runtime = home.runtime;
  Array array;
  const auto work = [&] {
    array = array_of(managed, runtime);
    if (!runtime) return;
    void* producer = nullptr;
    if (api.current_stream(tensor.device_type, tensor.device_id, &producer) != 0) {
      throw py::error_already_set();
    }
    runtime->follow_stream(reinterpret_cast<uintptr_t>(producer), stream);
  };
  translated(PyUnicode_AsUTF8(name.ptr()), runtime, std::cref(work));
  if (!runtime) return to_python(std::move(array));
  // What Resident.__init__ does, in a third of its time.
  static const py::handle kArray = interned("_array"), kType = interned("_dtype"),
                          kTarget = interned("_target");
  auto* const type = reinterpret_cast<PyTypeObject*>(resident_class.ptr());
  const auto resident = py::reinterpret_steal<py::object>(type->tp_alloc(type, 0));
  if (!resident) throw py::error_already_set();
  py::setattr(resident, kType, numpy_dtype(array.view.element.dtype));
  py::setattr(resident, kArray, to_python(std::move(array)));
  py::setattr(resident, kTarget, home.target);
  return resident;
}

// Host-visible memory goes out as the host's, which every library can read.
std::pair<int, int> dlpack_device(const Array& array) {
  if (!array.runtime || array.runtime->info().unified_memory) return {dlpack::kHostDevice, 0};
  return {array.runtime->info().dlpack_type, array.runtime->index()};
}

template <class Managed>
py::object produce(const Array& array, bool is_copy) {
  struct Export {
    Managed managed{};
    std::shared_ptr<void> owner;
    Dims shape, strides;
  };
  const View& view = array.view;
  auto* exported = new Export{{}, array.owner, view.shape, view.strides};
  for (int64_t& stride : exported->strides) stride /= view.element.bytes;

  Managed& managed = exported->managed;
  dlpack::Tensor& tensor = managed.tensor;
  tensor.data = view.host ? view.host : view.address.as();
  std::tie(tensor.device_type, tensor.device_id) = dlpack_device(array);
  tensor.rank = view.rank();
  tensor.code = static_cast<uint8_t>(info_of(view.element.dtype).kind);
  tensor.bits = static_cast<uint8_t>(info_of(view.element.dtype).bits);
  tensor.lanes = 1;
  tensor.shape = exported->shape.begin();
  tensor.strides = exported->strides.begin();
  managed.context = exported;
  managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->context); };
  if constexpr (std::is_same_v<Managed, dlpack::Versioned>) {
    managed.major = 1;
    managed.flags = is_copy ? dlpack::kIsCopy : 0;
  }
  return py::capsule(&managed, Managed::kName, [](PyObject* capsule) {
    if (!PyCapsule_IsValid(capsule, Managed::kName)) return;  // A consumer has taken it.
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
    unused->deleter(unused);
  });
}

py::object export_array(const Array& own, bool versioned, bool is_copy, bool to_host) {
  Array array = own;
  translated("__dlpack__", own.runtime, [&] { require_value(own); });
  if (to_host) guarded("__dlpack__", own.runtime, [&] { array = copy_to_host(own); });
  if (!array.view.host && array.block) array.block->mark_exported();
  return versioned ? produce<dlpack::Versioned>(array, is_copy)
                   : produce<dlpack::Legacy>(array, is_copy);
}

uintptr_t export_address(const Array& array) {
  translated("__cuda_array_interface__", array.runtime, [&] { require_value(array); });
  if (array.block) array.block->mark_exported();
  return array.view.address.offset;
}

void follow_stream(const char* operation, Runtime& runtime, uintptr_t producer,
                   std::optional<uintptr_t> stream) {
  translated(operation, &runtime, [&] { runtime.follow_stream(producer, stream); });
}

}  // namespace

void bind_dlpack(py::module_& module) {
  module.def("import_dlpack", &import_array);
  module.def("set_exchange", [](py::object find, py::type resident) {
    find_target = find.release(), resident_class = resident.release();
  });
  module.def("exchange_dlpack", &exchange_array);
  module.def("export_dlpack", &export_array);
  module.def("export_address", &export_address);
  module.def("follow_stream", &follow_stream);
  module.def("dlpack_device", &dlpack_device);
}

}  // namespace gpukern::binding
