"""Sums that stay in their threads until a loop ends, that are split among items, or that go before a reshape."""

from itertools import product

import numpy as np
from kit import Case, ints, stored, typed

SCHEDULES = ("warps=1", "warps=4", "split=1", "split=8,warps=3", "spread=4")


def columns(dtype, total, first, schedule):
    x = ints(-60, 60, 150, 70)
    want = {"total": 2 * (5 + x[first:].sum(0)), "top": x[first:].max(0, initial=-50)}
    given = {"x": stored(dtype, x), "U": total, "first": first}
    return Case("columns", f"{dtype}-{first}-{schedule}", given, want, options=("--schedule", schedule))


def nested(how, schedule):
    x = ints(-9, 9, 3, 2, 600)
    counted = (x[:, :, ::256] > 0).repeat(256, 2)[:, :, :600] | (how != "branch")
    running = 1 + ((x * counted).sum(2) + (how == "terms") * 3 * x[:, :, 0]).cumsum(0)
    want = {"y": running[-1], "seen": running.T * (how == "read")}
    return Case(
        "nested", f"{how}-{schedule}", {"x": stored("f32", x), "how": how}, want, options=("--schedule", schedule)
    )


def split_product(depth):
    a, b, c = ints(-2, 3, 70, depth), ints(-2, 3, depth, 40), ints(-9, 9, 70, 40)
    given = typed("bf16", a=a, b=b) | typed("f32", c=c)
    return Case("product", str(depth), given, {"c": c + 3 + a @ b}, options=("--schedule", "split=2"))


def groups(width, count):
    x = ints(-9, 9, 13, width)
    squares = np.square(x).reshape(13, count, -1).sum((0, 2))
    return Case("groups", f"{width}-{count}", {"x": stored("f32", x), "G": count}, {"squares": squares})


def cases():
    for (dtype, total), schedule in product((("bf16", "f32"), ("i8", "i32")), SCHEDULES):
        yield from (columns(dtype, total, first, schedule) for first in (0, 37, 150))
    yield from (nested(*each) for each in product(("plain", "terms", "branch", "read"), (*SCHEDULES[1:3], "spread=2")))
    yield from map(split_product, (8, 400))
    yield from (groups(width, count) for width, count in ((320, 32), (96, 4), (64, 8)))
