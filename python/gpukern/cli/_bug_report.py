"""`gpukern bug-report`"""

import importlib.metadata
import importlib.util
import json as json_format
import os
import platform
import subprocess
import sys
from typing import Annotated, Any

import typer

import gpukern
from gpukern import _backends
from gpukern.cli._command import FAILED, PASSED, BackendFlag, open_terminal
from gpukern.diagnostics._run_file import write_text

_PACKAGES = ("numpy", "ml_dtypes", "torch", "torch_npu", "cupy", "mlx")
_SETTINGS = (
    "GPUKERN_",
    "CUDA_VISIBLE",
    "HIP_VISIBLE",
    "ROCR_VISIBLE",
    "HSA_",
    "ROCM_PATH",
    "DTKROOT",
    "ASCEND_",
)
_LONGEST_S = 1800
_LAST_CHARACTERS = 4000


def _version_of(package: str) -> str | None:
    owners = importlib.metadata.packages_distributions().get(package)
    return importlib.metadata.version(owners[0]) if owners else None


def _run(*arguments: str) -> dict[str, Any]:
    """In a process of its own, so that a driver that crashes or hangs loses only this step."""
    step: dict[str, Any] = {"command": " ".join(["gpukern", *arguments])}
    command = [sys.executable, "-m", "gpukern", *arguments, "--json", "-"]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_LONGEST_S
        )
    except subprocess.TimeoutExpired:
        return step | {"exit_code": None, "output": f"no answer in {_LONGEST_S} s"}
    step |= {"exit_code": done.returncode, "output": done.stderr[-_LAST_CHARACTERS:]}
    try:
        return step | {"run": json_format.loads(done.stdout)}
    except ValueError:  # A driver may print there too.
        return step | {"standard_output": done.stdout}


def _commands(backend: str | None, devices: list[dict[str, Any]]) -> list[list[str]]:
    """For the first device of the backend, or of each accelerator; of the CPU if there is none."""
    emulated = {device["backend"]: device["emulated"] for device in devices}
    commands = []
    for name in [backend] if backend else [name for name in emulated if name != "cpu"] or ["cpu"]:
        place = ["--backend", name, "--device", "0"]
        peers = ["numpy"] if name == "cpu" else ["torch"] + ["cupy"] * (name in ("cuda", "hip"))
        peer = next(filter(importlib.util.find_spec, peers), None)
        commands += [["check", *place], ["bench", "peak", *place], ["bench", "matmul", *place]]
        if peer and not emulated.get(name, True):
            # By itself, since an installed peer may not be one for this card.
            commands.append(["bench", "matmul", *place, "--shape", "2048x2048x2048", "--vs", peer])
    return commands


def bug_report(
    backend: BackendFlag = None,
    json: Annotated[
        str, typer.Option("--json", metavar="FILE", help="Where to write it.")
    ] = "gpukern-report.json",
) -> int:
    """Write one file with versions, the build's findings, a check and a short benchmark."""
    terminal = open_terminal(json)
    if backend is not None:
        _backends.check_name("bug-report", backend)
    steps: list[dict[str, Any]] = []
    report = {
        "gpukern": gpukern.__version__,
        "python": sys.version,
        "platform": platform.platform(),
        "packages": {name: _version_of(name) for name in _PACKAGES},
        "settings": {
            name: value for name, value in os.environ.items() if name.startswith(_SETTINGS)
        },
        "build": _backends.build_findings(),
        "steps": steps,
    }
    try:
        steps.append(_run("info"))
        for arguments in _commands(backend, steps[0].get("run", {}).get("devices", [])):
            terminal.line(" ".join(["gpukern", *arguments]))
            steps.append(_run(*arguments))
    finally:
        write_text(json, json_format.dumps(report, indent=1) + "\n")
    terminal.line(
        f"Attach {json} to your report. It holds this machine's name and some of its paths."
    )
    return (
        FAILED
        if any(step["exit_code"] != 0 and "--vs" not in step["command"] for step in steps)
        else PASSED
    )
