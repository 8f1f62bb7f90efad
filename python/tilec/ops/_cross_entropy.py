"""Cross entropy."""

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import operator
from tilec.ops._shapes import as_rows

forward_kernel = standard("cross_entropy", "cross_entropy")
backward_kernel = standard("cross_entropy", "cross_entropy_backward")


@operator
def cross_entropy_backward(grad: Tensor, logits: Tensor, target: Tensor, lse: Tensor, ignore_index: int) -> Tensor:
    return backward_kernel(grad, logits, target, lse, ignore_index=ignore_index)


def differentiate(
    grad: tuple[Tensor, None], logits: Tensor, target: Tensor, ignore_index: int, output: tuple[Tensor, Tensor]
) -> Tensor:
    return cross_entropy_backward(grad[0], logits, target, output[1], ignore_index)


@operator(backward=differentiate)
def cross_entropy_rows(logits: Tensor, target: Tensor, ignore_index: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Each row's loss, as `dtype`, and its log-sum-exp."""
    loss = logits.new_empty(target.shape, dtype=dtype)
    lse = logits.new_empty(target.shape, dtype=torch.float64 if logits.dtype == torch.float64 else torch.float32)
    forward_kernel(logits, target, loss, lse, ignore_index)
    return loss, lse


def cross_entropy(logits: Tensor, target: Tensor, *, ignore_index: int = -100) -> Tensor:
    """The loss at each position of `target`, whose logits are along the last dimension. Nothing is averaged."""
    if logits.ndim == 0 or logits.shape[:-1] != target.shape:
        shapes = f"{list(logits.shape)} and {list(target.shape)}"
        raise ValueError(f"error: 'logits' must have the shape of 'target' and then the classes, not {shapes}")
    return cross_entropy_rows(as_rows(logits), target.reshape(-1), ignore_index, logits.dtype)[0].view(target.shape)
