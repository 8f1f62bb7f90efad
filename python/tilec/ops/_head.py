"""A model's head, fused with its loss."""

import torch
from torch import Tensor

from tilec._standard import standard
from tilec._torch.state import is_last_backward
from tilec.ops._cross_entropy import check, cross_entropy_rows, reduce, weigh_rows, widen
from tilec.ops._curvature import add_given, pull_back_twice
from tilec.ops._matmul import matmul
from tilec.ops._operator import follow_autocast, is_autocasting, operator
from tilec.ops._shapes import as_rows

head_kernel = standard("linear_cross_entropy", "linear_cross_entropy")
weight_kernel = standard("linear_cross_entropy", "weight_gradient")
scale_kernel = standard("_scale_rows", "scale_rows")

# In float16 the gradient by a logit, which is at most 1, is kept times this, so that small ones do not underflow.
HALF_GAIN = 2.0**14


@operator(derive=True)
def scale_rows(gradient: Tensor, factors: Tensor, dtype: torch.dtype) -> Tensor:
    return scale_kernel(gradient, factors, U=dtype)


def scale_gradient(saved: Tensor, factors: Tensor, dtype: torch.dtype) -> Tensor:
    """In place, if autograd will not need `saved` again."""
    factors = factors.expand(len(saved))
    if saved.dtype != dtype or type(saved) is not Tensor or not is_last_backward():
        return scale_rows(saved, factors, dtype)
    scale_kernel(saved, factors, saved)
    return saved.detach()


def curve(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    ignore_index: int,
    smoothing: float,
    *cotangents: Tensor | None,
) -> tuple[Tensor, ...]:
    """For second derivatives, which make the logits whole."""

    def find_losses(x: Tensor, weight: Tensor) -> Tensor:
        return cross_entropy_rows(matmul(x, weight.T), target, ignore_index, grad.dtype, smoothing)[0]

    return pull_back_twice(find_losses, grad, (x, weight), cotangents)


@operator(
    backward=lambda ddw, grad, x, weight, target, ignore_index, smoothing: curve(
        grad, x, weight, target, ignore_index, smoothing, None, ddw
    )
)
def weight_gradient(
    grad: Tensor, x: Tensor, weight: Tensor, target: Tensor, levels: Tensor, ignore_index: int, smoothing: float
) -> Tensor:
    dw = weight.new_empty(weight.shape)
    weight_kernel(grad, x, weight, target, levels, dw, ignore_index, smoothing)
    return dw


def finish_gradients(
    grad: tuple[Tensor | None, Tensor | None, None],
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    ignore_index: int,
    smoothing: float,
    output_1: Tensor,
    output_2: Tensor,
    needs: tuple[bool, ...],
) -> tuple[Tensor | None, ...]:
    (dloss, ddx, _), gain, dx, dw = grad, HALF_GAIN if x.dtype == torch.float16 else 1, None, None
    if dloss is not None and needs[1]:
        dw = weight_gradient(dloss, x, weight, target, output_2.detach(), ignore_index, smoothing)
    if dloss is not None and needs[0]:
        dx = scale_gradient(
            output_1, torch.where(target == ignore_index, 0, dloss / gain if gain > 1 else dloss), x.dtype
        )
    if ddx is None:
        return dx, dw
    ones = output_2.new_ones(len(x))
    return tuple(
        map(add_given, (dx, dw), curve(ones, x, weight, target, ignore_index, smoothing, ddx * gain, None)[1:])
    )


@operator(backward=finish_gradients, derive=True)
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
    grad: tuple[Tensor | None, ...],
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    ignore_index: int,
    smoothing: float,
    reduction: str,
    output_1: Tensor,
    output_2: Tensor,
    needs: tuple[bool, ...],
) -> tuple[Tensor | None, ...]:
    dloss, *cotangents = grad
    scaled = tuple(
        scale_gradient(each, dloss, x.dtype) if need and dloss is not None else None
        for each, need in zip((output_1, output_2), needs, strict=False)
    )
    if all(each is None for each in cotangents):
        return scaled
    shares = weigh_rows(target, ignore_index, reduction, output_2.dtype)
    return tuple(map(add_given, scaled, curve(shares, x, weight, target, ignore_index, smoothing, *cotangents)[1:]))


@operator(backward=scale_gradients, derive=True)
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
