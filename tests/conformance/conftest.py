"""Runs each test here on every `device`, or on every kernel of an operation in each of its types.

A test that takes `forced` gets matmul's kernels, unless a `kernels_of` mark names other operations.
They come in their float types; or with `narrow=True` in the others, or with None in all.
"""

import functools

import pytest

import gpukern
from support import mock
from support.arrays import NARROW
from support.forced import Forced, device_dtypes, forced_kernels


@functools.cache
def _devices(choices):
    extra = ["mock"] if mock.register() else []
    if not choices:
        names = [backend.name for backend in gpukern.backends() if backend.available] + extra
        return [device for name in names for device in gpukern.devices(name)]
    chosen = []
    for choice in choices:
        devices = gpukern.devices(choice.partition(":")[0])
        devices = [device for device in devices if choice in (device.backend, str(device))]
        if not devices:
            raise pytest.UsageError(f"--backend {choice}: there is no such device here")
        chosen += devices
    return chosen


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    devices = _devices(tuple(metafunc.config.getoption("--backend") or ()))
    if marked("hardware") or marked("accelerator"):
        devices = [device for device in devices if not device.emulated]
    if marked("accelerator"):
        devices = [device for device in devices if device.backend != "cpu"]
    mark = marked("kernels_of") or pytest.mark.kernels_of("matmul")
    wanted = mark.kwargs.get("only", lambda forced: True)
    kernels = [
        each for op in mark.args for device in devices for each in forced_kernels(device, op)
    ]
    if (narrow := mark.kwargs.get("narrow", False)) is not None:
        kernels = [each for each in kernels if (each.dtype in NARROW) == narrow]
    cases = {
        "forced": [(forced,) for forced in kernels if wanted(forced)],
        "device,dtype": [(device, t) for device in devices for t in device_dtypes(device)],
        "device": [(device,) for device in devices],
    }
    for names, values in cases.items():
        arguments = names.split(",")
        if set(arguments) <= set(metafunc.fixturenames):
            parameters = [pytest.param(*case, id="-".join(map(str, case))) for case in values]
            nothing = pytest.param(*arguments, marks=pytest.mark.nothing_to_run)
            metafunc.parametrize(names, parameters or [nothing])
            return


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not item.get_closest_marker("nothing_to_run")]


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """A kernel may refuse some cases, but a test in which it refused them all has shown nothing."""
    forced = pyfuncitem.funcargs.get("forced")
    before = forced.taken if isinstance(forced, Forced) else None
    result = yield
    assert before is None or forced.taken > before, f"{forced} took none of this test's cases"
    return result


@pytest.fixture(autouse=True)
def _mock_is_not_misused():
    yield
    assert not mock.register() or mock.take_violations() == []
