"""Attention: forward, backward and decoding. Tensors lie in memory as models keep them, with positions before heads."""

import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from workloads.case import Case, Op, op, randn, triton
from workloads.peers import flash3, flash4, heads_first, train_flash3


def by_position(batch: int, heads: int, length: int, dim: int) -> Tensor:
    return randn(batch, length, heads, dim).transpose(1, 2)


def sdpa(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor, **options: Any) -> Tensor:
    with sdpa_kernel(backend):
        return F.scaled_dot_product_attention(q, k, v, enable_gqa=q.shape[1] != k.shape[1], **options)


def list_torch_peers(causal: bool) -> dict[str, Op]:
    backends = {"cudnn": SDPBackend.CUDNN_ATTENTION, "fa2": SDPBackend.FLASH_ATTENTION}
    return {name: partial(sdpa, backend, is_causal=causal) for name, backend in backends.items()}


def attention_reference(q: Tensor, k: Tensor, v: Tensor, causal: bool = False, window: int = 0) -> Tensor:
    k, v = (t.float().repeat_interleave(q.shape[1] // t.shape[1], 1) for t in (k, v))
    attend = partial(sdpa, SDPBackend.EFFICIENT_ATTENTION if q.is_cuda else SDPBackend.MATH, q.float(), k, v)
    if not window:
        return attend(is_causal=causal)
    return attend(attn_mask=q.new_ones(q.shape[2], k.shape[2], dtype=torch.bool).tril().triu(1 - window))


def attention(
    batch: int, heads: int, kv_heads: int, length: int, dim: int, causal: bool, backward: bool, window: int = 0
) -> Case:
    """A window is causal. Only the scores that a query sees count as work."""
    shape = f"b{batch}-h{heads}.{kv_heads}-s{length}-d{dim}" + "-causal" * causal + f"-window{window}" * bool(window)
    left, right = (window - 1, 0) if window else (-1, -1)
    fa3 = partial(train_flash3, is_causal=causal, window_size_left=left, window_size_right=right)
    jit_peers = {"fa4": heads_first(partial(flash4, causal=causal, window_size=(left, 0) if window else (None, None)))}
    if not backward and not window and length % 128 == 0 and dim in (64, 128, 256):
        jit_peers["triton"] = heads_first(partial(triton("attention"), causal=causal))
    seen = window * (length - window / 2) if window else length * length * (0.5 if causal else 1)
    return Case(
        f"attention-{'bwd' if backward else 'fwd'}/{shape}",
        lambda: tuple(by_position(batch, h, length, dim) for h in (heads, kv_heads, kv_heads)),
        partial(attention_reference, causal=causal, window=window),
        op("attention", causal=causal, window=window or None),
        # For other widths, the build that we have ends the process.
        ({"fa3": heads_first(fa3)} if dim in (64, 128, 256) else {}) | ({} if window else list_torch_peers(causal)),
        jit_peers,
        4 * batch * heads * seen * dim * (2.5 if backward else 1),
        backward,
        1e-2,
    )


def deterministic_gradient(*shape: Any) -> Case:
    """The peer is tilec's own gradient, whose sums come in any order."""

    class Ordered(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, *inputs: Tensor) -> Any:
            with torch.enable_grad():
                ctx.inputs = [x.detach().requires_grad_() for x in inputs]
                ctx.out = case.ours(*ctx.inputs)
            return ctx.out.detach()

        @staticmethod
        def backward(ctx: Any, grad: Tensor) -> Any:
            # PyTorch would otherwise fill each new tensor with NaN.
            torch.utils.deterministic.fill_uninitialized_memory = False
            torch.use_deterministic_algorithms(True)
            try:
                return torch.autograd.grad(ctx.out, ctx.inputs, grad, retain_graph=True)
            finally:
                torch.use_deterministic_algorithms(False)

    case = attention(*shape, backward=True)  # type: ignore[misc]
    name = case.name.replace("bwd", "deterministic")
    return replace(case, name=name, ours=Ordered.apply, peers={"unordered": case.ours}, jit_peers={})


def decode(batch: int, length: int) -> Case:
    return Case(
        f"decode/b{batch}-h32.8-s{length}-d128",
        lambda: (by_position(batch, 32, 1, 128), *(by_position(batch, 8, length, 128) for _ in "kv")),
        lambda q, k, v: attention_reference(q.reshape(batch, 8, 4, 128), k, v).reshape(q.shape),
        op("attention"),
        {"fa3": heads_first(lambda *xs: flash3().fwd(*xs, num_splits=0)[0])} | list_torch_peers(False),
        {"fa4": heads_first(flash4)},
        tolerance=1e-2,
    )


def random_attention(seed: int) -> Case:
    """Lengths are log-uniform from 256 to 8192, in batches of about 16,384 tokens."""
    draw = random.Random(seed)
    length, kv_heads = round(2 ** draw.uniform(8, 13)), draw.choice([2, 4, 8, 16])
    heads, dim = max(kv_heads * draw.choice([1, 4]), 8), draw.choice([64, 96, 128, 128, 256])
    case = attention(16384 // length, heads, kv_heads, length, dim, draw.random() < 0.5, False)
    return replace(case, peers={"cudnn": case.peers["cudnn"]}, jit_peers={})


def cases() -> Iterator[Case]:
    for backward in (False, True):
        for causal in (False, True):
            yield attention(16, 16, 16, 1024, 128, causal, backward)
            yield attention(4, 16, 16, 6144, 128, causal, backward)
        yield attention(4, 32, 32, 6144, 64, True, backward)
        yield attention(2, 32, 8, 8192, 128, True, backward)
        yield attention(2, 8, 8, 8192, 256, True, backward)
        yield attention(4, 16, 16, 6144, 128, True, backward, window=1024)
    for causal in (False, True):
        yield attention(1, 16, 16, 16384, 128, causal, False)
    yield attention(4, 32, 32, 6144, 64, False, False)
    yield attention(2, 8, 8, 8192, 256, False, False)
    yield attention(4, 16, 16, 4099, 96, True, False)
    yield deterministic_gradient(4, 16, 16, 6144, 128, True)
    for batch, length in ((32, 8192), (1, 65536), (1, 4096)):
        yield decode(batch, length)
    # With the rows above, these make the chart of rate against length.
    for causal in (False, True):
        for length in (512, 2048, 4096):
            case = attention(16384 // length, 16, 16, length, 128, causal, False)
            yield replace(case, name=case.name.replace("fwd", "length"))
