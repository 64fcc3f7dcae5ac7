"""Data crosses to a device and back once, whole, and in order."""

import numpy as np
import pytest

import gpukern
from support.arrays import (
    F16,
    F32,
    FLOATS,
    Placed,
    add_relu_mul_reference,
    assert_same,
    integers,
    matmul_reference,
    normal,
)

SETTINGS = [
    ("mock:0", ""),
    ("mock:0", "refuse_results"),
    ("mock:0", "unmapped_host"),
    ("mock:1", ""),
    ("mock:1", "refuse_wrap,refuse_results"),
]


@pytest.fixture(params=SETTINGS, ids=lambda pair: "-".join(filter(None, pair)))
def device(request, mock):
    mock.configure(request.param[1])
    return request.param[0]


@pytest.mark.parametrize("count", [1, 65_536, 65_537, 1_300_003])
def test_a_round_trip_keeps_every_bit(device, count):
    bits = np.random.default_rng(0).integers(1 << 32, size=count, dtype=np.uint32)
    for values in (bits.view(F32), bits.view(F16)[::-2]):
        assert gpukern.to_device(values, device=device).numpy().tobytes() == values.tobytes()


def test_to_device_copies(mock):
    for dtype in FLOATS:
        values = integers((3, 4), dtype)
        first = gpukern.to_device(values.T, device="mock:0")
        second = gpukern.to_device(first, device="cpu")
        expected, values[...] = values.T.copy(), 0
        assert_same(first.numpy(), expected)
        assert_same(second.numpy(), expected)


@pytest.mark.parametrize("layout", [{}, {"order": "F", "pad": 1}], ids=["dense", "strided"])
def test_a_long_stream_in_pieces(device, layout):
    x = Placed(normal((1201, 2003), F32), **layout)
    expected = add_relu_mul_reference(x.array, 1, 2)
    assert_same(gpukern.add_relu_mul(x.array, 1, 2, device=device).value, expected)
    gpukern.add_relu_mul(x.array, 1, 2, out=x.array, device=device)
    assert_same(x.read(), expected)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [((70_001, 24), (24, 24)), ((9, 24), (24, 70_001)), ((3001, 24, 24), (3001, 24, 24))],
    ids=["tall", "wide", "batched"],
)
def test_a_large_product_in_pieces(device, a_shape, b_shape):
    a, b = integers(a_shape, F32, 1), integers(b_shape, F32, 2)
    bias = integers(b_shape[-1], F32)
    expected = matmul_reference(a, b, F32, bias)
    assert_same(gpukern.matmul(a, b, bias=bias, device=device).value, expected)
    out = Placed.poisoned(expected.shape, F32, pad=1)
    gpukern.matmul(np.asfortranarray(a), b, bias=bias, out=out.array, device=device)
    assert_same(out.read(), expected)


def test_an_early_piece_of_out_never_overwrites_input_that_is_still_needed(device):
    a, b = integers((70_001, 24), F32, 1), integers((24, 24), F32, 2)
    expected = a @ b
    assert_same(gpukern.matmul(a, b, out=a[::-1], device=device).value, expected)


def traffic(mock, call):
    call()  # The first use runs the self-test.
    names = ("launches", "uploaded_bytes", "downloaded_bytes")
    before = np.array([mock.counter(name) for name in names])
    call()
    return tuple(np.array([mock.counter(name) for name in names]) - before)


def test_a_call_does_its_work_once(mock):
    mock.configure("unmapped_host")
    a = integers((32, 32), F32)
    moved = traffic(mock, lambda: gpukern.matmul(a, a + 1, backend="mock"))
    assert moved == (1, 2 * a.nbytes, a.nbytes)


def test_device_arrays_move_nothing(mock):
    a = gpukern.to_device(integers((32, 32), F32), backend="mock")
    assert traffic(mock, lambda: gpukern.matmul(a, a)) == (1, 0, 0)


def test_a_broadcast_batch_is_one_launch_and_is_never_expanded(mock):
    mock.configure("unmapped_host")
    a, b = integers((20, 1, 16, 16), F32), integers((30, 16, 16), F32)
    for left in (a, np.broadcast_to(a, (20, 30, 16, 16))):
        moved = traffic(mock, lambda left=left: gpukern.matmul(left, b, backend="mock"))
        assert moved[:2] == (1, a.nbytes + b.nbytes)


def test_unified_memory_uses_the_callers_arrays_in_place(mock):
    x = integers(100_000, F32)
    gpukern.add_relu_mul(x[:1], 0, 1, device="mock:1", kernel="basic")
    gpukern.empty_cache()
    before = mock.counter("allocations", 1)
    gpukern.add_relu_mul(x, 3, 1, out=x, device="mock:1", kernel="basic")
    assert mock.counter("allocations", 1) == before and mock.counter("wrapped_bytes", 1) == 0
    assert_same(x, integers(100_000, F32) + 3)


@pytest.mark.parametrize("setting", ["", "refuse_results"])
@pytest.mark.parametrize("shape", [(2100, 3), (3, 701, 2)])
def test_a_large_product_moves_in_panels_and_each_byte_once(mock, shape, setting):
    random = np.random.default_rng(0)
    a = random.integers(-9, 9, shape).astype(np.float32)[..., ::-1]
    b = random.integers(-9, 9, (shape[-1], 3001)).astype(np.float32)
    bias = b[0].copy()
    gpukern.matmul(a, b, bias=bias, device=mock.DISCRETE)  # The self-test is then behind us.
    gpukern.empty_cache()
    mock.configure(setting)
    counters = ("launches", "uploaded_bytes", "downloaded_bytes")
    before = np.array([mock.counter(name) for name in counters])
    value = gpukern.matmul(a, b, bias=bias, device=mock.DISCRETE).value
    np.testing.assert_array_equal(value, a @ b + bias)
    moved = np.array([mock.counter(name) for name in counters]) - before
    assert moved.tolist() == [4, a.nbytes + b.nbytes + bias.nbytes, value.nbytes]


def test_an_outer_product_goes_whole_since_a_panel_could_start_unaligned(mock):
    a, b = integers((4097, 1), F16, seed=1), integers((1, 2048), F16, seed=2)
    assert_same(gpukern.matmul(a, b, device=mock.DISCRETE, kernel="plain").value, a * b)


def test_page_locked_arrays_are_not_staged_until_the_process_forks(mock):
    """Our own results are such arrays. The mock refuses a transfer from any other memory."""
    code = """
        import os
        ones = np.ones((2048, 1024), np.float32)
        x, out = (gpukern.add_relu_mul(ones, 1, 2, device="mock:0").value for _ in range(2))

        def is_staged(x, out):
            gpukern.empty_cache()
            out[:], x[:] = -1, np.arange(x.shape[1])
            gpukern.add_relu_mul(x, 1, 2, out=out, device="mock:0")
            assert (out == 2 * np.arange(x.shape[1]) + 2).all()
            return mock.counter("staging_bytes") > 0

        assert not is_staged(x, out) and not is_staged(x[5:].T, out[:-5].T)
        assert not is_staged(x, x)
        assert is_staged(x[:, ::2], out[:, :512]) and is_staged(x, out[::-1])
        assert is_staged(ones, out)
        os.waitpid(os.fork() or os._exit(0), 0)
        assert is_staged(x, out) and not mock.take_violations()
    """
    done = mock.run(code)
    assert done.returncode == 0, done.stderr
