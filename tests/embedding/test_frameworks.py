"""PyTorch, CuPy and JAX arrays on a real NVIDIA card."""

import ctypes
import os
import threading

import ml_dtypes
import numpy as np
import pytest

import gpukern
from support.process import run_python
from support.tools import require_hardware

DEVICE = require_hardware("cuda")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
torch = pytest.importorskip("torch", reason="needs PyTorch for CUDA: pip install torch")
cupy = pytest.importorskip("cupy", reason="needs CuPy: pip install cupy-cuda13x")

SLOW_CYCLES = 200_000_000  # about a tenth of a second


def integers(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def jax_numpy():
    return pytest.importorskip("jax.numpy", reason="needs JAX: pip install 'jax[cuda13]'")


LIBRARIES = {
    "torch": (lambda x: torch.from_numpy(x).cuda(), lambda x: x.cpu().numpy()),
    "cupy": (cupy.asarray, cupy.asnumpy),
    "jax": (lambda x: jax_numpy().asarray(x), lambda x: np.asarray(x + 0)),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_foreign_operands_bias_and_out(library):
    put, get = LIBRARIES[library]
    a, b, bias = integers(70, 40), integers(40, 24), integers(24)
    out = put(np.full((70, 24), np.nan, np.float32))
    result = gpukern.matmul(put(a), put(b), bias=put(bias), out=out, verify=True)
    assert result.value is out
    assert result.timing.upload_s == result.timing.download_s == 0
    np.testing.assert_array_equal(get(out), a @ b + bias)
    np.testing.assert_array_equal(np.asarray(result), a @ b + bias)
    value = gpukern.add_relu_mul(put(a), 1, 2).value
    assert isinstance(value, gpukern.DeviceArray)
    np.testing.assert_array_equal(value.numpy(), np.maximum(a + 1, 0) * 2)


def test_each_library_shares_our_memory():
    a = integers(64, 32)
    value = gpukern.matmul(gpukern.to_device(a, device=DEVICE), a.T).value
    tensor, array = torch.from_dlpack(value), cupy.from_dlpack(value)
    legacy = torch.utils.dlpack.from_dlpack(value.__dlpack__())
    shared = jax_numpy().from_dlpack(value)
    assert tensor.data_ptr() == array.data.ptr == legacy.data_ptr()
    assert tensor.data_ptr() == shared.unsafe_buffer_pointer()
    del value
    gpukern.empty_cache()
    np.testing.assert_array_equal(tensor.cpu().numpy(), a @ a.T)
    np.testing.assert_array_equal(np.asarray(shared), a @ a.T)


def test_strides_offsets_and_negative_strides():
    a, b = integers(90, 80, dtype=np.float16), integers(80, 70, dtype=np.float16)
    out = cupy.zeros((100, 100), np.float16)
    gpukern.matmul(
        cupy.asarray(a)[::-2, 1:34], torch.from_numpy(b).cuda().T[3:36, 5:], out=out[50:5:-1, 1:76]
    )
    expected = np.zeros((100, 100), np.float16)
    expected[50:5:-1, 1:76] = a[::-2, 1:34] @ b.T[3:36, 5:]
    np.testing.assert_array_equal(out.get(), expected)


def test_bfloat16_goes_both_ways():
    a = integers(48, 48)
    tensor = torch.from_numpy(a).cuda().bfloat16()
    value = gpukern.matmul(tensor, tensor.T).value
    assert value.dtype == ml_dtypes.bfloat16
    assert torch.equal(torch.from_dlpack(value), torch.from_numpy(a @ a.T).cuda().bfloat16())


def test_integer_bias_on_the_device():
    a, bias = integers(8, 8), torch.arange(16, device="cuda")[::2]
    result = gpukern.matmul(a, a, bias=bias)
    np.testing.assert_array_equal(result.value.numpy(), a @ a + np.arange(0, 16, 2))


def test_pinned_tensors_are_host_operands():
    a = integers(16, 16)
    value = gpukern.matmul(torch.from_numpy(a).pin_memory(), a, device=DEVICE).value
    assert isinstance(value, np.ndarray)
    np.testing.assert_array_equal(value, a @ a)


def test_we_wait_for_the_producers_stream():
    x = torch.zeros(1000, device="cuda")
    gpukern.add_relu_mul(x, 0, 1)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLOW_CYCLES)
        x.fill_(7)
        assert (gpukern.add_relu_mul(x, 0, 1).value.numpy() == 7).all()


def test_exported_memory_is_not_reused_under_its_consumer():
    sevens, zeros = np.full(2**20, 7, np.float32), np.zeros(2**20, np.float32)
    gpukern.empty_cache()
    copy = torch.ones(2**20, device="cuda")
    tensor = torch.from_dlpack(gpukern.to_device(sevens, device=DEVICE))
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLOW_CYCLES)
        copy.copy_(tensor)
    pointer = tensor.data_ptr()
    del tensor
    assert torch.from_dlpack(gpukern.to_device(zeros, device=DEVICE)).data_ptr() == pointer
    torch.cuda.synchronize()
    assert (copy == 7).all()


