"""The benchmarks' settings, checked once for the command and the functions alike."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from gpukern._arguments import is_whole
from gpukern._backends import Target
from gpukern._dtypes import COMPLEX, DTYPES, FLOATS, INT32, NARROW
from gpukern._verify.activations import ACTIVATIONS

Shape = tuple[int, int, int]

PEERS = ("numpy", "torch", "cupy")
LAUNCH_CASES = (1, 2, 3, 4, 5)

_LARGEST_SIDE = 2**31 - 1
_LARGEST_COUNT = 2**48
_LARGEST_BATCH = 10_000  # launches that nothing can interrupt
_LONGEST_INTERVAL_MS = 3_600_000


@dataclass(frozen=True)
class Options:
    """None selects a benchmark's own default. Types are indices into DTYPES."""

    shape: tuple[Shape, ...] | None = None
    size: int | None = None
    dtype: int | None = None
    out_dtype: int | None = None
    precision: str | None = None
    bias: bool | None = None
    activation: str | None = None
    residual: bool | None = None
    kernel: str | None = None
    warm: bool | None = None
    vs: str | None = None
    warmups: int | None = None
    iterations: int | None = None
    steps: int | None = None
    batch: int | None = None
    interval: float | None = None
    cases: tuple[int, ...] | None = None
    neighbours: tuple[Target, ...] = ()
    """The devices that a card may copy to, in a ring with itself."""


def _whole(name: str, value: Any, least: int = 1, most: int = _LARGEST_COUNT) -> int:
    if not is_whole(value):
        raise TypeError(f"bench: {name} is {value!r}; use a whole number")
    if not least <= (count := operator.index(value)) <= most:
        bound = f"{least} or more" if count < least else f"at most {most:,}"
        raise ValueError(f"bench: {name} is {value}; use {bound}")
    return count


def _choice(name: str, value: Any, allowed: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"bench: {name} is {value!r}; use one of {', '.join(allowed)}")
    return value


def _dtype(name: str, value: Any) -> int:
    allowed = (*FLOATS, *COMPLEX, *(NARROW if name.strip("-") == "dtype" else [INT32]))
    for code in allowed:
        dtype = DTYPES[code]
        if value == dtype.name if isinstance(value, str) else value in (dtype.type, dtype):
            return code
    error = ValueError if isinstance(value, str) else TypeError
    raise error(
        f"bench: {name} is {value!r}; use one of {', '.join(DTYPES[c].name for c in allowed)}"
    )


def _shape(name: str, value: Any) -> Shape:
    if isinstance(value, str):
        match = re.fullmatch(r"([0-9]{1,30})[xX]([0-9]{1,30})[xX]([0-9]{1,30})", value.strip())
        if not match:
            raise ValueError(f"bench: {name} is {value!r}; write it MxNxK, like 1024x1024x4096")
        value = map(int, match.groups())
    m, n, k = (
        _whole(side, size, 1, _LARGEST_SIDE) for side, size in zip("MNK", value, strict=True)
    )
    return m, n, k


def _size(name: str, value: Any) -> int:
    if isinstance(value, str):
        match = re.fullmatch(r"2\^([0-9]{1,2})|([0-9]{1,30})", value.strip())
        if not match:
            raise ValueError(f"bench: {name} is {value!r}; use a count, like 1000000 or 2^24")
        value = 2 ** int(match[1]) if match[1] else int(match[2])
    return _whole(name, value)


def _interval(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"bench: {name} is {value!r}; use a number of milliseconds")
    if not 0 <= float(value) <= _LONGEST_INTERVAL_MS:
        raise ValueError(f"bench: {name} is {value}; use 0 to {_LONGEST_INTERVAL_MS:,} ms")
    return float(value)


def _cases(name: str, value: Any) -> tuple[int, ...]:
    if isinstance(value, str):
        items = re.split(r"\s*,\s*|\s+", value.strip())
    else:
        items = [str(item) for item in (value if isinstance(value, Iterable) else [value])]
    if not items or not set(items) <= set(map(str, LAUNCH_CASES)):
        raise ValueError(f"bench: {name} is {value!r}; list some of 1 to 5, like '1,2,4'")
    return tuple(dict.fromkeys(map(int, items)))


def _kernel(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"bench: {name} is {value!r}; use the name of one of kernels()")
    return value


_PARSERS: dict[str, Any] = {
    "shape": lambda name, shapes: tuple(dict.fromkeys(_shape(name, each) for each in shapes)),
    "size": _size,
    "dtype": _dtype,
    "out_dtype": _dtype,
    "precision": lambda name, value: _choice(name, value, ("highest", "tf32")),
    "bias": lambda name, value: bool(value),
    "activation": lambda name, value: _choice(name, value, tuple(ACTIVATIONS)),
    "residual": lambda name, value: bool(value),
    "kernel": _kernel,
    "warm": lambda name, value: bool(value),
    "vs": lambda name, value: _choice(name, value, PEERS),
    "warmups": lambda name, value: _whole(name, value, least=0),
    "iterations": _whole,
    "steps": _whole,
    "batch": lambda name, value: _whole(name, value, most=_LARGEST_BATCH),
    "interval": _interval,
    "cases": _cases,
}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def parse_options(given: dict[str, Any], *, as_flags: bool = False) -> Options:
    """Takes numbers, or text as the command line has it."""
    return Options(
        **{
            name: _PARSERS[name](flag_of(name) if as_flags else name, value)
            for name, value in given.items()
            if value is not None
        }
    )
