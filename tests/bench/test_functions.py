import statistics
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import gpukern
from gpukern import _core, bench
from support import command
from support.tools import require_hardware

QUICK = {"warmups": 0, "iterations": 3}


def test_bench_is_imported_only_when_it_is_used():
    code = (
        "import sys, gpukern\n"
        "assert not {'gpukern.bench', 'rich', 'typer', 'pynvml'} & set(sys.modules)\n"
        "print(*(name for name in dir(gpukern.bench) if name[0] != '_'))\n"
        "assert not {'rich', 'typer', 'pynvml'} & set(sys.modules)\n"
    )
    names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert names == ["Measurement", "add_relu_mul", "bandwidth", "launch", "matmul", "peak"]


@pytest.mark.parametrize(
    ("dtype", "out_dtype", "sizes"),
    [
        (np.float16, np.float32, (2, 4)),
        (ml_dtypes.bfloat16, None, (2, 2)),
        ("float64", None, (8, 8)),
    ],
)
def test_matmul_counts_its_operations_and_bytes(dtype, out_dtype, sizes):
    (m,) = bench.matmul(30, 50, 70, dtype=dtype, out_dtype=out_dtype, backend="cpu", **QUICK)
    assert (m.benchmark, m.device, m.unit, m.verified) == ("matmul", "cpu:0", "TFLOPS", True)
    assert (m.params["m"], m.params["n"], m.params["k"], m.params["cache"]) == (30, 50, 70, "cold")
    assert len(m.samples) == 3 and m.value == statistics.median(m.samples)
    assert m.value * 1e12 * m.seconds == pytest.approx(2 * 30 * 50 * 70, rel=1e-4)
    assert m.gbps * 1e9 * m.seconds == pytest.approx(80 * 70 * sizes[0] + 1500 * sizes[1])
    assert 0 <= m.max_error < 0.1


def test_add_relu_mul_measures_every_kernel_beside_numpy():
    measurements = bench.add_relu_mul(4097, warm=True, vs="numpy", backend="cpu", **QUICK)
    kernels = gpukern.kernels("add_relu_mul", backend="cpu")
    assert [m.kernel for m in measurements] == [kernel.name for kernel in kernels]
    for m in measurements:
        assert m.verified and m.params["cache"] == "warm"
        assert m.value * 1e9 * m.seconds == pytest.approx(2 * 4 * 4097, rel=1e-4)
        assert m.peer["ratio"] == m.peer["seconds"] / m.seconds


def test_peak_counts_the_operations_of_the_loops_that_ran():
    (m,) = bench.peak(dtype="float32", backend="cpu", **QUICK)
    assert m.verified
    assert m.total_operations / m.runs == pytest.approx(m.value * 1e12 * m.seconds, rel=1e-4)


def test_launch_runs_exactly_the_steps_asked_for(mock, monkeypatch):
    command.pose_as_hardware(monkeypatch)
    calls, native = [], _core.time_launches
    monkeypatch.setattr(_core, "time_launches", lambda *a: calls.append(a[1:]) or native(*a))
    measurements = bench.launch(
        warmups=7, steps=1003, batch=4, interval=0, cases=[3, 1], device="mock:0"
    )
    assert [m.params for m in measurements] == [{"case": 3, "batch": 4}, {"case": 1}]
    assert all(m.runs == 1003 and len(m.samples) >= 10 for m in measurements)
    assert sum(steps for case, steps, _ in calls if case == 3) == 7 + 1003


def test_a_wrong_result_is_measured_but_not_verified(mock, monkeypatch):
    command.pose_as_hardware(monkeypatch)
    assert bench.matmul(8, 8, 8, device="mock:0", **QUICK)[0].verified  # and is self-tested
    for fault in ("nan", "flip_low_bit,after=1,times=1"):
        mock.configure(fault)
        assert not bench.matmul(8, 8, 8, device="mock:0", **QUICK)[0].verified


def test_an_emulator_gives_no_measurement_but_raises_if_wrong(mock):
    assert bench.peak(device="mock:0") == []
    mock.configure("wrong")
    with pytest.raises(gpukern.VerificationError, match="1 of 16 elements are wrong"):
        bench.peak(device="mock:0")
    mock.configure("fail_wait")
    with pytest.raises(gpukern.DeviceError):
        bench.peak(device="mock:0")


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: bench.matmul(8, 8), TypeError, "K is None"),
        (lambda: bench.matmul(8, 8.0, 8), TypeError, "N is 8.0"),
        (lambda: bench.matmul(8, 8, -1), ValueError, "K is -1"),
        (lambda: bench.matmul(dtype=np.int16), TypeError, "dtype"),
        (lambda: bench.add_relu_mul(0), ValueError, "size is 0"),
        (lambda: bench.peak(iterations=True), TypeError, "iterations is True"),
        (lambda: bench.launch(cases=[]), ValueError, "cases"),
        (lambda: bench.launch(backend="cpu"), ValueError, "launches no kernels"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize("peer", ["torch", "cupy"])
def test_peers_and_telemetry_on_a_card(peer):
    options = {"vs": peer, "device": require_hardware("cuda"), **QUICK}
    pytest.importorskip(peer)
    measurements = [
        *bench.matmul(1024, 1024, 1024, **options),
        *bench.add_relu_mul(2**22, kernel="basic", **options),
        bench.bandwidth(**options)[0],
    ]
    for m in measurements:
        assert m.verified and m.peer["ratio"] > 0 and m.telemetry["clock_mhz"] > 0