@pytest.mark.parametrize("kind", ["handle", "torch", "cupy", "default"])
def test_stream_only_enqueues(kind):
    a = integers(64, 64)
    x, out = torch.from_numpy(a).cuda(), torch.zeros(64, 64, device="cuda")
    gpukern.matmul(x, x)
    side = torch.cuda.default_stream() if kind == "default" else torch.cuda.Stream()
    stream = {"torch": side, "cupy": cupy.cuda.Stream.from_external(side)}.get(
        kind, side.cuda_stream
    )
    with torch.cuda.stream(side):
        torch.cuda._sleep(SLOW_CYCLES)
        assert gpukern.matmul(x, x, out=out, stream=stream).timing is None
        assert not side.query()
    side.synchronize()
    np.testing.assert_array_equal(out.cpu().numpy(), a @ a)


def test_enqueueing_into_a_tensor_that_autograd_saved_is_noticed():
    weight = torch.ones(8, 8, device="cuda", requires_grad=True)
    x, saved = torch.ones(2, 8, 8, device="cuda").unbind()
    loss = (weight * saved).sum()
    gpukern.matmul(x, x, out=saved, stream=torch.cuda.current_stream())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(TypeError, match="b requires a gradient"):
        gpukern.matmul(x, weight, out=saved, stream=torch.cuda.current_stream())


def test_graphs_and_streams_never_share_a_workspace():
    """Odd rows are repacked, and a deep product is split, so each call has temporary memory."""
    hosts = [integers(65, 20001, dtype=np.float16, seed=seed) for seed in range(3)]
    xs = [torch.from_numpy(host).cuda() for host in hosts]
    outs = [torch.zeros(65, 65, device="cuda") for _ in hosts]
    streams = [torch.cuda.Stream() for _ in hosts]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=streams[0]):
        gpukern.matmul(xs[0], xs[0].T, out=outs[0], stream=streams[0].cuda_stream)
    gpukern.empty_cache()
    for _ in range(20):
        with torch.cuda.stream(streams[0]):
            graph.replay()
        for x, out, stream in zip(xs[1:], outs[1:], streams[1:], strict=True):
            gpukern.matmul(x, x.T, out=out, stream=stream.cuda_stream)
    torch.cuda.synchronize()
    for host, out in zip(hosts, outs, strict=True):
        exact = host.astype(np.float32)
        np.testing.assert_array_equal(out.cpu().numpy(), exact @ exact.T)


