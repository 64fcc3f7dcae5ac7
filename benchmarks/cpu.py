"""Times gpukern's CPU backend beside NumPy, and prints a Markdown table.

Both sides take the same random arrays and allocate their own results, and each result is checked.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_info, threadpool_limits

import gpukern
from gpukern._core import thread_count

SETTLE_S = 0.15  # OpenBLAS's threads spin for about 0.1 s after a call
RNG = np.random.default_rng(0)

Array = NDArray[Any]


@dataclass
class Case:
    name: str
    ours: Callable[[], Array]
    numpy: Callable[[], Array]
    work: float = 0
    unit: str = ""


def random(shape: tuple[int, ...], dtype: str) -> Array:
    return (RNG.random(shape, np.float32) * 4 - 2).astype(dtype)


def product(
    dtype: str,
    shape: tuple[int, int, int],
    kernel: str | None,
    *,
    batch: int = 1,
    transposed_b: bool = False,
) -> Case:
    m, n, k = shape
    batches = (batch,) if batch > 1 else ()
    a = random((*batches, m, k), dtype)
    b = random((n, k), dtype).T if transposed_b else random((*batches, k, n), dtype)
    notes = f", batch of {batch}" * (batch > 1) + ", B transposed" * transposed_b
    return Case(
        f"{dtype} {m}x{n}x{k}{notes}",
        lambda: gpukern.matmul(a, b, backend="cpu", kernel=kernel).value,
        lambda: a @ b,
        2 * batch * m * n * k,
        "GFLOPS",
    )


def large(kernel: str | None) -> Iterator[Case]:
    for dtype in ("float32", "float64"):
        for size in (1000, 1024, 1500, 2048):
            yield product(dtype, (size, size, size), kernel)
    for size in (384, 512):
        yield product("float16", (size, size, size), kernel)
    x = random((2**24,), "float32")
    yield Case(
        "add-relu-mul, 2^24 float32",
        lambda: gpukern.add_relu_mul(x, 1.0, 2.0, backend="cpu", kernel=kernel).value,
        lambda: np.maximum(x + 1, 0) * 2,
        2 * x.nbytes,
        "GB/s",
    )


def other_shapes(kernel: str | None) -> Iterator[Case]:
    for shape in (
        (8, 8, 8),
        (64, 64, 64),
        (256, 256, 256),
        (1, 1, 4_000_000),
        (4096, 1, 4096),
        (1, 4096, 4096),
        (8, 4096, 4096),
        (1_000_000, 3, 3),
        (2048, 2048, 32),
        (64, 64, 100_000),
    ):
        yield product("float32", shape, kernel)
    yield product("float32", (8, 4096, 4096), kernel, transposed_b=True)
    yield product("float32", (4, 4, 4), kernel, batch=65536)
    yield product("float32", (32, 32, 32), kernel, batch=1000)


def stacks(kernel: str | None) -> Iterator[Case]:
    for dtype in ("float32", "float64"):
        for shape in ((1, 1, 3), (3, 1, 3), (2, 2, 2), (3, 3, 3), (8, 8, 8)):
            for batch in (1000, 100_000):
                yield product(dtype, shape, kernel, batch=batch)


def burst(call: Callable[[], Array], seconds: float) -> tuple[list[float], Array]:
    """The times of back-to-back calls, less the first if it only woke the threads; and a result."""
    samples: list[float] = []
    while sum(samples) < seconds:
        start = time.perf_counter()
        result = call()
        samples.append(time.perf_counter() - start)
    return samples[1:] or samples, result


def measure(case: Case, rounds: int, seconds: float) -> tuple[float, float]:
    """The median seconds of our call and of NumPy's."""
    our_times, numpy_times = [], []
    for _ in range(rounds):
        time.sleep(SETTLE_S)
        samples, ours = burst(case.ours, seconds)
        our_times += samples
        samples, theirs = burst(case.numpy, seconds)
        numpy_times += samples
    tolerance = np.finfo(ours.dtype).eps ** 0.7 * 10 * np.abs(theirs).max()
    if not np.abs(ours - theirs).max() <= tolerance:
        raise SystemExit(f"{case.name}: the result differs from NumPy's")
    return statistics.median(our_times), statistics.median(numpy_times)


def main() -> None:
    groups = {"large": large, "shapes": other_shapes, "stacks": stacks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=groups)
    parser.add_argument("--kernel", help="an instruction set other than the widest")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes")
    parser.add_argument("--seconds", type=float, default=0.2, help="the length of a turn")
    options = parser.parse_args()

    threadpool_limits(thread_count())
    kernel = options.kernel or gpukern.kernels("matmul", backend="cpu")[0].name
    print(f"{gpukern.devices('cpu')[0].name}, {thread_count()} threads, {kernel}")
    for pool in threadpool_info():
        details = (pool.get(key) for key in ("internal_api", "version", "architecture"))
        print("NumPy", np.__version__, "on", *details, "with", pool["num_threads"], "threads")
    print("\n| Work | gpukern, ms | NumPy, ms | Our rate | Speed-up |")
    print("|---|--:|--:|--:|--:|")
    for name in [options.only] if options.only else groups:
        for case in groups[name](options.kernel):
            ours, theirs = measure(case, options.rounds, options.seconds)
            print(
                f"| {case.name} | {ours * 1e3:.3f} | {theirs * 1e3:.3f} "
                f"| {case.work / ours / 1e9:.1f} {case.unit} | {theirs / ours:.2f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
