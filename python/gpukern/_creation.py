"""New arrays on a device."""

import copyreg
from functools import partial
from typing import Any, overload

from gpukern import _core, _runner, _views
from gpukern._call import Call
from gpukern._device_array import DeviceArray
from gpukern._dtypes import STORED, code_of
from gpukern._ops.copy import copy
from gpukern._ops.quantize import laid_out
from gpukern._quantized import Quantized
from gpukern._resident import Resident
from gpukern._selection import DeviceLike, choose


@overload
def to_device(
    array: Quantized, *, backend: str | None = None, device: DeviceLike = None
) -> Quantized: ...
@overload
def to_device(
    array: Any, *, backend: str | None = None, device: DeviceLike = None
) -> DeviceArray: ...
def to_device(array: Any, *, backend: str | None = None, device: DeviceLike = None) -> Any:
    """Copies an array to a device, so that later calls need not upload it.

    An array that is already on a device is copied there, unless another device is named.
    A Quantized is laid out as the kernels read it.
    """
    call = Call("to_device")
    if isinstance(array, Quantized):
        call.array("values", array._stored)
        home = call.home if backend is None and device is None else None
        place = choose("to_device", backend, device, None, home).device
        return laid_out(array, partial(to_device, device=place))
    source = call.array("array", array)
    code = code_of("to_device", "the array", source.dtype, STORED)
    home = call.home if backend is None and device is None else None
    target = choose("to_device", backend, device, code, home)
    if target is call.home:
        value: DeviceArray = copy(call, source, code).value
        return value
    if recording := _runner.recording():
        raise recording.host_array_error("to_device")
    host = source.numpy() if isinstance(source, Resident) else source
    return DeviceArray(_core.upload(target.runtime, host, code), target)


def _allocate(
    operation: str, shape: Any, dtype: Any, backend: str | None, device: DeviceLike
) -> DeviceArray:
    sizes, code = _views.shape_of(operation, shape), code_of(operation, "dtype", dtype, STORED)
    recording = _runner.recording()
    target = choose(operation, backend, device, code, recording.target if recording else None)
    return DeviceArray._new(sizes, code, target)


def empty(
    shape: Any, dtype: Any, *, backend: str | None = None, device: DeviceLike = None
) -> DeviceArray:
    """A DeviceArray whose elements are not set."""
    return _allocate("empty", shape, dtype, backend, device)


def zeros(
    shape: Any, dtype: Any, *, backend: str | None = None, device: DeviceLike = None
) -> DeviceArray:
    """A DeviceArray of zeros."""
    array = _allocate("zeros", shape, dtype, backend, device)
    array[...] = 0
    return array


def _restore(values: Any, scales: Any, block: Any) -> Quantized:
    return laid_out(Quantized(values, scales, block), lambda x: x)


def _reduce(q: Quantized) -> tuple[Any, ...]:
    """Pickling an array closes the gaps between its lines, which packed int4 needs."""
    return _restore if q._packing[0] else Quantized, (q.values, q.scales, q.block)


copyreg.pickle(Quantized, _reduce)
