"""Burns one device on a thread of its own, so that a hang or a death stops no other."""

import math
import statistics
import threading
import time
from dataclasses import dataclass

from gpukern import _core
from gpukern._backends import Target
from gpukern._dtypes import DTYPES, usual_result
from gpukern._errors import DeviceError
from gpukern._quantized import PLAIN
from gpukern._threads import Thread
from gpukern._verify.data import describe_fault
from gpukern.bench._sampling import spread_of
from gpukern.diagnostics._burn_load import KnownProducts, Load, Memory, plan_load
from gpukern.diagnostics._burn_observer import Observer
from gpukern.diagnostics._burn_record import BurnRecord, Moment
from gpukern.diagnostics._burn_verdict import faults_of
from gpukern.diagnostics._host_memory import is_host_shortage, shortage_row
from gpukern.diagnostics._kernel_checks import check_comparison
from gpukern.diagnostics._memory_test import MemoryTester
from gpukern.diagnostics._run_file import CheckRow, Measurement, Status

BURN = "burn"

_BATCH_S = 0.1  # The device idles between batches, and Ctrl-C waits for one.
_SILENT_S = 3.0  # for one batch: too soon to call it a hang, but no pass if the burn is stopped
_FEWEST_MOMENTS, _MOST_MOMENTS, _USUAL_MOMENT_S = 20, 600, 1.0
_SET_UP_PATIENCE = 4  # timeouts, since one step of it fills the whole memory


@dataclass(frozen=True)
class Settings:
    seconds: float
    memory: Memory
    timeout: float
    dtype: int

    @property
    def moment_s(self) -> float:
        usual = min(_USUAL_MOMENT_S, self.seconds / _FEWEST_MOMENTS)
        return max(usual, self.seconds / _MOST_MOMENTS)


