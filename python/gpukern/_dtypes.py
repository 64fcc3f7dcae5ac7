"""Core's table of types, and the rules that choose among them. A type's code is its index."""

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from gpukern import _core

DType: TypeAlias = "np.dtype[Any]"

DTYPES: tuple[DType, ...] = tuple(dtype for dtype, _, _, _ in _core.TYPES)
FLOATS = tuple(code for code, (_, _, is_float, _) in enumerate(_core.TYPES) if is_float)
STORED = tuple(code for code, (_, _, _, on_devices) in enumerate(_core.TYPES) if on_devices)

_CODES = {dtype: code for code, dtype in enumerate(DTYPES)}
FLOAT16, BFLOAT16, FLOAT32, FLOAT64, BOOL, INT32, INT64 = (
    _CODES[np.dtype(name)]
    for name in ("float16", "bfloat16", "float32", "float64", "bool", "int32", "int64")
)
INT8, INT4, E4M3, E5M2 = NARROW = tuple(
    _CODES[np.dtype(name)] for name in ("int8", "int4", "float8_e4m3fn", "float8_e5m2")
)
COMPLEX = {_CODES[np.dtype(np.complex64)]: FLOAT32, _CODES[np.dtype(np.complex128)]: FLOAT64}
"""With the type of each one's parts."""


def find_code(dtype: DType) -> int | None:
    """In either byte order. None for a type that core does not read."""
    return _CODES.get(dtype if dtype.isnative else dtype.newbyteorder())


def listed(codes: tuple[int, ...]) -> str:
    *others, last = (DTYPES[code].name for code in codes)
    return f"{', '.join(others)} or {last}" if others else last


def code_of(operation: str, name: str, dtype: Any, allowed: tuple[int, ...] = FLOATS) -> int:
    """The code of anything that names one of the allowed types."""
    try:
        dtype = np.dtype(dtype)
    except (TypeError, ValueError):
        raise TypeError(f"{operation}: {name} is {dtype!r}; use {listed(allowed)}") from None
    code = find_code(dtype)
    if code is None or code not in allowed:
        example = "int64" if INT64 in allowed and dtype.kind in "iu" else "float32"
        raise TypeError(
            f"{operation}: {name} is {dtype}; use {listed(allowed)}, as with .astype(np.{example})"
        )
    return code


@lru_cache(maxsize=256)
def promoted(*dtypes: DType) -> int | None:
    """By NumPy's rule, except that float16 and bfloat16 meet in float32. None if there is none."""
    if {FLOAT16, BFLOAT16} <= set(map(find_code, dtypes)):
        dtypes = tuple(DTYPES[FLOAT32] if find_code(t) == BFLOAT16 else t for t in dtypes)
    try:
        return find_code(np.result_type(*dtypes))
    except TypeError:
        return None


def common_float(operation: str, *dtypes: DType) -> int:
    """The type of an operation's main operands. Only a product's may be complex."""
    code = promoted(*dtypes)
    if code is None or not (code in FLOATS or (code in COMPLEX and operation == "matmul")):
        what = "cannot multiply {} by {}" if operation == "matmul" else "cannot compute in {}"
        names = dtypes if operation == "matmul" else [" and ".join(dict.fromkeys(map(str, dtypes)))]
        raise TypeError(
            f"{operation}: {what.format(*names)}; convert the arrays to {listed(FLOATS)}, "
            "as with .astype(np.float32)"
        )
    return code


def accumulator_code(code: int) -> int:
    return _core.TYPES[code][1]


def accumulator_of(code: int) -> DType:
    return DTYPES[accumulator_code(code)]


def usual_result(code: int) -> int:
    """Of a product of two operands of this type, as `bench` and `burn` ask for it."""
    return INT32 if code == INT8 else BFLOAT16 if code in NARROW else code


def is_real(dtype: DType) -> bool:
    return dtype.kind not in "cmM" and np.can_cast(dtype, np.float64, "same_kind")
