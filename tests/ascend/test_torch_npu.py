"""Streams and tensors of another library, played by stand-ins that follow torch_npu's source."""

import ctypes
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gpukern
from ascend.emulator import DEVICE
from support.arrays import F16, assert_same, integers, matmul_reference
from support.dlpack import Consumer, Producer

EXTENSION, PLAIN, FRACTAL = 12, 2, 29


@pytest.fixture
def stream(emulator):
    gpukern.to_device(np.zeros(1, F16), device=DEVICE)  # The thread now has the device's context.
    handle = ctypes.c_void_p()
    assert emulator.library().aclrtCreateStream(ctypes.byref(handle)) == 0
    yield SimpleNamespace(npu_stream=handle.value)
    assert emulator.library().aclrtSynchronizeStream(handle) == 0


class Tensor:
    def __init__(self, values, layout=PLAIN):
        self.array, self.layout = gpukern.to_device(values, device=DEVICE), layout
        self.device = SimpleNamespace(type="npu", index=0)
        shared = Consumer(self.array)
        assert shared.device == (EXTENSION, 0)
        self.producer = Producer(shared.data, values, shared.device, major=0)
        shared.release()

    def __dlpack_device__(self):
        raise ValueError("Unknown device type npu for Dlpack")


@pytest.fixture(autouse=True)
def torch_npu(monkeypatch, stream):
    dlpack = SimpleNamespace(to_dlpack=lambda tensor: tensor.producer.__dlpack__())
    torch = SimpleNamespace(
        Tensor=type(None),
        npu=SimpleNamespace(current_stream=lambda device: stream),
        utils=SimpleNamespace(dlpack=dlpack),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    extension = SimpleNamespace(get_npu_format=lambda tensor: tensor.layout)
    monkeypatch.setitem(sys.modules, "torch_npu", extension)


def test_a_call_without_a_stream_waits_for_the_work_on_the_tensors(stream):
    a, b = integers((5, 9), F16, 1), integers((9, 9), F16, 2)
    middle = Tensor(np.zeros_like(a))
    gpukern.matmul(Tensor(a), Tensor(b), scale=2, out=middle, stream=stream)
    assert not middle.array.numpy().any()  # The stream has not run yet.
    result = gpukern.matmul(middle, Tensor(b)).value.numpy()
    assert_same(result, matmul_reference(matmul_reference(a, b, F16, scale=2), b, F16))


def test_a_tensor_in_a_private_format_is_refused():
    with pytest.raises(TypeError, match=r"npu_format_cast\(a, 2\)"):
        gpukern.matmul(Tensor(np.ones((2, 2), F16), FRACTAL), np.ones((2, 2), F16))


def test_a_graph_gets_no_workspace(emulator, stream):
    a, out = (Tensor(np.ones((2, 2), F16)) for _ in range(2))
    gpukern.matmul(a, a, scale=2, out=out, stream=stream)
    emulator.configure(capturing=1)
    try:
        with pytest.raises(ValueError, match="outside the capture"):
            gpukern.matmul(a, a, scale=2, out=out, stream=stream)
    finally:
        emulator.configure(capturing=0)
