"""Operators that memory bounds."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from workloads.case import Case, Op, compiled, device, in_f32, op, randn, triton


def fused(name: str, shape: str, inputs: Callable[[], tuple[Tensor, ...]], eager: Op, backward: bool = False) -> Case:
    return Case(
        f"memory/{name}{'-bwd' if backward else ''}-{shape}",
        inputs,
        in_f32(eager),
        op(name),
        {"eager": eager},
        {} if backward else {"inductor": compiled(eager)},
        backward=backward,
    )


def softmax(rows: int, cols: int) -> Case:
    case = fused("softmax", f"{rows}x{cols}", lambda: (randn(rows, cols),), lambda x: x.softmax(-1))
    if cols <= 32768:
        case.jit_peers["triton"] = triton("softmax")
    return case


def rms_norm(rows: int, cols: int, backward: bool = False) -> Case:
    def eager(x: Tensor, weight: Tensor) -> Tensor:
        return F.rms_norm(x, (cols,), weight, 1e-6)

    return fused("rms_norm", f"{rows}x{cols}", lambda: (randn(rows, cols), randn(cols)), eager, backward)


def layer_norm(rows: int, cols: int, backward: bool = False) -> Case:
    def eager(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.layer_norm(x, (cols,), weight, bias, 1e-5)

    return fused("layer_norm", f"{rows}x{cols}", lambda: (randn(rows, cols), randn(cols), randn(cols)), eager, backward)


def cross_entropy(rows: int, classes: int) -> Case:
    return fused(
        "cross_entropy",
        f"{rows}x{classes}",
        lambda: (randn(rows, classes), torch.randint(classes, (rows,), device=device())),
        lambda logits, target: F.cross_entropy(logits, target, reduction="none"),
    )


def elementwise(name: str, count: int, eager: Op) -> Case:
    return fused(name, str(count), lambda: (randn(count), randn(count)), eager)


def cases() -> Iterator[Case]:
    yield elementwise("add", 1 << 27, lambda x, y: x + y)
    yield elementwise("swiglu", 1 << 27, lambda gate, up: F.silu(gate) * up)
    for rows, cols in ((131072, 781), (32768, 4096), (4096, 32768), (1024, 131072)):
        yield softmax(rows, cols)
    for backward in (False, True):
        yield rms_norm(32768, 4096, backward)
        yield layer_norm(32768, 5120, backward)
    yield cross_entropy(4096, 128256)
