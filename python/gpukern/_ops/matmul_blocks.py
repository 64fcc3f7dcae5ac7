"""A product whose host arrays go through the device a block at a time.

While one block is multiplied, a thread uploads the next one's operands and another downloads the
last one's result.
"""

import itertools
import math
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpukern import _core, _runner
from gpukern._backends import Target, target_of
from gpukern._dtypes import COMPLEX, DTYPES, NARROW, STORED, accumulator_code, find_code
from gpukern._ops.matmul_work import MatmulWork
from gpukern._resident import Resident
from gpukern._threads import Pool

M, N, K = -3, -2, -1  # among a product's axes, which start with the batch's
_FULL_SPEED = 2048  # A block with sides this long keeps a device busy.
_WORKSPACE_BYTES = 600 << 20  # that a kernel may want
_SHOWN_BLOCKS, _LEAST_SHOWN_BYTES = 16, 32 << 20  # for a progress bar, where memory is no limit
_ATTEMPTS = 4
# Uploads keep core's threads busy, and one thread is slow to touch a result's fresh pages.
_WRITERS, _LEAST_SHARED_BYTES = 6, 8 << 20

Spans = tuple[slice, ...]  # one for each axis of the product


class _Cuttable(NamedTuple):
    array: Any
    axes: tuple[int, ...]  # the product's axis for each of its own
    code: int  # the type that it has on the device
    blocks: tuple[int, ...] = ()  # for scales: the elements of the last two axes that share one

    def part(self, spans: Spans) -> Spans:
        shares = (1,) * (len(self.axes) - len(self.blocks)) + self.blocks
        return tuple(
            slice(None) if size == 1 else slice(span.start // share, -(-span.stop // share))
            for size, span, share in zip(
                self.array.shape, [spans[i] for i in self.axes], shares, strict=True
            )
        )

    def bytes(self, steps: list[int]) -> int:
        sizes = [min(size, steps[i]) for size, i in zip(self.array.shape, self.axes, strict=True)]
        return math.prod(sizes) * DTYPES[self.code].itemsize


class Blockwise:
    """Takes the place of `_core.run`, after that ran short of memory, or to show progress."""

    def __init__(
        self,
        work: MatmulWork,
        progress: Callable[[int, int], object] | None,
        shortage: MemoryError | None,
    ) -> None:
        self._work, self._progress, self._shortage = work, progress, shortage

    def __call__(self, runtime: _core.Runtime, operation: _core.Operation, *rest: Any) -> Any:
        inputs, numbers, outs, on_device, kernel, _ = rest
        results = outs or [inputs[0] if on_device else None]
        with _runner.using(_core.run):  # `progress` may call us too.
            if not all(isinstance(x, Resident) for x in (*inputs[:2], *results)):
                shape = _core.result_shape(runtime, operation, inputs, numbers, outs, on_device)
                if math.prod(shape) * inputs[0].shape[-1] > 0:
                    return self._run(
                        target_of(runtime), shape, inputs, numbers, outs, on_device, kernel
                    )
            if self._shortage:
                raise self._shortage
            outcome = _core.run(runtime, operation, *rest)
            if self._progress:
                self._progress(1, 1)
            return outcome

    def _run(
        self,
        target: Target,
        shape: tuple[int, ...],
        inputs: Any,
        numbers: Any,
        outs: Any,
        on_device: bool,
        kernel: Any,
    ) -> "_core.Outcome":
        started, runtime, code = time.perf_counter(), target.runtime, self._work.result
        inputs = [_indexable(x) for x in inputs]
        out = _indexable(outs[0]) if outs else None
        value = out
        if out is None or _spoils_input(out, inputs):
            made = _core.allocate(runtime, shape, code) if on_device and not outs else None
            value = (
                np.empty(shape, DTYPES[code]) if made is None else Resident._public(made, target)
            )
        if self._shortage:
            _core.empty_cache()
        free = runtime.free_bytes()
        room = free - min(_WORKSPACE_BYTES, free // 3)
        for attempt in itertools.count(1):
            blocks = _Blocks(target, self._work, inputs, value, numbers, kernel)
            try:
                blocks.run(room, bool(self._progress), self._progress or (lambda done, total: None))
                break
            except MemoryError as error:
                traceback.clear_frames(error.__traceback__)  # They hold the attempt's blocks.
                if attempt == _ATTEMPTS or (
                    blocks.has_written and inputs[3] is not None and value is out
                ):
                    raise self._shortage or error from None
                room //= 2
        if out is not None and value is not out:
            out[...] = value
        wall = time.perf_counter() - started
        upload, kernel_s, download = (min(seconds, wall) for seconds in blocks.seconds)
        operations = (8 if code in COMPLEX else 2) * math.prod(blocks.sizes)
        moved = sum(x.bytes(blocks.sizes) for x in (*blocks.inputs, blocks.out) if x)
        values: tuple[Any, ...] = () if outs else (getattr(value, "_array", value),)
        return values, blocks.kernel, (upload, kernel_s, download, wall, operations, moved)


def _indexable(x: Any) -> Any:
    return Resident._public(x._array, x._target) if isinstance(x, Resident) else x


def _spoils_input(out: Any, inputs: list[Any]) -> bool:
    """Whether an early block of `out` might land on what a later one reads."""
    if not isinstance(out, np.ndarray):
        return any(isinstance(x, Resident) and x._array.may_overlap(out._array) for x in inputs)
    shared = [x for x in inputs if isinstance(x, np.ndarray) and np.may_share_memory(x, out)]
    return any(x is not inputs[3] or not _is_same(x, out) for x in shared) or len(shared) > 1


def _is_same(x: Any, y: Any) -> bool:
    hosts = isinstance(x, np.ndarray) and isinstance(y, np.ndarray)
    return (
        hosts
        and x.dtype == y.dtype
        and (x.ctypes.data, x.shape, x.strides) == (y.ctypes.data, y.shape, y.strides)
    )


class _Blocks:
    def __init__(
        self,
        target: Target,
        work: MatmulWork,
        inputs: list[Any],
        out: Any,
        numbers: Any,
        kernel: str | None,
    ) -> None:
        self._target, self._runtime = target, target.runtime
        self._work, self._numbers, self._forced = work, numbers, kernel
        a, b, bias, residual, a_scales, b_scales = inputs
        rows, cols = (M,) * (a.ndim > 1), (N,) * (b.ndim > 1)
        batch = tuple(range(out.ndim - len(rows + cols)))
        a_axes, b_axes, axes = (*batch, *rows, K), (*batch, K, *cols), batch + rows + cols

        def cuttable(x: Any, own: tuple[int, ...], code: int, blocks: Any = ()) -> Any:
            if x is None:
                return None
            given = find_code(x.dtype)
            keeps = given in STORED and (code in NARROW or own not in (a_axes, b_axes))
            return _Cuttable(
                x, own[len(own) - x.ndim :], given if keeps and given is not None else code, blocks
            )

        wide = accumulator_code(work.result)
        self.out: _Cuttable = cuttable(out, axes, work.result)
        self.inputs: list[_Cuttable | None] = [
            cuttable(a, a_axes, work.operands),
            cuttable(b, b_axes, work.operands),
            cuttable(bias, (N,), wide),
            cuttable(residual, axes, wide),
            cuttable(a_scales, a_axes, wide, work.layouts[0][:2]),
            cuttable(b_scales, b_axes, wide, work.layouts[1][:2]),
        ]
        self.sizes = [*out.shape[: len(batch)], 1, 1, a.shape[-1]]
        for axis, size in zip(axes, out.shape, strict=True):
            self.sizes[axis] = size
        # Cuts fall between blocks that share a scale, and never along packed int4.
        self._units = [1] * len(self.sizes)
        for own, (height, width, packed, odd) in zip((a_axes, b_axes), work.layouts, strict=True):
            for axis, extent in zip(own[-2:], (height, width), strict=False):
                if extent < self.sizes[axis]:
                    self._units[axis] = math.lcm(self._units[axis], extent)
            if packed:
                self._units[own[packed]] = 2**62
                if own is a_axes and packed == -1:
                    self.sizes[K] = 2 * a.shape[-1] - odd
        if work.reproducible:
            self._units[K] = 2**62
        others = any(x is not None for x in inputs[2:])
        self._gram = not others and a.ndim > 1 and b.ndim > 1 and isinstance(b, np.ndarray)
        self._gram = self._gram and _is_same(a, b.swapaxes(-1, -2))
        self.seconds = [0.0, 0.0, 0.0]  # of uploads, kernels and downloads
        self.kernel = "none"
        self.has_written = False

    def run(self, room: int, shown: bool, progress: Callable[[int, int], object]) -> None:
        steps = self._steps(room, shown)
        jobs = list(self._jobs(steps))
        sums = written = None
        with Pool(_WRITERS) as writers, Pool(1) as uploads, Pool(1) as downloads:
            held: list[Any] = [None] * len(self.inputs)
            coming: Future[list[Any]] | None = None
            for done, (spans, following) in enumerate(itertools.zip_longest(jobs, jobs[1:]), 1):
                held = coming.result() if coming else self._fetch(spans, held)
                # A whole panel of b takes most of the memory, so the next waits for it to go.
                early = following and (following[N] == spans[N] or steps[K] < self.sizes[K])
                coming = uploads.submit(self._fetch, following, list(held)) if early else None
                sums = self._multiply(spans, [x and x[1] for x in held], sums)
                if spans[K].stop == self.sizes[K]:
                    if written:
                        written.result()
                    written, sums = downloads.submit(self._store, spans, sums, writers), None
                if written and not following:
                    written.result()
                progress(done, len(jobs))

    def _bytes(self, steps: list[int]) -> int:
        """That the device holds at once."""
        copies = [2, 1 + (steps[K] < self.sizes[K] or len(steps) > 3), 2, 2, 2, 2]
        total = sum(
            count * x.bytes(steps)
            for count, x in zip(copies, self.inputs, strict=True)
            if x and isinstance(x.array, np.ndarray)
        )
        total += self.out._replace(code=accumulator_code(self.out.code)).bytes(steps) * 4
        return total * (2 if self._work.result in COMPLEX else 1)

    def _steps(self, room: int, shown: bool) -> list[int]:
        """Cuts first what costs least: the batch, then a's rows, then b's columns, and last K."""
        steps = list(self.sizes)

        def shrink(axis: int, least: int, limit: float) -> None:
            unit = self._units[axis] * (128 if self._units[axis] == 1 and least > 128 else 1)
            while steps[axis] > max(least, unit) and self._bytes(steps) > limit:
                count = max(
                    -(-self.sizes[axis] // steps[axis]) + 1,
                    self.sizes[axis] * 9 // (8 * steps[axis]),
                )
                step = min(-(-self.sizes[axis] // (count * unit)), (steps[axis] - 1) // unit) * unit
                for cut in (M, N) if self._gram and axis in (M, N) else (axis,):
                    steps[cut] = step

        wanted = (
            min(room, max(self._bytes(steps) / _SHOWN_BLOCKS, _LEAST_SHOWN_BYTES))
            if shown
            else room
        )
        for axis in range(len(steps) - 3):
            shrink(axis, 1, wanted)
        least, limit = _FULL_SPEED, wanted
        while least:
            for axis in (M, N, K):
                shrink(axis, least, limit)
            least, limit = least // 2, room
        return steps

    def _jobs(self, steps: list[int]) -> Iterator[Spans]:
        *batch, rows, cols, depths = (
            [slice(start, min(start + step, size)) for start in range(0, size, step)]
            for size, step in zip(self.sizes, steps, strict=True)
        )
        for *products, col, row, depth in itertools.product(*batch, cols, rows, depths):
            if not self._gram or row.start <= col.start:
                yield (*products, row, col, depth)

    def _fetch(self, spans: Spans, held: list[Any]) -> list[Any]:
        """Brings `held` up to date: for each input, an index and those elements on the device."""
        started = time.perf_counter()
        wanted = [x and x.part(spans) for x in self.inputs]
        for i, index in enumerate(wanted):
            held[i] = held[i] if held[i] and held[i][0] == index else None
        for i, (x, index) in enumerate(zip(self.inputs, wanted, strict=True)):
            if x is None or held[i]:
                continue
            part = x.array[index] if index else x.array
            if isinstance(part, np.ndarray) and not self._runtime.info.unified_memory:
                if i == 1 and self._gram and spans[M] == spans[N]:
                    continue
                part = Resident._public(_core.upload(self._runtime, part, x.code), self._target)
            held[i] = index, part
        if self._gram and spans[M] == spans[N] and not self._runtime.info.unified_memory:
            source, twin = (1, 0) if held[1] else (0, 1)
            held[twin] = wanted[twin], held[source][1].mT  # Core then sees that it is symmetric.
        self.seconds[0] += time.perf_counter() - started
        return held

    def _multiply(self, spans: Spans, parts: list[Any], sums: Any) -> Any:
        operation, numbers = self._work.operation, self._numbers
        if spans[K].stop < self.sizes[K]:
            operation, numbers = self._work.plain_sums(), (0.0, 1.0, 0.0, 0.0)
            parts[2:4] = None, None
        (value,), self.kernel, figures = _core.run(
            self._runtime, operation, (*parts, sums), numbers, (), True, self._forced, None
        )
        self.seconds[1] += figures[1] if figures else 0
        assert isinstance(value, _core.Array)
        return Resident._public(value, self._target)

    def _store(self, spans: Spans, value: Any, writers: Pool) -> None:
        started, self.has_written = time.perf_counter(), True
        places = [(spans, value)]
        if self._gram and spans[M] != spans[N]:
            places.append(((*spans[:M], spans[N], spans[M], spans[K]), value.mT))
        copy = _core.copy(self.out.code, False)
        for place, block in places:
            out = self.out.array[(*self.out.part(place), ...)]
            pairs = [(block, out)]
            if out.nbytes >= _LEAST_SHARED_BYTES:
                step = -(-len(out) // _WRITERS)
                pairs = [
                    (block[at : at + step], out[at : at + step]) for at in range(0, len(out), step)
                ]
            run = partial(_core.run, self._runtime, copy)
            for part in [writers.submit(run, (x,), (), (y,), False, None, None) for x, y in pairs]:
                part.result()
        self.seconds[2] += time.perf_counter() - started
