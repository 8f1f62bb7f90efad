"""Loops whose dots overlap each other and the arithmetic between them, and items that are dealt out in pairs."""

import numpy as np
from kit import Case, ints, rng, typed


def chain(rows, width, stages, dtype, early=False):
    length = 5 * width
    bounds = [(0, width * trips) for trips in range(6)] + [(width, 0), (3, 10), (width, length - 9), (0, 2 * width + 1)]
    bounds = rng.permutation(bounds).astype(np.int32)
    q, k, v = (ints(-1, 2, len(bounds), size, 64).astype(float) for size in (rows, length, length))
    o, totals = np.ones((len(bounds), rows, 64)), np.zeros((len(bounds), rows))
    for i, (start, stop) in enumerate(bounds):
        for first in range(start, stop, width):
            n = np.arange(first, min(first + width, stop))
            s = np.where(np.arange(rows)[:, None] + 2 * width >= n, q[i] @ k[i, n].T + 1, 0)
            totals[i] += s.sum(axis=1) + early * s.max(axis=1)
            o[i] = s @ v[i, n] - o[i]
        k[i, stop:] = v[i, stop:] = np.nan
    given = typed(dtype, q=q, k=k, v=v) | {"bounds": bounds, "BN": width, "STAGES": stages, "EARLY": early}
    return Case("chain", f"{rows}x{width}-{stages}", given, {"o": o, "totals": totals}, options=("--processors", "2"))


def web(width, stages, dtype):
    queries, keys = 300, 200
    q, k, sums = ints(-1, 2, queries, 64), ints(-1, 2, keys, 64), ints(-5, 5, queries, 64)
    shifted = np.concatenate([q[1:], np.zeros((1, 64))])
    p = np.clip(k @ q.T, -1, 1) * (np.arange(queries) >= np.arange(keys)[:, None] // width * width)
    ds = p * np.clip(k @ shifted.T, -1, 1)
    given = typed("bf16", q=q, k=k) | typed(dtype, sums=sums) | {"BN": width, "STAGES": stages}
    return Case("web", f"{width}-{stages}-{dtype}", given, {"sums": sums + ds.T @ k, "dk": ds @ q, "dv": p @ shifted})


def triangle(shape, processors):
    given = typed("bf16", a=np.ones((64, 64 * shape[1]))) | typed("f32", visits=np.zeros(shape))
    want = np.broadcast_to(64.0 * np.arange(1, shape[1] + 1)[:, None], shape)
    name = "x".join(map(str, shape)) + f"-{processors}"
    return Case("triangle", name, given, {"visits": want}, options=("--processors", str(processors)))


def cases():
    yield from (
        chain(64, 64, 1, "f16"),
        chain(128, 80, 1, "bf16"),
        chain(128, 128, 2, "bf16"),
        chain(192, 64, 3, "f16"),
    )
    yield chain(128, 64, 2, "f16", early=True)
    yield from (web(128, 1, "f32"), web(128, 2, "f16"), web(64, 2, "f32"))
    for shape, processors in (((1, 1, 1), 2), ((2, 4, 1), 3), ((3, 5, 2), 4), ((1, 7, 3), 6), ((3, 3, 1), 5)):
        yield triangle(shape, processors)
