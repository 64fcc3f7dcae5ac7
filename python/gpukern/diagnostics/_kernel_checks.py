"""Each check returns what it covered, or raises what was wrong."""

import itertools

import numpy as np

from gpukern import _core, _runner, _self_test
from gpukern._backends import Target
from gpukern._dtypes import COMPLEX, DTYPES, FLOAT32
from gpukern._errors import DeviceError, VerificationError
from gpukern._ops import add_relu_mul
from gpukern._ops.matmul import matmul
from gpukern._verify.data import require_equal, uniform
from gpukern.diagnostics._figures import counted

_EMULATED_CASES = 2


def check_kernel(target: Target, kernel: _core.Kernel, dtype: int) -> str:
    _require_healthy(kernel, dtype)
    cases = _self_test.trials(target, kernel, dtype)
    errors = list(itertools.islice(cases, _EMULATED_CASES if target.device.emulated else None))
    # Left to a later step, the self-test could withdraw the kernel after it had passed here.
    _self_test.admit_or_withdraw(target.runtime, kernel, dtype)
    _require_healthy(kernel, dtype)
    return f"right in {counted(len(errors), 'case')}; the largest error is {max(errors):.2g}"


def _require_healthy(kernel: _core.Kernel, dtype: int) -> None:
    if failure := kernel.failure(dtype):
        raise DeviceError(failure)


def check_add_relu_mul_at(target: Target, kernel: _core.Kernel, size: int) -> str:
    with _runner.using(_runner.Trial(kernel)):
        add_relu_mul.timed(target.device, DTYPES[FLOAT32], size)()
    return f"all {size:,} elements equal NumPy's"


def check_copies(target: Target) -> str:
    """Uploads, the strided copy that repacks operands, and downloads."""
    rows, columns = (37, 53) if target.device.emulated else (1031, 1543)
    for code in sorted(target.dtypes):
        x = uniform((rows, columns), DTYPES[code], 6, 7)
        on_device = _core.upload(target.runtime, x, code)
        require_equal(f"{x.dtype} there and back", on_device.download(), x)
        part = x[1:, ::2]
        view = on_device.view(part.shape, part.strides, x.strides[0])
        require_equal(f"strided {x.dtype}", view.download(), part)
    return f"{rows}x{columns} arrays came back whole, and strided"


def check_complex(target: Target) -> str:
    """Core composes these of real products, with passes before and after."""
    m, n, k = (9, 11, 13) if target.device.emulated else (259, 264, 523)
    types = [DTYPES[code] for code, part in COMPLEX.items() if part in target.dtypes]
    for dtype in types:
        a, b, bias = (uniform(shape, dtype, 8) for shape in [(m, k), (k, n), (n,)])
        matmul(a, b, bias=bias, scale=2 - 1j, device=target.device, verify=True)
    return f"right in {' and '.join(map(str, types))}"


def check_comparison(target: Target) -> str:
    """`bench` and `burn` rely on this kernel to notice a wrong result."""
    x = uniform((4099 if target.device.emulated else 1_000_003,), DTYPES[FLOAT32], 7)
    y = x.copy()
    spoiled = np.unique([*range(0, x.size, 97), x.size - 1])
    y.view(np.uint32)[spoiled] ^= 1
    arrays = [_core.upload(target.runtime, each, FLOAT32) for each in (x, y, np.zeros(16))]
    _core.count_mismatches(*arrays)
    flipped = int(arrays[-1].download().view(np.uint32)[0])
    if flipped != spoiled.size:
        raise VerificationError(f"it counted {flipped:,} of {spoiled.size:,} flipped bits")
    return f"it counted all {flipped:,} flipped bits"
