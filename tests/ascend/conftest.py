import pytest

import gpukern
from ascend import emulator as controls
from support.tools import require_emulator


@pytest.fixture
def device():
    return (gpukern.devices("ascend") or require_emulator("ascend"))[0]


@pytest.fixture
def emulator():
    """`ascend.emulator`. The test fails if it breaks a rule of ACL."""
    require_emulator("ascend")
    yield controls
    assert controls.take_violations() == []
