"""The path that every operation takes. Types and devices are settled here, shapes in core."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern import _core, _dlpack, _runner
from gpukern._arguments import flag
from gpukern._backends import Target
from gpukern._dtypes import DTYPES, accumulator_of, find_code
from gpukern._operands import FIRST_POINTER, Operands, is_array, stream_handle
from gpukern._resident import Array, Resident, to_host
from gpukern._result import Result, timing_from
from gpukern._selection import DeviceLike, choose
from gpukern._verify.tally import Check


@dataclass(frozen=True, slots=True)
class Work:
    """An operation with its types and settings chosen. Each module caches those that it makes."""

    operation: _core.Operation
    dtype: int  # of the main operands, which the device must have
    check: Callable[..., Check] | None  # takes the values, inputs and numbers, all on the host


class Call(Operands):
    """The keywords that all operations share, and the arrays that have been read so far."""

    __slots__ = ("_backend", "_device", "_kernel", "_out", "_outs", "_verify")

    def __init__(
        self,
        operation: str,
        backend: str | None = None,
        device: DeviceLike = None,
        kernel: str | None = None,
        stream: Any = None,
        verify: bool = False,
    ) -> None:
        # A loop of small calls is bound by this class, so the usual case calls nothing further.
        self.operation, self.home = operation, None
        plain = stream is None or (type(stream) is int and FIRST_POINTER <= stream < 2**63)
        self.stream = stream if plain else stream_handle(operation, stream)
        self._backend, self._device, self._kernel = backend, device, kernel
        self._verify = verify is not False and flag(operation, "verify", verify)
        self._out: Any = None  # as the caller passed it
        self._outs: tuple[Array, ...] = ()
        if kernel is not None:
            _check_kernel(operation, kernel)

    def out(self, value: Any) -> Array:
        """Adds it to the call's results."""
        if isinstance(value, Resident) and value._target is self.home:
            array: Array = value
        elif is_array(value) and not isinstance(value, Result):
            array = self.array("out", value)
        else:
            raise TypeError(
                f"{self.operation}: out is a {type(value).__name__}; pass a NumPy array, "
                "a DeviceArray or another library's array"
            )
        self._out = value
        self._outs += (array,)
        return array

    def outs_of(self, out: Any, *codes: int) -> None:
        """Takes `out`, if there is one, for results of exactly these types."""
        if out is None:
            return
        if len(codes) == 1:
            self.out(out)
        elif isinstance(out, tuple | list) and len(out) == len(codes):
            for each in out:
                self.out(each)
            self._out = tuple(out)
        else:
            raise TypeError(f"{self.operation}: out must be a tuple of {len(codes)} arrays")
        for index, code in enumerate(codes):
            if (dtype := self._outs[index].dtype) is not DTYPES[code] and find_code(dtype) != code:
                raise TypeError(
                    f"{self.operation}: out is {dtype}; "
                    f"pass one of the result's type, {DTYPES[code]}"
                )

    def run(
        self, work: Work, inputs: "tuple[Array | None, ...]", numbers: tuple[float, ...] = ()
    ) -> Result:
        operation, dtype = work.operation, work.dtype
        target, outs, value = self.home, self._outs, self._out
        on_device = target is not None
        if not (target and dtype in target.dtypes and self._backend is self._device is None):
            target = choose(self.operation, self._backend, self._device, dtype, target)
        before = self._snapshots(inputs) if self._verify else None

        values, kernel, figures = _runner.current()(
            target.runtime, operation, inputs, numbers, outs, on_device, self._kernel, self.stream
        )
        if value is None:
            outs = values if type(values[0]) is np.ndarray else new_values(values, target)  # type: ignore[assignment]
            value = outs[0] if len(outs) == 1 else outs
        elif value is not outs[0]:
            _dlpack.note_writes(value)
        device = target.device
        timing = None if figures is None else timing_from(figures, device)
        result = Result(value, timing, kernel, device)
        if before is not None and work.check:
            with np.errstate(all="ignore"):
                rounded = np.array(numbers).astype(accumulator_of(dtype)).tolist()
                result.check = work.check(*map(to_host, outs), *before, *rounded)
        return result

    def _snapshots(self, inputs: "tuple[Array | None, ...]") -> list[NDArray[Any] | None]:
        """The inputs on the host, where the call cannot overwrite them."""
        _runner.refuse_while_recording(f"{self.operation}: verify=True")
        if self.stream is not None:
            raise ValueError(
                f"{self.operation}: verify=True needs the value, and stream= only enqueues; "
                "leave one of them out"
            )
        outs = [out for out in self._outs if isinstance(out, np.ndarray)]
        hosts = [None if x is None else to_host(x) for x in inputs]
        return [
            x.copy() if x is not None and any(np.may_share_memory(x, out) for out in outs) else x
            for x in hosts
        ]


def new_values(values: "tuple[_core.AnyArray, ...]", target: Target) -> "tuple[Array, ...]":
    return tuple([Resident._public(x, target) if isinstance(x, _core.Array) else x for x in values])


def _check_kernel(operation: str, kernel: object) -> None:
    if not isinstance(kernel, str) or not kernel or not kernel.isprintable():
        error = ValueError if isinstance(kernel, str) else TypeError
        raise error(
            f"{operation}: kernel is {kernel!r}; use the name of one of kernels('{operation}')"
        )
