"""Turns what callers pass into arrays, numbers and handles."""

import math
import operator
import sys
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern import _core, _dlpack, _runner
from gpukern._arguments import is_whole
from gpukern._backends import Target
from gpukern._dtypes import COMPLEX, STORED, accumulator_of, find_code, is_real
from gpukern._resident import Array, Resident
from gpukern._result import Result

_DEFAULT_STREAMS = range(3)
FIRST_POINTER, _LAST_POINTER = 4096, 2**64 - 1  # Nothing lives in the first page.


def is_number(value: object) -> bool:
    """Python's or NumPy's, and real."""
    if isinstance(value, np.generic):
        return is_real(value.dtype)
    return isinstance(value, Real) or type(value).__name__ == "Decimal"


def to_float(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:
        return -math.inf if number < 0 else math.inf


def is_array(value: object) -> bool:
    """Ours, NumPy's or another library's; not merely something that could be made into one."""
    return (
        hasattr(value, "__dlpack_device__")
        or isinstance(value, (Resident, np.ndarray, Result))
        or _dlpack.is_foreign(value)
    )


class Operands:
    """The arrays of one call, and the device that any of them live on."""

    __slots__ = ("home", "operation", "stream")

    def __init__(self, operation: str) -> None:
        self.operation = operation
        self.home: Target | None = None
        self.stream: int | None = None

    def array(self, name: str, value: Any) -> Array:
        """`value` as `_core` takes it, if its type is one that `_core` knows."""
        if not isinstance(value, Resident):
            if type(value) is np.ndarray:
                return value
            exchanged = _core.exchange_dlpack(self.operation, value, self.stream)
            value = self._coerce(name, value) if exchanged is None else exchanged
            if not isinstance(value, Resident):
                return value  # type: ignore[no-any-return]
        if self.home is None:
            self.home = value._target
        elif self.home is not value._target:
            if recording := _runner.recording():
                for target in (self.home, value._target):
                    recording.require(self.operation, target)
            raise ValueError(
                f"{self.operation}: {name} is on {value.device}, but another array is on "
                f"{self.home.device}; move one of them with to_device()"
            )
        return value

    def real(self, name: str, value: Any, or_complex: bool = False) -> Array:
        array = self.array(name, value)
        if not is_real(array.dtype) and not (or_complex and array.dtype.kind == "c"):
            got = f"has type {array.dtype}" if array.shape else f"is {value!r}"
            raise TypeError(f"{self.operation}: {name} {got}; it must be real")
        return array

    def parameter(self, name: str, value: Any, dtype: int) -> "Array | None":
        """An optional array beside main operands of `dtype`. It is real unless they are complex."""
        if value is None:
            return None
        array = self.real(name, to_float(value) if is_number(value) else value, dtype in COMPLEX)
        return self.readable(name, array, dtype)

    def scalar(self, name: str, value: Any) -> float:
        if is_number(value):
            return to_float(value)
        return float(self._one_element(name, self.real(name, value)))

    def complex_scalar(self, name: str, value: Any) -> complex:
        if is_number(value):
            return to_float(value)
        return complex(self._one_element(name, self.real(name, value, or_complex=True)))

    def _one_element(self, name: str, array: Array) -> NDArray[Any]:
        if array.shape:
            raise ValueError(f"{self.operation}: {name} has shape {array.shape}; pass a scalar")
        return self._on_host(name, array) if isinstance(array, Resident) else array

    def readable(self, name: str, array: Array, dtype: int) -> Array:
        """Converts what `_core` cannot: rare types such as longdouble, and a device's int16."""
        code = find_code(array.dtype)
        if isinstance(array, Resident):
            return array if code in STORED else self._on_host(name, array)
        if code is not None:
            return array
        # What a broadcast repeats is converted once.
        distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
        with np.errstate(over="ignore"):
            return np.broadcast_to(distinct.astype(accumulator_of(dtype)), array.shape)

    def _on_host(self, name: str, array: Resident) -> NDArray[Any]:
        if self.stream is not None:
            raise ValueError(
                f"{self.operation}: {name} ({array.dtype}, shape {array.shape}) would have to be "
                "read back from the device, and stream= only enqueues; "
                + ("convert it to a float type" if array.shape else "pass a Python number")
            )
        return array.numpy()

    def _coerce(self, name: str, value: Any) -> Array:
        if isinstance(value, Result):
            value = value.value
        if isinstance(value, Resident):
            return value
        if _dlpack.is_foreign(value):
            return _dlpack.import_array(self.operation, name, value, self.stream)
        if hasattr(value, "dequantize") and hasattr(value, "block"):
            raise TypeError(f"{self.operation}: {name} is Quantized; pass {name}.dequantize()")
        masked = sys.modules.get("numpy.ma")  # Importing it would take longer than most calls.
        if masked is not None and isinstance(value, masked.MaskedArray):
            raise TypeError(
                f"{self.operation}: {name} is a masked array, and the mask would be ignored; "
                f"pass {name}.filled(0) or {name}.data"
            )
        try:
            return np.asarray(value)
        except (TypeError, ValueError) as error:
            raise type(error)(
                f"{self.operation}: {name} is not an array ({error}); pass a NumPy array"
            ) from error


def stream_handle(operation: str, stream: Any) -> int:
    if type(stream) is not int:
        protocol = getattr(stream, "__cuda_stream__", None)
        if protocol is not None:
            stream = (protocol() if callable(protocol) else protocol)[1]
        stream = getattr(stream, "npu_stream", stream)
        if not is_whole(stream):
            raise TypeError(
                f"{operation}: stream is {stream!r}; pass an object with __cuda_stream__, or an "
                "integer handle such as PyTorch's stream.cuda_stream or CuPy's stream.ptr"
            )
        stream = operator.index(stream)
    handle: int = stream
    if not FIRST_POINTER <= handle <= _LAST_POINTER and handle not in _DEFAULT_STREAMS:
        raise ValueError(f"{operation}: stream is {handle}, which is no stream's handle")
    return handle
