"""Loops whose dots overlap each other and the arithmetic between them, and items of unlike lengths."""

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


def triangle(shape, processors, steal):
    given = typed("bf16", a=np.ones((64, 64 * shape[1]))) | typed("f32", visits=np.zeros(shape))
    want = np.broadcast_to(64.0 * np.arange(1, shape[1] + 1)[:, None], shape)
    name = "x".join(map(str, shape)) + f"-{processors}-{steal}"
    options = "--processors", str(processors), "--schedule", f"steal={steal}"
    return Case("triangle", name, given, {"visits": want}, options=options)


def nest(counts, processors):
    """Each item adds its count of steps to its own place, once."""
    visits = np.zeros((len(counts), 3, 6))
    given = typed("bf16", a=np.ones((64, 64 * 6))) | typed("f32", visits=visits) | {"counts": np.int32(counts)}
    want = visits + 64.0 * np.arange(1, 7) * (np.arange(6) < np.array(counts)[:, None, None])
    name = "_".join(map(str, counts)) + f"-{processors}"
    return Case("nest", name, given, {"visits": want}, options=("--processors", str(processors)))


def experts(ends, columns, cluster):
    """The CTAs of a cluster share the rows of a nest's item, and its spare ones add nothing."""
    a, w, y = ints(-1, 2, 200, 128), ints(-1, 2, len(ends), 128, columns), ints(-5, 5, 200, columns)
    want = y.copy()
    for e, (first, stop) in enumerate(zip([0, *ends], ends, strict=False)):
        want[first:stop] += a[first:stop] @ w[e]
    given = typed("f16", a=a, w=w) | typed("f32", y=y) | {"ends": np.int32(ends)}
    options = "--processors", "8", "--schedule", f"cluster={cluster}"
    return Case("experts", f"{len(ends)}-{columns}-{cluster}", given, {"y": want}, options=options)


def pattern(steps):
    """Runs of every length, and longer than a warp has lanes, of iterations that need no mask."""
    a = ints(-1, 2, 64, 64 * steps)
    n = np.arange(64 * steps)
    kept = np.arange(64)[:, None] + (n // 64 % 37 % 35 != 3) * (n // 64 * 64 + 64) >= n
    s = np.where(kept, a[:, :64] @ a, 0)
    return Case("pattern", str(steps), typed("f16", a=a), {"o": s @ a.T})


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
        yield from (triangle(shape, processors, steal) for steal in (0, 1))
    yield triangle((5, 6, 3), 2, 1)
    for counts, processors in (([0], 2), ([6], 1), ([0, 0, 3, -2, 0, 6, 1, 0], 2), ([1, 2, 5], 132)):
        yield nest(counts, processors)
    yield from map(pattern, (1, 29, 30, 31, 80))
    yield from (experts([0, 70, 70, 200], 192, 2), experts([130], 64, 2), experts([1, 199], 320, 4))
