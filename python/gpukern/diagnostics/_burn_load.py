"""What a burn multiplies: its shape, its share of memory, and operands whose answer is known."""

import math
import re
import threading
from dataclasses import dataclass

import numpy as np

from gpukern import _core
from gpukern._backends import Target
from gpukern._dtypes import (
    DTYPES,
    E4M3,
    E5M2,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    NARROW,
    usual_result,
)
from gpukern._errors import DeviceError
from gpukern._verify.data import require_equal
from gpukern._verify.floats import Array
from gpukern.diagnostics._host_memory import free_bytes, host_room, shares_host_memory

Shape = tuple[int, int, int]

# K is twice the side, which halves the share of time that goes to checking each result.
_SHAPES = [(side, side, 2 * side) for side in (8192, 4096, 2048, 1024, 512, 256)]
_SMALLEST_SHAPE = (128, 128, 128)
_LONGEST_PRODUCT_S = 0.1  # by the planner's estimate
_FEWEST_SETS = 2
_HOST_SETS = 3  # The operands, their staging and the answers take up to this many on the host.

_DISCRETE_SHARE, _LARGEST_SHARE = 0.9, 0.98  # of free memory; the rest is for the driver
_SHARED_SHARE, _MOST_SHARED_BYTES = 0.25, 512 << 20  # where the host needs the same memory
LEAST_BYTES = 1 << 20

# Operands are multiples of 1/128 in [-1, 1], so products are multiples of 2^-14, and a float32 sum
# of them is exact below 1024. At the largest K that is 24 standard deviations.
# bfloat16 holds no finer ones. float64 sums have room for multiples of 2^-20, which move more bits.
# Any 128 products of these float8 values add up exactly in the 14 bits that its instructions keep.
_STEPS, _STEPS_OF = 128, {FLOAT64: 1 << 20, INT8: 127, E4M3: 8, E5M2: 8}
# A's rows and B's columns repeat, so the host multiplies only this many of each. Both are prime,
# so that no two tiles near each other hold the same values.
_ROWS, _COLUMNS = 251, 241


@dataclass(frozen=True)
class Memory:
    """`--memory`: a share of what is free, or bytes, or neither for the default."""

    share: float | None = None
    bytes: int | None = None

    @staticmethod
    def parse(text: str | None) -> "Memory":
        if text is None:
            return Memory()
        match = re.fullmatch(r"([0-9]{0,15}\.?[0-9]{1,15}) ?(%|([kmgt])(i?b)?|b?)", text.lower())
        if match and match[2] == "%" and 0 < float(match[1]) <= 100:
            return Memory(share=float(match[1]) / 100)
        if match and match[2] != "%":
            base = 1000 if match[4] == "b" else 1024
            size = int(float(match[1]) * base ** " kmgt".index(match[3] or " "))
            if size >= LEAST_BYTES:
                return Memory(bytes=size)
        raise ValueError(
            f"burn: --memory is {text!r}; use a share of free memory, like 50%, "
            "or a size of 1MiB or more, like 8GiB"
        )

    def on(self, target: Target, everything: bool = False) -> int:
        """`everything` takes all of a card's own memory by default, and leaves no margin."""
        free = free_bytes(target)
        shared = shares_host_memory(target)
        if self.bytes or self.share:
            wanted = self.bytes or free * (self.share or 0)
        elif target.device.emulated:
            wanted = LEAST_BYTES
        elif shared:
            wanted = min(free * _SHARED_SHARE, _MOST_SHARED_BYTES)
        else:
            wanted = free if everything else free * _DISCRETE_SHARE
        if shared:  # The host's copy of the operands comes out of the same memory.
            return int(min(wanted, max(free * _LARGEST_SHARE - _MOST_SHARED_BYTES, free / 2)))
        return int(min(wanted, free if everything else free * _LARGEST_SHARE))


@dataclass(frozen=True)
class Load:
    """`sets` copies of A, B and the result, which products use in turn, and one answer."""

    shape: Shape
    sets: int
    dtype: int = FLOAT16
    kernel: str | None = None
    """None leaves the choice to the planner."""

    @property
    def operations(self) -> float:
        m, n, k = self.shape
        return 2.0 * m * n * k

    @property
    def set_bytes(self) -> int:
        m, n, k = self.shape
        return DTYPES[self.dtype].itemsize * (m + n) * k + self.result_bytes

    @property
    def result_bytes(self) -> int:
        return DTYPES[usual_result(self.dtype)].itemsize * self.shape[0] * self.shape[1]


