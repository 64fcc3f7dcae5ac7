"""The products by which a kernel is tested."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern import _core
from gpukern._backends import Device
from gpukern._dtypes import DTYPES, FLOATS, INT4, INT8, NARROW, DType
from gpukern._ops.declaration import Declaration, Sample, Subject, error_of
from gpukern._ops.matmul import matmul
from gpukern._ops.quantize import laid_out, largest_of
from gpukern._quantized import Block, Quantized
from gpukern._resident import Resident
from gpukern._selection import find
from gpukern._verify.activations import ACTIVATIONS
from gpukern._verify.data import require_equal, small_integers, uniform
from gpukern._verify.floats import accumulator_of

_DEEP = 8200  # enough for kernels that split K


def _exact(subject: Subject, shape: tuple[int, int, int], variant: int) -> float:
    """Variants take turns at the operands' layouts, the epilogue and the result's type."""
    (m, n, k), sums = shape, accumulator_of(subject.dtype)
    a, b = small_integers((m, k), subject.dtype, 1), small_integers((k, n), subject.dtype, 2)
    a = np.asfortranarray(a) if variant & 1 else a
    b = np.asfortranarray(b) if variant & 2 else b
    options: dict[str, Any] = {"out_dtype": sums if variant % 3 == 1 else None}
    if variant % 3 == 0:
        options |= {"bias": small_integers((n,), sums, 3), "scale": -2.0}
        if min(m, n) > 1:  # relu could hide the fault in a short result.
            options["activation"], a[m // 2, 0] = "relu", np.nan
    if variant == 0:  # Some units apply relu themselves, but only without a scale.
        _compare(subject, a, b, options | {"scale": 1.0})
    return _compare(subject, a, b, options)


def _compare(subject: Subject, a: Any, b: Any, options: dict[str, Any]) -> float:
    value = matmul(a, b, precision="tf32", device=subject.device, **options).value
    with np.errstate(invalid="ignore"):
        expected = a.astype(np.float32) @ b.astype(np.float32) + options.get("bias", 0)
        expected = np.maximum(expected, 0) if "activation" in options else expected
    return require_equal(
        "x".join(map(str, (*value.shape, len(b)))), value, expected * options.get("scale", 1)
    )


def _random(subject: Subject, shape: tuple[int, int, int], activation: str | None) -> float:
    (m, n, k), dtype = shape, subject.dtype
    result = matmul(
        uniform((m, k), dtype, 4),
        uniform((k, n), dtype, 5),
        activation=activation,
        residual=uniform((m, n), dtype, 6) if activation else None,
        precision="tf32" if subject.tf32 else "highest",
        device=subject.device,
        verify=True,
    )
    return error_of(result)


def _scales(shape: tuple[int, ...], block: Block, seed: int) -> NDArray[Any]:
    """From 0.5 to 1.5."""
    blocks = [-(-size // (extent or size)) for size, extent in zip(shape[-2:], block, strict=True)]
    return 1 + uniform((*shape[:-2], *blocks), np.dtype(np.float32), seed, 0.5)


def quantized(shape: tuple[int, ...], dtype: DType, block: Block, seed: int) -> Quantized:
    """Values over the type's whole range, with scales that bring them to about 1."""
    largest = largest_of(dtype)
    scales = _scales(shape, block, seed) / largest
    return Quantized(uniform(shape, dtype, seed, largest), scales, block)


def on_device(x: Quantized, device: Device) -> Quantized:
    target = find("matmul", None, device, None)
    return laid_out(
        x,
        lambda y: Resident._public(_core.upload(target.runtime, y, DTYPES.index(y.dtype)), target),
    )


def _integers(subject: Subject, shape: tuple[int, int, int]) -> float:
    m, n, k = shape
    a, b = uniform((m, k), subject.dtype, 1, 128), uniform((n, k), subject.dtype, 2, 128).T
    return error_of(matmul(a, b, out_dtype=np.int32, device=subject.device, verify=True))


def _exactly_quantized(shape: tuple[int, ...], dtype: DType, block: Block, seed: int) -> Quantized:
    """Small integers, with powers of two as scales, leave no room for a wrong last bit."""
    scales = np.exp2(np.round(_scales(shape, block, seed)))
    return Quantized(small_integers(shape, dtype, seed), scales, block)


