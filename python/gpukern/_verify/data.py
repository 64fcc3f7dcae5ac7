"""Seeded operands for checks and benchmarks, and the comparison of exact results."""

import math

import numpy as np

from .._dtypes import DType
from .._errors import VerificationError
from .floats import Array, same
from .tally import Tally

# Drawing and rounding gigabytes would take longer than the benchmark, so values repeat. The period
# is prime, so rows of any usual length all differ.
_PERIOD = 1_000_003


def _repeated(values: Array, shape: tuple[int, ...]) -> Array:
    return np.resize(values, math.prod(shape)).reshape(shape)


def uniform(shape: tuple[int, ...], dtype: DType, seed: int, limit: float = 1.0) -> Array:
    """Values from -limit to limit."""
    count, random = min(math.prod(shape), _PERIOD), np.random.default_rng(seed)
    values = random.uniform(-limit, limit, count)
    if dtype.kind == "c":
        return _repeated((values + 1j * random.uniform(-limit, limit, count)).astype(dtype), shape)
    return _repeated(values.astype(dtype), shape)


def small_integers(shape: tuple[int, ...], dtype: DType, seed: int) -> Array:
    """Values whose products and sums are exact in every accumulator."""
    count = min(math.prod(shape), _PERIOD)
    return _repeated(np.random.default_rng(seed).integers(-4, 5, count).astype(dtype), shape)


def require_equal(what: str, value: Array, expected: Array) -> float:
    """Raises VerificationError unless every element is the same, and so gives an error of 0."""
    bits = f"u{value.itemsize}"
    expected = np.broadcast_to(np.asarray(expected).astype(value.dtype, copy=False), value.shape)
    if np.array_equal(value.view(bits), expected.view(bits)):
        return 0.0
    tally = Tally(what, value.shape)
    with np.errstate(all="ignore"):
        got, wanted = value.astype(np.float64).ravel(), expected.astype(np.float64).ravel()
        tally.add_compared(np.abs(got - wanted))
        wrong = np.flatnonzero(value != expected if value.dtype.kind == "i" else ~same(got, wanted))
        tally.add_wrong(wrong, got[wrong], wanted[wrong])
    return tally.verdict().max_error


def describe_fault(error: Exception) -> str:
    """An error's text, without the advice to run the very command that shows it."""
    text = str(error)
    if isinstance(error, VerificationError):
        text = text.partition("\nRun `gpukern check`")[0]
    return text.partition("; please report")[0]
