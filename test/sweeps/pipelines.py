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


def cases():
    for stages in (1, 2, 3, 4, 6):
        yield from (run_time(stages, True), uniform("from_host", stages))
    for stages in (1, 2, 3, 4):
        yield uniform("constant", stages)
    yield run_time(3, False)

    a, b = randn(3, 64, 712, dtype="bf16"), randn(712, 64, dtype="bf16")
    expect = {"c": lambda c: (c == c[0]).all() and np.allclose(c[0], a @ b, atol=1e-2)}
    yield Case("depths", "", typed("bf16", a=a, b=b), expect)
