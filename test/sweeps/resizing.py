"""Products whose tiles take another shape, where that changes no result."""

from itertools import product

import numpy as np
from kit import Case, ints, typed

WAYS = ("plain", "short", "computed", "shifted", "counted", "index", "start", "place", "peak", "atomic")


def resized(how, tiles):
    m, n, k = 70, 104, 88
    a, b, c = ints(-2, 3, m, k), ints(-2, 3, k, n), ints(-9, 9, m, n)
    rows, columns = np.arange(m)[:, None], np.arange(n)
    sums = {"short": a[:, :-3] @ b[:-3], "computed": (a + 1) @ b, "shifted": a[:, :-1] @ b[1:]}.get(how, a @ b)
    peaks = np.maximum.reduceat(sums, columns[::48], 1)[:, columns // 48]
    added = {"counted": 6, "index": rows - 2 * columns, "start": rows // 32 * 32, "place": columns % 48, "peak": -peaks}
    given = typed("bf16", a=a, b=b) | typed("f32", c=c, totals=np.zeros(m)) | {"how": how}
    want = {"c": c + sums + added.get(how, 0), "totals": np.full(m, 3 * (how == "atomic"))}
    return Case("product", f"{how}-{tiles}", given, want, options=("--schedule", f"tiles={tiles}"))


def padded():
    a, want = ints(-2, 3, 70, 24), np.zeros((130, 130))
    want[:96, :96] = 1
    want[:70, :70] += a @ a.T
    given = typed("bf16", a=a) | typed("f32", c=0 * want)
    return Case("padded", "", given, {"c": want}, options=("--schedule", "tiles=64x128x64"))


def channels_last(schedule, channels):
    a, b = ints(-1, 2, 70, 24, channels), ints(-1, 2, 21, 24, channels)
    want = {"y": np.einsum("ikc,jkc->ijc", a, b)}
    return Case(
        "channels_last", f"{channels}-{schedule}", typed("bf16", a=a, b=b), want, options=("--schedule", schedule)
    )


def cases():
    yield from (resized(*each) for each in product(WAYS, ("64x128x64", "16x16x32")))
    yield padded()
    for schedule in ("tiles=1x64x32x32", "tiles=1x64x64x64,repack=1", "tiles=2x32x16x16,repack=1"):
        yield from (channels_last(schedule, channels) for channels in (3, 8))
