"""A linear layer with a LoRA adapter, as one operator."""

from torch import Tensor

from tilec._standard import standard
from tilec.ops._curvature import add_given
from tilec.ops._matmul import add_rows, matmul, matmul_kernel
from tilec.ops._operator import operator
from tilec.ops._shapes import as_rows

adapted_kernel = standard("_adapter", "adapted_matmul")


@operator
def adapted_product(a: Tensor, b: Tensor, low: Tensor, up: Tensor) -> Tensor:
    return adapted_kernel(a, b, low, up)


def differentiate(
    grads: tuple[Tensor | None, ...],
    x: Tensor,
    dropped: Tensor | None,
    weight: Tensor,
    down: Tensor,
    up: Tensor,
    output_1: Tensor,
    needs: tuple[bool, ...],
) -> tuple[Tensor | None, ...]:
    dy = output_1.new_zeros(len(x), len(weight)) if grads[0] is None else grads[0].contiguous()
    dlow = add_given(matmul(dy, up), grads[1])
    dx = None
    if needs[0]:
        dx = adapted_product(dy, weight, dlow, down) if dropped is None else matmul(dy, weight)
    return (
        dx,
        matmul(dlow, down) if needs[1] else None,
        matmul(dy.T, x) if needs[2] else None,
        add_rows(dy) if needs[3] else None,
        matmul(dlow.T, x if dropped is None else dropped) if needs[4] else None,
        matmul(dy.T, output_1) if needs[5] else None,
    )


@operator(backward=differentiate, needed_for={"x": ("weight", "down"), "dropped": ("down",)})
def adapted_rows(
    x: Tensor, dropped: Tensor | None, weight: Tensor, bias: Tensor | None, down: Tensor, up: Tensor
) -> tuple[Tensor, Tensor]:
    """The result, and the rows at the adapter's rank, which a gradient needs."""
    low = matmul_kernel(x if dropped is None else dropped, down.T)
    return adapted_kernel(x, weight.T, low, up.T, None, bias), low


def adapted_linear(x: Tensor, dropped: Tensor, weight: Tensor, bias: Tensor | None, down: Tensor, up: Tensor) -> Tensor:
    """`x @ weight.T + dropped @ down.T @ up.T + bias`, in 16-bit floats."""
    y = adapted_rows(as_rows(x), None if dropped is x else as_rows(dropped), weight, bias, down, up)[0]
    return y.view(*x.shape[:-1], weight.shape[0])
