"""Narrow products in one launch, on shapes that take every slot between the cores round again."""

import functools

import numpy as np
import pytest

import gpukern
from ascend.emulator import DEVICE
from support.arrays import BF16, E4M3, E5M2, F16, F32, I4, I8, NARROW, Placed, assert_same, normal
from support.quantized import exact_operand

WEIGHTS = [I8, I4, E4M3, E5M2]


def check(device, shape, types, blocks, batches=((), ())):
    """With the kernel that the planner chooses."""
    m, n, k = shape
    a, a_wide = exact_operand((*batches[0], m, k), types[0], blocks[0], 1)
    b, b_wide = exact_operand((*batches[1], k, n), types[1], blocks[1], 2)
    out = Placed.poisoned((a_wide @ b_wide).shape, F32, device, pad=1)
    result = gpukern.matmul(a, gpukern.to_device(b, device=device), out=out.array)
    assert result.kernel.startswith("paired_")
    assert_same(out.read(), (a_wide @ b_wide).astype(F32), (shape, types, blocks))


@pytest.mark.parametrize("weights", WEIGHTS, ids=str)
@pytest.mark.parametrize("left", [F16, BF16, F32, I8, E4M3, E5M2], ids=str)
def test_every_pair_of_types(device, left, weights):
    for blocks in [((1, None), (None, 1)), ((1, None), (128, 1)), ((1, 128), (128, 128))]:
        check(device, (35, 70, 801), (left, weights), blocks)


@pytest.mark.parametrize("depth", [None, 1, 6, 8, 24, 100, 300, 512])
@pytest.mark.parametrize("lines", [None, 1, 3, 48])
def test_scales_for_blocks_of_any_shape(device, depth, lines):
    blocks = (lines, depth), (depth, lines)
    check(device, (37, 67, 530), (E5M2, I8), blocks, batches=((2,), ()))
    if depth != 1:
        check(device, (2, 67, 531), (F16, I4), blocks, batches=((), (2,)))


def test_int4_in_groups_that_split_a_byte_is_left_to_panels(device):
    (a, a_wide), (b, b_wide) = exact_operand((2, 40), F16), exact_operand((40, 8), I4, (5, 1))
    result = gpukern.matmul(a, gpukern.to_device(b, device=device))
    assert result.kernel == "panels"
    assert_same(result, (a_wide @ b_wide).astype(F16))


@pytest.mark.parametrize("k", [1, 256, 257, 1100])
@pytest.mark.parametrize("left", [F16, I8], ids=str)
def test_many_blocks_on_each_core(device, left, k):
    check(device, (129, 513, k), (left, I8), ((1, None), (None, 1)), batches=((2,), (2,)))


@pytest.mark.parametrize("activation", ["relu", "gelu", "gelu_tanh", "silu"])
@pytest.mark.parametrize("dtype", [F16, BF16, F32], ids=str)
def test_the_whole_epilogue_is_in_the_one_launch(emulator, dtype, activation):
    x, bias, residual = (normal(shape, dtype) for shape in [(40, 64), 300, (40, 300)])
    weights = gpukern.quantize(normal((64, 300), F32, 1), I8, block=(None, 1))
    options = {"activation": activation, "scale": -0.5, "bias": bias.astype(F32)}
    expected = gpukern.matmul(x, weights, residual=residual, backend="cpu", **options).value
    x, weights, y = (gpukern.to_device(v, device=DEVICE) for v in (x, weights, residual))
    gpukern.matmul(x, weights, verify=True, residual=y, **options)  # The self-test comes first.
    before = emulator.launches()
    gpukern.matmul(x, weights, residual=y, out=y, **options)
    assert emulator.launches() == before + 1
    np.testing.assert_allclose(y.numpy().astype(F32), expected.astype(F32), rtol=0.01, atol=0.05)


def test_the_workspace_does_not_grow_with_the_weights(emulator):
    workspaces = set()
    for k in (2048, 8192):
        x = gpukern.to_device(np.ones((1, k), F16), device=DEVICE)
        weights = gpukern.Quantized(np.ones((k, 512), I8), np.full(512, 0.5), block=(None, 1))
        weights = gpukern.to_device(weights, device=DEVICE)
        out = gpukern.matmul(x, weights).value
        gpukern.empty_cache()
        before = emulator.library().emulator_bytes(0)
        gpukern.matmul(x, weights, out=out)
        workspaces.add(emulator.library().emulator_bytes(0) - before)
        assert (out.numpy() == k / 2).all()
    (workspace,) = workspaces
    assert 0 < workspace < 2 * 2048 * 512  # the smaller weights in float16


def test_a_runtime_without_flags_is_an_error_and_the_next_call_works(emulator):
    (a, a_wide), (b, b_wide) = exact_operand((2, 40), F16), exact_operand((40, 8), I8, (None, 1))
    multiply = functools.partial(gpukern.matmul, a, b, device=DEVICE, kernel="paired_widening")
    multiply()  # The self-test comes first.
    emulator.fail("rtGetC2cCtrlAddr", 507899)
    with pytest.raises(gpukern.DeviceError, match="could not find the flags between cores"):
        multiply()
    assert_same(multiply(), (a_wide @ b_wide).astype(F16))


def test_sums_too_deep_for_int32_are_floats(device):
    a = gpukern.Quantized(np.full((1, 1 << 17), -128, I8), 1.0)
    b = gpukern.Quantized(np.full((1 << 17, 2), -128, I8), 1.0)
    assert (gpukern.matmul(a, b, device=device).value == 2.0**31).all()


@pytest.mark.parametrize("depth", [None, 64])
@pytest.mark.parametrize("left", [F16, E4M3], ids=str)
def test_a_reproducible_row_has_the_same_bits_alone(device, left, depth):
    x = normal((130, 600), F32)
    weights = gpukern.quantize(normal((600, 300), F32, 1), E4M3, block=(depth, 1))

    def rows(first):
        a = x[first:].astype(left)
        a = gpukern.quantize(x[first:], left, block=(1, depth)) if left in NARROW else a
        result = gpukern.matmul(a, weights, out_dtype=F32, reproducible=True, device=device)
        assert result.kernel == "paired_widening"
        return result.value

    assert rows(0)[129:].tobytes() == rows(129).tobytes()


def test_a_gram_matrix_skips_blocks_on_all_three_cores(device):
    a, wide = exact_operand((520, 40), E5M2, (1, None))
    result = gpukern.matmul(a, a.T, device=device, kernel="paired_widening")
    assert_same(result.value, (wide @ wide.T).astype(F32))
