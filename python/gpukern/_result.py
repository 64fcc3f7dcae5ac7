"""What a call returns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern import _dlpack
from gpukern._backends import Device
from gpukern._resident import Resident
from gpukern._verify.tally import Check


@dataclass(frozen=True)
class Timing:
    """Seconds. Phases may overlap, and none exceeds `wall_s`."""

    upload_s: float
    kernel_s: float
    """By the device's own clock, with any repacking."""
    download_s: float
    wall_s: float
    tflops: float | None
    """Over `kernel_s`; None on an emulator."""
    gbps: float | None
    """Each array's bytes once, over `kernel_s`; None on an emulator."""


def timing_from(figures: tuple[float, ...], device: Device) -> Timing:
    upload_s, kernel_s, download_s, wall_s, operations, moved = figures
    rate = 1 / kernel_s if kernel_s > 0 else 0.0
    timing = object.__new__(Timing)  # A frozen class's own constructor takes a microsecond.
    fields = {
        "upload_s": upload_s,
        "kernel_s": kernel_s,
        "download_s": download_s,
        "wall_s": wall_s,
        "tflops": None if device.emulated else operations * rate / 1e12,
        "gbps": None if device.emulated else moved * rate / 1e9,
    }
    object.__setattr__(timing, "__dict__", fields)
    return timing


def _duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} us"
    return f"{seconds * 1e3:.2f} ms" if seconds < 1 else f"{seconds:.2f} s"


@dataclass(eq=False, repr=False, slots=True)
class Result:
    """A value and how it was computed. It unpacks as `(value, timing)`."""

    value: Any
    timing: Timing | None
    """None with `stream=`, and while a graph is recorded."""
    kernel: str
    device: Device
    check: Check | None = None
    """None unless the call had `verify=True`."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self.value, self.timing))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        value = self.value
        if isinstance(value, tuple):
            raise TypeError("this result holds several arrays; take them from its .value")
        if _dlpack.is_foreign(value):
            value = _dlpack.import_array("asarray", "the value", value, None)
        if copy is False and isinstance(value, Resident):
            raise ValueError("a result on a device becomes a NumPy array only by a copy")
        value = value.numpy() if isinstance(value, Resident) else np.asarray(value)
        if copy is False and dtype is not None and value.dtype != dtype:
            raise ValueError(f"a {value.dtype} result becomes {np.dtype(dtype)} only by a copy")
        return np.asarray(value.astype(value.dtype if dtype is None else dtype, copy=bool(copy)))

    def __repr__(self) -> str:
        value = " and ".join(
            f"{getattr(x, 'dtype', '')} {tuple(getattr(x, 'shape', ()))}"
            for x in (self.value if isinstance(self.value, tuple) else [self.value])
        )
        parts = [f"{value} by {self.kernel} on {self.device}"]
        if self.timing is None:
            parts.append("enqueued")
        elif self.device.emulated:
            parts.append("emulated")
        else:
            parts.append(f"kernel {_duration(self.timing.kernel_s)}")
            parts.append(f"{self.timing.tflops:.3g} TFLOPS, {self.timing.gbps:.4g} GB/s")
            parts.append(f"wall {_duration(self.timing.wall_s)}")
        if self.check is not None:
            parts.append("verified")
        return f"Result({', '.join(parts)})"