def _kernel_and_seconds(target: Target, shape: Shape, dtype: int) -> tuple[str | None, float]:
    """Every other type loads the matrix units, so float32 is kept for the ordinary ones. float64
    must load its own units, and not int8's."""
    estimates = _core.rank_matmul(target.runtime, *shape, 1, dtype)
    ordinary = [name for name in estimates if dtype == FLOAT32 and name.startswith("fma")]
    if dtype == FLOAT64 and any(name.endswith("_residues") for name in estimates):
        ordinary = [name for name in estimates if not name.endswith("_residues")]
    kernel = min(ordinary, key=estimates.__getitem__, default=None)
    return kernel, estimates[kernel] if kernel else min(estimates.values(), default=math.inf)


def plan_load(target: Target, memory: Memory, dtype: int = FLOAT16) -> Load:
    """The largest shape that is quick and fits. Devices of one model get the same."""
    info = target.runtime.info
    if info.unusable or dtype not in target.dtypes:
        raise DeviceError(info.unusable or f"it has no {DTYPES[dtype]} matmul")
    budget, size = memory.on(target), DTYPES[dtype].itemsize
    room = host_room() - (budget if shares_host_memory(target) else 0)
    for shape in [*([] if target.device.emulated else _SHAPES), _SMALLEST_SHAPE]:
        m, _, k = shape
        one = Load(shape, 1, dtype)
        set_bytes = one.set_bytes
        kernel, seconds = _kernel_and_seconds(target, shape, dtype)
        load = Load(shape, (budget - one.result_bytes) // set_bytes, dtype, kernel)
        fits = size * m * k <= info.max_allocation_bytes and _HOST_SETS * set_bytes <= room
        if fits and load.sets >= _FEWEST_SETS and seconds <= _LONGEST_PRODUCT_S:
            break
    if load.sets < 1:
        raise MemoryError(f"only {max(budget, 0):,} bytes can be used on {target.device}")
    return load


class KnownProduct:
    """Operands, and their exact product."""

    def __init__(self, shape: Shape, dtype: int = FLOAT16) -> None:
        m, n, k = shape
        random = np.random.default_rng(0)
        steps = _STEPS_OF.get(dtype, _STEPS)
        unit = 1 if dtype == INT8 else steps
        a, b = (
            random.integers(-steps, steps + 1, size) / unit for size in ((_ROWS, k), (k, _COLUMNS))
        )
        self._exact = a @ b
        self._rows, self._columns = np.arange(m) % _ROWS, np.arange(n) % _COLUMNS
        self.a = a.astype(DTYPES[dtype]).take(self._rows, axis=0)
        b = b.astype(DTYPES[dtype])  # 8-bit instructions need it by columns.
        self.b = (
            b.T.take(self._columns, axis=0).T if dtype in NARROW else b.take(self._columns, axis=1)
        )

    def _spread(self, answer: Array) -> Array:
        return answer.take(self._columns, axis=1).take(self._rows, axis=0)

    def verify(self, result: Array) -> None:
        """Raises VerificationError unless every bit is right. A device may round toward zero."""
        nearest = self._exact.astype(result.dtype)
        if result.dtype.kind == "i":
            require_equal("first product", result, self._spread(nearest))
            return
        grew = np.abs(nearest.astype(np.float64)) > np.abs(self._exact)
        truncated = np.where(grew, np.nextafter(nearest, np.zeros_like(nearest)), nearest)
        truncates = np.array_equal(result[0], truncated[0, self._columns])
        require_equal("first product", result, self._spread(truncated if truncates else nearest))


class KnownProducts:
    """Makes each shape's operands once, for all the devices."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._made: dict[tuple[Shape, int], KnownProduct] = {}

    def of(self, load: Load) -> KnownProduct:
        key = load.shape, load.dtype
        with self._lock:
            if key not in self._made:
                self._made[key] = KnownProduct(*key)
            return self._made[key]
