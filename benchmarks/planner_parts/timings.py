"""Measured trials, and their file."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Timings:
    card: np.ndarray
    shapes: np.ndarray
    shape_of_trial: np.ndarray  # ascending
    trials: np.ndarray
    seconds: np.ndarray

    def save(self, path: Path) -> None:
        """Narrow types, a column at a time, compress to under half."""
        trials, seconds = np.asfortranarray(self.trials, np.int16), self.seconds.astype(np.float32)
        np.savez_compressed(path, **asdict(self) | {"trials": trials, "seconds": seconds})

    @classmethod
    def load(cls, path: Path) -> "Timings":
        with np.load(path) as arrays:
            trials = np.ascontiguousarray(arrays["trials"], np.int32)
            return cls(**dict(arrays) | {"trials": trials})

    def only(self, kept_shapes: np.ndarray) -> "Timings":
        kept = kept_shapes[self.shape_of_trial]
        indices = (np.cumsum(kept_shapes) - 1)[self.shape_of_trial[kept]]
        shapes = self.shapes[kept_shapes]
        return Timings(self.card, shapes, indices, self.trials[kept], self.seconds[kept])

    def least(self, values: np.ndarray) -> np.ndarray:
        """For each shape, the index of the trial with the least value."""
        starts = np.searchsorted(self.shape_of_trial, np.arange(len(self.shapes)))
        return np.lexsort((values, self.shape_of_trial))[starts]

    def over_least(self, values: np.ndarray) -> np.ndarray:
        return values / values[self.least(values)][self.shape_of_trial]
