"""Builds driver.cpp and talks to it, with the same keywords as gpukern's own functions."""

import ctypes
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from gpukern._dtypes import DTYPES

CSRC = Path(__file__).parents[2] / "csrc"


def build(compiler, program):
    """Compiles the backend and the driver into one static program."""
    sources = [
        *sorted((CSRC / "cpu").rglob("*.cpp")),
        *(
            CSRC / "core/runtime" / f"{name}.cpp"
            for name in ("element_conversion", "placement", "thread_count", "threads")
        ),
        Path(__file__).with_suffix(".cpp"),
    ]
    flags = ["-std=c++17", "-O2", "-ffp-contract=off", "-Wall", "-Wextra", "-Werror", f"-I{CSRC}"]

    def compile_one(source):
        target = program.with_name(f"{source.stem}.o")
        subprocess.run([compiler, *flags, "-c", source, "-o", target], check=True)
        return target

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compile_one, sources))
    subprocess.run([compiler, "-static", "-pthread", *objects, "-o", program], check=True)


def span(array):
    """The memory between the array's lowest and highest bytes, and its first element's offset."""
    reaches = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    below = -sum(reach for reach in reaches if reach < 0)
    length = sum(map(abs, reaches)) + array.itemsize if array.size else 0
    return (ctypes.c_char * length).from_address(array.ctypes.data - below), below


class Driver:
    def __init__(self, command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.kernels = self.process.stdout.readline().decode().split()

    def close(self):
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0

    def matmul(self, a, b, *, out, kernel, bias=0.0, activation=None, scale=1.0):
        dtype = np.result_type(a, b)
        sum_type = np.promote_types(dtype, np.float32).type
        *batch, m, n = (1,) * (4 - out.ndim) + out.shape
        k = a.shape[-1]
        vector, scalar = (bias, 0) if np.ndim(bias) else ([], bias)
        epilogue = float(sum_type(scalar)), float(sum_type(scale)), int(activation == "relu")
        self._say("matmul", kernel, DTYPES.index(dtype), *batch, m, n, k, *epilogue)
        self._send(np.broadcast_to(a, (*batch, m, k)))
        self._send(np.broadcast_to(b, (*batch, k, n)))
        self._send(out)
        self._send(np.array(vector, sum_type))
        self._receive(out)

    def add_relu_mul(self, x, bias, scale, *, out, kernel):
        out[...] = x
        self._say("add_relu_mul", kernel, x.size, bias, scale)
        self._send(out)
        self._receive(out)

    def peak(self, row, iterations):
        self._say("peak", row, iterations)
        outputs = np.empty(int(self.process.stdout.readline()), np.float32)
        self._receive(outputs)
        return outputs

    def _say(self, *words):
        self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        self.process.stdin.flush()

    def _send(self, array):
        memory, first = span(array)
        code = DTYPES.index(np.dtype(array.dtype.type))
        strides = (0,) * (4 - array.ndim) + array.strides
        self._say(code, int(not array.dtype.isnative), *strides, first, len(memory))
        self.process.stdin.write(memory)

    def _receive(self, array):
        self.process.stdin.flush()
        memory, _ = span(array)
        assert self.process.stdout.readinto(memory) == len(memory), "the driver died"
