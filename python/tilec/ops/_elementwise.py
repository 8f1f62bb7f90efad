"""Operators that work element by element."""

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import operator

add_kernel = standard("elementwise", "add")


@operator(backward=lambda grad: (grad, grad))
def add_alike(x: Tensor, y: Tensor) -> Tensor:
    if x.ndim == 1:
        return add_kernel(x, y)
    z = x.new_empty(x.shape)
    add_kernel(x.reshape(-1), y.reshape(-1), z.view(-1))
    return z


def add(x: Tensor, y: Tensor) -> Tensor:
    """`x + y`, for tensors of one type whose shapes broadcast."""
    return add_alike(x, y) if x.shape == y.shape else add_alike(*torch.broadcast_tensors(x, y))
