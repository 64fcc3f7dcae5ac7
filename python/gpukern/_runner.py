"""Where a thread's calls go: straight to core, or to a graph, a self-test or a benchmark."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Protocol

from gpukern import _core
from gpukern._backends import Target, target_of


class Runner(Protocol):
    """Has the arguments of `_core.run`."""

    def __call__(
        self,
        runtime: _core.Runtime,
        operation: _core.Operation,
        inputs: tuple[Any, ...],
        numbers: tuple[float, ...],
        outs: tuple[Any, ...],
        values_on_device: bool,
        kernel: str | None,
        stream: int | None,
        /,
    ) -> "_core.Outcome": ...


_RUNNER: ContextVar[Runner] = ContextVar("runner", default=_core.run)
current = _RUNNER.get


@contextlib.contextmanager
def using(runner: Runner) -> Iterator[None]:
    token = _RUNNER.set(runner)
    try:
        yield
    finally:
        _RUNNER.reset(token)


class Trial:
    """Forces a kernel, and skips its self-test, which would withdraw it before a fault was seen."""

    def __init__(self, kernel: _core.Kernel) -> None:
        self._kernel = kernel

    def __call__(self, *arguments: Any) -> "_core.Outcome":
        return _core.run_on_trial(self._kernel, *arguments[:-2])


class Recording:
    """Plans each call into a graph, and runs nothing."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.graph = _core.Graph(target.runtime)
        self.other: Target | None = None  # a device that a call wanted instead

    def __call__(self, runtime: _core.Runtime, operation: _core.Operation, *rest: Any) -> Any:
        inputs, numbers, outs, _, kernel, stream = rest
        if not all(x is None or hasattr(x, "_array") for x in (*inputs, *outs)):
            raise self.host_array_error(operation.name)
        if stream is not None:
            raise ValueError(f"{operation.name}: a graph has its own stream; leave stream= out")
        self.require(operation.name, target_of(runtime))
        return self.graph.record(operation, inputs, numbers, outs, kernel)

    def require(self, operation: str, target: Target) -> None:
        if target is not self.target:
            self.other = target
            raise ValueError(
                f"{operation}: the graph runs on {self.target.device}, and not on {target.device}; "
                "pass device= to graph(), or move the arrays with to_device() beforehand"
            )

    @staticmethod
    def host_array_error(operation: str) -> ValueError:
        return ValueError(
            f"{operation}: a graph cannot use a host array that is not one of its arguments; "
            "pass it as one, or copy it with to_device() outside the graph's function"
        )


def is_direct() -> bool:
    return current() is _core.run


def recording() -> Recording | None:
    runner = current()
    return runner if isinstance(runner, Recording) else None


def refuse_while_recording(what: str) -> None:
    if recording():
        raise ValueError(
            f"{what} needs a value, and none is computed while a graph is recorded; "
            "return the array from the graph's function, and do that outside it"
        )
