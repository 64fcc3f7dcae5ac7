"""Times and checks the likely plans of each shape."""

import math
import time
from collections.abc import Iterable

import numpy as np
import torch

from .library import Family, Library, Shape, read_costs
from .shapes import rough_seconds
from .timings import Timings

MOST_TRIALS, LEAST_LIKELY = 110, 1.45  # for a shape; times the best estimate
GRAPH_SECONDS = 200e-6
SLOW_SECONDS = 100e-6  # longer products get fewer trials


class Operands:
    """Sets of a, b and c for launches to rotate over, of which the first is checked."""

    def __init__(self, shape: Shape, memory: torch.Tensor, workspace: torch.Tensor) -> None:
        m, n, k, batch = shape[:4]
        starts = np.cumsum([0] + [-(-batch * size // 256) * 256 for size in (m * k, k * n, m * n)])
        launches = int(np.clip(GRAPH_SECONDS / (3e-6 + rough_seconds(shape)), 2, 48))
        memory = memory.view(torch.float16 if shape.family.element_bytes == 2 else torch.float32)
        sets = min(launches, len(memory) // starts[3])
        memory[: sets * starts[3]].normal_()

        def matrix(start: int, rows: int, columns: int, column_major: bool) -> torch.Tensor:
            flat = memory[start : start + batch * rows * columns]
            return flat.view(-1, columns, rows).mT if column_major else flat.view(-1, rows, columns)

        a = matrix(starts[0], m, k, shape.a_column_major)
        b = matrix(starts[1], k, n, shape.b_column_major)
        self.c = matrix(starts[2], m, n, False)
        self.expected = a.float() @ b.float()
        self.allowance = (2e-4 if shape.family == Family.SPLIT else 0.02) * math.sqrt(k)
        addresses = [x.data_ptr() for x in (a, b, self.c, workspace)]
        self.buffers = [*addresses, memory.itemsize * starts[3], sets, launches]

    def hold_the_product(self) -> bool:
        right = bool(torch.dist(self.c.float(), self.expected, math.inf) < self.allowance)
        self.c.fill_(math.nan)
        return right


def likely_trials(library: Library, shape: Shape) -> np.ndarray:
    trials = library.trials(shape)
    costs = np.array(list(read_costs().values()))
    estimates = library.estimate(costs, np.tile(shape, (len(trials), 1)), trials)
    likely = np.argsort(estimates)[
        : int(MOST_TRIALS * min(SLOW_SECONDS / estimates.min(), 1) ** 0.5)
    ]
    return trials[np.sort(likely[estimates[likely] < LEAST_LIKELY * estimates.min()])]


def sweep(library: Library, shapes: Iterable[Shape], seconds: float) -> Timings:
    stream = torch.cuda.Stream()
    torch.cuda.set_stream(stream)
    memory = torch.empty(16 << 30, dtype=torch.uint8, device="cuda")
    workspace = torch.empty(16 << 30, dtype=torch.uint8, device="cuda")
    end = time.monotonic() + seconds
    done, rows = [], []
    for shape in shapes:
        if time.monotonic() > end:
            break
        operands = Operands(shape, memory, workspace)
        for trial in likely_trials(library, shape):
            taken = library.time(shape, trial, operands.buffers, stream.cuda_stream)
            if not operands.hold_the_product():
                raise SystemExit(f"WRONG: {shape}, with trial {trial}")
            rows.append((len(done), trial, round(taken, 8)))
        done.append(shape)
    indices, trials, times = map(np.array, zip(*rows, strict=True))
    return Timings(library.card, np.array(done), indices, trials, times)