def test_calls_in_a_graph_keep_their_workspaces_apart():
    """Along a stream they may reuse one, but not across branches, nor with another graph."""
    hosts = [integers(65, 20001 + 4000 * i, dtype=np.float16) for i in range(6)]
    xs = [torch.from_numpy(host).cuda() for host in hosts]
    outs = [torch.zeros(65, 65, device="cuda") for _ in hosts]
    main, branch, other = (torch.cuda.Stream() for _ in range(3))

    def multiply(stream, *indices):
        for i in indices:
            gpukern.matmul(xs[i], xs[i].T, out=outs[i], stream=stream.cuda_stream)

    forked, second = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(forked, stream=main):
        branch.wait_stream(main)
        multiply(main, 0, 1)
        multiply(branch, 3, 2)
        main.wait_stream(branch)
    with torch.cuda.graph(second, stream=main):
        multiply(main, 4, 5)
    gpukern.empty_cache()
    for _ in range(20):
        for graph, stream in ((forked, main), (second, other)):
            with torch.cuda.stream(stream):
                graph.replay()
    torch.cuda.synchronize()
    for host, out in zip(hosts, outs, strict=True):
        exact = host.astype(np.float32)
        np.testing.assert_array_equal(out.cpu().numpy(), exact @ exact.T)


def test_two_threads_capture_branches_on_their_per_thread_streams():
    """The two streams have the same handle."""
    hosts = [integers(65, 20001, dtype=np.float16, seed=seed) for seed in range(2)]
    xs = [gpukern.to_device(host, device=DEVICE) for host in hosts]
    outs = [gpukern.to_device(np.zeros((65, 65), np.float32), device=DEVICE) for _ in hosts]
    main, own, ends = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream.ptds, []
    transposes = [gpukern.to_device(host.T, device=DEVICE) for host in hosts]
    main.begin_capture()
    fork, done = main.record(), threading.Barrier(3)

    def branch(i):
        own.wait_event(fork)
        with lock:
            gpukern.matmul(xs[i], transposes[i], out=outs[i], stream=own.ptr)
        ends.append(own.record())
        done.wait(60)
        done.wait(60)  # its stream must outlive the capture

    lock, threads = threading.Lock(), [threading.Thread(target=branch, args=(i,)) for i in (0, 1)]
    for thread in threads:
        thread.start()
    done.wait(60)
    for end in ends:
        main.wait_event(end)
    graph = main.end_capture()
    done.wait(60)
    for _ in range(20):
        graph.launch(main)
        main.synchronize()
        for host, out in zip(hosts, outs, strict=True):
            exact = host.astype(np.float32)
            np.testing.assert_array_equal(out.numpy(), exact @ exact.T)


