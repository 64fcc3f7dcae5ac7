"""Shares arrays through `__cuda_array_interface__`, which Numba has in DLPack's place."""

import ctypes
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpukern import _core, _runner, _selection
from gpukern._dtypes import DTYPES, E5M2
from gpukern._resident import Resident

_DEVICE_ORDINAL = 9  # CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
_DEFAULT_STREAM = 1


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def import_array(operation: str, name: str, array: Any, stream: int | None) -> Resident:
    """A view of `array`. Its pending work is ordered before `stream`, or before our own work."""
    described = array.__cuda_array_interface__
    if described.get("mask") is not None:
        raise TypeError(f"{operation}: {name} has a mask, which would be ignored; fill it first")
    target = _selection.find(operation, "cuda", None, None)
    if address := described["data"][0]:  # An empty array has none.
        index = ctypes.c_int()
        pointer = ctypes.c_uint64(address)
        if _driver().cuPointerGetAttribute(ctypes.byref(index), _DEVICE_ORDINAL, pointer):
            raise ValueError(f"{operation}: {name} is not in a card's memory; was it freed?")
        target = _selection.find(operation, "cuda", index.value, None)

    # The protocol is NumPy's own, so NumPy can put it into DLPack's terms. It reads no element.
    interface = {key: described.get(key) for key in ("shape", "strides", "typestr", "data")}
    outline = np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
    version: dict[str, Any] = {} if outline.flags.writeable else {"max_version": (1, 0)}
    try:
        capsule = outline.__dlpack__(**version)
    except (BufferError, TypeError) as error:
        raise TypeError(
            f"{operation}: {name}, of type {outline.dtype}, cannot be shared ({error}); "
            "pass a writable array of floats"
        ) from None
    imported = _core.import_dlpack(operation, target.runtime, lambda _: capsule)
    assert isinstance(imported, _core.Array)
    if producer := described.get("stream", _DEFAULT_STREAM):  # None says that nothing is pending.
        _core.follow_stream(operation, target.runtime, producer, stream)
    return Resident(imported, target)


def describe(array: Resident) -> dict[str, Any]:
    """Libraries probe with `hasattr`, so what cannot be described is an AttributeError."""
    if (
        array.device.backend != "cuda"
        or array.dtype.kind not in "fibc"
        or array.dtype is DTYPES[E5M2]
    ):
        raise AttributeError(f"__cuda_array_interface__ has no {array.dtype} on {array.device}")
    _runner.refuse_while_recording("Sharing a DeviceArray")
    return {
        "version": 3,
        "shape": array.shape,
        "strides": array._array.strides,
        "typestr": array.dtype.str,
        "data": (0 if 0 in array.shape else _core.export_address(array._array), False),
        "stream": None,  # A call's work is done when it returns.
    }
