"""Normalisation along the last dimension."""

from typing import overload

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import operator
from tilec.ops._shapes import as_rows, check_same_shape

norm_kernel = standard("norms", "norm")
norm_backward_kernel = standard("norms", "norm_backward")

Gradients = tuple[Tensor | None, ...]


@operator
def norm_backward(
    grad: Tensor, grad_total: Tensor | None, x: Tensor, weight: Tensor, eps: float, centre: bool, biased: bool
) -> tuple[Tensor, Tensor, Tensor]:
    dx, dweight, dbias = x.new_empty(x.shape), weight.new_empty(weight.shape), weight.new_empty(weight.numel() * biased)
    if x.shape[-1]:
        optional = {"dbias": dbias if biased else None, "dtotal": None if grad_total is None else as_rows(grad_total)}
        norm_backward_kernel(
            as_rows(grad), as_rows(x), weight, as_rows(dx), dweight, **optional, eps=eps, centre=centre
        )
    return dx, dweight, dbias


def differentiate(grad: Tensor, x: Tensor, weight: Tensor, eps: float, centre: bool, needs: list[bool]) -> Gradients:
    dx, dweight, dbias = norm_backward(grad, None, x, weight, eps, centre, needs[2])
    return dx, dweight, dbias if needs[2] else None


@operator(backward=differentiate)
def norm(x: Tensor, weight: Tensor, bias: Tensor | None, eps: float, centre: bool) -> Tensor:
    y = x.new_empty(x.shape)
    if x.shape[-1]:
        norm_kernel(as_rows(x), weight, as_rows(y), bias, eps=eps, centre=centre)
    return y


def differentiate_fused(
    grad: Gradients, output: tuple[Tensor, Tensor], weight: Tensor, eps: float, centre: bool, needs: list[bool]
) -> Gradients:
    grad_y = torch.zeros_like(output[0]) if grad[0] is None else grad[0]
    dx, dweight, dbias = norm_backward(grad_y, grad[1], output[1], weight, eps, centre, needs[2])
    return dx, dweight, dbias if needs[2] else None, dx


@operator(backward=differentiate_fused)
def add_and_norm(
    x: Tensor, weight: Tensor, bias: Tensor | None, residual: Tensor, eps: float, centre: bool
) -> tuple[Tensor, Tensor]:
    y, total = x.new_empty(x.shape), x.new_empty(x.shape)
    if x.shape[-1]:
        norm_kernel(as_rows(x), weight, as_rows(y), bias, as_rows(residual), as_rows(total), eps=eps, centre=centre)
    return y, total


def normalize(
    x: Tensor, weight: Tensor, bias: Tensor | None, residual: Tensor | None, eps: float, centre: bool
) -> Tensor | tuple[Tensor, Tensor]:
    if x.ndim == 0:
        raise ValueError("error: 'x' is a scalar, and has no dimension to normalise")
    if residual is None:
        return norm(x, weight, bias, eps, centre)
    check_same_shape(x=x, residual=residual)
    return add_and_norm(x, weight, bias, residual, eps, centre)


@overload
def rms_norm(x: Tensor, weight: Tensor, *, eps: float = ...) -> Tensor: ...
@overload
def rms_norm(x: Tensor, weight: Tensor, *, eps: float = ..., residual: Tensor) -> tuple[Tensor, Tensor]: ...
def rms_norm(
    x: Tensor, weight: Tensor, *, eps: float = 1e-6, residual: Tensor | None = None
) -> Tensor | tuple[Tensor, Tensor]:
    """`x` over its root mean square, times `weight`. `residual` is added first, and the sum is returned too."""
    return normalize(x, weight, None, residual, eps, False)


@overload
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor | None = ..., *, eps: float = ...) -> Tensor: ...
@overload
def layer_norm(
    x: Tensor, weight: Tensor, bias: Tensor | None = ..., *, eps: float = ..., residual: Tensor
) -> tuple[Tensor, Tensor]: ...
def layer_norm(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, *, eps: float = 1e-5, residual: Tensor | None = None
) -> Tensor | tuple[Tensor, Tensor]:
    """`x` at mean 0 and variance 1, times `weight`, plus `bias`. `residual` is as for `rms_norm`."""
    return normalize(x, weight, bias, residual, eps, True)
