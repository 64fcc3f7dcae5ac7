"""Finds out how a device rounds, where more than one way is right."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import gpukern
from gpukern import _core
from gpukern._backends import Target
from gpukern._dtypes import DTYPES, E4M3, FLOAT16, FLOAT32, FLOATS, INT8, accumulator_of
from gpukern._verify.floats import Array, format_of
from gpukern.diagnostics._matrix_unit import issue

# Gives start + x * y for each of the starts, as one unit of the device computes it.
MultiplyAdd = Callable[[Array, float, float], Array]

# By whether three quarters of a last place move a positive sum, and a negative one, away from zero.
_DIRECTIONS = {
    (True, True): "to nearest",
    (False, False): "toward zero",
    (True, False): "upward",
    (False, True): "downward",
}
_FLOAT16_SHIFT = 2.0**15  # Two float16 factors reach 2^30.


def _by_instruction(
    target: Target, probe: _core.MatrixProbe, starts: Array, x: float, y: float
) -> Array:
    m, n, k = probe.shape
    a, b = np.zeros((m, k)), np.zeros((k, n))
    a[:, 0], b[0] = x, y
    tiles = np.resize(starts, (-(-starts.size // (m * n)), m, n))
    return np.ravel([issue(target, probe, a, b, tile) for tile in tiles])[: starts.size]


def _by_matmul(target: Target, code: int, starts: Array, x: float, y: float) -> Array:
    shift = _FLOAT16_SHIFT if code == FLOAT16 else 1.0
    a = np.stack([starts / shift, np.full(starts.size, x)], axis=1).astype(DTYPES[code])
    b = np.array([[shift], [y]]).astype(DTYPES[code])
    result = gpukern.matmul(a, b, out_dtype=accumulator_of(code), device=target.device)
    return np.asarray(result, np.float64).ravel()


def _describe_unit(multiply_add: MultiplyAdd, code: int) -> Iterator[tuple[str, str]]:
    powers = 2.0 ** np.arange(1, 31 if code == FLOAT16 else 61)
    bits = 1 + int(np.argmin(multiply_add(powers, 1, 1) - powers == 1))
    yield "accumulator", f"{bits} bits"

    def moves(sign: int, addend: float) -> bool:
        start = sign * 2.0**bits  # Its last place is worth 2.
        return bool(multiply_add(np.array([start]), addend, sign)[0] != start)

    away = moves(1, 0.5) and moves(-1, 0.5)
    yield "rounding", "away from zero" if away else _DIRECTIONS[moves(1, 1.5), moves(-1, 1.5)]

    subnormal = format_of(DTYPES[code]).tiny / 4
    kept = multiply_add(np.zeros(1), subnormal, 1024)[0] == subnormal * 1024
    yield "subnormal operands", "kept" if kept else "flushed"


def _describe_integers(multiply_add: MultiplyAdd) -> Iterator[tuple[str, str]]:
    largest = 2**31 - 1
    yield (
        "accumulator",
        "int32, "
        + ("saturates" if multiply_add(np.array([largest]), 1, 1)[0] == largest else "wraps"),
    )


def _describe_float8(target: Target) -> Iterator[tuple[str, str]]:
    """Of the kernel that a large product gets. Each sum is 2^16 and one lesser power of two."""
    seconds = _core.rank_matmul(target.runtime, 4096, 4096, 4096, 1, E4M3)
    exponents = np.arange(15, -8, -1)
    a, b = np.zeros((2, exponents.size + 1, 32))
    a[:-1, 0], a[:-1, 1], a[-1, 1] = 256, 2.0 ** (exponents // 2), 2.0**-9
    b[:-1, 0], b[:-1, 1], b[-1, 1] = 256, 2.0 ** (exponents - exponents // 2), 256
    a, b = a.astype(DTYPES[E4M3]), b.astype(DTYPES[E4M3])
    kernel = min(seconds, key=seconds.__getitem__)
    sums = np.diagonal(
        gpukern.matmul(a, b.T, out_dtype=np.float32, kernel=kernel, device=target.device).value
    )
    yield "accumulator", f"{1 + np.count_nonzero(sums[:-1] == 2.0**16 + 2.0**exponents)} bits"
    yield "subnormal operands", "kept" if sums[-1] == 0.5 else "flushed"


def _describe_relu(target: Target) -> Iterator[tuple[str, str]]:
    x = np.array([np.nan, -0.0, format_of(DTYPES[FLOAT32]).tiny / 4], np.float32)
    nan, zero, subnormal = gpukern.add_relu_mul(x, -0.0, 1.0, device=target.device).value
    yield "NaN through relu", "stays NaN" if np.isnan(nan) else f"becomes {nan:g}"
    yield "-0 through relu", "stays -0" if np.signbit(zero) else "becomes +0"
    yield "float32 subnormals through relu", "kept" if subnormal else "flushed"


def find_facts(target: Target) -> Iterator[tuple[str, str]]:
    """Names and values. Those of a unit are named "UNIT: TRAIT"."""
    units: list[tuple[str, MultiplyAdd, int]] = [
        (probe.instruction, partial(_by_instruction, target, probe), probe.dtype)
        for probe in _core.matrix_probes(target.runtime)
    ]
    for code in sorted(target.dtypes.intersection(FLOATS) - {code for _, _, code in units}):
        units.append((f"matmul {DTYPES[code]}", partial(_by_matmul, target, code), code))
    traits = {
        name: _describe_integers(run) if code == INT8 else _describe_unit(run, code)
        for name, run, code in units
        if code != E4M3
    }
    traits[f"matmul {DTYPES[E4M3]}"] = _describe_float8(target)
    for name, found in traits.items():
        for trait, value in found:
            yield f"{name}: {trait}", value
    yield from _describe_relu(target)
