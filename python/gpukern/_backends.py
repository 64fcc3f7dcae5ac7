"""The backends and their devices. A vendor's module is imported when it is first needed."""

import importlib
import importlib.util
import operator
import os
import threading
from dataclasses import dataclass

from gpukern import _core
from gpukern._arguments import is_whole
from gpukern._errors import BackendUnavailableError, DeviceError


@dataclass(frozen=True)
class Backend:
    name: str
    available: bool
    reason: str | None
    """Why it is unavailable and how to get it; None if it is available."""
    tested_on: str
    """The most that its kernels have run on: "hardware", "emulator" or "compiler"."""


@dataclass(frozen=True)
class Device:
    backend: str
    index: int
    name: str
    arch: str
    memory_bytes: int
    driver: str
    emulated: bool

    def __str__(self) -> str:
        return f"{self.backend}:{self.index}"


class Target:
    """A device together with what runs work on it."""

    __slots__ = ("device", "dtypes", "runtime")

    def __init__(self, backend: str, index: int, runtime: _core.Runtime) -> None:
        info = runtime.info
        self.runtime = runtime
        self.device = Device(
            backend, index, info.name, info.arch, info.memory_bytes, info.driver, info.emulated
        )
        self.dtypes = frozenset(code for kernel in self.kernels("matmul") for code in kernel.dtypes)
        _by_runtime[runtime] = self

    def kernels(self, operation: str) -> list[_core.Kernel]:
        return [kernel for kernel in self.runtime.kernels if kernel.operation == operation]


_by_runtime: dict[_core.Runtime, Target] = {}
target_of = _by_runtime.__getitem__


# In order of preference, with the most that each has run on.
_VENDORS = {
    "cuda": "hardware",
    "hip": "emulator",
    "metal": "emulator",
    "ascend": "emulator",
    "cpu": "hardware",
}
NAMES = tuple(_VENDORS)

_known = set(NAMES)
_opened: dict[str, list[Target] | str] = {}  # its devices, or why there are none
_pool_limits = (-1, -1)
_lock = threading.RLock()
_forked = False


def _note_fork() -> None:
    global _lock, _forked
    _lock, _forked = threading.RLock(), True


os.register_at_fork(after_in_child=_note_fork)


def register(name: str) -> None:
    """Lets a test name the backend in the module `gpukern._<name>`."""
    _known.add(name)


def build_findings() -> dict[str, str]:
    """By vendor: the toolkit that was used, or why none was and the remedy."""
    with open(
        os.path.join(os.path.dirname(_core.__file__), "_build.txt"),
        encoding="utf-8",
        errors="replace",
    ) as lines:
        return dict(line.strip().partition(": ")[::2] for line in lines)


def _open(name: str) -> list[Target] | str:
    entry_point = None
    if name != "cpu":
        if importlib.util.find_spec(f"gpukern._{name}") is None:
            found = build_findings().get(name, "GPUKERN_EMULATE did not name it")
            return f"it was not built, and needs a reinstall from source: {found}"
        if name == "metal" and _forked:  # Objective-C's runtime may abort the process there.
            return "Metal cannot start in a forked process; use the 'spawn' start method"
        try:
            entry_point = importlib.import_module(f"gpukern._{name}").entry_point
        except ImportError as error:
            return f"its module does not load ({error}); install the vendor's runtime"
    try:
        runtimes = _core.open_backend(name, entry_point)
    except (BackendUnavailableError, DeviceError, MemoryError) as error:
        return str(error).removeprefix(f"{name}: ")
    if all(runtime.info.unusable for runtime in runtimes):
        info = runtimes[0].info
        return f"{info.name} ({info.arch}) cannot be used: {info.unusable}"
    for runtime in runtimes:
        runtime.set_pool_limits(*_pool_limits)
    return [Target(name, index, runtime) for index, runtime in enumerate(runtimes)]


def _state(name: str) -> list[Target] | str:
    if name not in _opened:
        with _lock:
            if name not in _opened:
                _opened[name] = _open(name)
    return _opened[name]


def available_targets(name: str) -> list[Target]:
    state = _state(name)
    return [] if isinstance(state, str) else state


def check_name(operation: str, backend: object, source: str = "backend") -> None:
    if not isinstance(backend, str) or backend not in _known:
        error = ValueError if isinstance(backend, str) else TypeError
        raise error(f"{operation}: {source} is {backend!r}; use one of {', '.join(NAMES)}")


def targets(operation: str, backend: str) -> list[Target]:
    """The devices of a backend that the caller named, or an error that says why it has none."""
    check_name(operation, backend)
    state = _state(backend)
    if isinstance(state, str):
        raise BackendUnavailableError(f"{operation}: backend '{backend}' is unavailable: {state}")
    return state


def backends() -> list[Backend]:
    """All five backends, in order of preference, whether or not they can be used here."""
    states = {name: _state(name) for name in NAMES}
    return [
        Backend(name, False, state, _VENDORS[name])
        if isinstance(state, str)
        else Backend(name, True, None, _VENDORS[name])
        for name, state in states.items()
    ]


def devices(backend: str | None = None) -> list[Device]:
    """The devices of one backend, or of all. An unavailable backend has none."""
    if backend is not None:
        check_name("devices", backend)
    names = NAMES if backend is None else (backend,)
    return [target.device for name in names for target in available_targets(name)]


def empty_cache() -> None:
    """Gives pooled host and device memory back. Arrays that are still alive stay valid."""
    _core.empty_cache()


def _limit(name: str, value: int | None) -> int:
    if value is None:
        return -1
    if not is_whole(value):
        raise TypeError(f"set_pool_limits: {name} is {value!r}; pass a number of bytes, or None")
    if operator.index(value) < 0:
        raise ValueError(f"set_pool_limits: {name} is {value}; pass 0 or more, or None")
    return min(operator.index(value), 2**62)


def set_pool_limits(*, host_bytes: int | None = None, device_bytes: int | None = None) -> None:
    """Caps the memory that gpukern holds for each device. None selects the default.

    `host_bytes` caps pooled host memory for results, live ones included; past it, results sit in
    ordinary memory. `device_bytes` caps the idle device memory that is kept for later calls.
    """
    global _pool_limits
    with _lock:
        _pool_limits = (_limit("host_bytes", host_bytes), _limit("device_bytes", device_bytes))
        for name in _opened:
            for target in available_targets(name):
                target.runtime.set_pool_limits(*_pool_limits)
