"""Normalisation along the last dimension."""

from typing import overload

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import operator
from tilec.ops._shapes import as_rows, check_same_shape
from tilec.ops._types import widen_for_autocast

norm_kernel = standard("norms", "mixed_norm")
norm_backward_kernel = standard("norms", "mixed_norm_backward")

Gradients = tuple[Tensor | None, ...]

# Whether PyTorch's autocast widens its own RMS norm depends on its version.
WIDENS_RMS_NORM = torch._C._dispatch_has_kernel_for_dispatch_key("aten::rms_norm", "AutocastCUDA")


@operator(derive=True)
def norm_backward(
    grad: Tensor,
    grad_total: Tensor | None,
    x: Tensor,
    weight: Tensor | None,
    eps: float,
    centre: bool,
    wants_dweight: bool,
    dbias_dtype: torch.dtype | None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients that are not wanted are empty."""
    dx, columns = x.new_empty(x.shape), x.shape[-1]
    dweight = (x if weight is None else weight).new_empty(columns if wants_dweight else 0)
    dbias = x.new_empty(columns if dbias_dtype else 0, dtype=dbias_dtype)
    if columns:
        sums = dweight if wants_dweight else None, dbias if dbias_dtype else None
        dtotal = None if grad_total is None else as_rows(grad_total)
        norm_backward_kernel(as_rows(grad), as_rows(x), weight, as_rows(dx), *sums, dtotal, eps=eps, centre=centre)
    return dx, dweight, dbias


def find_gradients(
    grad: Tensor,
    grad_total: Tensor | None,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    centre: bool,
    needs: list[bool],
) -> Gradients:
    dbias_dtype = bias.dtype if bias is not None and needs[2] else None
    dx, dweight, dbias = norm_backward(grad, grad_total, x, weight, eps, centre, needs[1], dbias_dtype)
    return dx, dweight if needs[1] else None, dbias if needs[2] else None


@operator(
    backward=lambda grad, x, weight, bias, eps, centre, needs: find_gradients(
        grad, None, x, weight, bias, eps, centre, needs
    ),
    needed_for={"bias": ()},
    derive=True,
    rehearse=1,
)
def norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, centre: bool, dtype: torch.dtype) -> Tensor:
    y = x.new_empty(x.shape, dtype=dtype)
    if x.shape[-1]:
        norm_kernel(as_rows(x), weight, as_rows(y), bias, eps=eps, centre=centre)
    return y


def differentiate_fused(
    grads: Gradients,
    output_1: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    centre: bool,
    needs: list[bool],
) -> Gradients:
    """Autograd narrows the sum's gradient for a term of a narrower type."""
    if grads[0] is None:
        return grads[1], None, None, grads[1]
    dx, dweight, dbias = find_gradients(grads[0], grads[1], output_1, weight, bias, eps, centre, needs)
    return dx, dweight, dbias, dx


@operator(backward=differentiate_fused, needed_for={"bias": ()}, derive=True, rehearse=2)
def add_and_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    residual: Tensor,
    eps: float,
    centre: bool,
    dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    y = x.new_empty(x.shape, dtype=dtype)
    total = x.new_empty(x.shape, dtype=torch.promote_types(x.dtype, residual.dtype))
    if x.shape[-1]:
        norm_kernel(as_rows(x), weight, as_rows(y), bias, as_rows(residual), as_rows(total), eps=eps, centre=centre)
    return y, total


def normalize(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    residual: Tensor | None,
    eps: float,
    centre: bool,
    dtype: torch.dtype | None,
) -> Tensor | tuple[Tensor, Tensor]:
    if x.ndim == 0:
        raise ValueError("error: 'x' is a scalar, and has no dimension to normalise")
    if dtype is None:
        dtype = x.dtype if residual is None else torch.promote_types(x.dtype, residual.dtype)
        dtype = widen_for_autocast(x, dtype) if centre or WIDENS_RMS_NORM else dtype
    if residual is None:
        return norm(x, weight, bias, eps, centre, dtype)
    check_same_shape(x=x, residual=residual)
    return add_and_norm(x, weight, bias, residual, eps, centre, dtype)


@overload
def rms_norm(
    x: Tensor, weight: Tensor | None = ..., *, eps: float | None = ..., out_dtype: torch.dtype | None = ...
) -> Tensor: ...
@overload
def rms_norm(
    x: Tensor,
    weight: Tensor | None = ...,
    *,
    eps: float | None = ...,
    residual: Tensor,
    out_dtype: torch.dtype | None = ...,
) -> tuple[Tensor, Tensor]: ...
def rms_norm(
    x: Tensor,
    weight: Tensor | None = None,
    *,
    eps: float | None = 1e-6,
    residual: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """`x` over its root mean square, times `weight`. `residual` is added first, and the sum is returned too."""
    if eps is None:  # as in `torch.nn.RMSNorm`
        eps = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps
    return normalize(x, weight, None, residual, eps, False, out_dtype)


@overload
def layer_norm(
    x: Tensor,
    weight: Tensor | None = ...,
    bias: Tensor | None = ...,
    *,
    eps: float = ...,
    out_dtype: torch.dtype | None = ...,
) -> Tensor: ...
@overload
def layer_norm(
    x: Tensor,
    weight: Tensor | None = ...,
    bias: Tensor | None = ...,
    *,
    eps: float = ...,
    residual: Tensor,
    out_dtype: torch.dtype | None = ...,
) -> tuple[Tensor, Tensor]: ...
def layer_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    eps: float = 1e-5,
    residual: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """`x` at mean 0 and variance 1, times `weight`, plus `bias`. `residual` is as for `rms_norm`."""
    return normalize(x, weight, bias, residual, eps, True, out_dtype)
