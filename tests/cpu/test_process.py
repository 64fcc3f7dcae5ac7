"""What the backend does to a fresh process: its threads, its memory, forks and old processors."""

import os
import subprocess
import sys
import textwrap

import pytest

from support.tools import require_tool, require_x86

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc")

PRELUDE = """
import os, numpy as np, gpukern

def status(field):
    return int(open("/proc/self/status").read().split(field + ":")[1].split()[0])

def square(size, dtype="float32"):
    a = np.ones((size, size), dtype)
    result = gpukern.matmul(a, a)
    assert (result.value == size).all()
    return result
"""


def run(script, *, threads=4, launcher=()):
    settings = {"GPUKERN_NUM_THREADS": str(threads), "GPUKERN_BACKEND": "cpu"}
    command = [*launcher, sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    return subprocess.check_output(
        command, env=os.environ | settings, text=True, timeout=300
    ).split()


@needs_proc
def test_only_large_calls_start_threads():
    started = run("""
        before = status("Threads")
        square(32)
        gpukern.add_relu_mul(np.ones(10_000, "float32"), 1, 2)
        print(status("Threads") - before)
        square(600)
        print(status("Threads") - before)
    """)
    assert started == ["0", "3"]


@needs_proc
@pytest.mark.large
def test_scratch_does_not_grow_with_the_problem():
    script = """
        # Each operand stands for 64 MiB of float32, and so do the sums of the second result.
        deep = np.broadcast_to(np.float16(1), (32, 2**19))
        wide = np.ones((4096, 8), "float16")
        out = np.ones((4096, 4096), "float16")
        square(8)
        before = status("VmHWM")
        gpukern.matmul(deep, deep.T)
        gpukern.matmul(wide, wide.T, out=out)
        gpukern.matmul(out[:, :600], out[:600], out=np.ones_like(out))
        print(status("VmHWM") - before - out.nbytes // 1024)
    """
    (growth_kib,) = run(script, threads=2)
    assert int(growth_kib) < 20 << 10


@needs_proc
@pytest.mark.large
def test_a_thread_frees_its_scratch_when_it_ends():
    (growth_kib,) = run("""
        import threading, time

        def in_new_threads(count):
            for _ in range(count):
                thread = threading.Thread(target=square, args=(16,))
                thread.start()
                thread.join()
            while status("Threads") > threads:  # `join` returns a little early
                time.sleep(0.01)

        square(16)
        threads = status("Threads")
        in_new_threads(10)
        before = status("VmData")
        in_new_threads(100)
        print(status("VmData") - before)
    """)
    assert int(growth_kib) < 100 << 10  # a hundred leaks would be six times as much


def test_a_child_forked_in_mid_call_multiplies():
    codes = run("""
        import threading

        def keep_busy():
            while True:
                square(300)

        square(300)
        threading.Thread(target=keep_busy, daemon=True).start()
        for _ in range(5):
            if (child := os.fork()) == 0:
                square(300)
                os._exit(7)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    """)
    assert codes == ["7"] * 5


def test_a_processor_without_avx_gets_the_portable_kernels():
    require_x86()
    launcher = [require_tool("qemu-x86_64", "apt-get install qemu-user"), "-cpu", "Nehalem"]
    numpy_alone = [*launcher, sys.executable, "-c", "import numpy"]
    if "OPENBLAS_CORETYPE" in os.environ and subprocess.call(numpy_alone, timeout=300) != 0:
        pytest.skip("OPENBLAS_CORETYPE makes NumPy itself need AVX")
    script = """
        print(*(kernel.name for kernel in gpukern.kernels("matmul", dtype="float32")))
        for dtype in ("float16", "float32", "float64"):
            x = square(70, dtype).value
            assert (gpukern.add_relu_mul(x, 1, 2).value == 142).all()
    """
    assert run(script, launcher=launcher) == ["portable"]


@needs_proc
def test_workers_that_lose_their_cores_finish_and_keep_their_affinity():
    """With more threads than cores, the caller often lends its own to a stalled worker."""
    kept = run(
        """
        import time
        for _ in range(200):
            square(300)
        own, deadline = os.sched_getaffinity(0), time.monotonic() + 60
        kept = [False]
        while not all(kept) and time.monotonic() < deadline:
            time.sleep(0.01)  # The last worker may still be on its way back.
            kept = [os.sched_getaffinity(int(x)) == own for x in os.listdir("/proc/self/task")]
        print(*kept)
        """,
        threads=4 * os.cpu_count(),
    )
    assert len(kept) > 1
    assert set(kept) == {"True"}
