"""`gpukern check`"""

from typing import Annotated

import numpy as np
import typer

from gpukern._dtypes import DTYPES, FLOATS
from gpukern.cli._command import BackendFlag, DeviceFlag, JsonFlag, Session
from gpukern.cli._terminal import Terminal, status_word
from gpukern.diagnostics._check import MATRIX_INSTRUCTION, DeviceCheck, Step
from gpukern.diagnostics._matrix_unit import Product
from gpukern.diagnostics._run_file import CheckRow, Fact

_CORNER = 4  # rows and columns
_MOST_COLUMNS = 8
_NARROW = "matmul, 8 and 4 bits"

Results = list[tuple[Step, CheckRow]]


def _show_product(terminal: Terminal, name: str, product: Product, whole: bool) -> None:
    """The three matrices, or side by side the part of each that holds the first wrong output."""
    difference = product.result - product.reference
    matrices = {"result": product.result, "reference": product.reference, "difference": difference}
    rows, columns = difference.shape
    terminal.gap()
    if whole:
        for title, matrix in matrices.items():
            for left in range(0, columns, _MOST_COLUMNS):
                part = matrix[:, left : left + _MOST_COLUMNS]
                terminal.note(f"{name}: {title}, columns {left} to {left + part.shape[1] - 1}")
                terminal.table([], [[f"{x:g}" for x in row] for row in part], "r" * part.shape[1])
        return
    first_wrong = np.unravel_index(np.argmax(difference != 0), difference.shape)
    top, left = (int(index) // _CORNER * _CORNER for index in first_wrong)
    parts = [each[top : top + _CORNER, left : left + _CORNER] for each in matrices.values()]
    terminal.note(f"{name}, from [{top}, {left}] of {rows}x{columns}:")
    terminal.table(
        [title.capitalize() for title in matrices],
        [
            ["".join(f" {x:4.4g}" for x in row) for row in three]
            for three in zip(*parts, strict=True)
        ],
        "rrr",
    )


def _show_instructions(terminal: Terminal, check: DeviceCheck, done: Results, whole: bool) -> None:
    rows = [row for step, row in done if step.row.startswith(MATRIX_INSTRUCTION)]
    if not rows:
        return
    names = {row: row.name.removeprefix(MATRIX_INSTRUCTION).strip() or "-" for row in rows}
    terminal.gap()
    terminal.table(
        ["Matrix instruction", "Verdict", ""],
        [[names[r], status_word(r.status), "" if r.status == "fail" else r.detail] for r in rows],
        "lll",
    )
    for row in rows:
        if row.name in check.products and (whole or row is rows[0] or row.status == "fail"):
            _show_product(terminal, names[row], check.products[row.name], whole)


def _show_kernels(terminal: Terminal, done: Results) -> None:
    grids: dict[str, dict[str, dict[str, str]]] = {}
    for step, row in done:
        if step.column:
            operation, _, kernel = step.row.partition(" ")
            grids.setdefault(operation, {}).setdefault(kernel, {})[step.column] = status_word(
                row.status
            )
    types = [DTYPES[code].name for code in FLOATS]
    if narrow := {
        name: cells
        for name, cells in grids.get("matmul", {}).items()
        if cells.keys().isdisjoint(types)
    }:
        floats = {name: cells for name, cells in grids.pop("matmul").items() if name not in narrow}
        grids = {"matmul": floats, _NARROW: narrow, **grids}
    for operation, grid in grids.items():
        columns = list(
            dict.fromkeys(
                types * (operation != _NARROW) + [c for cells in grid.values() for c in cells]
            )
        )
        terminal.gap()
        terminal.table(
            [operation, *columns],
            [[name, *(cells.get(c, "-") for c in columns)] for name, cells in grid.items()],
            "l" * (1 + len(columns)),
        )
    others = [
        [row.name, status_word(row.status), "" if row.status == "fail" else row.detail]
        for step, row in done
        if not step.column and not step.row.startswith(MATRIX_INSTRUCTION)
    ]
    if others:
        terminal.gap()
        terminal.table([], others, "lll")


def _show_facts(terminal: Terminal, facts: list[Fact]) -> None:
    units: dict[str, dict[str, str]] = {}
    for fact in facts:
        unit, _, trait = fact.name.rpartition(": ")
        units.setdefault(unit, {})[trait] = fact.value
    general = units.pop("", {})
    if units:
        traits = list(next(iter(units.values())))
        terminal.gap()
        terminal.table(
            ["Numerics", *(trait.capitalize() for trait in traits)],
            [[unit, *(found.get(trait, "-") for trait in traits)] for unit, found in units.items()],
            "l" * (1 + len(traits)),
        )
    for name, value in general.items():
        terminal.line(f"{name}: {value}")


def check(
    backend: BackendFlag = None,
    device: DeviceFlag = None,
    json: JsonFlag = None,
    matrices: Annotated[
        bool, typer.Option("--matrices", help="Show every output of each matrix instruction.")
    ] = False,
) -> int:
    """Test the matrix instructions and every kernel, and report the numerics."""
    session = Session("check", backend, device, json)
    terminal = session.terminal
    with session.recording() as run:
        for target in session.targets:
            terminal.device(target.device)
            device_check = DeviceCheck(target)
            done: Results = []
            try:
                with terminal.progress(len(device_check.steps)) as bar:
                    for step in device_check.steps:
                        bar.begin(step.name)
                        done.append((step, device_check.run(step)))
            finally:
                run.checks += [row for _, row in done]
                run.numerics += device_check.facts
                _show_instructions(terminal, device_check, done, matrices)
                _show_kernels(terminal, done)
                _show_facts(terminal, device_check.facts)
                terminal.failures(row for _, row in done)
    return session.verdict()
