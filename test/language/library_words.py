"""The functions of std.math, std.shapes and std.sorting."""

from itertools import product

import numpy as np
from kit import INTEGERS, Case, ints, rng, stored


def is_near(want, bound):
    def check(got):
        with np.errstate(invalid="ignore"):
            is_close = np.abs(got - want) <= bound * np.abs(want)
        return np.all(
            np.where(np.isnan(want), np.isnan(got), ((got == want) | is_close) & (np.signbit(got) == np.signbit(want)))
        )

    return check


def floats(dtype, held):
    limits = np.finfo(held)
    edges = [0.0, -0.0, 1.0, -1.0, 0.5, np.inf, -np.inf, np.nan, limits.max, -limits.tiny, limits.smallest_subnormal]
    x, w = (
        np.concatenate([grid.ravel(), rng.standard_normal(900) * 2.0 ** ints(-12, 5, 900)]).astype(held)
        for grid in np.meshgrid(edges, edges)
    )
    with np.errstate(over="ignore"):
        grown = np.expm1(x.astype(np.longdouble)).astype(held)
    angles = np.arctan2(x.astype(np.longdouble), w.astype(np.longdouble)).astype(held)
    want = {"signs": np.sign(x), "whole": is_near(np.trunc(x), 0), "endless": np.isinf(x)}
    bound = 4 * limits.eps
    return Case(
        "floats", dtype, {"x": x, "w": w}, want | {"grown": is_near(grown, bound), "angles": is_near(angles, bound)}
    )


def integers(dtype):
    held = INTEGERS[dtype]
    limits = np.iinfo(held)
    x = np.concatenate([np.array([0, 1, limits.min, limits.max], held), ints(limits.min, limits.max, 99, dtype=held)])
    bits = [bin(int(each) % 2**limits.bits).count("1") for each in x]
    return Case("integers", dtype, {"x": x}, {"signs": np.sign(x), "bits": np.array(bits)})


def levels():
    x = rng.standard_normal((6, 50)).astype(np.float32) + np.array([0, 1e4, -3e38, -np.inf, 0, 0], np.float32)[:, None]
    x[4, 7], x[5, :49] = np.inf, -np.inf
    want = np.logaddexp.reduce(x.astype(np.float64), axis=1)
    return Case("levels", "", {"x": x}, {"rows": is_near(want, 1e-6), "kept": is_near(want[:, None], 1e-6)})


def shapes(shift):
    x = ints(-99, 99, 7, 12)
    want = {
        "repeated": x.repeat(3, 1),
        "rolled": np.roll(x, shift + 2, 1),
        "lower": np.tril(x),
        "upper": np.triu(x, shift),
    }
    return Case("shapes", str(shift), {"x": x, "shift": shift}, want | {"unit": np.eye(7, k=1)})


def orders(dtype, width, largest):
    x = ints(0 if dtype == "u8" else -128, 128, 3, width)
    x[0, :2] = (0, 127) if dtype == "u8" else (-128, 127)
    keys = -x if largest else x
    order = np.argsort(keys, axis=1, kind="stable")
    places = np.pad(order, [(0, 0), (0, 5)], constant_values=-1)[:, :5]
    best = np.take_along_axis(x, order[:, :5], 1)
    down = np.take_along_axis(x, np.argsort(keys, axis=0, kind="stable")[:2], 0)
    want = {"order": order, "places": places, "best": lambda got: np.array_equal(got[:, :width], best), "down": down}
    return Case("orders", f"{dtype}-{width}-{largest}", {"x": stored(dtype, x), "K": 5, "largest": largest}, want)


def counts(dtype, bins):
    x = ints(-3, 100, 3, 700)
    want = np.array([np.bincount(row[(row >= 0) & (row < bins)], minlength=bins) for row in x])
    return Case("counts", f"{dtype}-{bins}", {"x": stored(dtype, x), "BINS": bins}, {"y": want})


def cases():
    yield from (floats(*types) for types in (("f16", np.float16), ("f32", np.float32), ("f64", np.float64)))
    yield from map(integers, INTEGERS)
    yield levels()
    yield from map(shapes, (0, 5, -14))
    yield from (orders(*each) for each in product(("f32", "i8", "u8"), (3, 100), (True, False)))
    yield from (counts(*each) for each in (("i8", 7), ("i64", 256)))
