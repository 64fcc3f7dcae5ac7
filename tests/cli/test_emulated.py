import pytest

from gpukern.bench._suite import BENCHMARKS
from support import command
from support.tools import ROOT, require_emulator

EMULATORS = sorted(path.parent.name for path in ROOT.glob("tests/emulators/*/prepare"))
EMULATORS.remove("described")  # Those cards have planners, and run nothing.


@pytest.mark.parametrize("name", ["check", "bench"])
@pytest.mark.parametrize("backend", EMULATORS)
def test_an_emulator_is_checked_but_never_timed(backend, name, request):
    if backend == "mock":
        request.getfixturevalue("mock").configure("allow_pageable")
    devices = [str(device) for device in require_emulator(backend)]
    ran = command.record(name, "--backend", backend)
    assert (ran.code, ran.rows("fail")) == (0, {})
    assert ran.file["measurements"] == []
    assert "TFLOPS" not in ran.out and "GB/s" not in ran.out
    assert max(map(len, ran.out.splitlines())) <= 80
    expected = set(BENCHMARKS) if name == "bench" else {"matmul", "add-relu-mul", "numerics"}
    for device in devices:
        rows = [row for row in ran.file["checks"] if row["device"] == device]
        assert {row["name"].split()[0] for row in rows if row["status"] == "pass"} >= expected
