"""Positions past a length do not exist, at every length, whatever came between. Memory holds NaN there."""

import numpy as np
from kit import Case, rng, stored

SPOIL = {"exp2": lambda t: np.exp2(t - 1), "minus": lambda t: t - 2, "reciprocal": lambda t: 1 / t, "not": lambda t: t}


def draw(*shape):
    """Mostly ones, so that products stay exact."""
    return rng.choice([1.0, -1.0, 4.0], shape, p=[0.94, 0.03, 0.03])


def lines(capacity, how):
    x = draw(capacity + 1, capacity)
    totals, running = np.zeros((capacity + 1, 9)), np.full((capacity + 1, 6, capacity), 7.0)
    given = {"running": stored("f32", running), "how": how}
    for length, row in enumerate(x):
        row[length:] = np.nan
        t = SPOIL[how](row[:length])
        winner = abs(t).argmin() if length else 0
        smallest = abs(t).min(initial=np.inf) + 3
        same = (t == t[:1]).all()
        totals[length] = t.sum(), t.prod(), -smallest, smallest, winner, winner, not same, same, t[-1:].sum()
        running[length, 5] = 9
        running[length, :, :length] = t, t.cumsum(), t[::-1].cumsum()[::-1], t[::-1].cumprod()[::-1], np.sort(t), t

    def near(want):
        return lambda got: np.allclose(got, want, rtol=1e-4, atol=1e-4)

    expect = {"totals": near(totals), "running": near(running)}
    return Case("lines", f"{capacity}-{how}", given | {"x": stored("f32", x)}, expect)


def products(dtype, side, depth, left, right):
    a, b = draw(depth + 1, side, depth), draw(depth + 1, depth, side)
    want = np.array([SPOIL[left](a[k, :, :k]) @ SPOIL[right](b[k, :k]) for k in range(depth + 1)])
    for k in range(depth + 1):
        a[k, :, k:] = b[k, k:] = np.nan
    given = {"a": stored(dtype, a), "b": stored(dtype, b), "left": left, "right": right}
    return Case("products", f"{dtype}-{side}x{depth}-{left}-{right}", given, {"c": want}, 1e-5)


def corners(dtype, side):
    x = draw(side + 1, side, side)
    y, sums = np.full_like(x, 7), np.full((side + 1, 2, side), 7.0)
    given = {"y": stored(dtype, y), "sums": stored("f32", sums)}
    for rows in range(side + 1):
        columns = side - rows // 2
        x[rows, rows:] = x[rows, :, columns:] = np.nan
        y[rows, :rows, :columns] = t = x[rows, :rows, :columns] - 2
        sums[rows, 0, :columns], sums[rows, 1, :rows] = t.sum(0), t.sum(1)
    return Case("corners", f"{dtype}-{side}", given | {"x": stored(dtype, x)}, {"y": y, "sums": sums})


def cases():
    for capacity, how in ((5, "minus"), (48, "exp2"), (128, "reciprocal"), (130, "minus")):
        yield lines(capacity, how)
    for left, right in (("not", "not"), ("minus", "not"), ("not", "reciprocal"), ("exp2", "minus")):
        yield products("bf16", 64, 64, left, right)
    yield products("f8e4m3", 64, 64, "not", "not")
    yield products("f16", 24, 20, "reciprocal", "exp2")
    yield products("f32", 8, 12, "minus", "reciprocal")
    yield from (corners("f16", 64), corners("f32", 13))
