"""Lists a device's kernels."""

from dataclasses import dataclass, field
from typing import Any

from gpukern import _selection
from gpukern._dtypes import COMPLEX, DTYPES, STORED, DType, code_of
from gpukern._ops.registry import DECLARATIONS
from gpukern._selection import DeviceLike


@dataclass(frozen=True)
class Kernel:
    name: str
    dtypes: tuple[DType, ...]
    # What tests size their cases by.
    _tile: tuple[int, int, int] = field(default=(1, 1, 1), repr=False)
    _tf32: bool = field(default=False, repr=False)

    @property
    def _tile_bytes(self) -> int:
        return 4 * self._tile[1]


def kernels(
    op: str, *, backend: str | None = None, device: DeviceLike = None, dtype: Any = None
) -> list[Kernel]:
    """The kernels that `kernel=` can name for the operation `op`, such as "matmul".

    A kernel that has failed its self-test is left out.
    """
    if not isinstance(op, str) or op not in DECLARATIONS:
        raise ValueError(f"kernels: op is {op!r}; use one of {', '.join(map(repr, DECLARATIONS))}")
    wanted = None if dtype is None else code_of("kernels", "dtype", dtype, STORED)
    wanted = COMPLEX.get(wanted, wanted) if wanted is not None and op == "matmul" else wanted
    found = []
    for kernel in _selection.find("kernels", backend, device, wanted).kernels(op):
        codes = [code for code in kernel.dtypes if kernel.failure(code) is None]
        if codes and (wanted is None or wanted in codes):
            dtypes = tuple(DTYPES[code] for code in codes)
            found.append(Kernel(kernel.name, dtypes, kernel.tile, kernel.tf32))
    return found
