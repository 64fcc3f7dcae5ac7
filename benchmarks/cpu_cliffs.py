"""Searches for products on which the CPU backend is far slower than NumPy, by class of shape.

python benchmarks/cpu_cliffs.py                 # needs threadpoolctl
python benchmarks/cpu_cliffs.py deep --seed 1   # one class, with other draws
"""

import argparse
import math
import random
import statistics
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

import gpukern
from cpu import Array, Case, measure
from cpu import random as random_array
from gpukern._core import thread_count

DTYPES = ["float32", "float64"] * 3 + ["complex64", "complex128"]  # those that NumPy's BLAS has
LEAST_TERMS, MOST_TERMS = 2e6, 1e9  # Below these, the cost of a call is what is timed.
MOST_ELEMENTS = 2e7

Shape = tuple[int, int, int, int]  # products, M, N and K


def between(draw: random.Random, least: int, most: int) -> int:
    return round(math.exp(draw.uniform(math.log(least), math.log(most))))


def sides(*ranges: tuple[int, int], turn: bool = False) -> Callable[[random.Random], Shape]:
    """Draws from these ranges until the work suits. With `turn`, M and N may change places."""

    def shape(draw: random.Random) -> Shape:
        while True:
            batch, m, n, k = (between(draw, *ends) for ends in ranges)
            suits = LEAST_TERMS <= batch * m * n * k <= MOST_TERMS
            if suits and batch * (m * k + k * n + m * n) <= MOST_ELEMENTS:
                return (batch, n, m, k) if turn and draw.random() < 0.5 else (batch, m, n, k)

    return shape


ONE, FEW, MANY, MILLIONS = (1, 1), (1, 31), (32, 8192), (50_000, 4_000_000)
CLASSES = {
    "general": sides(ONE, MANY, MANY, MANY),
    "flat": sides(ONE, FEW, MANY, MANY, turn=True),
    "shallow": sides(ONE, MANY, MANY, FEW),
    "tall": sides(ONE, MILLIONS, FEW, FEW, turn=True),
    "deep": sides(ONE, FEW, FEW, MILLIONS),
    "stacks": sides((100, 400_000), *[(1, 64)] * 3),
    "gram": sides(ONE, (2, 2048), (2, 2048), (2, 1_000_000)),
}


def operand(shape: tuple[int, int, int], dtype: str, by_columns: bool) -> Array:
    if by_columns:
        return operand((shape[0], shape[2], shape[1]), dtype, False).swapaxes(-1, -2)
    x = random_array(shape, dtype)
    x = x + 1j * random_array(shape, dtype) if x.dtype.kind == "c" else x
    return x[0] if shape[0] == 1 else x


def draw_case(name: str, draw: random.Random) -> Case:
    batch, m, n, k = CLASSES[name](draw)
    dtype, turned = draw.choice(DTYPES), [draw.random() < 0.4 for _ in "ab"]
    if name == "gram":
        m = n = min(m, n) if max(m, n) ** 2 * k > MOST_TERMS else max(m, n)
        turned[1] = not turned[0]
    a = operand((batch, m, k), dtype, turned[0])
    b = a.T if name == "gram" else operand((batch, k, n), dtype, turned[1])
    notes = "".join(f", {x} by columns" for x, is_so in zip("ab", turned, strict=True) if is_so)
    return Case(
        f"{f'{batch} of ' * (batch > 1)}{m}x{n}x{k} {dtype}{notes}",
        lambda: gpukern.matmul(a, b, backend="cpu").value,
        lambda: np.matmul(a, b),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("classes", nargs="*", metavar="CLASS", help=", ".join(CLASSES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--draws", type=int, default=40, help="for each class")
    parser.add_argument("--shown", type=int, default=3, help="of each class's slowest")
    options = parser.parse_args()
    if unknown := set(options.classes) - set(CLASSES):
        parser.error(f"there is no class {min(unknown)}")
    threadpool_limits(thread_count())
    for name in options.classes or CLASSES:
        draw, found = random.Random(options.seed), []
        for _ in range(options.draws):
            case = draw_case(name, draw)
            ours, theirs = measure(case, rounds=2, seconds=0.03)
            found.append((theirs / ours, case.name))
        print(f"{name}: {statistics.geometric_mean(x for x, _ in found):.2f}x. The slowest:")
        for ratio, label in sorted(found)[: options.shown]:
            print(f"  {ratio:.2f}x  {label}", flush=True)


if __name__ == "__main__":
    main()
