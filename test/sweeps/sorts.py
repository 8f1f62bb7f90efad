"""Networks and selections, by size, type and count of warps. Many keys are equal, so a sort must be stable."""

import numpy as np
from kit import Case, ints, stored


def sort_rows(dtype, rows, width, length, descending, warps):
    x = ints(0 if dtype == "u8" else -9, 9, 5, length)
    origins = np.argsort(-x if descending else x, axis=1, kind="stable")
    given = {"x": stored(dtype, x), "ROWS": rows, "W": width, "descending": descending, "WARPS": warps}
    want = {"y": np.take_along_axis(x, origins, 1), "origins": origins}
    return Case("sort_rows", f"{dtype}-{rows}x{width}-{length}-{descending}-w{warps}", given, want)


def sort_columns(rows):
    x = ints(-99, 99, rows, 13)
    return Case("sort_columns", str(rows), {"x": stored("f32", x)}, {"y": np.sort(x, axis=0)})


def first_few(dtype, width, count, order):
    x = ints(-60, 60, 2, width)
    x = {"random": x, "rising": np.sort(x), "equal": 0 * x}[order]
    origins = np.argsort(-x, axis=1, kind="stable")[:, :count]
    want = {"y": np.take_along_axis(x, origins, 1), "origins": origins}
    return Case("first_few", f"{dtype}-{count}-of-{width}-{order}", {"x": stored(dtype, x), "K": count}, want)


def running_best(dtype, rows, order, descending):
    x = ints(-99, 99, 3, 2100)
    x = {"random": x, "rising": np.sort(x), "equal": 0 * x, "few": x // 40}[order]
    origins = np.argsort(-x if descending else x, axis=1, kind="stable")[:, :9]
    given = {"x": stored(dtype, x), "K": 9, "ROWS": rows, "descending": descending}
    want = {"y": np.take_along_axis(x, origins, 1), "origins": origins}
    return Case("running_best", f"{dtype}-{rows}-{order}-{descending}", given, want)


def cases():
    for order in ("random", "rising", "equal", "few"):
        yield from (running_best("f32", 0, order, True), running_best("i8", 2, order, order == "rising"))
    for dtype in ("u8", "bf16", "i32", "f32", "i64", "f64"):
        yield sort_rows(dtype, 4, 64, 50, dtype != "f32", 2)
        yield first_few(dtype.replace("u8", "i8"), 600, 5, "random")
    for rows, width, length, warps in ((1, 1, 1, 1), (2, 3, 3, 1), (1, 100, 99, 1), (1, 512, 300, 4), (3, 256, 256, 3)):
        yield sort_rows("f32", rows, width, length, True, warps)
    yield from map(sort_columns, (7, 64))
    for order in ("random", "rising", "equal"):
        yield from (first_few("f32", width, count, order) for width, count in ((64, 1), (130, 33), (2048, 50)))
