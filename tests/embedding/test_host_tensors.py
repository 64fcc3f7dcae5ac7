"""PyTorch's CPU tensors are host operands."""

import ml_dtypes
import numpy as np
import pytest

import gpukern

torch = pytest.importorskip("torch", reason="needs PyTorch: pip install torch")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_operands_bias_and_out(place, dtype):
    if not gpukern.kernels("matmul", device=place, dtype=dtype):
        dtype = "float32"
    whole = (torch.arange(120).reshape(10, 12) % 5 - 2).to(getattr(torch, dtype))
    a, b, bias = whole[1::2, 2:9], whole.T[:7, 3:], torch.arange(7)
    out = torch.zeros(7, 5, dtype=whole.dtype).T
    result = gpukern.matmul(a, b, bias=bias, out=out, device=place, verify=True)
    assert result.value is out
    assert torch.equal(out.double(), a.double() @ b.double() + bias)
    value = gpukern.add_relu_mul(a, torch.tensor(1), torch.tensor(2.0), device=place).value
    assert isinstance(value, np.ndarray)
    assert value.dtype == dtype
    np.testing.assert_array_equal(value.astype(np.float64), ((a + 1).relu() * 2).double().numpy())


def test_a_result_in_a_tensor_is_still_an_array_and_an_operand():
    a = torch.ones(2, 2, dtype=torch.bfloat16)
    result = gpukern.matmul(a, a, out=torch.empty_like(a), backend="cpu")
    assert np.asarray(result).dtype == ml_dtypes.bfloat16
    assert (gpukern.matmul(result, result, backend="cpu").value == 8).all()


def test_a_cpu_device_array_is_shared_with_pytorch():
    array = gpukern.to_device(np.ones((2, 3), ml_dtypes.bfloat16).T, backend="cpu")
    torch.from_dlpack(array)[2, 0] = 5
    assert array.numpy().tolist() == [[1, 1], [1, 1], [5, 1]]


@pytest.mark.parametrize("role", ["a", "bias", "scale", "out"])
@pytest.mark.parametrize(
    ("spoil", "remedy"),
    [
        (lambda x: x.requires_grad_(), r"\.detach\(\)"),
        (lambda x: torch.complex(x, x).conj().imag, r"\.resolve_neg\(\)"),
        (lambda x: x.to("meta"), "dense array"),
        (lambda x: x.to(torch.complex64), "float32|complex64|must be real"),
    ],
)
def test_tensors_that_would_give_a_wrong_answer_are_refused(role, spoil, remedy):
    shapes = {"a": (2, 2), "b": (2, 2), "bias": (2,), "scale": (), "out": (2, 2)}
    arguments = {name: torch.ones(shape) for name, shape in shapes.items()}
    arguments[role] = spoil(arguments[role])
    with pytest.raises(TypeError, match=remedy):
        gpukern.matmul(**arguments, backend="cpu")


def test_a_sparse_tensor_is_refused():
    with pytest.raises(TypeError, match="dense array"):
        gpukern.matmul(torch.eye(2).to_sparse(), torch.eye(2), backend="cpu")


@pytest.mark.parametrize("in_graph", [False, True])
def test_writing_to_a_tensor_that_autograd_saved_is_noticed(in_graph):
    weight, saved = torch.ones(4, requires_grad=True), torch.ones(4)
    loss = (weight * saved).sum()

    def overwrite(x):
        return gpukern.add_relu_mul(x, 1, 2, out=x, backend="cpu")

    (gpukern.graph(overwrite, backend="cpu") if in_graph else overwrite)(saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
