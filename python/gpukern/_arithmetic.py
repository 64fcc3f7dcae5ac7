"""A DeviceArray's operators, as elementwise programs whose types follow NumPy's rules."""

from typing import Any

import numpy as np

from gpukern._backends import Target
from gpukern._call import Call
from gpukern._dtypes import (
    BOOL,
    COMPLEX,
    DTYPES,
    E4M3,
    E5M2,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT4,
    INT8,
    INT64,
    find_code,
    promoted,
)
from gpukern._operands import is_number, to_float
from gpukern._ops.elementwise import run_trace
from gpukern._resident import Array, Resident
from gpukern._tracing import Trace

_COMPARISONS = ("less", "less_equal", "equal", "not_equal", "greater", "greater_equal")
_LARGEST_EXACT = 2**53  # Numbers travel as float64.


def widest_float(target: Target) -> int:
    """Where NumPy makes float64 of integers."""
    return FLOAT64 if FLOAT64 in target.dtypes else FLOAT32


def require_arithmetic(operation: str, x: Resident) -> None:
    if (code := find_code(x.dtype)) in COMPLEX or code in (INT4, E4M3, E5M2):
        raise TypeError(
            f"{operation}: a DeviceArray of {x.dtype} has no arithmetic but `@`; "
            + ("use .numpy()" if code in COMPLEX else "convert it with .astype(np.float32)")
        )


def _common_type(ufunc: str, arrays: list[Resident], numbers: list[Any]) -> int:
    """Numbers never widen an array of their own kind."""
    dtypes = [x.dtype for x in arrays]
    code = promoted(*dtypes)
    if code is None:  # bfloat16 with integers
        code = promoted(*(DTYPES[FLOAT32] if t.kind not in "bi" else t for t in dtypes))
    if code not in FLOATS:
        if ufunc == "divide" or not all(
            isinstance(x, int | np.integer | np.bool_) for x in numbers
        ):
            code = FLOAT64
        elif code == BOOL and not all(isinstance(x, bool | np.bool_) for x in numbers):
            code = INT64
    assert code is not None
    return widest_float(arrays[0]._target) if code == FLOAT64 else code


def _operand(trace: Trace, arrays: list[Array], x: Any, dtype: int, compares: bool) -> Any:
    if isinstance(x, Resident):
        arrays.append(x)
        return trace.add(("input", len(arrays) - 1), x.dtype == np.bool_)
    if dtype in FLOATS:  # As in NumPy, `x == 0.1` holds where x is float16's nearest value.
        with np.errstate(over="ignore"):
            return DTYPES[dtype].type(to_float(x)) if compares else to_float(x)
    if dtype == BOOL:
        return x
    limits = np.iinfo(DTYPES[INT64 if compares else dtype])
    if not limits.min <= int(x) <= limits.max:
        raise OverflowError(f"{x} does not fit in {limits.dtype}; convert the array with astype()")
    if abs(int(x)) <= _LARGEST_EXACT:
        return int(x)
    high, low = divmod(int(x), 2**32)
    return trace.value_of(high) * 2**32 + low


def apply(ufunc: str, *operands: Any) -> Any:
    """NotImplemented unless each operand is on a device, or a number."""
    residents = [x for x in operands if isinstance(x, Resident)]
    numbers = [x for x in operands if not isinstance(x, Resident)]
    if not all(map(is_number, numbers)):
        return NotImplemented
    call = Call(ufunc)
    for x in residents:
        require_arithmetic(ufunc, x)
        call.array("an operand", x)
    dtype, compares = _common_type(ufunc, residents, numbers), ufunc in _COMPARISONS
    if dtype == BOOL and ufunc in ("subtract", "negative"):
        raise TypeError("`-` does not take bools, as in NumPy; convert the array with astype()")
    trace, arrays = Trace(), list[Array]()
    result = trace.apply(ufunc, *[_operand(trace, arrays, x, dtype, compares) for x in operands])
    return run_trace(call, trace, result._step, arrays, dtype, BOOL if compares else dtype).value


def fill(out: Resident, number: Any) -> None:
    call, trace = Call("assignment"), Trace()
    call.out(out)
    dtype = DTYPES.index(out.dtype)
    # float32 holds any of these, and some devices have no integer arithmetic.
    if dtype in (INT4, E4M3, E5M2) or (dtype == INT8 and number in range(-128, 128)):
        run_trace(call, trace, trace.value_of(to_float(number))._step, [], FLOAT32, dtype)
        return
    number = number if dtype in FLOATS else bool(number) if dtype == BOOL else int(number)
    value = trace.value_of(_operand(trace, [], number, dtype, False))
    run_trace(call, trace, value._step, [], dtype, dtype)
