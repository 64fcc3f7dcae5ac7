"""float32 products on bfloat16 tensor cores, where only the repair pass gives the right result."""

import numpy as np
import pytest

import gpukern
from support.arrays import F32, assert_same
from support.tools import require_hardware

DEVICE = require_hardware("cuda")
KERNELS = [k for k in gpukern.kernels("matmul", device=DEVICE) if k.name.startswith("wgmma_split")]
if not KERNELS:
    pytest.skip("needs Hopper hardware", allow_module_level=True)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("parts", [8, 132])
@pytest.mark.parametrize("scale", [1, 0])
def test_parts_of_k_that_overflow_only_when_added_out_of_order(kernel, parts, scale):
    m, n, step = kernel._tile
    a, b = np.ones((m, parts * 3 * step), F32), np.zeros((parts * 3 * step, n), F32)
    b[:: 3 * step] = np.resize([2.0**127, -(2.0**127)], (parts, 1))
    c = gpukern.matmul(a, b, bias=3, scale=scale, device=DEVICE, kernel=kernel.name).value
    assert_same(c, np.full((m, n), 3 * scale, F32))
