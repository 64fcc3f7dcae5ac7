"""Complex products, which core makes of real ones."""

import numpy as np
import pytest

import gpukern
from support.arrays import F32, F64, integers, normal
from support.forced import device_dtypes


def complex_types(device):
    return [np.result_type(t, 1j) for t in (F32, F64) if t in device_dtypes(device)]


def whole(shape, dtype, seed):
    return (integers(shape, F32, seed) + 1j * integers(shape, F32, seed + 50)).astype(dtype)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((40, 3), (3, 5)),
        ((2, 70), (70, 33)),
        ((2, 9), (9, 301)),
        ((2, 1, 3, 4), (5, 4, 2)),
        ((7,), (7, 3)),
        ((2, 3, 7), (7,)),
        ((7,), (7,)),
        ((3, 0), (0, 2)),
        ((0, 3), (3, 2)),
    ],
    ids=str,
)
def test_shapes_and_layouts(device, a_shape, b_shape):
    for dtype in complex_types(device):
        a, b = whole(a_shape, dtype, 1), whole(b_shape, dtype, 2)
        for x, y in [(a, b), (np.asfortranarray(a), np.asfortranarray(b)), (a[..., ::-1], b.real)]:
            value = gpukern.matmul(x, y, device=device).value
            assert value.dtype == dtype
            np.testing.assert_array_equal(value, x @ y)


@pytest.mark.parametrize("batch", [(), (3,)])
def test_an_operand_that_is_doubled_in_several_slabs(batch):
    a, b = (
        whole((*batch, 1100, 1031), np.complex128, 1),
        whole((*batch, 1031, 520), np.complex128, 2),
    )
    np.testing.assert_array_equal(gpukern.matmul(a, b, backend="cpu").value, a @ b)


def test_the_epilogue_may_be_complex(device):
    for dtype in complex_types(device):
        a, b, bias, c = (
            whole(shape, dtype, i) for i, shape in enumerate([(6, 9), (9, 5), (5,), (5, 6)])
        )
        for given in (
            {"bias": bias, "scale": 2 - 1j},
            {"bias": 1j, "scale": -2},
            {"bias": bias.real},
        ):
            out = gpukern.to_device(c, device=device).T
            gpukern.matmul(a, b, residual=out, out=out, verify=True, **given)
            np.testing.assert_array_equal(
                out.numpy(), (a @ b + given["bias"]) * given.get("scale", 1) + c.T
            )


def test_a_small_part_is_as_accurate_as_a_large_one(device):
    for dtype in complex_types(device):
        a, b = (
            normal(shape, F64, 1) + 1e-9j * normal(shape, F64, 2) for shape in [(9, 200), (200, 8)]
        )
        gpukern.matmul(a.astype(dtype), b.astype(dtype), device=device, verify=True)


@pytest.mark.parametrize("shape", [(37, 5), (2, 20, 3), (1, 4), (40, 0), (9, 130)], ids=str)
def test_a_gram_matrix_is_exactly_symmetric(device, shape):
    for dtype in complex_types(device):
        host = (normal(shape, F64, 1) + 1j * normal(shape, F64, 2)).astype(dtype)
        a = gpukern.to_device(host, device=device)
        for turned in (False, True):
            out = gpukern.zeros((*shape[:-1], shape[-2]), dtype, device=device)
            gpukern.matmul(a, a.mT, out=out.mT if turned else out, verify=True)
            np.testing.assert_array_equal(out.numpy(), out.numpy().swapaxes(-1, -2))


def test_device_arrays_store_them(device):
    for dtype in complex_types(device):
        x = whole((4, 5), dtype, 1)
        array = gpukern.zeros((4, 5), dtype, device=device)
        array[1:], array[0, ::2], array[0, 1] = x[1:].astype(x.dtype.newbyteorder()), 2j, 3
        x[0] = [2j, 3, 2j, 0, 2j]
        np.testing.assert_array_equal(array.T.astype(np.complex64).numpy(), x.T)
        np.testing.assert_array_equal((array[np.array([3, 0])] @ array.T).numpy(), x[[3, 0]] @ x.T)


def test_verify_sees_a_wrong_part(mock):
    a = whole((8, 8), np.complex64, 1)
    gpukern.matmul(a, a, backend="mock")
    mock.configure("wrong=1")
    with pytest.raises(gpukern.VerificationError):
        gpukern.matmul(a, a, backend="mock", verify=True)


def test_what_has_no_meaning_is_refused():
    a = np.ones((2, 2), np.complex64)
    for operands, options in [
        ((a, a), {"activation": "relu"}),
        ((a, a), {"out_dtype": F32}),
        ((a.real, a.real), {"scale": 1j}),
    ]:
        with pytest.raises(TypeError):
            gpukern.matmul(*operands, **options)
