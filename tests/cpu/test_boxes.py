"""Copies and elementwise passes, whose boxes depend on the shape and on each array's order."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpukern

SIDES = st.sampled_from([1, 2, 3, 7, 16, 33, 70, 513, 4100])
SHAPES = st.lists(SIDES, min_size=1, max_size=5).filter(lambda shape: np.prod(shape) < 300_000)
scaled_sum = gpukern.elementwise(lambda x, y: x + 2 * y)


@st.composite
def views(draw, shape, dtype):
    """The same view of small integers, on the host and on the device."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in shape]
    stored = [shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    host = np.random.default_rng(stored).integers(-40, 40, stored).astype(dtype)
    host = host + 1j * host[::-1] if host.dtype.kind == "c" else host
    index, back = tuple(slice(None, None, step) for step in steps), np.argsort(order).tolist()
    return [x[index].transpose(back) for x in (host, gpukern.to_device(host, backend="cpu"))]


@settings(max_examples=150)
@given(st.data(), SHAPES, st.sampled_from(["int8", "float16", "float32", "int64", "complex128"]))
def test_assignment_between_any_layouts(data, shape, dtype):
    host, source = data.draw(views(shape, dtype))
    _, target = data.draw(views(shape, dtype))
    target[...] = source
    np.testing.assert_array_equal(target.numpy(), host)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "int32"])
@pytest.mark.parametrize("shape", [(16, 16), (37, 531), (531, 37), (3, 70, 300)], ids=str)
def test_a_transposing_copy_keeps_every_bit(shape, dtype):
    """Random bits hold signalling NaNs and subnormals."""
    noise = np.random.default_rng(shape).bytes(np.prod(shape) * np.dtype(dtype).itemsize)
    host = np.frombuffer(noise, dtype).reshape(shape)
    turned = (*range(len(shape) - 2), len(shape) - 1, len(shape) - 2)
    target = gpukern.to_device(np.zeros(host.transpose(turned).shape, dtype), backend="cpu")
    target[...] = gpukern.to_device(host, backend="cpu").transpose(turned)
    assert target.numpy().tobytes() == host.transpose(turned).tobytes()


@settings(max_examples=150)
@given(st.data(), SHAPES, st.sampled_from(["float16", "float32", "float64"]))
def test_elementwise_on_any_layouts(data, shape, dtype):
    broadcast = [data.draw(st.sampled_from([1, size])) for size in shape]
    (x, _), (y, _), (out, _) = (data.draw(views(s, dtype)) for s in (shape, broadcast, shape))
    scaled_sum(x, y, out=out, backend="cpu")
    np.testing.assert_array_equal(out, x + 2 * y)


@pytest.mark.parametrize("shape", [(300, 3, 2), (5, 70, 2), (17, 2), (600, 2)], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_a_triangle_is_mirrored_whole(shape, order):
    a = np.random.default_rng(shape).integers(-9, 9, shape).astype(np.float32)
    out = np.full((*shape[:-1], shape[-2]), np.nan, np.float32, order)
    gpukern.matmul(a, a.swapaxes(-1, -2), out=out, backend="cpu")
    np.testing.assert_array_equal(out, a @ a.swapaxes(-1, -2))
