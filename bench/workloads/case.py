"""What a workload is, and the tools for writing one."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch
from torch import Tensor

Op = Callable[..., Any]
Tensors = tuple[Any, ...]


@dataclass
class Case:
    name: str
    inputs: Callable[[], Tensors]
    reference: Op
    ours: Op
    peers: dict[str, Op]
    jit_peers: dict[str, Op] = field(default_factory=dict)  # slow to warm up
    flops: float = 0  # zero: the case is memory-bound and is reported in bytes
    backward: bool = False  # time the gradient of the op instead of the op
    tolerance: float = 6e-3  # on |out - ref| / |ref|
    moved_bytes: float = 0  # zero: every input once, and every result
    leaves: int | None = None  # how many of the inputs have gradients, if not every float
    waits: bool = False  # a contestant waits for the GPU, so none is timed in a graph


@cache
def device() -> str:
    """Without a GPU, small cases can still be checked on the interpreter."""
    if torch.get_default_device().type == "meta":
        return "meta"
    return "cuda" if torch.cuda.is_available() else "cpu"


def deferred(module: str, name: str, **options: Any) -> Op:
    return lambda *args, **more: getattr(importlib.import_module(module), name)(*args, **options, **more)


def op(name: str, **options: Any) -> Op:
    return deferred("tilec.ops", name, **options)


def triton(name: str) -> Op:
    return deferred("triton_peers", name)


def randn(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return torch.randn(shape, device=device()).to(dtype)


def matrix(rows: int, cols: int, order: str, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return randn(rows, cols, dtype=dtype) if order == "n" else randn(cols, rows, dtype=dtype).T


def in_f32(fn: Op) -> Op:
    return lambda *args: fn(*(a.float() if a.is_floating_point() else a for a in args))


def compiled(fn: Op) -> Op:
    @cache
    def get() -> Any:
        importlib.import_module("torch._dynamo").config.recompile_limit = 64
        return torch.compile(fn, dynamic=False)

    return lambda *args: get()(*args)
