"""Test data, its exact reference, and arrays placed among poison on the host or a device."""

import ml_dtypes
import numpy as np

import gpukern

F16, BF16, F32, F64 = map(np.dtype, (np.float16, ml_dtypes.bfloat16, np.float32, np.float64))
FLOATS = [F16, BF16, F32, F64]
NARROW = I8, I4, E4M3, E5M2 = list(map(np.dtype, ["int8", "int4", "float8_e4m3fn", "float8_e5m2"]))

_GUARD_BYTES = 256  # keeps the alignment that kernels want


def integers(shape, dtype, seed=0):
    """Small values, none zero: sums are exact in any order, and every term counts."""
    values = np.array([-3, -2, -1, 1, 2, 3], dtype)
    return values[np.random.default_rng(seed).integers(len(values), size=shape, dtype=np.int8)]


def normal(shape, dtype, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def matmul_reference(a, b, dtype, bias=None, activation=None, scale=1.0, residual=0.0):
    with np.errstate(all="ignore"):
        result = np.matmul(np.asarray(a).astype(F64), np.asarray(b).astype(F64))
        if bias is not None:
            result = result + np.asarray(bias).astype(F64)
        if activation:
            result = np.maximum(result, 0)
        return (result * scale + np.asarray(residual).astype(F64)).astype(dtype)


def add_relu_mul_reference(x, bias, scale):
    wide = np.float64 if x.dtype.itemsize == 8 else np.float32
    with np.errstate(all="ignore"):
        result = np.maximum(x.astype(wide) + wide(bias), wide(0)) * wide(scale)
        return result.astype(x.dtype.type)


def assert_same(actual, expected, context=""):
    """Equal in type, shape and every value. NaN matches NaN, and the sign of zero is free."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.dtype.type == expected.dtype.type, f"{context}: the type is {actual.dtype}"
    assert actual.shape == expected.shape, f"{context}: the shape is {actual.shape}"
    if actual.dtype != expected.dtype or actual.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(actual.astype(F64), expected.astype(F64), str(context))


class Placed:
    """Values laid out inside a larger buffer, every other byte of which is 0xff, or NaN.

    `order` "F" makes each matrix column-major. `pad` adds elements after each line, or is "aligned"
    for as many as make its length a multiple of 128 bytes. `shift` moves the start by elements.
    """

    def __init__(self, values, device=None, *, order="C", pad=0, shift=0):
        size = values.itemsize
        axes = list(reversed(range(values.ndim)))
        if order == "F" and values.ndim > 1:
            axes[:2] = axes[1], axes[0]
        strides, extent = [0] * values.ndim, size
        for axis in axes:
            strides[axis] = extent
            extent *= values.shape[axis]
            if axis == axes[0]:
                extent += 128 - extent % 128 if pad == "aligned" else pad * size
        self._layout = values.shape, tuple(strides), _GUARD_BYTES + shift * size
        self._device = device
        self._before = np.full(self._layout[2] + extent + _GUARD_BYTES, 0xFF, np.uint8)
        self._before = self._before.view(values.dtype)
        self._within(self._before)[...] = values
        if device is None:
            self._buffer = self._before.copy()
            self.array = self._within(self._buffer)
        else:
            self._buffer = gpukern.to_device(self._before, device=device)
            self.array = self._buffer._view(*self._layout)

    @classmethod
    def poisoned(cls, shape, dtype, device=None, **layout):
        return cls(
            np.full(shape, -1 if np.dtype(dtype).kind in "bi" else np.nan, dtype), device, **layout
        )

    def read(self):
        """The values now. Fails if any byte around them has changed."""
        after = np.array(self._buffer if self._device is None else self._buffer.numpy())
        values = self._within(after).copy()
        self._within(after)[...] = self._within(self._before)
        assert after.tobytes() == self._before.tobytes(), "bytes outside the array were written"
        return values

    def _within(self, buffer):
        shape, strides, offset = self._layout
        return np.ndarray(shape, buffer.dtype, buffer, offset, strides)
