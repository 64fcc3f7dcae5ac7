"""Every flag, barrier and reset of a mode is needed: the checker objects when one is left out.

The same checker watches every other test on the emulator, where a finding fails the call.
"""

import functools
import re
from collections import defaultdict

import numpy as np
import pytest

import gpukern
from ascend.emulator import DEVICE
from gpukern import _core
from gpukern._backends import targets
from gpukern.diagnostics._matrix_unit import known_product
from support.arrays import BF16, E4M3, F16, F32, I4, I8, integers
from support.quantized import exact_operand
from support.tools import ROOT


def product(m, n, k, kernel, **epilogue):
    a, b = integers((m, k), F16), integers((k, n), F16)
    return lambda: gpukern.matmul(a, b, device=DEVICE, kernel=kernel, **epilogue)


def paired(m, n, k, types, depth=None, residual=False):
    a, _ = exact_operand((m, k), types[0], (1, depth))
    b, _ = exact_operand((k, n), types[1], (depth, 1))
    addend = integers((m, n), F16) if residual else None

    weights = functools.cache(lambda: gpukern.to_device(b, device=DEVICE))
    kernel = "paired_int8" if types == (I8, I8) else "paired_widening"
    return lambda: gpukern.matmul(a, weights(), residual=addend, kernel=kernel)


def stream(kernel, dtype, tile_bytes):
    x = integers(21 * tile_bytes // dtype.itemsize, dtype)  # six turns on the first core
    return lambda: gpukern.add_relu_mul(x, 1, 2, device=DEVICE, kernel=kernel)


def copy(dtype):
    """A device operand with gaps is repacked, and widened if it is narrower than the other."""

    def work():
        spaced = gpukern.to_device(integers(5 * 2000, dtype), device=DEVICE)
        a = spaced._view((1, 5000), (0, 2 * dtype.itemsize), 0)
        gpukern.matmul(a, integers((5000, 1), F32), device=DEVICE)

    return work


def mismatches():
    x, counter = (gpukern.to_device(np.zeros(n, F32), device=DEVICE) for n in (9 * 4096, 1))
    _core.count_mismatches(x._array, x._array, counter._array)


def peak(index):
    def work():
        (target,) = targets("test", "ascend")
        _core.Workload(
            target.runtime, _core.peak_kernels(target.runtime)[index].loop(2), (), (), None, 1
        )

    return work


def probe():
    (target,) = targets("test", "ascend")
    known_product(target, _core.matrix_probes(target.runtime)[0])


def steps():
    x = integers(300, F32)
    gpukern.elementwise(np.maximum)(x, -x, device=DEVICE)


# Each crosses every ring of its kernel often enough for a slot to be used again.
WORK = {
    "matmul": product(1, 130, 520, "cube_64x64"),
    "epilogue": product(150, 2, 2, "cube_64x64", bias=np.ones(2), activation="relu"),
    "fused": product(1, 130 * 8, 65, "cube_128x128", bias=np.ones(130 * 8), activation="relu"),
    "hf32": lambda: gpukern.matmul(
        *[integers((2, 2), F32)] * 2, device=DEVICE, precision="tf32", kernel="cube_hf32_128x256"
    ),
    "transpose": lambda: gpukern.matmul(
        *(gpukern.to_device(integers(shape, I8), device=DEVICE) for shape in [(1, 2), (2, 1300)]),
        out_dtype=np.int32,
    ),
    "split_k": product(2, 2, 2048, "cube_64x64", bias=1, scale=2),
    "paired_int8": paired(513, 2, 2, (I8, I8)),
    "paired_int4": paired(66, 2, 1100, (F16, I4), depth=128, residual=True),
    "paired_bfloat16": paired(1, 2, 2, (BF16, I8)),
    "paired_float8": paired(1, 2, 300, (E4M3, E4M3), depth=128),
    "basic": stream("basic", F16, 8 << 10),
    "double_buffer": stream("double_buffer", F16, 8 << 10),
    "large_tile": stream("large_tile", F32, 32 << 10),
    "copy": copy(F32),
    "widening_copy": copy(F16),
    "mismatches": mismatches,
    "cube_peak": peak(0),
    "vector_peak": peak(-1),
    "probe": probe,
    "steps": steps,
}


@pytest.fixture
def outcomes(emulator):
    """For each kind of work, the checker's finding with each of its pieces left out."""
    findings = {}
    for name, work in WORK.items():
        work()  # The self-test comes first.
        intact = emulator.experiment(work)
        assert intact.finding == "", name
        findings[name] = {p: emulator.experiment(work, p).finding for p in sorted(intact.pieces)}
    return findings


def test_leaving_out_any_flag_or_barrier_is_caught(outcomes):
    by_piece = defaultdict(list)
    for name, findings in outcomes.items():
        for piece, finding in findings.items():
            by_piece[piece].append(finding)
            # A ring's sets and waits are shared lines, so each kernel must miss its own.
            assert finding or not piece.startswith(("set", "wait")), (name, piece)
    # A barrier after a small multiply, say, is needed only by the work that has one.
    unneeded = [piece for piece, findings in by_piece.items() if not any(findings)]
    # Every kernel ends in a barrier, though the interpreter's last store has already had one.
    assert [piece.partition(":")[0] for piece in unneeded] == ["barrier ALL operations.cpp"]

    # With set and wait both gone the flags still balance, so only the accesses can show it.
    for piece, findings in by_piece.items():
        if piece.startswith(("flag", "unit flag", "barrier V", "barrier M")):
            assert any(finding.startswith("hazard") for finding in findings), piece
    kinds = {finding.split(":")[0] for findings in by_piece.values() for finding in findings}
    assert kinds >= {"hazard", "endless wait", "set twice", "left set", "unfinished"}
    resets = {piece.split()[1] for piece in by_piece if piece.startswith("reset")}
    assert resets == {"atomics", "boundary", "control", "counting", "flags", "mask", "padding"}

    print(f"\n{len(by_piece)} pieces were left out, and each was missed")
    tried = {piece.split()[-1] for piece in by_piece}
    for path in (ROOT / "csrc/ascend/kernels").glob("*.h"):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            # A macro's barrier counts where it is used.
            if re.search(r"\b(set_flag\(|wait_flag|ffts_cross|pipe_barrier\(PIPE_[MV]).*;", line):
                assert f"{path.name}:{number}" in tried


@pytest.mark.parametrize(("buffer", "alignment"), list(enumerate([32, 32, 512, 512, 1024])))
def test_a_misaligned_tile_is_caught(emulator, buffer, alignment):
    def touch(address):
        return emulator.experiment(lambda: emulator.library().emulator_touch(buffer, address))

    assert touch(alignment).finding == ""
    assert touch(alignment // 2).finding.startswith("misaligned")
