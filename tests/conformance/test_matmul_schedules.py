"""Shapes that make a kernel share operands, split k and reuse its blocks, as it does at scale."""

import contextlib
import itertools

import numpy as np
import pytest

import gpukern
from support.arrays import F32, assert_same, integers, matmul_reference
from support.forced import Refused

pytestmark = pytest.mark.accelerator

# Tiles down and across, and steps of k. The last of each is ragged.
GRIDS = {
    "tall": (111, 1, 12),
    "wide": (1, 111, 12),
    "one wave": (7, 15, 12),
    "one deep wave": (4, 30, 70),
    "several waves": (25, 13, 5),
    "split in two": (6, 9, 33),
    "threes": (3, 39, 20),
    "shared and split": (4, 7, 60),
    "shared and sliced": (2, 4, 900),
    "split in eight": (2, 5, 67),
    "split everywhere": (1, 1, 700),
    "sliced over two waves": (3, 23, 100),
}


@pytest.mark.parametrize(("case", "grid"), list(enumerate(GRIDS.values())), ids=list(GRIDS))
def test_grid(forced, case, grid):
    m, n, k = (max(count * size - 8, 1) for count, size in zip(grid, forced.tile, strict=True))
    k = forced.depth(k)
    if not forced.exact((m, n, k), orders=("CC", "FF", "CF", "FC")[case % 4]):
        m = 1  # a matrix-vector kernel
    assert forced.exact((m, n + 1, k), bias=integers(n + 1, F32), activation="relu", scale=-0.5)


def test_one_small_operand_for_thousands_of_tiles(forced):
    """A block may then fetch it for its first tiles alone."""
    m, n, k = forced.tile
    forced.exact((200_000, min(n, 16), 24))
    forced.exact(forced.narrowed((min(m, 8), 200_000, min(3 * k, 136))), orders="CF")
    forced.exact((24, 16, 32), ((5000,), ()), orders="FC")


def test_one_tile_at_depths_that_are_barely_worth_splitting(forced):
    """Partial sums then outgrow the stages, beside the widest results."""
    m, n, k = forced.tile
    out_dtype = F32 if forced.dtype.itemsize == 2 else forced.dtype
    for rows, steps in itertools.product((1, m // 2, m), (4, 6, 8, 12, 16)):
        for columns in (n, n - 1):
            forced.exact((max(rows, 1), max(columns, 1), steps * k), out_dtype=out_dtype)


def test_every_number_of_rows_in_a_tile(forced):
    """Some kernels narrow their tile to fit, with other instructions for each size."""
    m, n, k = forced.tile
    for rows in range(min(m, 8), m + 1, 8):
        # So many tiles across that it is not worth cutting the rows in two.
        shape = forced.narrowed((rows - rows % 24 // 8, 125 * n + 8, 2 * k))
        forced.exact(shape, orders="CF" if rows % 16 else "CC", bias=integers(shape[1], F32))


@pytest.mark.parametrize("seed", range(6))
def test_equal_rows_and_columns_give_equal_bits(forced, seed):
    """Edge tiles store some of their neighbours' results again, so the order of sums must agree."""
    random = np.random.default_rng([seed, *forced.tile])
    m, n, k = (8 * int(random.integers(*limits)) for limits in ((9, 60), (9, 120), (100, 700)))
    k = forced.depth(k)
    a = random.standard_normal((1, k), F32).astype(forced.dtype).repeat(m, axis=0)
    b = random.standard_normal((k, 1), F32).astype(forced.dtype).repeat(n, axis=1)
    try:
        c = forced.matmul(a, b, out_dtype=F32 if forced.dtype.itemsize == 2 else None).value
    except Refused:
        c = forced.matmul(a[:1], b).value  # a matrix-vector kernel
    assert_same(c, np.full_like(c, c[0, 0]))


@pytest.mark.parametrize("grid", ["several waves", "split in eight", "split everywhere"])
def test_a_lone_value_that_bfloat16_terms_cannot_hold(forced, grid):
    """Only the few threads that meet it can know that the product needs a repair."""
    m, n, k = (count * size for count, size in zip(GRIDS[grid], forced.tile, strict=True))
    k = forced.depth(k)
    tiny = [2.0**-126 * (1 + 2.0**-23)] if forced.dtype == F32 and not forced.kernel._tf32 else []
    random = np.random.default_rng(forced.tile)
    for value, in_b in itertools.product([np.inf, *tiny], (False, True)):
        a, b = (2 * np.sign(integers(shape, forced.dtype)) for shape in ((m, k), (k, n)))
        line = b[:, random.integers(n)] if in_b else a[random.integers(m)]
        line[:] = 0
        line[random.integers(k)] = value
        try:
            c = forced.matmul(a, b).value
        except Refused:
            a = a[:1]  # a matrix-vector kernel
            c = forced.matmul(a, b).value
        assert_same(c, matmul_reference(a, b, forced.dtype), f"{value=}, {in_b=}")


@pytest.mark.large
@pytest.mark.parametrize(
    "batch, m, n, k", [(1, 1500, 1400, 70_000), (1, 2100, 1901, 50_001), (3, 1000, 1001, 40_000)]
)
def test_float32_past_the_workspace_bound(device, batch, m, n, k):
    a, b = integers((batch, m, k), F32, seed=1), integers((batch, k, n), F32, seed=2)
    bias = integers(n, F32, seed=3)
    assert_same(gpukern.matmul(a, b, bias=bias, device=device).value, np.matmul(a, b) + bias)


@pytest.mark.parametrize("shape", [(2500, 40), (5, 461, 41)])
def test_host_arrays_in_panels_give_the_bits_of_device_arrays(device, shape):
    random = np.random.default_rng(0)
    a = random.standard_normal(shape, F32).astype(np.float16)
    b = random.standard_normal((shape[-1], 8200), F32).astype(np.float16)
    result = gpukern.matmul(a, b, bias=b[0], device=device, verify=True)
    resident = gpukern.to_device(a, device=device)
    whole = gpukern.matmul(resident, b, bias=b[0], kernel=result.kernel)
    assert_same(result.value, whole.value.numpy())


def test_a_large_outer_product_of_host_arrays(forced):
    """In panels, the last would start at an unaligned element of a."""
    n = 4096 // forced.dtype.itemsize
    n = 1 if forced.narrowed((2, n, 1))[0] == 1 else n
    a, b = integers((4097, 1), forced.dtype, seed=1), integers((1, n), forced.dtype, seed=2)
    with contextlib.suppress(Refused):
        assert_same(forced.matmul(a, b).value, matmul_reference(a, b, forced.dtype))
