"""Narrow values together with their scales."""

import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpukern import _core
from gpukern._arguments import is_whole
from gpukern._call import Call, Work
from gpukern._dtypes import FLOAT32, INT4, NARROW, DType, code_of
from gpukern._operands import Operands
from gpukern._ops.copy import copy
from gpukern._resident import Array, Resident

Block: TypeAlias = tuple[int | None, int | None]
WHOLE = 2**31 - 1  # a block's extent, as core takes None
PLAIN: "_core.Layout" = (WHOLE, WHOLE, 0, False)


def block_of(operation: str, block: Any) -> Block:
    extents = tuple(block) if isinstance(block, tuple | list) else ()
    whole = len(extents) == 2 and all(x is None or is_whole(x) for x in extents)
    if not whole or any(x is not None and x < 1 for x in extents):
        raise (ValueError if whole else TypeError)(
            f"{operation}: block is {block!r}; pass its rows and columns, each a positive number "
            "or None for a whole axis, as in (128, 1)"
        )
    rows, cols = (None if x is None else operator.index(x) for x in extents)
    return rows, cols


def layout_of(block: Block) -> "_core.Layout":
    return min(block[0] or WHOLE, WHOLE), min(block[1] or WHOLE, WHOLE), 0, False


def with_last_axes_swapped(x: Any) -> Any:
    return x.mT if hasattr(x, "mT") else x.swapaxes(-1, -2)


def scaled(
    values: NDArray[Any], scales: NDArray[Any], layout: "_core.Layout", dtype: Any
) -> NDArray[Any]:
    """values * scales, by NumPy."""
    for axis in (-2, -1):
        if scales.shape[axis] > 1:
            scales = scales.take(np.arange(values.shape[axis]) // layout[axis + 2], axis)
    with np.errstate(all="ignore"):
        product: NDArray[Any] = (
            values.astype(dtype) * scales if values.size else values.astype(dtype)
        )
    return product


def unpacked(pairs: NDArray[Any], layout: "_core.Layout") -> NDArray[Any]:
    """The values as int8, if they came two to a byte."""
    _, _, axis, odd = layout
    if not axis:
        return pairs
    pairs = np.moveaxis(pairs, axis, -1)
    length = 2 * pairs.shape[-1]
    both = np.stack([(pairs << 4) >> 4, pairs >> 4], -1).reshape(*pairs.shape[:-1], length)
    return np.moveaxis(both[..., : length - odd], -1, axis)


class Quantized:
    """`values` times `scales`, with one float32 scale to each `block` of the last two axes.

    `quantize` makes one. It can be either operand of `matmul`, and `to_device` takes it.

    Args:
        values: int8, or ml_dtypes' int4, float8_e4m3fn or float8_e5m2, with two axes or more.
        scales: One for each block. The last block of an axis may be short.
        block: Its rows and columns. None is a whole axis, so (None, 1) is one scale a column.
    """

    __slots__ = ("_block", "_dtype", "_packing", "_scales", "_shape", "_stored")

    def __init__(self, values: Any, scales: Any, block: Block = (None, None)) -> None:
        self._block = block_of("Quantized", block)
        array = Operands("Quantized").array("values", values)
        self._dtype: DType = array.dtype
        self._shape: tuple[int, ...] = array.shape
        code_of("Quantized", "values", array.dtype, NARROW)
        if array.ndim < 2:
            raise ValueError(f"Quantized: values has shape {array.shape}; give it two axes or more")
        # Another library's array is read afresh in each call, after whatever is writing it.
        self._stored: Any = values if type(array) is Resident else array
        self._packing = (0, False)
        self._scales = self._fitted(scales)

    @property
    def values(self) -> Any:
        """A copy, where a device holds them two to a byte."""
        return self._widened(INT4, None) if self._packing[0] else self._stored

    @property
    def scales(self) -> Any:
        return self._scales

    @property
    def block(self) -> Block:
        return self._block

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def T(self) -> "Quantized":
        """With the last two axes swapped. Nothing is copied."""
        axis, odd = self._packing
        stored, scales = map(with_last_axes_swapped, (self._stored, self._scales))
        turned = self._with(stored, scales, (axis and -3 - axis, odd))
        turned._block = self._block[::-1]
        turned._shape = (*self._shape[:-2], *self._shape[:-3:-1])
        return turned

    def dequantize(self) -> Any:
        """The float32 array that it stands for: a DeviceArray if it is on a device."""
        if isinstance(self._stored, np.ndarray) and isinstance(self._scales, np.ndarray):
            return scaled(self._stored, self._scales, self._layout, np.float32)
        return self._widened(FLOAT32, self._scales)

    def __repr__(self) -> str:
        place = f" on {self._stored.device}" if isinstance(self._stored, Resident) else ""
        return f"Quantized({self._dtype} {self._shape} in blocks of {self._block}{place})"

    @property
    def _layout(self) -> "_core.Layout":
        return layout_of(self._block)[:2] + self._packing

    def _with(self, stored: Any, scales: Any, packing: tuple[int, bool]) -> "Quantized":
        """The same numbers, held otherwise."""
        other = object.__new__(Quantized)
        other._block, other._dtype, other._shape = self._block, self._dtype, self._shape
        other._stored, other._scales, other._packing = stored, scales, packing
        return other

    def _widened(self, dtype: int, scales: Any) -> Any:
        call = Call("dequantize")
        inputs = call.array("values", self._stored), call.parameter("scales", scales, FLOAT32)
        return call.run(Work(_core.dequantize(dtype, self._layout), FLOAT32, None), inputs).value

    def _fitted(self, scales: Any) -> Any:
        """As float32, with an axis for each of the values'."""
        call = Call("Quantized")
        array: Array = call.readable("scales", call.real("scales", scales), FLOAT32)
        blocks = tuple(-(-size // extent) for size, extent in zip(self._shape[-2:], self._layout))  # noqa: B905
        wanted, given = self._shape[:-2] + blocks, array.shape
        if len(given) < 2 and 1 in blocks and array.shape in ((), (max(blocks),)):
            given = blocks if array.shape else (1, 1)
        shape = (1,) * (len(wanted) - len(given)) + given
        leading = zip(shape[:-2], wanted[:-2], strict=False)
        fits = len(shape) == len(wanted) and all(size in (1, full) for size, full in leading)
        if not fits or any(
            full and size != full for size, full in zip(shape[-2:], blocks, strict=True)
        ):
            raise ValueError(
                f"Quantized: scales has shape {array.shape}, but values of shape {self._shape} in "
                f"blocks of {self._block} need one for each block; pass scales of shape {wanted}, "
                "or another block"
            )
        if isinstance(array, np.ndarray):
            with np.errstate(over="ignore"):
                return array.astype(np.float32, copy=False).reshape(shape)
        if array.dtype != np.float32:
            scales = copy(call, array, FLOAT32).value
        return scales if array.shape == shape else scales.reshape(shape)
