"""The runtime glue on the emulator: cards, messages, launch limits, streams and graphs."""

import ctypes
import importlib

import numpy as np
import pytest

import gpukern
from support.arrays import F16, F32, assert_same, integers, matmul_reference
from support.process import run_python
from support.tools import require_emulator

DEVICES = require_emulator("hip")
NON_BLOCKING, NOT_READY, GLOBAL_CAPTURE = 1, 600, 0


@pytest.fixture
def hip():
    return ctypes.CDLL(importlib.import_module("gpukern._hip").__file__)


def created(function, *arguments):
    handle = ctypes.c_void_p()
    assert function(ctypes.byref(handle), *arguments) == 0
    return handle


def test_each_card_offers_its_own_matrix_unit():
    units = {"gfx928": "mmac", "gfx950": "mfma", "gfx1100": "wmma", "gfx1201": "wmma"}
    assert [device.arch for device in DEVICES] == list(units)
    a = integers((128, 128), F16)
    for device in DEVICES:
        assert device.driver == "HIP 6.3.0"
        assert gpukern.matmul(a, a, device=device).kernel.startswith(units[device.arch])


@pytest.mark.parametrize(
    ("shape", "kernel"),
    [
        ((256, 256, 128), "mmac_128x128"),
        ((64, 64, 128), "mmac_64x64"),
        ((16, 512, 128), "mmac_32x128"),
        ((512, 16, 128), "mmac_128x32"),
    ],
)
def test_the_tile_suits_the_shape(shape, kernel):
    m, n, k = shape
    result = gpukern.matmul(integers((m, k), F16), integers((k, n), F16), device="hip:0")
    assert result.kernel == kernel


@pytest.mark.parametrize(
    ("cards", "remedy"),
    [
        ("", "the HIP runtime finds no device"),
        ("gfx936", "reinstall from source with GPUKERN_HIP_ARCHS=gfx936"),
        ("gfx110", "reinstall from source with GPUKERN_HIP_ARCHS=gfx110"),
    ],
)
def test_an_unavailable_backend_gives_the_remedy(cards, remedy):
    code = "print(*(b.reason for b in gpukern.backends() if b.name == 'hip'))"
    assert remedy in run_python(code, environment={"GPUKERN_HIP_CARDS": cards})


def test_a_card_without_a_matrix_unit_works_beside_one_without_code():
    code = """
a = np.ones((70, 40), np.float16)
result = gpukern.matmul(a, a.T, device="hip:1")
assert (result.value == 40).all() and result.kernel in ("fma", "fma_shallow_16x128", "thin"), result
try:
    gpukern.matmul(a, a.T, device="hip:0")
except gpukern.BackendUnavailableError as error:
    print(error)
"""
    output = run_python(code, environment={"GPUKERN_HIP_CARDS": "gfx1030,gfx906"})
    assert "GPUKERN_HIP_ARCHS=gfx1030" in output


def test_work_past_the_grid_limit_is_cut_into_pieces():
    """The emulator refuses a launch of more than 8 blocks here, as a card does past 2^24."""
    code = """
from support.arrays import *
from support.forced import forced_kernels

(device,) = gpukern.devices("hip")
for row in forced_kernels(device, "matmul"):
    if row.dtype == F16 and row.kernel.name in ("fma", "mmac_32x128", "matvec"):
        m, n, _ = row.tile
        assert row.exact((1, 3, 5), ((3, 1), (11,)), pad="aligned")
        assert row.exact((9 * m + 1, 1, 3), pad="aligned", orders="FC")
        assert row.exact((1, 9 * n + 1, 3), orders="CF", bias=integers(9 * n + 1, F32))
x = integers((130, 150), F32)
on_device = gpukern.to_device(x, device=device)
result = gpukern.add_relu_mul(on_device, 1, 2)
assert_same(result.value.numpy(), add_relu_mul_reference(x, 1, 2))
a = Placed(x, device, order="F").array
result = gpukern.matmul(a, np.eye(150, 2))
assert_same(result.value.numpy(), x[:, :2].astype(np.float64))
"""
    run_python(code, environment={"GPUKERN_HIP_CARDS": "gfx928", "GPUKERN_HIP_MAX_GRID": "8"})


