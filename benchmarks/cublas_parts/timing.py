"""Device times of two contenders, taken in turns, each from a cold cache."""

import time
from collections.abc import Callable, Sequence

import torch

Launch = Callable[[int], object]  # enqueues one product on the given set of buffers
CLOCK_HZ = 2e9
MIN_ROUNDS, MAX_ROUNDS = 5, 60


class Timer:
    def __init__(self) -> None:
        self.cache_bytes: int = torch.cuda.get_device_properties(None).L2_cache_size
        self._sweep = torch.ones(self.cache_bytes // 2, device="cuda")

    def compare(
        self, contenders: Sequence[Launch], mode: str, launches: int, seconds: float
    ) -> list[list[float]]:
        """Each contender's samples, in microseconds a product."""
        launches = 1 if mode == "single" else launches
        bursts = [self._burst(launch, launches, mode == "graph") for launch in contenders]
        for burst in bursts:
            burst()  # a graph's first replay uploads it
        holds = [self._hold_for(burst) for burst in bursts]
        warm = time.perf_counter() + seconds / 4
        while time.perf_counter() < warm:
            for burst, hold in zip(bursts, holds, strict=True):
                self._time(burst, hold)

        samples: list[list[float]] = [[] for _ in bursts]
        turns = list(zip(bursts, holds, samples, strict=True))
        end = time.perf_counter() + seconds
        for done in range(MAX_ROUNDS):
            if done >= MIN_ROUNDS and time.perf_counter() > end:
                break
            turns.reverse()  # the card is power-limited, so neither may always go second
            for burst, hold, times in turns:
                times.append(round(self._time(burst, hold) / launches, 2))
        return samples

    def glance(self, launch: Launch, launches: int) -> float:
        """The better of two samples, as a graph: enough to rank many contenders."""
        burst = self._burst(launch, launches, as_graph=True)
        burst()
        return min(self._time(burst, 50e-6) for _ in range(2)) / launches

    @staticmethod
    def _burst(launch: Launch, launches: int, as_graph: bool) -> Callable[[], None]:
        def enqueue() -> None:
            for index in range(launches):
                launch(index)

        if not as_graph:
            return enqueue
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin()
        enqueue()
        graph.capture_end()
        return graph.replay

    @staticmethod
    def _hold_for(burst: Callable[[], None]) -> float:
        """How long the stream must be held for the host to enqueue the whole burst behind it."""
        start = time.perf_counter()
        burst()
        return 1.5 * (time.perf_counter() - start) + 50e-6

    def _time(self, burst: Callable[[], None], hold_seconds: float) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self._sweep.sum()  # reading, unlike writing, leaves nothing in the cache to write back
        torch.cuda._sleep(int(hold_seconds * CLOCK_HZ))
        start.record()
        burst()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1e3
