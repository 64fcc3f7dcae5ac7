"""Products that are larger than the device, and their progress."""

import numpy as np
import pytest

import gpukern
from support.arrays import F16, F32, I8, assert_same, integers, normal
from support.quantized import exact_operand


@pytest.fixture
def small_card(mock):
    mock.configure("capacity=400000")
    return mock


def in_blocks(a, b, **options):
    calls = []
    result = gpukern.matmul(a, b, backend="mock", progress=lambda *x: calls.append(x), **options)
    total = calls[-1][1]  # It starts again, in smaller blocks, if memory runs short.
    assert total > 1
    assert calls[-total:] == [(done, total) for done in range(1, total + 1)]
    return result


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((400, 150), (150, 380)),
        ((9, 30_000), (30_000, 7)),
        ((3, 40, 50, 20), (40, 20, 30)),
        ((200_000,), (200_000,)),
        ((5000, 40), (40,)),
    ],
    ids=str,
)
def test_they_need_no_flag(small_card, a_shape, b_shape):
    a, b = integers(a_shape, F32, 1), integers(b_shape, F32, 2)
    value, timing = gpukern.matmul(a, b, backend="mock")
    assert_same(np.asarray(value), np.asarray(a @ b))
    assert timing.upload_s <= timing.wall_s
    assert_same(np.asarray(in_blocks(a, b).value), np.asarray(a @ b))


def test_the_epilogue_comes_once_and_the_sums_are_rounded_once(small_card):
    a, b = integers((12, 40_000), F16, 1), integers((40_000, 10), F16, 2)
    bias, out = integers((10,), F32, 3), integers((12, 10), F16, 4)
    expected = np.maximum(a.astype(F32) @ b.astype(F32) + bias, 0) * 0.5 + out
    in_blocks(a, b, bias=bias, activation="relu", scale=0.5, residual=out, out=out, verify=True)
    assert_same(out, expected.astype(F16))


def test_files_and_an_out_that_is_an_operand(small_card, tmp_path):
    a = np.memmap(tmp_path / "a", F32, "w+", shape=(300, 300))
    a[:] = integers(a.shape, F32)
    expected = np.array(a @ a)
    assert in_blocks(a, a, out=a).value is a
    assert_same(np.array(a), expected)


def test_every_kind_of_operand(small_card):
    a, b = integers((30, 9000), I8, 1), integers((9000, 40), I8, 2)
    assert_same(in_blocks(a, b, out_dtype=np.int32, bias=3).value, a.astype(np.int32) @ b + 3)
    weights, wide = exact_operand(b.shape, I8, (128, 3))
    assert_same(in_blocks(a.astype(F32), weights).value, (a @ wide).astype(F32))
    z = (a[:9] + 2j * a[9:18]).astype(np.complex64)
    np.testing.assert_array_equal(
        in_blocks(z, b[:, :8], scale=1j, bias=1).value, (z @ b[:, :8] + 1) * 1j
    )
    resident = gpukern.to_device(b[:, :3].astype(F32), backend="mock")
    assert_same(in_blocks(a.astype(F32), resident).value.numpy(), a.astype(F32) @ b[:, :3])


@pytest.mark.parametrize("shape", [(500, 90), (20, 20_000)], ids=str)
def test_a_gram_matrix_stays_symmetric(small_card, shape):
    a = normal(shape, F32)
    value = in_blocks(a, a.T, verify=True).value
    assert_same(value, value.T)


def test_reproducible_bits_are_those_of_a_device_with_room(mock):
    a, b = normal((70, 3000), F32, 1), normal((3000, 60), F32, 2)
    whole = gpukern.matmul(a, b, reproducible=True, backend="mock").value
    gpukern.empty_cache()
    mock.configure("capacity=400000")
    assert_same(in_blocks(a, b, reproducible=True).value, whole)


def test_an_interrupt_leaks_nothing(small_card):
    def stop(done, total):
        raise KeyboardInterrupt

    a = integers((400, 400), F32)
    with pytest.raises(KeyboardInterrupt):
        gpukern.matmul(a, a, backend="mock", progress=stop)
    assert_same(gpukern.matmul(a, a, backend="mock").value, a @ a)


def test_progress_moves_where_memory_is_no_limit_and_ends_on_small_work():
    calls = []
    x = integers((300_000, 40), F32)
    value = gpukern.matmul(x.T, x, backend="cpu", progress=lambda *x: calls.append(x)).value
    assert len(calls) > 1
    assert_same(value, x.T @ x)
    gpukern.matmul(x[:0], x.T[:, :2], backend="cpu", progress=lambda *x: calls.append(x))
    assert calls[-1] == (1, 1)
    with pytest.raises(TypeError, match="done, total"):
        gpukern.matmul(x, x.T, progress=True)
