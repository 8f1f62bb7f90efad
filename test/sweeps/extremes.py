"""A NaN, then a tie, at each position of a reduction, along either axis."""

import numpy as np
from kit import Case, ints, rng, stored


def make_rows(count, floats):
    def plant(value):
        rows = ints(-9, 10, count, count).astype(np.float64)
        first = np.arange(count)
        rows[first, first] = rows[first, rng.integers(first, count)] = value
        return rows

    planted = [plant(value) for value in (10, -10, *[np.nan] * floats)]
    uniform = [np.full((1, count), value) for value in (0, *[np.nan, -np.inf, np.inf] * floats)]
    return np.concatenate(planted + uniform)


def sweep(kernel, dtype, rows, count, **others):
    x = make_rows(count, dtype[0] != "i")
    given = {"x": stored(dtype, x), "columns": stored(dtype, x.T.copy()), "BR": rows, **others}
    expect = {"values": np.array([[x.max(1), x.min(1)]] * 2), "places": np.array([[x.argmax(1), x.argmin(1)]] * 2)}
    return Case(kernel, f"{dtype}-{rows}x{count}", given, expect)


def cases():
    shapes = {"f32": [(1, 520), (4, 300), (32, 33), (128, 8)], "f16": [(8, 256), (3, 7)], "bf16": [(16, 80)]}
    shapes |= {"f64": [(2, 130)], "i8": [(8, 256)], "i32": [(1, 200)], "i64": [(5, 40)]}
    for dtype, tiles in shapes.items():
        yield from (sweep("loaded", dtype, *tile) for tile in tiles)
    for tile in ((64, 64), (128, 176), (16, 24)):
        yield sweep("accumulated", "f32", *tile, nothing=np.zeros((256, 256), np.float16))
