"""Operators that memory bounds."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from workloads.case import Case, Op, Tensors, compiled, deferred, device, in_f32, op, randn, triton
from workloads.peers import QuackLayerNorm, liger, liger_cross_entropy


def fused(
    name: str, shape: str, inputs: Callable[[], Tensors], eager: Op, backward: bool = False, **jit_peers: Op
) -> Case:
    return Case(
        f"memory/{name}{'-bwd' if backward else ''}-{shape}",
        inputs,
        in_f32(eager),
        op(name),
        {"eager": eager},
        {"inductor": compiled(eager)} | jit_peers,
        backward=backward,
    )


def softmax(rows: int, cols: int, backward: bool = False) -> Case:
    case = fused("softmax", f"{rows}x{cols}", lambda: (randn(rows, cols),), lambda x: x.softmax(-1), backward)
    case.jit_peers["quack"] = deferred("quack.softmax", "softmax")
    if cols <= 32768:
        case.jit_peers |= {"liger": liger("softmax", "Softmax")} | ({} if backward else {"triton": triton("softmax")})
    return case


def rms_norm(rows: int, cols: int, backward: bool = False) -> Case:
    return fused(
        "rms_norm",
        f"{rows}x{cols}",
        lambda: (randn(rows, cols), randn(cols)),
        lambda x, weight: F.rms_norm(x, (cols,), weight, 1e-6),
        backward,
        quack=deferred("quack.rmsnorm", "rmsnorm"),
        liger=lambda x, weight: liger("rms_norm", "RMSNorm")(x, weight, 1e-6, 0.0, "gemma", False),
    )


def layer_norm(rows: int, cols: int, backward: bool = False) -> Case:
    """The weight and the bias are `float32`, as QuACK needs."""
    case = fused(
        "layer_norm",
        f"{rows}x{cols}",
        lambda: (randn(rows, cols), randn(cols, dtype=torch.float32), randn(cols, dtype=torch.float32)),
        lambda x, weight, bias: F.layer_norm(x.float(), (cols,), weight, bias, 1e-5).to(x.dtype),
        backward,
        quack=QuackLayerNorm.apply,
        liger=lambda *xs: liger("layer_norm", "LayerNorm")(*xs, 1e-5),
    )
    case.peers["eager"] = lambda x, weight, bias: F.layer_norm(x, (cols,), weight.to(x.dtype), bias.to(x.dtype), 1e-5)
    return case


def find_losses(logits: Tensor, target: Tensor) -> Tensor:
    return F.cross_entropy(logits, target, reduction="none")


def cross_entropy(rows: int, classes: int, backward: bool = False) -> Case:
    case = fused(
        "cross_entropy",
        f"{rows}x{classes}",
        lambda: (randn(rows, classes), torch.randint(classes, (rows,), device=device())),
        find_losses,
        backward,
        quack=deferred("quack.cross_entropy", "cross_entropy", reduction="none"),
        **({} if backward else {"liger": liger_cross_entropy}),
    )
    return replace(case, moved_bytes=4 * rows * classes) if backward else case


def differentiate(find_loss: Op, leaves: int) -> Op:
    """The gradients of the sum of a loss by its first inputs, with the loss itself, as a training step needs."""

    def step(*inputs: Tensor) -> Tensors:
        wanted = [x.detach().requires_grad_() for x in inputs[:leaves]]
        loss = find_loss(*wanted, *inputs[leaves:])
        return tuple(torch.autograd.grad(loss, wanted, torch.ones_like(loss)))

    return step


def cross_entropy_step(rows: int, classes: int) -> Case:
    return Case(
        f"memory/cross_entropy-step-{rows}x{classes}",
        cross_entropy(rows, classes).inputs,
        in_f32(differentiate(find_losses, 1)),
        lambda *xs: op("cross_entropy_with_gradient")(*xs)[1],
        {"eager": differentiate(find_losses, 1)},
        {
            "quack": lambda *xs: deferred("quack.cross_entropy", "cross_entropy_fwd")(*xs, return_dx=True)[1],
            "inductor": differentiate(compiled(find_losses), 1),
            "liger": partial(liger_cross_entropy, gradient=True),  # Last, since it overwrites the logits.
        },
    )


def head_and_loss(rows: int, width: int, classes: int) -> Case:
    def eager(x: Tensor, weight: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy((x @ weight.T).float(), target)

    def inputs() -> Tensors:
        return randn(rows, width), randn(classes, width) * width**-0.5, torch.randint(classes, (rows,), device=device())

    fused_by_liger = liger("fused_linear_cross_entropy", "FusedLinearCrossEntropy")
    return Case(
        f"loss/head-{rows}x{width}x{classes}",
        inputs,
        in_f32(differentiate(eager, 2)),
        differentiate(op("linear_cross_entropy", reduction="mean"), 2),
        {},
        {"liger": differentiate(lambda *xs: fused_by_liger(*xs)[0], 2)},
        6 * rows * width * classes,
        tolerance=2e-2,
        waits=True,
    )


def add(count: int) -> Case:
    return fused("add", str(count), lambda: (randn(count), randn(count)), lambda x, y: x + y)


def swiglu(rows: int, cols: int, backward: bool = False) -> Case:
    return fused(
        "swiglu",
        f"{rows}x{cols}",
        lambda: (randn(rows, cols), randn(rows, cols)),
        lambda gate, up: F.silu(gate) * up,
        backward,
        # Its gradient overwrites what it saved.
        liger=lambda *xs: liger("swiglu", "SiLUMul")(*(x.clone() if backward else x for x in xs)),
    )


def add_and_layer_norm(rows: int, cols: int) -> Case:
    def eager(x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        total = x + residual
        return F.layer_norm(total, (cols,), weight, bias, 1e-5), total

    def inputs() -> tuple[Tensor, ...]:
        return randn(rows, cols), randn(rows, cols), randn(cols), randn(cols)

    case = fused("layer_norm", f"residual-{rows}x{cols}", inputs, eager)
    return replace(case, ours=lambda x, residual, *rest: case.ours(x, *rest, residual=residual))


def rotary(batch: int, length: int, backward: bool = False) -> Case:
    """Turns the queries and the keys of 32 and 8 heads."""

    def turn(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        (p, q), cos, sin = x.float().chunk(2, -1), cos[:, None], sin[:, None]
        return torch.cat([p * cos - q * sin, q * cos + p * sin], -1).to(x.dtype)

    def both(one: Op) -> Op:
        return lambda q, k, cos, sin: (one(q, cos, sin), one(k, cos, sin))

    def inputs() -> Tensors:
        angles = randn(length, 64)
        return randn(batch, length, 32, 128), randn(batch, length, 8, 128), angles.cos(), angles.sin()

    case = fused(
        "rotary",
        f"{batch}x{length}x40x128",
        inputs,
        both(turn),
        backward,
        quack=both(deferred("quack.rotary", "apply_rotary_emb")),
        liger=lambda *xs: liger("rope", "StridedRope")(*xs, 128, 1),
    )
    return replace(case, ours=both(case.ours), leaves=2, moved_bytes=4 * batch * length * 40 * 128)


def dropout(count: int) -> Case:
    """Each contestant draws another mask, so the one that is checked and timed drops next to nothing."""
    case = fused("dropout", str(count), lambda: (randn(count),), lambda x: F.dropout(x, 1e-7))
    return replace(case, reference=lambda x: x.float(), ours=op("dropout", p=1e-7))


def cases() -> Iterator[Case]:
    yield add(1 << 27)
    yield dropout(1 << 27)
    yield add_and_layer_norm(32768, 5120)
    yield softmax(131072, 781)
    yield softmax(4096, 32768)
    for backward in (False, True):
        yield swiglu(8192, 14336, backward)
        yield softmax(32768, 4096, backward)
        yield softmax(1024, 131072, backward)
        for rows, cols in ((32768, 4096), (4096, 4096), (524288, 128)):
            yield rms_norm(rows, cols, backward)
        yield layer_norm(32768, 5120, backward)
        yield layer_norm(65536, 768, backward)
        yield cross_entropy(4096, 128256, backward)
        yield rotary(8, 4096, backward)
    yield cross_entropy_step(4096, 128256)
    yield cross_entropy_step(8192, 50257)
    yield head_and_loss(8192, 4096, 128256)
