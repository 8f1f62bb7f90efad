"""Decoding with multi-head latent attention, whose one cache serves all heads as both keys and values."""

from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

from tilec.ops._attention import KERNELS, expect_positive, new_like
from tilec.ops._linear_attention import check
from tilec.ops._operator import follow_autocast, is_autocasting, operator
from tilec.ops._types import as_int32

# A tile of queries, two of keys and the sums then fill an SM.
MAX_FEATURES, MAX_LATENT = 576, 512


@operator
def decode_latents(
    q: Tensor, cache: Tensor, k_lengths: Tensor | None, pages: Tensor | None, latent: int, scale: float
) -> tuple[Tensor, Tensor]:
    o, lse = new_like(q, latent), q.new_empty(q.shape[:3], dtype=torch.float32)
    options = {"k_lengths": k_lengths, "pages": pages, "page": 0 if pages is None else int(cache.shape[1])}
    options |= {"BM": next((size for size in (16, 32) if q.shape[1] * q.shape[2] <= size), 64)}
    KERNELS["attention_decode"](q, cache[:, None], None, o, lse=lse, causal=True, at_end=True, scale=scale, **options)
    return o, lse


def mla_decode(
    q: Tensor,
    cache: Tensor,
    latent: int,
    scale: float,
    *,
    k_lengths: Tensor | None = None,
    pages: Tensor | None = None,
    return_lse: bool = False,
) -> Any:
    """Causal attention of the last queries, [batch, heads, positions, features], to one cache for all heads.

    `cache` is [batch, positions, features], or with `pages` [pages, page, features]. Its first `latent` features are
    also the values. The keywords are those of `attention`.
    """
    if is_autocasting():
        q, cache = follow_autocast(q), follow_autocast(cache)
    check("q", q, 4, MAX_FEATURES)
    check("cache", cache, 3, MAX_FEATURES)
    latent, scale = int(expect_positive("latent", latent, Integral)), float(expect_positive("scale", scale, Real))
    if not 0 < latent <= min(q.shape[3], MAX_LATENT):
        raise ValueError(f"error: 'latent' must be 1 to {min(q.shape[3], MAX_LATENT)}, but is {latent}")
    o, lse = decode_latents(q, cache, as_int32(k_lengths), as_int32(pages), latent, scale)
    return (o, lse) if return_lse else o
