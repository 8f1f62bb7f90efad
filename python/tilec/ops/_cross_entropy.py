"""Cross entropy."""

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import follow_autocast, is_autocast, is_autocasting, operator
from tilec.ops._shapes import as_rows

forward_kernel = standard("cross_entropy", "cross_entropy")
backward_kernel = standard("cross_entropy", "cross_entropy_backward")
both_kernel = standard("cross_entropy", "cross_entropy_with_gradient")
head_kernel = standard("linear_cross_entropy", "linear_cross_entropy")


def widen(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def check(name: str, rows: Tensor, last: str, target: Tensor, reduction: str) -> None:
    if rows.ndim == 0 or rows.shape[:-1] != target.shape:
        shapes = f"{list(rows.shape)} and {list(target.shape)}"
        raise ValueError(f"error: '{name}' must have the shape of 'target' and then the {last}, not {shapes}")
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


@operator
def run_head(
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    dloss: Tensor | None,
    ignore_index: int,
    smoothing: float,
    wants_dx: bool,
    wants_dw: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    losses = x.new_empty(target.shape, dtype=widen(x.dtype))
    dx, dw = x.new_empty(x.shape if wants_dx else 0), weight.new_empty(weight.shape if wants_dw else 0)
    gradients = {"dloss": dloss, "dx": dx if wants_dx else None, "dw": dw if wants_dw else None}
    head_kernel(x, weight, target, losses, **gradients, ignore_index=ignore_index, label_smoothing=smoothing)
    return losses, dx, dw


def run_head_again(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    ignore_index: int,
    smoothing: float,
    needs: tuple[bool, ...],
) -> tuple[Tensor | None, ...]:
    _, dx, dw = run_head(x, weight, target, grad, ignore_index, smoothing, needs[0], needs[1])
    return dx if needs[0] else None, dw if needs[1] else None


@operator(backward=run_head_again)
def head_losses(x: Tensor, weight: Tensor, target: Tensor, ignore_index: int, smoothing: float) -> Tensor:
    return run_head(x, weight, target, None, ignore_index, smoothing, False, False)[0]


@operator
def scale_gradient(gradient: Tensor, factor: Tensor) -> Tensor:
    """An operator, so that a second derivative is refused."""
    return gradient * factor


def scale_gradients(
    grad: tuple[Tensor, None, None], output_1: Tensor, output_2: Tensor, needs: tuple[bool, ...]
) -> tuple[Tensor | None, ...]:
    return tuple(scale_gradient(each, grad[0]) if needs[i] else None for i, each in enumerate((output_1, output_2)))


@operator(backward=scale_gradients)
def reduced_head_loss(
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    ignore_index: int,
    smoothing: float,
    reduction: str,
    wants_dx: bool,
    wants_dw: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """One number's gradients are known but for a factor, so they are made at once, which saves a product."""
    dloss = weigh_rows(target, ignore_index, reduction, widen(x.dtype))
    losses, dx, dw = run_head(x, weight, target, dloss, ignore_index, smoothing, wants_dx, wants_dw)
    return reduce(losses, target, ignore_index, reduction), dx, dw


def linear_cross_entropy(
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    *,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: str = "none",
) -> Tensor:
    """`cross_entropy(x @ weight.T, target)` in at least float32. Only 2048 rows of logits exist at a time."""
    check("x", x, "features", target, reduction)
    if is_autocasting():
        x, weight = follow_autocast(x), follow_autocast(weight)
    arguments = as_rows(x), weight, target.reshape(-1), ignore_index, float(label_smoothing)
    trains = torch.is_grad_enabled() and (x.requires_grad or weight.requires_grad)
    # In float16 the gradients would underflow before the loss's scale is known.
    if trains and reduction != "none" and x.dtype != torch.float16:
        return reduced_head_loss(*arguments, reduction, x.requires_grad, weight.requires_grad)[0]
    return reduce(head_losses(*arguments), target, ignore_index, reduction)
