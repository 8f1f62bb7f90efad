"""Attention with options: other scores, packed sequences, a paged cache and 8-bit floats."""

import random
from collections.abc import Iterator
from functools import cache, partial
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from workloads.attention import attention_reference, sdpa
from workloads.case import Case, Tensors, compiled, device, in_f32, op, randn
from workloads.peers import first, flash3, flash4_packed, heads_first, train_flash3

HEADS, DIM = 16, 128
attend = op("attention")


def scored(batch: int, length: int, causal: bool, cap: float = 0, alibi: bool = False, window: int = 0) -> Case:
    """Only the scores that a query sees count as work."""
    slopes = cache(lambda: torch.exp2(-8 * torch.arange(1, HEADS + 1, device=device()) / HEADS))

    def modify(s: Tensor, _: Any, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
        s = cap * torch.tanh(s / cap) if cap else s
        return s - torch.exp2(-8 * (h + 1) / HEADS) * (i - j).abs() if alibi else s

    def sees(_: Any, __: Any, i: Tensor, j: Tensor) -> Tensor:
        near = (i - j).abs() < (window or length)
        return near & (j <= i) if causal else near

    def reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        h, j = torch.arange(HEADS, device=q.device)[:, None, None], torch.arange(length, device=q.device)
        scores = (modify(q[b].float() @ k[b].float().mT * DIM**-0.5, b, h, j[:, None], j) for b in range(batch))
        hidden = ~sees(0, 0, j[:, None], j)
        return torch.stack(
            [s.masked_fill_(hidden, -torch.inf).softmax(-1) @ v[b].float() for b, s in enumerate(scores)]
        )

    blocks = cache(lambda: create_block_mask(sees, None, None, length, length, device()) if causal or window else None)
    flex = compiled(lambda q, k, v, mask: flex_attention(q, k, v, modify if cap or alibi else None, mask))
    options = {"causal": causal, "cap": cap or None, "window": window or None}
    behind = sum(min(i + 1, window or length) for i in range(length))
    words = "-causal" * causal + f"-cap{cap}" * bool(cap) + "-alibi" * alibi + f"-window{window}" * bool(window)
    return Case(
        f"attention-scores/b{batch}-h{HEADS}-s{length}-d{DIM}{words}",
        lambda: tuple(randn(batch, HEADS, length, DIM) for _ in "qkv"),
        reference,
        lambda q, k, v: attend(q, k, v, slopes=slopes() if alibi else None, **options),
        {},
        {"flex": lambda q, k, v: flex(q, k, v, blocks())},
        4 * batch * HEADS * DIM * (behind if causal else 2 * behind - length),
        tolerance=1e-2,
    )


def packed(count: int, longest: int, backward: bool = False) -> Case:
    """Causal attention in sequences of random lengths."""
    lengths = [random.Random(i).randint(1, longest) for i in range(count)]
    starts, most = [0, *accumulate(lengths)], max(lengths)

    def inputs() -> Tensors:
        return *(randn(starts[-1], HEADS, DIM) for _ in "qkv"), torch.tensor(starts, device=device()).int()

    def reference(*tensors: Tensor) -> Tensor:
        parts = zip(*(x.transpose(0, 1)[None].split(lengths, 2) for x in tensors[:3]), strict=True)
        return torch.cat([attention_reference(q, k, v, True)[0].transpose(0, 1) for q, k, v in parts])

    def describe(ends: Tensor) -> dict[str, Any]:
        return {"cu_seqlens_q": ends, "cu_seqlens_k": ends, "max_seqlen_q": most, "max_seqlen_k": most}

    return Case(
        f"attention-packed/{count}-h{HEADS}-s1..{longest}-d{DIM}-causal" + "-bwd" * backward,
        inputs,
        reference,
        lambda q, k, v, ends: attend(q, k, v, causal=True, q_starts=ends, k_starts=ends),
        {"fa3": lambda q, k, v, ends: train_flash3(q, k, v, is_causal=True, **describe(ends))},
        {"fa4": lambda q, k, v, ends: first(flash4_packed(q, k, v, causal=True, **describe(ends)))},
        2 * HEADS * DIM * sum(n * n for n in lengths) * (2.5 if backward else 1),
        backward,
        1e-2,
    )


def paged_unequal(batch: int, longest: int, page: int) -> Case:
    """What a server decodes: sequences of unlike lengths, in shuffled pages."""
    lengths = [max(1, int(longest * random.Random(i).random() ** 2)) for i in range(batch)]
    width = longest // page

    def inputs() -> Tensors:
        pools = (randn(batch * width, page, 8, DIM) for _ in "kv")
        pages = torch.randperm(batch * width, device=device()).int().view(batch, width)
        return randn(batch, 1, 32, DIM), *pools, pages, torch.tensor(lengths, device=device()).int()

    def reference(q: Tensor, k: Tensor, v: Tensor, pages: Tensor, _: Tensor) -> Tensor:
        def one(b: int) -> Tensor:
            keys, values = (x[pages[b]].flatten(0, 1)[None, : lengths[b]].transpose(1, 2) for x in (k, v))
            return attention_reference(q[b].view(1, 8, 4, DIM), keys, values).reshape(1, 32, DIM)

        return torch.stack([one(b) for b in range(batch)])

    return Case(
        f"decode/b{batch}-h32.8-s1..{longest}-d{DIM}-page{page}",
        inputs,
        reference,
        lambda q, k, v, pages, n: heads_first(partial(attend, pages=pages, k_lengths=n))(q, k, v),
        {"fa3": lambda q, k, v, pages, n: flash3().fwd(q, k, v, page_table=pages, seqused_k=n, num_splits=0)[0]},
        {"fa4": lambda q, k, v, pages, n: first(flash4_packed(q, k, v, page_table=pages, seqused_k=n))},
        tolerance=1e-2,
        moved_bytes=4 * sum(lengths) * 8 * DIM,
    )


def latent(batch: int, heads: int, length: int) -> Case:
    """DeepSeek's decoding: all heads share keys of 576 features, whose first 512 are the values."""

    def eager(q: Tensor, cache: Tensor) -> Tensor:
        return ((q[:, :, 0] @ cache.mT * 192**-0.5).softmax(-1) @ cache[..., :512])[:, :, None]

    return Case(
        f"attention-latent/b{batch}-h{heads}-s{length}",
        lambda: (randn(batch, heads, 1, 576), randn(batch, length, 576)),
        in_f32(eager),
        lambda q, cache: op("mla_decode")(q, cache, 512, 192**-0.5),
        {"eager": eager},
        tolerance=2e-2,
    )


def paged(batch: int, length: int, page: int) -> Case:
    """Decoding from shuffled pages. The peer reads a copy of the cache that is not paged."""

    def inputs() -> Tensors:
        pools = [randn(batch * length // page, 8, page, DIM) for _ in "kv"]
        pages = torch.randperm(len(pools[0]), device=device()).view(batch, -1)
        whole = (pool[pages].transpose(1, 2).flatten(2, 3) for pool in pools)
        return randn(batch, 32, 1, DIM), *whole, *pools, pages.int()

    return Case(
        f"attention-paged/b{batch}-h32.8-s{length}-d{DIM}-page{page}",
        inputs,
        lambda q, k, v, *_: attention_reference(q, k, v),
        lambda q, _, __, k, v, pages: attend(q, k, v, pages=pages),
        {"cudnn": lambda q, k, v, *_: sdpa(SDPBackend.CUDNN_ATTENTION, q, k, v)},
        tolerance=1e-2,
        moved_bytes=4 * batch * DIM * (8 * length + 32),
    )


def attention_fp8(batch: int, length: int, causal: bool, fast: bool, dim: int = DIM) -> Case:
    return Case(
        f"attention-fp8/b{batch}-h{HEADS}-s{length}-d{dim}{'-causal' * causal}{'-fast' * fast}",
        lambda: tuple(randn(batch, HEADS, length, dim, dtype=torch.float8_e4m3fn) for _ in "qkv"),
        partial(attention_reference, causal=causal),
        op("attention", causal=causal, fast_accumulate=fast),
        {},
        flops=4 * batch * HEADS * length * length * dim * (0.5 if causal else 1),
        tolerance=4e-2,  # The weights have 4 significant bits.
    )


def cases() -> Iterator[Case]:
    yield scored(4, 6144, False, cap=50)
    yield scored(4, 6144, False, alibi=True)
    for backward in (False, True):
        yield packed(16, 6144, backward)
        yield packed(128, 512, backward)
    yield paged_unequal(64, 8192, 16)
    for heads in (16, 128):
        yield latent(64, heads, 4096)
    for page in (16, 256):
        yield paged(32, 8192, page)
    for fast in (False, True):
        yield attention_fp8(4, 6144, False, fast)
    yield attention_fp8(2, 8192, False, True, 256)
