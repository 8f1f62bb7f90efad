"""The first half of an MLP with no gate. Unlike `matmul`, it keeps the product, and does not make it again."""

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._curvature import add_given
from tilec.ops._matmul import activation_backward, add_rows, matmul
from tilec.ops._operator import operator
from tilec.ops._shapes import as_rows

kernel = standard("_gated_mlp", "expand_without_gate")


def differentiate(
    grads: tuple[Tensor | None, ...],
    output_1: Tensor,
    needs: tuple[bool, ...],
    x: Tensor,
    weight: Tensor,
    activation: str,
) -> tuple[Tensor | None, ...]:
    grad = add_given(None if grads[0] is None else activation_backward(grads[0], output_1, activation), grads[1])
    return (
        matmul(grad, weight) if needs[0] else None,
        matmul(grad.T, x) if needs[1] else None,
        add_rows(grad) if needs[2] else None,
    )


@operator(backward=differentiate, needed_for={"x": ("weight",)})
def activated_rows(
    x: Tensor, weight: Tensor, bias: Tensor | None, activation: str, trains: bool
) -> tuple[Tensor, Tensor]:
    """The result, and if it `trains` what went into the activation."""
    shape = x.shape[0], weight.shape[0]
    hidden, before = x.new_empty(shape), x.new_empty(shape if trains else 0)
    kernel(x, weight, hidden, bias, before if trains else None, activation=activation)
    return hidden, before


def activated_linear(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str) -> Tensor:
    """`activation(x @ weight.T + bias)`, in 16-bit floats."""
    trains = torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in (x, weight, bias))
    return activated_rows(as_rows(x), weight, bias, activation, trains)[0].view(*x.shape[:-1], weight.shape[0])
