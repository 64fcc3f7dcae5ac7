"""Quantised operands whose products are exact."""

import numpy as np

import gpukern
from support.arrays import NARROW


def exact_operand(shape, dtype, block=None, seed=0, order="C"):
    """An operand of small integers, with scales that are powers of two, and its float64 value."""
    random = np.random.default_rng(seed)
    values = random.integers(-3, 4, shape).astype(dtype)
    values = values if order == "C" else values.swapaxes(-1, -2).copy().swapaxes(-1, -2)
    if block is None or dtype not in NARROW:
        return values, values.astype(np.float64)
    extents = [extent or max(size, 1) for size, extent in zip(shape[-2:], block, strict=True)]
    counts = [-(-size // extent) for size, extent in zip(shape[-2:], extents, strict=True)]
    scales = 2.0 ** random.integers(-1, 2, (*shape[:-2], *counts))
    each = scales.repeat(extents[0], -2).repeat(extents[1], -1)[..., : shape[-2], : shape[-1]]
    return gpukern.Quantized(values, scales, block), values.astype(np.float64) * each
