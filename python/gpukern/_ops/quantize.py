"""From floats to narrow values and their scales, and the way that a device holds those."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import ml_dtypes
import numpy as np

from gpukern import _core, _runner
from gpukern._backends import Device
from gpukern._call import Call, Work
from gpukern._dtypes import DTYPES, FLOAT32, INT4, INT8, NARROW, DType, code_of
from gpukern._ops.declaration import Declaration, Sample, Subject
from gpukern._ops.elementwise import run_trace
from gpukern._quantized import (
    Block,
    Quantized,
    block_of,
    layout_of,
    scaled,
    with_last_axes_swapped,
)
from gpukern._resident import Resident, to_host
from gpukern._selection import DeviceLike
from gpukern._tracing import Trace
from gpukern._verify.data import uniform
from gpukern._verify.floats import Array, format_of
from gpukern._verify.rows import check_rows
from gpukern._verify.tally import Check

# Kernels read lines that start on 16 bytes, and read long ones quickest from a cache line's start.
_LINE_ALIGNMENT, _LONG_LINE_ALIGNMENT, _LONG_LINE_BYTES = 16, 128, 1024


def quantize(
    x: Any,
    dtype: Any,
    *,
    block: Block = (None, None),
    out: Quantized | None = None,
    backend: str | None = None,
    device: DeviceLike = None,
    kernel: str | None = None,
    stream: Any = None,
    verify: bool = False,
) -> Quantized:
    """Maps each block's largest magnitude to `dtype`'s largest value, and rounds to nearest even.

    Args:
        x: Floats, with two axes or more. The result is on the host if they are.
        dtype: int8, or ml_dtypes' int4, float8_e4m3fn or float8_e5m2.
        block: The rows and columns that share a scale. None is a whole axis.

    A NaN or an infinity is a ValueError. On a stream or in a graph, it makes its block NaN.
    """
    call = Call("quantize", backend, device, kernel, stream, verify)
    x, block = call.array("x", x), block_of("quantize", block)
    source, narrow = code_of("quantize", "x", x.dtype), code_of("quantize", "dtype", dtype, NARROW)
    if x.ndim < 2:
        raise ValueError(f"quantize: x has shape {x.shape}; give it two axes, as with x[None]")
    if out is not None:
        if not isinstance(out, Quantized) or out.block != block or out._packing[0]:
            raise TypeError(
                f"quantize: out is {out!r:.80}; pass Quantized(values, scales, {block}) of arrays"
            )
        call.outs_of((out._stored, out.scales), narrow, FLOAT32)
    values, scales = call.run(_work(source, narrow, layout_of(block)), (x,)).value
    waited = stream is None and not _runner.recording()
    if waited and not np.isfinite(to_host(call.array("out", scales))).all():
        raise ValueError(
            "quantize: x holds NaN or infinity, or a value too large for a float32 scale; "
            "replace them, as with np.nan_to_num"
        )
    if out is not None:
        return out
    quantized = Quantized(values, scales, block)
    return laid_out(quantized, lambda x: x) if isinstance(values, Resident) else quantized


def laid_out(given: Quantized, move: Callable[[Any], Any]) -> Quantized:
    """With contiguous lines along K, and int4 two to a byte. `move` puts an array on the device."""
    packs = given._dtype is DTYPES[INT4]
    values, (rows, cols, axis, _) = move(given.values), given._layout
    if rows != cols:  # Blocks run along K.
        axis = -2 if rows > cols else -1
    elif not axis:
        strides = values._array.strides
        axis = -2 if packs or abs(strides[-2]) < abs(strides[-1]) else -1
    turn = with_last_axes_swapped if axis == -2 else lambda x: x
    lines, scales = turn(values), turn(turn(move(given.scales)).copy())
    length = -(-lines.shape[-1] // 2) if packs else lines.shape[-1]
    alignment = _LONG_LINE_ALIGNMENT if length >= _LONG_LINE_BYTES else _LINE_ALIGNMENT
    *pitches, step = lines._array.strides
    if not packs and step == 1 and not any(pitch % _LINE_ALIGNMENT for pitch in pitches):
        return given._with(values, scales, (0, False))
    shape = (*lines.shape[:-1], -(-length // alignment) * alignment)
    stored: Any = lines._new(shape, INT8 if packs else lines._code, lines._target)
    stored[...] = 0
    stored = stored[..., :length]
    if not packs:
        stored[...] = lines
        return given._with(turn(stored), scales, (0, False))
    _pack(stored[..., : lines.shape[-1] // 2], lines[..., :-1:2], lines[..., 1::2])
    if odd := lines.shape[-1] % 2 == 1:
        _pack(stored[..., -1], lines[..., -1])
    return given._with(turn(stored), scales, (axis, odd))


def _pack(out: Resident, *halves: Resident) -> None:
    call, trace = Call("to_device"), Trace()
    call.out(out)
    low, *high = (trace.add(("input", index)) for index in range(len(halves)))
    byte: Any = low + 16 * (low < 0)
    byte = byte + 16 * high[0] if high else byte
    run_trace(call, trace, byte._step, halves, FLOAT32, INT8)


def largest_of(dtype: DType) -> float:
    if DTYPES.index(dtype) in (INT8, INT4):
        return float(ml_dtypes.iinfo(dtype.type).max)  # type: ignore[no-untyped-call,unused-ignore]
    return format_of(dtype).max


@lru_cache(maxsize=256)
def _work(source: int, narrow: int, layout: "_core.Layout") -> Work:
    def check(values: Array, scales: Array, x: Array) -> Check:
        wide = x.astype(np.float64)
        largest = np.abs(wide)
        for axis in (-2, -1) if x.size else ():
            starts = np.arange(0, x.shape[axis], layout[axis + 2])
            largest = np.maximum.reduceat(largest, starts, axis)
        single = format_of(scales.dtype)
        wanted = np.maximum(largest / largest_of(values.dtype), single.tiny).reshape(-1, 1)
        check_rows("quantize", scales.reshape(-1, 1), _as_given, wanted, wanted * single.eps)
        exact = wide / scaled(np.ones(x.shape), scales, layout, np.float64)
        step = 1.0 if narrow in (INT8, INT4) else format_of(values.dtype).spacing(exact)
        error = step / 2 + np.abs(exact) * 2 * single.eps
        got = values.astype(np.float32)
        return check_rows("quantize", got, _as_given, exact, error)

    return Work(_core.quantize(source, narrow, layout), source, check)


def _as_given(expected: Array, error: Array) -> tuple[Array, Array]:
    return expected, error


def _sample(device: Device, x: Array, narrow: int, block: Block) -> float:
    q = quantize(x, DTYPES[narrow], block=block, device=device, verify=True)
    return float(np.abs(q.dequantize() - x.astype(np.float64)).max())


def _samples(subject: Subject) -> Iterator[Sample]:
    blocks: list[Block] = [(16, 1), (None, None), (1, None), (5, 7)]
    for seed, (narrow, block) in enumerate(zip(NARROW, blocks, strict=True)):
        yield partial(
            _sample, subject.device, uniform((37, 20), subject.dtype, seed), narrow, block
        )


DECLARATIONS = [Declaration("quantize", _samples)]
