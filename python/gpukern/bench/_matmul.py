"""`bench matmul`: the planner's kernel or a forced one, beside the CPU backend."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gpukern import _backends, _core
from gpukern._backends import Target
from gpukern._dtypes import (
    COMPLEX,
    DTYPES,
    FLOAT16,
    FLOAT32,
    FLOATS,
    INT4,
    INT8,
    INT32,
    NARROW,
    accumulator_code,
    accumulator_of,
    usual_result,
)
from gpukern._ops.declaration import error_of
from gpukern._ops.matmul import matmul
from gpukern._ops.matmul_samples import on_device, quantized
from gpukern._ops.matmul_work import result_code
from gpukern._ops.quantize import largest_of
from gpukern._resident import to_host
from gpukern._result import Result
from gpukern._verify.data import describe_fault, uniform
from gpukern._verify.floats import Array
from gpukern.bench import _limits
from gpukern.bench._capture import Captured
from gpukern.bench._case import Case, Findings, Footprint, require_dtype, require_kernel
from gpukern.bench._options import Options, Shape
from gpukern.bench._peers import Peer, Rival, Work, open_peer, roughly_equal
from gpukern.bench._sampling import CheckedWorkload, Series, measurement_of, take_samples

_SIDES = (128, 256, 512, 1024, 2048)
_LARGER_SIDES = (4096, 8192)  # where the planner expects one run to take at most:
_LONGEST_RUN_S = 0.1
_EMULATED_SHAPE = (128, 128, 128)
_INT4_GROUP = 128
_MOST_EMULATED = 1 << 30  # multiply-adds

# The host is timed unless one run would take longer: at a default size, and at one asked for.
_HOST_PATIENCE_S, _HOST_PATIENCE_IF_ASKED_S = 5.0, 30.0
_HOST_SAMPLING_S, _MOST_HOST_SAMPLES = 0.15, 50


def label_of(shape: Shape) -> str:
    return f"{shape[0]}^3" if len(set(shape)) == 1 else "x".join(map(str, shape))


def _estimate(target: Target, shape: Shape, code: int, kernel: str | None = None) -> float:
    """The planner's seconds, or infinity if the kernel cannot take the shape."""
    if code in COMPLEX:
        return 4 * _estimate(target, shape, COMPLEX[code], kernel)
    costs = _core.rank_matmul(target.runtime, *shape, 1, code)
    seconds = min((s for name, s in costs.items() if kernel in (None, name)), default=math.inf)
    # The CPU's kernels give one core's time.
    return seconds / target.runtime.info.units if target.device.backend == "cpu" else seconds


