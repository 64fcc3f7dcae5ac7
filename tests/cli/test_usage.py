"""A mistake gets one line and exit 2, before any work."""

import os
import sys

import pytest

import gpukern
from gpukern.bench import _case
from support import command

MISTAKES = {
    "frobnicate": "frobnicate",
    "bench --frob": "--frob",
    "bench gemm": "use matmul, add-relu-mul",
    "bench launch -n 0": "--steps is 0",
    "bench launch -n many": "--steps",
    "bench launch -b 0": "--batch is 0",
    "bench launch -w -1": "--warmups is -1",
    "bench launch -i nan": "--interval is nan",
    "bench launch -c 9": "--cases is '9'",
    "bench launch -c 1,,2": "--cases",
    "bench launch --backend cpu": "launches no kernels",
    "bench matmul --shape 12x": "MxNxK",
    "bench matmul --shape 0x1x1": "M is 0",
    "bench matmul --shape 1x1x99999999999": "K is 99999999999",
    "bench --shape 2000000000x2000000000x2000000000": "more than the",
    "bench matmul --dtype int16": "--dtype is 'int16'",
    "bench matmul --dtype float64 --out-dtype float32": "cannot give float32",
    "bench matmul --kernel nonesuch": "no float16 kernel 'nonesuch'",
    "bench matmul --iterations 0": "--iterations is 0",
    "bench matmul --vs jax": "--vs is 'jax'",
    "bench matmul -n 5": "matmul takes no --steps",
    "bench --kernel basic": "needs the name of an operation",
    "bench add-relu-mul --size 2^47": "more than the",
    "bench add-relu-mul --size 1e6": "--size is '1e6'",
    "bench peak --backend cpu --dtype bfloat16": "no bfloat16 instruction",
    "check --backend opencl": "opencl",
    "check --device cpu:7": "there is no device cpu:7",
    "check --device cpu:0,": "''",
    "info --backend opencl": "opencl",
}


@pytest.fixture(autouse=True)
def _no_work(monkeypatch):
    monkeypatch.setattr(_case.Case, "run", lambda *_: pytest.fail("a benchmark ran"))


def assert_refused(ran, words):
    assert (ran.code, ran.out) == (2, "")
    assert len(ran.err.splitlines()) == 1 and words in ran.err


@pytest.mark.parametrize("line", MISTAKES)
def test_a_bad_flag(line):
    assert_refused(command.run(*line.split()), MISTAKES[line])


@pytest.mark.parametrize("name", ["info", "check", "bench"])
@pytest.mark.parametrize("path", ["missing/run.json", "", "x" * 300])
def test_an_unwritable_run_file(name, path, tmp_path):
    assert_refused(command.run(name, "--json", tmp_path / path), "cannot write")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("name", ["info", "check", "bench"])
def test_an_unavailable_backend(name, monkeypatch):
    monkeypatch.setitem(gpukern._backends._opened, "cuda", "no driver was found")
    assert_refused(command.run(name, "--backend", "cuda"), "unavailable: no driver was found")


def test_a_missing_peer(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert_refused(command.run("bench", "--vs", "torch"), "cannot import torch")


def test_a_mistake_leaves_an_earlier_run_file(tmp_path):
    path = tmp_path / "run.json"
    path.write_text("earlier")
    assert_refused(command.run("bench", "matmul", "--kernel", "x", "--json", path), "'x'")
    assert path.read_text() == "earlier"


@pytest.mark.parametrize("line", ["", "--help", "bench -h", "check --help", "--version"])
def test_help_fits_80_columns(line):
    ran = command.run(*line.split())
    assert ran.code == 0 and "gpukern" in ran.out
    assert max(map(len, ran.out.splitlines())) <= 80
