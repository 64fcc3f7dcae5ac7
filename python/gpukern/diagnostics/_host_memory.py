"""How much of the host's memory this process may take. A lack of it is no device's fault."""

import re
import resource
from collections.abc import Iterator
from pathlib import Path

from gpukern import _backends
from gpukern._backends import Target
from gpukern._errors import DeviceError, VerificationError
from gpukern.diagnostics._run_file import CheckRow
from gpukern.diagnostics._sensors.sysfs import number_of, text_of

ROOT = Path("/")

SHORTAGE = "the host has too little memory"
ADVICE = "free some, or raise the limit that `ulimit` or the job sets"
# OpenBLAS, which computes the references, ends the process with code 1 if it cannot get a buffer.
LEAST_BYTES = 96 << 20


def _figure(path: Path, key: str) -> int:
    match = re.search(rf"^{key}:?\s+(\d+)", text_of(path), re.MULTILINE)
    return int(match[1]) if match else 0


def _room_under_ulimits() -> Iterator[float]:
    for limit, used in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
        if (most := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
            yield most - 1024 * _figure(ROOT / "proc/self/status", used)


def _room_in_cgroups() -> Iterator[float]:
    """Containers and Slurm's --mem set these. Cached files count as room: the kernel drops them."""
    groups = re.findall(r"^\d+:(|memory):/(.*)$", text_of(ROOT / "proc/self/cgroup"), re.MULTILINE)
    for version_1, name in groups:
        limit, used = ("limit_in_bytes", "total_rss") if version_1 else ("max", "anon")
        for group in (Path(name), *Path(name).parents):
            folder = ROOT / "sys/fs/cgroup" / version_1 / group
            if most := number_of(folder / f"memory.{limit}"):
                yield most - _figure(folder / "memory.stat", used)


def host_room() -> int:
    available = _backends.available_targets("cpu")[0].runtime.free_bytes()
    return max(int(min([available, *_room_under_ulimits(), *_room_in_cgroups()])), 0)


def shares_host_memory(target: Target) -> bool:
    info = target.runtime.info
    return info.unified_memory or info.integrated


def free_bytes(target: Target) -> int:
    free = target.runtime.free_bytes()
    return min(free, host_room()) if shares_host_memory(target) else free


def is_host_shortage(error: BaseException, target: Target) -> bool:
    """Core words a device's own lack of memory as "could not allocate N bytes on cuda:0"."""
    if isinstance(error, DeviceError | VerificationError):
        return False
    if not isinstance(error, MemoryError):  # An import that finds no room, say.
        return host_room() < LEAST_BYTES
    return shares_host_memory(target) or f" on {target.device}" not in str(error)


def shortage_row(name: str, target: Target) -> CheckRow:
    return CheckRow(name, str(target.device), "skip", f"{SHORTAGE}; {ADVICE}")


def is_shortage_row(row: CheckRow) -> bool:
    return row.status == "skip" and row.detail.startswith(SHORTAGE)