@dataclass(frozen=True)
class _Matmul:
    target: Target
    options: Options
    peer: Peer | None
    code: int
    out: int
    tf32: bool
    shape: Shape = _EMULATED_SHAPE

    @property
    def footprint(self) -> Footprint:
        m, n, k = self.shape
        size = DTYPES[self.code].itemsize
        result = m * n * DTYPES[self.out].itemsize
        return Footprint((m * k * size, k * n * size, result * bool(self.options.residual)), result)

    @property
    def estimate(self) -> float:
        return _estimate(self.target, self.shape, self.code, self.options.kernel)

    def obstacle(self) -> str | None:
        if shortage := self.footprint.shortage(self.target):
            return shortage
        if self.target.device.emulated and math.prod(self.shape) > _MOST_EMULATED:
            return f"is too large for {self.target.device}, which is emulated"
        if self.estimate == math.inf:
            kernel = self.options.kernel
            return (
                "is not a shape that "
                + (f"kernel {kernel!r}" if kernel else "any kernel")
                + " takes"
            )
        return None

    def measure(self, found: Findings) -> None:
        target, options, (m, n, k) = self.target, self.options, self.shape
        dtype = DTYPES[self.code]
        a, b = self._operands()
        settings = {"out_dtype": DTYPES[self.out], "precision": "tf32" if self.tf32 else "highest"}
        epilogue: dict[str, Any] = {"activation": options.activation} if options.activation else {}
        if options.bias:
            epilogue["bias"] = uniform(
                (n,), DTYPES[INT32] if self.out == INT32 else accumulator_of(self.out), 3
            )
        if options.residual:
            epilogue["residual"] = uniform((m, n), DTYPES[self.out], 4)
        call = partial(matmul, a, b, **settings, **epilogue)  # type: ignore[arg-type]
        captured = Captured(
            target,
            lambda: error_of(call(device=target.device, verify=True)),
            options.kernel,
            options.warm,
            found,
        )
        workload, (c,) = captured.workload, captured.values
        self._note_withdrawals(found)

        cpu = _backends.targets("bench", "cpu")[0]
        patience = _HOST_PATIENCE_IF_ASKED_S if options.shape else _HOST_PATIENCE_S
        host_keeps_up = target is cpu or _estimate(cpu, self.shape, self.code) <= patience
        excuse = "not timed: it is given only plain products" if epilogue else None
        if not isinstance(b, np.ndarray):
            excuse = "not timed: it is given no quantised weights"
        elif options.vs == "numpy" and not host_keeps_up:
            excuse = "not timed: it would take too long"
        rival = Rival(self.peer, Work("matmul", (a, b), c, captured.copies, tf32=self.tf32), excuse)
        ours = Series(CheckedWorkload(workload, found))
        telemetry = take_samples(target, options, found, ours, *rival.series)

        params = {"m": m, "n": n, "k": k, "dtype": dtype.name, "out_dtype": c.dtype.name}
        params |= {"precision": settings["precision"], "cache": captured.cache}
        if epilogue:
            params["fused"] = "+".join(
                epilogue[part] if part == "activation" else part
                for part in ("bias", "activation", "residual")
                if part in epilogue
            )
        if options.kernel:
            params["kernel"] = options.kernel
        result = measurement_of(
            "matmul",
            target,
            params,
            ours,
            "TFLOPS",
            (8.0 if self.code in COMPLEX else 2.0) * m * n * k,
            kernel=workload.kernel,
            gbps=workload.bytes / ours.median / 1e9,
            max_error=captured.max_error,
            peer=rival.report(ours),
            telemetry=telemetry,
        )
        if not workload.kernel.endswith("_residues"):  # Those work on another type's unit.
            result = _limits.against_arithmetic(
                result, target, _limits.fastest_unit(target, self.code)
            )
        found.measurements.append(_limits.against_memory(result, target))

        if target is cpu:
            cpu_seconds: float | None = ours.median
        elif host_keeps_up and not (target.device.emulated or found.interrupted or found.faults):
            cpu_seconds = _time_on_cpu(call, c, found)
        else:
            cpu_seconds = None
        if cpu_seconds:
            found.measurements[-1] = replace(
                found.measurements[-1], cpu_seconds=cpu_seconds, speedup=cpu_seconds / ours.median
            )

    def _operands(self) -> tuple[Any, Any]:
        """A narrow b is by columns, as weights are kept. int4 is the weights for a float16 a."""
        (m, n, k), dtype = self.shape, DTYPES[self.code]
        if self.code == INT4:
            packed = on_device(quantized((k, n), dtype, (_INT4_GROUP, 1), 2), self.target.device)
            weights = packed._with(
                to_host(packed._stored), to_host(packed._scales), packed._layout[2:]
            )
            return uniform((m, k), DTYPES[FLOAT16], 1), weights
        if self.code not in NARROW:
            return uniform((m, k), dtype, 1), uniform((k, n), dtype, 2)
        limit = largest_of(dtype) if self.code == INT8 else 1
        return uniform((m, k), dtype, 1, limit), uniform((n, k), dtype, 2, limit).T

    def _note_withdrawals(self, found: Findings) -> None:
        """The planner passes over a kernel that failed its self-test. A benchmark must not."""
        for kernel in self.target.kernels("matmul"):
            failure = kernel.failure(COMPLEX.get(self.code, self.code))
            if failure and self.options.kernel is None:
                found.faults.append(describe_fault(RuntimeError(failure)))


def _time_on_cpu(call: Callable[..., Result], c: Array, found: Findings) -> float | None:
    out = np.ones_like(c)  # Its pages are touched before the clock starts.
    seconds: list[float] = []
    start = time.perf_counter()
    while len(seconds) < _MOST_HOST_SAMPLES and time.perf_counter() - start < _HOST_SAMPLING_S:
        _, timing = call(out=out, backend="cpu")
        seconds.append(timing.kernel_s)
    if not roughly_equal(out, c):
        found.faults.append("the CPU backend's result is wrong; run `gpukern check --backend cpu`")
        return None
    return statistics.median(seconds)


def cases(target: Target, options: Options) -> list[Case]:
    code = FLOAT16 if options.dtype is None else options.dtype
    require_dtype(target, code)
    usual, real = FLOAT16 if code == INT4 else usual_result(code), COMPLEX.get(code, code)
    allowed = (
        (INT32,)
        if code == INT8
        else FLOATS[:3]
        if usual != code and code != INT4
        else (usual, accumulator_code(usual))
    )
    out = result_code(
        DTYPES[code].name, tuple(dict.fromkeys(allowed)), usual, options.out_dtype, None
    )
    kernels = {each.name: each for each in target.kernels("matmul") if real in each.dtypes}
    require_kernel(target, options.kernel, code, list(kernels))
    tf32 = options.precision == "tf32" and real == FLOAT32
    if options.kernel and kernels[options.kernel].tf32 and not tf32:
        raise ValueError(f"bench: kernel {options.kernel!r} rounds to TF32; set precision to tf32")
    template = _Matmul(target, options, open_peer(options.vs, target), code, out, tf32)

    def cubes(sides: tuple[int, ...]) -> list[_Matmul]:
        return [replace(template, shape=(side, side, side)) for side in sides]

    if options.shape:
        chosen = [replace(template, shape=shape) for shape in options.shape]
    elif target.device.emulated:
        chosen = [template]
    else:
        larger = [each for each in cubes(_LARGER_SIDES) if each.estimate <= _LONGEST_RUN_S]
        chosen = [each for each in cubes(_SIDES) + larger if not each.obstacle()] or [template]
    for each in chosen:
        if obstacle := each.obstacle():
            raise ValueError(f"bench: {label_of(each.shape)} {obstacle}; choose another shape")
    return [
        Case("matmul", f"{label_of(each.shape)} {DTYPES[code]}", target, each.measure)
        for each in chosen
    ]
