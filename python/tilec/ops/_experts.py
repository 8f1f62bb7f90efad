"""The experts' two products, each with its routing. A row for each token and expert is large, so none is kept."""

from torch import Tensor

from tilec.ops._moe import (
    Gradients,
    combine_tokens,
    gather_tokens,
    grouped_matmul,
    grouped_matmul_backward,
    weigh_rows,
)
from tilec.ops._operator import operator


def differentiate_dispatch(
    grad: Tensor, x: Tensor, weight: Tensor, ends: Tensor, rows: Tensor, needs: tuple[bool, ...]
) -> Gradients:
    dweight = (
        grouped_matmul_backward(grad, gather_tokens(x, rows), weight, ends, (False, True))[1] if needs[1] else None
    )
    return combine_tokens(grouped_matmul(grad, weight.mT, ends), rows) if needs[0] else None, dweight


@operator(backward=differentiate_dispatch, needed_for={"x": ("weight",)})
def gather_and_project(x: Tensor, weight: Tensor, ends: Tensor, rows: Tensor) -> Tensor:
    return grouped_matmul(gather_tokens(x, rows), weight, ends)


def differentiate_return(
    grad: Tensor, hidden: Tensor, weight: Tensor, shares: Tensor, ends: Tensor, rows: Tensor, needs: tuple[bool, ...]
) -> Gradients:
    dshares = weigh_rows(grad, grouped_matmul(hidden, weight, ends), rows, shares.dtype) if needs[2] else None
    return *grouped_matmul_backward(gather_tokens(grad, rows, shares), hidden, weight, ends, needs), dshares


@operator(backward=differentiate_return)
def project_and_combine(hidden: Tensor, weight: Tensor, shares: Tensor, ends: Tensor, rows: Tensor) -> Tensor:
    return combine_tokens(grouped_matmul(hidden, weight, ends), rows, shares)
