"""The library's softmax attention, its gradients and its decoding, against one reference in NumPy."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from kit import TOLERANCE, Case, randn, rng, rounded, typed, wide


def offer(kernel, scored=False):
    """The source that offers a kernel of the library. An empty one stands for softmax.tile."""
    return "" if scored else f"from std.{kernel} import {kernel}"


def reference(q, k, v, do, b, causal=False, at_end=False, window=0, scale=0, cap=0, scored=False, **tensors):
    """The results and the gradients for sequence `b`. Heads are the first axis."""
    heads, groups, scale = len(q), len(k), scale or q.shape[-1] ** -0.5
    q, do, k, v = wide(q), wide(do), wide(k).repeat(heads // groups, 0), wide(v).repeat(heads // groups, 0)
    h, i, j = np.ogrid[:heads, : q.shape[1], : k.shape[1]]
    i = i + (k.shape[1] - q.shape[1]) * at_end
    s, slope = q @ k.mT * scale, scale
    seen = np.full(s.shape, True)
    if scored:
        s, slope, seen = s + np.sin(s), slope * (1 + np.cos(s)), (i + j + h + b) % 3 != 0
    if cap:
        s, slope = cap * np.tanh(s / cap), slope / np.cosh(s / cap) ** 2
    if "slopes" in tensors:
        s = s - tensors["slopes"][h] * abs(i - j)
    if "bias" in tensors:
        bias = tensors["bias"][b]
        s, seen = (s, seen & bias) if bias.dtype == bool else (s + bias, seen & (bias > -1e9))
    seen = seen & ((j <= i) | (not causal)) & ((abs(i - j) < window) | (not window))
    e = np.where(seen, np.exp(s), 0)
    p = np.nan_to_num(e / e.sum(-1, keepdims=True))
    o = p @ v
    ds = p * (do @ v.mT - (do * o).sum(-1, keepdims=True))
    dk, dv = (x.reshape(groups, heads // groups, *x.shape[1:]).sum(1) for x in ((ds * slope).mT @ q, p.mT @ do))
    return {"o": o, "lse": np.log(e.sum(-1)), "dq": (ds * slope) @ k, "dk": dk, "dv": dv, "dbias": ds}


def join(parts, combine):
    return {
        name: combine([part[name] for part in parts]) for name in parts[0] if name != "dbias" or combine is np.stack
    }


def forward_and_backward(label, heads, groups, lengths, dims, dtype="bf16", batch=1, gradients=True, **options):
    """`lengths` are those of the queries and keys: two numbers, or two lists for packed sequences."""
    q_starts, k_starts = (np.cumsum([0, *np.atleast_1d(n)], dtype=np.int32) for n in lengths)
    q, do = (randn(batch, heads, q_starts[-1], d, dtype=dtype) for d in dims)
    k, v = (randn(batch, groups, k_starts[-1], d, dtype=dtype) for d in dims)
    if isinstance(lengths[0], list):
        cuts = zip(*([slice(*ends) for ends in pairwise(starts)] for starts in (q_starts, k_starts)), strict=True)
        parts = [
            reference(q[0, :, m], k[0, :, n], v[0, :, n], do[0, :, m], r, **options) for r, (m, n) in enumerate(cuts)
        ]
        want = join(parts, lambda arrays: np.concatenate(arrays, 1)[None])
        options |= {"q_starts": q_starts, "k_starts": k_starts}
    else:
        want = join([reference(q[b], k[b], v[b], do[b], b, **options) for b in range(batch)], np.stack)
    scored, tolerance = options.pop("scored", False), 2 * TOLERANCE[dtype]
    given = typed(dtype, q=q, k=k, v=v) | options

    lse = {"lse": np.zeros(want["lse"].shape, np.float32)}
    expect = {name: want[name] for name in ("o", "lse")}
    yield Case("attention", label, given | lse, expect, tolerance, source=offer("attention", scored))
    if not gradients:
        return
    given |= typed(dtype, o=want["o"].astype(np.float32), do=do) | {"lse": want["lse"].astype(np.float32)}
    expect = {name: want[name] for name in ("dq", "dk", "dv")}
    if "bias" in options and options["bias"].dtype != bool:
        given["dbias"], expect["dbias"] = np.zeros_like(options["bias"]), want["dbias"]
    yield Case("attention_backward", label, given, expect, 2 * tolerance, source=offer("attention_backward", scored))


def decode(label, heads, groups, queries, lengths, dim, page=0, dtype="bf16", **options):
    """Keys past a sequence's length hold NaN, and so do the pages that no sequence lists."""
    batch, capacity = len(lengths), -(-max(lengths) // page) * page if page else max(lengths)
    q = randn(batch, heads, queries, dim, dtype=dtype)
    k, v = (randn(batch, groups, capacity, dim, dtype=dtype) for _ in "kv")
    parts = [reference(q[b], k[b, :, :n], v[b, :, :n], q[b], b, **options) for b, n in enumerate(lengths)]
    want = {name: np.stack([part[name] for part in parts]) for name in ("o", "lse")}
    if min(lengths) < capacity:
        options["k_lengths"] = np.array(lengths, np.int32)
        for b, n in enumerate(lengths):
            k[b, :, n:] = v[b, :, n:] = np.nan
    if page:
        count = batch * capacity // page
        pages = rng.permutation(count + 2)[:count].reshape(batch, -1).astype(np.int32)
        pools = np.full((2, count + 2, groups, page, dim), np.nan, np.float32)
        pools[:, pages] = np.stack([k, v]).reshape(2, batch, groups, -1, page, dim).swapaxes(2, 3)
        k, v = pools
        options |= {"pages": pages, "page": page}
    source = offer("attention_decode", options.pop("scored", False))
    given = typed(dtype, q=q, k=k, v=v) | options | {"lse": np.zeros(want["lse"].shape, np.float32)}
    return Case("attention_decode", label, given, want, 2 * TOLERANCE[dtype], source=source)


def fp8(label, lengths, dim, **options):
    q, k, v = (
        randn(1, heads, n, dim, dtype="f8e4m3") for heads, n in zip((2, 1, 1), (*lengths, lengths[1]), strict=True)
    )
    scales = {"q_scale": np.float32([[0.5, 0.75]]), "k_scale": np.float32([[1.5]]), "v_scale": np.float32([[3]])}
    real = [x[0] * factors[0, :, None, None] for x, factors in zip((q, k, v), scales.values(), strict=True)]
    want = reference(*real, q[0], 0, **options)
    given = typed("f8e4m3", q=q, k=k, v=v) | scales | options | {"lse": np.zeros(q.shape[:3], np.float32)}
    expect = {name: want[name][None] for name in ("o", "lse")}
    return Case("attention_fp8", label, given, expect, 0.15, source=offer("attention_fp8"))


def make_bias(*shape):
    """Row 3 is hidden by -inf, and the first keys of row 5 by a huge finite number."""
    bias = randn(*shape)
    bias[..., 3, :], bias[..., 5, :130] = -np.inf, rounded(-1.2345e20, "f32")
    return bias


def cases():
    slopes = np.array([0.25, 0.01], np.float32)
    both = forward_and_backward
    yield from both("plain", 2, 1, (200, 300), (128, 128), batch=2)
    _, shared = both("", 4, 2, ([150, 40], [150, 90]), (64, 64), causal=True)
    for split in (False, True):
        yield replace(shared, label=f"split-{split}", given=shared.given | {"split": split})
    yield from both("causal", 1, 1, (333, 333), (128, 128), causal=True)
    yield from both("f16-d64", 2, 2, (259, 130), (64, 64), "f16", causal=True, scale=0.2)
    yield from both("d32", 1, 1, (70, 150), (32, 32))
    yield from both("d256", 1, 1, (130, 170), (256, 256), causal=True, at_end=True)
    _, wide = both("", 2, 1, ([150, 40], [170, 90]), (256, 256), causal=True)
    for keys in (80, 64):
        yield replace(wide, label=f"d256-{keys}-keys", given=wide.given | {"BM": 64, "BN": keys})
    yield from both("d160", 1, 1, (70, 90), (160, 136))
    yield from both("d192-128", 1, 1, (130, 140), (192, 128))
    yield from both("no-keys", 1, 1, (5, 0), (64, 64))
    yield from both("at-end-hides-rows", 1, 1, (300, 100), (96, 96), causal=True, at_end=True)
    yield from both("window", 1, 1, (400, 400), (64, 64), causal=True, window=100)
    yield from both("window-both-ways", 1, 1, (400, 270), (64, 64), window=70)
    yield from both("cap-slopes", 2, 1, (150, 200), (64, 64), cap=1.5, slopes=slopes)
    yield from both("bias", 1, 1, (70, 200), (64, 64), bias=make_bias(1, 1, 70, 200))
    yield from both("mask", 1, 1, (70, 131), (64, 64), bias=randn(1, 1, 70, 131) > 2)
    yield from both("score", 2, 1, (70, 140), (64, 64), batch=2, scored=True)
    yield from both("packed", 2, 1, ([130, 0, 7, 60], [200, 9, 0, 31]), (64, 64), causal=True, at_end=True)

    yield fp8("plain", (130, 301), 128)
    yield fp8("d256", (70, 130), 256)
    yield fp8("fast-window", (300, 333), 64, causal=True, at_end=True, window=150, fast=True)

    yield decode("split", 8, 2, 1, [1500], 128)
    yield decode("unsplit", 3, 1, 7, [100, 100], 64, dtype="f16", causal=True, at_end=True)
    yield decode("lengths", 4, 1, 2, [1100, 0, 1], 128, causal=True, at_end=True, window=900)
    yield decode("options", 2, 1, 6, [200], 64, cap=2, slopes=slopes, bias=make_bias(1, 2, 6, 200))
    yield decode("score", 2, 1, 3, [140, 30], 64, at_end=True, scored=True)
    yield decode("page-16", 4, 2, 1, [300, 17], 128, page=16)
    yield decode("page-256", 2, 1, 1, [700, 256], 256, page=256, at_end=True, window=500)
