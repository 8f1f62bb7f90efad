"""Cross entropy."""

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import is_autocast, operator
from tilec.ops._shapes import as_rows

forward_kernel = standard("cross_entropy", "cross_entropy")
backward_kernel = standard("cross_entropy", "cross_entropy_backward")


@operator
def cross_entropy_backward(
    grad: Tensor, logits: Tensor, target: Tensor, lse: Tensor, ignore_index: int, smoothing: float
) -> Tensor:
    return backward_kernel(grad, logits, target, lse, None, ignore_index, smoothing)


def differentiate(
    grad: tuple[Tensor, None], logits: Tensor, target: Tensor, ignore_index: int, smoothing: float, output_1: Tensor
) -> Tensor:
    return cross_entropy_backward(grad[0], logits, target, output_1, ignore_index, smoothing)


@operator(backward=differentiate)
def cross_entropy_rows(
    logits: Tensor, target: Tensor, ignore_index: int, dtype: torch.dtype, smoothing: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Each row's loss, as `dtype`, and its log-sum-exp."""
    loss = logits.new_empty(target.shape, dtype=dtype)
    lse = logits.new_empty(target.shape, dtype=torch.float64 if logits.dtype == torch.float64 else torch.float32)
    forward_kernel(logits, target, loss, lse, ignore_index, smoothing)
    return loss, lse


def cross_entropy(
    logits: Tensor, target: Tensor, *, ignore_index: int = -100, label_smoothing: float = 0.0, reduction: str = "none"
) -> Tensor:
    """The loss at each position of `target`, whose logits are along the last dimension, or their "sum" or "mean"."""
    if logits.ndim == 0 or logits.shape[:-1] != target.shape:
        shapes = f"{list(logits.shape)} and {list(target.shape)}"
        raise ValueError(f"error: 'logits' must have the shape of 'target' and then the classes, not {shapes}")
    if reduction not in ("none", "sum", "mean"):
        raise ValueError(f"error: 'reduction' must be 'none', 'sum' or 'mean', not {reduction!r}")
    dtype = torch.float32 if is_autocast(logits) else logits.dtype
    row_dtype = dtype if reduction == "none" else torch.promote_types(dtype, torch.float32)
    losses, _ = cross_entropy_rows(as_rows(logits), target.reshape(-1), ignore_index, row_dtype, float(label_smoothing))
    if reduction == "none":
        return losses.view(target.shape)
    return (losses.sum() if reduction == "sum" else losses.sum() / (target != ignore_index).sum()).to(dtype)
