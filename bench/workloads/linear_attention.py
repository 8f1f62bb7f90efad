"""Linear attention. The references compute every weight."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from workloads.attention import by_position
from workloads.case import Case, Op, Tensors, deferred, device, in_f32, op, randn
from workloads.peers import heads_first


def by_batch(attend: Op) -> Op:
    """One sequence's weights at a time fit in memory."""
    return in_f32(lambda *xs: torch.stack([attend(*(x[b] for x in xs)) for b in range(len(xs[0]))]))


def based(batch: int, heads: int, length: int) -> Case:
    """Causal, unnormalised linear attention with weights 1 + s + s*s/2, s = q.k / 4.

    FLOPs are counted as ThunderKittens counts them, so the figure compares with its 215 TFLOP/s.
    """

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        s = q @ k.mT / 4
        return (1 + s + s * s / 2).tril() @ v

    return Case(
        f"linear-attention/based-b{batch}-h{heads}-s{length}",
        lambda: tuple(randn(batch, heads, length, dim) for dim in (16, 16, 64)),
        by_batch(attend),
        op("based_attention"),
        {},
        flops=batch * heads * length * 273 * (2 + 4 * 64),
        tolerance=2e-2,
    )


def hedgehog(batch: int, heads: int, length: int) -> Case:
    def inputs() -> Tensors:
        maps = (randn(heads, 128, 64) * 128**-0.5 for _ in "qk")
        return *(randn(batch, heads, length, 128) for _ in "qkv"), *maps

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        fq, fk = (torch.cat([y.softmax(-1), (-y).softmax(-1)], -1) for y in (q, k))
        weights = (fq @ fk.mT).tril()
        return weights @ v / (weights.sum(-1, keepdim=True) + 1e-6)

    return Case(
        f"linear-attention/hedgehog-b{batch}-h{heads}-s{length}",
        inputs,
        in_f32(lambda q, k, v, q_map, k_map: by_batch(attend)(q @ q_map, k @ k_map, v)),
        op("hedgehog_attention"),
        {},
        tolerance=1e-2,
    )


def mamba2(batch: int, heads: int, length: int, state: int = 64) -> Case:
    def inputs() -> Tensors:
        log_decay = torch.rand(batch, heads, length, device=device()) / -10
        return *(randn(batch, heads, length, dim) for dim in (state, state, 64)), log_decay

    def attend(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor) -> Tensor:
        c = log_decay.cumsum(-1)[..., None]
        return (q @ k.mT * (c - c.mT).tril().exp()).tril() @ v

    return Case(
        f"linear-attention/mamba2-b{batch}-h{heads}-s{length}-n{state}",
        inputs,
        by_batch(attend),
        op("mamba2"),
        {},
        tolerance=1e-2,
    )


def gated_delta(batch: int, heads: int, length: int, backward: bool = False) -> Case:
    def inputs() -> Tensors:
        q, k, v = (by_position(batch, heads, length, 128) for _ in "qkv")
        log_decay, beta = (torch.rand(batch, length, heads, device=device()).mT for _ in range(2))
        return F.normalize(q, dim=-1), F.normalize(k, dim=-1), v, log_decay / -10, beta

    def attend(q: Tensor, k: Tensor, v: Tensor, log_decay: Tensor, beta: Tensor) -> Tensor:
        """What each position writes to the state solves a triangular system. A chunk's worth is solved at a time."""
        state, outs = q.new_zeros(batch, heads, 128, 128), []
        for qs, ks, vs, logs, betas in zip(*(x.split(256, 2) for x in (q, k, v, log_decay, beta)), strict=True):
            c, betas = logs.cumsum(-1)[..., None], betas[..., None]
            decay, missed = (c - c.mT).tril().exp().tril(), betas * (vs - c.exp() * ks @ state)
            system = betas * ks @ ks.mT * decay
            written = torch.linalg.solve_triangular(system, missed, upper=False, unitriangular=True)
            outs.append(c.exp() * qs @ state + qs @ ks.mT * decay @ written)
            state = state * c[..., -1:, :].exp() + (ks * (c[..., -1:, :] - c).exp()).mT @ written
        return torch.cat(outs, 2)

    return Case(
        f"linear-attention/delta-b{batch}-h{heads}-s{length}" + "-bwd" * backward,
        inputs,
        in_f32(attend),
        op("gated_delta_rule"),
        {},
        {"fla": heads_first(deferred("fla.ops.gated_delta_rule", "chunk_gated_delta_rule", scale=1.0))},
        backward=backward,
        tolerance=2e-2,
    )


def cases() -> Iterator[Case]:
    yield based(16, 16, 4096)
    yield hedgehog(16, 16, 4096)
    yield mamba2(16, 16, 4096)
    for backward in (False, True):
        yield gated_delta(4, 32, 4096, backward)
