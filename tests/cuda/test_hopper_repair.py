"""float32 products on bfloat16 tensor cores, with values that test the terms' range."""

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


def sprinkled(x, random):
    return np.where(
        random.random(x.shape) < 2e-3, random.choice([np.inf, -np.inf, np.nan], x.shape), x
    )


VALUES = {  # Each spoils one operand; the other is scaled so that the results stay normal numbers.
    "tiny": (lambda x, _: x * 1e-30, 1),
    "subnormal": (lambda x, _: x * 1e-42, 1e15),
    "subnormal times huge": (lambda x, _: x * 1e-43, 1e36),
    "tails": (lambda x, _: np.exp(-40 * np.abs(x)), 1),
    "huge": (lambda x, _: x * 1e30, 1),
    "near the largest": (lambda x, _: x * 1e37, 1e-3),
    "every scale": (lambda x, random: x * 10.0 ** random.integers(-44, 30, x.shape), 1),
    "special": (sprinkled, 1),
    "special and huge": (lambda x, random: sprinkled(x * 1e37, random), 1e-3),
}


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("values", VALUES)
def test_values_of_any_size_keep_float32s_accuracy(kernel, values):
    spoil, scale = VALUES[values]
    random = np.random.default_rng(0)
    x = spoil(random.standard_normal((300, 333)), random).astype(F32)
    y = (scale * random.standard_normal((333, 261))).astype(F32)
    y[::7, ::5] = 0
    for a, b in ((x, y), (y.T.copy(), x.T)):
        c = gpukern.matmul(a, b, device=DEVICE, kernel=kernel.name).value
        with np.errstate(invalid="ignore"):
            exact, size = a.astype(float) @ b, np.abs(a.astype(float)) @ np.abs(b)
        finite = np.isfinite(exact)
        np.testing.assert_array_equal(c[~finite], exact[~finite])
        assert (np.abs(c[finite] - exact[finite]) <= 2e-6 * size[finite]).all()
