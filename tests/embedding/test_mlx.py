"""MLX's arrays are host operands. Its build for Linux shows them as the one for Macs does."""

import numpy as np
import pytest

import gpukern

mx = pytest.importorskip("mlx.core", reason="needs MLX: pip install 'mlx[cpu]'")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_lazy_and_strided_arrays_keep_their_type(place, dtype):
    whole = (mx.arange(120).reshape(10, 12) % 5 - 2).astype(getattr(mx, dtype))
    a, b, bias = whole[1::2, 2:9], whole.T[:7, ::-1], mx.arange(10)
    value = gpukern.matmul(a, b, bias=bias, device=place, verify=True).value
    assert value.dtype == dtype
    assert value.astype(np.float32).tolist() == (a @ b + bias).tolist()


def test_out_is_refused_and_left_alone():
    a = mx.ones((2, 2))
    with pytest.raises(TypeError, match="out is an MLX array"):
        gpukern.matmul(a, a, out=a, backend="cpu")
    assert a.tolist() == [[1, 1], [1, 1]]
