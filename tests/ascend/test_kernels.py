"""The limits and paths that are this hardware's own. They run on a real card too."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pytest

import gpukern
from gpukern import _core
from gpukern._backends import targets
from support.arrays import BF16, F16, F32, Placed, assert_same, integers, matmul_reference


@pytest.mark.parametrize("dtype", [F16, F32], ids=str)
@pytest.mark.parametrize("leading", [65535, 65536, 70001])
@pytest.mark.parametrize("order", "CF")
def test_strides_past_the_loads_16_bits(device, dtype, leading, order):
    a, b = integers((19, 19), dtype, 1), integers((19, 19), dtype, 2)
    x, y = (Placed(v, device, order=order, pad=leading - 19).array for v in (a, b))
    out = Placed.poisoned((19, 19), dtype, device, pad=leading - 19)
    gpukern.matmul(x, y, out=out.array)
    assert_same(out.read(), matmul_reference(a, b, dtype))


@pytest.mark.parametrize(("down", "across"), [(7, 2), (2, 7), (4, 4), (1, 5), (6, 3)])
def test_the_zigzag_reaches_every_tile(device, down, across):
    a, b = integers((2, 64 * down - 5, 3), F16, 1), integers((3, 64 * across - 9), F16, 2)
    out = Placed.poisoned((2, a.shape[1], b.shape[1]), F16, device)
    gpukern.matmul(a, b, out=out.array, kernel="cube_64x64")
    assert_same(out.read(), matmul_reference(a, b, F16))


@pytest.mark.parametrize("dtype", [F16, BF16, F32], ids=str)
@pytest.mark.parametrize("k", [2048, 2049, 5000])
def test_a_deep_product_is_split_over_the_cores(device, dtype, k):
    a, b, bias = integers((17, k), dtype, 1), integers((k, 21), dtype, 2), integers(21, F32, 3)
    for epilogue in ({}, {"bias": bias, "activation": "relu", "scale": -0.5}):
        result = gpukern.matmul(a, b, device=device, **epilogue)
        assert_same(result.value, matmul_reference(a, b, dtype, **epilogue))


@pytest.mark.parametrize(("source", "target"), [(F16, F16), (F16, F32), (BF16, F32), (F32, F32)])
@pytest.mark.parametrize("shape", [(600, 3), (70, 131), (2, 8200)], ids=str)
def test_copies_take_any_strides(device, source, target, shape):
    """Core repacks, or widens, each view on its way into a product."""
    rows, cols = shape
    values = integers((2 * rows, 2 * cols), source)
    resident = gpukern.to_device(values, device=device)
    left = integers((2, rows), target, 1)
    for down, across in itertools.product((1, -2), (1, 2, -1)):
        view = values[::down, ::across][:rows, :cols]
        for strides in (view.strides, (0, view.strides[1]), (view.strides[0], 0)):
            offset = view.ctypes.data - values.ctypes.data
            expected = np.ndarray(shape, source, values, offset, strides)
            result = gpukern.matmul(left, resident._view(shape, strides, offset))
            assert_same(result.value.numpy(), matmul_reference(left, expected, target), strides)


@pytest.mark.parametrize("dtype", [F16, F32], ids=str)
@pytest.mark.parametrize("k", [33, 65, 129, 700])
def test_bias_and_relu_on_the_cube(device, dtype, k):
    a, b, bias = integers((131, k), dtype, 1), integers((k, 520), dtype, 2), integers(520, F32, 3)
    a[5, 0] = np.nan
    for epilogue in ({"bias": bias}, {"activation": "relu"}, {"bias": bias, "activation": "relu"}):
        result = gpukern.matmul(a, b, device=device, kernel="cube_128x128", **epilogue)
        assert_same(result.value, matmul_reference(a, b, dtype, **epilogue))


def test_only_tf32_shortens_float32(device):
    a, b = np.full((40, 1), 1 + 2.0**-20, F32), np.ones((1, 40), F32)
    assert (gpukern.matmul(a, b, device=device).value == a[0, 0]).all()
    short = gpukern.matmul(a, b, device=device, precision="tf32", kernel="cube_hf32_128x256")
    assert (short.value == 1).all()


@pytest.mark.parametrize(("side", "padded"), [(4096, False), (4099, True), (99, False)])
def test_large_unaligned_operands_are_padded(device, side, padded):
    runtime = targets("test", "ascend")[device.index].runtime
    seconds = _core.rank_matmul(runtime, side, side, side, 1, 0)
    assert ("padded" in min(seconds, key=seconds.get)) == padded


def test_float64_is_refused(device):
    with pytest.raises(TypeError, match="float64"):
        gpukern.matmul(np.ones((2, 2)), np.ones((2, 2)), device=device)


def test_a_whole_chips_cores_are_kept_busy(emulator):
    """Smaller blocks where the largest would leave cores idle, and K split many ways."""
    chosen = emulator.in_new_process("""
        from support.arrays import F16, integers
        emulator.configure(cube_cores=24)
        for shapes in (((256, 256), (256, 256)), ((768, 256), (256, 1024)),
                       ((3, 9, 7200), (7200, 70))):
            a, b = (integers(shape, F16, seed) for seed, shape in enumerate(shapes))
            result = gpukern.matmul(a, b, backend="ascend")
            assert np.array_equal(result.value, (a.astype("f4") @ b.astype("f4")).astype(F16))
            print(result.kernel)
    """)
    assert chosen.split()[:2] == ["cube_64x64", "cube_128x256"]


@pytest.mark.parametrize("command", ["check", "bench"])
def test_the_commands_pass_and_report_no_rate(emulator, command):
    arguments = [sys.executable, "-m", "gpukern", command, "--backend", "ascend", "--json", "-"]
    run = json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)
    assert {check["status"] for check in run["checks"]} == {"pass"}
    assert run["measurements"] == []
