"""Searches for products on which we are far slower than PyTorch, and prints each class's worst.

python benchmarks/cliffs.py                   # needs an NVIDIA card and PyTorch
python benchmarks/cliffs.py stacks --seed 1   # one class, with other draws
python benchmarks/cliffs.py general --dtype float64 --draws 200 --shown 200
"""

import argparse
import math
import random
import statistics
from collections.abc import Callable
from typing import NamedTuple

import torch
from cublas_parts.timing import Timer

import gpukern

DTYPES = ["float16", "bfloat16", "float32", "float64"]
MOST_TERMS, MOST_ELEMENTS = 1e10, 3e8  # of a shape in general, so that it is quick to time

Spoil = Callable[[torch.Tensor], torch.Tensor]  # changes the values of a float32 operand


class Shape(NamedTuple):
    batch: int
    m: int
    n: int
    k: int
    spoil: Spoil | None = None
    a_transposed: bool = False
    margin: int = 0  # a and b are slices, which leave out this many elements before each line
    shared_b: bool = False  # by the whole batch
    launches: int = 4  # of a sample. Quick products need more, to outweigh the replay's own cost.


def between(draw: random.Random, least: int, most: int) -> int:
    return round(math.exp(draw.uniform(math.log(least), math.log(most))))


def stacks(draw: random.Random) -> Shape:
    side = draw.randint(2, 16)
    m, n, k = (side if draw.random() < 0.7 else draw.randint(2, 16) for _ in range(3))
    return Shape(between(draw, 100_000, 400_000), m, n, k)


def tall(draw: random.Random) -> Shape:
    m, n = draw.sample([between(draw, 1_000_000, 3_000_000), between(draw, 2, 31)], 2)
    return Shape(1, m, n, between(draw, 2, 31))


def deep(draw: random.Random) -> Shape:
    return Shape(1, between(draw, 2, 31), between(draw, 2, 31), between(draw, 10**6, 3 * 10**6))


def shallow(draw: random.Random) -> Shape:
    return Shape(1, between(draw, 256, 8192), between(draw, 256, 8192), between(draw, 2, 79))


def in_general(batches: tuple[int, int], longest: int) -> Callable[[random.Random], Shape]:
    """Any sides and layouts. Half of the shapes have sides that are multiples of 8."""

    def shape(draw: random.Random) -> Shape:
        unit = draw.choice([1, 8])
        while True:
            batch = between(draw, *batches)
            m, n, k = (unit * between(draw, 8 // unit, longest // unit) for _ in range(3))
            if batch * m * n * k <= MOST_TERMS and batch * (m * k + k * n + m * n) <= MOST_ELEMENTS:
                break
        a_transposed, shared_b = draw.random() < 0.3, batch > 1 and draw.random() < 0.3
        margin = draw.choice([0, 0, 0, 1, 8])
        return Shape(batch, m, n, k, None, a_transposed, margin, shared_b, launches=20)

    return shape


def with_values(spoil: Spoil) -> Callable[[random.Random], Shape]:
    return lambda draw: Shape(1, *(8 * between(draw, 128, 512) for _ in range(3)), spoil)


def sprinkled(draw: random.Random) -> Shape:
    """From one element in a million to one in ten is NaN, or infinite with either sign."""
    share, value = 1 / between(draw, 10, 10**6), draw.choice([math.nan, math.inf])
    return with_values(lambda x: torch.where(torch.rand_like(x) < share, x * value, x))(draw)


CLASSES = {
    **{draw.__name__: draw for draw in (stacks, tall, deep, shallow)},
    "general": in_general((1, 1), 16384),
    "batches": in_general((2, 10_000), 1024),
    "tiny": with_values(lambda x: x * 1e-30),
    "huge": with_values(lambda x: x * 1e30),
    "tails": with_values(lambda x: (20 * x).softmax(-1)),
    "special": sprinkled,
}


def matrices(sides: tuple[int, int, int], dtype: torch.dtype, margin: int = 0) -> torch.Tensor:
    batch, rows, cols = sides
    whole = torch.randn(batch, rows, margin + cols, dtype=dtype, device="cuda")
    return whole[..., margin:].squeeze(0)


def describe(shape: Shape, dtype: str, b_transposed: bool) -> str:
    notes = {
        "a transposed": shape.a_transposed,
        "b transposed": b_transposed,
        f"sliced from {shape.margin}": shape.margin > 0,
        "b shared": shape.shared_b,
    }
    return ", ".join([f"{shape[:4]} {dtype}", *(note for note, holds in notes.items() if holds)])


def speed_up(shape: Shape, dtype: torch.dtype, b_transposed: bool) -> tuple[float, str]:
    """PyTorch's time over ours, as replayed graphs; and the name of our kernel."""
    batch, m, n, k, spoil, a_transposed, margin, shared_b, launches = shape
    a = matrices((batch, k, m) if a_transposed else (batch, m, k), dtype, margin)
    b = matrices((1 if shared_b else batch, *((n, k) if b_transposed else (k, n))), dtype, margin)
    c = matrices((batch, m, n), dtype)
    if spoil:
        a, b = (spoil(a), b) if m % 16 else (a, spoil(b))
    a, b = a.mT if a_transposed else a, b.mT if b_transposed else b

    def ours(_: int) -> str:
        return gpukern.matmul(a, b, out=c, stream=torch.cuda.current_stream().cuda_stream).kernel

    kernel, exact = ours(0), a.double() @ b.double()
    found, exact = (x.nan_to_num(1, 2, 3) for x in (c.double(), exact))
    roundings = 2 + k**0.5 / (4 if dtype == torch.float64 else 8)  # where `exact` errs as much
    if not (found - exact).norm() <= torch.finfo(dtype).eps * roundings * exact.norm():
        raise SystemExit(f"{shape} in {dtype} is wrong, with kernel {kernel}")
    samples = Timer().compare([ours, lambda _: torch.matmul(a, b, out=c)], "graph", launches, 0.01)
    return statistics.median(samples[1]) / statistics.median(samples[0]), kernel


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("classes", nargs="*", metavar="CLASS", help=", ".join(CLASSES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=40, help="for each class")
    parser.add_argument("--shown", type=int, default=3, help="of each class's slowest")
    parser.add_argument("--dtype", choices=DTYPES, help="only this one, in the classes of shapes")
    options = parser.parse_args()
    if unknown := set(options.classes) - set(CLASSES):
        parser.error(f"there is no class {min(unknown)}")
    torch.manual_seed(options.seed)
    torch.cuda.set_stream(torch.cuda.Stream())  # The default stream cannot be captured.
    for name in options.classes or CLASSES:
        draw, found = random.Random(options.seed), []
        for index in range(options.draws):
            shape, b_transposed = CLASSES[name](draw), draw.random() < 0.3
            dtype = "float32" if shape.spoil else options.dtype or DTYPES[index % len(DTYPES)]
            ratio, kernel = speed_up(shape, getattr(torch, dtype), b_transposed)
            found.append((ratio, f"{describe(shape, dtype, b_transposed)}: {kernel}"))
        print(f"{name}: {statistics.geometric_mean(x for x, _ in found):.2f}x. The slowest:")
        for ratio, case in sorted(found)[: options.shown]:
            print(f"  {ratio:.2f}x  {case}")


if __name__ == "__main__":
    main()
