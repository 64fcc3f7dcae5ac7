"""Shares arrays with other libraries through DLPack."""

import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern import _core, _cuda_interface, _runner, _selection
from gpukern._backends import Target
from gpukern._dtypes import BFLOAT16, DTYPES, INT4
from gpukern._errors import BackendUnavailableError
from gpukern._resident import Resident

# DLPack's device types: ordinary and page-locked host memory; CUDA, its managed memory, ROCm,
# and the type for extensions, which torch_npu uses.
_HOST_TYPES = (1, 3, 11)
_BACKENDS = {2: "cuda", 13: "cuda", 10: "hip", 12: "ascend"}
_HOST = (1, 0)


def is_foreign(value: object) -> bool:
    if isinstance(value, (np.ndarray, Resident)):
        return False
    return hasattr(value, "__dlpack_device__") or hasattr(value, "__cuda_array_interface__")


def note_writes(written: Any) -> None:
    """Takes an `out`, or a tuple. Autograd then refuses to use what it saved of a tensor before."""
    if type(written) is tuple:
        for array in written:
            note_writes(array)
    elif (torch := sys.modules.get("torch")) and isinstance(written, torch.Tensor):
        torch.autograd.graph.increment_version(written)


def _refuse_lazy_tensor(operation: str, name: str, array: Any) -> None:
    """DLPack would drop what PyTorch keeps beside a tensor's memory."""
    if getattr(array, "requires_grad", False):
        raise TypeError(
            f"{operation}: {name} requires a gradient, which gpukern does not record; "
            f"pass {name}.detach()"
        )
    if hasattr(array, "is_neg") and array.is_neg():
        raise TypeError(
            f"{operation}: {name} carries a lazy negation that its memory does not show; "
            f"pass {name}.resolve_neg()"
        )
    if hasattr(array, "is_conj") and array.is_conj():
        raise TypeError(
            f"{operation}: {name} carries a lazy conjugation that its memory does not show; "
            f"pass {name}.resolve_conj()"
        )


