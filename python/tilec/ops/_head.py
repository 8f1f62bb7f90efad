"""A model's head, fused with its loss."""

import torch
from torch import Tensor

from tilec._standard import standard
from tilec._torch.state import is_last_backward
from tilec.ops._cross_entropy import check, reduce, weigh_rows, widen
from tilec.ops._operator import follow_autocast, is_autocasting, operator
from tilec.ops._shapes import as_rows

head_kernel = standard("linear_cross_entropy", "linear_cross_entropy")
weight_kernel = standard("linear_cross_entropy", "weight_gradient")
scale_kernel = standard("_scale_rows", "scale_rows")

# In float16 the gradient by a logit, which is at most 1, is kept times this, so that small ones do not underflow.
HALF_GAIN = 2.0**14


@operator
def scale_rows(gradient: Tensor, factors: Tensor, dtype: torch.dtype) -> Tensor:
    return scale_kernel(gradient, factors, U=dtype)


def scale_gradient(saved: Tensor, factors: Tensor, dtype: torch.dtype) -> Tensor:
    """In place, if autograd will not need `saved` again."""
    factors = factors.expand(len(saved))
    if saved.dtype != dtype or type(saved) is not Tensor or not is_last_backward():
        return scale_rows(saved, factors, dtype)
    scale_kernel(saved, factors, saved)
    return saved.detach()


@operator
def weight_gradient(
    grad: Tensor, x: Tensor, weight: Tensor, target: Tensor, levels: Tensor, ignore_index: int, smoothing: float
) -> Tensor:
    dw = weight.new_empty(weight.shape)
    weight_kernel(grad, x, weight, target, levels, dw, ignore_index, smoothing)
    return dw


def finish_gradients(
    grad: tuple[Tensor, None, None],
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    ignore_index: int,
    smoothing: float,
    output_1: Tensor,
    output_2: Tensor,
    needs: tuple[bool, ...],
) -> tuple[Tensor | None, ...]:
    dw = weight_gradient(grad[0], x, weight, target, output_2, ignore_index, smoothing) if needs[1] else None
    factors = torch.where(target == ignore_index, 0, grad[0] / HALF_GAIN if x.dtype == torch.float16 else grad[0])
    return scale_gradient(output_1, factors, x.dtype) if needs[0] else None, dw


@operator(backward=finish_gradients, needed_for={"x": ("weight",), "weight": ("weight",)})
def head_losses(
    x: Tensor, weight: Tensor, target: Tensor, ignore_index: int, smoothing: float, wants_dx: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's loss, the gradient of that by the row, and what `weight_gradient` needs of its softmax."""
    wide, is_half = widen(x.dtype), x.dtype == torch.float16
    losses, levels = x.new_empty(target.shape, dtype=wide), x.new_empty((len(target), 2), dtype=wide)
    dx = x.new_empty(x.shape if wants_dx else 0, dtype=wide if is_half else None)
    gradient = {"dloss": losses.new_full((), HALF_GAIN if is_half else 1).expand(len(x)), "dx": dx} if wants_dx else {}
    options = {"ignore_index": ignore_index, "label_smoothing": smoothing}
    # As many rows as features make logits of the weight's own size.
    head_kernel(x, weight, target, losses, **gradient, **options, rows=max(x.shape[1], 512), levels=levels)
    return losses, dx, levels


def scale_gradients(
    grad: tuple[Tensor, None, None], output_1: Tensor, output_2: Tensor, needs: tuple[bool, ...]
) -> tuple[Tensor | None, ...]:
    gradients = output_1, output_2
    return tuple(
        scale_gradient(each, grad[0], output_1.dtype) if needs[i] else None for i, each in enumerate(gradients)
    )


@operator(backward=scale_gradients)
def reduced_head_loss(
    x: Tensor, weight: Tensor, target: Tensor, ignore_index: int, smoothing: float, reduction: str, wants_dx: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """One number's gradients are known but for a factor, so they are made at once, which saves a product."""
    losses = x.new_empty(target.shape, dtype=widen(x.dtype))
    dx, dw = x.new_empty(x.shape if wants_dx else 0), losses.new_empty(weight.shape)
    dloss = weigh_rows(target, ignore_index, reduction, losses.dtype)
    gradients = {"dloss": dloss, "dx": dx if wants_dx else None, "dw": dw}
    options = {"ignore_index": ignore_index, "label_smoothing": smoothing}
    # Each run of rows costs a pass over `dw`, and these take as much memory as that has.
    head_kernel(x, weight, target, losses, **gradients, **options, rows=max(2 * x.shape[1], 2048))
    return reduce(losses, target, ignore_index, reduction), dx, dw


def linear_cross_entropy(
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    *,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: str = "none",
    recompute: bool = True,
) -> Tensor:
    """`cross_entropy(x @ weight.T, target)` in at least float32. The logits never exist whole.

    The weight's gradient makes them again. If it need not `recompute`, it keeps float32 sums of its own shape instead.
    """
    check("x", x, "features", target, reduction)
    if is_autocasting():
        x, weight = follow_autocast(x), follow_autocast(weight)
    if weight.shape[1:] != x.shape[-1:]:
        raise ValueError(f"error: 'weight' must be [classes, {x.shape[-1]}], as 'x' needs, but is {list(weight.shape)}")
    if weight.dtype != x.dtype:
        raise TypeError(f"error: 'weight' must be of {x.dtype}, as 'x' is, but is of {weight.dtype}")
    arguments = as_rows(x), weight, target.reshape(-1), ignore_index, float(label_smoothing)
    wants_dx, wants_dw = (torch.is_grad_enabled() and each.requires_grad for each in (x, weight))
    # In float16 the weight's gradient would underflow before the loss's scale is known.
    if wants_dw and not recompute and reduction != "none" and x.dtype != torch.float16:
        return reduced_head_loss(*arguments, reduction, wants_dx)[0]
    return reduce(head_losses(*arguments, wants_dx)[0], target, ignore_index, reduction)
