"""Types are passed as their index in `_dtypes.DTYPES`."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

class DeviceInfo:
    name: str
    arch: str
    driver: str
    bus_id: str
    uuid: str
    unusable: str
    memory_bytes: int
    max_allocation_bytes: int
    cache_bytes: int
    units: int
    clock_hz: float
    memory_bytes_per_s: float
    emulated: bool
    proven: bool
    unified_memory: bool
    integrated: bool
    foreign_streams: bool
    dlpack_type: int

TYPES: tuple[tuple[np.dtype[Any], int, bool, bool], ...]
"""For each type: NumPy's, its accumulator's code, whether it is a float, and if devices hold it."""
MAX_ARRAYS: int

class Kernel:
    operation: str
    name: str
    dtypes: list[int]
    tf32: bool
    tile: tuple[int, int, int]
    def failure(self, dtype: int, /) -> str | None:
        """Why the kernel was withdrawn, if it was."""
    def admit(self, dtype: int, /) -> None: ...
    def withdraw(self, dtype: int, reason: str, /) -> bool:
        """False if it was withdrawn already."""

class Runtime:
    info: DeviceInfo
    kernels: list[Kernel]
    def trim(self) -> None: ...
    def free_bytes(self) -> int: ...
    def pool_usage(self) -> dict[str, tuple[int, int]]:
        """Live and idle bytes of the "device", "staging" and "result" pools."""
    def set_pool_limits(self, host_bytes: int, device_bytes: int, /) -> None:
        """A negative limit selects the default."""

class Array:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    def view(self, shape: Sequence[int], strides: Sequence[int], offset: int, /) -> Array: ...
    def as_parts(self) -> Array:
        """A complex array as a real one, with a last axis of two."""

    def may_overlap(self, other: Array, /) -> bool: ...
    def download(self) -> NDArray[Any]: ...

AnyArray: TypeAlias = NDArray[Any] | Array
# Seconds of upload, kernel, download and wall; then operations and bytes.
_Figures: TypeAlias = tuple[float, float, float, float, float, float]
# The values unless there were `outs`, the kernel's name, and the figures if it ran and was timed.
Outcome: TypeAlias = tuple[tuple[AnyArray, ...], str, _Figures | None]
# Each is None, an AnyArray, or an object whose `_array` is one.
_Arrays: TypeAlias = tuple[Any, ...]
_Numbers: TypeAlias = tuple[float, ...]

def open_backend(name: str, entry_point: object | None, /) -> list[Runtime]: ...
def set_self_test(test: Callable[[Runtime, Kernel, int], None], /) -> None: ...
def empty_cache() -> None: ...
def getenv(name: str, /) -> bytes | None:
    """os.environ takes 2 us to say that a name is missing, which a small call would feel."""

def thread_count() -> int: ...
def upload(runtime: Runtime, source: AnyArray, dtype: int, /) -> Array: ...
def allocate(runtime: Runtime, shape: Sequence[int], dtype: int, /) -> Array: ...

class Operation:
    """csrc/core/ops/operations.h lists each one's inputs and numbers."""

    name: str

# A block's rows and columns; the axis along which int4 is packed, or 0; and if its length is odd.
Layout: TypeAlias = tuple[int, int, int, bool]

def matmul(
    dtype: int,
    out_dtype: int,
    activation: str,
    tf32: bool,
    reproducible: bool,
    a: Layout,
    b: Layout,
    /,
) -> Operation: ...
def quantize(dtype: int, narrow: int, layout: Layout, /) -> Operation: ...
def dequantize(dtype: int, layout: Layout, /) -> Operation: ...
def add_relu_mul(dtype: int, /) -> Operation: ...
def elementwise(
    dtype: int, out_dtype: int, steps: Sequence[tuple[str, int, int, int]], /
) -> Operation: ...
def normalize(dtype: int, formula: str, /) -> Operation: ...
def top_k(dtype: int, k: int, largest: bool, /) -> Operation: ...
def attention(dtype: int, causal: bool, /) -> Operation: ...
def reduce(dtype: int, fold: str, axes: int, /) -> Operation: ...
def lookup(dtype: int, /) -> Operation: ...
def copy(dtype: int, row_major: bool, /) -> Operation: ...
def run(
    runtime: Runtime,
    operation: Operation,
    inputs: _Arrays,
    numbers: _Numbers,
    outs: _Arrays,
    values_on_device: bool,
    kernel: str | None,
    stream: int | None,
    /,
) -> Outcome: ...
def result_shape(
    runtime: Runtime,
    operation: Operation,
    inputs: _Arrays,
    numbers: _Numbers,
    outs: _Arrays,
    values_on_device: bool,
    /,
) -> tuple[int, ...]:
    """Makes the checks that `run` starts with."""