def _scaled_operands(
    subject: Subject, shape: tuple[int, int, int], a_type: int, depth: int | None, exact: bool
) -> tuple[Any, Quantized]:
    (m, n, k), dtype = shape, DTYPES[a_type]
    scaled, plain = (_exactly_quantized, small_integers) if exact else (quantized, uniform)
    narrow = a_type in NARROW
    a = scaled((m, k), dtype, (1, depth), 1) if narrow else plain((m, k), dtype, 1)
    return a, scaled((k, n), subject.dtype, (depth, 128 if depth and narrow else 1), 2)


def _as_kernels_take(subject: Subject, b: Quantized) -> Quantized:
    """A host's int4 has a byte each, and would reach them as int8."""
    return on_device(b, subject.device) if subject.dtype is DTYPES[INT4] else b


def _scaled(subject: Subject, shape: tuple[int, int, int], a_type: int, depth: int | None) -> float:
    a, b = _scaled_operands(subject, shape, a_type, depth, exact=False)
    bias = uniform((shape[1],), np.dtype(np.float32), 3)
    b = _as_kernels_take(subject, b)
    return error_of(matmul(a, b, bias=bias, device=subject.device, verify=True))


def _scaled_exactly(
    subject: Subject, shape: tuple[int, int, int], a_type: int, depth: int | None
) -> float:
    a, b = _scaled_operands(subject, shape, a_type, depth, exact=True)
    expected = (a.dequantize() if a_type in NARROW else a.astype(np.float32)) @ b.dequantize()
    value = np.asarray(matmul(a, _as_kernels_take(subject, b), device=subject.device))
    return require_equal("x".join(map(str, shape)), value, expected)


def _narrow_samples(subject: Subject) -> Iterator[Sample]:
    """A kernel refuses the types of `a`, and the blocks, that it does not take."""
    m, n, k = (min(side, 256) for side in subject.tile)
    own = DTYPES.index(subject.dtype)
    a_types = (INT8 if own == INT4 else own, *FLOATS[:3])
    ragged = (m + 3, n + 8, min(2 * k, 256) + 32)
    for shape in (ragged, (1, *ragged[1:]), (5, 24, _DEEP // 4 - 2), (3, 24, 41)):
        if own == INT8:
            yield partial(_integers, subject, shape)
        for depth, a_type in itertools.product((None, 128), a_types):
            if shape is ragged:
                yield partial(_scaled_exactly, subject, shape, a_type, depth)
            yield partial(_scaled, subject, shape, a_type, depth)
    if subject.units:  # Enough tiles that every unit of the device computes some.
        side = math.isqrt(subject.units) + 1
        yield partial(_with_any_a, subject, (side * m + 3, side * n + 5, 160), a_types)


def _with_any_a(subject: Subject, shape: tuple[int, int, int], a_types: tuple[int, ...]) -> float:
    for a_type in a_types[:-1]:
        with contextlib.suppress(ValueError):
            return _scaled(subject, shape, a_type, None)
    return _scaled(subject, shape, a_types[-1], None)


def _samples(subject: Subject) -> Iterator[Sample]:
    narrow = DTYPES.index(subject.dtype) in NARROW
    return _narrow_samples(subject) if narrow else _float_samples(subject)


def _float_samples(subject: Subject) -> Iterator[Sample]:
    """Just past one tile each way, then the unusual shapes that special kernels need."""
    m, n, k = (min(side, 256) for side in subject.tile)
    tall, wide, deep = m + 3, n + 8, min(2 * k, 256) + 8
    shapes = [(tall, wide, deep), (1, wide, deep), (tall, 1, deep), (1, 1, deep), (8, 8, 8)]
    for shape in [*shapes, (24, 24, _DEEP), (1, 24, _DEEP), (1, 1, _DEEP)]:
        yield partial(_exact, subject, shape, 0)
        yield partial(_random, subject, (min(shape[0], 19), min(shape[1], 40), shape[2]), None)
    for activation in ACTIVATIONS:
        yield partial(_random, subject, (19, 24, 72), activation)
    shapes = [(m + 1, n + 1, 2 * k + 1), (3 * m + 5, 2 * n + 7, 9 * k + 3), (2 * m, 2 * n, 4 * k)]
    shapes += [(19, 13, 21), (7, 5, 2 * k + 67), (23, 29, _DEEP + 9), (1, n + 3, 67)]
    if subject.units:  # Enough tiles that every unit of the device computes some.
        side = math.isqrt(2 * subject.units) + 1
        shapes.append((side * m + 3, side * n + 5, 2 * k + 8))
    for variant, shape in enumerate(shapes, 1):
        yield partial(_exact, subject, shape, variant)


DECLARATIONS = [Declaration("matmul", _samples, unit="TFLOPS")]
