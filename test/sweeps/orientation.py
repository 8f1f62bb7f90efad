"""Products that the search transposes, with each kind of op that must turn with them."""

from itertools import product

import numpy as np
from kit import Case, ints, typed


def attend(scores, sums, has_bias):
    queries, keys = 300, 170
    q, k, v, bias = ints(-1, 2, queries, 64), ints(-1, 2, keys, 64), ints(-2, 3, keys, 64), ints(-2, 3, queries, keys)
    s = np.where(np.arange(queries)[:, None] >= np.arange(keys), q @ k.T, -2) + has_bias * bias
    o, totals = np.zeros((queries, 64)), np.zeros(queries)
    for first in range(0, queries, 128):
        m, stop = slice(first, first + 128), min(first + 128, keys)
        for start in range(0, stop, 64):
            n = slice(start, min(start + 64, stop))
            top = s[m, n].max(axis=1, keepdims=True)
            p = np.clip(s[m, n] - top, -3, 0)
            o[m] = o[m] * np.where(top > 5, -1, 1) + p @ v[n]
            totals[m] += p.sum(axis=1)
    given = typed("f16", q=q, k=k, v=v) | (typed("f16", bias=bias) if has_bias else {})
    name = f"{scores}-{sums}" + "-bias" * has_bias
    return Case("attend", name, given | {"SCORES": scores, "SUMS": sums}, {"o": o, "totals": totals})


def skinny(height):
    a, b, bias, c = ints(-2, 3, 50, 200), ints(-2, 3, 200, 136), ints(-9, 9, 136), ints(-9, 9, 50, 136)
    acc = c + a @ b - a[:, 64:128] @ b[64:128]
    running = np.concatenate([acc[:, :128].cumsum(axis=1), acc[:, 128:].cumsum(axis=1)], axis=1)
    want = {"c": acc + bias + acc[np.arange(50) // height * height], "running": running}
    return Case("skinny", str(height), typed("bf16", a=a, b=b) | typed("f32", bias=bias, c=c) | {"BM": height}, want)


def widened():
    a, w = ints(-2, 3, 70, 208), ints(-100, 100, 150, 208)
    return Case("widened", "i8", typed("bf16", a=a) | typed("i8", w=w), {"c": a @ w.T})


def cases():
    yield from (
        attend(scores, sums, False) for scores, sums in product(("rows", "columns", "turned"), ("rows", "columns"))
    )
    yield attend("columns", "columns", True)
    yield from (skinny(height) for height in (8, 24, 32))
    yield widened()
