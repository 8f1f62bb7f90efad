"""Operators that work element by element."""

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import operator
from tilec.ops._shapes import as_rows, check_same_shape
from tilec.ops._types import promote

add_kernel = standard("elementwise", "add")
swiglu_kernel = standard("elementwise", "swiglu")
swiglu_backward_kernel = standard("elementwise", "swiglu_backward")
dropout_kernel = standard("random", "dropout")


@operator(backward=lambda grad: (grad, grad), derive=True)
def add_alike(x: Tensor, y: Tensor) -> Tensor:
    if x.ndim == 1:
        return add_kernel(x, y)
    z = x.new_empty(x.shape)
    add_kernel(x.reshape(-1), y.reshape(-1), z.view(-1))
    return z


def add(x: Tensor, y: Tensor) -> Tensor:
    """`x + y`, for tensors whose shapes broadcast."""
    if x.dtype != y.dtype:
        x, y = promote(x, y)
    return add_alike(x, y) if x.shape == y.shape else add_alike(*torch.broadcast_tensors(x, y))


@operator(derive=True)
def swiglu_backward(grad: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    dgate, dup = gate.new_empty(gate.shape), up.new_empty(up.shape)
    swiglu_backward_kernel(*as_long_rows(grad, gate, up, dgate, dup))
    return dgate, dup


@operator(backward=lambda grad, gate, up: swiglu_backward(grad, gate, up), derive=True)
def swiglu_alike(gate: Tensor, up: Tensor) -> Tensor:
    y = gate.new_empty(gate.shape)
    swiglu_kernel(*as_long_rows(gate, up, y))
    return y


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    """`silu(gate) * up`. The two may be the halves of one tensor's last dimension, and are then not copied."""
    check_same_shape(gate=gate, up=up)
    return swiglu_alike(gate, up) if gate.dtype == up.dtype else swiglu_alike(*promote(gate, up))


def as_long_rows(*tensors: Tensor) -> list[Tensor]:
    if all(each.is_contiguous() for each in tensors):
        return [each.view(1, each.numel()) for each in tensors]
    return [as_rows(each) for each in tensors]


def drop_again(grad: Tensor, seed: Tensor, p: float) -> Tensor:
    return drop(grad, seed, p)


@operator(backward=drop_again, derive=True)
def drop(x: Tensor, seed: Tensor, p: float) -> Tensor:
    y = x.new_empty(x.shape)
    dropout_kernel(x.reshape(-1), seed, y.view(-1), p)
    return y


def choose_seed(seed: Tensor | int | None, x: Tensor) -> Tensor:
    if seed is None:
        return torch.randint(-(2**63), 2**63 - 1, (), device=x.device)
    return seed if isinstance(seed, Tensor) else torch.full((), seed, dtype=torch.int64, device=x.device)


def dropout(x: Tensor, p: float = 0.5, *, seed: Tensor | int | None = None) -> Tensor:
    """Zeroes each element with probability `p`, and divides the rest by `1 - p`. No mask is stored.

    `seed`, an integer or an int64 scalar on the device, fixes which. By default PyTorch's generator draws one.
    """
    return drop(x, choose_seed(seed, x), p)
