"""A toolkit that cannot build our kernels costs its backend, and says why when it is asked for."""

import os
import subprocess

import pytest

from gpukern import _backends, _core
from support.tools import ROOT, require_tool

CMAKE = require_tool("cmake", "pip install cmake")
NVCC = """#!/bin/sh
case "$*" in
  --version) echo "Cuda compilation tools, release 12.4" ;;
  *"-Xcompiler -a,b"*) ;;
  *) echo "host_config.h:143:2: error: #error -- unsupported GNU version" >&2; exit 1 ;;
esac
"""


@pytest.fixture
def configure(tmp_path):
    def run(**variables):
        (tmp_path / "nvcc").write_text(NVCC)
        (tmp_path / "nvcc").chmod(0o755)
        (tmp_path / "csrc/cuda").mkdir(parents=True)
        (tmp_path / "csrc/cuda/CMakeLists.txt").touch()
        (tmp_path / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.25)
            project(gpukern LANGUAGES NONE)
            include({ROOT}/cmake/Options.cmake)
            include({ROOT}/cmake/Backends.cmake)
            gpukern_add_backend(cuda)
        """)
        environment = {k: v for k, v in os.environ.items() if not k.startswith("GPUKERN_")}
        environment |= {"CUDACXX": str(tmp_path / "nvcc"), **variables}
        command = [CMAKE, "-S", tmp_path, "-B", tmp_path / "build"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr, (tmp_path / "build/_build.txt").read_text()

    return run


def test_a_refusal_is_a_warning_and_is_kept(configure):
    output, finding = configure()
    assert "CMake Warning" in output and "building cuda" not in output
    assert "unsupported GNU version" in finding and "GPUKERN_CUDA_FLAGS" in finding


def test_flags_reach_the_compiler(configure):
    assert "building cuda: CUDA 12.4" in configure(GPUKERN_CUDA_FLAGS="-Xcompiler -a,b")[0]


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"GPUKERN_BACKENDS": "cpu"}, "GPUKERN_BACKENDS was cpu; add cuda"),
        ({"CUDACXX": "/bin/false"}, "/bin/false does not run"),
    ],
)
def test_the_finding_is_shown_at_run_time(configure, variables, reason, tmp_path, monkeypatch):
    configure(**variables)
    monkeypatch.setattr(_core, "__file__", str(tmp_path / "build/_core.so"))
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert reason in _backends._open("cuda")
