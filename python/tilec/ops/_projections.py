"""Attention's three projections as one operator, whose gradients by their input need no adding up."""

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._matmul import add_rows, matmul, matmul_kernel
from tilec.ops._operator import operator
from tilec.ops._shapes import by_rows

kernel = standard("_projections", "project_back")


@operator
def project_back(dq: Tensor, dk: Tensor, dv: Tensor, w_q: Tensor, w_k: Tensor, w_v: Tensor) -> Tensor:
    return kernel(dq, dk, dv, w_q, w_k, w_v)


def differentiate(
    given: tuple[Tensor | None, ...], needs: tuple[bool, ...], x: Tensor, w_q: Tensor, w_k: Tensor, w_v: Tensor
) -> tuple[Tensor | None, ...]:
    weights = w_q, w_k, w_v
    dq, dk, dv = grads = [
        torch.zeros(len(x), len(weight), dtype=weight.dtype, device=weight.device) if grad is None else by_rows(grad)
        for grad, weight in zip(given, weights, strict=True)
    ]
    return (
        project_back(dq, dk, dv, *weights) if needs[0] else None,
        *(matmul(grad.T, x) if need else None for grad, need in zip(grads, needs[1:4], strict=True)),
        *(add_rows(grad) if need else None for grad, need in zip(grads, needs[4:], strict=True)),
    )


@operator(backward=differentiate, needed_for={"x": ("w_q", "w_k", "w_v")}, rehearse=3)
def project_rows(
    x: Tensor, w_q: Tensor, w_k: Tensor, w_v: Tensor, b_q: Tensor | None, b_k: Tensor | None, b_v: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    return matmul_kernel(x, w_q.T, None, b_q), matmul_kernel(x, w_k.T, None, b_k), matmul_kernel(x, w_v.T, None, b_v)