def run_on_trial(
    kernel: Kernel,
    runtime: Runtime,
    operation: Operation,
    inputs: _Arrays,
    numbers: _Numbers,
    outs: _Arrays,
    values_on_device: bool,
    /,
) -> Outcome: ...

class Graph:
    bytes: int
    written_inputs: list[int]
    def __init__(self, runtime: Runtime, /) -> None: ...
    def allocate(self, shape: Sequence[int], dtype: int, is_input: bool, /) -> Array: ...
    def record(
        self,
        operation: Operation,
        inputs: _Arrays,
        numbers: _Numbers,
        outs: _Arrays,
        kernel: str | None,
        /,
    ) -> Outcome: ...
    def finish(self, outputs: list[Any], /) -> None: ...
    def replay(self, arguments: list[Any], values_on_device: bool, /) -> Outcome: ...

def rank_matmul(
    runtime: Runtime, m: int, n: int, k: int, products: int, dtype: int, /
) -> dict[str, float]:
    """The planner's estimate in seconds, for each kernel that takes a dense row-major product."""

def import_dlpack(
    operation: str, runtime: Runtime | None, produce: Callable[[int | None], object], /
) -> AnyArray: ...
def set_exchange(find: Callable[[int, int], object], resident: type) -> None:
    """`find` gives the Target for a DLPack device, None for the host, or False."""

def exchange_dlpack(operation: str, array: object, stream: int | None) -> Any:
    """A quicker import, by the C functions of the array's type; or None, if it needs the other."""

def export_dlpack(array: Array, versioned: bool, is_copy: bool, to_host: bool, /) -> object: ...
def export_address(array: Array, /) -> int: ...
def follow_stream(
    operation: str, runtime: Runtime, producer: int, stream: int | None, /
) -> None: ...
def dlpack_device(array: Array, /) -> tuple[int, int]: ...

class MatrixProbe:
    instruction: str
    dtype: int
    shape: tuple[int, int, int]
    def issue(self, a: Array, b: Array, d: Array, /) -> None:
        """d = a @ b + d, on dense row-major arrays."""

class PeakKernel:
    name: str
    dtype: int
    matrix_unit: bool
    operations_per_iteration: float
    operations_per_clock: float
    max_iterations: int
    def expected(self, iterations: int, /) -> float: ...
    def loop(self, iterations: int, /) -> Operation: ...

class Batch:
    seconds: float
    checked: int
    wrong_results: int
    wrong_words: int

class Workload:
    """A kernel to repeat on `copies` sets of arrays in turn. See csrc/core/measure/workload.h."""

    MAX_BATCH: ClassVar[int]
    kernel: str
    first_seconds: float
    operations: float
    bytes: float
    references: list[Array]
    """The first run's results. Verify them: later results are only compared with them."""
    def __init__(
        self,
        runtime: Runtime,
        operation: Operation,
        inputs: _Arrays,
        numbers: _Numbers,
        kernel: str | None,
        copies: int,
        /,
    ) -> None: ...
    def run(self, count: int, /) -> Batch: ...

class Link:
    def __init__(self, runtime: Runtime, data: NDArray[Any], page_locked: bool, /) -> None: ...
    def round_trip(self) -> tuple[float, float, int]:
        """Seconds up, seconds down, and the bytes that came back wrong."""
    def both_directions(self) -> tuple[float, int]:
        """The seconds of an upload and a download at once, and the bytes that arrived wrong."""

def matrix_probes(runtime: Runtime, /) -> list[MatrixProbe]: ...
def peak_kernels(runtime: Runtime, /) -> list[PeakKernel]: ...
def time_launches(runtime: Runtime, case: int, steps: int, batch: int, /) -> float: ...
def connect(first: Runtime, second: Runtime, /) -> bool: ...
def send_to_peer(source: Array, target: Array, /) -> float: ...
def count_mismatches(x: Array, y: Array, counter: Array, /) -> None: ...
