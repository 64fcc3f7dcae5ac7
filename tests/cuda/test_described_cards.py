"""The planner's choices on cards that exist only as their data sheets' figures."""

import importlib.util

import pytest

from gpukern import _backends, _core
from gpukern._dtypes import E4M3, FLOAT16, FLOAT32, FLOAT64, INT8

if not importlib.util.find_spec("gpukern._described"):
    pytest.skip(
        "needs the described cards: scripts/test builds them with nvcc", allow_module_level=True
    )
_backends.register("described")

CARDS = ["T4", "A100", "4090", "5090", "H20", "H100", "H200", "MIG", "B200", "Thor"]


def runtime_of(card):
    return _backends.targets("test", "described")[CARDS.index(card)].runtime


def choice(card, shape, dtype, products=1):
    """The kernel's name, and the TFLOPS that the planner expects of it."""
    seconds = _core.rank_matmul(runtime_of(card), *shape, products, dtype)
    name = min((name for name in seconds if "tf32" not in name), key=seconds.get)
    return name, 2e-12 * products * shape[0] * shape[1] * shape[2] / seconds[name]


@pytest.mark.parametrize(
    ("card", "kernels"),
    [
        ("T4", "mma_128x128 fma_large fma fma_widening"),
        ("A100", "mma_128x128 mma_f32 mma_8bit_128x128_residues mma_8bit_128x128"),
        ("4090", "mma_128x128 fma_large mma_8bit_128x128_residues mma_8bit_128x128"),
        ("5090", "mma_128x128 fma_large mma_8bit_128x128_residues mma_8bit_128x128"),
        ("H20", "wgmma_ fma_large wgmma_int8_128x256_residues wgmma_int8"),
        ("H200", "wgmma_ wgmma_split wgmma_int8_128x256_residues wgmma_int8"),
        ("MIG", "wgmma_ wgmma_split wgmma_int8_128x256_residues wgmma_int8"),
        ("B200", "mma_128x128 fma_large mma_ mma_8bit_128x128"),
        ("Thor", "mma_128x128 fma_large mma_8bit_128x128_residues mma_8bit_128x128"),
    ],
)
def test_large_products(card, kernels):
    for dtype, prefix in zip((FLOAT16, FLOAT32, FLOAT64, INT8), kernels.split(), strict=True):
        assert choice(card, (8192,) * 3, dtype)[0].startswith(prefix), dtype


@pytest.mark.parametrize("card", CARDS)
def test_odd_shapes_get_the_kernels_for_them(card):
    assert choice(card, (1, 8192, 8192), FLOAT32)[0] == "matvec"
    assert choice(card, (4, 4, 4), FLOAT32, 10**6)[0] == "thin"
    assert "128x" not in choice(card, (64, 64, 64), FLOAT16)[0]
    assert choice(card, (4096,) * 3, E4M3)[1] > 0.1


@pytest.mark.parametrize(
    ("card", "dtype", "tflops"),
    [("H20", FLOAT16, 160), ("H200", FLOAT16, 1070), ("A100", FLOAT16, 312)],
)
def test_the_tensor_cores_limit_is_the_data_sheets(card, dtype, tflops):
    """At the highest clock, which for Hopper is 8% over the data sheet's."""
    runtime = runtime_of(card)
    (peak,) = (x for x in _core.peak_kernels(runtime) if x.matrix_unit and x.dtype == dtype)
    assert peak.operations_per_clock * runtime.info.clock_hz / 1e12 == pytest.approx(
        tflops, rel=0.02
    )
    assert tflops / 2 < choice(card, (8192,) * 3, dtype)[1] < tflops


@pytest.mark.parametrize("card", CARDS)
def test_small_float32_goes_to_float64_tensor_cores_only_where_they_are_quick(card):
    widened = choice(card, (1000, 24, 300), FLOAT32)[0].startswith("mma_f32")
    assert widened == (card in ("A100", "H100", "H200", "MIG", "B200"))


def test_an_h20_is_not_expected_to_have_an_h100s_float64():
    assert (
        choice("H20", (512,) * 3, FLOAT64)[1] < 1.1 < 10 < choice("H200", (1024,) * 3, FLOAT64)[1]
    )


def test_a_thor_that_reports_no_memory_rate_gets_its_data_sheets():
    assert (
        150 < choice("Thor", (1, 8192, 8192), FLOAT16)[1] * 1e3 < 273
    )  # two bytes for two operations
