"""Times whole calls on an NVIDIA card beside CuPy and PyTorch, by the host's clock.

python benchmarks/calls.py [GROUP ...]

The groups are round_trips, after_numpy, kept_results, enqueueing, streaming and start_up.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import cupy
import cupyx
import numpy as np
import torch

import gpukern

Contenders = dict[str, Callable[[], Any]]

RANDOM = np.random.default_rng(0)


def race(contenders: Contenders, calls: int, rounds: int = 7) -> dict[str, float]:
    """Each one's median seconds a call. They take turns, `calls` at a time, after one warm turn."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, call in contenders.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(calls):
                call()
            samples[name].append((time.perf_counter() - start) / calls)
    torch.cuda.synchronize()
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def report(title: str, seconds: dict[str, float]) -> None:
    """The first entry is ours."""
    ours = next(iter(seconds.values()))
    print(title)
    for name, value in seconds.items():
        print(f"  {name:<44}{value * 1e6:>12.1f} us{value / ours:>8.2f}x", flush=True)


def pinned(array: np.ndarray) -> np.ndarray:
    copy = cupyx.empty_like_pinned(array)
    copy[...] = array
    return copy


def matmul_round_trip(size: int, calls: int) -> None:
    a, b = RANDOM.standard_normal((2, size, size), np.float32).astype(np.float16)
    out = np.zeros_like(a)
    pinned_a, pinned_b, pinned_c = (torch.from_numpy(x).pin_memory() for x in (a, b, a))

    def torch_pinned() -> None:
        product = pinned_a.cuda(non_blocking=True) @ pinned_b.cuda(non_blocking=True)
        pinned_c.copy_(product)

    gpukern.matmul(a, b, backend="cuda", verify=True)
    contenders: Contenders = {
        "gpukern": lambda: gpukern.matmul(a, b, backend="cuda"),
        "gpukern, into the caller's out=": lambda: gpukern.matmul(a, b, out=out, backend="cuda"),
        "gpukern, all three pinned beforehand": lambda: gpukern.matmul(
            pinned_a, pinned_b, out=pinned_c, backend="cuda"
        ),
        "CuPy": lambda: (cupy.asarray(a) @ cupy.asarray(b)).get(),
        "PyTorch": lambda: (torch.from_numpy(a).cuda() @ torch.from_numpy(b).cuda()).cpu().numpy(),
        "PyTorch, all three pinned beforehand": torch_pinned,
    }
    report(f"NumPy in and out, float16 {size}^3", race(contenders, calls))
    print(" ", gpukern.matmul(a, b, backend="cuda").timing)


def add_relu_mul_round_trip() -> None:
    x = RANDOM.uniform(-2, 2, 2**24).astype(np.float32)
    pinned_x, pinned_y = pinned(x), pinned(x)
    fused = cupy.ElementwiseKernel("float32 x", "float32 y", "y = max(x + 1.0f, 0.0f) * 2.0f")
    on_device = cupy.empty(x.shape, x.dtype)

    def cupy_pinned() -> None:
        on_device.set(pinned_x)
        fused(on_device).get(out=pinned_y)

    gpukern.add_relu_mul(x, 1.0, 2.0, backend="cuda", verify=True)
    contenders: Contenders = {
        "gpukern": lambda: gpukern.add_relu_mul(x, 1.0, 2.0, backend="cuda"),
        "gpukern, both pinned beforehand": lambda: gpukern.add_relu_mul(
            pinned_x, 1.0, 2.0, out=pinned_y, backend="cuda"
        ),
        "CuPy, fused": lambda: fused(cupy.asarray(x)).get(),
        "CuPy, fused, both pinned beforehand": cupy_pinned,
    }
    report("NumPy in and out, add-relu-mul on 2^24 float32", race(contenders, 3, rounds=5))
    print(" ", gpukern.add_relu_mul(x, 1.0, 2.0, backend="cuda").timing)


def round_trips() -> None:
    for size, calls in ((4096, 3), (1024, 20), (64, 200)):
        matmul_round_trip(size, calls)
    add_relu_mul_round_trip()


def after_numpy() -> None:
    """OpenBLAS's threads spin for a while after each product, on the cores that we stage with."""
    square = RANDOM.standard_normal((512, 512), np.float32)
    for size in (4096, 2048, 1024):
        a, b = RANDOM.standard_normal((2, size, size), np.float32).astype(np.float16)

        def seconds(before: Callable[[], Any], a: np.ndarray = a, b: np.ndarray = b) -> float:
            before()
            start = time.perf_counter()
            gpukern.matmul(a, b, backend="cuda")
            return time.perf_counter() - start

        preludes = {
            "after a NumPy product": lambda: square @ square,
            "quiet": lambda: time.sleep(0.002),
        }
        figures = {}
        for name, before in preludes.items():
            time.sleep(0.3)
            figures[name] = statistics.median(seconds(before) for _ in range(31))
        report(f"gpukern alone, NumPy in and out, float16 {size}^3", figures)


