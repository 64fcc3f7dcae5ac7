"""A benchmark is a list of cases, all planned and checked for mistakes before any runs."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gpukern._backends import Target
from gpukern._dtypes import COMPLEX, DTYPES
from gpukern._errors import DeviceError, VerificationError
from gpukern._verify.data import describe_fault
from gpukern.diagnostics._host_memory import free_bytes, is_host_shortage, shortage_row
from gpukern.diagnostics._run_file import CheckRow, Measurement, Run

Progress = Callable[[float], None]  # takes the share of a case that is done

_ASSUMED_CACHE_BYTES = 64 << 20  # where the driver does not say
_SLOT_ALIGNMENT = 256


class Unsupported(ValueError):
    """The device lacks what a benchmark measures."""


@dataclass
class Findings:
    """A case fills it as it goes, so that an error or Ctrl-C loses nothing."""

    progress: Progress
    measurements: list[Measurement] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    checked: int = 0  # results
    interrupted: bool = False

    def verify(self, check: Callable[[], float | None]) -> float | None:
        """Runs a check on the host, and returns its largest error if it passed."""
        self.checked += 1
        try:
            return check()
        except VerificationError as error:
            self.faults.append(describe_fault(error))
            return None


@dataclass(frozen=True)
class Case:
    benchmark: str
    label: str
    target: Target
    measure: Callable[[Findings], None]
    passed: str = "{checked:,} results were right"

    @property
    def name(self) -> str:
        return f"{self.benchmark} {self.label}"

    def run(self, run: Run, progress: Progress = lambda share: None) -> Exception | None:
        """Adds its verdict and a real device's measurements. Returns the error that ended it."""
        found = Findings(progress)
        ended_by = None
        try:
            self.measure(found)
        except Unsupported as reason:
            run.checks.append(CheckRow(self.name, str(self.target.device), "skip", str(reason)))
            return None
        except (DeviceError, MemoryError) as error:
            if is_host_shortage(error, self.target) and not found.faults:
                run.checks.append(shortage_row(self.name, self.target))
                return error
            ended_by = error
            found.faults.append(describe_fault(error))
        except KeyboardInterrupt:
            if not found.faults and not found.measurements:
                raise
            found.interrupted = True
        device = str(self.target.device)
        if found.faults:
            run.checks.append(CheckRow(self.name, device, "fail", "\n".join(found.faults)))
        else:
            detail = self.passed.format(checked=found.checked)
            run.checks.append(CheckRow(self.name, device, "pass", detail))
        if not self.target.device.emulated:
            run.measurements += [replace(m, verified=not found.faults) for m in found.measurements]
        if found.interrupted:
            raise KeyboardInterrupt
        return ended_by


def require_dtype(target: Target, code: int) -> None:
    if COMPLEX.get(code, code) not in target.dtypes:
        has = ", ".join(DTYPES[each].name for each in sorted(target.dtypes))
        raise TypeError(f"bench: {target.device} has no {DTYPES[code]}; use one of {has}")


def require_kernel(target: Target, kernel: str | None, code: int, names: list[str]) -> None:
    if kernel is not None and kernel not in names:
        raise ValueError(
            f"bench: {target.device} has no {DTYPES[code]} kernel {kernel!r}; "
            f"use one of {', '.join(names)}"
        )


@dataclass(frozen=True)
class Footprint:
    """The bytes of the arrays that one run uses."""

    inputs: tuple[int, ...]
    output: int

    @property
    def bytes(self) -> int:
        return sum(self.inputs) + self.output

    def shortage(self, target: Target) -> str | None:
        """Why one set of the arrays and the reference do not fit, if they do not."""
        info = target.runtime.info
        needed = self.bytes + self.output + (self.bytes if info.unified_memory else 0)
        host_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        for size, room, place in (
            (needed, free_bytes(target), f"free on {target.device}"),
            (max(self.output, *self.inputs), info.max_allocation_bytes, "that one array may have"),
            (self.bytes, host_bytes // 2, "that the host can spare"),
        ):
            if size > room:
                return f"needs {size / 1e9:,.3g} GB, more than the {room / 1e9:,.3g} GB {place}"
        return None

    def rotation(self, target: Target, warm: bool | None) -> tuple[int, str]:
        """How many sets to use in turn, and whether that makes the cache "cold" or "warm"."""
        cache = target.runtime.info.cache_bytes or _ASSUMED_CACHE_BYTES
        if warm:
            return 1, "warm"
        if target.device.emulated:
            return 2, "cold"
        padded = sum(max(size, _SLOT_ALIGNMENT) for size in (*self.inputs, self.output))
        wanted = 2 * cache // padded + 2
        affordable = max(1, free_bytes(target) // 4 // padded)
        copies = min(wanted, affordable)
        return copies, "cold" if copies * padded > 2 * cache else "warm"
