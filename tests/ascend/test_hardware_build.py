"""The hardware build, against a CANN whose bisheng records its command lines.

The expected flags are those of pto-isa's kernels/manual/a2a3/gemm_performance/CMakeLists.txt and
tests/npu/a2a3/src/st/testcase/CMakeLists.txt. The ACL and PTO headers are the real ones.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support.tools import ROOT, require_tool, require_toolchain, require_x86

ACL = require_toolchain("ascend/acl/acl", "ascend")
PTO = require_toolchain("ascend/pto/pto", "ascend")
CMAKE = require_tool("cmake", "pip install cmake")
CXX = require_tool("c++", "apt-get install g++")

DOCUMENTED = [
    "-xcce -Xhost-start -Xhost-end",
    "-O2",
    "-std=c++17",
    "-fPIC",
    "-DMEMORY_BASE",
    "-mllvm -cce-aicore-stack-size=0x8000",
    "-mllvm -cce-aicore-function-stack-size=0x8000",
    "-mllvm -cce-aicore-record-overflow=true",
    "-mllvm -cce-aicore-addr-transform",
    "-mllvm -cce-aicore-dcci-insert-for-scalar=false",
]

# It builds the host's half of each file, with the language's extensions taken out.
BISHENG = r"""#!{python}
import re, subprocess, sys
arguments = sys.argv[1:]
with open({log!r}, "a") as log:
    print(*arguments, file=log)
plain = [a for a in arguments if not re.match(r"-xcce|-Xhost|-mllvm|--?cce-", a)]
if "-c" not in plain:
    sys.exit(subprocess.run([{cxx!r}, *plain]).returncode)
*flags, _, source, _, target = plain
words = [f"-D__{{word}}__=" for word in "global gm ubuf cbuf ca cb cc fbuf biasbuf".split()]
text = subprocess.check_output([{cxx!r}, *flags, *words, "-E", source], text=True)
text = re.sub(r"<<<(.*?), nullptr, (.*?)>>>", "", text.replace("[aicore]", ""))
command = [{cxx!r}, "-std=c++17", "-fPIC", "-xc++", "-c", "-", "-o", target]
sys.exit(subprocess.run(command, input=text, text=True).returncode)
"""


@pytest.fixture
def cann(tmp_path):
    home = tmp_path / "cann"
    for folder in ("bin", "include", "lib64"):
        (home / folder).mkdir(parents=True)
    (home / "include/acl").symlink_to(ACL.resolve())
    (home / "include/pto").symlink_to(PTO.resolve())
    for name in ("ascendcl", "runtime"):
        (home / f"lib64/lib{name}.so").write_text("/* an empty linker script */")
    script = BISHENG.format(python=sys.executable, log=str(tmp_path / "log"), cxx=CXX)
    (home / "bin/bisheng").write_text(script)
    (home / "bin/bisheng").chmod(0o755)
    return home


def cmake(*arguments, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GPUKERN_", "ASCEND_"))}
    environment = inherited | {name: str(value) for name, value in variables.items()}
    done = subprocess.run([CMAKE, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def detect(cann, **variables):
    script = cann.parent / "detect.cmake"
    script.write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        set(CMAKE_FIND_LIBRARY_PREFIXES lib)
        set(CMAKE_FIND_LIBRARY_SUFFIXES .so)
        set(CMAKE_CXX_COMPILER {CXX})
        set(CMAKE_BINARY_DIR {cann.parent})
        set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)
        include({ROOT}/cmake/Options.cmake)
        include({ROOT}/csrc/ascend/Detect.cmake)
        message(STATUS "${{found}} ${{reason}} ${{ascend_flags}}")
    """)
    return cmake("-P", script, **({"ASCEND_HOME_PATH": cann} | variables))


