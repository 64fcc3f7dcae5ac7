"""The activations and the residual, whether a kernel fuses them or core composes them."""

import math

import numpy as np
import pytest

import gpukern
from support.arrays import F16, F32, F64, Placed, assert_same, integers, matmul_reference, normal

FORMULAS = {
    "gelu": lambda x: x * (1 + math.erf(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x / (1 + math.exp(-x)),
}


@pytest.mark.parametrize("activation", FORMULAS)
def test_each_activation_over_its_range(device, dtype, activation):
    x = np.concatenate([np.linspace(-12, 12, 193), [1e-4, -1e-4, 80, -80, 6e4]]).astype(dtype)
    special = np.array([np.inf, -np.inf, np.nan, -6e4], dtype)
    a = np.concatenate([x, special])[:, None]
    wide = F64 if dtype == F64 else F32
    options = {"activation": activation, "out_dtype": wide, "device": device, "verify": True}
    value = gpukern.matmul(a, np.ones((1, 1), dtype), **options).value[:, 0]
    error = np.abs(value[:-4] - [FORMULAS[activation](float(each)) for each in x])
    assert (error <= 4 * np.finfo(wide).eps * np.abs(x.astype(F64))).all()
    assert_same(value[-4:], np.array([np.inf, 0, np.nan, 0], wide))


def test_a_smooth_activation_on_each_kernel(forced):
    m, n, k = forced.small_shape if forced.slow else forced.shape
    a, b = normal((m, k), forced.dtype, 1), (normal((k, n), F32, 2) / k**0.5).astype(forced.dtype)
    for activation in ["silu"] if forced.slow else FORMULAS:
        forced.matmul(a, b, bias=normal(n, F32), activation=activation, scale=-1.5, verify=True)


def test_a_residual_on_each_kernel(forced):
    m, ragged, k = forced.small_shape if forced.slow else forced.shape
    for n in [ragged] if forced.slow or ragged == 1 else [ragged, ragged // 8 * 8 + 16]:
        a, b = integers((m, k), forced.dtype, 1), integers((k, n), forced.dtype, 2)
        addends = integers((m, n), forced.dtype, 3)
        bias = gpukern.to_device(integers(n + 1, forced.dtype), device=forced.device)[1:]
        options = {"bias": bias, "activation": "relu", "scale": -0.5}
        expected = matmul_reference(a, b, forced.dtype, residual=addends, **options)
        residual = Placed(addends, forced.device, pad="aligned")
        out = Placed.poisoned((m, n), forced.dtype, forced.device, pad="aligned")
        for target in [residual] if forced.sampled else [out, residual]:
            forced.matmul(a, b, residual=residual.array, out=target.array, **options)
            assert_same(target.read(), expected)


@pytest.mark.accelerator
@pytest.mark.parametrize("grid", [(25, 13, 5), (2, 5, 67), (1, 1, 700), (1, 111, 12)], ids=str)
def test_a_residual_that_is_out_is_added_once_whatever_the_schedule(forced, grid):
    m, n, k = forced.narrowed(
        [max(x * size - 8, 1) for x, size in zip(grid, forced.tile, strict=True)]
    )
    k = forced.depth(k)
    a, b = integers((m, k), forced.dtype, 1), integers((k, n), forced.dtype, 2)
    a[m // 2, 0] = np.inf  # Some float32 kernels compute such a row again.
    addends = integers((m, n), forced.dtype, 3)
    out = gpukern.to_device(addends, device=forced.device)
    forced.matmul(a, b, residual=out, out=out)
    assert_same(out.numpy(), matmul_reference(a, b, forced.dtype, residual=addends))


@pytest.mark.parametrize("shape", [(), (8,), (5, 1), (5, 8), (3, 1, 8), (3, 5, 8)], ids=str)
@pytest.mark.parametrize(
    "residual_type", [F16, F32, np.int32, np.bool_], ids=lambda t: np.dtype(t).name
)
def test_a_residual_broadcasts_and_leaves_the_type_alone(device, shape, residual_type):
    a, b = integers((3, 5, 7), F16, 1), integers((7, 8), F16, 2)
    residual = np.asarray(integers(shape, F32, 3)).astype(residual_type)
    expected = matmul_reference(a, b, F16, residual=residual)
    assert_same(gpukern.matmul(a, b, residual=residual, device=device, verify=True).value, expected)
    resident = gpukern.to_device(residual, device=device)
    assert_same(gpukern.matmul(a, b, residual=resident).value, expected)


def test_a_residual_is_added_before_the_one_rounding(device):
    a, b = np.array([[2048, 1]], F16), np.ones((2, 1), F16)
    for residual in (np.array([[-2048]], F16), np.array([[-2048]], F32)):
        assert gpukern.matmul(a, b, residual=residual, device=device).value == 1


def test_a_residual_with_vectors_a_transposed_out_and_no_depth(device):
    a, vector, square = integers((6, 6), F32, 1), integers(6, F32, 2), integers((6, 6), F32, 3)
    for x, y, residual in [(a, vector, vector), (vector, a, vector), (a[:, :0], a[:0], square)]:
        assert_same(gpukern.matmul(x, y, residual=residual, device=device).value, x @ y + residual)
    out = square.copy()
    gpukern.matmul(a, a, residual=out, out=out.T, device=device, verify=True)
    assert_same(out.T, a @ a + square)
