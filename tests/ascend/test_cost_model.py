"""The kernels in PTO's cost-model mode: the real A2/A3 instruction code, with its assertions.

Its cycle counts are estimates. `pytest -s` prints the figures that docs/ascend.md quotes.
"""

import ctypes
import itertools
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest

from gpukern import _core
from support.tools import require_emulator

F16, BF16, F32 = range(3)
I32 = 5
I8, I4, E4M3, E5M2 = range(7, 11)
BASIC, DOUBLE_BUFFER, LARGE_TILE = range(3)
VECTOR, MTE1, MTE2, MTE3, CUBE, FIX = 1, 2, 3, 4, 5, 7
PIPES = {"TLOAD": MTE2, "TEXTRACT": MTE1, "TMATMUL": CUBE, "TMATMUL_ACC": CUBE, "TSTORE": MTE3}


class Block(NamedTuple):
    kernel: str
    instructions: list  # of [name, cycles, [[hardware call, arguments]]]

    def calls(self, *prefixes):
        every = (call for _, _, calls in self.instructions for call in calls)
        return [arguments for name, arguments in every if name.startswith(prefixes)]


def trace(what, *arguments):
    require_emulator("ascend")
    library = ctypes.CDLL(Path(_core.__file__).with_name("libascend_cost_model.so"))
    function = getattr(library, f"trace_{what}")
    function.restype = ctypes.c_char_p
    result = json.loads(function(*map(ctypes.c_int64, arguments)))
    assert isinstance(result, list), result
    assert result
    return [Block(*block) for block in result]


def trace_matmul(dtype, m, n, k, *, out=F32, block=(128, 256), orders=(0, 0), **options):
    cores, padding, epilogue = ({"cores": 1, "padding": 0, "epilogue": 0} | options).values()
    return trace("matmul", cores, dtype, out, m, n, k, *block, *orders, padding, epilogue)


def replay(block):
    """The estimated cycles of a block and each pipe's share, with every flag obeyed.

    The unit flag is taken to order whole instructions, which understates its overlap. Other cores
    are taken never to keep this one waiting.
    """
    free_at, busy, flags = defaultdict(int), Counter(), {}
    for name, cycles, calls in block.instructions:
        if name == "set_flag":
            flag = tuple(calls[0][1])
            flags[flag] = free_at[flag[0]]
        elif name == "wait_flag":
            flag = tuple(calls[0][1])
            free_at[flag[1]] = max(free_at[flag[1]], flags.pop(flag))
        elif name not in ("TASSIGN", "pipe_barrier", "ffts_cross_core_sync", "wait_flag_dev"):
            pipe = PIPES.get(name, VECTOR)
            if pipe == MTE3 and calls[-1][0] == "copy_matrix_cc_to_gm":
                pipe = FIX
            if pipe in (CUBE, FIX):
                free_at[pipe] = max(free_at[CUBE], free_at[FIX])
            free_at[pipe] += cycles
            busy[pipe] += cycles
    return max(free_at.values()), busy


def test_the_assertions_are_live():
    with pytest.raises(AssertionError, match=r"range of valid aMatrixRow is \[1, 4095\]"):
        trace_matmul(F16, 5000, 16, 16, block=(5000, 16))


@pytest.mark.parametrize("dtype", [F16, BF16, F32])
@pytest.mark.parametrize("orders", list(itertools.product((0, 1), repeat=2)), ids=str)
def test_matmul_passes_the_assertions(dtype, orders):
    for shape in ((1, 1, 1), (129, 257, 300), (17, 40, 2100)):
        trace_matmul(dtype, *shape, out=dtype, orders=orders)
        blocks = trace_matmul(dtype, *shape, out=dtype, orders=orders, cores=2, epilogue=1)
        assert blocks[-1].kernel == "gpukern_epilogue"


@pytest.mark.parametrize("dtype", [F16, BF16, F32])
def test_the_cube_applies_bias_and_relu_itself(dtype):
    (block,) = trace_matmul(dtype, 129, 264, 300, out=dtype, epilogue=2)
    assert len(block.calls("copy_cbuf_to_bt")) == len(block.calls("copy_matrix_cc_to_gm")) == 4


def test_int8_passes_the_assertions():
    for shape in ((1, 1, 1), (129, 257, 600), (17, 40, 2100)):
        assert len(trace_matmul(I8, *shape, out=I32, orders=(0, 1))) == 1
    assert trace("copy", I8, I8, 70, 131, 1, 70)[0].kernel == "gpukern_transpose"
    assert trace("copy", I8, I8, 70, 131, 133, 1)[0].kernel == "gpukern_copy"


@pytest.mark.parametrize("weights", [I8, I4, E4M3, E5M2])
@pytest.mark.parametrize("left", [F16, BF16, F32, E4M3])
def test_the_paired_kernel_passes_the_assertions(left, weights):
    out = BF16 if left == E4M3 else left
    for shape, group in [((1, 1, 1), 1), ((129, 257, 600), 600), ((17, 70, 601), 128)]:
        cube, *vectors = trace("paired", left, weights, out, *shape, group)
        assert len(cube.calls("wait_flag_dev")) == len(vectors[0].calls("ffts_cross_core_sync"))
    assert bool(vectors[1].calls("vconv_s42f16")) == (weights == I4)


