"""Every shader is linted as the fake compiles it. It must refuse these invalid ones."""

import numpy as np
import pytest

from support.metal import HEADER, run_shader
from support.tools import require_emulator

require_emulator("metal")

OUT = "device float* y [[buffer(0)]]"


def shader(body="y[0] = 1;", parameters=OUT, before="", after=""):
    return f"{HEADER}{before}\nkernel void k({parameters}) {after} {{ {body} }}"


INVALID = {
    "all scalars, or all vectors": shader(
        parameters=f"{OUT}, uint3 g [[threadgroup_position_in_grid]], "
        "uint t [[thread_position_in_threadgroup]]"
    ),
    "cannot be of type int": shader(parameters=f"{OUT}, int t [[thread_position_in_grid]]"),
    "unknown attribute": shader(parameters=f"{OUT}, uint t [[thread_position]]"),
    "index is repeated": shader(parameters=f"{OUT}, device float* x [[buffer(0)]]"),
    "indices end at 30": shader(parameters="device float* y [[buffer(31)]]"),
    "must be a device or constant": shader(parameters=f"{OUT}, float x [[buffer(1)]]"),
    "exceeds the maximum allowed": shader(
        "threadgroup float s[8200]; s[int(y[0])] = y[1];"
        "threadgroup_barrier(mem_flags::mem_threadgroup); y[0] = s[int(y[1])];"
    ),
    "reference needs an address space": shader("float* p = y; *p = 1;"),
    "needs an address space": shader(before="void f(float& x) { x = 1; }"),
    "cast's type needs": shader("*(float*)y = 1;"),
    "max_total_threads_per_threadgroup": shader(after="[[max_total_threads_per_threadgroup(32)]]"),
    "recursion": shader(
        before="int f(int); int g(int x) { return f(x); } int f(int x) { return g(x); }"
    ),
    "goto": shader("goto end; end: y[0] = 1;"),
    "lambdas": shader("auto f = [] { return 1.0f; }; y[0] = f();"),
    "long long": shader("long long i = 0; y[i] = 1;"),
    "double": shader("double x = 1; y[0] = float(x);"),
    "derived classes": shader(before="struct A {}; struct B : A {};"),
    "loses floating-point precision": shader("half h = y[0]; y[0] = h;"),
    "C++17": shader("if constexpr (true) y[0] = 1;"),
    "constant address space": shader(before="constexpr int kOne = 1;"),
    "one type": shader(
        "simdgroup_half8x8 a(half(1)); simdgroup_float8x8 c(1.0f);"
        "simdgroup_multiply_accumulate(c, a, a, c); simdgroup_store(c, y);"
    ),
    "poisoned": shader("int fragment = 0; y[fragment] = 1;"),
    "cannot initialize": shader("threadgroup float* p = y; *p = 1;"),
}


def test_a_valid_shader_runs():
    y = np.zeros(2, np.float32)
    assert run_shader(shader(), "k", [y]) == ""
    assert y.tolist() == [1, 0]


@pytest.mark.parametrize(
    "body", ["int64_t i = int(y[1]); y[i] = 1;", "y[int(y[1]) * 2L] = 1;", "y[(y + 1) - y] = 1;"]
)
def test_64_bit_integers_are_refused_where_the_gpu_lacks_them(monkeypatch, body):
    y = np.zeros(2, np.float32)
    assert run_shader(shader(body), "k", [y]) == ""
    monkeypatch.setenv("FAKE_METAL_GPU", "amd")
    assert "no 64-bit integers" in run_shader(shader(body), "k", [y])


@pytest.mark.parametrize("complaint", INVALID)
def test_an_invalid_shader_is_refused(complaint):
    assert complaint in run_shader(INVALID[complaint], "k", [np.zeros(2, np.float32)])
