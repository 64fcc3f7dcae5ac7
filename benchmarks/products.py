"""Narrow, float64, complex, symmetric and reproducible products, each beside its peer.

    python benchmarks/products.py [GROUP ...] [--kernels]

Each figure is the peer's median time over ours, in turns on one stream and from a cold cache.
`--kernels` also times every kernel that takes a case, which shows where the planner chooses badly.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import torch
from cublas_parts.timing import Launch, Timer

import gpukern

FP8 = torch.float8_e4m3fn
WEIGHTS = [(8192, 8192), (14336, 4096), (4096, 14336)]  # N and K


class Case(NamedTuple):
    label: str
    ours: Callable[..., Any]  # takes the index of a set of buffers, and matmul's keywords
    peer: Launch
    dtype: Any  # by which our kernels are listed
    copies: int = 1


def random(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    if dtype == torch.int8:
        return torch.randint(-128, 128, shape, dtype=dtype, device="cuda")
    return torch.randn(shape, dtype=torch.float32 if dtype == FP8 else dtype, device="cuda").to(
        dtype
    )


def copies_for(bytes_moved: int) -> int:
    """Enough that no launch finds its operands in the cache."""
    return min(-(-120_000_000 // bytes_moved), 12)


def product(
    lefts: list[Any], rights: list[Any], out: torch.Tensor, **fixed: Any
) -> Callable[..., Any]:
    stream = torch.cuda.current_stream().cuda_stream
    return lambda i, **options: gpukern.matmul(
        lefts[i % len(lefts)], rights[i % len(rights)], out=out, stream=stream, **fixed, **options
    )


def eight_bit(
    shape: tuple[int, int, int], dtype: torch.dtype, layout: str = "CF", by_line: bool = False
) -> Case:
    m, n, k = shape
    copies = copies_for((m + n) * k)
    a, b = (
        [random((m, k), dtype) for _ in range(copies)],
        [random((n, k), dtype).T for _ in range(copies)],
    )
    lefts: list[Any] = [x if layout[0] == "C" else x.T.contiguous().T for x in a]
    rights: list[Any] = [x if layout[1] == "F" else x.contiguous() for x in b]
    out = torch.empty((m, n), dtype=torch.bfloat16 if dtype == FP8 else torch.int32, device="cuda")
    label = "x".join(map(str, shape)) + ("" if layout == "CF" else f" {layout}")
    theirs = torch.empty_like(out)
    if dtype == torch.int8:
        return Case(
            label,
            product(lefts, rights, out),
            lambda i: torch._int_mm(a[i % copies], b[i % copies], out=theirs),
            np.int8,
            copies,
        )
    rows, cols = (
        torch.rand(size if by_line else (1, 1), device="cuda") for size in [(m, 1), (1, n)]
    )
    lefts = [gpukern.Quantized(x, rows, (1 if by_line else None, None)) for x in lefts]
    rights = [gpukern.Quantized(x, cols, (None, 1 if by_line else None)) for x in rights]

    def peer(i: int) -> None:
        torch._scaled_mm(a[i % copies], b[i % copies], rows, cols, out_dtype=out.dtype, out=theirs)

    return Case(label, product(lefts, rights, out), peer, ml_dtypes.float8_e4m3fn, copies)


def seeded_shapes(count: int) -> list[tuple[int, int, int]]:
    """Sides from 32 to 8192, in the multiples of 16 that the peers need."""
    sides = (
        np.exp(np.random.default_rng(0).uniform(np.log(32), np.log(8192), (count, 3))) // 16 * 16
    )
    return [(int(m), int(n), int(k)) for m, n, k in sides]


def weights(rows: list[int], dtype: Any, block: tuple[int | None, int]) -> Iterator[Case]:
    for n, k in WEIGHTS:
        wide = [random((n, k), torch.float16).T for _ in range(6)]
        narrow = [gpukern.quantize(w, dtype, block=block) for w in wide]
        for m in rows:
            x, out = random((m, k), torch.float16), random((m, n), torch.float16)
            yield Case(
                f"{m}x{n}x{k}",
                product([x], narrow, out),
                lambda i, x=x, out=out, wide=wide: torch.mm(x, wide[i % 6], out=out),
                dtype,
                6,
            )  # type: ignore[misc]


def plain(side: int, dtype: torch.dtype, graded: bool = False) -> Case:
    a, b, out = (random((side, side), dtype) for _ in range(3))
    if graded:
        a *= torch.logspace(-20, 20, side, dtype=dtype, device="cuda")
    listed = str(dtype).removeprefix("torch.")
    return Case(f"{side}^3", product([a], [b], out), lambda _: torch.mm(a, b, out=out), listed)


def against_our_own(shape: tuple[int, int, int], dtype: torch.dtype, gram: bool) -> Case:
    m, n, k = shape
    a, out = random((m, k), dtype), random((m, n), dtype)
    b = a.clone().T if gram else random((k, n), dtype)
    ours = product([a], [a.T], out) if gram else product([a], [b], out, reproducible=True)
    listed = str(dtype).removeprefix("torch.")
    return Case(f"{m}x{n}x{k} {listed}", ours, product([a], [b], out), listed)


FLOATS = (torch.float16, torch.float32, torch.float64)
CUBES = [(4096,) * 3, (8192,) * 3]
GROUPS: dict[str, Callable[[], Iterator[Case]]] = {
    "int8": lambda: (eight_bit(shape, torch.int8) for shape in CUBES),
    "int8-layouts": lambda: (
        eight_bit(s, torch.int8, x) for s in CUBES for x in ("CC", "FF", "FC")
    ),
    "float8": lambda: (eight_bit(shape, FP8) for shape in CUBES),
    "float8-by-line": lambda: (eight_bit(shape, FP8, by_line=True) for shape in CUBES),
    "int8-shapes": lambda: (eight_bit(shape, torch.int8) for shape in seeded_shapes(100)),
    "float8-shapes": lambda: (eight_bit(shape, FP8) for shape in seeded_shapes(100)),
    "int8-weights": lambda: weights([1, 4, 8, 16], np.int8, (None, 1)),
    "int4-weights": lambda: weights([1, 4, 8, 16], ml_dtypes.int4, (128, 1)),
    "int8-weights-4096": lambda: weights([4096], np.int8, (None, 1)),
    "int4-weights-4096": lambda: weights([4096], ml_dtypes.int4, (128, 1)),
    "int4-weights-between": lambda: weights([32, 64, 256], ml_dtypes.int4, (128, 1)),
    "float64": lambda: (plain(side, torch.float64) for side in (4096, 8192, 12288)),
    "float64-ruled-out": lambda: (plain(side, torch.float64, True) for side in (8192, 12288)),
    "complex64": lambda: (plain(side, torch.complex64) for side in (4096,)),
    "complex128": lambda: (plain(side, torch.complex128) for side in (4096,)),
    "gram": lambda: (
        against_our_own(s, t, True) for s in [(8192,) * 3, (2048, 2048, 65536)] for t in FLOATS
    ),
    "reproducible": lambda: (against_our_own(s, t, False) for s in CUBES for t in FLOATS),
    "reproducible-shapes": lambda: (
        against_our_own(s, FLOATS[i % 3], False) for i, s in enumerate(seeded_shapes(60))
    ),
}


def other_kernels(timer: Timer, case: Case, launches: int) -> dict[str, float]:
    times = {}
    for kernel in gpukern.kernels("matmul", backend="cuda", dtype=case.dtype):
        if kernel.name.startswith(("fma", "thin", "matvec")):
            continue
        try:
            case.ours(0, kernel=kernel.name)
        except ValueError:
            continue
        (samples,) = timer.compare([partial(case.ours, kernel=kernel.name)], "stream", launches, 0)
        times[kernel.name] = statistics.median(samples)
    return times


def run_group(timer: Timer, name: str, every_kernel: bool) -> None:
    ratios = []
    for case in GROUPS[name]():
        kernel = case.ours(0).kernel
        case.peer(0)
        torch.cuda.synchronize()
        start = time.perf_counter()
        case.peer(0)
        torch.cuda.synchronize()
        launches = max(min(int(2e-3 / (time.perf_counter() - start)), 24), 1)
        seconds = 0.02 if name.endswith("shapes") else 0.1
        ours, peer = map(
            statistics.median, timer.compare([case.ours, case.peer], "stream", launches, seconds)
        )
        ratios.append(peer / ours)
        line = f"  {case.label:28} {ours:9.1f} us {peer:9.1f} us {peer / ours:5.2f}x  {kernel}"
        if every_kernel:
            times = other_kernels(timer, case, launches)
            line += " | " + " ".join(
                f"{k}={times[k]:.1f}" for k in sorted(times, key=times.__getitem__)
            )
        print(line)
    print(f"{name}: {statistics.geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x")


def larger_than_the_card(side: int = 26_000) -> None:
    """Host arrays of float32, with the card empty and then with only 2 GiB of it free."""
    a, b = (random((side, side), torch.float32).cpu().numpy() for _ in range(2))
    torch.cuda.empty_cache()

    def seconds() -> float:
        return min(gpukern.matmul(a, b, backend="cuda").timing.wall_s for _ in range(3))  # type: ignore[union-attr]

    empty = seconds()
    gpukern.empty_cache()
    ballast = torch.empty(
        torch.cuda.mem_get_info()[0] - (2 << 30), dtype=torch.uint8, device="cuda"
    )
    full = seconds()
    del ballast
    print(f"larger-than-the-card: {empty / full:.2f}x ({full:.2f} s, and {empty:.2f} s with room)")


def on_the_cpu(name: str) -> None:
    for side in (1024, 2048, 4096):
        a, b = (torch.randint(-128, 128, (side, side), dtype=torch.int8) for _ in range(2))
        peer, out = torch._int_mm, torch.zeros((side, side), dtype=torch.int32)
        if name == "bfloat16-cpu":
            peer, (a, b, out) = torch.mm, torch.randn(3, side, side, dtype=torch.bfloat16)
        calls = [
            partial(gpukern.matmul, a, b.T, out=out, backend="cpu"),
            partial(peer, a, b.T, out=out),
        ]
        times: list[list[float]] = [[], []]
        for _ in range(3):
            for call, samples in zip(calls, times, strict=True):
                time.sleep(0.05)  # The other's threads stop spinning.
                for _ in range(5):
                    start = time.perf_counter()
                    call()
                    samples.append(time.perf_counter() - start)
        ours, theirs = map(statistics.median, times)
        print(f"{name} {side}^3: {theirs / ours:.2f}x ({2 * side**3 / ours / 1e12:.2f} TOPS)")


def main() -> None:
    others = {name: partial(on_the_cpu, name) for name in ("int8-cpu", "bfloat16-cpu")}
    others["larger-than-the-card"] = partial(larger_than_the_card)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join([*GROUPS, *others]))
    parser.add_argument("--kernels", action="store_true")
    options = parser.parse_args()
    with torch.cuda.stream(torch.cuda.Stream()):
        timer = Timer()
        for name in options.groups or [*GROUPS, *others]:
            others[name]() if name in others else run_group(timer, name, options.kernels)  # type: ignore[operator]


if __name__ == "__main__":
    main()