class Burner:
    """One thread burns; another calls the methods and reads the attributes."""

    def __init__(self, target: Target, settings: Settings, known: KnownProducts) -> None:
        self.target = target
        self.load: Load | None = None
        self.kernel: str | None = None
        self.elapsed = 0.0  # under load
        self.products = self.errors = 0
        self.tflops: float | None = None  # of the latest batch
        self.observer = Observer(target)
        self._tester: MemoryTester | None = None
        self.fault: str | None = None  # what ended it
        self.hung = self._host_is_short = False
        self.done = threading.Event()

        self._settings, self._known = settings, known
        self._stopping = threading.Event()
        self._lock = threading.Lock()  # over the counts and the timeline
        self._timeline: list[Moment] = []
        self._products_recorded = self._errors_recorded = self._wrong_words = 0
        self._patience, self._silence = math.inf, 0.0  # seconds, of the current step
        self.thread = Thread(target=self._run, name="gpukern-burn", daemon=True)

    @property
    def silent(self) -> bool:
        return self._silence > _SILENT_S and not self.done.is_set()

    def stop(self) -> None:
        self._stopping.set()

    def watch(self, seconds: float) -> None:
        """Says that `seconds` have passed, and gives up on a device that has been silent."""
        with self._lock:
            self._silence += seconds
            if self._silence < self._patience or self.done.is_set():
                return
            self.hung, fault = True, f"it hung: no answer for {self._patience:g} s"
        self._end(fault)
        self.stop()

    def _expect_answer(self, timeouts: float) -> None:
        with self._lock:
            self._patience, self._silence = timeouts * self._settings.timeout, 0.0

    def _end(self, fault: str | None = None) -> None:
        with self._lock:
            if not self.done.is_set():
                when = f"After {self.elapsed:.1f} s" if self.elapsed else "At the start"
                self.fault = fault and f"{when}: {fault}"
                self._record_moment()
                self.done.set()

    def _run(self) -> None:
        try:
            self.observer.begin()
            self._expect_answer(_SET_UP_PATIENCE)
            load = self.load = plan_load(self.target, self._settings.memory, self._settings.dtype)
            check_comparison(self.target)
            self._test_memory()
            if workload := self._set_up(load):
                self._burn(load, workload)
            fault = None
        except Exception as error:  # Nothing that went wrong here may end as a pass.
            self._host_is_short = is_host_shortage(error, self.target)
            fault = describe_fault(error).removeprefix("bench: ") or repr(error)
        self._expect_answer(math.inf)
        self.observer.end(wait=True)  # An uncorrected ECC error may be why it failed.
        # This comes before its memory is freed, which can wait for another device.
        self._end(None if self._host_is_short else fault)

    def _test_memory(self) -> None:
        def go_on() -> bool:
            self._expect_answer(1)
            return not self._stopping.is_set()

        self.target.runtime.trim()  # The pools would keep memory from the test.
        self._tester = MemoryTester(self.target, self._settings.memory.on(self.target, True))
        self._tester.run(go_on)

    def _set_up(self, load: Load) -> _core.Workload | None:
        runtime = self.target.runtime
        self._expect_answer(math.inf)  # The host's work is not held against the device.
        known = self._known.of(load)
        if self._stopping.is_set():
            return None
        self._expect_answer(_SET_UP_PATIENCE)
        product = _core.matmul(
            load.dtype, usual_result(load.dtype), "none", False, False, PLAIN, PLAIN
        )
        workload = _core.Workload(
            runtime, product, (known.a, known.b), (0, 1), load.kernel, load.sets
        )
        self.kernel = workload.kernel
        for kernel in self.target.kernels("matmul"):
            if failure := kernel.failure(load.dtype):  # The planner has passed over it.
                raise DeviceError(failure)
        first = workload.references[0].download()
        self._expect_answer(math.inf)
        known.verify(first)
        return workload

    def _burn(self, load: Load, workload: _core.Workload) -> None:
        # A batch checks each set once, so a longer one would leave products unchecked.
        largest = min(load.sets, workload.MAX_BATCH)
        self.observer.take_summary()  # These readings were not under load.
        count, start = 1, time.perf_counter()
        while not self._is_over():
            self._expect_answer(1)
            batch = workload.run(count)
            seconds = time.perf_counter() - start - self.elapsed
            self._add(load, batch, seconds)
            count = min(math.ceil(count * _BATCH_S / seconds), largest)

    def _is_over(self) -> bool:
        """The load stays on until the card's health is read, since an idle link slows down."""
        if self._stopping.is_set() and (self.hung or not self.products):
            return True
        due = self._stopping.is_set() or self.elapsed >= self._settings.seconds
        return due and self.observer.end(wait=False)

    def _add(self, load: Load, batch: _core.Batch, seconds: float) -> None:
        with self._lock:
            if self.done.is_set():
                return
            self.elapsed += seconds
            self.products += batch.checked
            self.errors += batch.wrong_results
            self._wrong_words += batch.wrong_words
            self.tflops = self._rate(load, batch.checked, seconds)
            if self.elapsed >= self._recorded_s + self._settings.moment_s:
                self._record_moment()

    @property
    def _recorded_s(self) -> float:
        return self._timeline[-1].seconds if self._timeline else 0.0

    def _rate(self, load: Load, products: int, seconds: float) -> float | None:
        """By the host's clock, so checking and the gaps between batches count against it."""
        if self.target.device.emulated:
            return None
        return float(f"{products * load.operations / seconds / 1e12:.6g}")

    def _record_moment(self) -> None:
        products = self.products - self._products_recorded
        if not products or not self.load:
            return
        summary = self.observer.take_summary()
        self._timeline.append(
            Moment(
                self.elapsed,
                self.errors - self._errors_recorded,
                self._rate(self.load, products, self.elapsed - self._recorded_s),
                summary.get("temperature_c"),
                summary.get("power_w"),
                summary.get("clock_mhz"),
                summary.get("throttled", []),
            )
        )
        self._products_recorded, self._errors_recorded = self.products, self.errors

    def results(self) -> tuple[CheckRow, BurnRecord, Measurement | None]:
        """So far."""
        device, load = str(self.target.device), self.load
        with self._lock:
            used = min(self.products, load.sets) * load.set_bytes if load else 0
            record = BurnRecord(
                device,
                used,
                self.products,
                self.errors,
                list(self._timeline),
                DTYPES[self._settings.dtype].name,
                self._tester.result if self._tester else None,
                self.observer.before,
                self.observer.after,
            )
            check = CheckRow(BURN, device, *self._verdict(record))
        if self._host_is_short and check.status != "fail":
            check = shortage_row(BURN, self.target)
        samples = [moment.tflops for moment in record.timeline if moment.tflops]
        if not samples or not load:
            return check, record, None
        measurement = Measurement(
            BURN,
            device,
            {**dict(zip("mnk", load.shape, strict=True)), "dtype": record.dtype},
            statistics.median(samples),
            "TFLOPS",
            samples,
            verified=not record.errors and not self.fault,
            spread=spread_of(samples),
            runs=record.products,
            total_seconds=self.elapsed,
            total_operations=record.products * load.operations,
            kernel=self.kernel,
        )
        return check, record, measurement

    def _verdict(self, record: BurnRecord) -> tuple[Status, str]:
        faults = faults_of(record)
        if self.errors:  # They come first.
            faults[0] += f"; 32-bit words that differed: {self._wrong_words:,}"
        faults += [self.fault] if self.fault else []
        if faults:
            return "fail", "\n".join(faults)
        if not self.products:
            return "skip", "it was stopped before its first product"
        if self.silent:
            return "skip", f"it had not answered for {self._silence:.0f} s, and may have hung"
        return "pass", f"all {self.products:,} products were right, over {self.elapsed:.1f} s"
