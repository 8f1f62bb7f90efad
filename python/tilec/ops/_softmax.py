"""Softmax."""

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import operator
from tilec.ops._shapes import as_rows
from tilec.ops._types import widen_for_autocast

softmax_kernel = standard("softmax", "mixed_softmax")
softmax_backward_kernel = standard("softmax", "mixed_softmax_backward")


@operator(derive=True)
def softmax_backward(grad: Tensor, y: Tensor, dtype: torch.dtype) -> Tensor:
    dx = y.new_empty(y.shape, dtype=dtype)
    if y.numel():
        softmax_backward_kernel(as_rows(grad), as_rows(y), as_rows(dx))
    return dx


@operator(backward=lambda grad, output, x: softmax_backward(grad, output, x.dtype), needed_for={"x": ()}, derive=True)
def softmax_rows(x: Tensor, dtype: torch.dtype) -> Tensor:
    y = x.new_empty(x.shape, dtype=dtype)
    if x.numel():
        softmax_kernel(as_rows(x), as_rows(y))
    return y


def softmax(x: Tensor, dim: int = -1, dtype: torch.dtype | None = None) -> Tensor:
    """The softmax along `dim`, as `dtype` if that is given, which it must be for integers."""
    dtype = dtype or widen_for_autocast(x, x.dtype)
    if not dtype.is_floating_point:
        raise TypeError(f"error: a softmax must hold floats, not {dtype}; give a float type as 'dtype'")
    x = x.to(dtype) if dtype == torch.float64 or not x.is_floating_point() else x
    return softmax_rows(x, dtype) if dim == -1 else softmax_rows(x.transpose(dim, -1), dtype).transpose(dim, -1)
