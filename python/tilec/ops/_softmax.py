"""Softmax."""

from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import operator
from tilec.ops._shapes import as_rows

softmax_kernel = standard("softmax", "softmax")
softmax_backward_kernel = standard("softmax", "softmax_backward")


@operator
def softmax_backward(grad: Tensor, y: Tensor) -> Tensor:
    return softmax_backward_kernel(as_rows(grad), as_rows(y)).view(y.shape) if y.numel() else y.new_empty(y.shape)


@operator(backward=lambda grad, output: softmax_backward(grad, output))
def softmax_rows(x: Tensor) -> Tensor:
    y = x.new_empty(x.shape)
    if x.numel():
        softmax_kernel(as_rows(x), as_rows(y))
    return y


def softmax(x: Tensor, dim: int = -1) -> Tensor:
    """The softmax of a float tensor along `dim`."""
    return softmax_rows(x) if dim == -1 else softmax_rows(x.transpose(dim, -1)).transpose(dim, -1)
