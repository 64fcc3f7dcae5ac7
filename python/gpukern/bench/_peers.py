"""Times NumPy, PyTorch or CuPy on the same data, and in the same way, as our kernels."""

import contextlib
import importlib.util
import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpukern._backends import Target
from gpukern._dtypes import DType
from gpukern._verify.floats import Array
from gpukern.bench._sampling import Series

_HOLD_MARGIN, _SHORTEST_HOLD_S, _LONGEST_HOLD_S = 1.5, 100e-6, 20e-3
_BLAS_SPIN_S = 0.15  # OpenBLAS's threads keep their cores about this long after a call
_COMPARED = 4096  # elements
_LOOSE_TOLERANCE = 0.05


@dataclass(frozen=True)
class Work:
    operation: str  # the name of one of Peer's methods
    inputs: tuple[Array, ...]
    result: Array  # ours
    copies: int
    scalars: tuple[float, ...] = ()
    tf32: bool = False


def roughly_equal(theirs: Array, ours: Array) -> bool:
    """Whether another implementation did the same work. Its accuracy is its own affair."""
    at = np.linspace(0, ours.size - 1, _COMPARED).astype(np.int64)
    x, y = (np.ravel(each)[at].astype(np.complex128) for each in (theirs, ours))
    return bool(np.linalg.norm(x - y) <= _LOOSE_TOLERANCE * np.linalg.norm(y))


class Peer(ABC):
    def __init__(self, library: Any, target: Target) -> None:
        self.library = library
        self.target = target
        self._enqueue_s = 0.0  # for one run

    @abstractmethod
    def upload(self, array: Array) -> Any: ...

    @abstractmethod
    def download(self, array: Any) -> Array: ...

    @abstractmethod
    def time(self, enqueue: Callable[[], None], hold_s: float, work: Work) -> float: ...

    def note(self, dtype: DType) -> str | None:
        return None

    def matmul(self, out: Any, a: Any, b: Any) -> None:
        self.library.matmul(a, b, out=out)

    def add_relu_mul(self, out: Any, x: Any, bias: float, scale: float) -> None:
        self.library.add(x, bias, out=out)
        self.library.maximum(out, 0, out=out)
        self.library.multiply(out, scale, out=out)

    def copy(self, out: Any, x: Any) -> None:
        self.library.copyto(out, x)

    def series(self, work: Work) -> Series:
        """Raises whatever the library does if it cannot do the work."""
        arrays = (np.zeros_like(work.result), *work.inputs)
        sets = [[*map(self.upload, arrays), *work.scalars] for _ in range(work.copies)]
        turns = itertools.cycle(sets)
        operation = getattr(self, work.operation)

        def time_batch(count: int) -> float:
            hold_s = min(_SHORTEST_HOLD_S + _HOLD_MARGIN * self._enqueue_s * count, _LONGEST_HOLD_S)

            def enqueue() -> None:
                start = time.perf_counter()
                for arguments in itertools.islice(turns, count):
                    operation(*arguments)
                self._enqueue_s = (time.perf_counter() - start) / count

            return self.time(enqueue, hold_s, work)

        time_batch(1)
        if not roughly_equal(self.download(sets[0][0]), work.result):
            raise ArithmeticError("its result differs from ours")
        shares_cores = self.target.device.backend == "cpu"
        return Series(time_batch, settle_s=_BLAS_SPIN_S if shares_cores else 0)


