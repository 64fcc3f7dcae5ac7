"""A few cases of every kernel, small enough for compute-sanitizer."""

import pytest

from support.arrays import F32, Placed, add_relu_mul_reference, assert_same, integers

pytestmark = [pytest.mark.tiny, pytest.mark.hardware]


def test_matmul(forced):
    m, n, k = forced.shape
    assert forced.exact((m, n, k), pad="aligned", bias=integers(n, F32), activation="relu")
    forced.exact((m, n, 9 * forced.tile[2] + 1), orders="FF", pad="aligned")
    forced.exact((3, 5, 7), ((2,), (2,)), orders="CF", shift=1)
    forced.exact((min(m, 3), 9, 2049), orders="FC")


@pytest.mark.accelerator
def test_matmul_over_cooperating_blocks(forced):
    m, n, k = (max(side, 8) for side in forced.tile)
    for rows in (2 * m - 8, 1):  # Some kernels take only one.
        forced.exact((rows, 4 * n - 8, forced.depth(40 * k)), bias=1.0)


@pytest.mark.kernels_of("add_relu_mul")
def test_add_relu_mul(forced):
    values = integers(3 * forced.kernel._tile_bytes // forced.dtype.itemsize + 5, forced.dtype)
    for shift in (0, 1):
        x = Placed(values, forced.device, shift=shift)
        forced(x.array, 1, 2, out=x.array)
        assert_same(x.read(), add_relu_mul_reference(values, 1, 2))
