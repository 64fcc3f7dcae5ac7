"""`gpukern bench`"""

from dataclasses import replace
from typing import Annotated, Any

import typer

from gpukern import _backends
from gpukern._backends import Target
from gpukern._errors import DeviceError
from gpukern.bench._case import Case, Unsupported
from gpukern.bench._options import Options, flag_of, parse_options
from gpukern.bench._suite import BENCHMARKS, plan
from gpukern.cli._bench_tables import show_benchmark
from gpukern.cli._command import BackendFlag, DeviceFlag, JsonFlag, Session
from gpukern.diagnostics._run_file import CheckRow


def _flag(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


def _check_flags(name: str | None, given: dict[str, Any]) -> None:
    if name is None:
        if given["kernel"] is not None:
            raise ValueError("bench: --kernel needs the name of an operation, such as matmul")
        return
    if name not in BENCHMARKS:
        raise ValueError(f"bench: there is no benchmark {name!r}; use {', '.join(BENCHMARKS)}")
    for option, value in given.items():
        if value is not None and option not in BENCHMARKS[name].options:
            takers = ", ".join(key for key, each in BENCHMARKS.items() if option in each.options)
            raise ValueError(f"bench: {name} takes no {flag_of(option)}; it is for {takers}")


def _plan(name: str, target: Target, options: Options) -> list[Case] | CheckRow:
    """The cases, or the row that says why there are none."""
    try:
        return plan(name, target, options)
    except Unsupported as reason:
        return CheckRow(name, str(target.device), "skip", str(reason))
    except (DeviceError, MemoryError) as error:  # It must not stop the other devices.
        return CheckRow(name, str(target.device), "fail", str(error))


def _run_benchmark(
    session: Session, name: str, target: Target, cases: list[Case] | CheckRow
) -> None:
    run = session.run
    checks, measurements = len(run.checks), len(run.measurements)
    try:
        if isinstance(cases, CheckRow):
            run.checks.append(cases)
            return
        with session.terminal.progress(len(cases)) as bar:
            for case in cases:
                bar.begin(case.name)
                case.run(run, bar.advance)
    finally:
        show_benchmark(
            session.terminal, name, target, run.checks[checks:], run.measurements[measurements:]
        )


def bench(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help=f"{', '.join(BENCHMARKS)}. By default, all."),
    ] = None,
    backend: BackendFlag = None,
    device: DeviceFlag = None,
    json: JsonFlag = None,
    shape: Annotated[list[str] | None, _flag("MxNxK", "matmul's shape; may be repeated.")] = None,
    size: Annotated[str | None, _flag("N", "Other operations' elements (2^24).")] = None,
    dtype: Annotated[
        str | None, _flag("TYPE", "A float type; for matmul also int8, int4, float8 or complex.")
    ] = None,
    out_dtype: Annotated[str | None, _flag("TYPE", "matmul's result: also float32.")] = None,
    precision: Annotated[str | None, _flag("NAME", "highest, or tf32 for float32.")] = None,
    bias: Annotated[bool, typer.Option("--bias", help="Fuse a bias into matmul.")] = False,
    activation: Annotated[str | None, _flag("NAME", "Fuse relu, gelu, gelu_tanh or silu.")] = None,
    residual: Annotated[bool, typer.Option("--residual", help="Fuse a residual.")] = False,
    kernel: Annotated[str | None, _flag("NAME", "Force a kernel that `info` lists.")] = None,
    warm: Annotated[bool, typer.Option("--warm", help="Let the data stay in the cache.")] = False,
    vs: Annotated[str | None, _flag("PEER", "Also time numpy, torch or cupy.")] = None,
    warmups: Annotated[
        int | None, _flag("N", "Untimed samples; for launch, launches (100).", "-w", "--warmups")
    ] = None,
    iterations: Annotated[
        int | None, _flag("N", "Timed samples. By default, until the noise is small.")
    ] = None,
    steps: Annotated[
        int | None, _flag("N", "launch: launches (1,000,000, or 2 s of them).", "-n", "--steps")
    ] = None,
    batch: Annotated[
        int | None, _flag("N", "launch: launches in a batch of case 3 or 5 (10).", "-b", "--batch")
    ] = None,
    interval: Annotated[
        float | None, _flag("MS", "launch: pause between cases (1000).", "-i", "--interval")
    ] = None,
    cases: Annotated[
        str | None,
        _flag(
            "LIST",
            "launch: 1 launch and wait, 2 back to back, 3 enqueue only, "
            "4 back to back on the device's clock, 5 replay a graph and wait (all).",
            "-c",
            "--cases",
        ),
    ] = None,
) -> int:
    """Measure the device, and check the results of all that is timed."""
    given = {
        "shape": shape or None,
        "size": size,
        "dtype": dtype,
        "out_dtype": out_dtype,
        "precision": precision,
        "bias": bias or None,
        "activation": activation,
        "residual": residual or None,
        "kernel": kernel,
        "warm": warm or None,
        "vs": vs,
        "warmups": warmups,
        "iterations": iterations,
        "steps": steps,
        "batch": batch,
        "interval": interval,
        "cases": cases,
    }
    _check_flags(name, given)
    options = parse_options(given, as_flags=True)
    session = Session("bench", backend, device, json)
    # Under a launcher, a task has one device and the others that it sees are its neighbours.
    visible = _backends.targets("bench", session.targets[0].device.backend)
    options = replace(options, neighbours=tuple(session.targets if device else visible))

    plans = {
        target: {each: _plan(each, target, options) for each in ([name] if name else BENCHMARKS)}
        for target in session.targets
    }
    everything = [each for benchmarks in plans.values() for each in benchmarks.values()]
    skips = [each for each in everything if isinstance(each, CheckRow) and each.status == "skip"]
    if len(skips) == len(everything):
        raise ValueError(f"bench: {skips[0].detail}")

    with session.recording():
        for target, benchmarks in plans.items():
            session.terminal.device(target.device)
            for each, planned in benchmarks.items():
                _run_benchmark(session, each, target, planned)
    return session.verdict()
