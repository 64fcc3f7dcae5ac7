"""Every matmul kernel's arithmetic: accuracy, range, special values and repeatability."""

import contextlib

import ml_dtypes
import numpy as np
import pytest

from support.arrays import BF16, F16, F32, F64, assert_same, integers, matmul_reference, normal
from support.forced import Refused


def attempt(forced, make_operands, **options):
    """The operands and value of the smallest case that the kernel takes."""
    for shape in (forced.small_shape, forced.shape):
        a, b = make_operands(*shape)
        with contextlib.suppress(Refused):
            return a, b, forced.matmul(a, b, **options).value
    raise AssertionError(f"{forced} refused a shape that it took before")


def test_random_data_against_float64(forced):
    def operands(m, n, k):
        k = k if forced.slow else forced.depth(k + 16 * forced.tile[2])
        return normal((m, k), forced.dtype, 1), normal((k, n), forced.dtype, 2)

    wide = F64 if forced.dtype == F64 else F32
    a, b, value = attempt(forced, operands, out_dtype=wide, verify=True)
    expected = matmul_reference(a, b, F64)
    error = np.linalg.norm(value - expected) / np.linalg.norm(expected)
    assert error < (2.0**-9 if forced.kernel._tf32 else (4 + len(b) ** 0.5) * np.finfo(wide).eps)


def test_verify_passes_a_deep_sum_of_one_sign_with_the_same_bits_each_time(forced):
    m, n, k = forced.small_shape
    k = k if forced.slow else forced.depth(20_000)
    a, b = np.abs(normal((min(m, 9), k), forced.dtype, 1)), np.abs(normal((k, n), forced.dtype, 2))
    options = {"out_dtype": F64 if forced.dtype == F64 else F32, "bias": 0.1, "scale": 0.3}
    with contextlib.suppress(Refused):
        first = forced.matmul(a, b, verify=True, **options).value
        for _ in range(1 if forced.slow else 4):
            assert forced.matmul(a, b, **options).value.tobytes() == first.tobytes()


def test_infinities_and_nan_reach_only_their_own_rows_and_columns(forced):
    def operands(m, n, k):
        a, b = integers((m, k), forced.dtype, 1), integers((k, n), forced.dtype, 2)
        a[0, 0], b[0, 0] = np.inf, 0
        b[-1, n // 2] = -np.inf
        if m > 2:
            a[-1, k // 2] = np.nan
        return a, b

    for activation in ("relu",) if forced.slow else (None, "relu"):
        a, b, value = attempt(forced, operands, activation=activation)
        assert_same(value, matmul_reference(a, b, forced.dtype, activation=activation))


def test_partial_sums_and_the_epilogue_are_wider_than_the_output(forced):
    """Each term overflows float16, and the bias brings back bits that 16-bit sums would lose."""

    def operands(m, n, k):
        a = np.zeros((m, k), forced.dtype)
        a[:, 0], a[:, k // 2], a[:, -1] = 2048, 1 / 64, -1024
        return a, np.full((k, n), 64, forced.dtype)

    _, _, value = attempt(forced, operands, bias=-65_535.0, scale=1.5)
    assert_same(value, np.full(value.shape, 3, forced.dtype))


def test_every_bit_of_an_operand_counts_over_its_whole_range(forced):
    """Against powers of two, one to a column, each result is an operand scaled exactly."""
    info = ml_dtypes.finfo(forced.dtype)
    bits = 10 if forced.kernel._tf32 else info.nmant
    lowest, highest = info.minexp + (0 if forced.dtype in (F16, BF16) else 24), info.maxexp - 1

    def operands(m, n, k):
        random = np.random.default_rng(0)
        significands = 1 + random.integers(2**bits, size=(m, k)) / 2**bits
        significands[:, 0] = 2 - 2.0**-bits  # Rounding it to fewer bits carries, or overflows.
        exponents = np.resize([highest, lowest + 1, 0, highest // 2], (m, 1))
        return np.ldexp(significands, exponents).astype(forced.dtype), np.eye(
            k, n, dtype=forced.dtype
        ) / 2

    for swap in (False,) if forced.slow else (False, True):

        def ordered(m, n, k, swap=swap):
            return [x.T for x in operands(n, m, k)[::-1]] if swap else operands(m, n, k)

        a, b, value = attempt(
            forced, lambda *shape: [x.astype(forced.dtype) for x in ordered(*shape)]
        )
        assert_same(value, matmul_reference(a, b, forced.dtype))


def test_overflow_gives_infinity(forced):
    large = 2.0 ** (ml_dtypes.finfo(forced.dtype).maxexp - 2)

    def operands(m, n, k):
        signs = np.resize([1, -1], n)
        return np.full((m, k), large, forced.dtype), np.tile(signs * 8, (k, 1)).astype(forced.dtype)

    _, b, value = attempt(forced, operands)
    assert_same(value, np.broadcast_to(b[0].astype(F64) * np.inf, value.shape).astype(forced.dtype))


@pytest.mark.kernels_of("matmul", only=lambda forced: forced.dtype == F32)
def test_a_nan_whose_payload_is_in_the_low_bits_stays_nan(forced):
    m, n, k = forced.small_shape
    for order in "CF":
        a, b = np.ones((m, k), F32, order), np.ones((k, n), F32, order)
        for x, bits in ((a, 0x7F800002), (b, 0xFF800001)):
            x.view(np.uint32)[0, 0] = bits
            with np.errstate(invalid="ignore"):
                assert_same(forced.matmul(a, b).value, matmul_reference(a, b, F32))
            x[0, 0] = 1
