"""Atomics that many items aim at a few places, and that are combined first. One SM takes several items as one."""

from itertools import product

import numpy as np
from kit import Case, ints, stored

ONE_SM = {"options": ("--processors", "1"), "devices": ("cpu", "sim")}


def on_every_device(kernel, label, given, want):
    yield Case(kernel, label, given, want, **ONE_SM)
    yield Case(kernel, f"{label}-whole", given, want, devices=("cuda",))


def totals(dtype, how, rows):
    x, columns = ints(0 if dtype == "u32" else -9, 9, 2, rows, 40), ints(0, 9, 2, 40)
    whole = np.array([5, 3, 1])
    counted = x[:, np.arange(rows) % 4 < 2] if how == "branch" else x
    want = [
        5 + counted.sum() * (how != "max"),
        x.max(initial=3) if how == "max" else 3,
        x.min(initial=1) if how == "mixed" else 1,
    ]
    given = {name: stored(dtype, each) for name, each in {"x": x, "whole": whole, "columns": columns}.items()}
    expect = {"whole": np.array(want), "columns": columns + x.sum(1), "copy": x}
    return on_every_device("totals", f"{dtype}-{how}-{rows}", given | {"how": how}, expect)


def overall(dtype):
    x = ints(-99, 99, 23, 50)
    given = {"x": stored(dtype, x), "whole": stored(dtype, 7), "top": stored(dtype, [-200])}
    return on_every_device("overall", dtype, given, {"whole": np.array(7 + x.sum()), "top": np.array([x.max()])})


def tally(dtype, places, masked):
    bins, x, counts = ints(-2, places + 2, 2, 700), ints(-3, 4, 2, 700), ints(0, 9, 2, places)
    given = {"bins": bins, "x": stored(dtype, x), "counts": stored(dtype, counts), "masked": masked}
    want = counts.copy()
    for row, index in zip(*np.nonzero((bins >= 0) & (bins < places) & ((x != 2) | (not masked))), strict=True):
        want[row, bins[row, index]] += x[row, index]
    return on_every_device("tally", f"{dtype}-{places}-{masked}", given, {"counts": want})


def tally_ten():
    bins = ints(-1, 12, 1000)
    want = {"counts": 1 + (bins[:, None] == np.arange(10)).sum(0)}
    return on_every_device("tally_ten", "", {"bins": bins, "counts": np.ones(10, np.int32)}, want)


def cases():
    for dtype, how in product(("f32", "u32"), ("add", "max", "mixed", "branch")):
        yield from totals(dtype, how, 61)
    yield from totals("i64", "add", 0)
    for dtype in ("i32", "f64"):
        yield from overall(dtype)
    for each in (("i32", 5, False), ("f32", 300, True), ("i32", 5000, True), ("i64", 2050, False)):
        yield from tally(*each)
    yield from tally_ten()
