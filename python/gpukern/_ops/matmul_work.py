"""The rules that give a product its types."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from gpukern import _core
from gpukern._call import Work
from gpukern._dtypes import (
    COMPLEX,
    DTYPES,
    E4M3,
    E5M2,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT4,
    INT8,
    INT32,
    NARROW,
    DType,
    accumulator_code,
    code_of,
    common_float,
    find_code,
    listed,
)
from gpukern._quantized import PLAIN
from gpukern._verify.tally import Check

RESULT_TYPES = (*FLOATS, *COMPLEX, INT32)


@dataclass(frozen=True, slots=True)
class MatmulWork(Work):
    operands: int  # the type that both are converted to, unless it is narrow
    result: int
    layouts: "tuple[_core.Layout, _core.Layout]"
    reproducible: bool
    plain_sums: Callable[[], _core.Operation]  # for a part of K


def result_code(
    operands: str,
    allowed: tuple[int, ...],
    default: int | None,
    asked: int | None,
    out: "DType | None",
) -> int:
    """The type of the result, from `out_dtype` and the type of `out`."""
    code = default if out is None else code_of("matmul", "out", out, RESULT_TYPES)
    if asked is not None:
        if out is not None and asked != code:
            raise TypeError(
                f"matmul: out is {out} but out_dtype is {DTYPES[asked]}; leave out_dtype out"
            )
        code = asked
    if code is None:
        example = "np.int32" if allowed == (INT32,) else "np.float32"
        raise TypeError(
            f"matmul: {operands} operands need a wider result; pass out_dtype={example}, or "
            "convert them, as with .astype(np.float32)"
        )
    if code not in allowed:
        raise TypeError(
            f"matmul: {operands} operands cannot give {DTYPES[code]}; make "
            f"{'out_dtype' if out is None else 'out'} {listed(allowed)}, or convert the operands"
        )
    return code


def _types(
    a: DType, b: DType, scaled: bool, forced: bool, asked: int | None, out: "DType | None"
) -> tuple[int, int]:
    """The type by which kernels are chosen, and that of the result."""
    codes = find_code(a), find_code(b)
    narrow = [code for code in codes if code in NARROW and code is not None]
    # NumPy gives the two kinds of float8 a common type.
    if len(narrow) == 2 and (scaled or set(narrow) != {E4M3, E5M2} or asked is not None):
        exact = not scaled and set(narrow) <= {INT8, INT4}
        names = "Quantized" if scaled else " and ".join(dict.fromkeys([str(a), str(b)]))
        allowed = (INT32,) if exact else FLOATS
        return narrow[1], result_code(names, allowed, FLOAT32 if scaled else None, asked, out)
    other = b if codes[0] in NARROW else a
    dtype = (
        code_of("matmul", "the other operand", other) if scaled else common_float("matmul", a, b)
    )
    allowed = tuple(dict.fromkeys([dtype, accumulator_code(dtype)]))
    result = result_code(str(DTYPES[dtype]), allowed, dtype, asked, out)
    keeps = len(narrow) == 1 and find_code(other) in FLOATS and dtype != FLOAT64 and not forced
    return narrow[0] if scaled or keeps else dtype, result


@lru_cache(maxsize=64)
def plain_work(dtype: DType, activation: str | None, precision: str) -> MatmulWork | None:
    """For operands and a result that all have this type, if it is a float type."""
    if find_code(dtype) not in FLOATS:
        return None
    return work_for(dtype, dtype, None, None, dtype, None, activation, precision, False, False)


@lru_cache(maxsize=256)
def work_for(
    a: DType,
    b: DType,
    a_layout: "_core.Layout | None",
    b_layout: "_core.Layout | None",
    out: "DType | None",
    asked: int | None,
    activation: str | None,
    precision: str,
    reproducible: bool,
    forced: bool,
) -> MatmulWork:
    """A layout is None unless its operand is Quantized."""
    operands, result = _types(a, b, bool(a_layout or b_layout), forced, asked, out)
    if activation and (result in COMPLEX or (result == INT32 and activation != "relu")):
        raise TypeError(
            f"matmul: {activation} has no meaning for a {DTYPES[result]} result; "
            "leave activation out"
        )
    layouts = a_layout or PLAIN, b_layout or PLAIN
    packed = layouts[find_code(b) in NARROW][2]
    by_type = INT4 if packed else INT8 if operands == INT4 else operands
    needed = INT8 if result == INT32 else COMPLEX.get(result, accumulator_code(result))
    tf32 = precision == "tf32" and needed == FLOAT32

    def operation(out_dtype: int, function: str | None) -> _core.Operation:
        return _core.matmul(by_type, out_dtype, function or "none", tf32, reproducible, *layouts)

    def plain_sums() -> _core.Operation:
        return operation(result if result == INT32 else accumulator_code(result), None)

    def check(*given: Any) -> Check:
        from gpukern._verify.any_product import check_product  # Most programs never need it.

        return check_product(DTYPES[operands], layouts, activation, tf32, *given)

    dtype = operands if operands in FLOATS else needed
    return MatmulWork(
        operation(result, activation),
        dtype,
        check,
        operands,
        result,
        layouts,
        reproducible,
        plain_sums,
    )
