"""What goes wrong on the host neither hides a verdict nor is blamed on a device."""

import json
import os
import resource
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import gpukern
from fleet.files import document
from gpukern.diagnostics import _host_memory
from support import command

BURN = ("burn", "--backend", "cpu", "--seconds", "0.05", "--memory", "1MiB")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc and /dev/full")


@pytest.mark.parametrize(("fault", "word", "code"), [("", "PASS", 2), ("flip_bit", "FAIL", 1)])
def test_a_full_disk_leaves_the_verdict(mock, monkeypatch, tmp_path, fault, word, code):
    def full(_):
        raise OSError(28, "No space left on device")

    line = ("burn", "--device", "mock:0", "--seconds", "0.05")
    assert command.run(*line).code == 0  # Past the self-test, a fault withdraws no kernel.
    mock.configure(fault)
    monkeypatch.setattr(os, "fsync", full)
    ran = command.run(*line, "--json", tmp_path / "run.json")
    assert ran.code == code and ran.out.splitlines()[-1].startswith(word)
    assert "No space left" in ran.err


@linux_only
def test_output_to_a_full_disk_keeps_the_file_and_the_verdict(tmp_path):
    line = [sys.executable, "-m", "gpukern", *BURN, "--json", tmp_path / "run.json"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True, timeout=120)
    assert done.returncode == 2 and "PASS" in done.stderr and "Traceback" not in done.stderr
    assert command.run("fleet", tmp_path / "run.json").code == 0


@linux_only
@pytest.mark.parametrize("mebibytes", [20, 110, 160, 400])
@pytest.mark.parametrize("line", ["check", "burn --seconds 0.1", "bench bandwidth"])
def test_a_healthy_cpu_is_not_faulty_under_ulimit(line, mebibytes):
    code = f"""
import re, resource, sys
from gpukern.cli._app import main
used = 1024 * int(re.search(r"VmSize:\\s+(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit({resource.RLIMIT_AS}, (used + ({mebibytes} << 20),) * 2)
sys.exit(main({line.split()} + ["--backend", "cpu"]))"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    said = " ".join((done.stdout + done.stderr).split())
    assert "FAIL" not in said and "Traceback" not in said
    assert done.returncode == 0 or (done.returncode == 2 and "too little memory" in said), said


@pytest.fixture
def no_room_for_threads():
    usual = threading.stack_size(1 << 60)
    yield
    threading.stack_size(usual)


@linux_only
def test_a_product_without_room_for_a_thread_is_short_of_memory(no_room_for_threads):
    a, out = np.ones((8, 8), np.float32), np.zeros((8, 8), np.float32)
    with pytest.raises(MemoryError, match="another thread"):
        gpukern.matmul(a, a, out=out, backend="cpu", progress=lambda done, total: None)
    assert not out.any()


@linux_only
def test_a_burn_without_room_for_a_thread_blames_no_device(no_room_for_threads):
    ran = command.run(*BURN)
    assert ran.code == 2 and "FAIL" not in ran.out and "another thread" in ran.err


def test_a_containers_limit_counts(monkeypatch, tmp_path):
    files = {
        "proc/self/cgroup": "0::/job/step",
        "sys/fs/cgroup/job/memory.max": "3000000",
        "sys/fs/cgroup/job/memory.stat": "anon 1000000\nfile 1500000",
        "sys/fs/cgroup/job/step/memory.max": "max",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(_host_memory, "ROOT", tmp_path)
    assert _host_memory.host_room() == 2_000_000


@pytest.mark.parametrize("filler", ["[],", "{},", '"",', "1,", '{"a":[]},'])
def test_a_large_file_of_tiny_values_is_refused_before_it_is_parsed(tmp_path, filler):
    path = tmp_path / "run.json"
    path.write_text(f'{{"extra":[{filler * (63_000_000 // len(filler))}0]}}')
    tracemalloc.start()
    try:
        ran = command.run("fleet", path)
        assert tracemalloc.get_traced_memory()[1] < 3 * path.stat().st_size
    finally:
        tracemalloc.stop()
    assert ran.code == 2 and "more values than a run file can" in ran.err


@pytest.mark.parametrize("name", ["fleet", "compare", "report"])
def test_running_out_of_memory_says_so(monkeypatch, tmp_path, name):
    def short(*_, **__):
        raise MemoryError

    (path := tmp_path / "run.json").write_text(json.dumps(document()))
    monkeypatch.setattr(json, "loads", short)
    ran = command.run(name, path, path, *(["-o", "-"] if name == "report" else []))
    assert ran.code == 2 and "memory" in ran.err.replace(str(path), "")
