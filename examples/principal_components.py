"""Finds the principal components of a matrix on disk, which need not fit in any memory.

python examples/principal_components.py [MATRIX.npy]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import Progress

import gpukern


def principal_components(x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest variances of x's rows, and a row for each with its direction.

    The mean is taken out afterwards, which costs digits if it is far larger than the spread.
    """
    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("x.T @ x", total=None)
        gram, _ = gpukern.matmul(
            x.T, x, progress=lambda done, total: bar.update(task, completed=done, total=total)
        )
    mean = x.mean(axis=0, dtype=np.float64)
    covariance = (gram - len(x) * np.outer(mean, mean)) / (len(x) - 1)
    variances, directions = np.linalg.eigh(covariance)
    return variances[::-1][:count], directions.T[::-1][:count]


def write_sample(path: Path) -> Path:
    random = np.random.default_rng(0)
    mixing = random.standard_normal((256, 256)) / np.arange(1, 257)[:, None]
    x = np.lib.format.open_memmap(path, "w+", np.float64, (50_000, 256))
    for rows in np.array_split(x, 10):
        rows[...] = random.standard_normal(rows.shape) @ mixing + 3
    x.flush()
    return path


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = sys.argv[1] if len(sys.argv) > 1 else write_sample(Path(folder, "sample.npy"))
        variances, _ = principal_components(np.load(path, mmap_mode="r"), 5)
    print("largest variances:", *(f"{variance:.4g}" for variance in variances))


if __name__ == "__main__":
    main()
