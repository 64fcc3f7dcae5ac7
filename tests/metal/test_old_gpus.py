"""A GPU without 64-bit integers gets 32-bit offsets. There the fake refuses a shader with more."""

import os
import subprocess
import sys

import pytest

from support.metal import in_new_process
from support.tools import ROOT, require_emulator

require_emulator("metal")
MOST_BYTES = (2 << 30) - (1 << 20)


@pytest.mark.parametrize(
    "command",
    [
        # It has no arithmetic on integer arrays, which most tests of DeviceArray include. Narrow
        # products take long to compile, and are left to `check`.
        "pytest -q -p no:cacheprovider tests/conformance --backend metal"
        " --ignore tests/conformance/test_narrow_kernels.py"
        " --ignore tests/conformance/test_quantized.py"
        " --ignore tests/conformance/test_device_array.py -k not(epilogue_of_integers)",
        "gpukern check --backend metal",
    ],
)
def test_every_kernel_is_right(command):
    finished = subprocess.run(
        [sys.executable, "-m", *command.split()],
        cwd=ROOT,
        env={**os.environ, "FAKE_METAL_GPU": "amd"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr


@pytest.mark.parametrize(("span", "copied"), [(MOST_BYTES, False), (5 << 29, True)])
def test_rows_that_are_gigabytes_apart(span, copied):
    code = f"""
        import mmap
        from support.arrays import F32, assert_same, integers, matmul_reference
        from support.metal import counter
        def far_apart(values):
            pages = mmap.mmap(-1, {span}, mmap.MAP_PRIVATE)
            array = np.ndarray((2, 16), F32, pages, strides=({span} - 64, 4))
            array[...] = values
            return array
        a, b = integers((2, 16), F32, 1), integers((2, 16), F32, 2)
        for x, y in [(far_apart(a), far_apart(b).T), (far_apart(a).T, far_apart(b))]:
            before = counter("wrapped_bytes")
            value = gpukern.matmul(x, y, backend="metal").value
            assert_same(value, matmul_reference(np.array(x), np.array(y), F32))
            print(counter("wrapped_bytes") - before < 2 * {span})
    """
    assert in_new_process(code, gpu="amd") == f"{copied}\n" * 2


def test_an_array_past_the_reach_of_32_bits_is_refused():
    code = """
        try:
            gpukern.empty((24_000, 24_000), np.float32, backend="metal")
        except MemoryError as error:
            print(error)
    """
    assert f"can hold {MOST_BYTES}; split the work" in in_new_process(code, gpu="amd")
