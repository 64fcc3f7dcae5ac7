"""Every matmul kernel, with no tolerance, at the edges of its tile, pipeline and splits."""

import contextlib
import itertools

import numpy as np
import pytest

import gpukern
from support.arrays import F32, assert_same, integers, matmul_reference
from support.forced import Refused

ORDERS = ["CC", "CF", "FC", "FF"]
# The mock has one kernel that takes no batch, as a vendor's might.
batched = pytest.mark.kernels_of(
    "matmul", only=lambda forced: not forced.kernel.name.endswith(("split_k", "residues"))
)


def test_tile_edges(forced):
    m, n, k = forced.tile
    assert forced.exact(forced.shape, pad="aligned")
    shapes = [(1, 1, 1), (m, n, k)]
    if not forced.sampled:
        shapes += [(m - 1, n - 1, k - 1), (2 * m + 1, 3 * n + 1, 2), (1, n + 1, 5), (m + 1, 1, 5)]
    if not forced.slow:
        shapes += itertools.product((1, m // 2 + 1, m + 1), (1, n - 1, 2 * n + 8), (k + 1, 2 * k))
    for shape in filter(all, shapes):
        forced.exact(shape, pad="aligned")


def test_pipeline_depths(forced):
    """Each number of k steps, up to where any ring of stages has wrapped."""
    m, n, _ = forced.small_shape
    steps = (
        (3,) if forced.sampled else (2, 3, 4, 5, 9) if forced.slow else (*range(1, 11), 13, 17, 33)
    )
    for count in steps:
        forced.exact((m, n, count * forced.tile[2] - count % 2), pad="aligned")


@pytest.mark.kernels_of("matmul", only=lambda forced: not forced.sampled)
def test_deep_narrow_products_which_may_be_split(forced):
    m, n, _ = forced.small_shape
    epilogue = {"bias": integers(n, F32), "activation": "relu", "scale": 0.5}
    if not forced.slow:
        for k in map(forced.depth, (1031, 4096, 20_011)):
            forced.exact((m, n, k), **epilogue)
            forced.exact((1, 3, k), orders="CF")
        forced.exact((m, n, 4099), ((3,), (3,)), pad="aligned")
    else:
        forced.exact((m, n, forced.depth(min(32 * forced.tile[2], 2048) + 7)), **epilogue)


@pytest.mark.parametrize("orders", ORDERS)
def test_layouts(forced, orders):
    """Padding holds NaN. Aligned lines are read in place; shifted ones may be repacked."""
    taken = forced.exact(
        forced.small_shape if forced.sampled else forced.shape, orders=orders, pad="aligned"
    )
    assert taken or orders != "CC" or forced.sampled
    if not forced.slow:
        forced.exact(forced.shape, orders=orders)
        forced.exact(forced.shape, orders=orders, pad=2, shift=1, on_host=True)
    if not forced.sampled and (orders in ("CC", "FF") or not forced.slow):
        forced.exact(forced.small_shape, orders=orders, pad=3, shift=1)


@batched
def test_a_batch_whose_later_launches_are_less_aligned(forced):
    """Three levels take several launches, and alignment can change the workspace of each."""
    (m, k), size = (
        (2, 8) if forced.slow else (16, forced.depth(4096)),
        forced.dtype.itemsize,
    )
    shape, strides = (2, 2, 2, m, k), [size * x for x in (4 * m * k + 1, 2 * m * k, m * k, k, 1)]
    flat, b = integers(8 * m * k + 1, forced.dtype), integers((2, k, 1), forced.dtype, 1)
    a = gpukern.to_device(flat, device=forced.device)._view(shape, tuple(strides), 0)
    expected = matmul_reference(
        np.lib.stride_tricks.as_strided(flat, shape, strides), b, forced.dtype
    )
    with contextlib.suppress(Refused):
        assert_same(forced.matmul(a, b).value.numpy(), expected)


@batched
def test_batches(forced):
    m, n, k = forced.small_shape
    shape = (m, n, min(k, 5) if forced.slow else k)
    forced.exact(shape, ((2, 1), (3,)), pad="aligned", bias=integers(n, F32))
    if not forced.sampled:
        forced.exact(shape, ((2,), (2,)), orders="FF")
    if not forced.slow:
        forced.exact(shape, ((3,), ()), orders="FC")
        forced.exact(shape, ((), (3,)), orders="CF", pad="aligned")
        forced.exact(shape, ((2, 1, 2), (3, 1)), on_host=True)
        forced.exact((3, 5, 4), ((700,), (700,)))


def test_epilogues(forced):
    shape = forced.small_shape if forced.sampled else forced.shape
    bias = np.arange(shape[1], dtype=F32) % 23 - 11
    out_dtypes = {forced.dtype, F32} if forced.dtype.itemsize == 2 else {forced.dtype}
    for out_dtype in out_dtypes:
        full = {"bias": bias, "activation": "relu", "scale": -0.5, "out_dtype": out_dtype}
        assert forced.exact(shape, pad="aligned", **full) or forced.sampled
        if not forced.slow:
            forced.exact(shape, shift=1, **full)
            for option in ({}, {"bias": bias}, {"activation": "relu"}, {"scale": 4}):
                forced.exact(shape, out_dtype=out_dtype, **option)
    forced.exact(forced.small_shape, bias=-3.0, scale=2)


@pytest.mark.hardware
def test_more_tiles_than_the_device_takes_at_once(forced):
    side = 700 if forced.device.backend == "cpu" else 2304
    depth = 600 if forced.device.backend == "cpu" else 200
    orders = ORDERS[forced.dtype.num % len(ORDERS)]
    forced.exact(
        forced.narrowed((side + 9, side - 24, depth)), orders=orders, bias=integers(side - 24, F32)
    )
    forced.exact((3, 40_001, 24))
    forced.exact((40_001, 3, 24))


@batched
@pytest.mark.hardware
def test_more_products_than_a_grid_dimension_holds(forced):
    forced.exact((2, 1, 4), ((65_537,), (65_537,)))


def test_random_problems(forced):
    random = np.random.default_rng(list(str(forced).encode()))
    for _ in range(1 if forced.slow else 12):
        reach = 1 if forced.slow else 3
        m, n, k = forced.narrowed([int(random.integers(reach * x + 8)) + 1 for x in forced.tile])
        batches = [(), (), (2,), (2, 1)][
            : 2 if forced.slow or forced.kernel.name == "split_k" else 4
        ]
        forced.exact(
            (m, n, k),
            tuple(batches[i] for i in random.integers(len(batches), size=2)),
            orders=ORDERS[random.integers(4)],
            on_host=random.random() < 0.25,
            pad=[0, 1, "aligned"][random.integers(3)],
            shift=int(random.choice([0, 0, 1, 8])),
            bias=[None, 2.0, integers(n, forced.dtype)][random.integers(3)],
            activation=[None, "relu"][random.integers(2)],
        )


@pytest.mark.kernels_of("matmul", only=lambda forced: forced.kernel.name == "thin")
def test_stacks_and_thin_products_at_every_alignment(forced):
    """Its blocks take many matrices, many lines or many terms, and join what lies close."""
    random = np.random.default_rng(list(str(forced).encode()))
    for case in range(4 if forced.sampled else 12 if forced.slow else 120):
        shape, batches = [int(x) for x in random.integers(1, random.choice([5, 34]), 3)], ((), ())
        many = int(random.integers(100, 150 if forced.slow else 3000))
        if case % 4 == 0:
            choices = [(many,), (many,)], [(many, 2), (many, 1)], [(), (many,)], [(2, 1), (many,)]
            shape, batches = [min(x, 16) for x in shape], choices[random.integers(4)]
        else:
            shape[case % 4 - 1] = 9 * many
        assert forced.exact(
            shape,
            batches,
            orders=ORDERS[random.integers(4)],
            pad=int(random.choice([0, 0, 1, 21])),
            shift=int(random.integers(8)),
            out_dtype=F32 if forced.dtype.itemsize == 2 and case % 3 else forced.dtype,
            bias=integers(shape[1], F32),
        )
