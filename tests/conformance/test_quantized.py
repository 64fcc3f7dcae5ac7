"""`quantize`, `Quantized` and the narrow types, as a user meets them on each device."""

import pickle

import ml_dtypes
import numpy as np
import pytest

import gpukern
from support.arrays import BF16, E4M3, E5M2, F16, F32, F64, I4, I8, NARROW, assert_same, normal
from support.forced import device_dtypes
from support.quantized import exact_operand

LARGEST = {I8: 127, I4: 7, E4M3: 448, E5M2: 57344}


@pytest.mark.parametrize("narrow", NARROW, ids=str)
def test_quantize_follows_its_definition(device, narrow):
    x = normal((2, 11, 9), F32)
    x[0, :4, :5] = 0
    q = gpukern.quantize(x, narrow, block=(4, 5), device=device, verify=True)
    assert (q.shape, q.block, q.scales.shape, q.scales.dtype) == (x.shape, (4, 5), (2, 3, 2), F32)
    for i, j in np.ndindex(3, 2):
        block = np.s_[1, 4 * i : 4 * i + 4, 5 * j : 5 * j + 5]
        assert q.scales[1, i, j] == pytest.approx(abs(x[block]).max() / LARGEST[narrow], rel=1e-6)
        ratio = x[block] / q.scales[1, i, j]
        assert_same(
            q.values[block], (np.rint(ratio) if narrow in (I8, I4) else ratio).astype(narrow)
        )
    assert not q.dequantize()[0, :4, :5].any()


def test_ties_go_to_even(device):
    q = gpukern.quantize(np.array([[127, 0.5, 1.5, -2.5]], F32), I8, device=device)
    assert q.values.tolist() == [[127, 0, 2, -2]]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_an_error_or_in_a_graph_spoils_its_block(device, bad):
    x = np.ones((2, 32), F32)
    x[1, 5] = bad
    with pytest.raises(ValueError, match="NaN or infinity"):
        gpukern.quantize(x, I8, device=device)
    through = gpukern.graph(
        lambda x: gpukern.quantize(x, I8, block=(1, None)).dequantize(), device=device
    )
    value = through(x).value
    assert np.isnan(value[1]).all()
    assert np.allclose(value[0], 1)


@pytest.mark.parametrize("narrow", NARROW, ids=str)
def test_device_arrays_convert_as_numpy_does(device, narrow):
    x = np.arange(256, dtype=np.uint8).view(narrow)
    x = (x.astype(I8).astype(I4) if narrow == I4 else x).reshape(16, 16)
    on_device = gpukern.to_device(x, device=device)
    assert_same(on_device.astype(F32).numpy(), x.astype(F32))
    assert on_device.T[::3].copy().numpy().tobytes() == x.T[::3].tobytes()
    assert on_device[np.array([2, 0])].numpy().tobytes() == x[[2, 0]].tobytes()
    floats = np.linspace(-7.9, 7.9, 301, dtype=F32)
    if narrow in (E4M3, E5M2):
        floats = np.concatenate(
            [floats * 2.0**e for e in (-17, -9, 0, 6, 13)] + [np.float32([np.nan, np.inf, 464, 17])]
        )
    with np.errstate(all="ignore"):
        expected = floats.astype(narrow).astype(F32)
    assert_same(
        gpukern.to_device(floats, device=device).astype(narrow).numpy().astype(F32), expected
    )


@pytest.mark.parametrize(
    ("narrow", "block"),
    [(I4, (4, 1)), (I4, (1, 4)), (I4, (None, None)), (I8, (None, 1)), (E4M3, (2, 2))],
    ids=str,
)
def test_a_device_holds_the_same_numbers_on_either_side_of_a_product(device, narrow, block):
    host, wide = exact_operand((9, 7), narrow, block)
    q = gpukern.to_device(host, device=device)
    for same in (q, q.T.T, pickle.loads(pickle.dumps(q)), gpukern.to_device(q)):
        assert (same.shape, same.block) == (host.shape, block)
        assert same.values.numpy().tobytes() == host.values.tobytes()
        assert_same(same.dequantize().numpy(), wide.astype(F32))
    for dtype in {F16, F64} & set(device_dtypes(device)):
        x, bias = exact_operand((7, 9), dtype)[0], np.arange(9, dtype=F32)
        assert_same(gpukern.matmul(x, q).value.numpy(), (x @ wide).astype(dtype))
        assert_same(gpukern.matmul(x.T, q.T).value.numpy(), (x.T @ wide.T).astype(dtype))
        left = gpukern.matmul(q, x, bias=bias, residual=bias[:, None], verify=True).value.numpy()
        assert_same(left, (wide @ x + bias + bias[:, None]).astype(dtype))
        assert_same(gpukern.matmul(q, x[:, 0]).value.numpy(), (wide @ x[:, 0]).astype(dtype))
    assert_same(gpukern.matmul(q, q.T, verify=True).value.numpy(), (wide @ wide.T).astype(F32))


@pytest.mark.parametrize("narrow", NARROW, ids=str)
def test_real_data_verifies(device, narrow):
    m, n, k = (5, 24, 256) if device.emulated else (70, 300, 2048)
    x, w = normal((m, k), F32, 1), normal((k, n), F32, 2)
    weights = gpukern.quantize(w, narrow, block=(128, 1), device=device)
    for left in (
        x.astype(F16),
        x.astype(BF16),
        x,
        gpukern.quantize(abs(x), narrow, block=(1, None), device=device),
    ):
        gpukern.matmul(left, weights, activation="silu", device=device, verify=True)
    whole = [gpukern.quantize(abs(y), narrow, device=device) for y in (x, w)]
    gpukern.matmul(*whole, out_dtype=BF16, device=device, verify=True)


