"""Every way through the blocked driver, on each instruction set: the host's, and NEON emulated."""

import ctypes
import itertools
import mmap
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2, int4

import gpukern
from cpu.driver import span
from cpu.shapes import SHAPES
from support.arrays import FLOATS

HOST_KERNELS = [kernel.name for kernel in gpukern.kernels("matmul", backend="cpu", dtype="float32")]


@pytest.fixture(params=[*HOST_KERNELS, "emulated_neon"])
def row(request):
    if request.param == "emulated_neon":
        target, where = request.getfixturevalue("arm_driver"), {"kernel": "neon"}
    else:
        target, where = gpukern, {"kernel": request.param, "backend": "cpu"}
    return SimpleNamespace(
        matmul=partial(target.matmul, **where), add_relu_mul=partial(target.add_relu_mul, **where)
    )


def laid_out(values, dtype, layout):
    """A copy of `values` in the named layout, with bytes of 0xff, which are NaN, in every gap."""
    if layout == "columns":
        return laid_out(values.swapaxes(-1, -2), dtype, "rows").swapaxes(-1, -2)
    if layout == "dense":
        return values.astype(dtype, "C")
    dtype = np.dtype(dtype)
    if layout == "swapped" and dtype != bfloat16:
        dtype = dtype.newbyteorder()
    step = {"spread": 2, "reversed": -1}.get(layout, 1)
    *outer, cols = values.shape
    shift = int(layout == "misaligned")
    memory = np.full((*outer, (cols * abs(step) + 3) * dtype.itemsize + shift), 0xFF, np.uint8)
    array = memory[..., shift:].view(dtype)[..., : cols * abs(step)][..., ::step]
    if layout == "reversed":
        array = array[..., ::-1, :]
    array[...] = values
    return array


