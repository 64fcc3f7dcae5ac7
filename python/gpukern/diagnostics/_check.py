"""All that `gpukern check` does on one device."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from gpukern import _core
from gpukern._backends import Target
from gpukern._dtypes import DTYPES, FLOAT32
from gpukern._errors import DeviceError, VerificationError
from gpukern._verify.data import describe_fault, require_equal
from gpukern.diagnostics import _kernel_checks as kernels
from gpukern.diagnostics._host_memory import is_host_shortage, shortage_row
from gpukern.diagnostics._matrix_unit import Product, known_product
from gpukern.diagnostics._numerics import find_facts
from gpukern.diagnostics._run_file import CheckRow, Fact, Status

MATRIX_INSTRUCTION = "matrix instruction"
_SIZES = {"1024": 1 << 10, "2^20": 1 << 20, "2^24": 1 << 24}


class _Skip(Exception):
    pass


@dataclass(frozen=True)
class Step:
    """One check. Its name is that of a row in a table, and then of the column if it has one."""

    row: str
    column: str | None
    check: Callable[[], str]

    @property
    def name(self) -> str:
        return f"{self.row} {self.column}" if self.column else self.row


class DeviceCheck:
    """`steps` are to be `run` in order, and what they find gathers here."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.products: dict[str, Product] = {}  # by the step's name
        self.facts: list[Fact] = []
        if reason := target.runtime.info.unusable:
            self.steps = [Step("device", None, partial(_fail, reason))]
        else:
            self.steps = [
                *self._instruction_steps(),
                *self._kernel_steps(),
                Step("complex products", None, partial(kernels.check_complex, target)),
                Step("copies", None, partial(kernels.check_copies, target)),
                Step("comparison", None, partial(kernels.check_comparison, target)),
                Step("numerics", None, self._find_facts),
            ]

    def run(self, step: Step) -> CheckRow:
        status: Status
        try:
            status, detail = "pass", step.check()
        except _Skip as reason:
            status, detail = "skip", str(reason)
        except (VerificationError, DeviceError, MemoryError) as error:
            if is_host_shortage(error, self.target):
                return shortage_row(step.name, self.target)
            status, detail = "fail", describe_fault(error)
        return CheckRow(step.name, str(self.target.device), status, detail)

    def _instruction_steps(self) -> Iterator[Step]:
        probes = _core.matrix_probes(self.target.runtime)
        if not probes:
            yield Step(MATRIX_INSTRUCTION, None, partial(_skip, "this device has none"))
        for probe in probes:
            name = f"{MATRIX_INSTRUCTION} {probe.instruction}"
            yield Step(name, None, partial(self._issue, name, probe))

    def _issue(self, name: str, probe: _core.MatrixProbe) -> str:
        product = self.products[name] = known_product(self.target, probe)
        require_equal(probe.instruction, product.result, product.reference)
        return f"all {product.result.size} outputs are exact"

    def _kernel_steps(self) -> Iterator[Step]:
        target = self.target
        for kernel in target.runtime.kernels:
            name = f"{kernel.operation.replace('_', '-')} {kernel.name}"
            for label, size in _SIZES.items() if kernel.operation == "add_relu_mul" else ():
                if FLOAT32 in kernel.dtypes and (size == 1024 or not target.device.emulated):
                    yield Step(
                        name, label, partial(kernels.check_add_relu_mul_at, target, kernel, size)
                    )
            for code in kernel.dtypes:
                yield Step(
                    name, DTYPES[code].name, partial(kernels.check_kernel, target, kernel, code)
                )

    def _find_facts(self) -> str:
        for name, value in find_facts(self.target):
            self.facts.append(Fact(name, str(self.target.device), value))
        return f"{len(self.facts)} facts were found"


def _skip(reason: str) -> str:
    raise _Skip(reason)


def _fail(reason: str) -> str:
    raise DeviceError(reason)
