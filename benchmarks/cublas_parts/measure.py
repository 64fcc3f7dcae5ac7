"""Runs each case through gpukern and through cuBLAS, by way of PyTorch, and checks both."""

import math
from collections.abc import Sequence
from importlib import metadata

import torch

import gpukern
from cublas_parts import lt
from cublas_parts.cases import GROUPS, Case
from cublas_parts.results import MODES, Result, Run
from cublas_parts.timing import Launch, Timer

BURST_SECONDS, MAX_LAUNCHES = 1.5e-3, 64
SCALE = 0.5
# Of the error's norm, over the product's. Rounding once to float16 gives 2e-4.
TOLERANCES = {"float16": 6e-4, "bfloat16": 4e-3, "float32": 1e-6, "float64": 1e-14, "tf32": 6e-4}


def random_matrices(case: Case, rows: int, columns: int, transposed: bool = False) -> torch.Tensor:
    batch = (case.batch,) if case.batch > 1 else ()
    shape = (columns, rows) if transposed else (rows, columns)
    x = torch.randn(*batch, *shape, dtype=getattr(torch, case.dtype), device="cuda")
    return x.mT if transposed else x


class Contest:
    """One case's buffers, in enough sets that no product finds its operands in the cache."""

    def __init__(self, case: Case, cache_bytes: int) -> None:
        self.case = case
        self.tolerance = TOLERANCES["tf32" if case.tf32 else case.dtype]
        torch.backends.cuda.matmul.allow_tf32 = case.tf32
        size = getattr(torch, case.dtype).itemsize
        rough_seconds = max(case.operations * size / 1.4e15, case.elements * size / 3e12)
        self.launches = min(max(round(BURST_SECONDS / rough_seconds), 2), MAX_LAUNCHES)
        count = min(self.launches, 1 + math.ceil(2 * cache_bytes / (case.elements * size)))
        self.sets = [
            (
                random_matrices(case, case.m, case.k, case.layout[0] == "T"),
                random_matrices(case, case.k, case.n, case.layout[1] == "T"),
                random_matrices(case, case.m, case.n),
            )
            for _ in range(count)
        ]
        self.bias = torch.randn(case.n, device="cuda")

    def ours(self, index: int, fused: bool = True) -> str:
        a, b, c = self.sets[index % len(self.sets)]
        fused = fused and self.case.fused
        return gpukern.matmul(
            a,
            b,
            out=c,
            bias=self.bias if fused else None,
            activation="relu" if fused else None,
            scale=SCALE if fused else 1.0,
            precision="tf32" if self.case.tf32 else "highest",
            stream=torch.cuda.current_stream().cuda_stream,
        ).kernel

    def peer(self, index: int) -> None:
        if self.case.fused:
            self.ours(index, fused=False)
        else:
            a, b, c = self.sets[index % len(self.sets)]
            torch.matmul(a, b, out=c)

    def best_of_lt(self, timer: Timer) -> Launch:
        """The quickest of cuBLASLt's algorithms whose result is right."""
        a, b, c = self.sets[0]
        exact, times = a.double() @ b.double(), {}
        for product in lt.algorithms(a, b, c, self.case.tf32):

            def launch(index: int, product: lt.Product = product) -> None:
                product(*self.sets[index % len(self.sets)])

            c.fill_(math.nan)
            launch(0)
            if (c - exact).norm() <= 100 * self.tolerance * exact.norm():
                times[launch] = timer.glance(launch, min(self.launches, 8))
        return min(times, key=times.__getitem__)

    def check(self) -> tuple[float, float, bool]:
        """Our error and the peer's, and whether ours is right in norm and in every element."""
        a, b, c = self.sets[0]
        exact = a.double() @ b.double()
        self.peer(0)
        peer_error = float((c - exact).norm() / exact.norm())
        if self.case.fused:
            exact = (exact + self.bias).relu() * SCALE
        c.fill_(math.nan)
        for index in range(len(self.sets)):  # back to back, as they were timed
            self.ours(index)
        difference = c - exact
        error = float(difference.norm() / exact.norm())
        worst = float(difference.abs().max() / exact.abs().max())
        return error, peer_error, error <= self.tolerance and worst <= 4 * self.tolerance


def measure_case(timer: Timer, group: str, case: Case) -> Result:
    contest = Contest(case, timer.cache_bytes)
    kernel = contest.ours(0)
    contest.peer(0)  # cuBLAS cannot set itself up while a graph is being captured
    ours, peer = {}, {}
    for mode in MODES:
        seconds = 0 if not GROUPS[group].listed else 0.25 if mode in ("graph", "lt") else 0.05
        rival, way = (contest.best_of_lt(timer), "graph") if mode == "lt" else (contest.peer, mode)
        ours[mode], peer[mode] = timer.compare(
            [contest.ours, rival], way, contest.launches, seconds
        )
    return Result(group, case, kernel, ours, peer, *contest.check())


def describe_setup() -> str:
    packages = {x.name: x.version for x in metadata.distributions()}
    cublas = next((v for name, v in packages.items() if name.startswith("nvidia-cublas")), "")
    return (
        f"{torch.cuda.get_device_name()}, gpukern {gpukern.__version__}, "
        f"cuBLAS {cublas} through PyTorch {torch.__version__}"
    )


def measure(groups: Sequence[str]) -> Run:
    torch.manual_seed(0)
    with torch.cuda.stream(torch.cuda.Stream()):
        timer = Timer()
        results = [measure_case(timer, name, x) for name in groups for x in GROUPS[name].cases]
    return Run(describe_setup(), results)
