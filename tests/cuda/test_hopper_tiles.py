"""Ways of cutting c into tiles that only large products take."""

import numpy as np
import pytest

import gpukern
from support.arrays import F16, Placed, assert_same, integers
from support.tools import require_hardware

DEVICE = require_hardware("cuda")
if not any(k.name.startswith("wgmma") for k in gpukern.kernels("matmul", device=DEVICE)):
    pytest.skip("needs Hopper hardware", allow_module_level=True)


def check(kernel, m, n, k, **layout):
    a, b = integers((m, k), F16, seed=1), integers((k, n), F16, seed=2)
    out = Placed.poisoned((m, n), F16, DEVICE, **layout)
    gpukern.matmul(a, b, bias=1, out=out.array, kernel=kernel)
    assert_same(out.read(), (np.float32(a) @ np.float32(b) + 1).astype(F16))


@pytest.mark.parametrize("kernel", ["wgmma_128x256", "wgmma_128x160", "wgmma_unaligned_64x128"])
@pytest.mark.parametrize("past", [-1, 0, 1, 15, 16, 17])
def test_overlapping_tiles_store_all_of_an_unaligned_result_and_no_more(kernel, past):
    pitch = int(kernel.rpartition("x")[2]) - 16
    check(kernel, 4301, 4096 // pitch * pitch + past, 70, pad=3, shift=1)


@pytest.mark.parametrize("kernel", ["wgmma_64x32", "wgmma_128x256", "wgmma_transposed_128x128"])
@pytest.mark.parametrize("steps", range(1, 7))
def test_a_ring_that_keeps_the_small_operand_is_cut_to_whole_tiles(kernel, steps):
    check(kernel, 200_000, 24, 64 * steps - 8)


@pytest.mark.parametrize("rows", range(129, 225, 8))
def test_every_height_of_the_tallest_transposed_tile(rows):
    check("wgmma_transposed_224x128", rows, 132 * 128, 200)
