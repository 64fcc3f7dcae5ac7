"""The product, with its epilogue. Its tolerance is in _verify/tolerance.py."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from gpukern import _core, _dlpack, _runner
from gpukern._arguments import flag
from gpukern._call import Call
from gpukern._dtypes import COMPLEX, DTYPES, FLOATS, INT32, code_of
from gpukern._operands import is_number, stream_handle
from gpukern._ops.matmul_work import RESULT_TYPES, MatmulWork, plain_work, work_for
from gpukern._quantized import Quantized
from gpukern._resident import Array, Resident
from gpukern._result import Result
from gpukern._selection import DeviceLike
from gpukern._verify.activations import ACTIVATIONS


def matmul(
    a: Any,
    b: Any,
    *,
    bias: Any = None,
    activation: str | None = None,
    scale: Any = 1.0,
    residual: Any = None,
    out: Any = None,
    out_dtype: Any = None,
    precision: Literal["highest", "tf32"] = "highest",
    reproducible: bool = False,
    progress: Callable[[int, int], object] | None = None,
    backend: str | None = None,
    device: DeviceLike = None,
    kernel: str | None = None,
    stream: Any = None,
    verify: bool = False,
) -> Result:
    """Computes `activation(a @ b + bias) * scale + residual`, rounded once to the output type.

    Args:
        a, b: Host or device arrays, with the shapes that `np.matmul` takes; or Quantized. Host
            arrays that the device cannot hold go through it in blocks.
        bias: A scalar, or a vector with one value for each column of the result.
        activation: "relu", "gelu", "gelu_tanh" or "silu".
        residual: An array that broadcasts to the result. It may be `out`.
        out: Receives the value. It may be strided, and may overlap an input.
        out_dtype: The operands' type, or float32 for 16-bit operands. Two int8 operands need
            int32, and two float8 operands a float type.
        precision: "tf32" lets float32 operands use a faster, less exact kernel.
        reproducible: An element's bits then depend only on its row, its column and the device.
        progress: Is called with the blocks that are done, and their total, after each block.
        backend, device: Where to run. By default where the device arrays live, else
            GPUKERN_BACKEND, else the first accelerator that has the type, else the CPU.
        kernel: Forces one of `kernels("matmul")`.
        stream: Only enqueues, on this stream. Needs `out`, and every array on the device.
        verify: Checks the value against a float64 reference, or raises VerificationError.
    """
    if activation is not None and not (isinstance(activation, str) and activation in ACTIVATIONS):
        names = ", ".join(map(repr, ACTIVATIONS))
        raise ValueError(f"matmul: activation is {activation!r}; use None or one of {names}")
    if not isinstance(precision, str) or precision not in ("highest", "tf32"):
        raise ValueError(f"matmul: precision is {precision!r}; use 'highest' or 'tf32'")
    if (
        stream is not None
        and bias is residual is out_dtype is progress is None
        and backend is device is kernel is None
        and reproducible is verify is False
        and type(scale) is float
        and (result := _enqueue(a, b, out, activation, scale, precision, stream))
    ):
        return result
    call = Call("matmul", backend, device, kernel, stream, verify)
    a_scales = b_scales = a_layout = b_layout = None
    if isinstance(a, Quantized):
        a, a_scales, a_layout = a._stored, call.array("a's scales", a._scales), a._layout
    if isinstance(b, Quantized):
        b, b_scales, b_layout = b._stored, call.array("b's scales", b._scales), b._layout
    a, b = call.array("a", a), call.array("b", b)
    a_type, b_type = a.dtype, b.dtype
    work = work_for(
        a_type,
        b_type,
        a_layout,
        b_layout,
        None if out is None else call.out(out).dtype,
        None if out_dtype is None else code_of("matmul", "out_dtype", out_dtype, RESULT_TYPES),
        activation,
        precision,
        reproducible is not False and flag("matmul", "reproducible", reproducible),
        kernel is not None,
    )
    if a_type is not DTYPES[work.operands] or b_type is not a_type:
        a, b = call.readable("a", a, work.operands), call.readable("b", b, work.operands)
    if bias is None and residual is None and type(scale) is float and work.result in FLOATS:
        numbers: tuple[float, ...] = (0.0, scale)
    else:
        bias, residual, numbers = _epilogue(call, work, bias, residual, scale)

    inputs = (a, b, bias, residual, a_scales, b_scales)
    if progress is not None:
        result = _in_blocks(call, work, inputs, numbers, progress)
    else:
        try:
            result = call.run(work, inputs, numbers)
        except MemoryError as error:
            result = _in_blocks(call, work, inputs, numbers, None, error)
    if call.home is None and out is None and result.value.ndim == 0:
        result.value = result.value[()]
    return result


def _enqueue(
    a: Any, b: Any, out: Any, activation: str | None, scale: float, precision: str, stream: Any
) -> Result | None:
    """A short cut for floats of one type on one device, or None. A loop of small products is bound
    by Python, and a Call would add a quarter to it."""
    stream, take = stream_handle("matmul", stream), _core.exchange_dlpack
    x, y, z = take("matmul", a, stream), take("matmul", b, stream), take("matmul", out, stream)
    if not (isinstance(x, Resident) and isinstance(y, Resident) and isinstance(z, Resident)):
        return None
    target, dtype = x._target, x._dtype
    if not (target is y._target is z._target and dtype is y._dtype is z._dtype):
        return None
    work = plain_work(dtype, activation, precision)
    if work is None or work.dtype not in target.dtypes:
        return None
    _, kernel, _ = _runner.current()(
        target.runtime, work.operation, (x, y), (0.0, scale), (z,), True, None, stream
    )
    if z is not out:
        _dlpack.note_writes(out)
    return Result(out, None, kernel, target.device)


def _epilogue(
    call: Call, work: MatmulWork, bias: Any, residual: Any, scale: Any
) -> tuple["Array | None", "Array | None", tuple[float, ...]]:
    """The two arrays, and the numbers as core takes them."""
    scalar = call.complex_scalar if work.result in COMPLEX else call.scalar
    addend: complex = 0.0
    if bias is not None:
        bias = bias if is_number(bias) else call.parameter("bias", bias, work.result)
        if not isinstance(bias, Resident) and np.ndim(bias) == 0:
            bias, addend = None, scalar("bias", bias)
    residual, factor = call.parameter("residual", residual, work.result), scalar("scale", scale)
    if work.result in COMPLEX:
        return bias, residual, (addend.real, factor.real, addend.imag, factor.imag)
    if work.result == INT32:
        given = {"bias": addend if bias is None else bias, "scale": factor, "residual": residual}
        for name, x in given.items():
            if not _is_integral(x):
                raise TypeError(
                    f"matmul: an int32 product is exact, so {name} must hold integers; for floats, "
                    "pass Quantized(a, scales) as an operand"
                )
    return bias, residual, (addend.real, factor.real)


def _is_integral(x: Any) -> bool:
    if isinstance(x, float):
        return x.is_integer() and abs(x) <= 2**53
    return x is None or x.dtype.kind in "biu" or (x.ndim == 0 and _is_integral(float(x)))


def _in_blocks(
    call: Call,
    work: MatmulWork,
    inputs: tuple[Any, ...],
    numbers: tuple[float, ...],
    progress: Callable[[int, int], object] | None,
    shortage: MemoryError | None = None,
) -> Result:
    from gpukern._ops.matmul_blocks import Blockwise  # Most programs never need it.

    if progress is not None and not callable(progress):
        raise TypeError(f"matmul: progress is {progress!r}; pass a function of (done, total)")
    if call.stream is not None or not _runner.is_direct():
        raise shortage or ValueError(
            "matmul: progress= follows work that is waited for; leave it out of a graph or a stream"
        )
    with _runner.using(Blockwise(work, progress, shortage)):
        return call.run(work, inputs, numbers)
