"""Attention, with scores at every level and NaN in the keys that no query sees."""

from itertools import pairwise

import torch
from torch import inf, nan

from sweep.harness import BF16, F16, F32, FP8, HALVES, Call, case, ints
from tilec import ops

D = 16
LOWEST = torch.finfo(F32).min


def attend(q, k, v, scale=D**-0.5, causal=False, at_end=False, window=None, bias=0, seen=True):
    """The result and the log-sum-exp. NaN may stand only in keys that no query sees."""
    k, v = (x.nan_to_num().repeat_interleave(q.shape[-3] // k.shape[-3], -3) for x in (k, v))
    i, j = torch.arange(q.shape[-2])[:, None] + (k.shape[-2] - q.shape[-2]) * at_end, torch.arange(k.shape[-2])
    seen = ((j <= i) | (not causal)) & ((i - j).abs() < (window or inf)) & seen
    s = q @ k.mT * scale + bias
    sees_any = seen.any(-1, keepdim=True)
    s = torch.where(seen, s, torch.where(sees_any, -inf, 0))
    top = s.amax(-1, keepdim=True).detach()
    lse = top + (s - top).logsumexp(-1, keepdim=True)
    return (s - top).softmax(-1) @ v * sees_any, torch.where(sees_any, lse, -inf)[..., 0]


def tame(o, lse):
    """So that the largest log-sum-exp does not set the tolerance for all."""
    return o, torch.where(lse == -inf, -1, lse.nan_to_num(nan, inf, 0).double().asinh()).to(lse.dtype)


def call(inputs, deterministic=False, slack=2, **options):
    return Call(
        lambda *x: tame(*ops.attention(*x, return_lse=True, **options)),
        lambda *x: tame(*attend(*x, **options)),
        inputs,
        seed_size=1 / 16,
        slack=slack,
        deterministic=deterministic,
    )


def draw_operands(draw, queries, keys, top=None):
    """At the high and low levels, the queries' scores rise or fall from near zero to `top`.

    Scores out there can be compared only if they are exact, so they have one term. Many keys tie, and the keys of the
    first tile have lower scores than later ones.
    """
    q, k, v = draw.usual(1, 2, queries, D), draw.usual(1, 1, keys, D), draw.usual(1, 1, keys, D)
    if draw.level != "usual":
        top, sign = top or torch.finfo(draw.dtype).max, 1 if draw.level == "high" else -1
        q[:] = 0
        q[..., 0] = sign * torch.logspace(0, 1, 2 * queries, base=top, dtype=torch.float64).clamp(max=top).view(-1, 2).T
        shares = torch.tensor([0.25, 0.5, 1 - 2**-7, 1])[torch.randint(4, (keys,)) // (1 + (torch.arange(keys) < 130))]
        k[..., 0] = shares if sign > 0 else 1.25 - shares
    return q, k, v


@case(HALVES, queries=[3, 150], scale=[D**-0.5, 1.0])
def attention(draw, queries, scale):
    return call(draw_operands(draw, queries, 300), scale=scale)


@case([F16], ["high", "low"], queries=[30, 150])
def attention_with_a_huge_scale(draw, queries):
    """Only the gradient by the values fits in the type."""
    inputs, scale = draw_operands(draw, queries, 300), 2.0**20
    return Call(lambda *x: ops.attention(*x, scale=scale), lambda *x: attend(*x, scale)[0], inputs, (2,), slack=2)


@case(HALVES, ["high", "low"])
def attention_as_far_as_one_pass_goes(draw):
    return call(draw_operands(draw, 150, 300, top=32000))


@case(HALVES, ["high", "low"], queries=[3, 70])
def attention_to_extreme_values(draw, queries):
    q, k, v = draw.usual(1, 2, queries, D, times=0.1), draw.usual(1, 1, 90, D), draw.ends(1, 1, 90, D, room=32)
    return Call(ops.attention, lambda *x: attend(*x)[0], (q, k, v), seed_size=1, slack=4)


@case([BF16], deterministic=[False, True], shape=["full", "keys"])
def attention_with_a_bias(draw, deterministic, shape):
    """The lowest number hides its key. The scores' level comes from the queries, and the highest bias beats it."""
    q, k, v = draw_operands(draw, 70, 150, top=1e30)
    bias = torch.zeros(1, 1, 70 if shape == "full" else 1, 150)
    bias[..., ::3] = LOWEST
    if draw.level == "usual":
        bias += torch.randn(bias.shape)
    elif shape == "full":
        bias[..., 5, :], bias[..., 6, 4] = LOWEST, -LOWEST
    return Call(
        lambda q, k, v, bias: ops.attention(q, k, v, True, bias=bias),
        lambda q, k, v, bias: attend(q, k, v, causal=True, bias=bias, seen=bias > LOWEST)[0],
        (q, k, v, bias),
        seed_size=1 / 16,
        slack=2,
        deterministic=deterministic,
    )


UNSEEN = {
    "behind": ({"causal": True, "at_end": True, "window": 40}, lambda queries: slice(200 - queries - 39)),
    "ahead": ({"causal": True}, lambda queries: slice(queries, None)),
    "beyond": ({"window": 40}, lambda queries: slice(queries + 39, None)),
}


@case([BF16], ["usual"], queries=[3, 70], where=UNSEEN)
def attention_with_unseen_keys(draw, queries, where):
    q, k, v = draw_operands(draw, queries, 200)
    options, find = UNSEEN[where]
    k[:, :, find(queries)] = v[:, :, find(queries)] = nan
    return call((q, k, v), **options)


@case([BF16], ["usual"], width=[40, 128, 192])
def deterministic_attention(draw, width):
    inputs = draw.usual(2, 2, 70, width), draw.usual(2, 1, 150, width), draw.usual(2, 1, 150, min(width, 136))
    return call(inputs, deterministic=True, scale=width**-0.5, causal=True, at_end=True)


@case([BF16], deterministic=[False, True])
def packed_attention(draw, deterministic):
    """Rows at both ends are in no sequence, one sequence has no keys, and one has no queries."""
    q_starts, k_starts = [3, 80, 90, 90, 140], [2, 150, 150, 160, 290]
    q, k, v = (x[0].transpose(0, 1) for x in draw_operands(draw, 150, 300))
    q[:3] = q[140:] = k[:2] = k[290:] = v[:2] = v[290:] = k[150:160] = v[150:160] = nan

    def ours(q, k, v, q_starts, k_starts):
        return tame(*ops.attention(q, k, v, True, at_end=True, q_starts=q_starts, k_starts=k_starts, return_lse=True))

    def reference(q, k, v, *_):
        o, lse = torch.zeros_like(q), q.new_full((2, 150), -inf)
        for m, n in zip(*([slice(*x) for x in pairwise(starts)] for starts in (q_starts, k_starts)), strict=True):
            if n.stop > n.start:
                part, lse[:, m] = attend(*(x.transpose(0, 1) for x in (q[m], k[n], v[n])), causal=True, at_end=True)
                o[m] = part.transpose(0, 1)
        return tame(o, lse)

    inputs = q, k, v, ints(*q_starts), torch.tensor(k_starts)
    return Call(ours, reference, inputs, seed_size=1 / 16, slack=2, deterministic=deterministic)


@case([BF16])
def attention_within_bounds(draw):
    bounds = ints(*[(0, 7)] * 7, *[(7, 150)] * 143)[None]
    return Call(
        lambda q, k, v, bounds: ops.attention(q, k, v, True, bounds=bounds),
        lambda q, k, v, bounds: attend(q, k, v, causal=True, seen=torch.arange(150) >= bounds[0, :, :1])[0],
        (*draw_operands(draw, 150, 150), bounds),
        seed_size=1 / 16,
        slack=2,
    )


@case([BF16], window=[None, 100], page=[16, 256])
def paged_attention(draw, window, page):
    """The pages that hold no key in sight do not exist."""
    length, capacity, first = 700, 1024, 700 - 20 - 99 if window else 0
    q, k, v = draw_operands(draw, 20, capacity)
    k[:, :, :first] = v[:, :, :first] = k[:, :, length:] = v[:, :, length:] = nan
    order = torch.randperm(capacity // page)
    pages = order.argsort()[None]
    pages[:, : first // page] = pages[:, length // page + 1 :] = -1
    options = {"causal": True, "at_end": True, "window": window}

    def ours(q, k, v, order, pages, lengths):
        pools = (x.unflatten(2, (-1, page))[0].transpose(0, 1)[order] for x in (k, v))
        return tame(*ops.attention(q, *pools, pages=pages, k_lengths=lengths, return_lse=True, **options))

    def reference(q, k, v, *_):
        return tame(*attend(q, k[:, :, :length], v[:, :, :length], **options))

    return Call(ours, reference, (q, k, v, order, pages, ints(length)), ())


@case([BF16], where=[None, *UNSEEN])
def attention_in_8_bits(draw, where):
    """Each head's factor sets its level."""
    q, k, v = draw_operands(draw, 70, 200, top=448)
    k[..., 0] = k[..., 0].mul(4).round() / 4
    options, find = UNSEEN.get(where, ({}, lambda _: slice(0)))
    k[:, :, find(70)] = v[:, :, find(70)] = nan
    factors = torch.tensor([0.5, 1.0] if draw.level == "usual" else [3e4, 3e35])
    return Call(
        lambda q, k, v, factors: ops.attention(q, k, v, q_scale=factors, **options),
        lambda q, k, v, factors: attend(q * factors[:, None, None], k, v, **options)[0],
        (q.to(FP8), k.to(FP8), v.to(FP8), factors),
        (),
        slack=7,
    )


@case([BF16], ["usual"], value=[96, 320, 448, -448])
def equal_scores_in_8_bits(draw, value):
    q, k, v = torch.full((1, 1, 70, 64), value), torch.full((1, 1, 200, 64), 448), draw.usual(1, 1, 200, 64) + 3
    return Call(ops.attention, lambda *x: attend(*x)[0], tuple(x.float().to(FP8) for x in (q, k, v)), (), slack=0.1)


@case([BF16], queries=[3, 70], deterministic=[False, True])
def attention_with_sinks(draw, queries, deterministic):
    """The first queries see no key."""
    inputs = (
        *draw_operands(draw, queries, 300 if queries < 70 else 60),
        torch.tensor([1.5, -inf if queries < 70 else 3]),
    )

    def reference(q, k, v, sinks):
        o, lse = attend(q, k, v, causal=True, at_end=True)
        both = torch.stack(torch.broadcast_tensors(lse, sinks[:, None])).clamp(min=-1e300)
        return tame(o * both.softmax(0)[0, ..., None], both.logsumexp(0))

    def ours(q, k, v, sinks):
        return tame(*ops.attention(q, k, v, True, at_end=True, sinks=sinks, return_lse=True))

    return Call(ours, reference, inputs, seed_size=1 / 16, slack=2, deterministic=deterministic)


@case([BF16], deterministic=[False, True])
def attention_with_dropout(draw, deterministic):
    """Equal weights on the rows of an identity show which are kept."""
    blank, eye = torch.zeros(1, 2, 150, D, dtype=BF16), torch.eye(150, dtype=BF16)[None, None]
    kept = ops.attention(blank[:, :, :70], blank[:, :1], eye, dropout=0.25, seed=5) != 0

    def reference(q, k, v):
        return attend(q, k, eye.double(), causal=True, at_end=True)[0] * kept / 0.75 @ v

    def ours(*operands):
        return ops.attention(*operands, True, at_end=True, dropout=0.25, seed=5)

    return Call(ours, reference, draw_operands(draw, 70, 150), seed_size=1 / 16, slack=2, deterministic=deterministic)


@case([BF16], deterministic=[False, True])
def block_sparse_attention(draw, deterministic):
    """No query sees the second block of keys, and one head's last queries see nothing."""
    q, k, v = draw_operands(draw, 150, 300)
    k[:, :, 128:256] = v[:, :, 128:256] = nan
    blocks = torch.tensor([[[1, 0, 1], [0, 0, 1]], [[1, 0, 0], [0, 0, 0]]], dtype=torch.bool)
    seen = blocks.repeat_interleave(128, 1).repeat_interleave(128, 2)[:, :150, :300]
    return Call(
        lambda q, k, v, blocks: ops.attention(q, k, v, True, at_end=True, blocks=blocks),
        lambda q, k, v, _: attend(q, k, v, causal=True, at_end=True, seen=seen)[0],
        (q, k, v, blocks),
        seed_size=1 / 16,
        slack=2,
        deterministic=deterministic,
    )


@case([BF16], paged=[False, True])
def mla_decode(draw, paged):
    q, k, _ = draw_operands(draw, 3, 320)
    cache = torch.cat([draw.usual(1, 320, 32), k[0]], -1)
    cache[:, 300:] = nan

    def ours(q, cache, lengths, pages):
        cache = cache[0].unflatten(0, (5, 64)).flip(0) if paged else cache
        return ops.mla_decode(q, cache, 32, 0.25, k_lengths=lengths, pages=pages if paged else None)

    def reference(q, cache, *_):
        return attend(q, cache[None, :, :300], cache[None, :, :300, :32], 0.25, True, True)[0]

    q = torch.cat([draw.usual(1, 2, 3, 32) * (draw.level == "usual"), q], -1)
    return Call(ours, reference, (q, cache, ints(300), ints(4, 3, 2, 1, 0)[None]), ())


def draw_linear(draw, features, room):
    """The results are linear in the values."""
    return *draw.usual(2, 1, 2, 150, features, times=0.5), draw.ends(1, 2, 150, 16, room=room)


@case(HALVES)
def based_attention(draw):
    def reference(q, k, v):
        s = q @ k.mT / 4
        return (1 + s + s * s / 2).tril() @ v

    return Call(ops.based_attention, reference, draw_linear(draw, 16, 256), slack=3)


@case(HALVES)
def hedgehog_attention(draw):
    def reference(q, k, v, q_map, k_map):
        fq, fk = (torch.cat([y.softmax(-1), (-y).softmax(-1)], -1) for y in (q @ q_map, k @ k_map))
        weights = (fq @ fk.mT).tril()
        return weights @ v / (weights.sum(-1, keepdim=True) + 1e-6)

    inputs = *draw_linear(draw, 16, 256), *draw.usual(2, 2, 16, 16, times=0.5)
    return Call(ops.hedgehog_attention, reference, inputs, slack=16)


@case(HALVES)
def mamba2(draw):
    log_decay = torch.rand(1, 2, 150) / -9
    log_decay[..., 60], log_decay[..., 140] = -inf, LOWEST

    def reference(q, k, v, log_decay):
        c = log_decay.clamp(min=-999).cumsum(-1)[..., None]
        return (q @ k.mT * (c - c.mT).tril().exp()).tril() @ v

    return Call(ops.mamba2, reference, (*draw_linear(draw, 16, 256), log_decay), slack=3)


@case([BF16], ["high"])
def mamba2_forgets_huge_values(draw):
    q, k, v = draw_linear(draw, 16, 256)
    v[:, :, 60:] = draw.usual(1, 2, 90, 16)
    log_decay = torch.zeros(1, 2, 150).index_fill(2, torch.tensor(60), -inf)
    return Call(
        lambda *x: ops.mamba2(*x)[:, :, 60:],
        lambda q, k, v, _: (q @ k.mT)[..., 60:, 60:].tril() @ v[:, :, 60:],
        (q, k, v, log_decay),
        (),
    )


def follow_delta_rule(q, k, v, log_decay, beta):
    q, k = (x.repeat_interleave(v.shape[1] // k.shape[1], 1) for x in (q, k))
    state, results = v.new_zeros(*v.shape[:2], k.shape[3], v.shape[3]), []
    for t in range(v.shape[2]):
        key, state = k[:, :, t, None], state * log_decay[:, :, t, None, None].exp()
        state = state + beta[:, :, t, None, None] * key.mT @ (v[:, :, t, None] - key @ state)
        results.append(q[:, :, t, None] @ state)
    return torch.cat(results, 2)


@case(HALVES, resumes=[False, True])
def gated_delta_rule(draw, resumes):
    q, k = torch.nn.functional.normalize(draw.usual(2, 1, 1, 150, 40), dim=-1)
    log_decay = torch.rand(1, 2, 150) / -20
    log_decay[0, 0, 70] = -inf
    inputs = q, k, draw.ends(1, 2, 150, 80, room=1024), log_decay, torch.rand(1, 2, 150)

    def in_two_calls(*inputs):
        state = torch.zeros(1, 2, 40, 80, device=inputs[0].device)
        parts = ([x[:, :, part] for x in inputs] for part in (slice(90), slice(90, None)))
        return torch.cat([ops.gated_delta_rule(*part, state) for part in parts], 2)

    return Call(
        in_two_calls if resumes else ops.gated_delta_rule, follow_delta_rule, inputs, () if resumes else None, slack=2
    )
