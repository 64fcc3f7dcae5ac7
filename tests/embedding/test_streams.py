"""stream= on the mock device, whose streams run nothing until their owner waits."""

import numpy as np
import pytest

import gpukern

STREAM = 0x10000


class Stream:
    def __cuda_stream__(self):
        return 0, STREAM


def resident(mock, *arrays):
    return [gpukern.to_device(array, device=mock.DISCRETE) for array in arrays]


@pytest.mark.parametrize(
    "stream", [STREAM, np.uint64(STREAM), Stream(), 0], ids=lambda s: type(s).__name__
)
@pytest.mark.parametrize("bias_dtype", [np.float16, np.float32])
def test_a_call_only_enqueues(mock, stream, bias_dtype):
    a = (np.arange(35).reshape(5, 7) % 4 - 2).astype(np.float16)
    bias = np.arange(-9, -4).astype(bias_dtype)
    x, y, shift, out = resident(mock, a, a.T, bias, np.zeros((5, 5), np.float16))
    product = gpukern.matmul(x, y, bias=shift, activation="relu", scale=2.0, out=out, stream=stream)
    streamed = gpukern.add_relu_mul(product, 1, 3, out=out, stream=stream)
    for result in (product, streamed):
        assert (result.value, result.timing, result.device) == (out, None, out.device)
        assert "enqueued" in repr(result)
    assert product.kernel in [kernel.name for kernel in gpukern.kernels("matmul", device=x.device)]
    assert not out.numpy().any()
    mock.synchronize()
    np.testing.assert_array_equal(out.numpy(), (np.maximum(a @ a.T + bias, 0) * 2 + 1) * 3)


@pytest.mark.parametrize("stream", [STREAM, Stream(), 0], ids=lambda s: type(s).__name__)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("b_dtype", [None, np.int8])
def test_a_product_with_no_bias_only_enqueues(mock, stream, dtype, b_dtype):
    a = (np.arange(35).reshape(5, 7) % 4 - 2).astype(np.int8)
    hosts = a.astype(dtype), a.T.astype(b_dtype or dtype), np.zeros((5, 5), dtype)
    x, y, out = resident(mock, *hosts)
    activation = None if dtype is np.complex64 else "relu"
    result = gpukern.matmul(x, y, activation=activation, scale=-2.0, out=out, stream=stream)
    assert (result.value, result.timing, result.device) == (out, None, out.device)
    assert not out.numpy().any()
    mock.synchronize()
    expected = np.maximum(a @ a.T, 0) if activation else a @ a.T
    np.testing.assert_array_equal(out.numpy(), -2 * expected)


def test_arrays_of_mixed_types_or_devices(mock):
    ones = np.ones((2, 2), np.float32)
    half, single, out = resident(mock, ones.astype(np.float16), ones, ones * 0)
    for b in (half, single):
        gpukern.matmul(half, b, bias=resident(mock, ones[0])[0], out=out, stream=STREAM)
        mock.synchronize()
        assert (out.numpy() == 3).all()
    elsewhere = gpukern.to_device(ones[0], backend="cpu")
    with pytest.raises(ValueError, match="bias is on cpu:0"):
        gpukern.matmul(single, single, bias=elsewhere, out=out, stream=STREAM)
    with pytest.raises(ValueError, match="b is on cpu:0"):
        gpukern.matmul(single, gpukern.to_device(ones, backend="cpu"), out=out, stream=STREAM)


@pytest.mark.parametrize(
    ("change", "error", "text"),
    [
        ({"out": None}, ValueError, "needs out="),
        ({"out": np.zeros((2, 2), np.float32)}, ValueError, "on the device"),
        ({"b": np.ones((2, 2), np.float32)}, ValueError, "on the device"),
        ({"bias": [1, 2]}, ValueError, "on the device"),
        ({"verify": True}, ValueError, "verify"),
        ({"backend": "cpu"}, ValueError, "another device"),
        ({"out_dtype": np.float64}, TypeError, "out_dtype"),
        ({"kernel": "missing"}, ValueError, "no kernel"),
        ({"stream": -1}, ValueError, "no stream's handle"),
        ({"stream": 7}, ValueError, "no stream's handle"),
        ({"stream": 2**64}, ValueError, "no stream's handle"),
        ({"stream": True}, TypeError, "__cuda_stream__"),
    ],
)
def test_what_cannot_be_enqueued_is_refused(mock, change, error, text):
    a, out = resident(mock, np.ones((2, 2), np.float32), np.zeros((2, 2), np.float32))
    with pytest.raises(error, match=text):
        gpukern.matmul(**{"a": a, "b": a, "out": out, "stream": STREAM, **change})
    mock.synchronize()
    assert not out.numpy().any()
