"""What threads must not change, and how a long call shares the process."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import gpukern
from cpu.shapes import SHAPES

KERNELS = [kernel.name for kernel in gpukern.kernels("matmul", backend="cpu", dtype="float32")]
LARGE_SHAPES = {"large_deep": (40, 50, 40_000), "large_dot": (1, 1, 2_000_003)}


def operands(m, n, k, dtype=np.float32):
    rng = np.random.default_rng([m, n, k])
    return rng.normal(size=(m, k)).astype(dtype), rng.normal(size=(k, n)).astype(dtype)


def multiply(a, b, **keywords):
    return gpukern.matmul(a, b, backend="cpu", **keywords).value


def ones_product(m, n, k):
    """Takes as long as its shape says, and next to no memory."""
    one = np.float32(1)
    return multiply(np.broadcast_to(one, (m, k)), np.broadcast_to(one, (k, n)))


@contextmanager
def alarm(handler, seconds, interval=0):
    """Counts processor time, so it goes off in mid-call however busy the machine is."""
    previous = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, interval)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("shape", (SHAPES | LARGE_SHAPES).values(), ids=SHAPES | LARGE_SHAPES)
def test_bits_do_not_depend_on_the_threads(monkeypatch, shape, dtype, kernel):
    a, b = operands(*shape, dtype)
    results = set()
    for threads in (1, 2, 3, 16):
        monkeypatch.setenv("GPUKERN_NUM_THREADS", str(threads))
        results.add(multiply(a, b, kernel=kernel).tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("shape", [*SHAPES.values(), (5, 701, 100), (701, 5, 100)], ids=str)
def test_bits_do_not_depend_on_the_order_of_out(shape):
    a, b = operands(*shape)
    by_columns = multiply(a, b, out=np.empty(shape[:2], np.float32, order="F"))
    assert by_columns.tobytes() == multiply(a, b).tobytes()


def test_concurrent_calls_keep_to_their_own_memory(monkeypatch):
    monkeypatch.setenv("GPUKERN_NUM_THREADS", "3")
    problems = [operands(*shape) for shape in SHAPES.values()]
    expected = [multiply(*problem).tobytes() for problem in problems]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda problem: multiply(*problem).tobytes(), problems * 10))
    assert results == expected * 10


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("shape", [(500, 500, 2**33), (1, 1, 2**46)], ids=["tiles", "dot"])
def test_ctrl_c_ends_a_call_that_would_take_hours(monkeypatch, shape, threads):
    monkeypatch.setenv("GPUKERN_NUM_THREADS", str(threads))
    with alarm(signal.default_int_handler, 0.05), pytest.raises(KeyboardInterrupt):
        ones_product(*shape)
    assert (ones_product(300, 300, 300) == 300).all()


def test_other_threads_run_during_a_call():
    class Finished(Exception):
        pass

    def finish(*_):
        raise Finished

    def work_then_stop_the_call():
        time.sleep(0.1)  # waking needs the GIL, which no Python code gives up until the call ends
        signal.pthread_kill(threading.main_thread().ident, signal.SIGVTALRM)

    other = threading.Thread(target=work_then_stop_the_call)
    with alarm(finish, 0), pytest.raises(Finished):
        other.start()
        ones_product(500, 500, 2**33)
    other.join()


def test_a_signal_handler_may_multiply_in_mid_call():
    inner = []
    with alarm(lambda *_: inner.append(multiply(*operands(20, 20, 3000))), 0.02, 0.02):
        while len(inner) < 4:
            assert (ones_product(100, 100, 400_000) == 400_000).all()
    assert {result.tobytes() for result in inner} == {multiply(*operands(20, 20, 3000)).tobytes()}


@pytest.mark.large
def test_k_may_pass_two_to_the_31():
    k = 2**31 + 2**20
    assert ones_product(1, 1, k).item() == k
