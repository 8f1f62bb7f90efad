"""Products of matrices."""

import math

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import operator
from tilec.ops._shapes import as_rows, is_transposed

matmul_kernel = standard("matmul", "matmul")
batched_kernel = standard("batched_matmul", "batched_matmul")
activation_backward_kernel = standard("activation_backward", "activation_backward")

BYTES = (torch.int8, torch.uint8)


@operator(derive=True)
def activation_backward(grad: Tensor, x: Tensor, activation: str) -> Tensor:
    dx = x.new_empty(x.shape)
    activation_backward_kernel(grad.reshape(-1), x.reshape(-1), dx.view(-1), activation)
    return dx


def add_rows(x: Tensor) -> Tensor:
    """The sum over all dimensions but the last."""
    rows = as_rows(x)
    return product(rows.new_ones(1, rows.shape[0]), rows, None, "full")[0]


def multiply(a: Tensor, b: Tensor, bias: Tensor | None, activation: str, precision: str) -> Tensor:
    """Two matrices, or two batches of them, of which one may be of size 1."""
    if a.ndim == 2 and a.dtype not in BYTES:
        return matmul_kernel(a, b, None, bias, activation, precision)
    left, right = (a, b) if a.ndim == 3 else (a[None], b[None])
    batch = right.shape[:1] if left.shape[0] == 1 else left.shape[:1]
    c = a.new_empty((*batch[: a.ndim - 2], a.shape[-2], b.shape[-1]), dtype=torch.int32 if a.dtype in BYTES else None)
    batched_kernel(left, right, c if a.ndim == 3 else c[None], bias, activation, precision)
    return c


def product_backward(
    grad: Tensor, a: Tensor, b: Tensor, precision: str, needs: tuple[bool, ...]
) -> tuple[Tensor | None, ...]:
    def pull_back(left: Tensor, right: Tensor, operand: Tensor) -> Tensor:
        if operand.ndim == 2 or operand.shape[0] == grad.shape[0]:
            if is_transposed(operand):
                return product(right.mT, left.mT, None, precision).mT
            return product(left, right, None, precision)
        # One matrix served the whole batch, which so becomes part of the contraction.
        return product(left.transpose(0, 1).flatten(1), right.flatten(0, 1), None, precision)[None]

    return (
        pull_back(grad, b.mT, a) if needs[0] else None,
        pull_back(a.mT, grad, b) if needs[1] else None,
        add_rows(grad) if needs[2] else None,
    )


@operator(backward=product_backward, needed_for={"a": ("b",), "b": ("a",)}, autocast=("a", "b", "bias"), derive=True)
def product(a: Tensor, b: Tensor, bias: Tensor | None, precision: str) -> Tensor:
    return multiply(a, b, bias, "none", precision)


def activated_product_backward(
    grad: Tensor, a: Tensor, b: Tensor, bias: Tensor | None, activation: str, precision: str, needs: tuple[bool, ...]
) -> tuple[Tensor | None, ...]:
    return product_backward(
        activation_backward(grad, product(a, b, bias, precision), activation), a, b, precision, needs
    )


@operator(backward=activated_product_backward, autocast=("a", "b", "bias"), derive=True)
def activated_product(a: Tensor, b: Tensor, bias: Tensor | None, activation: str, precision: str) -> Tensor:
    return multiply(a, b, bias, activation, precision)


def apply(a: Tensor, b: Tensor, bias: Tensor | None, activation: str, precision: str) -> Tensor:
    if activation == "none":
        return product(a, b, bias, precision)
    return activated_product(a, b, bias, activation, precision)


def as_batch(x: Tensor, batch: torch.Size) -> Tensor:
    """`x` with one leading dimension, which is 1 if one matrix serves the whole of `batch`."""
    if math.prod(x.shape[:-2]) == 1:
        return x.reshape(1, *x.shape[-2:])
    return x.expand(*batch, -1, -1).reshape(math.prod(batch), *x.shape[-2:])


def matmul(
    a: Tensor, b: Tensor, bias: Tensor | None = None, activation: str | None = None, precision: str = "full"
) -> Tensor:
    """`activation(a @ b + bias)`, where `a` and `b` broadcast as in `torch.matmul`, and `bias` is a vector.

    The activation is "relu", "leaky_relu", "silu", "gelu", "gelu_tanh" or "softplus". 8-bit integers give int32. The
    precision "tf32" lets float32 use the tensor cores.
    """
    if not isinstance(a, Tensor) or not isinstance(b, Tensor):
        raise TypeError(f"error: '{'b' if isinstance(a, Tensor) else 'a'}' must be a tensor")
    options = bias, activation or "none", precision
    if a.ndim == 2 and b.ndim == 2:
        return apply(a, b, *options)
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError(f"error: '{'b' if a.ndim else 'a'}' must have at least one dimension")
    if b.ndim == 1:
        return matmul(a, b[:, None], *options)[..., 0]
    if b.ndim == 2:
        return apply(as_rows(a), b, *options).view(*a.shape[:-1], b.shape[1])
    if a.ndim == 1:
        return matmul(a[None], b, *options)[..., 0, :]
    if any(x != y and x != 1 and y != 1 for x, y in zip(a.shape[-3::-1], b.shape[-3::-1], strict=False)):
        raise ValueError(f"error: the batches of 'a' and 'b' do not broadcast: {list(a.shape)} and {list(b.shape)}")
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return apply(as_batch(a, batch), as_batch(b, batch), *options).view(*batch, a.shape[-2], b.shape[-1])
