"""Cross entropy."""

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import is_autocast, operator
from tilec.ops._shapes import as_rows
from tilec.ops._softmax import softmax_rows

forward_kernel = standard("cross_entropy", "cross_entropy")
backward_kernel = standard("cross_entropy", "cross_entropy_backward")
both_kernel = standard("cross_entropy", "cross_entropy_with_gradient")


def widen(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def check(name: str, rows: Tensor, last: str, target: Tensor, reduction: str) -> None:
    if rows.ndim == 0 or rows.shape[:-1] != target.shape:
        shapes = f"{list(rows.shape)} and {list(target.shape)}"
        raise ValueError(f"error: '{name}' must have the shape of 'target' and then the {last}, not {shapes}")
    if target.is_floating_point():
        raise TypeError(f"error: 'target' must hold the numbers of classes, but is of {target.dtype}")
    if reduction not in ("none", "sum", "mean"):
        raise ValueError(f"error: 'reduction' must be 'none', 'sum' or 'mean', not {reduction!r}")


def reduce(losses: Tensor, target: Tensor, ignore_index: int, reduction: str) -> Tensor:
    if reduction == "none":
        return losses.view(target.shape)
    return losses.sum() if reduction == "sum" else losses.sum() / (target != ignore_index).sum()


def weigh_rows(target: Tensor, ignore_index: int, reduction: str, dtype: torch.dtype) -> Tensor:
    """The gradient of the reduced loss by each row's."""
    one = target.new_ones((), dtype=dtype)
    return (one / (target != ignore_index).sum() if reduction == "mean" else one).expand(target.numel())


@operator(derive=True)
def cross_entropy_backward(
    grad: Tensor, logits: Tensor, target: Tensor, lse: Tensor, ignore_index: int, smoothing: float
) -> Tensor:
    return backward_kernel(grad, logits, target, lse, None, ignore_index, smoothing)


def differentiate(
    grad: tuple[Tensor | None, ...],
    logits: Tensor,
    target: Tensor,
    ignore_index: int,
    smoothing: float,
    output_1: Tensor,
) -> Tensor:
    """Only a second derivative has one by the log-sum-exp."""
    dloss, dlse = output_1.new_zeros(target.shape) if grad[0] is None else grad[0], grad[1]
    dlogits = cross_entropy_backward(dloss, logits, target, output_1, ignore_index, smoothing)
    return dlogits if dlse is None else dlogits + (softmax_rows(logits, dlse.dtype) * dlse[:, None]).to(logits.dtype)


@operator(backward=differentiate, derive=True)
def cross_entropy_rows(
    logits: Tensor, target: Tensor, ignore_index: int, dtype: torch.dtype, smoothing: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Each row's loss, as `dtype`, and its log-sum-exp."""
    loss = logits.new_empty(target.shape, dtype=dtype)
    lse = logits.new_empty(target.shape, dtype=widen(logits.dtype))
    forward_kernel(logits, target, loss, lse, ignore_index, smoothing)
    return loss, lse


def cross_entropy(
    logits: Tensor, target: Tensor, *, ignore_index: int = -100, label_smoothing: float = 0.0, reduction: str = "none"
) -> Tensor:
    """The loss at each position of `target`, whose logits are along the last dimension, or their "sum" or "mean"."""
    check("logits", logits, "classes", target, reduction)
    dtype = torch.float32 if is_autocast(logits) else logits.dtype
    row_dtype = dtype if reduction == "none" else widen(dtype)
    losses, _ = cross_entropy_rows(as_rows(logits), target.reshape(-1), ignore_index, row_dtype, float(label_smoothing))
    return reduce(losses, target, ignore_index, reduction).to(dtype)


@operator
def losses_and_gradient(
    logits: Tensor, target: Tensor, dloss: Tensor, ignore_index: int, smoothing: float
) -> tuple[Tensor, Tensor]:
    losses, dlogits = both_kernel(logits, target, dloss, ignore_index=ignore_index, label_smoothing=smoothing)
    return losses, dlogits


def cross_entropy_with_gradient(
    logits: Tensor, target: Tensor, *, ignore_index: int = -100, label_smoothing: float = 0.0, reduction: str = "none"
) -> tuple[Tensor, Tensor]:
    """`cross_entropy` in at least float32, and the gradient of its sum by `logits`, in one pass, outside autograd."""
    check("logits", logits, "classes", target, reduction)
    dloss = weigh_rows(target, ignore_index, reduction, widen(logits.dtype))
    rows = as_rows(logits.detach())
    losses, dlogits = losses_and_gradient(rows, target.reshape(-1), dloss, ignore_index, float(label_smoothing))
    return reduce(losses, target, ignore_index, reduction), dlogits.view(logits.shape)
