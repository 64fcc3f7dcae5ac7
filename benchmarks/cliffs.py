"""Searches for products on which we are far slower than PyTorch, and prints each class's worst.

python benchmarks/cliffs.py                   # needs an NVIDIA card and PyTorch
python benchmarks/cliffs.py stacks --seed 1   # one class, with other draws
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

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
WORST_SHOWN = 3

Spoil = Callable[[torch.Tensor], torch.Tensor]  # changes the values of a float32 operand


class Shape(NamedTuple):
    batch: int
    m: int
    n: int
    k: int
    spoil: Spoil | None = None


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


def with_values(spoil: Spoil) -> Callable[[random.Random], Shape]:
    return lambda draw: Shape(1, *(8 * between(draw, 128, 512) for _ in range(3)), spoil)


def sprinkled(draw: random.Random) -> Shape:
    """From one element in a million to one in ten is NaN, or infinite with either sign."""
    share, value = 1 / between(draw, 10, 10**6), draw.choice([math.nan, math.inf])
    return with_values(lambda x: torch.where(torch.rand_like(x) < share, x * value, x))(draw)


CLASSES = {
    **{draw.__name__: draw for draw in (stacks, tall, deep, shallow)},
    "tiny": with_values(lambda x: x * 1e-30),
    "huge": with_values(lambda x: x * 1e30),
    "tails": with_values(lambda x: (20 * x).softmax(-1)),
    "special": sprinkled,
}


def speed_up(shape: Shape, dtype: torch.dtype, transposed: bool) -> tuple[float, str]:
    """PyTorch's time over ours, as replayed graphs; and the name of our kernel."""
    batch, m, n, k, spoil = shape
    a, b, c = (
        torch.randn(batch, *sides, dtype=dtype, device="cuda").squeeze(0)
        for sides in ((m, k), (n, k) if transposed else (k, n), (m, n))
    )
    if spoil:
        a, b = (spoil(a), b) if m % 16 else (a, spoil(b))
    b = b.mT if transposed else b

    def ours(_: int) -> str:
        return gpukern.matmul(a, b, out=c, stream=torch.cuda.current_stream().cuda_stream).kernel

    kernel, exact = ours(0), a.double() @ b.double()
    found, exact = (x.nan_to_num(1, 2, 3) for x in (c.double(), exact))
    if not (found - exact).norm() <= torch.finfo(dtype).eps * (2 + k**0.5 / 8) * exact.norm():
        raise SystemExit(f"{shape} in {dtype} is wrong, with kernel {kernel}")
    samples = Timer().compare([ours, lambda _: torch.matmul(a, b, out=c)], "graph", 4, 0.01)
    return statistics.median(samples[1]) / statistics.median(samples[0]), kernel


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("classes", nargs="*", metavar="CLASS", help=", ".join(CLASSES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=40, help="for each class")
    options = parser.parse_args()
    if unknown := set(options.classes) - set(CLASSES):
        parser.error(f"there is no class {min(unknown)}")
    torch.manual_seed(options.seed)
    torch.cuda.set_stream(torch.cuda.Stream())  # The default stream cannot be captured.
    for name in options.classes or CLASSES:
        draw, found = random.Random(options.seed), []
        for index in range(options.draws):
            shape, transposed = CLASSES[name](draw), draw.random() < 0.3
            dtype = torch.float32 if shape.spoil else DTYPES[index % len(DTYPES)]
            ratio, kernel = speed_up(shape, dtype, transposed)
            found.append((ratio, f"{shape[:4]} {dtype}{', b transposed' * transposed}: {kernel}"))
        print(f"{name}: {statistics.geometric_mean(x for x, _ in found):.2f}x. The slowest:")
        for ratio, case in sorted(found)[:WORST_SHOWN]:
            print(f"  {ratio:.2f}x  {case}")


if __name__ == "__main__":
    main()
