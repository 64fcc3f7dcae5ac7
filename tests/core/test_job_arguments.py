"""The operations of a whole job refuse bad arguments, by name and with the remedy."""

import inspect
import itertools
import math

import numpy as np
import pytest

import gpukern
from support.arrays import F16, F32, assert_same

X, CPU = np.ones((2, 4), F32), {"backend": "cpu"}
add = gpukern.elementwise(lambda *arrays: sum(arrays))


def ones(*shape):
    return np.ones(shape, F32)


CASES = [
    (gpukern.matmul, (X, X.T), {"residual": ones(3)}, ValueError, r"residual.*\(3,\)"),
    (gpukern.matmul, (X, X.T), {"residual": 1j}, TypeError, "residual.*real"),
    (gpukern.softmax, (X.astype(int),), {}, TypeError, "int64.*astype"),
    (gpukern.softmax, (ones(),), {}, ValueError, "axis"),
    (gpukern.softmax, (X,), {"bias": ones(3)}, ValueError, r"bias.*\(3,\)"),
    (gpukern.softmax, (X,), {"scale": ones(4)}, ValueError, "scale.*scalar"),
    (gpukern.softmax, (X,), {"out": X.astype(F16)}, TypeError, "float16.*float32"),
    (gpukern.layer_norm, (X, ones(3)), {}, ValueError, r"weight.*\(3,\)"),
    (gpukern.layer_norm, (X, None, "b"), {}, TypeError, "bias"),
    (gpukern.rms_norm, (X,), {"eps": -1}, ValueError, "eps"),
    (gpukern.rms_norm, (X,), {"out": ones(4, 2)}, ValueError, r"out.*\(4, 2\)"),
    (gpukern.top_k, (X, 5), {}, ValueError, "k is 5"),
    (gpukern.top_k, (X, -1), {}, ValueError, "k is -1"),
    (gpukern.top_k, (X, 1.0), {}, TypeError, "k is 1.0"),
    (gpukern.top_k, (ones(3000), 2049), {}, ValueError, "2,?048"),
    (gpukern.top_k, (X, 1), {"out": ones(2, 1)}, TypeError, "tuple of 2"),
    (gpukern.attention, (X, ones(2, 3), X), {}, ValueError, r"\(2, 4\).*\(2, 3\)"),
    (gpukern.attention, (X, X, ones(3, 4)), {}, ValueError, r"\(3, 4\)"),
    (gpukern.attention, (ones(4), X, X), {}, ValueError, r"\(4,\)"),
    (gpukern.attention, (X, X, X), {"bias": ones(3)}, ValueError, r"bias.*\(3,\)"),
    (add, (X, ones(3)), {}, ValueError, r"\(2, 4\).*\(3,\)"),
    (add, (X.astype(int),), {}, TypeError, "argument 1.*int64"),
    (add, (1, 2), {}, TypeError, "no array"),
    (add, (X,) * 20, {}, ValueError, "20 arrays"),
    (gpukern.zeros, ((2, -1), F32), {}, ValueError, "-1"),
    (gpukern.empty, (2.5, F32), {}, TypeError, "2.5"),
    (gpukern.empty, (2, "int16"), {}, TypeError, "int16"),
]


@pytest.mark.parametrize(("function", "arguments", "options", "error", "message"), CASES)
def test_a_bad_argument(function, arguments, options, error, message):
    name = "elementwise" if function is add else function.__name__
    with pytest.raises(error, match=f"^{name}: .*{message}"):
        function(*arguments, **options, **CPU)


