"""Drives the stand-in ACL and the pipeline checker of tests/emulators/ascend."""

import ctypes
import functools
import importlib.util
import textwrap
from typing import NamedTuple

from support.process import run_python

DEVICE = "ascend:0"
LOCKED_HOST = -1


@functools.cache
def library():
    """The emulated module, which exports the stand-in's ACL functions and these controls."""
    loaded = ctypes.CDLL(importlib.util.find_spec("gpukern._ascend").origin)
    loaded.emulator_set.argtypes = [ctypes.c_char_p, ctypes.c_int64]
    loaded.emulator_touch.argtypes = [ctypes.c_int, ctypes.c_int64]
    loaded.emulator_bytes.restype = ctypes.c_int64
    loaded.emulator_take_violations.restype = ctypes.c_char_p
    loaded.emulator_end_experiment.restype = ctypes.c_char_p
    return loaded


def configure(*, chip=None, **numbers):
    """Sets `devices`, `cube_cores`, `capacity` (bytes), `capturing`, `older_cann` or the chip."""
    if chip:
        library().emulator_set_chip(chip.encode())
    for name, value in numbers.items():
        library().emulator_set(name.encode(), value)


def fail(function, code, times=1):
    """Makes the next calls of an ACL function, or of "launch", return an error."""
    library().emulator_fail(function.encode(), code, times)


def launches():
    """How many kernels have been enqueued."""
    return library().emulator_launches()


def take_violations():
    """The rules of ACL that were broken since the last call."""
    return library().emulator_take_violations().decode().splitlines()


def current_context():
    context = ctypes.c_void_p()
    library().aclrtGetCurrentContext(ctypes.byref(context))
    return context.value


class Experiment(NamedTuple):
    finding: str  # the checker's first, if any
    pieces: set[str]  # of synchronisation that the kernels ran


def experiment(work, dropped=""):
    """Runs `work` with one piece of synchronisation left out."""
    library().emulator_begin_experiment(dropped.encode())
    try:
        work()
    finally:
        finding, *pieces = library().emulator_end_experiment().decode().split("\n")
    return Experiment(finding, set(pieces))


def in_new_process(code):
    """The output of `code`, which runs before ACL has started and must break none of its rules."""
    prelude = "from ascend import emulator\nacl = emulator.library()\n"
    return run_python(f"{prelude}{textwrap.dedent(code)}\nassert not emulator.take_violations()")