def _on_host_clock(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


class _NumPy(Peer):
    # NumPy's own 8-bit and 16-bit loops have no BLAS behind them, and would take hours.
    def upload(self, array: Array) -> Array:
        return array.astype(np.float32 if array.itemsize <= 2 else array.dtype)

    def download(self, array: Array) -> Array:
        return array

    def matmul(self, out: Any, a: Any, b: Any) -> None:
        np.matmul(a, b, out=out, casting="unsafe")

    def note(self, dtype: DType) -> str | None:
        return "NumPy works on float32 copies of the data" if dtype.itemsize <= 2 else None

    def time(self, enqueue: Callable[[], None], hold_s: float, work: Work) -> float:
        return _on_host_clock(enqueue)


class _Torch(Peer):
    def __init__(self, library: Any, target: Target) -> None:
        super().__init__(library, target)
        backend, version = target.device.backend, library.version
        if backend == "cpu":
            self._device = library.device("cpu")
        elif backend == "metal" and library.backends.mps.is_available():
            self._device = library.device("mps")
        elif backend == "ascend" and importlib.util.find_spec("torch_npu"):
            importlib.import_module("torch_npu")
            self._device = library.device("npu", target.device.index)
        elif getattr(version, backend, None) and library.cuda.is_available():
            self._device = library.device("cuda", target.device.index)
        else:
            raise ValueError(f"bench: this PyTorch cannot use {target.device}; try numpy")
        self._one = library.ones((), device=self._device)

    def upload(self, array: Array) -> Any:
        if array.dtype.kind == "c":
            return self.library.from_numpy(array).to(self._device, copy=True)
        bits = self.library.from_numpy(array.view(f"i{array.itemsize}"))
        return bits.view(getattr(self.library, array.dtype.name)).to(self._device, copy=True)

    def download(self, array: Any) -> Array:
        values: Array = (array if array.is_complex() else array.float()).cpu().numpy()
        return values

    def matmul(self, out: Any, a: Any, b: Any) -> None:
        if out.dtype == a.dtype:
            self.library.mm(a, b, out=out)
        elif a.dtype == self.library.int8:
            self.library._int_mm(a, b, out=out)
        elif a.element_size() == 1:
            self.library._scaled_mm(a, b, self._one, self._one, out_dtype=out.dtype, out=out)
        else:
            self.library.mm(a, b, out_dtype=out.dtype, out=out)

    def add_relu_mul(self, out: Any, x: Any, bias: float, scale: float) -> None:
        self.library.add(x, bias, out=out).relu_().mul_(scale)

    def copy(self, out: Any, x: Any) -> None:
        out.copy_(x)

    @contextlib.contextmanager
    def _precision(self, tf32: bool) -> Iterator[None]:
        before = self.library.get_float32_matmul_precision()
        self.library.set_float32_matmul_precision("high" if tf32 else "highest")
        try:
            yield
        finally:
            self.library.set_float32_matmul_precision(before)

    def time(self, enqueue: Callable[[], None], hold_s: float, work: Work) -> float:
        torch = self.library
        if self._device.type == "npu":  # It has no kernel that waits, so the host's gaps count.
            with torch.npu.device(self._device):
                return _between_events(torch.npu, enqueue)
        if self._device.type != "cuda":

            def finish() -> None:
                enqueue()
                if self._device.type == "mps":
                    torch.mps.synchronize()

            return _on_host_clock(finish)
        with torch.cuda.device(self._device), self._precision(work.tf32):
            torch.cuda._sleep(int(hold_s * self.target.runtime.info.clock_hz))
            return _between_events(torch.cuda, enqueue)


def _between_events(module: Any, enqueue: Callable[[], None]) -> float:
    start, end = (module.Event(enable_timing=True) for _ in range(2))
    start.record()
    enqueue()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3


class _CuPy(Peer):
    _HOLD = """extern "C" __global__ void hold(long long clocks) {
      for (const long long start = clock64(); clock64() - start < clocks;) {}
    }"""

    def __init__(self, library: Any, target: Target) -> None:
        super().__init__(library, target)
        if target.device.backend != ("hip" if library.cuda.runtime.is_hip else "cuda"):
            raise ValueError(f"bench: this CuPy cannot use {target.device}; try numpy")
        self._device = library.cuda.Device(target.device.index)
        self._hold = library.RawKernel(self._HOLD, "hold")

    def upload(self, array: Array) -> Any:
        with self._device:
            return self.library.asarray(array)

    def download(self, array: Any) -> Array:
        values: Array = array.get()
        return values

    def time(self, enqueue: Callable[[], None], hold_s: float, work: Work) -> float:
        cuda = self.library.cuda
        with self._device:
            start, end = cuda.Event(), cuda.Event()
            self._hold((1,), (1,), (np.int64(hold_s * self.target.runtime.info.clock_hz),))
            start.record()
            enqueue()
            end.record()
            end.synchronize()
            return float(cuda.get_elapsed_time(start, end)) / 1e3


def open_peer(name: str | None, target: Target) -> Peer | None:
    """Raises ValueError if the library is missing, or cannot use the device."""
    if name is None:
        return None
    if target.device.emulated:
        raise ValueError(f"bench: {target.device} is emulated, so it has no time to compare")
    try:
        library = importlib.import_module(name)
    except (ImportError, OSError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(f"bench: cannot import {name} ({reason}); install it first") from None
    kinds: dict[str, Callable[[Any, Target], Peer]] = {
        "numpy": _NumPy,
        "torch": _Torch,
        "cupy": _CuPy,
    }
    return kinds[name](library, target)


class Rival:
    """A peer's part in one case. Without a peer it has no series and no report."""

    def __init__(self, peer: Peer | None, work: Work, refusal: str | None = None) -> None:
        self._peer = peer
        self._note = refusal or (peer.note(work.inputs[0].dtype) if peer else None)
        self.series: list[Series] = []
        if peer and not refusal:
            try:
                self.series.append(peer.series(work))
            except Exception as error:  # Each library has its own, and none is our failure.
                self._note = "not timed: " + str(error).strip().partition("\n")[0]

    def report(self, ours: Series) -> dict[str, Any] | None:
        """A measurement's `peer`. A ratio above 1 means that we are faster."""
        if self._peer is None:
            return None
        library = self._peer.library
        report = {"name": library.__name__, "version": str(library.__version__)}
        if self._note:
            report["note"] = self._note
        for theirs in self.series:
            report |= {"seconds": theirs.median, "ratio": theirs.median / ours.median}
        return report