def check_exact(row, shape, dtypes, layouts, *, fused, batches=((), ())):
    """Small integers make every sum exact, so only the rounding to the output's type remains."""
    m, n, k = shape
    rng = np.random.default_rng(shape)
    a = rng.integers(-2, 4, (*batches[0], m, k)).astype(np.float64)
    b = rng.integers(-3, 3, (*batches[1], k, n)).astype(np.float64)
    expected, epilogue = a @ b, {}
    if fused:
        epilogue = {"bias": rng.integers(-9, 9, n) + k // 4, "activation": "relu", "scale": -0.5}
        expected = np.maximum(expected + epilogue["bias"], 0) * -0.5
    with np.errstate(over="ignore"):
        wanted = laid_out(expected, dtypes[2], layouts[2])
    out = laid_out(np.full_like(expected, np.nan), dtypes[2], layouts[2])

    row.matmul(*map(laid_out, (a, b), dtypes, layouts), out=out, **epilogue)

    np.testing.assert_array_equal(out.astype(np.float64), wanted.astype(np.float64), str(layouts))
    out[...] = wanted  # the sign of a zero is free
    assert span(out)[0].raw == span(wanted)[0].raw, "wrote between the result's elements"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_size_of_edge_tile(row, dtype):
    for m, n in itertools.product(range(1, 10), [2, 4, 6, 8, 12, 16, 21, 24, 32, 47, 48, 49]):
        check_exact(row, (m, n, 5), [dtype] * 3, ["rows"] * 3, fused=False)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_each_method_in_each_order(row, shape, dtype):
    for case, orders in enumerate(itertools.product(["rows", "columns"], repeat=2)):
        layouts = (*orders, "columns" if case == 2 else "rows")
        check_exact(row, shape, [dtype] * 3, layouts, fused=case > 0)


@pytest.mark.parametrize("layout", ["spread", "reversed", "misaligned", "swapped"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_odd_layouts(row, layout, dtype):
    for shape, fused in itertools.product([(35, 50, 530), (1, 9, 70), (9, 1, 70)], [False, True]):
        check_exact(row, shape, [dtype] * 3, [layout] * 3, fused=fused)


@pytest.mark.parametrize(
    "dtypes",
    [
        (np.float32, np.float64, np.float64),
        (np.float64, np.float16, np.float64),
        (np.int64, np.float32, np.float64),
        (np.float16, np.int8, np.float16),
        (np.float16, np.float16, np.float32),
        (bfloat16, np.float32, np.float32),
    ],
    ids=lambda dtypes: "-".join(np.dtype(dtype).name for dtype in dtypes),
)
def test_mixed_types(row, dtypes):
    for shape, order in itertools.product([(35, 50, 530), (1, 9, 70)], ["rows", "columns"]):
        check_exact(row, shape, dtypes, [order] * 3, fused=True)


@pytest.mark.parametrize(
    ("shape", "batches"),
    [
        ((2, 1, 4), ((37, 1), (1, 101))),
        ((9, 20, 33), ((3, 50), (50,))),
        ((2, 3, 30_000), ((2, 1), (1, 3))),
    ],
)
def test_batches(row, shape, batches):
    check_exact(row, shape, [np.float32] * 3, ["rows"] * 3, fused=True, batches=batches)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_stacks_in_each_order(row, dtype):
    shapes = [(1, 1, 3), (4, 4, 4), (13, 1, 7), (7, 19, 2), (2, 67, 3), (1, 2, 29)]
    for shape, *orders in itertools.product(shapes, *[["rows", "columns"]] * 3):
        check_exact(row, shape, [dtype] * 3, orders, fused=False, batches=((3, 150), (150,)))


@pytest.mark.parametrize("kernel", HOST_KERNELS)
@pytest.mark.parametrize("shape", [(3, 3, 3), (1, 2, 29), (7, 19, 40), (9, 1, 300)], ids=str)
def test_a_stack_has_the_same_bits_in_any_out(kernel, shape):
    """Only a result in the machine's own byte order is computed as a stack."""
    m, n, k = shape
    rng = np.random.default_rng(shape)
    a, b = rng.random((50, m, k), np.float32), rng.random((50, k, n), np.float32)
    expected = gpukern.matmul(a, b, backend="cpu", kernel=kernel).value
    for layout in ["columns", "spread", "swapped"]:
        out = laid_out(np.zeros_like(expected), np.float32, layout)
        gpukern.matmul(a, b, out=out, backend="cpu", kernel=kernel)
        np.testing.assert_array_equal(out, expected, layout)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("lines", [2, 3, 4])
def test_interleaved_lines(row, dtype, lines):
    for long in [32, 33, 300]:
        check_exact(row, (1, lines, 8 * long), [dtype] * 3, ["dense"] * 3, fused=False)
        check_exact(row, (long, 1, lines), [dtype] * 3, ["dense"] * 3, fused=True)


@pytest.mark.parametrize("shape", [(1, 9, 70), (35, 50, 530), (130, 17, 4099)], ids=str)
def test_arms_dot_product_instruction_is_exact(arm_driver, shape):
    m, n, k = shape
    rng = np.random.default_rng(shape)
    a, b = rng.integers(-128, 128, (m, k), np.int8), rng.integers(-128, 128, (k, n), np.int8)
    for orders in itertools.product("CF", repeat=2):
        out = np.empty((m, n), np.int32)
        arm_driver.matmul(*map(np.asarray, (a, b), [None] * 2, orders), out=out, kernel="neon_dot")
        np.testing.assert_array_equal(out, a.astype(np.int32) @ b)


def before_a_guard_page(values, order="C"):
    """A copy that ends where the memory does."""
    size = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    guard = ctypes.c_void_p(pages.ctypes.data + size)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    array = np.ndarray(values.shape, values.dtype, pages, size - values.nbytes, order=order)
    array[...] = values
    return array


@pytest.mark.parametrize("kernel", HOST_KERNELS)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_row_that_ends_within_a_vector_touches_nothing_past_it(kernel, dtype):
    """Sanitizers do not see masked loads and stores."""
    rng, where = np.random.default_rng(0), {"backend": "cpu", "kernel": kernel}
    for (m, n, k), orders in itertools.product(
        [(13, 3, 5), (13, 19, 3), (2, 7, 83), (1, 3, 83)], itertools.product("CF", repeat=2)
    ):
        a, b, c = (rng.integers(-1, 2, x).astype(dtype) for x in ((m, k), (k, n), (m, n)))
        operands = list(map(before_a_guard_page, (a, b), orders))
        out, expected = before_a_guard_page(c), a.astype(float) @ b.astype(float)
        np.testing.assert_array_equal(gpukern.matmul(*operands, out=out, **where).value, expected)
        bias, residual = before_a_guard_page(c[0]), before_a_guard_page(c)
        gpukern.matmul(*operands, bias=bias, residual=residual, out=out, **where)
        np.testing.assert_array_equal(out, expected + c[0].astype(float) + c.astype(float))
        gpukern.softmax(residual, out=out, verify=True, **where)


@pytest.mark.parametrize("kernel", HOST_KERNELS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_last_channel_is_read_no_further_than_its_end(kernel, dtype):
    negated = gpukern.elementwise(lambda x: -x)
    for pixels, channels in itertools.product([16, 17, 64, 1000, 1024], [2, 3, 4]):
        image = np.arange(pixels * channels, dtype=dtype).reshape(pixels, channels)
        last = before_a_guard_page(image)[:, -1]
        np.testing.assert_array_equal(negated(last, backend="cpu", kernel=kernel).value, -last)


@pytest.mark.parametrize("kernel", HOST_KERNELS)
@pytest.mark.parametrize("dtype", [np.int8, int4, float8_e4m3fn, float8_e5m2])
@pytest.mark.parametrize("block", [(None, None), (None, 1), (128, 1), (34, 3), (33, 1), (6, 1)])
def test_a_few_rows_times_weights_that_are_widened_in_registers(kernel, dtype, block):
    rng = np.random.default_rng(0)
    for m, n, k in [(1, 7, 61), (2, 9, 4301), (3, 5, 20_003), (8, 6, 401)]:
        blocks = [-(-size // (extent or size)) for size, extent in zip((k, n), block, strict=True)]
        values = rng.integers(-8, 8, (k, n)).astype(dtype)
        weights = gpukern.Quantized(values, np.exp2(rng.integers(-2, 2, blocks)), block)
        x = rng.integers(-2, 3, (m, k)).astype(np.float32)
        value = gpukern.matmul(x, gpukern.to_device(weights, backend="cpu"), kernel=kernel).value
        np.testing.assert_array_equal(value.numpy(), x.astype(float) @ weights.dequantize())


@pytest.mark.parametrize("kernel", HOST_KERNELS)
def test_weights_are_scaled_before_their_sum_can_overflow(kernel):
    weights = gpukern.Quantized(np.full((3, 75), 64, np.int8).T, np.float32(2.0**-20))
    x = np.full((1, 75), 2.0**125, np.float32)
    assert (gpukern.matmul(x, weights, backend="cpu", kernel=kernel).value == 75 * 2.0**111).all()


@pytest.mark.parametrize("side", [1, 3])
def test_half_a_million_terms_stay_accurate(row, side):
    rng = np.random.default_rng(0)
    a, b = rng.random((side, 500_000), np.float32), rng.random((500_000, side), np.float32)
    out = np.empty((side, side), np.float32)
    row.matmul(a, b, out=out)
    # One running float32 sum of these terms is off by about 1e-4.
    np.testing.assert_allclose(out, a.astype(np.float64) @ b, rtol=1e-6)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_add_relu_mul_has_numpys_bits(row, dtype):
    if dtype.itemsize == 2:
        x = np.arange(2**16 + 7).astype(np.uint16).view(dtype)  # every value, and a ragged end
    else:
        x = np.random.default_rng(0).normal(size=100_003).astype(dtype)
        x[:3] = x[-3:] = np.nan, np.inf, -np.inf
    sum_type = np.promote_types(dtype, np.float32).type
    with np.errstate(over="ignore", invalid="ignore"):
        expected = (np.maximum(x.astype(sum_type) + sum_type(0.3), 0) * sum_type(1.7)).astype(dtype)
        out = np.empty_like(x)
        row.add_relu_mul(x, 0.3, 1.7, out=out)
        np.testing.assert_array_equal(out.astype(sum_type), expected.astype(sum_type))


@pytest.mark.parametrize("kernel", HOST_KERNELS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_add_relu_mul_past_the_caches(kernel, dtype):
    count = (32 << 20) // np.dtype(dtype).itemsize + 5
    x = np.resize(np.arange(-500, 499).astype(dtype), count)
    expected = np.resize((np.maximum(np.arange(-500, 499) + 1, 0) * 2).astype(dtype), count)
    result = gpukern.add_relu_mul(x, 1, 2, backend="cpu", kernel=kernel)
    assert result.value.tobytes() == expected.tobytes()


@pytest.mark.parametrize("iterations", [1, 1000])
def test_emulated_peak_loops_count_their_iterations(arm_driver, iterations):
    for row in range(2):
        assert set(arm_driver.peak(row, iterations)) == {iterations}


def test_the_widest_instruction_set_is_the_default():
    for size, dtype in itertools.product([1, 200], FLOATS):
        x = np.ones((size, size), dtype)
        assert gpukern.matmul(x, x, backend="cpu").kernel == HOST_KERNELS[0]
        assert gpukern.add_relu_mul(x, 1, 2, backend="cpu").kernel == HOST_KERNELS[0]
