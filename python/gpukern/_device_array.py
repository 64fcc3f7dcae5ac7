"""Arrays that stay on a device between calls."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern import _arithmetic, _core, _cuda_interface, _dlpack, _runner, _selection, _views
from gpukern._arguments import flag
from gpukern._backends import Target
from gpukern._call import Call
from gpukern._dtypes import COMPLEX, DTYPES, FLOATS, INT64, STORED, code_of
from gpukern._operands import is_number
from gpukern._ops.copy import copy
from gpukern._ops.lookup import lookup
from gpukern._ops.matmul import matmul
from gpukern._ops.reduce import reduce
from gpukern._quantized import Quantized
from gpukern._resident import Resident
from gpukern._result import Result

Axis = int | Sequence[int] | None

# These need only its shape, or would write to the copy. NumPy refuses the second kind.
_GIVEN_THE_ARRAY_ITSELF = (
    np.shape,
    np.ndim,
    np.size,
    np.result_type,
    np.copyto,
    np.put,
    np.place,
    np.putmask,
    np.put_along_axis,
    np.fill_diagonal,
)


def _operator(ufunc: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "DeviceArray", *others: Any) -> Any:
        operands = (self, *(x.value if isinstance(x, Result) else x for x in others))
        return _arithmetic.apply(ufunc, *operands[:: -1 if reflected else 1])

    return method


def _reduction(fold: str) -> Callable[..., "DeviceArray"]:
    def method(self: "DeviceArray", axis: Axis = None, keepdims: bool = False) -> "DeviceArray":
        axes = _views.axes_of(fold, range(self.ndim) if axis is None else axis, self.ndim)
        _arithmetic.require_arithmetic(fold, self)
        dtype = own = self._code
        if own not in FLOATS:
            dtype = _arithmetic.widest_float(self._target) if fold == "mean" else INT64
        result: DeviceArray = reduce(self, fold, axes, dtype).value
        if fold in ("max", "min") and dtype != own:
            result = result.astype(self.dtype)
        return (
            result
            if flag(fold, "keepdims", keepdims)
            else result[tuple(0 if i in axes else slice(None) for i in range(self.ndim))]
        )

    method.__name__, method.__doc__ = fold, f"The {fold} along `axis`, as a DeviceArray."
    return method


class DeviceArray(Resident):
    """An array in a device's memory. `to_device` makes one, and so does a call on one.

    Its views, operators and reductions follow NumPy's, and stay on the device. An operator between
    it and a NumPy array copies it to the host, and gives a NumPy array.
    """

    __slots__ = ()
    # Between those of NumPy's scalars, which so leave their operators to us, and of its arrays.
    __array_priority__ = -1.0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self._dtype.itemsize

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d DeviceArray has no length; use .size")
        return self.shape[0]

    def __iter__(self) -> Iterator["DeviceArray"]:
        return (self[index] for index in range(len(self)))

    @property
    def T(self) -> "DeviceArray":
        return self.transpose()

    @property
    def mT(self) -> "DeviceArray":
        """With the last two axes swapped."""
        if self.ndim < 2:
            raise ValueError(f"mT: the array has shape {self.shape}; it needs at least two axes")
        return self.transpose(*range(self.ndim - 2), -1, -2)

    def transpose(self, *axes: Any) -> "DeviceArray":
        shape, strides = self._array.shape, self._array.strides
        given = axes[0] if len(axes) == 1 else axes or None
        order = _views.axes_of(
            "transpose", range(len(shape))[::-1] if given is None else given, len(shape)
        )
        if len(order) != len(shape):
            raise ValueError(f"transpose: the axes are {order}; name all {len(shape)} of them")
        return self._view([shape[i] for i in order], [strides[i] for i in order], 0)

    def reshape(self, *shape: Any) -> "DeviceArray":
        """A view, or a copy where NumPy would make one."""
        new = _views.resolved(self.shape, shape[0] if len(shape) == 1 else shape)
        layout = _views.reshaped(self.shape, self._array.strides, new, self._dtype.itemsize)
        return self._view(*layout) if layout else self.copy().reshape(new)

    def __getitem__(self, key: Any) -> "DeviceArray":
        """A view; or for an array of integers first, a copy of those rows."""
        keys = key if isinstance(key, tuple) else (key,)
        if all(map(_views.is_basic, keys)):
            return self._view(*_views.indexed(self.shape, self._array.strides, keys))
        if not all(isinstance(rest, slice) or rest is Ellipsis for rest in keys[1:]):
            raise IndexError(
                "an array can index only a DeviceArray's first axis, and only slices can follow it"
            )
        rows: DeviceArray = lookup(self[(slice(None), *keys[1:])], keys[0]).value
        return rows

    def __setitem__(self, key: Any, value: Any) -> None:
        if not all(map(_views.is_basic, key if isinstance(key, tuple) else (key,))):
            raise IndexError("a DeviceArray can be assigned to only through integers and slices")
        in_parts = self._code in COMPLEX
        if in_parts and (is_number(value) or isinstance(value, complex | np.complexfloating)):
            parts = DeviceArray(self[key]._array.as_parts(), self._target)
            parts[..., 0], parts[..., 1] = value.real, value.imag
            return None
        if is_number(value):
            return _arithmetic.fill(self[key], value)
        call = Call("assignment")
        rank = call.out(self[key]).ndim
        source: Any = call.readable(
            "the value", call.real("the value", value, in_parts), self._code
        )
        if isinstance(source, np.ndarray):
            source = source.astype(self._dtype, copy=False)
        while source.ndim > rank and source.shape[0] == 1 and hasattr(source, "reshape"):
            source = source.reshape(source.shape[1:])
        copy(call, source, self._code)

    def astype(self, dtype: Any, *, copy: bool = True) -> "DeviceArray":
        code = code_of("astype", "dtype", dtype, STORED)
        if self._code in COMPLEX and code not in COMPLEX:
            raise TypeError(f"astype: {DTYPES[code]} has no imaginary part; use .numpy().real")
        return (
            self._converted("astype", code, False)
            if flag("astype", "copy", copy) or code != self._code
            else self
        )

    def copy(self) -> "DeviceArray":
        return self._converted("copy", self._code, True)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __neg__ = _operator("negative")
    __hash__ = object.__hash__

    def __matmul__(self, other: Any) -> Any:
        other = other.value if isinstance(other, Result) else other
        return (
            matmul(self, other).value if isinstance(other, Resident | Quantized) else NotImplemented
        )

    sum, mean, max, min = map(_reduction, ("sum", "mean", "max", "min"))

    def item(self) -> Any:
        if self.size != 1:
            raise ValueError(f"item: the array has shape {self.shape}; it must have one element")
        return self.numpy().item()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(
                f"a DeviceArray of shape {self.shape} is neither true nor false; use .max() or "
                ".min() of a comparison, or `is None`"
            )
        return bool(self.item())

    def __float__(self) -> float:
        return float(self._number())

    def __int__(self) -> int:
        return int(self._number())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a DeviceArray becomes a NumPy array only by a copy; call .numpy()")
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """NumPy's functions work on a copy on the host. Many would otherwise call our methods."""
        if args and args[0] is self and function not in _GIVEN_THE_ARRAY_ITSELF:
            args = (self.numpy(), *args[1:])
        return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.device_of(self)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        # A call's work is done when it returns, so the consumer's stream has nothing to wait for.
        return _dlpack.export_array(self, max_version, dl_device, copy)

    __cuda_array_interface__ = property(_cuda_interface.describe)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.numpy(), str(self.device))

    def __repr__(self) -> str:
        return f"DeviceArray({self.dtype} {self.shape} on {self.device})"

    @staticmethod
    def _new(shape: Sequence[int], code: int, target: Target) -> "DeviceArray":
        if recording := _runner.recording():
            return DeviceArray(recording.graph.allocate(shape, code, False), target)
        return DeviceArray(_core.allocate(target.runtime, shape, code), target)

    @property
    def _code(self) -> int:
        return code_of("DeviceArray", "its type", self._dtype, STORED)

    def _view(self, shape: Sequence[int], strides: Sequence[int], offset: int) -> "DeviceArray":
        """Another layout of the same memory, in bytes."""
        return DeviceArray(self._array.view(shape, strides, offset), self._target)

    def _converted(self, operation: str, code: int, row_major: bool) -> "DeviceArray":
        value: DeviceArray = copy(Call(operation), self, code, row_major=row_major).value
        return value

    def _number(self) -> Any:
        if self.size != 1:
            raise TypeError(f"a DeviceArray of shape {self.shape} is not one number; index it")
        return self.item()


Resident._public = DeviceArray


def _restore(value: NDArray[Any], device: str) -> DeviceArray:
    target = _selection.find("unpickle", None, device, None)
    code = code_of("unpickle", "the array", value.dtype, STORED)
    return DeviceArray(_core.upload(target.runtime, value, code), target)
