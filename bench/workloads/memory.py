"""Operators that memory bounds."""

from collections.abc import Callable, Iterator
from dataclasses import replace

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


def softmax(rows: int, cols: int, backward: bool = False) -> Case:
    case = fused("softmax", f"{rows}x{cols}", lambda: (randn(rows, cols),), lambda x: x.softmax(-1), backward)
    if cols <= 32768 and not backward:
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


def cross_entropy(rows: int, classes: int, backward: bool = False) -> Case:
    case = fused(
        "cross_entropy",
        f"{rows}x{classes}",
        lambda: (randn(rows, classes), torch.randint(classes, (rows,), device=device())),
        lambda logits, target: F.cross_entropy(logits, target, reduction="none"),
        backward,
    )
    return replace(case, moved_bytes=4 * rows * classes) if backward else case


def elementwise(name: str, count: int, eager: Op, backward: bool = False) -> Case:
    return fused(name, str(count), lambda: (randn(count), randn(count)), eager, backward)


def swiglu(count: int, backward: bool = False) -> Case:
    return elementwise("swiglu", count, lambda gate, up: F.silu(gate) * up, backward)


def add_and_layer_norm(rows: int, cols: int) -> Case:
    def eager(x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        total = x + residual
        return F.layer_norm(total, (cols,), weight, bias, 1e-5), total

    def inputs() -> tuple[Tensor, ...]:
        return randn(rows, cols), randn(rows, cols), randn(cols), randn(cols)

    case = fused("layer_norm", f"residual-{rows}x{cols}", inputs, eager)
    return replace(case, ours=lambda x, residual, *rest: case.ours(x, *rest, residual=residual))


def rotary(batch: int, length: int, heads: int, dim: int) -> Case:
    def eager(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        (p, q), cos, sin = x.chunk(2, -1), cos[:, None], sin[:, None]
        return torch.cat([p * cos - q * sin, q * cos + p * sin], -1).to(x.dtype)

    def inputs() -> tuple[Tensor, ...]:
        angles = randn(length, dim // 2, dtype=torch.float32)
        return randn(batch, length, heads, dim), angles.cos(), angles.sin()

    return fused("rotary", f"{batch}x{length}x{heads}x{dim}", inputs, eager)


def dropout(count: int) -> Case:
    """Each contestant draws another mask, so the one that is checked and timed drops next to nothing."""
    case = fused("dropout", str(count), lambda: (randn(count),), lambda x: F.dropout(x, 1e-7))
    return replace(case, reference=lambda x: x.float(), ours=op("dropout", p=1e-7))


def cases() -> Iterator[Case]:
    yield elementwise("add", 1 << 27, lambda x, y: x + y)
    yield swiglu(1 << 27)
    for rows, cols in ((131072, 781), (32768, 4096), (4096, 32768), (1024, 131072)):
        yield softmax(rows, cols)
    for backward in (False, True):
        yield rms_norm(32768, 4096, backward)
        yield layer_norm(32768, 5120, backward)
    yield cross_entropy(4096, 128256)
    yield cross_entropy(4096, 128256, backward=True)
    yield swiglu(1 << 27, backward=True)
    yield softmax(32768, 4096, backward=True)
    yield add_and_layer_norm(32768, 5120)
    yield rotary(8, 4096, 32, 128)
    yield dropout(1 << 27)
