"""The library that plans.cu builds, and the constants in the source that it was built from."""

import ctypes
import re
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

COSTS = Path(__file__).parents[2] / "csrc/cuda/hopper/costs.h"
CONSTANT = re.compile(r"(\w+) =\s+([\d.e+-]+)f")
TRIAL_FIELDS = 10


class Family(IntEnum):
    """In the order of plans.cu's list."""

    HALF, SPLIT, TF32, UNALIGNED = range(4)

    @property
    def element_bytes(self) -> int:
        return 4 if self in (Family.SPLIT, Family.TF32) else 2


class Shape(NamedTuple):
    m: int
    n: int
    k: int
    batch: int = 1
    a_column_major: bool = False
    b_column_major: bool = False
    family: Family = Family.HALF


def read_costs() -> dict[str, float]:
    return {name: float(value) for name, value in CONSTANT.findall(COSTS.read_text())}


def write_costs(costs: dict[str, float]) -> None:
    def rounded(match: re.Match[str]) -> str:
        return f"{match[1]} = {float(f'{costs[match[1]]:.3g}')}f"

    COSTS.write_text(CONSTANT.sub(rounded, COSTS.read_text()))


def pointer(values: object, dtype: type) -> ctypes.c_void_p:
    """It keeps its array alive."""
    return np.ascontiguousarray(values, dtype).ctypes.data_as(ctypes.c_void_p)


class Library:
    """A trial is a tile and a plan, as a row of integers. `card` defaults to this machine's."""

    def __init__(self, path: Path, card: np.ndarray | None = None) -> None:
        self._functions = ctypes.CDLL(str(path.resolve()))
        self._functions.time_trial.restype = ctypes.c_double
        if self._functions.count_costs() != len(read_costs()):
            raise SystemExit(f"{path} was built from other constants than {COSTS}; build it again")
        self.card = np.empty(4) if card is None else card
        self._card = pointer(self.card, np.float64)
        if card is None:
            self._functions.describe_card(self._card)

    def trials(self, shape: Shape) -> np.ndarray:
        arguments = self._card, pointer(shape, np.int64)
        count = self._functions.list_trials(*arguments, None, 0)
        trials = np.empty((count, TRIAL_FIELDS), np.int32)
        self._functions.list_trials(*arguments, pointer(trials, np.int32), count)
        return trials

    def estimate(self, costs: np.ndarray, shapes: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """Seconds for each trial, on the shape beside it."""
        seconds = np.empty(len(trials))
        inputs = pointer(costs, np.float32), pointer(shapes, np.int64), pointer(trials, np.int32)
        self._functions.estimate(self._card, *inputs, len(trials), pointer(seconds, np.float64))
        return seconds

    def time(self, shape: Shape, trial: np.ndarray, buffers: list[int], stream: int) -> float:
        inputs = pointer(shape, np.int64), pointer(trial, np.int32), pointer(buffers, np.int64)
        return float(self._functions.time_trial(self._card, *inputs, ctypes.c_void_p(stream)))