def test_a_graph_that_is_gone_leaves_its_workspace_to_the_next():
    """Kept for good, these graphs' workspaces would need more memory than the card has."""
    x = torch.ones(65, 120_001, dtype=torch.float16, device="cuda")
    out, stream = torch.zeros(65, 65, device="cuda"), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        for _ in range(DEVICE.memory_bytes // x.nbytes):
            graph = torch.cuda.CUDAGraph()
            graph.capture_begin()
            gpukern.matmul(x, x.T, out=out, stream=stream.cuda_stream)
            graph.capture_end()
        graph.replay()
        assert (out == 120_001).all()


def test_a_graph_of_an_aligned_float16_product_can_be_cloned():
    """This shape would gain from more slices of k than a graph keeps a workspace for."""
    m, n, k = 512, 3328, 32768
    with cupy.cuda.Stream(non_blocking=True) as stream:
        a, b, out = (cupy.ones(sides, np.float16) for sides in ((m, k), (k, n), (m, n)))
        gpukern.matmul(a, b, out=out)
        stream.begin_capture()
        gpukern.matmul(a, b, out=out, stream=stream.ptr)
        graph, clone = stream.end_capture(), ctypes.c_void_p()
    driver = ctypes.CDLL("libcuda.so.1")
    assert driver.cuGraphClone(ctypes.byref(clone), ctypes.c_void_p(graph.graph)) == 0
    driver.cuGraphDestroy(clone)


def test_a_call_on_another_thread_does_not_void_a_capture():
    a, values = integers(300, 300), []
    x = torch.zeros(8, device="cuda")
    gpukern.empty_cache()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x += 1
        thread = threading.Thread(target=lambda: values.append(gpukern.matmul(a, a, device=DEVICE)))
        thread.start()
        thread.join()
    graph.replay()
    assert (x == 1).all()
    np.testing.assert_array_equal(values[0].value, a @ a)


def test_the_callers_context_and_stream_are_kept():
    driver, seen = ctypes.CDLL("libcuda.so.1"), []

    def current_context():
        context = ctypes.c_void_p()
        assert driver.cuCtxGetCurrent(ctypes.byref(context)) == 0
        return context.value

    def on_a_fresh_thread():
        gpukern.matmul(integers(600, 600), integers(600, 600), device=DEVICE)
        seen.append(current_context())

    thread = threading.Thread(target=on_a_fresh_thread)
    thread.start()
    thread.join()
    assert seen == [None]

    x, side = torch.ones(8, 8, device="cuda"), torch.cuda.Stream()
    before = current_context()
    with torch.cuda.stream(side):
        gpukern.matmul(x, x)
        assert torch.cuda.current_stream() == side
    assert current_context() == before


def test_a_fault_that_kills_the_context_is_reported_every_time():
    output = run_python("""
        import cupy
        a = np.ones((8, 8), np.float32)
        held = gpukern.to_device(a, backend="cuda")
        cupy.RawKernel('extern "C" __global__ void f() { __trap(); }', "f")((1,), (1,), ())
        for _ in range(3):
            try:
                cupy.cuda.runtime.deviceSynchronize()
            except RuntimeError:
                pass
            try:
                gpukern.matmul(a, held)
            except gpukern.DeviceError as error:
                print(error)
        print(gpukern.matmul(a, a, backend="cpu").value[0, 0], flush=True)
        import os; os._exit(0)  # CuPy cannot unload its module any more.
    """)
    assert output.count("cannot recover") == 3
    assert output.endswith("8.0\n")


class OlderProtocol:
    """As Numba's arrays are: with no DLPack."""

    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | changes


def test_the_cuda_array_interface_is_taken_with_no_copy():
    a, out = integers(40, 24), cupy.zeros((24, 48), np.float32)
    x = cupy.asarray(a)
    result = gpukern.matmul(OlderProtocol(x.T), OlderProtocol(x), out=OlderProtocol(out[:, ::2]))
    assert result.timing.upload_s == 0 and (out.get()[:, ::2] == a.T @ a).all()
    assert gpukern.softmax(OlderProtocol(x[:0])).value.shape == (0, 24)
    with pytest.raises(ValueError, match="read-only"):
        gpukern.softmax(x, out=OlderProtocol(x, data=(x.data.ptr, True)))
    with pytest.raises(ValueError, match="not in a card's memory"):
        gpukern.softmax(OlderProtocol(x, data=(a.ctypes.data, False)))


def test_the_cuda_array_interfaces_stream_is_waited_for():
    x, stream = torch.zeros(64, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(SLOW_CYCLES)
        x.fill_(7)
    value = gpukern.add_relu_mul(OlderProtocol(x, stream=stream.cuda_stream), 0, 1).value
    assert (value.numpy() == 7).all()


def test_the_cuda_array_interface_is_offered():
    ours = gpukern.to_device(integers(4, 6), device=DEVICE)
    cupy.asarray(OlderProtocol(ours.T[::2]))[...] = 9
    cupy.cuda.runtime.deviceSynchronize()
    assert (ours.numpy()[:, ::2] == 9).all() and (ours.numpy()[:, 1::2] != 9).all()
    assert not hasattr(ours.astype(ml_dtypes.bfloat16), "__cuda_array_interface__")
