"""The module as a real HIP compiler builds it: it loads, and its machine code is what we meant."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest

from support.tools import ROOT, TOOLCHAINS, require_tool, require_x86

require_x86()
ROCM = TOOLCHAINS / "hip"
if not (ROCM / "llvm/bin/clang++").exists():
    pytest.skip("needs a HIP compiler: run tests/hip/fetch-toolchain", allow_module_level=True)
require_tool("cmake", "pip install cmake")
require_tool("ninja", "pip install ninja")
pybind11 = pytest.importorskip("pybind11", reason="needs pybind11: pip install pybind11")

pytestmark = pytest.mark.timeout(1800)

BUILD = ROOT / "build/hip-real"
TYPES = ("DF16_", "BFloat16", "f", "d", "a", "E4M3")  # as mangled names spell them
INSTRUCTIONS = {  # for each of TYPES, after v_mfma_ or v_wmma_; - where the card has none
    "gfx90a": "f32_16x16x16f16 f32_16x16x16bf16_1k f32_16x16x4f32 f64_16x16x4f64 i32_16x16x16i8 -",
    "gfx942": "f32_16x16x16_f16 f32_16x16x16_bf16 f32_16x16x4_f32 f64_16x16x4_f64 "
    "i32_16x16x32_i8 -",
    "gfx950": "f32_16x16x32_f16 f32_16x16x32_bf16 f32_16x16x4_f32 f64_16x16x4_f64 "
    "i32_16x16x64_i8 f32_16x16x32_fp8_fp8",
    "gfx1100": "f32_16x16x16_f16 f32_16x16x16_bf16 - - i32_16x16x16_iu8 -",
    "gfx1201": "f32_16x16x16_f16 f32_16x16x16_bf16 - - i32_16x16x16_iu8 f32_16x16x16_fp8_fp8",
}
WIDE_LOAD = "global_load_(dwordx4|b128)"
WIDE_STORE = "global_store_(dwordx4|b128)"


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def llvm(tool, *arguments, **options):
    return output_of(ROCM / "llvm/bin" / tool, *arguments, **options)


@dataclass
class Kernel:
    name: str  # mangled
    resources: dict
    instructions: list

    def count(self, pattern):
        return sum(re.fullmatch(pattern, name) is not None for name in self.instructions)


@pytest.fixture(scope="module")
def module():
    """Built as a user's is, from ROCM_PATH alone. Test workers share the one build."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("GPUKERN_", "HIP"))}
    BUILD.mkdir(parents=True, exist_ok=True)
    with (BUILD / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        settings = {
            "GPUKERN_BACKENDS": "hip",
            "GPUKERN_HIP_ARCHS": ",".join(INSTRUCTIONS),
            "GPUKERN_WERROR": "ON",
            "Python_EXECUTABLE": sys.executable,
            "pybind11_DIR": pybind11.get_cmake_dir(),
        }
        definitions = [f"-D{name}={value}" for name, value in settings.items()]
        environment["ROCM_PATH"] = str(ROCM)
        output_of("cmake", "-GNinja", "-S", ROOT, "-B", BUILD, *definitions, env=environment)
        output_of("cmake", "--build", BUILD, "--target", "_hip")
    (path,) = BUILD.glob("csrc/hip/_hip.*.so")
    return path


@pytest.fixture(scope="module", params=INSTRUCTIONS)
def arch(request):
    return request.param


@pytest.fixture(scope="module")
def kernels(module, arch, tmp_path_factory):
    folder = tmp_path_factory.mktemp(arch)
    llvm("llvm-objdump", "--offloading", shutil.copy(module, folder))
    found = []
    for code in folder.glob(f"*--{arch}"):
        listing = llvm("llvm-objdump", "--disassemble", code)
        bodies = dict(re.findall(r"^\w+ <(\w+)>:\n((?:\t.*\n)+)", listing, re.MULTILINE))
        for notes in re.split(r"^  - ", llvm("llvm-readelf", "--notes", code), flags=re.MULTILINE):
            fields = dict(re.findall(r"^    \.(\w+): +(\S+)$", notes, re.MULTILINE))
            if name := fields.get("name"):
                resources = {key: int(value) for key, value in fields.items() if value.isdigit()}
                found.append(Kernel(name, resources, re.findall(r"\t(\w+)", bodies[name])))
    assert len(found) > 60
    return found


def named(kernels, part, count):
    chosen = [kernel for kernel in kernels if part in kernel.name]
    assert len(chosen) == count
    return chosen


@pytest.mark.skipif(os.path.exists("/dev/kfd"), reason="needs a machine without a card")
def test_it_loads_against_the_real_runtime_and_finds_no_device(module):
    code = f"""
import gpukern
gpukern.__path__.insert(0, {str(module.parent)!r})
(hip,) = [backend for backend in gpukern.backends() if backend.name == "hip"]
assert "libamdhip64" in open("/proc/self/maps").read()
assert not hip.available
print(hip.reason)
"""
    assert "the HIP runtime finds no device; there is no" in output_of(sys.executable, "-c", code)


def test_nothing_spills_and_lds_is_within_the_limit(kernels):
    for kernel in kernels:
        resources = kernel.resources
        assert resources["vgpr_spill_count"] == 0, kernel.name
        # Scalar registers spill only into vector ones. Constants of 64 bits need some of that, and
        # so does the state of elementwise's interpreter.
        may_spill = re.search("VendorE[dm]|matmulId|11elementwise", kernel.name)
        assert resources["sgpr_spill_count"] == 0 or may_spill, kernel.name
        assert resources["private_segment_fixed_size"] == 0, kernel.name
        assert resources["group_segment_fixed_size"] <= 64 << 10, kernel.name


def instruction_for(kernel, arch):
    """None where the card has no such instruction, or takes no block so large."""
    element = re.search(r"matrix_[a-z]+I(?:NS0_\d)?(DF16_|BFloat16|E4M3|[fda])", kernel.name)[1]
    name = INSTRUCTIONS[arch].split()[TYPES.index(element)]
    too_large = "Li512E" in kernel.name and arch not in ("gfx942", "gfx950")
    return None if name == "-" or too_large else f"v_{'mfma' if 'gfx9' in arch else 'wmma'}_{name}"


def test_each_kernel_issues_the_instruction_of_its_type(kernels, arch):
    for kernel in named(kernels, "matrix_", 34):
        issued = {name for name in kernel.instructions if re.match("v_(mfma|wmma)", name)}
        assert issued == {instruction_for(kernel, arch)} - {None}, kernel.name
        assert kernel.resources["wavefront_size"] == (64 if arch.startswith("gfx9") else 32)
        if issued and "matrix_peak" in kernel.name:
            assert kernel.count("v_(mfma|wmma).*") >= 64, "the compiler merged chains"


def test_the_matrix_kernels_move_16_bytes_at_a_time_and_fit_twice(kernels, arch):
    for kernel in named(kernels, "matrix_matmul", 22):
        if not instruction_for(kernel, arch):
            continue
        threads = kernel.resources["max_flat_workgroup_size"]
        assert kernel.count(WIDE_LOAD) >= 4, kernel.name
        assert kernel.count("flat_.*") <= 4, kernel.name  # a bias in the sums' own type
        # Those of the bias and of a residual's ragged end, and none of an operand.
        assert kernel.count("global_load_(ushort|u16|d16.*|short.*)") <= 16, kernel.name
        assert kernel.count("ds_(read|load)_.*") == kernel.count("ds_(read|load)_b128") > 0
        assert kernel.count("ds_(write|store)_b128") > 0, kernel.name
        assert kernel.count(WIDE_STORE) > 0, kernel.name
        assert kernel.resources["group_segment_fixed_size"] <= threads * 128, kernel.name
        assert kernel.resources["vgpr_count"] <= 256, kernel.name


def test_only_gfx950_loads_straight_into_lds(kernels, arch):
    for kernel in named(kernels, "Li0ELi256E", 2):
        assert (kernel.count("global_load_lds_dwordx4") > 0) == (arch == "gfx950")


def test_the_streaming_kernels_move_16_bytes_at_a_time(kernels):
    for kernel in named(kernels, "add_relu_mul", 12):
        assert kernel.count(WIDE_LOAD) > 0 and kernel.count(WIDE_STORE) > 0, kernel.name


def test_the_fma_peaks_run_on_the_vector_units(kernels):
    for kernel in named(kernels, "fma_peak", 3):
        assert kernel.count("v_.*fma.*") >= 64 > kernel.count("s_fma.*"), kernel.name


@pytest.mark.parametrize("source", ["matrix.hip", "fma.hip"])
def test_clang_17_keeps_the_sums_in_registers(source):
    """DTK's compiler is based on it, as ROCm 5.7's to 6.1's are. An alloca is memory."""
    clang = TOOLCHAINS / "clang17/bin/clang-17"
    if not clang.exists():
        pytest.skip("needs clang 17: run tests/hip/fetch-toolchain")
    libgcc = output_of("g++", "-print-libgcc-file-name")
    flags = ["--no-default-config", "--sysroot=/", f"--gcc-install-dir={os.path.dirname(libgcc)}"]
    flags += ["-xhip", "--offload-arch=gfx90a", "--cuda-device-only", "-nogpulib"]
    flags += [f"--rocm-path={ROCM}", "-isystem", ROCM / "include", "-I", ROOT / "csrc"]
    # These headers are newer than it is.
    flags += ["-include", "__clang_hip_runtime_wrapper.h", "-D__builtin_amdgcn_wavefrontsize()=64"]
    flags += ["-D__builtin_amdgcn_fence(order,scope,...)=__builtin_amdgcn_fence(order,scope)"]
    flags += ["-std=c++17", "-O3", "-S", "-emit-llvm", "-o", "-"]
    code = output_of(clang, *flags, ROOT / "csrc/hip/kernels" / source)
    assert code.count("amdgpu_kernel void") >= 12
    assert code.count(" = alloca ") == 0


def test_the_stand_in_header_agrees_with_the_real_one():
    """A C function that is declared twice must have one signature."""
    stand_in = (ROOT / "tests/emulators/hip/include/hip/hip_runtime_api.h").read_text()
    constants = re.findall(r"\b(hip\w+) = (0x\w+|\d+)", stand_in)
    functions = re.search(r'extern "C" \{.*?\n\}', stand_in, re.DOTALL)[0]
    assert len(constants) > 30 and functions.count(";") > 30
    source = "\n".join(
        ["#include <hip/hip_runtime_api.h>", functions]
        + [f"static_assert({name} == {value});" for name, value in constants]
    )
    flags = ["-xc++", "-fsyntax-only", "-D__HIP_PLATFORM_AMD__", "-isystem", ROCM / "include"]
    llvm("clang++", *flags, "-", input=source)
