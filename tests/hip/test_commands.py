"""What an owner runs first, on each emulated card."""

import json
import subprocess
import sys

from support.tools import require_emulator

DEVICES = require_emulator("hip")


def checks_of(*arguments):
    command = [sys.executable, "-m", "gpukern", *arguments, "--backend", "hip", "--json", "-"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    run = json.loads(done.stdout)
    assert run["measurements"] == []
    return run["checks"]


def test_check_passes_and_probes_the_instructions_of_each_card():
    passed = [check for check in checks_of("check") if check["status"] == "pass"]
    for device in DEVICES:
        own = json.dumps([check for check in passed if check["device"] == str(device)])
        assert all(f"_{part}" in own for part in ("f16", "bf16", "i32_16x16"))


def test_bench_runs_its_kernels():
    assert any(check["status"] == "pass" for check in checks_of("bench"))
