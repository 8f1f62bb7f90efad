"""The library's linear attentions and their gradients, against their quadratic forms in NumPy."""

import numpy as np
from kit import TOLERANCE, Case, randn, rounded, softmax, typed, wide


def case(module, kernel, label, given, expect, dtype="bf16", slack=2):
    return Case(kernel, label, given, expect, slack * TOLERANCE[dtype], source=f"from std.{module} import {kernel}")


def based(length, features, dim, dtype="bf16"):
    q, k, v, do = (randn(1, 2, length, d, dtype=dtype) for d in (features, features, dim, dim))
    s = wide(q) @ k.mT / features**0.5
    weights, ds = np.tril(1 + s + s * s / 2), np.tril(wide(do) @ v.mT * (1 + s)) / features**0.5
    label, given = f"{dtype}-d{features}-{dim}", typed(dtype, q=q, k=k, v=v)
    yield case("based", "based_attention", label, given, {"o": weights @ v}, dtype)
    gradients = {"dq": ds @ k, "dk": ds.mT @ q, "dv": weights.mT @ do}
    yield case("based", "based_attention_backward", label, given | typed(dtype, do=do), gradients, dtype)


def mamba2(label, heads, length, dim, log_decay):
    q, k = (randn(1, 1, length, dim, dtype="bf16") for _ in "qk")
    v, do = (randn(1, heads, length, 64, dtype="bf16") for _ in "vo")
    given = typed("bf16", q=q, k=k, v=v) | ({} if log_decay is None else {"log_decay": log_decay})
    c = np.zeros((1, heads, length, 1)) if log_decay is None else wide(log_decay).clip(-999).cumsum(2)[..., None]
    decay, state = np.tril(np.exp(c - c.mT)), randn(1, heads, dim, 64)
    weights, ds = wide(q) @ k.mT * decay, wide(do) @ v.mT * decay
    expect = {
        "o": weights @ v + np.exp(c) * (q @ state),
        "state": np.exp(c[:, :, -1:]) * state + (k * np.exp(c[:, :, -1:] - c)).mT @ v,
    }
    yield case("linear_attention", "linear_attention", label, given | {"state": state}, expect)

    expect = {"dq": (ds @ k).sum(1)[None], "dk": (ds.mT @ q).sum(1)[None], "dv": weights.mT @ do}
    if log_decay is not None:
        pairs = weights * (wide(do) @ v.mT)
        expect["dlog_decay"] = (pairs.sum(3) - pairs.sum(2))[..., ::-1].cumsum(2)[..., ::-1]
        given["dlog_decay"] = np.zeros_like(log_decay)
    yield case("linear_attention", "linear_attention_backward", label, given | typed("bf16", do=do), expect)


def hedgehog(length, dim, features):
    q, k, v, do = (randn(2, 1, length, dim, dtype="bf16") for _ in "qkvo")
    q_map, k_map = (rounded(randn(1, dim, features) / dim**0.5, "bf16").astype(np.float32) for _ in "qk")
    fq, fk = (np.concatenate([softmax(y), softmax(-y)], -1) for y in (wide(q) @ q_map, wide(k) @ k_map))
    weights = np.tril(fq @ fk.mT)
    totals = weights.sum(-1, keepdims=True) + 1e-6
    o = weights @ v / totals
    given = typed("bf16", q=q, k=k, v=v, q_map=q_map, k_map=k_map) | {"totals": np.zeros(q.shape[:3], np.float32)}
    yield case("hedgehog", "hedgehog_attention", f"d{dim}", given, {"o": o, "totals": totals[..., 0]})

    def project(x, projection, f, df):
        halves = zip(np.split(f, 2, -1), np.split(df, 2, -1), strict=True)
        up, down = (p * (dp - (p * dp).sum(-1, keepdims=True)) for p, dp in halves)
        return (up - down) @ projection.mT, (x.mT @ (up - down)).sum(0)

    dweights = np.tril(wide(do) @ v.mT - (do * o).sum(-1, keepdims=True)) / totals
    expect = {"dv": (weights / totals).mT @ do}
    expect["dq"], expect["dq_map"] = project(q, q_map, fq, dweights @ fk)
    expect["dk"], expect["dk_map"] = project(k, k_map, fk, dweights.mT @ fq)
    given = given | typed("bf16", o=o.astype(np.float32), do=do) | {"totals": totals[..., 0].astype(np.float32)}
    yield case("hedgehog", "hedgehog_attention_backward", f"d{dim}", given, expect, slack=8)


def cases():
    yield from based(300, 16, 64)
    yield from based(140, 8, 96, "f16")
    log_decay = -abs(randn(1, 2, 300)) / 50
    log_decay[0, 1, [70, 71]] = -np.inf
    yield from mamba2("decay", 2, 300, 128, log_decay)
    yield from mamba2("no-decay", 1, 200, 64, None)
    yield from hedgehog(270, 128, 64)