def kept_results() -> None:
    """The first calls at a size, and a loop that never gives its results back to the pool."""
    a, b = RANDOM.standard_normal((2, 4096, 4096), np.float32).astype(np.float16)
    gpukern.empty_cache()
    kept = [gpukern.matmul(a, b, backend="cuda") for _ in range(48)]  # The default cap holds 32.
    seconds = [result.timing.wall_s for result in kept if result.timing]
    del kept
    steady = race({"gpukern": lambda: gpukern.matmul(a, b, backend="cuda")}, 3)
    figures = {
        "results dropped": steady["gpukern"],
        "first call, with empty pools": seconds[0],
        "results kept, under the cap": statistics.median(seconds[1:32]),
        "results kept, past the cap": statistics.median(seconds[32:]),
    }
    report("gpukern alone, NumPy in and out, float16 4096^3", figures)


def enqueueing() -> None:
    host = RANDOM.standard_normal((3, 64, 64), np.float32).astype(np.float16)
    a, b, c = (gpukern.to_device(x, backend="cuda") for x in host)
    ta, tb, tc = (torch.from_numpy(x).cuda() for x in host)
    ca, cb, cc = (cupy.asarray(x) for x in host)
    torch.cuda.synchronize()
    stream = torch.cuda.Stream()
    handle = stream.cuda_stream
    contenders: Contenders = {
        "gpukern, DeviceArrays": lambda: gpukern.matmul(a, b, out=c, stream=handle),
        "gpukern, PyTorch's tensors": lambda: gpukern.matmul(ta, tb, out=tc, stream=handle),
        "gpukern, CuPy's arrays": lambda: gpukern.matmul(ca, cb, out=cc, stream=handle),
        "gpukern, DeviceArrays, waiting (no stream=)": lambda: gpukern.matmul(a, b, out=c),
        "torch.mm": lambda: torch.mm(ta, tb, out=tc),
        "cupy.matmul": lambda: cupy.matmul(ca, cb, out=cc),
    }
    with torch.cuda.stream(stream), cupy.cuda.Stream.from_external(stream):
        report("Host time to enqueue float16 64^3 with out=", race(contenders, 200, rounds=15))
    np.testing.assert_allclose(c.numpy(), tc.cpu().numpy(), atol=0.05)


def start_up() -> None:
    def program(module: str, product: str) -> Callable[[], Any]:
        code = (
            f"import numpy, {module}; a = numpy.ones((64, 64), 'float16')\n"
            f"assert {product}[0, 0] == 64; print(flush=True)"
        )

        def until_first_result() -> float:
            start = time.perf_counter()
            with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as child:
                assert child.stdout and child.stdout.readline()
                return time.perf_counter() - start

        return until_first_result

    programs = {
        "gpukern": program("gpukern", "gpukern.matmul(a, a, backend='cuda').value"),
        "CuPy": program("cupy", "(cupy.asarray(a) @ cupy.asarray(a)).get()"),
    }
    turns = [{name: run() for name, run in programs.items()} for _ in range(3)]
    medians = {name: statistics.median(turn[name] for turn in turns) for name in programs}
    report("From process start to the first result", medians)


def streaming() -> None:
    """Kernels alone, by replaying a graph that rotates through 1 GiB so that the cache is cold."""
    xs = torch.empty(8, 2**24, device="cuda").uniform_(-2, 2)
    ys = torch.empty_like(xs)

    def replay(step: Callable[[torch.Tensor, torch.Tensor], Any]) -> Callable[[], None]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for x, y in [*zip(xs, ys, strict=True)] * 8:
                step(x, y)

        def run() -> None:
            graph.replay()
            torch.cuda.synchronize()

        return run

    def ours(x: torch.Tensor, y: torch.Tensor) -> None:
        gpukern.add_relu_mul(x, 1.0, 2.0, out=y, stream=torch.cuda.current_stream().cuda_stream)

    contenders = {"gpukern": replay(ours), "device-to-device copy": replay(lambda x, y: y.copy_(x))}
    seconds = {name: total / 64 for name, total in race(contenders, 1).items()}
    contenders["gpukern"]()
    assert torch.equal(ys, (xs + 1).relu() * 2)
    report("Kernel alone, add-relu-mul on 2^24 float32", seconds)


if __name__ == "__main__":
    groups = {
        f.__name__: f
        for f in (round_trips, after_numpy, kept_results, enqueueing, streaming, start_up)
    }
    if unknown := set(sys.argv[1:]) - set(groups):
        sys.exit(f"unknown: {', '.join(unknown)}\n{__doc__}")
    device = gpukern.devices("cuda")[0]
    print(f"{device.name}, {device.driver}; PyTorch {torch.__version__}, CuPy {cupy.__version__}")
    for group in sys.argv[1:] or groups:
        groups[group]()
