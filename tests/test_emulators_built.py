"""The conformance suite runs on whatever was built, so an absent emulator must show as a skip."""

import pytest

import gpukern
from support import mock
from support.tools import ROOT, require_emulator

EMULATORS = sorted(path.parent.name for path in ROOT.glob("tests/emulators/*/prepare"))
EMULATORS.remove("described")  # They run nothing, and their own tests skip without them.


@pytest.mark.parametrize("backend", EMULATORS)
def test_the_emulator_offers_kernels(backend):

    if backend == "mock" and not mock.register():
        pytest.skip("needs the mock emulator: scripts/test builds it")
    for device in require_emulator(backend):
        assert gpukern.kernels("matmul", device=device)
