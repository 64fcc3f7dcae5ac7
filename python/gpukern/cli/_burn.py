"""`gpukern burn`"""

import atexit
import contextlib
import os
import sys
import time
from typing import Annotated

import typer

from gpukern._dtypes import DTYPES, E4M3, E5M2, FLOATS, INT8
from gpukern.cli import _signals
from gpukern.cli._burn_tables import show_results, status_display
from gpukern.cli._command import BackendFlag, DeviceFlag, JsonFlag, Session
from gpukern.cli._terminal import byte_size
from gpukern.diagnostics._burn import BURN, Burner, Settings
from gpukern.diagnostics._burn_load import KnownProducts, Memory

_TYPES = {DTYPES[code].name: code for code in (*FLOATS, INT8, E4M3, E5M2)}
_LONGEST_S = 30 * 24 * 3600
_TICK_S = 0.05
# A longer gap between ticks means that the process was suspended, which is no device's fault.
_LONGEST_TICK_S = 1.0
_CHECKPOINT_S = 30.0
_STOP_S = 0.5  # for batches to end after a signal; mpirun kills its tasks a second later
_RELEASE_S = 10.0  # for devices that have finished to free their memory


def _collect(session: Session, burners: list[Burner]) -> None:
    checks, records, measurements = zip(*(burner.results() for burner in burners), strict=True)
    session.run.checks = list(checks)
    session.run.measurements = [each for each in measurements if each]
    session.run.extra[BURN] = list(records)


def _supervise(
    session: Session, burners: list[Burner], settings: Settings, caught: list[int]
) -> None:
    for burner in burners:
        burner.thread.start()
    ticked = saved = time.monotonic()
    with status_display(session.terminal, burners, settings) as show:
        while not caught and not all(burner.done.is_set() for burner in burners):
            time.sleep(_TICK_S)
            before, ticked = ticked, time.monotonic()
            for burner in burners:
                burner.watch(min(ticked - before, _LONGEST_TICK_S))
            show()
            if ticked - saved > _CHECKPOINT_S:  # A burn can take its whole node down.
                _collect(session, burners)
                session.checkpoint()
                saved = ticked


def _stop(burners: list[Burner]) -> None:
    for burner in burners:
        burner.stop()
    deadline = time.monotonic() + _STOP_S
    for burner in burners:
        burner.done.wait(deadline - time.monotonic())


def _leave_stuck_devices(burners: list[Burner], code: int) -> None:
    """A driver's own shutdown would wait for ever on a card that has hung."""
    deadline = time.monotonic() + _RELEASE_S
    for burner in burners:
        if burner.done.is_set() and not burner.hung:
            burner.thread.join(deadline - time.monotonic())

    def leave() -> None:
        if any(burner.thread.is_alive() for burner in burners):
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(OSError, ValueError):
                    stream.flush()
            os._exit(code)

    if any(burner.thread.is_alive() for burner in burners):
        atexit.register(leave)


def burn(
    seconds: Annotated[float, typer.Option(metavar="N", help="How long to burn.")] = 60,
    dtype: Annotated[str, typer.Option(metavar="TYPE", help=", ".join(_TYPES) + ".")] = "float16",
    memory: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="Such as 8GiB, or 50% of what is free. By default the memory test takes all, "
            "and the products 90%; but at most 512MiB of memory that the host shares.",
        ),
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="N", help="Seconds of silence that mean a device has hung.")
    ] = 30,
    backend: BackendFlag = None,
    device: DeviceFlag = None,
    json: JsonFlag = None,
) -> int:
    """Test the devices' memory, load them with matmul, and check every product."""
    for flag, value in (("--seconds", seconds), ("--timeout", timeout)):
        if not 0 < value <= _LONGEST_S:
            raise ValueError(f"burn: {flag} is {value:g}; use more than 0, up to {_LONGEST_S:,}")
    if dtype not in _TYPES:
        raise ValueError(f"burn: --dtype is {dtype!r}; use one of {', '.join(_TYPES)}")
    settings = Settings(seconds, Memory.parse(memory), timeout, _TYPES[dtype])
    session = Session(BURN, backend, device, json)
    for target in session.targets:
        if (settings.memory.bytes or 0) > target.device.memory_bytes:
            size = byte_size(target.device.memory_bytes)
            raise ValueError(f"burn: --memory is {memory!r}, but {target.device} has only {size}")
        if target.dtypes and settings.dtype not in target.dtypes:
            has = ", ".join(name for name, code in _TYPES.items() if code in target.dtypes)
            raise ValueError(f"burn: --dtype is {dtype!r}, but {target.device} has only {has}")

    known = KnownProducts()
    burners = [Burner(target, settings, known) for target in session.targets]
    with _signals.listing() as caught:
        with session.recording() as run:
            for target in session.targets:
                session.terminal.device(target.device)
            try:
                _supervise(session, burners, settings, caught)
                run.interrupted = not all(burner.done.is_set() for burner in burners)
            finally:
                _stop(burners)
                _collect(session, burners)
        show_results(session.terminal, burners)
        code = session.verdict()
        _leave_stuck_devices(burners, code)
    return code
