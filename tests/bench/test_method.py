"""The parts that make a figure trustworthy."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from gpukern import _backends, _core
from gpukern._dtypes import FLOAT32
from gpukern._quantized import PLAIN
from gpukern.bench import Measurement, _limits, _sampling
from gpukern.bench._case import Findings, Footprint
from gpukern.bench._options import Options
from gpukern.bench._peers import Rival, Work, open_peer

CPU = _backends.targets("test", "cpu")[0]


@pytest.mark.parametrize("device", [0, 1])
def test_a_workload_checks_every_run_that_has_its_own_arrays(mock, device):
    runtime = _backends.targets("test", "mock")[device].runtime
    a = np.arange(35, dtype=np.float32).reshape(5, 7)
    workload = _core.Workload(
        runtime,
        _core.matmul(FLOAT32, FLOAT32, "none", False, False, PLAIN, PLAIN),
        (a, a.T),
        (0, 1),
        None,
        8,
    )
    assert np.array_equal(workload.references[0].download(), a @ a.T)
    for _ in range(3):  # past the end of the ring
        batch = workload.run(5)
        assert (batch.checked, batch.wrong_results) == (5, 0)
    mock.configure("flip_low_bit,after=1,times=2")
    batch = workload.run(8)
    assert (batch.checked, batch.wrong_results, batch.wrong_words) == (8, 2, 2)
    assert workload.run(20).wrong_results == 0


def test_a_workload_gives_its_memory_back(mock):
    runtime = _backends.targets("test", "mock")[0].runtime
    before = runtime.pool_usage()["device"][0]
    with pytest.raises(MemoryError):
        mock.configure("capacity=1000000")
        _core.Workload(
            runtime, _core.copy(FLOAT32, False), (np.ones(1000, np.float32),), (), None, 200
        )
    _core.Workload(
        runtime, _core.copy(FLOAT32, False), (np.ones(1000, np.float32),), (), None, 2
    ).run(3)
    assert runtime.pool_usage()["device"][0] == before


def card(free_bytes=1 << 40, **info):
    info |= {"unified_memory": False, "integrated": False}
    runtime = SimpleNamespace(info=SimpleNamespace(**info), free_bytes=lambda: free_bytes)
    return SimpleNamespace(runtime=runtime, device=CPU.device)


def test_cold_means_twice_the_cache():
    footprint = Footprint((1 << 20,), 1 << 20)
    copies, cache = footprint.rotation(card(cache_bytes=50 << 20), warm=False)
    assert cache == "cold" and copies * footprint.bytes > 100 << 20
    assert footprint.rotation(card(cache_bytes=50 << 20), warm=True) == (1, "warm")
    assert footprint.rotation(card(64 << 20, cache_bytes=50 << 20), warm=False)[1] == "warm"


def rate(value, unit, cache="cold", **fields):
    return Measurement("test", "cuda:0", {"cache": cache}, value, unit, [value], True, **fields)


def test_the_share_of_peak_follows_the_measured_clock():
    slowed = rate(0.9, "TFLOPS", telemetry={"clock_mhz": 1000, "highest_clock_mhz": 1000})
    judged = _limits.against_arithmetic(slowed, card(clock_hz=2e9), 1000)
    assert (judged.share_of_peak, judged.warnings) == (0.9, None)


def test_an_impossible_rate_is_flagged():
    target = card(clock_hz=2e9, memory_bytes_per_s=1e12)
    assert "impossible" in _limits.against_arithmetic(rate(3, "TFLOPS"), target, 1000).warnings[0]
    assert "impossible" in _limits.against_memory(rate(2000, "GB/s"), target).warnings[0]
    cached = _limits.against_memory(rate(2000, "GB/s", "warm"), target)
    assert (cached.share_of_peak, cached.warnings) == (None, None)


@pytest.mark.parametrize(("noise", "expected_s"), [(0, 0.25), (0.5, 1)])
def test_sampling_ends_when_steady_or_out_of_time(noise, expected_s, monkeypatch):
    clock, random = SimpleNamespace(now=0.0), np.random.default_rng(0)
    monkeypatch.setattr(_sampling, "time", SimpleNamespace(perf_counter=lambda: clock.now))

    def time_batch(count):
        seconds = count * 1e-3 * (1 + noise * random.random())
        clock.now += seconds
        return seconds

    series = _sampling.Series(time_batch)
    _sampling.take_samples(CPU, Options(), Findings(lambda share: None), series)
    assert series.total_seconds == pytest.approx(expected_s, abs=0.02)
    assert series.median == pytest.approx(1e-3 * (1 + noise / 2), rel=0.05)


def test_a_peer_that_computes_something_else_gets_no_ratio():
    x = np.ones(100, np.float32)
    report = Rival(open_peer("numpy", CPU), Work("copy", (x,), 2 * x, 1)).report(None)
    assert "ratio" not in report and "differs" in report["note"]


def test_threads_that_share_the_cores_settle_and_wake_off_the_clock(monkeypatch):
    asleep = set()
    monkeypatch.setattr(_sampling.time, "sleep", lambda _: asleep.update(["ours", "theirs"]))

    def time_batch(side, count):
        waking = 4e-3 if side in asleep else 0
        asleep.discard(side)
        return waking + count * 2**-14

    ours = _sampling.Series(partial(time_batch, "ours"))
    theirs = _sampling.Series(partial(time_batch, "theirs"), settle_s=0.1)
    options = Options(warmups=0, iterations=3)
    _sampling.take_samples(CPU, options, Findings(lambda share: None), ours, theirs)
    assert asleep and ours.seconds == theirs.seconds == [2**-14] * 3