def test_the_callers_current_card_is_restored(hip):
    current = ctypes.c_int()
    assert hip.hipSetDevice(2) == 0
    try:
        gpukern.add_relu_mul(integers(9, F32), 1, 2, device="hip:1")
        assert hip.hipGetDevice(ctypes.byref(current)) == 0
    finally:
        assert hip.hipSetDevice(0) == 0
    assert current.value == 2


def test_an_error_left_by_the_host_program_is_not_blamed_on_a_launch(hip):
    assert hip.hipSetDevice(99) != 0
    result = gpukern.add_relu_mul(np.float32([-3, 1]), 1, 2, device="hip:0")
    assert result.value.tolist() == [0, 4]


def test_running_out_of_memory_leaves_the_card_usable():
    row = gpukern.to_device(np.ones((1, 40_000), F32), device="hip:0")
    with pytest.raises(MemoryError):
        gpukern.matmul(np.ones((40_000, 1), F32), row)
    assert gpukern.matmul(np.ones((1, 1), F32), row).value.numpy().sum() == 40_000


@pytest.fixture
def deep_product():
    """It needs workspaces, for repacking its odd rows and for splitting its depth."""
    a, b = integers((5, 4099), F16, seed=1), integers((4099, 7), F16, seed=2)
    arrays = [gpukern.to_device(x, device="hip:0") for x in (a, b, np.zeros((5, 7), F32))]

    def enqueue(stream):
        gpukern.matmul(*arrays[:2], out=arrays[2], kernel="mmac_64x64", stream=stream.value)

    return enqueue, arrays[2], matmul_reference(a, b, F32)


def test_a_call_on_the_callers_stream_only_enqueues(hip, deep_product):
    enqueue, out, expected = deep_product
    stream = created(hip.hipStreamCreateWithFlags, NON_BLOCKING)
    enqueue(stream)
    assert hip.hipStreamQuery(stream) == NOT_READY
    assert hip.hipStreamSynchronize(stream) == 0
    assert_same(out.numpy(), expected)


def test_a_workspace_stays_with_its_stream_until_the_cache_is_emptied(hip, deep_product):
    enqueue, out, expected = deep_product
    first, second = (created(hip.hipStreamCreateWithFlags, NON_BLOCKING) for _ in range(2))

    def free_bytes(after=None):
        if after:
            enqueue(after)
        unused, total = ctypes.c_size_t(), ctypes.c_size_t()
        assert hip.hipMemGetInfo(ctypes.byref(unused), ctypes.byref(total)) == 0
        return unused.value

    gpukern.empty_cache()
    start = free_bytes()
    assert start > free_bytes(after=first) == free_bytes(after=first) > free_bytes(after=second)
    gpukern.empty_cache()  # with the work still to run
    assert free_bytes() == start
    assert_same(out.numpy(), expected)


def test_a_captured_call_runs_when_its_graph_does(hip, deep_product):
    enqueue, out, expected = deep_product
    stream, graph = created(hip.hipStreamCreateWithFlags, NON_BLOCKING), ctypes.c_void_p()
    assert hip.hipStreamBeginCapture(stream, GLOBAL_CAPTURE) == 0
    try:
        enqueue(stream)
    finally:
        assert hip.hipStreamEndCapture(stream, ctypes.byref(graph)) == 0
    assert hip.hipStreamSynchronize(stream) == 0
    assert not out.numpy().any()
    runnable = created(hip.hipGraphInstantiateWithFlags, graph, ctypes.c_ulonglong(0))
    for _ in range(2):
        assert hip.hipGraphLaunch(runnable, stream) == hip.hipStreamSynchronize(stream) == 0
        assert_same(out.numpy(), expected)