def test_the_command_lines_are_huaweis_and_the_module_finds_its_kernels(cann, tmp_path):
    """The real csrc/ascend/CMakeLists.txt, in a project that leaves Python out."""
    (tmp_path / "csrc").symlink_to(ROOT / "csrc")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(gpukern LANGUAGES CXX)
        set(CMAKE_BUILD_TYPE None)
        include({ROOT}/cmake/Options.cmake)
        include({ROOT}/cmake/Backends.cmake)
        function(gpukern_add_vendor_module vendor)
          add_library(_${{vendor}} MODULE ${{ARGN}})
          target_include_directories(_${{vendor}} PRIVATE ${{PROJECT_SOURCE_DIR}}/csrc)
          install(TARGETS _${{vendor}} LIBRARY DESTINATION gpukern)
        endfunction()
        gpukern_add_backend(ascend)
    """)
    build = tmp_path / "build"
    output = cmake(
        "-S", tmp_path, "-B", build, "-G", "Ninja", ASCEND_HOME_PATH=cann, GPUKERN_BACKENDS="ascend"
    )
    assert f"building ascend: CANN at {cann}" in output
    cmake("--build", build)
    cmake("--install", build, "--prefix", tmp_path / "site")
    shutil.rmtree(build)

    _, *lines = (tmp_path / "log").read_text().splitlines()  # The first reads the C++ headers.
    sources = {"cube": "dav-c220-cube", "vector": "dav-c220-vec", "operations": "dav-c220-vec"}
    sources["paired"] = "dav-c220"
    assert len(lines) == 2 * len(sources)
    for name, arch in sources.items():
        compile_line, link_line = (f" {line} " for line in lines if f"{name}.o" in line)
        for flag in [*DOCUMENTED, f"--cce-aicore-arch={arch}"]:
            assert f" {flag} " in compile_line
        for flag in ("--cce-fatobj-link", "-shared", "-lruntime", "-lascendcl"):
            assert f" {flag} " in link_line

    installed = tmp_path / "site/gpukern"
    assert {path.suffix for path in installed.iterdir()} == {".so", ".txt"}
    command = ["ldd", "-r", installed / "lib_ascend.so"]
    loaded = subprocess.run(command, capture_output=True, text=True)
    assert loaded.stdout.count(f"=> {installed}/libgpukern_ascend_") == len(sources)
    undefined = re.findall(r"undefined symbol: (\w+)", loaded.stdout + loaded.stderr)
    assert "aclInit" in undefined
    assert [name for name in undefined if not name.startswith("acl")] == ["rtGetC2cCtrlAddr"]
    assert not re.search("Finalize|Reset|SatMode", " ".join(undefined))


@pytest.mark.parametrize(
    ("removed", "reason"),
    [
        ("include/acl", "CANN was not found; install its toolkit"),
        ("bin/bisheng", "has no bisheng"),
        ("lib64/libascendcl.so", "has no lib64/libascendcl.so"),
        ("include/pto", "has no pto/pto-inst.hpp; install CANN 9.0.*GPUKERN_PTO_INCLUDE"),
    ],
)
def test_detection_says_what_is_missing(cann, removed, reason):
    (cann / removed).unlink()
    assert re.match(f"-- OFF .*{reason}", detect(cann))


def test_old_pto_headers_are_refused_and_can_be_replaced(cann):
    (cann / "include/pto").unlink()
    (cann / "include/pto").mkdir()
    (cann / "include/pto/pto-inst.hpp").touch()
    assert re.match(r"-- OFF .*too old \(they lack TileAccCompact", detect(cann))
    assert detect(cann, GPUKERN_PTO_INCLUDE=PTO.parent).startswith("-- ON")


def test_pto_may_move_names_between_its_headers(cann):
    (cann / "include/pto").unlink()
    for folder in ("common", "npu/a2a3"):
        (cann / "include/pto" / folder).mkdir(parents=True)
        for header in (PTO / folder).glob("*.hpp"):
            (cann / "include/pto" / folder / f"moved_{header.name}").symlink_to(header.resolve())
    (cann / "include/pto/pto-inst.hpp").touch()
    assert detect(cann).startswith("-- ON")


def test_an_old_cann_is_refused(cann):
    (cann / "include/acl").unlink()
    (cann / "include/acl").mkdir()
    (cann / "include/acl/acl.h").touch()
    assert re.match(r"-- OFF .*too old \(it lacks aclrtGetDeviceInfo", detect(cann))


def compile_for_the_cores(name, core, *flags):
    """bisheng is a Clang, given C++17. PTO's intrinsics here need C++20; our code must not."""
    require_x86()
    clang = require_tool("clang++-22", "apt-get install clang-22")
    command = [
        clang,
        "-std=c++20",
        "-fsyntax-only",
        "-Wall",
        "-Wpre-c++20-compat",
        "-Werror",
        *flags,
    ]
    command += [
        "-D__NPU_ARCH__=2201",
        "-DMEMORY_BASE",
        f"-D__DAV_C220_{core}__",
    ]
    command += ["-isystem", PTO.parent, "-I", ROOT / "csrc"]
    command += ["-include", ROOT / "tests/emulators/ascend/device_mode.h"]
    return subprocess.run(
        [*command, ROOT / f"csrc/ascend/kernels/{name}.cpp"], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "source", ["cube CUBE", "vector VEC", "operations VEC", "paired CUBE", "paired VEC"]
)
def test_the_kernels_compile_in_device_mode(source):
    done = compile_for_the_cores(*source.split())
    assert done.returncode == 0, done.stderr


def test_a_pointer_in_the_wrong_address_space_does_not(tmp_path):
    text = (ROOT / "csrc/ascend/kernels/values.h").read_text()
    (tmp_path / "ascend/kernels").mkdir(parents=True)
    (tmp_path / "ascend/kernels/values.h").write_text(
        text.replace("__ubuf__ Value* const", "Value* const")
    )
    done = compile_for_the_cores("operations", "VEC", "-I", tmp_path)
    assert re.search(r"values.h:.*error: cannot initialize", done.stderr)


@pytest.mark.parametrize("gcc_helps", [True, False])
def test_a_bisheng_that_picks_the_wrong_gcc_is_given_the_right_one(cann, gcc_helps):
    cure = "*--gcc-toolchain=*) exit 0 ;;" * gcc_helps
    complaint = "echo \"fatal error: 'cstdint' file not found\"; exit 1"
    (cann / "bin/bisheng").write_text(f'#!/bin/sh\ncase "$*" in {cure} *) {complaint} ;; esac')
    verdict = detect(cann)
    if not gcc_helps:
        assert re.match("-- OFF .*'cstdint' file not found.*GPUKERN_ASCEND_FLAGS", verdict)
        return
    toolchain = re.search(r"-- ON .*(--gcc-toolchain=\S+)", verdict)[1]
    clang = require_tool("clang++-22", "apt-get install clang-22")
    command = [clang, toolchain, "-xc++", "-E", "-include", "cstdint", "/dev/null"]
    assert "gcc-for-bisheng" in subprocess.check_output(command, text=True)
