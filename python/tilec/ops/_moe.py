"""Mixtures of experts. Nothing here waits for the GPU, so a whole layer can be captured in a CUDA graph."""

from typing import NamedTuple

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._operator import operator
from tilec.ops._shapes import is_transposed
from tilec.ops._types import as_int32, widen_for_autocast

grouped_matmul_kernel = standard("moe", "grouped_matmul")
grouped_outer_kernel = standard("moe", "grouped_outer")
top_k_kernel = standard("moe", "top_k")
top_k_backward_kernel = standard("moe", "top_k_backward")
sort_kernel = standard("moe", "sort_by_expert")
gather_kernel = standard("moe", "gather_tokens")
combine_kernel = standard("moe", "combine_tokens")
weigh_kernel = standard("moe", "weigh_rows")

Gradients = tuple[Tensor | None, ...]


@operator(derive=True)
def grouped_outer(a: Tensor, c: Tensor, ends: Tensor) -> Tensor:
    return grouped_outer_kernel(a, c, as_int32(ends))


def grouped_matmul_backward(grad: Tensor, a: Tensor, b: Tensor, ends: Tensor, needs: tuple[bool, ...]) -> Gradients:
    da = grouped_matmul(grad, b.mT, ends) if needs[0] else None
    if not needs[1]:
        return da, None
    return da, grouped_outer(grad, a, ends).mT if is_transposed(b) else grouped_outer(a, grad, ends)


@operator(backward=grouped_matmul_backward, needed_for={"a": ("b",), "b": ("a",)}, autocast=("a", "b"), derive=True)
def grouped_matmul(a: Tensor, b: Tensor, ends: Tensor) -> Tensor:
    """Multiplies the rows of `a` from `ends[e - 1]` to `ends[e]` by `b[e]`. Rows past the last end give zeros."""
    c = a.new_empty((*a.shape[:1], *b.shape[-1:]))  # The kernel stores all of it, which the compiler cannot tell.
    grouped_matmul_kernel(a, b, as_int32(ends), c)
    return c


@operator(derive=True)
def top_k_backward(grad: Tensor, weights: Tensor, experts: Tensor, count: int) -> Tensor:
    return top_k_backward_kernel(grad, weights, experts, E=count)


@operator(
    backward=lambda grad, output, logits: top_k_backward(grad[0], output[0], output[1], logits.shape[1]),
    needed_for={"logits": ()},
    derive=True,
)
def top_k(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    weights, experts = top_k_kernel(logits, J=k)
    return weights, experts


@operator
def sort_by_expert(experts: Tensor, count: int) -> tuple[Tensor, Tensor]:
    rows = torch.empty_like(experts)
    return rows, sort_kernel(experts.view(-1), rows.view(-1), E=count)


class Routing(NamedTuple):
    """Where the tokens go. All but `ends` have a row for each token, and a column for each of its experts."""

    weights: Tensor
    experts: Tensor
    rows: Tensor  # the token's rows, once the rows are sorted by expert
    ends: Tensor  # for each expert, one past its last row


def route(logits: Tensor, k: int) -> Routing:
    """Sends each token to the experts with its `k` largest logits, weighted by the softmax of those."""
    weights, experts = top_k(logits.to(widen_for_autocast(logits, logits.dtype)), k)
    return Routing(weights, experts, *sort_by_expert(experts, logits.shape[1]))


@operator(derive=True)
def weigh_rows(x: Tensor, y: Tensor, rows: Tensor, dtype: torch.dtype) -> Tensor:
    return weigh_kernel(x, y, as_int32(rows), W=dtype)


def gather_backward(
    grad: Tensor, x: Tensor, rows: Tensor, weights: Tensor | None, needs: tuple[bool, ...]
) -> Gradients:
    of_weights = weigh_rows(x, grad, rows, weights.dtype) if weights is not None and needs[2] else None
    return combine_tokens(grad, rows, weights) if needs[0] else None, None, of_weights


@operator(backward=gather_backward, needed_for={"x": ("weights",), "weights": ("x",)}, derive=True)
def gather_tokens(x: Tensor, rows: Tensor, weights: Tensor | None = None) -> Tensor:
    """Copies token `x[s]` to the rows `rows[s]`, times `weights[s]` if given. `rows` must name each row once."""
    y = x.new_empty((rows.numel(), *x.shape[-1:]))
    gather_kernel(x, as_int32(rows), y, weights)
    return y


def combine_backward(
    grad: Tensor, y: Tensor, rows: Tensor, weights: Tensor | None, needs: tuple[bool, ...]
) -> Gradients:
    of_weights = weigh_rows(grad, y, rows, weights.dtype) if weights is not None and needs[2] else None
    return gather_tokens(grad, rows, weights) if needs[0] else None, None, of_weights


@operator(backward=combine_backward, needed_for={"y": ("weights",), "weights": ("y",)}, derive=True)
def combine_tokens(y: Tensor, rows: Tensor, weights: Tensor | None = None) -> Tensor:
    """For each token `s`, the sum of `y[rows[s]]`, times `weights[s]` if given. `rows` must name each row once."""
    return combine_kernel(y, as_int32(rows), weights=weights)
