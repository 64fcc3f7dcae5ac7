"""A matmul call in one canonical shape, from which blocks are read as float64."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .activations import ACTIVATIONS
from .floats import Array, accumulator_of, format_of

BLOCK = 1 << 20  # elements in any one temporary
SIDE = 1 << 10  # of a square block
TF32_EPS = 2.0**-10


def spans(size: int, step: int) -> Iterator[slice]:
    for start in range(0, size, step):
        yield slice(start, min(start + step, size))


@dataclass(frozen=True)
class Block:
    """Some rows and adjacent columns, in each of some products of the batch."""

    products: Array
    rows: Array
    columns: slice


@dataclass(frozen=True)
class Addends:
    """What the epilogue adds to some elements, before the activation and after the scale."""

    bias: Array
    residual: Array

    def __getitem__(self, index: Any) -> "Addends":
        return Addends(np.broadcast_to(self.bias, self.residual.shape)[index], self.residual[index])


class Product:
    def __init__(
        self,
        a: Array,
        b: Array,
        value: Array,
        dtype: np.dtype[Any],
        bias: float | Array,
        activation: str | None,
        scale: float,
        residual: Array | None,
        tf32: bool,
    ) -> None:
        self.has_residual = residual is not None
        residual = np.broadcast_to(0.0 if residual is None else residual, value.shape)
        if b.ndim == 1:
            b, value, residual = b[:, None], value[..., None], residual[..., None]
        if a.ndim == 1:
            a, value, residual = a[None, :], value[..., None, :], residual[..., None, :]
        self._value, self._residual = value[None], residual[None]
        self._batch = self._value.shape[:-2]
        self._a = np.broadcast_to(a, self._batch + a.shape[-2:])
        self._b = np.broadcast_to(b, self._batch + b.shape[-2:])
        self.count = math.prod(self._batch)
        self.m, self.k = a.shape[-2:]
        self.n = b.shape[-1]
        self.bias = np.broadcast_to(np.asarray(bias, np.float64), (self.n,))
        self.activation = activation
        self.scale = float(scale)
        self.float32 = dtype.type is np.float32
        self.tf32 = tf32 and self.float32
        self.operand = format_of(dtype)
        self.accumulator = format_of(accumulator_of(dtype))
        self.output = format_of(
            value.dtype if value.itemsize <= dtype.itemsize or dtype.itemsize == 2 else dtype
        )
        self.rounded_to: Any = None
        self.short_sums = False

    @property
    def term_eps(self) -> float:
        """How coarse a term may be, where that is coarser than the accumulator."""
        if self.rounded_to is not None:
            return format_of(self.rounded_to).eps
        return TF32_EPS if self.tf32 or self.short_sums else 0.0

    def a(self, block: Block, depths: slice) -> Array:
        return self._read(self._a, block.products[:, None], block.rows, depths)

    def b(self, block: Block, depths: slice) -> Array:
        return self._read(self._b, block.products, depths, block.columns)

    def value(self, block: Block) -> Array:
        return self._read(self._value, block.products[:, None], block.rows, block.columns)

    def addends(self, block: Block) -> Addends:
        residual = np.broadcast_to(
            0.0, (block.products.size, block.rows.size, self.bias[block.columns].size)
        )
        if self.has_residual:
            residual = self._read(
                self._residual, block.products[:, None], block.rows, block.columns
            )
        return Addends(self.bias[block.columns], residual)

    def factors(self, products: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
        """The row of a and the column of b behind each of a list of elements."""
        b_transposed = self._b.swapaxes(-1, -2)
        return self._read(self._a, products, rows), self._read(b_transposed, products, columns)

    def epilogue(self, sums: Array, addends: Addends) -> Array:
        result: Array = sums + addends.bias
        result = (ACTIVATIONS[self.activation](result) if self.activation else result) * self.scale
        return result + addends.residual if self.has_residual else result

    def _read(self, array: Array, products: Array, *within: Array | slice) -> Array:
        # NumPy 2.4 unravels a column of over 8192 indices wrongly, and a flat array rightly.
        axes = np.unravel_index(products.ravel(), self._batch)
        index: tuple[Any, ...] = (*(axis.reshape(products.shape) for axis in axes), *within)
        block: Array = array[index].astype(np.float64, copy=False)
        return block
