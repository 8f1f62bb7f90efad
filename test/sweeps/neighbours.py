"""Loads a constant distance apart, which share their vectors, at each alignment and at both ends of a tensor."""

from itertools import product

import numpy as np
from kit import Case, ints, stored


def shifted(x, axis, distance):
    padded = np.pad(x, [(4, 4) if each == axis else (0, 0) for each in range(x.ndim)])
    return np.take(padded, np.arange(x.shape[axis]) + 4 + distance, axis)


def filter_rows(dtype, length, count, first, step, other):
    x, taps, outputs = ints(-9, 9, 2, length), ints(-3, 4, count), 300
    padded = np.pad(x, [(0, 0), (20, 700)], constant_values=other)
    y = sum(tap * padded[:, 20 + first + k :: step][:, :outputs] for k, tap in enumerate(taps))
    given = {"x": stored(dtype, x), "taps": stored("f32", taps), "M": outputs, "first": first, "step": step}
    return Case("filter_rows", f"{dtype}-{length}-{count}-{first}-{step}-{other}", given | {"other": other}, {"y": y})


def cross(dtype, width, tile):
    x = ints(-9, 9, 19, width)
    y = x + sum(
        r * shifted(x, 0, -r) - shifted(x, 0, r) + 3 * shifted(x, 1, -r) - 2 * r * shifted(x, 1, r) for r in (1, 2)
    )
    return Case(
        "cross", f"{dtype}-{width}-{tile[0]}x{tile[1]}", {"x": stored(dtype, x), "BH": tile[0], "BW": tile[1]}, {"y": y}
    )


def rewritten():
    x = ints(-9, 9, 3, 200)
    sums = x + shifted(x, 1, 1)
    return Case(
        "rewritten", "", {"x": stored("f32", x)}, {"x": sums, "y": shifted(sums, 1, 2) - shifted(sums, 1, 3) + sums}
    )


def cases():
    for dtype, length, (count, first, step) in product(("f32", "bf16", "i8"), (304, 301), ((9, -4, 1), (3, 1, 2))):
        yield filter_rows(dtype, length, count, first, step, other=7 * (length % 2 + step - 1))
    yield filter_rows("f32", 3, 32, -17, 1, other=1)
    yield from (cross(*each) for each in product(("f32", "f16"), (72, 70), ((8, 64), (16, 24))))
    yield rewritten()
