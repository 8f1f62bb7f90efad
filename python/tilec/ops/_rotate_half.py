"""Rotary embedding as `transformers` has it."""

from torch import Tensor

from tilec._standard import standard
from tilec.ops._attention import new_like
from tilec.ops._operator import operator

kernel = standard("_rotate_half", "rotate_half")


def differentiate(grads: tuple[Tensor, Tensor], cos: Tensor, sin: Tensor, backward: bool) -> tuple[Tensor, Tensor]:
    """Attention gives gradients by both its queries and its keys, so neither is missing."""
    return rotate_half(*grads, cos, sin, not backward)


@operator(backward=differentiate, rehearse=2)
def rotate_half(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, backward: bool) -> tuple[Tensor, Tensor]:
    """`q` and `k` are [batch, head, token, :], and the tables are [batch, token, :]."""
    new_q, new_k = new_like(q, q.shape[3]), new_like(k, k.shape[3])
    kernel(q, k, cos, sin, new_q, new_k, backward=backward)
    return new_q, new_k
