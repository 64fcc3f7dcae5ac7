"""Seeded shapes to fit the planner on, thickest where plans differ most."""

import math
import random
from collections.abc import Iterator

from .library import Family, Shape

Range = tuple[int, int]
ANY, LONG = (8, 16384), (1000, 16384)
FAMILIES = {Family.HALF: 10, Family.SPLIT: 4, Family.TF32: 4, Family.UNALIGNED: 2}  # how often

# How often each kind is drawn, and its ranges of M, N, K and batch.
KINDS: list[tuple[int, tuple[Range, Range, Range, Range]]] = [
    (10, (ANY, ANY, ANY, (1, 1))),
    (10, ((64, 6000), (64, 10000), (200, 16384), (1, 1))),  # about one wave
    (4, ((1, 256), LONG, LONG, (1, 1))),  # skinny
    (2, (LONG, (8, 128), LONG, (1, 1))),  # narrow
    (4, ((500, 16384), LONG, (16, 16384), (1, 1))),  # large
    (2, ((8, 512), (8, 512), (8192, 1 << 18), (1, 1))),  # deep
    (2, ((16, 1024), (16, 1024), (16, 1024), (2, 2048))),  # batches
    (2, ((16384, 1 << 21), (8, 1024), (8, 256), (1, 1))),  # tall
    (2, ((8, 1024), (8, 1024), (8, 128), (100, 10000))),  # large batches of shallow products
]


def draw(generator: random.Random) -> Shape:
    def size(low: int, high: int, multiple: int) -> int:
        value = math.exp(generator.uniform(math.log(low), math.log(high)))
        return multiple * max(1, round(value / multiple))

    weights, kinds = zip(*KINDS, strict=True)
    m, n, k, batch = generator.choices(kinds, weights)[0]
    family = generator.choices(list(FAMILIES), list(FAMILIES.values()))[0]
    a_column_major = generator.random() < 0.08 and family != Family.TF32
    b_column_major = generator.random() < 0.25
    multiple = generator.choice((8, 8, 8, 8, 8, 64, 64, 256))
    if family == Family.UNALIGNED or (family == Family.SPLIT and generator.random() < 0.15):
        multiple = 1
    # Only the dimensions that lie along an operand's lines must be aligned.
    return Shape(
        size(*m, multiple if a_column_major or generator.random() < 0.8 else 1),
        size(*n, 1 if b_column_major and generator.random() < 0.2 else multiple),
        size(*k, multiple),
        size(*batch, 1),
        a_column_major,
        b_column_major,
        family,
    )


def rough_seconds(shape: Shape) -> float:
    m, n, k, batch = shape[:4]
    rate = {Family.SPLIT: 1.2e14, Family.TF32: 3e14}.get(shape.family, 6e14)
    moved = shape.family.element_bytes * (m * k + k * n + m * n)
    return batch * max(2 * m * n * k / rate, moved / 3e12)


def draws(seed: int) -> Iterator[Shape]:
    """Leaves out those that a launch's own cost hides, and those that would take long to time."""
    generator = random.Random(seed)
    while True:
        shape = draw(generator)
        if 5e-8 < rough_seconds(shape) < 2e-3 and min(shape[:3]) > 1:
            yield shape
