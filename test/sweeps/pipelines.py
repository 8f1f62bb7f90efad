"""Loops from no trips to more than fill the pipeline twice, at every depth."""

import numpy as np
from kit import Case, ints, randn, rng, typed

# Few SMs, so that each runs empty items between full ones.
OPTIONS = ("--processors", "2")


def run_time(stages, persistent):
    most = 2 * stages + 1
    bounds = [(0, 64 * trips) for trips in range(most + 1)] + [(64, 0), (128, 128), (64, 64 * most - 9), (3, 70)]
    bounds = rng.permutation(bounds * 2).astype(np.int32)
    a, b = ints(-2, 3, len(bounds), 64, 64 * most), ints(-2, 3, 64 * most, 64)
    want = np.array([a[i, :, start:stop] @ b[start:stop] for i, (start, stop) in enumerate(bounds)])
    given = typed("bf16", a=a, b=b) | {"bounds": bounds, "STAGES": stages, "PERSISTENT": persistent}
    return Case("run_time", f"{stages}-{persistent}", given, {"c": want}, options=OPTIONS)


def uniform(kernel, stages):
    depth = 64 * (2 * stages + 1)
    a, b = ints(-2, 3, 5, 64, depth), ints(-2, 3, depth, 64)
    want = np.array([a[..., :k] @ b[:k] for k in range(0, depth + 1, 64)])
    return Case(kernel, str(stages), typed("f16", a=a, b=b) | {"STAGES": stages}, {"c": want}, options=OPTIONS)


def phases(stages):
    bounds = np.array([(0, 0), (64, 64), (0, 200), (192, 448), (130, 131), (448, 0), (64, 320)], np.int32)
    q, k, v = ints(-2, 3, len(bounds), 128, 64), ints(-2, 3, 448, 64), ints(-2, 3, 448, 64)
    want = [
        q[i] @ (k[:mid].T @ v[:mid] + v[mid:stop].T @ k[mid:stop])
        + sum(q[i] @ (k, v)[step % 2][step : step + 64] for step in range(i % 4))
        for i, (mid, stop) in enumerate(bounds)
    ]
    given = typed("f16", q=q, k=k, v=v) | {"bounds": bounds, "STAGES": stages}
    return Case("phases", str(stages), given, {"c": np.array(want)}, options=OPTIONS)


def gathered(rows, depth):
    a, b = ints(-2, 3, 150, depth), ints(-2, 3, depth, 136)
    ids = rng.integers(-9, 160, 140).astype(np.int32)

    def pick(table, at):
        return (table[at % len(table)].T * ((at >= 0) & (at < len(table)))).T

    values = pick(a, pick(ids, ids))[:, 8:72]
    expect = {"c": pick(a, ids) @ b, "d": a[:140, :64] @ pick(a, ids + 1)[:, :64].T @ values}
    given = typed("f16", a=a, b=b) | {"ids": ids, "BM": rows}
    return Case("gathered", f"{rows}x{depth}", given, expect, options=OPTIONS)


def cases():
    yield from map(phases, (1, 2, 3))
    yield from (gathered(128, 200), gathered(64, 74), gathered(16, 73))
    for stages in (1, 2, 3, 4, 6):
        yield from (run_time(stages, True), uniform("from_host", stages))
    for stages in (1, 2, 3, 4):
        yield uniform("constant", stages)
    yield run_time(3, False)

    a, b = randn(3, 64, 712, dtype="bf16"), randn(712, 64, dtype="bf16")
    expect = {"c": lambda c: (c == c[0]).all() and np.allclose(c[0], a @ b, atol=1e-2)}
    yield Case("depths", "", typed("bf16", a=a, b=b), expect)
