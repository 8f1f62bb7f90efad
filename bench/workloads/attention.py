"""Attention: forward, backward and decoding."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from workloads.case import Case, Op, op, randn, triton


def sdpa(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    with sdpa_kernel(backend):
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1])


def attention_peers(causal: bool) -> dict[str, Op]:
    return {
        "cudnn": partial(sdpa, SDPBackend.CUDNN_ATTENTION, causal=causal),
        "fa2": partial(sdpa, SDPBackend.FLASH_ATTENTION, causal=causal),
    }


def attention_reference(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    k, v = (t.float().repeat_interleave(q.shape[1] // t.shape[1], 1) for t in (k, v))
    return sdpa(SDPBackend.EFFICIENT_ATTENTION if q.is_cuda else SDPBackend.MATH, q.float(), k, v, causal)


def attention(batch: int, heads: int, kv_heads: int, length: int, dim: int, causal: bool, backward: bool) -> Case:
    shape = f"b{batch}-h{heads}.{kv_heads}-s{length}-d{dim}{'-causal' if causal else ''}"
    triton_ready = not backward and length % 128 == 0 and dim in (64, 128, 256)
    return Case(
        f"attention-{'bwd' if backward else 'fwd'}/{shape}",
        lambda: tuple(randn(batch, h, length, dim) for h in (heads, kv_heads, kv_heads)),
        partial(attention_reference, causal=causal),
        op("attention", causal=causal),
        attention_peers(causal),
        {"triton": partial(triton("attention"), causal=causal)} if triton_ready else {},
        4 * batch * heads * length * length * dim * (0.5 if causal else 1) * (2.5 if backward else 1),
        backward,
        1e-2,
    )


def decode(batch: int, length: int) -> Case:
    return Case(
        f"decode/b{batch}-h32.8-s{length}-d128",
        lambda: (randn(batch, 32, 1, 128), randn(batch, 8, length, 128), randn(batch, 8, length, 128)),
        attention_reference,
        op("attention"),
        attention_peers(False),
        tolerance=1e-2,
    )


def cases() -> Iterator[Case]:
    for causal in (False, True):
        yield attention(16, 16, 16, 1024, 128, causal, False)
        yield attention(4, 16, 16, 6144, 128, causal, False)
        yield attention(1, 16, 16, 16384, 128, causal, False)
        yield attention(4, 32, 32, 6144, 64, causal, False)
    yield attention(2, 32, 8, 8192, 128, True, False)
    yield attention(2, 8, 8, 8192, 256, False, False)
    yield attention(4, 16, 16, 4099, 96, True, False)
    for causal in (False, True):
        yield attention(4, 16, 16, 6144, 128, causal, True)
    yield attention(4, 32, 32, 6144, 64, True, True)
    yield decode(32, 8192)
    yield decode(1, 65536)
    # With the rows above, these make the chart of rate against length.
    for causal in (False, True):
        for length in (512, 2048, 4096):
            case = attention(16384 // length, 16, 16, length, 128, causal, False)
            yield replace(case, name=case.name.replace("fwd", "length"))
