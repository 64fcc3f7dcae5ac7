"""Every kernel for 8-bit and 4-bit operands, on cases that need no tolerance."""

import contextlib
import itertools
import zlib

import numpy as np
import pytest

import gpukern
from support.arrays import BF16, E4M3, E5M2, F16, F32, I4, I8, NARROW, Placed, assert_same
from support.forced import Refused
from support.quantized import exact_operand

pytestmark = pytest.mark.kernels_of("matmul", narrow=True)

# a's block and b's.
BLOCKS = [
    ((1, None), (None, 1)),
    ((1, 128), (128, 128)),
    ((None, None), (None, None)),
    ((1, None), (128, 1)),
    ((3, 256), (None, 5)),
    ((None, 1), (32, 2)),
    ((2, 5), (7, 3)),
]


def check(forced, shape, a_type, blocks, batches=((), ()), orders="CF", **options):
    m, n, k = forced.narrowed(shape)
    a, a_wide = exact_operand((*batches[0], m, k), a_type, blocks[0], 1, orders[0])
    b, b_wide = exact_operand((*batches[1], k, n), forced.dtype, blocks[1], 2, orders[1])
    if forced.dtype == I4 or orders[1] == "F":
        b = gpukern.to_device(b, device=forced.device)
    out_dtype = options.pop("out_dtype", F32 if a_type in NARROW else a_type)
    expected = a_wide @ b_wide + np.asarray(options.get("bias", 0), np.float64)
    expected = np.maximum(expected, 0) if "activation" in options else expected
    expected = expected * options.get("scale", 1) + np.asarray(
        options.get("residual", 0), np.float64
    )
    out = Placed.poisoned(expected.shape, out_dtype, forced.device, pad=options.pop("pad", 0))
    try:
        forced(a, b, out=out.array, **options)
    except Refused:
        return False
    assert_same(
        out.read(), expected.astype(out_dtype), f"{forced}, {shape}, {a_type}, {blocks}, {orders}"
    )
    return True


def a_types(forced):
    return [
        I8 if forced.dtype == I4 else forced.dtype,
        F16,
        BF16,
        F32,
        E5M2 if forced.dtype == E4M3 else E4M3,
    ]


def taken_types(forced):
    """On an emulator only two, which differ from kernel to kernel."""
    types = a_types(forced)
    if forced.slow:
        turn = zlib.crc32(str(forced).encode()) % len(types)
        types = types[turn:] + types[:turn]
    taken = (t for t in types if check(forced, (1, 1, 32), t, BLOCKS[0]))
    return list(itertools.islice(taken, 2 if forced.slow else None))


def test_types_and_blocks(forced):
    m, n, _ = forced.tile
    shape = (5, 19, 288) if forced.slow else (m + 3, 2 * n + 5, 672)
    cases = list(itertools.product(taken_types(forced), BLOCKS))
    first = zlib.crc32(str(forced).encode()) % 5
    for a_type, blocks in [cases[0], *cases[first::5]] if forced.slow else cases:
        check(forced, shape, a_type, blocks)


def test_shapes_layouts_and_batches(forced):
    m, n, k = forced.tile
    shapes = [(1, 1, 1), (m + 1, n + 1, 2 * k + 1), (3, n, 64), (m, 8, 160)]
    if not forced.slow:
        shapes += [(2 * m + 9, 3 * n + 8, 1056), (7, 24, 8192), (1, 5 * n, 4096), (m, n, 1000)]
    batches = [((), ()), ((2,), ()), ((2, 1), (3,)), ((), (2,))]
    types = itertools.cycle(taken_types(forced))
    for i, shape in enumerate(shapes):
        for j, orders in enumerate(["CF", "FC"][: 1 if forced.slow else 2]):
            batch = batches[(i + j) % 4] if not forced.slow or i == 2 else batches[0]
            check(forced, shape, next(types), BLOCKS[(i + j) % 4], batch, orders, pad=i % 2)


@pytest.mark.accelerator
def test_one_small_operand_for_thousands_of_tiles(forced):
    a_type = taken_types(forced)[0]
    for shape in ((150_000, 16, 32), (8, 150_000, 32)):
        check(forced, shape, a_type, BLOCKS[2])


def test_epilogues(forced):
    m, n, k = (9, 16, 64) if forced.slow else (forced.tile[0] + 9, forced.tile[1] + 16, 1024)
    m, n, k = forced.narrowed((m, n, k))
    for a_type in taken_types(forced)[: 1 if forced.slow else 3]:
        for out in (F32, F16, BF16) if a_type in NARROW else dict.fromkeys([F32, a_type]):
            bias, residual = (
                exact_operand((n,), out, seed=3)[0],
                exact_operand((m, n), out, seed=4)[0],
            )
            options = {"bias": bias, "activation": "relu", "scale": -0.5, "residual": residual}
            check(forced, (m, n, k), a_type, BLOCKS[0], out_dtype=out, **options)


def test_every_value_of_the_type(forced):
    values = np.arange(256, dtype=np.uint8).view(forced.dtype)
    b = np.zeros((32, 256), forced.dtype)
    b[3] = values if forced.dtype != I4 else values.astype(np.int8)
    weights = gpukern.to_device(gpukern.Quantized(b, 1.0), device=forced.device)
    for a_type in taken_types(forced):
        a = np.zeros((1, 32), a_type)
        a[0, 3] = 1
        result = forced(a, weights, out_dtype=F32)
        assert_same(np.asarray(result)[0] + 0, b[3].astype(F32) + 0, str(a_type))


@pytest.mark.kernels_of(
    "matmul", narrow=True, only=lambda forced: forced.dtype == I8 and not forced.slow
)
def test_int8_products_are_exact_and_wrap_but_scaled_ones_do_not(forced):
    random = np.random.default_rng(0)
    for m, n, k in [
        (forced.tile[0] + 1, forced.tile[1] + 7, 777),
        (3, 40, 20_000),
        (2, 8, 140_000),
    ]:
        a, b = random.integers(-128, 128, (m, k), I8), random.integers(-128, 128, (k, n), I8)
        a[0], b[:, 0] = -128, -128
        exact = a.astype(np.int64) @ b.astype(np.int64)
        with contextlib.suppress(Refused):
            assert_same(forced(a, b, out_dtype=np.int32).value, exact.astype(np.int32))
        for left in (gpukern.Quantized(a, 1.0), a.astype(F16)):
            with contextlib.suppress(Refused):
                value = forced(left, gpukern.Quantized(b, 1.0), out_dtype=F32).value
                assert abs(value - exact).max() <= 2e-4 * exact.max()


@pytest.mark.kernels_of(
    "matmul", narrow=True, only=lambda forced: forced.dtype == E5M2 and not forced.slow
)
def test_deep_float8_sums_keep_their_bits(forced):
    b = gpukern.Quantized(np.full((16384, 16), 1.5, E5M2), 1.0)
    for a_type in (E5M2, F16):
        with contextlib.suppress(Refused):
            assert (
                forced(np.full((16, 16384), 1 / 16, a_type), b, out_dtype=F32).value == 1536
            ).all()


@pytest.mark.accelerator
def test_a_product_that_fills_the_device(forced):
    m, n, _ = forced.tile
    for a_type in taken_types(forced)[:2]:
        for blocks in BLOCKS[:2]:
            check(forced, (13 * m + 5, min(21 * n, 3000) + 8, 800), a_type, blocks)