def test_two_int8_operands_are_not_widened():
    cube, vector, _ = trace("paired", I8, I8, F16, 129, 257, 600, 600)
    assert len(cube.calls("mad")) == 4 * 5
    assert not vector.calls("vconv_s82f16")


@pytest.mark.parametrize(("weights", "group", "most"), [(I8, 4096, 0.5), (I4, 128, 2)])
def test_widening_costs_a_bounded_share_of_the_cubes_time(weights, group, most):
    cube, vector, _ = map(replay, trace("paired", F16, weights, F16, 256, 512, 4096, group))
    for name, (total, busy) in {"cube": cube, "vector": vector}.items():
        print(f"\npaired, type {weights}, {name}: {total} cycles of {busy.total()} in turn")
    assert vector[0] < most * cube[0]


@pytest.mark.parametrize("dtype", [F16, BF16, F32])
def test_the_other_kernels_pass_the_assertions(dtype):
    for variant, count in itertools.product(range(3), (1, 63, 16385, 70000)):
        trace("add_relu_mul", dtype, count, variant)
    for target, cols in itertools.product({dtype, F32}, (1, 5, 131, 8200)):
        for strides in ((cols + 1, 1), (-cols, 1), (0, 1), (1, 3), (1 << 31, 1)):
            trace("copy", dtype, target, 3, cols, *strides)
    assert len({block.kernel for block in trace("diagnostics", dtype)}) == 5


@pytest.mark.parametrize("orders", [(0, 0), (1, 1)], ids=str)
def test_long_rows_are_loaded_one_by_one(orders):
    (block,) = trace_matmul(F16, 5, 5, 5, orders=orders, padding=65535 - 5)
    loads = [(call[4], call[7]) for call in block.calls("copy_gm_to_cbuf")]
    assert loads == [(5, 65535)] * 2  # lines, and their stride
    (block,) = trace_matmul(F16, 5, 5, 5, orders=orders, padding=65536 - 5)
    loads = block.calls("copy_gm_to_cbuf")
    assert [call[4] for call in loads] == [1] * 10
    assert (loads[2][0] - loads[1][0], loads[2][1] - loads[1][1]) == (32, 2 * 65536)


@pytest.mark.parametrize("dtype", [F16, F32])
def test_tails_are_extracted_and_stored_as_the_multiply_packs_them(dtype):
    (block,) = trace_matmul(dtype, 35, 70, 19)
    ((_, _, _, m, k, n, _, k_is_padded, *_),) = block.calls("mad")
    assert (m, k, n, k_is_padded) == (35, 19, 70, dtype == F32)
    assert block.calls("img2colv2_cbuf_to_ca")[0][2:4] == [32, 48]
    assert block.calls("img2colv2_cbuf_to_cb")[0][2:4] == [80, 32]
    ((_, _, sizes, settings),) = block.calls("copy_matrix_cc_to_gm")
    assert (sizes >> 16 & 0xFFFF, sizes >> 4 & 0xFFF, settings & 0xFFFF) == (m, n, 48)


def test_one_row_is_not_multiplied_as_a_vector():
    """With m = 1 the cube would read its left operand in another layout."""
    (block,) = trace_matmul(F16, 1, 70, 19)
    assert [call[3] for call in block.calls("mad")] == [16]


def test_the_unit_flag_joins_the_last_multiply_to_the_store():
    (block,) = trace_matmul(F16, 128, 512, 320)
    multiplies = block.calls("mad")
    assert {tuple(call[3:6]) for call in multiplies} == {(128, 64, 256)}
    assert [call[6] for call in multiplies] == [2, 2, 2, 2, 3] * 2
    assert [call[3] >> 32 & 3 for call in block.calls("copy_matrix_cc_to_gm")] == [3, 3]


def test_the_main_loop_overlaps_its_loads_with_the_cube():
    (block,) = trace_matmul(F16, 256, 512, 4096, out=F16)
    total, busy = replay(block)
    print(f"\nmatmul: {total} cycles of {busy.total()} in turn; MTE2 {busy[MTE2]}, M {busy[CUBE]}")
    assert total < 1.1 * max(busy[MTE2], busy[CUBE] + busy[FIX])
    assert total < 0.5 * busy.total()


@pytest.mark.parametrize("dtype", [F16, F32])
def test_double_buffer_overlaps_more_than_basic(dtype):
    basic, basic_busy = replay(*trace("add_relu_mul", dtype, 1 << 19, BASIC))
    double, double_busy = replay(*trace("add_relu_mul", dtype, 1 << 19, DOUBLE_BUFFER))
    print(f"\nadd_relu_mul, type {dtype}: basic {basic} cycles, double_buffer {double}")
    assert basic == basic_busy.total() == double_busy.total()
    assert double < 1.02 * max(double_busy.values()) < 0.8 * basic


@pytest.mark.parametrize("dtype", [F16, F32])
def test_large_tile_fills_the_unified_buffer(dtype):
    (block,) = trace("add_relu_mul", dtype, 1 << 16, LARGE_TILE)
    assert max(call[1] + call[4] for call in block.calls("copy_ubuf_to_gm")) == 192 << 10
