"""Checks complex, narrow and exact products, each as a product of real floats."""

from typing import Any

import numpy as np

from .. import _core
from .._dtypes import DTYPES, E4M3, E5M2, FLOAT32, FLOAT64, NARROW, DType, find_code
from .._quantized import scaled, unpacked
from .data import require_equal
from .floats import Array, accumulator_of
from .matmul import check_matmul
from .product import SIDE, spans
from .tally import Check


def check_product(
    dtype: DType,
    layouts: "tuple[_core.Layout, _core.Layout]",
    activation: str | None,
    tf32: bool,
    value: Array,
    a: Array,
    b: Array,
    bias: Any,
    residual: Array | None,
    a_scales: Array | None,
    b_scales: Array | None,
    *numbers: float,
) -> Check:
    """After the settings come the result, and the inputs and numbers as core takes them."""
    a, b = unpacked(a, layouts[0]), unpacked(b, layouts[1])
    addend, scale = numbers[:2]
    if value.dtype.kind == "i":
        return _check_exact(
            value, a, b, addend if bias is None else bias, activation, scale, residual
        )
    if value.dtype.kind == "c":
        bias = complex(addend, numbers[2]) if bias is None else bias.astype(value.dtype)
        return _check_complex(value, a, b, bias, complex(scale, numbers[3]), residual, tf32)
    options: dict[str, Any] = {}
    if find_code(dtype) in NARROW:
        codes = [find_code(a.dtype), find_code(b.dtype)]
        dtype = next((x.dtype for x in (a, b) if find_code(x.dtype) not in NARROW), DTYPES[FLOAT32])
        options["short_sums"] = set(codes) <= {E4M3, E5M2}
        if dtype.itemsize == 2 and (a_scales is not None or b_scales is not None):
            options["rounded_to"] = dtype
        a = a if a_scales is None else scaled(a, a_scales, layouts[0], DTYPES[FLOAT64])
        b = b if b_scales is None else scaled(b, b_scales, layouts[1], DTYPES[FLOAT64])
    return check_matmul(
        a,
        b,
        value,
        dtype=dtype,
        bias=addend if bias is None else bias.astype(accumulator_of(dtype)),
        activation=activation,
        scale=scale,
        residual=residual,
        tf32=tf32,
        **options,
    )


def _check_exact(
    value: Array, a: Array, b: Array, bias: Any, activation: str | None, scale: float, residual: Any
) -> Check:
    sums = np.zeros(value.shape)  # float64 holds any of them exactly.
    for depths in spans(a.shape[-1], SIDE):
        rows = b[depths] if b.ndim == 1 else b[..., depths, :]
        sums += a[..., depths].astype(np.float64) @ rows.astype(np.float64)
    expected = sums.astype(np.int64).astype(np.int32) + np.asarray(bias).astype(np.int64)
    expected = (np.maximum(expected, 0) if activation else expected) * int(scale)
    expected = expected if residual is None else expected + residual.astype(np.int64)
    require_equal("matmul", value, expected.reshape(value.shape))
    return Check(0.0, value.size, value.size)


def _check_complex(
    value: Array, a: Array, b: Array, bias: Any, scale: complex, residual: Any, tf32: bool
) -> Check:
    """Each part is a real product whose terms are those of all the real products within it."""
    a, b = a.astype(value.dtype), b.astype(value.dtype)
    checks = []
    for part in (np.real, np.imag):
        # The two parts of a sum reach this part of the result times these factors.
        factors = [(b, bias, scale.real), (_times_i(b), 1j * bias, scale.imag)][
            : 1 + (scale.imag != 0)
        ]
        right = [
            part(turned).astype(np.float64) * factor
            for x, _, factor in factors
            for turned in (x, _times_i(x))
        ]
        checks.append(
            check_matmul(
                np.concatenate([a.real, a.imag] * len(factors), -1),
                np.concatenate(right, max(b.ndim - 2, 0)),
                part(value),
                dtype=value.real.dtype,
                bias=sum(part(x) * np.float64(factor) for _, x, factor in factors),
                residual=None if residual is None else part(residual),
                tf32=tf32,
            )
        )
    return max(checks, key=lambda check: check.max_error)


def _times_i(x: Array) -> Array:
    """Unlike 1j * x, this makes no NaN of an infinity."""
    turned = np.empty_like(x)
    turned.real, turned.imag = -x.imag, x.real
    return turned