def _capsule(array: Any, stream: int | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # A producer from before DLPack 1.0.
        return array.__dlpack__(stream=stream)


@cache
def _target_of(operation: str, name: str, device_type: int, index: int) -> Target | None:
    """None for the host."""
    if device_type in _BACKENDS:
        return _selection.find(operation, _BACKENDS[device_type], index, None)
    if device_type not in _HOST_TYPES:
        raise TypeError(
            f"{operation}: {name} is on DLPack device type {int(device_type)}, which gpukern "
            "cannot read; pass a dense array on the host"
        )
    return None


def _stream_number(operation: str, handle: int, target: Target) -> int:
    """Handles 0 and 1 both mean the default stream. DLPack allows only 1 on CUDA, and 0 on ROCm."""
    if target.device.backend == "cuda":
        return handle or 1
    if handle == 2:
        raise ValueError(
            f"{operation}: DLPack cannot name HIP's per-thread stream to another library; "
            "pass a stream that was created"
        )
    return 0 if handle == 1 else handle


def _through_capsule(
    operation: str, name: str, array: Any, stream: int | None
) -> tuple[Target | None, NDArray[Any] | _core.Array]:
    try:
        device_type, index = array.__dlpack_device__()
    except (BufferError, RuntimeError, ValueError) as error:
        raise _unshared(operation, name, array, error) from error
    target = _target_of(operation, name, device_type, index)
    if stream is not None and target is not None:
        stream = _stream_number(operation, stream, target)

    def produce(ours: int | None) -> object:
        try:
            return _capsule(array, ours if stream is None or target is None else stream)
        except (BufferError, RuntimeError) as error:
            raise _unshared(operation, name, array, error) from error

    return target, _core.import_dlpack(operation, target.runtime if target else None, produce)


def _import_npu_tensor(operation: str, name: str, tensor: Any, stream: int | None) -> Resident:
    """torch_npu patches `to_dlpack`, but not the protocol, and orders no streams."""
    torch, plain_formats = sys.modules["torch"], (0, 1, 2, 30)  # NCHW, NHWC, ND and NCDHW
    if sys.modules["torch_npu"].get_npu_format(tensor) not in plain_formats:
        raise TypeError(
            f"{operation}: {name} is in one of Ascend's private formats; "
            f"pass torch_npu.npu_format_cast({name}, 2)"
        )
    target = _selection.find(operation, "ascend", tensor.device.index, None)
    # Reading the handle also sends on the work that torch_npu still holds in a queue on the host.
    producer = torch.npu.current_stream(tensor.device).npu_stream
    _core.follow_stream(operation, target.runtime, producer, stream)
    array = _core.import_dlpack(
        operation, target.runtime, lambda _: torch.utils.dlpack.to_dlpack(tensor)
    )
    assert isinstance(array, _core.Array)
    return Resident(array, target)


def _read_on_host(operation: str, name: str, array: Any) -> NDArray[Any]:
    """A Mac's memory is the host's, so MLX shows it as a buffer. PyTorch gives only a copy."""
    if name == "out":  # MLX's arrays never change, so any two may share their memory.
        raise TypeError(
            f"{operation}: out is an MLX array or an mps tensor, which gpukern only reads; "
            "pass a NumPy array or a CPU tensor"
        )
    if hasattr(array, "cpu"):
        return np.asarray(import_array(operation, name, array.cpu(), None))
    if array.dtype == (mlx := sys.modules["mlx.core"]).bfloat16:  # Buffers lack it.
        return np.asarray(array.view(mlx.uint16)).view(DTYPES[BFLOAT16])
    return np.asarray(array)


def _exchanging_target(device_type: int, index: int) -> Target | bool | None:
    """None for the host, and False where `import_array` has more to do or to say."""
    try:
        return _BACKENDS.get(device_type) != "ascend" and _target_of("", "", device_type, index)
    except (BackendUnavailableError, TypeError, ValueError):
        return False


_core.set_exchange(_exchanging_target, Resident)


def import_array(
    operation: str, name: str, array: Any, stream: int | None
) -> NDArray[Any] | Resident:
    """A view of `array`. Its pending work is ordered before `stream`, or before our own work."""
    if not hasattr(array, "__dlpack_device__"):
        return _cuda_interface.import_array(operation, name, array, stream)
    _refuse_lazy_tensor(operation, name, array)
    place = getattr(getattr(array, "device", None), "type", None)
    if place == "npu":
        return _import_npu_tensor(operation, name, array, stream)
    if place == "mps" or type(array).__module__.startswith("mlx."):
        return _read_on_host(operation, name, array)
    target, imported = _through_capsule(operation, name, array, stream)
    if isinstance(imported, _core.Array):
        assert target is not None
        return Resident(imported, target)
    return imported


def _unshared(operation: str, name: str, array: Any, error: Exception) -> TypeError:
    return TypeError(
        f"{operation}: {name}, a {type(array).__name__}, would not share its memory ({error}); "
        "pass a dense array on one device"
    )


def device_of(array: Resident) -> tuple[int, int]:
    place = _core.dlpack_device(array._array)
    if place[0] == 0:
        raise BufferError(f"DLPack cannot describe memory on {array.device}; call .numpy()")
    return place


def export_array(
    array: Resident,
    max_version: tuple[int, int] | None,
    device: tuple[int, int] | None,
    copy: bool | None,
) -> object:
    _runner.refuse_while_recording("Sharing a DeviceArray")
    if array.dtype is DTYPES[INT4]:
        raise BufferError("DLPack cannot describe int4 with a byte each; use .astype(np.int8)")
    versioned, own = max_version is not None and max_version[0] >= 1, array._array
    if device == _HOST != _core.dlpack_device(own) and copy is not False:
        return _core.export_dlpack(own, versioned, True, True)
    if device not in (None, device_of(array)):
        raise BufferError(
            f"an array on {array.device} cannot be shared with DLPack device {device}; "
            "copy it there with .numpy() or to_device()"
        )
    if copy:
        own = _core.upload(array._target.runtime, own, DTYPES.index(array.dtype))
    return _core.export_dlpack(own, versioned, bool(copy), False)
