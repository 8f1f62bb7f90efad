"""Binds a case's operators to inputs, and checks what they give."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import torch
from timing import Call
from torch import Tensor
from workloads.case import Case, Op, Tensors

ROTATE_BYTES = 200e6  # several times L2
MOST_SETS = 100


def as_tuple(value: Any) -> Tensors:
    return value if isinstance(value, tuple) else (value,)


def nbytes(tensors: Iterable[Tensor]) -> int:
    return sum(t.nbytes for t in tensors)


def mark_leaves(case: Case, inputs: Tensors) -> list[Tensor]:
    count = len(inputs[: case.leaves]) if case.backward else 0
    return [t.detach().requires_grad_(i < count and t.is_floating_point()) for i, t in enumerate(inputs)]


def bind(case: Case, op: Op, inputs: Tensors) -> Call:
    if not case.backward:
        return partial(op, *inputs)
    leaves = mark_leaves(case, inputs)
    outs = as_tuple(op(*leaves))
    seeded = torch.Generator(outs[0].device).manual_seed(1)
    drawn = (torch.randn(out.shape, device=out.device, generator=seeded).to(inputs[0].dtype) for out in outs)
    grads = [torch.empty_like(out).copy_(grad) for out, grad in zip(outs, drawn, strict=True)]
    return partial(torch.autograd.grad, outs, [t for t in leaves if t.requires_grad], grads, retain_graph=True)


def find_expected(case: Case, inputs: Tensors) -> Tensors:
    # cuDNN would take minutes to try each of its algorithms on a large gradient in float32.
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
        return as_tuple(bind(case, case.reference, inputs)())


def relative_error(call: Call, expected: Tensors, poisons: bool = True) -> float:
    if poisons:
        for stale in as_tuple(call()):  # the allocator hands these blocks to the next call
            stale.fill_(float("nan") if stale.is_floating_point() else -1)
        del stale
    pairs = zip(as_tuple(call()), expected, strict=True)
    errors = [(got.double() - want).norm() / want.double().norm() for got, want in pairs]
    return float(torch.stack(errors).max().item())


def count_moved_bytes(case: Case, inputs: Tensors, results: Tensors) -> float:
    written: int = sum(t.numel() for t in results) * inputs[0].element_size()
    return case.moved_bytes or nbytes(inputs) + written + (nbytes(inputs[:1]) if case.backward else 0)


def list_input_sets(case: Case, first: Tensors, moved: float) -> list[Tensors]:
    """`first`, and enough others that no call finds its inputs in L2."""
    return [first] + [case.inputs() for _ in range(min(int(ROTATE_BYTES // min(nbytes(first), moved)), MOST_SETS))]