def long_program(x):
    for _ in range(500):
        x = np.tanh(x)
    return x


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: np.arctan(x), TypeError, "np.arctan"),
        (lambda x: x // 2, TypeError, "floor_divide"),
        (lambda x: x if x > 0 else -x, TypeError, "`if`"),
        (lambda x: x.sum(), TypeError, r"\.sum"),
        (lambda x: np.sum(x), TypeError, "np.sum"),
        (lambda x: x[0], TypeError, "indexing"),
        (lambda x: math.exp(x), TypeError, "math module"),
        (lambda x: x & x, TypeError, "comparisons"),
        (lambda x: x + X, TypeError, "not one of its arguments"),
        (lambda x: (x, x), TypeError, "one value"),
        (long_program, ValueError, "steps"),
    ],
)
def test_elementwise_names_what_it_cannot_fuse(function, error, message):
    with pytest.raises(error, match=f"^elementwise: .*{message}"):
        gpukern.elementwise(function)(X, **CPU)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x * float(x.sum()), ValueError, "(?i)reading a DeviceArray"),
        (lambda x: gpukern.matmul(x, X.T), ValueError, "to_device"),
        (lambda x: gpukern.softmax(x, verify=True), ValueError, "verify"),
        (lambda x: 3, TypeError, "returns a int"),
    ],
)
def test_a_graph_refuses_what_it_cannot_replay(function, error, message):
    with pytest.raises(error, match=message):
        gpukern.graph(function, **CPU)(X)
    assert_same(gpukern.softmax(X, **CPU).value, X / 4)  # Nothing is left recording.


def test_a_graphs_other_arguments_select_the_recording():
    recorded = []
    scaled = gpukern.graph(lambda x, by: recorded.append(by) or x * by, **CPU)
    for by in (2, 3, 2, 0.0, -0.0):
        assert_same(scaled(X, by).value, X * by)
    assert len(recorded) == 4
    with pytest.raises(TypeError, match="hashable"):
        scaled(X, [2])


def test_a_replay_allocates_nothing_and_recordings_are_bounded(mock):
    twice = gpukern.graph(lambda x: (x + 1) * 2, device="mock:0")
    gpukern.empty_cache()
    start = mock.counter("device_bytes")
    for size in range(60):
        twice(np.ones((1 << 20) + size, F32))
    gpukern.empty_cache()
    assert mock.counter("device_bytes") - start < (1 << 30) / 6
    twice(X)
    before = mock.counter("allocations")
    assert_same(twice(X).value, X * 4)
    assert mock.counter("allocations") == before


@pytest.mark.parametrize(
    "call",
    [
        lambda **k: gpukern.matmul(X, X.T, activation="gelu", residual=X[:, :2], **k),
        lambda **k: gpukern.softmax(X, **k),
        lambda **k: gpukern.layer_norm(X, **k),
        lambda **k: gpukern.rms_norm(X, **k),
        lambda **k: gpukern.top_k(X, 2, **k),
        lambda **k: gpukern.attention(X, X, X, **k),
        lambda **k: add(X, X, **k),
    ],
)
@pytest.mark.parametrize("fault", ["wrong", "nan"])
def test_verify_catches_a_wrong_element(mock, call, fault):
    call(device="mock:0", verify=True)  # Past the self-test, a fault withdraws no kernel.
    mock.configure(fault)
    with pytest.raises(gpukern.VerificationError):
        call(device="mock:0", verify=True)


ODD = [None, "x", b"x", -1, 2**70, 1.5, math.nan, 1j, [], [[1], [1, 2]], {}, object(), int, (1, 2)]
ODD += [ones(3), X.astype(object), np.array(["a"]), X.astype("M8[s]"), np.zeros(2, "f4,f4"), ...]


@pytest.mark.parametrize(
    ("function", "good"),
    [
        (gpukern.matmul, {"a": X, "b": X.T}),
        (gpukern.add_relu_mul, {"x": X, "bias": 1, "scale": 1}),
        (gpukern.softmax, {"x": X}),
        (gpukern.layer_norm, {"x": X}),
        (gpukern.top_k, {"x": X, "k": 1}),
        (gpukern.attention, {"q": X, "k": X, "v": X}),
        (gpukern.to_device, {"array": X}),
        (gpukern.empty, {"shape": 2, "dtype": F32}),
        (gpukern.kernels, {"op": "matmul"}),
    ],
)
def test_anything_anywhere_works_or_gets_our_own_message(function, good):
    for name, value in itertools.product(inspect.signature(function).parameters, ODD):
        if name == "progress" and callable(value):
            continue  # Its errors are its own.
        try:
            with np.errstate(all="ignore"):
                function(**good | CPU | {name: value})
        except (TypeError, ValueError, MemoryError) as error:
            assert str(error).startswith(f"{function.__name__}: "), (name, value)
