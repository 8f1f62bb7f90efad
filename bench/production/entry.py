"""What an entry of the race is, and the tools for writing one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

Op = Callable[..., Any]
Binder = Callable[..., Callable[[], Any]]  # Takes the inputs, does any untimed preparation, and gives the call to time.
Inputs = Callable[[bool], tuple[Any, ...]]  # It is told whether to make small ones.
bf16, f32, i32 = torch.bfloat16, torch.float32, torch.int32


@dataclass
class Case:
    kernel: str  # FILE or FILE.KERNEL, under kernels/
    inputs: Callable[[], tuple[Any, ...]]
    reference: Op
    peers: dict[str, Binder]
    flops: float = 0  # Useful tensor-core work, for the roofline.
    traffic: float | None = None  # The bytes that must move, if not each argument's and result's once.
    updates: tuple[int, ...] = ()  # The inputs that are written in place, and are the results.
    tolerance: float = 1e-2  # On |result - reference| / |reference|.


@dataclass
class Attempt:
    """A second try at a case. It shows what the plain source loses, and to what."""

    source: str | None = None  # FILE.KERNEL under rewrites/, or else the plain kernel
    schedule: str = ""
    constants: dict[str, Any] = field(default_factory=dict)


def plain(op: Op) -> Binder:
    return lambda *inputs: partial(op, *inputs)


def compiled(op: Op) -> Binder:
    return plain(torch.compile(op, dynamic=False))


def twin(name: str) -> Binder:
    return lambda *inputs: partial(getattr(import_module("twins"), name), *inputs)


def in_f32(op: Op) -> Op:
    return lambda *inputs: op(*(x.float() if isinstance(x, Tensor) and x.is_floating_point() else x for x in inputs))


def randn(*shape: int, scale: float = 1, dtype: torch.dtype = bf16) -> Tensor:
    return torch.randn(shape, dtype=dtype).mul_(scale)


def uniform(low: float, high: float, *shape: int, dtype: torch.dtype = f32) -> Tensor:
    return torch.empty(shape, dtype=dtype).uniform_(low, high)


def seeded() -> torch.Generator:
    """Makes a case's routing or sparsity the same in every set of inputs."""
    return torch.Generator(torch.empty(0).device).manual_seed(0)


def shaped(small: list[tuple[int, ...]], large: list[tuple[int, ...]], **options: Any) -> Inputs:
    return lambda is_small: tuple(randn(*shape, **options) for shape in (small if is_small else large))


def register(
    cases: dict[str, Callable[[bool], Case]],
    file: str,
    inputs: Inputs,
    compiles: bool = True,
    exact: bool = False,
    **options: Any,
) -> Callable[[Op], None]:
    """Makes a case of the PyTorch function that has the name of a kernel in `file`."""

    def add(op: Op) -> None:
        def build(small: bool) -> Case:
            peers = {"eager": plain(op)} | ({"inductor": compiled(op)} if compiles else {})
            return Case(f"{file}.{op.__name__}", lambda: inputs(small), op if exact else in_f32(op), peers, **options)

        cases[op.__name__] = build

    return add
