"""Issues one native matrix instruction, on operands that show any element out of place."""

from dataclasses import dataclass

import numpy as np

from gpukern import _core
from gpukern._backends import Target
from gpukern._dtypes import DTYPES, FLOAT64, INT8, INT32, accumulator_code
from gpukern._verify.floats import Array


@dataclass(frozen=True)
class Product:
    result: Array
    reference: Array


def issue(target: Target, probe: _core.MatrixProbe, a: Array, b: Array, d: Array) -> Array:
    """a @ b + d, as the instruction computes it."""
    sums = INT32 if probe.dtype == INT8 else accumulator_code(probe.dtype)
    on_device = [
        _core.upload(target.runtime, np.ascontiguousarray(array, DTYPES[code]), code)
        for array, code in ((a, probe.dtype), (b, probe.dtype), (d, sums))
    ]
    probe.issue(*on_device)
    return on_device[-1].download().astype(DTYPES[FLOAT64])


def known_product(target: Target, probe: _core.MatrixProbe) -> Product:
    # No zeros, which would hide a lost term, and no pattern that a transposition would keep.
    m, n, k = probe.shape
    random = np.random.default_rng(0)
    a, b, d = (
        random.integers(1, 10, shape) * random.choice([-1.0, 1.0], shape)
        for shape in ((m, k), (k, n), (m, n))
    )
    return Product(issue(target, probe, a, b, d), a @ b + d)
