"""cuBLASLt, called directly, so that each of the algorithms that it proposes can be timed."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_double, c_float, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from functools import cache, partial
from typing import Any

import torch

Product = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], None]  # enqueues c = a @ b

MOST_ALGORITHMS, WORKSPACE_BYTES = 8, 32 << 20
# The values of cuBLASLt's enumerations.
DATA_TYPES = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.bfloat16: 14}
COMPUTE_32F, COMPUTE_64F, COMPUTE_TF32 = 68, 70, 77
TRANSPOSE_A, TRANSPOSE_B, BATCH_COUNT, BATCH_STRIDE, MAX_WORKSPACE = 3, 4, 5, 6, 1


class Proposal(ctypes.Structure):
    _fields_ = (("algorithm", c_uint64 * 8), ("workspace_and_status", c_uint64 * 4))


def call(name: str, *arguments: Any) -> None:
    if status := getattr(library(), f"cublasLt{name}")(*arguments):
        raise RuntimeError(f"cublasLt{name} gave status {status}")


@cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(f"libcublasLt.so.{str(torch.version.cuda).partition('.')[0]}")


def create(kind: str, *arguments: Any, settings: dict[int, Any] | None = None) -> c_void_p:
    made = c_void_p()
    call(f"{kind}Create", byref(made), *arguments)
    for name, value in (settings or {}).items():
        call(f"{kind}SetAttribute", made, name, byref(value), c_size_t(ctypes.sizeof(value)))
    return made


@cache
def handle_and_workspace() -> tuple[c_void_p, torch.Tensor]:
    return create(""), torch.empty(WORKSPACE_BYTES, dtype=torch.uint8, device="cuda")


def layout_of(x: torch.Tensor) -> c_void_p:
    """Its matrices are column-major, so a row-major one is its own transpose there."""
    columns, rows = (x if x.is_contiguous() else x.mT).shape[-2:]
    batch = {BATCH_COUNT: c_int32(x.shape[:-2].numel()), BATCH_STRIDE: c_int64(rows * columns)}
    sizes = c_uint64(rows), c_uint64(columns), c_int64(rows)
    return create("MatrixLayout", DATA_TYPES[x.dtype], *sizes, settings=batch)


def algorithms(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor, tf32: bool) -> list[Product]:
    """For dense tensors like these. Each computes c's transpose, with the operands swapped."""
    handle, workspace = handle_and_workspace()
    double = a.dtype == torch.float64
    turned = {TRANSPOSE_A: b, TRANSPOSE_B: a}
    product = create(
        "MatmulDesc",
        COMPUTE_64F if double else COMPUTE_TF32 if tf32 else COMPUTE_32F,
        DATA_TYPES[torch.float64 if double else torch.float32],
        settings={name: c_int32(not x.is_contiguous()) for name, x in turned.items()},
    )
    layouts = [layout_of(x) for x in (b, a, c, c)]
    limits = create("MatmulPreference", settings={MAX_WORKSPACE: c_uint64(WORKSPACE_BYTES)})
    proposals, count = (Proposal * MOST_ALGORITHMS)(), c_int32()
    wanted = limits, MOST_ALGORITHMS, proposals, byref(count)
    call("MatmulAlgoGetHeuristic", handle, product, *layouts, *wanted)
    one, zero = (byref((c_double if double else c_float)(x)) for x in (1, 0))

    def launch(proposal: Proposal, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
        first, second, sums, result = (
            (c_void_p(x.data_ptr()), layout)
            for x, layout in zip((b, a, c, c), layouts, strict=True)
        )
        room = c_void_p(workspace.data_ptr()), c_size_t(WORKSPACE_BYTES)
        stream = c_void_p(torch.cuda.current_stream().cuda_stream)
        matrices = one, *first, *second, zero, *sums, *result
        call("Matmul", handle, product, *matrices, byref(proposal), *room, stream)

    return [partial(launch, proposal) for proposal in proposals[: count.value]]
