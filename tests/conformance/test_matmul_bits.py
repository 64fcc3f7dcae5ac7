"""Promises about a product's bits: symmetry, `reproducible`, and float64 from int8."""

import contextlib
from fractions import Fraction

import numpy as np
import pytest

import gpukern
from support.arrays import F16, F32, F64, I4, I8, assert_same, integers, normal
from support.forced import Refused, device_dtypes


def test_every_kernel_gives_a_symmetric_gram_matrix(forced):
    m = forced.tile[0]
    sides = [(1, 9), (m // 4 + 3, 24)] if forced.slow else [(1, 40), (2 * m + 5, 263), (24, 4096)]
    for side, k in sides:
        a = normal((side, k), forced.dtype)
        with contextlib.suppress(Refused):
            value = forced.matmul(a, a.T, bias=1.0, activation="silu", verify=not forced.slow).value
            assert_same(value, value.T)


@pytest.mark.accelerator
def test_every_kernel_computes_a_whole_triangle(forced):
    for side, k in [(1, 40), (1300, 2048), (2560, 520)]:
        a = gpukern.to_device(integers((k, side), forced.dtype), device=forced.device)
        with contextlib.suppress(Refused):
            value = forced.matmul(a.T, a).value.numpy()
            wide = a.numpy().astype(F32)
            assert_same(value, (wide.T @ wide).astype(forced.dtype))


def test_gram_matrices_in_any_setting(device):
    side, k = (70, 20) if device.emulated else (517, 263)
    for dtype in [*device_dtypes(device), np.complex64]:
        x = normal((2, side, k), F32) + (
            1j * normal((2, side, k), F32, 1) if dtype is np.complex64 else 0
        )
        a = gpukern.to_device(x.astype(dtype), device=device)
        out = gpukern.zeros((side, side), dtype, device=device)
        for value in (
            gpukern.matmul(a, a.mT, verify=True).value,
            gpukern.matmul(a[0], a[0].T, out=out.T).value.copy(),
            gpukern.matmul(a[1], a[1].T, residual=out, out=out, verify=True).value,
        ):
            assert value.numpy().tobytes() == value.mT.numpy().tobytes()
        gpukern.matmul(a[0].T, a[0], bias=np.arange(k), verify=True)


def reproducible_cases(device, m, n, k):
    for dtype in device_dtypes(device):
        yield normal((m, k), dtype, 1), normal((k, n), dtype, 2), {}
    a, b = normal((m, k), F32, 1), normal((k, n), F32, 2)
    yield a, b, {"precision": "tf32", "bias": 0.3, "activation": "relu", "scale": 0.7}
    yield (
        a.astype(F16),
        b.astype(F16),
        {"activation": "gelu", "scale": 0.7, "residual": np.float16(0.1)},
    )
    yield a + 1j * a[::-1], b - 1j * b[::-1], {}
    yield a.astype(F16), (b * 20).astype(I8), {}


def test_a_reproducible_element_depends_on_its_row_and_column_alone(device):
    m, n, k = (20, 24, 200) if device.emulated else (1000, 520, 2100)
    for a, b, options in reproducible_cases(device, m, n, k):

        def product(x, y, options=options):
            return gpukern.matmul(x, y, reproducible=True, device=device, **options).value

        whole = product(a, b)
        for rows, cols in [
            np.s_[3:4, :],
            np.s_[:, 5:6],
            np.s_[7:8, 2:3],
            np.s_[1:18, 3:20],
            np.s_[::3, ::-2],
        ]:
            assert product(a[rows], b[:, cols]).tobytes() == whole[rows, cols].tobytes()
        assert product(np.asfortranarray(a), np.asfortranarray(b)).tobytes() == whole.tobytes()
        stacked = product(a.reshape(2, -1, k), np.stack([b, b]))
        assert stacked.tobytes() == whole.tobytes()


def test_reproducible_rows_times_quantised_weights(device):
    m, n, k = (20, 24, 256) if device.emulated else (300, 520, 2048)
    x, w = normal((m, k), F16, 1), normal((k, n), F32, 2)
    weights = gpukern.to_device(
        gpukern.quantize(w, I4, block=(128, 1), device=device), device=device
    )
    whole = gpukern.matmul(x, weights, reproducible=True).value.numpy()
    assert_same(gpukern.matmul(x[5], weights, reproducible=True).value.numpy(), whole[5])


@pytest.mark.hardware
def test_kernels_that_reproducible_allows_agree(forced):
    k = forced.depth(1100)
    a, b = normal((150, k), forced.dtype, 1), normal((k, 140), forced.dtype, 2)
    forced.matmul(a[:1], b)
    precision = "tf32" if forced.kernel._tf32 else "highest"
    usual = gpukern.matmul(a, b, reproducible=True, precision=precision, device=forced.device).value
    with contextlib.suppress(Refused):
        assert_same(forced.matmul(a, b, reproducible=True).value, usual)


def exact_errors(value, a, b):
    """Of some elements, as shares of the sum of their terms' magnitudes."""
    errors = []
    for i in range(min(value.shape)):
        terms = [Fraction(x) * Fraction(y) for x, y in zip(a[i], b[:, i], strict=True)]
        errors.append(float(abs(Fraction(value[i, i]) - sum(terms)) / (sum(map(abs, terms)) or 1)))
    return np.array(errors)


by_residues = pytest.mark.kernels_of("matmul", only=lambda forced: "residues" in forced.kernel.name)


@by_residues
@pytest.mark.parametrize(
    "kind", ["normal", "positive", "graded lines", "graded terms", "triangular", "tiny"]
)
def test_float64_from_int8_errs_no_more_than_a_plain_sum(forced, kind):
    side, k = (8, 256) if forced.slow else (24, 2048)
    a, b = normal((side, k), F64, 1), normal((k, side), F64, 2)
    lines, terms = np.logspace(-100, 100, side), np.logspace(-12, 12, k)
    a, b = {
        "normal": (a, b),
        "positive": (1 + abs(a), 1 + abs(b)),
        "graded lines": (a * lines[:, None], b / lines),
        "graded terms": (a * terms, b / terms[:, None]),
        "triangular": (np.triu(a, k - side), np.triu(b[::-1])[::-1]),
        "tiny": (a * 1e-200, b * 1e-100),
    }[kind]
    errors = exact_errors(forced.matmul(a, b).value, a, b)
    plain = exact_errors(np.cumsum(a[:, :, None] * b, axis=1)[:, -1], a, b)
    by_int8 = kind in ("normal", "positive", "graded lines")
    assert errors.max() <= plain.max() * (1 if by_int8 else 4)
    if by_int8:  # No float64 sum comes this close.
        assert errors.max() <= 2.0**-53 * (1 if kind == "positive" else 0.25)


@by_residues
def test_float64_from_int8_leaves_infinity_and_nan_to_the_native_kernel(forced):
    a, b = integers((9, 130), F64, 1) + 5, integers((130, 7), F64, 2) + 5
    a[1, 3], a[2], b[7, 4] = np.inf, 0, np.nan
    with np.errstate(invalid="ignore"):
        assert_same(forced.matmul(a, b).value, (a[:, :, None] * b).sum(1))
    a[1, 3] = b[7, 4] = 1
    assert_same(forced.matmul(a, b).value, a @ b)