def test_an_exact_product_takes_an_epilogue_of_integers(device):
    a, b = np.full((3, 40), 127, I8), np.full((40, 2), -128, I8)
    bias, residual = np.array([2**24 + 1, -1]), np.full((3, 2), 2**30 + 1, np.int32)
    value = gpukern.matmul(
        a,
        b,
        bias=bias,
        activation="relu",
        scale=3,
        residual=residual,
        out_dtype=np.int32,
        device=device,
        verify=True,
    ).value
    assert_same(value, (np.maximum(-127 * 128 * 40 + bias, 0) * 3 + residual).astype(np.int32))


@pytest.mark.parametrize("lines", [16, 100, 129, 300])
def test_panels_never_widen_a_whole_operand(mock, lines):
    k = 1 << 16
    x = gpukern.to_device(np.ones((1, k), F32), device=mock.DISCRETE)
    weights = gpukern.to_device(gpukern.quantize(np.ones((k, lines), F32), I8), device=x.device)
    gpukern.matmul(x, weights, kernel="panels")  # The self-test is then behind us.
    gpukern.empty_cache()
    before = mock.counter("device_bytes")
    value = gpukern.matmul(x, weights, kernel="panels").value
    assert 0 < mock.counter("device_bytes") - before < 4 * k * lines  # The pool keeps it all.
    np.testing.assert_allclose(value.numpy(), k, rtol=1e-5)


def test_empty_operands(device):
    for m, n, k in [(2, 3, 0), (0, 3, 4), (2, 0, 4)]:
        q = gpukern.to_device(
            gpukern.quantize(np.ones((k, n), F32), I4, device=device), device=device
        )
        assert_same(
            gpukern.matmul(np.ones((m, k), F16), q, bias=1).value.numpy(),
            np.full((m, n), 1 + k, F16),
        )
        exact = gpukern.matmul(
            np.ones((m, k), I8), np.ones((k, n), I8), out_dtype=np.int32, device=device
        )
        assert_same(exact.value, np.full((m, n), k, np.int32))


def test_mixed_types_keep_their_result_type(device):
    for a, b in [(I8, F16), (F32, I8), (E4M3, F16), (BF16, E5M2), (E4M3, E5M2), (I4, F32)]:
        try:
            expected = np.result_type(a, b)
        except TypeError:  # Older releases of ml_dtypes mix fewer types.
            assert a in (E4M3, BF16)
            continue
        value = gpukern.matmul(
            np.ones((2, 3), a), np.ones((3, 2), b), device=device, verify=True
        ).value
        assert_same(value, np.full((2, 2), 3, expected))


def test_quantising_inside_a_graph(device):
    weights = gpukern.to_device(
        gpukern.quantize(normal((64, 8), F32), I8, block=(None, 1)), device=device
    )

    def layer(x):
        return gpukern.matmul(gpukern.quantize(x, I8, block=(1, None)), weights)

    recorded = gpukern.graph(layer, device=device)
    for seed in range(2):
        x = normal((3, 64), F32, seed)
        assert_same(recorded(x).value, layer(gpukern.to_device(x, device=device)).value.numpy())


ONES = np.ones((4, 6), I8)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: gpukern.matmul(ONES, ONES.T), TypeError, "out_dtype=np.int32"),
        (
            lambda: gpukern.matmul(ONES.astype(E4M3), ONES.T.astype(E4M3)),
            TypeError,
            "out_dtype=np.float32",
        ),
        (lambda: gpukern.matmul(ONES, ONES.T, out_dtype=F32), TypeError, "make out_dtype int32"),
        (
            lambda: gpukern.matmul(ONES, ONES.T, out_dtype=np.int32, scale=0.5),
            TypeError,
            "Quantized",
        ),
        (
            lambda: gpukern.matmul(ONES, ONES.T, out_dtype=np.int32, activation="gelu"),
            TypeError,
            "leave",
        ),
        (
            lambda: gpukern.matmul(ONES.astype(int), gpukern.Quantized(ONES.T, 1)),
            TypeError,
            "astype",
        ),
        (
            lambda: gpukern.Quantized(ONES, np.ones((2, 2)), (2, 2)),
            ValueError,
            r"of shape \(2, 3\)",
        ),
        (lambda: gpukern.Quantized(ONES, np.ones(4), (None, 1)), ValueError, r"of shape \(1, 6\)"),
        (lambda: gpukern.Quantized(ONES, 1, (0, 1)), ValueError, "positive"),
        (lambda: gpukern.Quantized(ONES, 1, 128), TypeError, r"\(128, 1\)"),
        (lambda: gpukern.Quantized(ONES[0], 1), ValueError, "two axes"),
        (lambda: gpukern.Quantized(ONES.astype(F32), 1), TypeError, "int8"),
        (lambda: gpukern.quantize(ONES, I8), TypeError, "float32"),
        (lambda: gpukern.quantize(ONES * 1.0, ml_dtypes.uint4), TypeError, "int4"),
        (lambda: gpukern.softmax(gpukern.Quantized(ONES, 1)), TypeError, "dequantize"),
        (lambda: gpukern.to_device(ONES.astype(E4M3)).sum(), TypeError, "astype"),
    ],
)
def test_errors_give_the_remedy(call, error, words):
    with pytest.raises(error, match=words):
        call()
