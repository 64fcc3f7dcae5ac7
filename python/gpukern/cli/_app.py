"""Lists the commands, and turns what they raise into one line and an exit code."""

import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import numpy.random  # noqa: F401 (Loaded on first use, it could find no room under `ulimit -v`.)
import typer

import gpukern
from gpukern.cli import (
    _bench,
    _bug_report,
    _burn,
    _check,
    _compare,
    _fleet,
    _info,
    _report,
    _signals,
)
from gpukern.cli._command import FAILED, INTERRUPTED, MISUSED, PASSED
from gpukern.cli._streams import surviving_output
from gpukern.cli._terminal import complain
from gpukern.diagnostics._host_memory import ADVICE, SHORTAGE

# Each returns its exit code.
_COMMANDS = (
    _info.info,
    _check.check,
    _bench.bench,
    _burn.burn,
    _compare.compare,
    _fleet.fleet,
    _report.report,
    _bug_report.bug_report,
)

# Click's, which some versions of Typer carry a copy of and none exports.
_UsageError: Any = typer.BadParameter.__base__


def _show_version(asked: bool) -> None:
    if asked:
        print(f"gpukern {gpukern.__version__}")
        raise typer.Exit


def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Is this device correct, and how fast is it?"""
    if context.invoked_subcommand is None:
        print(context.get_help())


def _build() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_root)
    for command in _COMMANDS:
        app.command()(command)
    return app


def _complain(message: str, code: int) -> int:
    complain(message)
    return code


def _run(arguments: Sequence[str] | None) -> int:
    try:
        with warnings.catch_warnings():
            # The commands report a withdrawn kernel as a failure.
            warnings.filterwarnings("ignore", ".*self-test", RuntimeWarning)
            code = _build()(arguments, prog_name="gpukern", standalone_mode=False)
        return int(code or PASSED)
    except _UsageError as error:
        return _complain(error.format_message(), MISUSED)
    except (ValueError, TypeError, OSError, gpukern.BackendUnavailableError) as error:
        return _complain(str(error), MISUSED)
    except MemoryError as error:
        return _complain(str(error) or f"{SHORTAGE}; {ADVICE}", MISUSED)
    except gpukern.DeviceError as error:
        return _complain(str(error), FAILED)
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED


def main(arguments: Sequence[str] | None = None) -> int:
    with _signals.interrupting(), surviving_output() as errors:
        code = _run(arguments)
        if errors:
            return _complain(f"cannot write the output: {errors[0].strerror}", code or MISUSED)
        return code
