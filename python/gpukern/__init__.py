"""Fast, checked kernels for NumPy arrays on any accelerator."""

import importlib as _importlib
import typing as _typing

from gpukern import _core, _self_test
from gpukern._backends import Backend, Device, backends, devices, empty_cache, set_pool_limits
from gpukern._creation import empty, to_device, zeros
from gpukern._device_array import DeviceArray
from gpukern._errors import BackendUnavailableError, DeviceError, VerificationError
from gpukern._graph import graph
from gpukern._kernels import Kernel, kernels
from gpukern._ops.add_relu_mul import add_relu_mul
from gpukern._ops.attention import attention
from gpukern._ops.elementwise import elementwise
from gpukern._ops.matmul import matmul
from gpukern._ops.normalize import layer_norm, rms_norm, softmax
from gpukern._ops.quantize import quantize
from gpukern._ops.top_k import top_k
from gpukern._quantized import Quantized
from gpukern._result import Result, Timing

_core.set_self_test(_self_test.admit_or_withdraw)

__version__ = "0.1.0"

__all__ = [
    "Backend",
    "BackendUnavailableError",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Kernel",
    "Quantized",
    "Result",
    "Timing",
    "VerificationError",
    "add_relu_mul",
    "attention",
    "backends",
    "devices",
    "elementwise",
    "empty",
    "empty_cache",
    "graph",
    "kernels",
    "layer_norm",
    "matmul",
    "quantize",
    "rms_norm",
    "set_pool_limits",
    "softmax",
    "to_device",
    "top_k",
    "zeros",
]

if _typing.TYPE_CHECKING:
    from gpukern import bench as bench
else:

    def __getattr__(name: str) -> object:
        """`bench` is imported on first use, so that other programs do not pay for it."""
        if name == "bench":
            return _importlib.import_module("gpukern.bench")
        raise AttributeError(f"module 'gpukern' has no attribute {name!r}")
