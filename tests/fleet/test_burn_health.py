"""What a burn learns of a card besides its products: its memory, and its driver's counters."""

import dataclasses

import pytest

import gpukern
from gpukern.diagnostics import _telemetry
from gpukern.diagnostics._burn_record import Health
from support.command import pose_as_hardware, record, run

BURN = ("burn", "--seconds", "0.05", "--device", "mock:0")
HEALTHY = Health(3, 0, 0, False, False, 16, 16, 5, 5, 700, 700)


def test_the_memory_test_takes_all_that_is_free(mock, monkeypatch):
    gpukern.empty_cache()
    mock.configure(f"0:capacity={mock.counter('device_bytes') + (16 << 20)}")
    monkeypatch.setattr("gpukern.diagnostics._memory_test._LARGEST_PIECE_BYTES", 1 << 16)
    pose_as_hardware(monkeypatch)
    tested = record(*BURN, "--timeout", "300").file["burn"][0]["memory_test"]
    assert tested["bytes"] > 0.9 * (16 << 20) and tested["errors"] == 0
    assert len(tested["patterns"]) == 6


@pytest.mark.parametrize("byte", [100_000, 300_007, 900_001])
def test_one_stuck_bit_fails_the_card(mock, byte):
    assert run(*BURN).code == 0
    gpukern.empty_cache()
    mock.configure(f"0:stuck_bit={byte}")
    ran = record(*BURN)
    mock.configure()
    gpukern.empty_cache()
    assert ran.code == 1 and ran.file["burn"][0]["memory_test"]["errors"] > 0
    assert "the memory test read" in ran.rows("fail")["burn"]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_each_type_burns_and_one_wrong_bit_fails(mock, dtype):
    ran = record(*BURN, "--dtype", dtype)
    assert ran.code == 0 and ran.file["burn"][0]["dtype"] == dtype
    mock.configure("0:flip_low_bit")
    assert run(*BURN, "--dtype", dtype).code == 1


@pytest.mark.parametrize(("dtype", "device"), [("int16", "mock:0"), ("float64", "mock:1")])
def test_a_type_that_the_device_lacks(mock, dtype, device):
    ran = run("burn", "--dtype", dtype, "--device", device)
    assert ran.code == 2 and "float32" in ran.err


@pytest.mark.parametrize(
    ("before", "after", "code", "words"),
    [
        ({}, {}, 0, "PASS"),
        ({"pcie_generation": 1}, {}, 0, "PASS"),  # An idle link saves power.
        ({}, {"ecc_corrected": 5}, 0, "ECC corrected 2 errors"),
        ({"remapped_rows": 2}, {"remapped_rows": 2}, 0, "2 rows of its memory had been"),
        ({"power_limit_w": 500}, {}, 0, "lowered to 500 W"),
        ({}, {"ecc_uncorrected": 1}, 1, "could not correct 1 error during"),
        ({"ecc_uncorrected": 1}, {"ecc_uncorrected": 1}, 1, "since the driver was loaded"),
        ({}, {"remapped_rows": 1}, 1, "it remapped 1 row"),
        ({"remap_pending": True}, {}, 1, "until the card is reset"),
        ({}, {"remap_failed": True}, 1, "failed to remap"),
        ({}, {"pcie_width": 8}, 1, "8 of its 16 lanes"),
        ({}, {"pcie_generation": 3}, 1, "generation 3"),
    ],
)
def test_health_before_and_after(mock, monkeypatch, tmp_path, before, after, code, words):
    readings = (dataclasses.replace(HEALTHY, **changes) for changes in (before, after))
    monkeypatch.setattr(_telemetry, "health_of", lambda target: next(readings))
    for ran in run(*BURN, "--json", tmp_path / "run.json"), run("fleet", tmp_path):
        assert ran.code == code and words in " ".join(ran.out.split())


def test_an_integrated_gpu_leaves_the_host_its_memory(mock):
    code = """
        import dataclasses
        from gpukern.diagnostics._burn_load import Memory
        target = gpukern._backends.targets("test", "mock")[0]
        target.device = dataclasses.replace(target.device, emulated=False)
        print(max(Memory().on(target, everything) for everything in (False, True)) >> 20)
    """
    assert mock.run(code, "integrated").stdout == "256\n"
    assert mock.run(code).stdout == "1024\n"


def test_a_run_file_names_the_card(mock):
    assert record(*BURN).file["devices"][0]["uuid"] == "MOCK-0"
