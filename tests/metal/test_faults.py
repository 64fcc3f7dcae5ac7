"""The emulator catches faults that are put into the real shaders, and the backend reports them."""

import numpy as np
import pytest

from support.metal import HEADER, in_new_process, run_shader
from support.tools import require_emulator

require_emulator("metal")

BARRIER = "threadgroup_barrier(mem_flags::mem_threadgroup);"
RAGGED_PRODUCT = """
    a, b = np.ones((20, 40), np.float32), np.ones((40, 16), np.float32)
    try:
        print(gpukern.matmul(a, b, backend="metal", kernel="simdgroup_32x32").value)
    except gpukern.DeviceError as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (f"{BARRIER}  // The panels are full.", "", "missing barrier"),
        (f"{BARRIER}  // The panels are free.", "", "missing barrier"),
        (f"{BARRIER}  // The strip is free.", "", "missing barrier"),
        (f"{BARRIER}  // The strip is full.", "", "missing barrier"),
        (BARRIER, "threadgroup_barrier(mem_flags::mem_none);", "missing barrier"),
        ("  Sums sums;", "  Sums sums; if (thread_index == 5) return;", "divergence"),
        ("first_sum(thread_index, simd_index)", "first_sum(0, thread_index % 4)", "divergence"),
        ("line < lines_left ? count : 0", "lines_left < 99 ? count : 0", "overrun: a read"),
        (">= rows_left) continue;", ">= 99) continue;", "overrun: a write"),
    ],
)
def test_a_broken_matmul_fails(old, new, complaint):
    output = in_new_process(RAGGED_PRODUCT, replace=old, **{"with": new})
    assert "a Metal command buffer failed" in output and complaint in output


@pytest.mark.parametrize("place", ["operands are widened", "chain is stored", "chain is read"])
def test_the_probe_and_the_peak_need_their_barriers(place):
    code = """
        from gpukern import _backends, _core
        runtime = _backends.available_targets("metal")[0].runtime
        try:
            probe = _core.matrix_probes(runtime)[-1]
            probe.issue(*(_core.upload(runtime, np.ones((8, 8), "f"), probe.dtype) for _ in "abd"))
            _core.Workload(runtime, _core.peak_kernels(runtime)[-1].loop(1), (), (), None, 1)
        except gpukern.DeviceError as error:
            print(error)
    """
    assert "missing barrier" in in_new_process(code, replace=f"{BARRIER}  // The {place}.")


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("y[32 + i] = 1;", "overrun: a write"),
        ("threadgroup float s[16]; s[i] = y[i]; y[i] = s[i];", "overrun of an array"),
        ("*reinterpret_cast<device float4*>(y + i) = float4(1.0f);", "misaligned"),
        ("y[i] = float(int(i) * 0x40000000);", "signed overflow"),
        (f"threadgroup float s[64]; s[i] = y[i]; {BARRIER} y[i] = s[2 * i];", "unwritten"),
    ],
)
def test_a_bad_access_fails(body, complaint):
    source = (
        f"{HEADER}kernel void k(device float* y, uint i [[thread_position_in_grid]]) {{{body}}}"
    )
    y = np.zeros(128, np.float32)
    aligned = y[-y.ctypes.data % 16 // 4 :][:63]
    assert complaint in run_shader(source, "k", [aligned])
    assert y[-60:].sum() == 0


def test_arguments_that_overlap_fail():
    source = f"{HEADER}kernel void k(const device float* x, const device float* y) {{}}"
    x = np.zeros(8, np.float32)
    assert run_shader(source, "k", [x[:4], x[4:]]) == ""
    assert "aliasing" in run_shader(source, "k", [x[:5], x[4:]])


def test_a_shader_that_does_not_compile_is_withdrawn_with_the_compilers_text():
    code = """
        import warnings
        a = np.ones((8, 8), np.float32)
        with warnings.catch_warnings(record=True) as caught:
            result = gpukern.matmul(a, a, backend="metal", verify=True)
        print(result.kernel, caught[0].message)
        try:
            gpukern.matmul(a, a, backend="metal", kernel="simdgroup_64x64")
        except gpukern.DeviceError as error:
            print("raised", error)
    """
    output = in_new_process(code, replace="simdgroup_load(", **{"with": "simdgroup_fetch("})
    warned, raised = output.split("raised")
    assert warned.startswith("tiled_64x64")
    for text in (warned, raised):
        assert "simdgroup.metal:" in text and "'simdgroup_fetch'" in text


def test_a_wrong_matrix_instruction_fails_the_self_test():
    assert "elements are wrong" in in_new_process(RAGGED_PRODUCT, fault="products")


def test_another_layout_of_lanes_withdraws_the_kernels_that_rely_on_it():
    code = """
        import warnings
        a = np.arange(37.0 * 37).reshape(37, 37).astype(np.float16) % 7
        with warnings.catch_warnings(record=True) as caught:
            print(gpukern.matmul(a, a, backend="metal", verify=True).kernel, len(caught))
    """
    assert in_new_process(code, fault="lanes") == "tiled_64x64 4\n"


def test_a_pipeline_that_allows_too_few_threads_is_not_launched():
    assert "Metal allows 64" in in_new_process(
        RAGGED_PRODUCT, max_threads=64, fault="declared_threads"
    )
