"""A DLPack producer and consumer in ctypes, written from the protocol's specification."""

import ctypes as c

import numpy as np

HOST, ROCM = 1, 10
READ_ONLY, IS_COPY = 1, 2
CODES = {"i": 0, "u": 1, "f": 2, "V": 4, "c": 5}  # by NumPy's kind; bfloat16's is V


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device_type", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


Deleter = c.CFUNCTYPE(None, c.c_void_p)


class Legacy(c.Structure):
    NAME, USED = b"dltensor", b"used_dltensor"
    _fields_ = (("tensor", Tensor), ("context", c.c_void_p), ("deleter", Deleter))


class Versioned(c.Structure):
    NAME, USED = b"dltensor_versioned", b"used_dltensor_versioned"
    _fields_ = (
        ("major", c.c_uint32),
        ("minor", c.c_uint32),
        ("context", c.c_void_p),
        ("deleter", Deleter),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    )


def _python(name, result, *arguments):
    return c.PYFUNCTYPE(result, *arguments)((name, c.pythonapi))


_new_capsule = _python("PyCapsule_New", c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)
_name_of = _python("PyCapsule_GetName", c.c_char_p, c.py_object)
_pointer_in = _python("PyCapsule_GetPointer", c.c_void_p, c.py_object, c.c_char_p)
_rename = _python("PyCapsule_SetName", c.c_int, c.py_object, c.c_char_p)


# A real producer's tensor lasts until its deleter is called, even if the array has gone by then.
_lenders = []


class Producer:
    """Offers the memory at `data` + `offset` with the type, shape and strides of `like`."""

    def __init__(self, data, like, device, *, offset=0, major=1, flags=0, on_stream=None):
        """`major` 0 is a producer from before versions. `on_stream` gets the consumer's stream."""
        self.device, self.major, self.flags, self.on_stream = device, major, flags, on_stream
        self.given = self.returned = 0
        self._deleter = Deleter(self._count_return)
        self._managed = []
        dims = c.c_int64 * like.ndim
        strides = (
            None if like.flags.c_contiguous else dims(*np.array(like.strides) // like.itemsize)
        )
        code, bits = CODES[like.dtype.kind], like.itemsize * 8
        shape = dims(*like.shape)
        self.tensor = Tensor(data, *device, like.ndim, code, bits, 1, shape, strides, offset)

    def _count_return(self, _):
        self.returned += 1

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, **newer):
        if newer and not self.major:
            raise TypeError(f"unexpected keywords {newer}")
        if self.on_stream:
            self.on_stream(stream)
        if self.major:
            managed = Versioned(self.major, 0, None, self._deleter, self.flags, self.tensor)
        else:
            managed = Legacy(self.tensor, None, self._deleter)
        self._managed.append(managed)
        _lenders.append(self)
        self.given += 1
        return _new_capsule(c.addressof(managed), managed.NAME, None)


class Consumer:
    """Takes ownership of an array's capsule until `release`."""

    def __init__(self, array, **options):
        capsule = array.__dlpack__(**options)
        kind = {kind.NAME: kind for kind in (Legacy, Versioned)}[_name_of(capsule)]
        self.managed = kind.from_address(_pointer_in(capsule, kind.NAME))
        _rename(capsule, kind.USED)
        tensor = self.managed.tensor
        self.data = tensor.data + tensor.byte_offset
        self.device = tensor.device_type, tensor.device_id
        self.type = tensor.code, tensor.bits, tensor.lanes
        self.shape = tuple(tensor.shape[: tensor.ndim])
        self.strides = tuple(tensor.strides[: tensor.ndim])

    def release(self):
        self.managed.deleter(c.addressof(self.managed))
