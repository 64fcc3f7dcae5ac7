"""Plants each kind of fault in a copy of the matrix kernel, to show that the emulator finds it."""

import os
import shutil
import signal
import subprocess

import pytest

from support.tools import ROOT, require_emulator

require_emulator("hip")

EMULATOR = ROOT / "tests/emulators/hip"
COMPILE = [os.environ.get("CXX", "c++"), "-std=c++17", "-w", "-Wno-psabi", "-fdata-sections"]
COMPILE += ["-isystem", EMULATOR / "include", "-I", EMULATOR]


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    """The emulator as one object file, which is the quickest to build."""
    path = tmp_path_factory.mktemp("emulator") / "emulator.o"
    sources = [file for file in EMULATOR.glob("*.cpp") if file.name != "fat_binary.cpp"]
    sources.append(EMULATOR / "../common/fibre.cpp")
    source = "".join(f'#include "{file}"\n' for file in sources)
    subprocess.run([*COMPILE, "-c", "-xc++", "-", "-o", path], input=source, text=True, check=True)
    return path


@pytest.fixture
def verdict(emulator, tmp_path):
    def build_and_run(program, *flags, edit=None):
        shutil.copytree(ROOT / "csrc/hip", tmp_path / "hip")
        if edit:
            name, old, new = edit
            text = (tmp_path / "hip" / name).read_text()
            assert text.count(old) == 1
            (tmp_path / "hip" / name).write_text(text.replace(old, new))
        inputs = [ROOT / "tests/hip" / program, emulator, f"-Wl,-T,{EMULATOR / 'lds.ld'}"]
        paths = ["-I", tmp_path, "-I", ROOT / "csrc", "-o", tmp_path / "program"]
        subprocess.run([*COMPILE, *flags, *paths, *inputs, "-pthread"], check=True)
        environment = {**os.environ, "GPUKERN_HIP_CARDS": "gfx928"}
        done = subprocess.run(
            tmp_path / "program", capture_output=True, text=True, env=environment, cwd=tmp_path
        )
        return "memory fault" if done.returncode == -signal.SIGSEGV else done.stdout.strip()

    return build_and_run


@pytest.mark.parametrize(
    ("flags", "types"),
    [
        ("-D__gfx92a__", "float16 float32 int8"),
        ("-D__gfx936__", "float16 float32 float64 int8"),
        ("-D__gfx938__", "float16 float32 float64 int8"),
        ("-D__gfx938__ -DEMULATE_ONLY_HCU_BUILTINS", "float16 int8"),
        ("-D__gfx946__", "float16 float32 int8"),
        ("-D__gfx90a__", "float16 float32 float64 int8"),
        ("-D__gfx942__", "float16 float32 float64 int8"),
    ],
)
def test_the_intact_kernel_is_right_on_cards_that_the_conformance_suite_lacks(
    verdict, flags, types
):
    assert verdict("one_kernel.cpp", "-DALL_TYPES", *flags.split()) == types


def test_a_missing_wait_for_loads_to_lds_is_found(verdict):
    edit = ("kernels/slab_loader.h", "kNoLoadsLeft = 0xf70", "kNoLoadsLeft = 0xf71")
    assert verdict("one_kernel.cpp", "-D__gfx950__", edit=edit) == "wrong sums"


def test_a_compiler_that_knows_the_card_but_not_its_mmac_still_builds():
    flags = ["-fsyntax-only", "-D__gfx938__", "-DEMULATE_NO_BUILTINS", "-I", ROOT / "csrc"]
    subprocess.run([*COMPILE, *flags, "-xc++", ROOT / "csrc/hip/kernels/matrix.hip"], check=True)


MATMUL = "kernels/tiled_matmul.h"
FAULTS = {
    "MFMA's layout for MMAC": (
        "units/mmac.h",
        "{line_of(lane), group_of(lane) + 4 * i}",
        "{4 * group_of(lane) + i, line_of(lane)}",
        "wrong sums",
    ),
    "no barrier in the loop": (MATMUL, "__syncthreads();  // The stage", "//", "wrong sums"),
    "no barrier before a band": (MATMUL, "__syncthreads();  // All have", "//", "wrong sums"),
    "no barrier after a band": (MATMUL, "__syncthreads();  // The band", "//", "wrong sums"),
    "lanes past the edge sit out": (
        MATMUL,
        "      multiply(stage,",
        "if (line_of(lane_) < block.rows) multiply(stage,",
        "only part of a wave issued a matrix instruction",
    ),
    "a read past an operand": (
        "kernels/slab_loader.h",
        "simt::smaller(position(i).line, last_line)",
        "position(i).line",
        "memory fault",
    ),
    "a write past the result": (
        "kernels/band_writer.h",
        "count = block_.cols - col_",
        "count = col_ < block_.cols ? kQuad : 0",
        "a write fell outside an allocation",
    ),
    "a read of LDS before any write": (
        MATMUL,
        "    wave.accumulate(",
        "    wave.multiply(lds.stages[0], wave.sums_, [] {});\n    wave.accumulate(",
        "wrong sums",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(verdict, fault):
    *edit, expected = FAULTS[fault]
    assert verdict("one_kernel.cpp", "-D__gfx928__", edit=edit) == expected


def test_the_loop_has_no_bank_conflicts(verdict):
    assert verdict("bank_conflicts.cpp") == "1-way"


def test_without_its_swizzle_it_has(verdict):
    edit = ("kernels/slab.h", "(pair & 3) ^ (2 * octet & 6) ^ (octet / 4 & 1)", "0")
    assert verdict("bank_conflicts.cpp", edit=edit) == "8-way"
