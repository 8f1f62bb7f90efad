"""Causal linear attentions. Their tensors are [batch, heads, positions, dimension]."""

from functools import partial

import torch
from torch import Tensor

from tilec._standard import standard
from tilec.ops._curvature import pull_back_twice
from tilec.ops._operator import follow_autocast, is_autocasting, operator
from tilec.ops._shapes import by_rows

based_kernel = standard("based", "based_attention")
based_backward_kernel = standard("based", "based_attention_backward")
hedgehog_kernel = standard("hedgehog", "hedgehog_attention")
hedgehog_backward_kernel = standard("hedgehog", "hedgehog_attention_backward")
delta_kernel = standard("gated_delta", "gated_delta")
delta_backward_kernel = standard("gated_delta", "gated_delta_backward")
mamba2_kernel = standard("linear_attention", "linear_attention")
mamba2_backward_kernel = standard("linear_attention", "linear_attention_backward")


def check(name: str, x: Tensor, rank: int, widest: int) -> None:
    """`widest` bounds the last dimension, so that the state fits on chip."""
    if not isinstance(x, Tensor):
        raise TypeError(f"error: '{name}' must be a tensor, but is of type {type(x).__name__}")
    if x.dtype not in (torch.float16, torch.bfloat16):
        raise TypeError(f"error: '{name}' must hold float16 or bfloat16, but holds {x.dtype}")
    if x.ndim != rank:
        raise ValueError(f"error: '{name}' must have rank {rank}, but has rank {x.ndim}")
    if not 0 < x.shape[-1] <= widest:
        raise ValueError(f"error: the last dimension of '{name}' must be 1 to {widest}, but is {x.shape[-1]}")


def widen(x: Tensor) -> Tensor:
    return x.float() if isinstance(x, Tensor) and x.dtype in (torch.float16, torch.bfloat16) else x


def refuse_training(*tensors: Tensor) -> None:
    if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        raise ValueError("error: 'state' is not supported when a gradient is required")


@operator(derive=True)
def based_backward(grad: Tensor, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    dq, dk, dv = based_backward_kernel(q, k, v, by_rows(grad))
    return dq, dk, dv


@operator(backward=lambda grad, q, k, v: based_backward(grad, q, k, v), autocast=("q", "k", "v"), derive=True)
def based_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """`tril(1 + s + s * s / 2) @ v` for `s = q @ k.mT / sqrt(D)`, with D up to 16."""
    check("q", q, 4, 16)
    check("v", v, 4, 256)
    return based_kernel(q, k, v)


def curve_hedgehog(
    grads: tuple[Tensor | None, ...],
    grad: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    q_map: Tensor,
    k_map: Tensor,
    eps: float,
) -> tuple[Tensor | None, ...]:
    return *pull_back_twice(partial(hedgehog_kernel, eps=eps), grad, (q, k, v, q_map, k_map), grads), None, None


@operator(backward=curve_hedgehog)
def hedgehog_backward(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, q_map: Tensor, k_map: Tensor, o: Tensor, totals: Tensor, eps: float
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    dq, dk, dv, dq_map, dk_map = hedgehog_backward_kernel(q, k, v, q_map, k_map, o, totals, by_rows(grad))
    return dq, dk, dv, dq_map, dk_map


@operator(
    backward=lambda grads, output, q, k, v, q_map, k_map, eps: hedgehog_backward(
        grads[0], q, k, v, q_map, k_map, output[0].detach(), output[1].detach(), eps
    ),
    derive=True,
)
def hedgehog_forward(
    q: Tensor, k: Tensor, v: Tensor, q_map: Tensor, k_map: Tensor, eps: float
) -> tuple[Tensor, Tensor]:
    totals = q.new_empty(q.shape[:3], dtype=torch.float32)
    return hedgehog_kernel(q, k, v, q_map, k_map, totals=totals, eps=eps), totals


def hedgehog_attention(q: Tensor, k: Tensor, v: Tensor, q_map: Tensor, k_map: Tensor, eps: float = 1e-6) -> Tensor:
    """`w @ v / (w.sum(-1) + eps)` for `w = tril(f(q) @ f(k).mT)`.

    `f(x)` is `softmax(x @ map)` beside `softmax(-x @ map)`. The maps are [heads, dimension, features].
    """
    if is_autocasting():
        q, k, v, q_map, k_map = (follow_autocast(x) for x in (q, k, v, q_map, k_map))
    check("q", q, 4, 128)
    check("v", v, 4, 128)
    check("q_map", q_map, 3, 64)
    return hedgehog_forward(q, k, v, q_map, k_map, eps)[0]


@operator(derive=True)
def mamba2_backward(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    dlog_decay = log_decay.new_empty(log_decay.shape)
    return *mamba2_backward_kernel(q, k, v, by_rows(grad), log_decay=log_decay, dlog_decay=dlog_decay), dlog_decay


@operator(backward=lambda grad, q, k, v, log_decay: mamba2_backward(grad, q, k, v, log_decay), derive=True)
def mamba2_from_zero(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor) -> Tensor:
    return mamba2_kernel(q, k, v, log_decay=log_decay)


@operator(mutates=("state",))
def mamba2_from_state(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, state: Tensor) -> Tensor:
    return mamba2_kernel(q, k, v, log_decay=log_decay, state=state)


def mamba2(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, state: Tensor | None = None) -> Tensor:
    """At each position in turn, `state = exp(log_decay) * state + outer(k, v)`, and the result is `q @ state`.

    In Mamba-2's terms these are C, B, `dt * x` and `dt * A`. Heads of `v` may share those of `q` and `k`. `log_decay`
    is [batch, heads, positions]. `state`, in float32, is updated in place; without it the state starts at zero.
    """
    if is_autocasting():
        q, k, v = follow_autocast(q), follow_autocast(k), follow_autocast(v)
    check("q", q, 4, 128)
    check("v", v, 4, 128)
    log_decay = widen(log_decay)
    if state is None:
        return mamba2_from_zero(q, k, v, log_decay)
    refuse_training(q, k, v, log_decay, state)
    return mamba2_from_state(q, k, v, log_decay, state)


@operator(derive=True)
def delta_backward(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, beta: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    dq, dk, dv, dlog_decay, dbeta = delta_backward_kernel(q, k, v, log_decay, beta, by_rows(grad))
    return dq, dk, dv, dlog_decay, dbeta


@operator(backward=lambda grad, q, k, v, log_decay, beta: delta_backward(grad, q, k, v, log_decay, beta), derive=True)
def delta_from_zero(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, beta: Tensor) -> Tensor:
    return delta_kernel(q, k, v, log_decay, beta)


@operator(mutates=("state",))
def delta_from_state(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, beta: Tensor, state: Tensor) -> Tensor:
    return delta_kernel(q, k, v, log_decay, beta, state=state)


def gated_delta_rule(
    q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, beta: Tensor, state: Tensor | None = None
) -> Tensor:
    """At each position, `state *= exp(log_decay)` and `state += beta * outer(k, v - k @ state)`, then `q @ state`.

    The caller scales `q`, and brings each key to a length of 1. The rest is as in `mamba2`.
    """
    if is_autocasting():
        q, k, v = follow_autocast(q), follow_autocast(k), follow_autocast(v)
    check("q", q, 4, 128)
    check("v", v, 4, 256)
    if state is None:
        return delta_from_zero(q, k, v, widen(log_decay), widen(beta))
    refuse_training(q, k, v, log_decay, beta, state)
    return delta_from_state(q, k, v, widen(log_decay), widen(beta), state)
