"""Dots of every form that the compiler rewrites: batches, doubles, vectors, slices, updates in place and tables."""

from itertools import product

import numpy as np
from kit import Case, ints, stored, typed


def batches(batch, side, repack):
    a, b = ints(-2, 3, 5, 70, 48), ints(-2, 3, 5, 48, 72)
    sizes, label = {"BB": batch, "BM": side}, f"{batch}x{side}-repack{repack}"
    options = ("--schedule", f"repack={repack}")
    if not repack:
        yield Case("batch_first", label, typed("bf16", a=a, b=b) | sizes, {"c": a @ b}, options=options)
    last = typed("f16", a=a.transpose(1, 2, 0).copy(), b=b.transpose(2, 1, 0).copy())
    yield Case("batch_last", label, last | sizes, {"c": (a @ b).transpose(1, 2, 0)}, options=options)


def doubles(rows, depth):
    # No narrower type holds these products.
    a, b = ints(-(2**20), 2**20, 50, 37).astype(np.float64), ints(-(2**20), 2**20, 37, 40).astype(np.float64)
    return Case("doubles", f"{rows}x{depth}", {"a": a, "b": b, "BM": rows, "BK": depth}, {"c": a @ b})


def vectors(dtype, total):
    low = 0 if dtype == "u8" else -100
    w, x, u = ints(low, low + 200, 37, 200), ints(low, low + 200, 200), ints(low, low + 200, 37)
    given = {"w": stored(dtype, w), "x": stored(dtype, x), "u": stored(dtype, u), "U": total}
    return Case("vectors", dtype, given, {"y": w @ x, "z": u @ w})


def slices(first, width):
    q, page = ints(-1, 2, 70, 192), ints(-1, 2, 150, 192)
    o = np.clip(q @ page.T, -2, 2) @ page[:, first : first + width]
    return Case("slices", f"{first}-{width}", typed("bf16", q=q, page=page) | {"first": first, "W": width}, {"o": o})


def in_place():
    low, up, y = ints(-2, 3, 200, 16), ints(-2, 3, 136, 16), ints(-9, 9, 200, 136)
    given = typed("bf16", low=low, up=up, y=y) | {"ends": np.array([3, 3, 100, 190], np.int32)}
    return Case("in_place", "", given, {"y": y + (low @ up.T) * (np.arange(200) < 190)[:, None]})


def scaled(depth):
    a, scales, b = ints(-2, 3, 130, depth), ints(-2, 3, depth), ints(-2, 3, depth, 72)
    c = (a * scales * scales[np.arange(depth) // 64]) @ b
    return Case("scaled", str(depth), typed("f16", a=a, scales=scales, b=b), {"c": c})


def tables(entries):
    x, codes, levels = ints(-2, 3, 70, 144), ints(0, 256, 72, 144), ints(-9, 9, entries)
    code = codes & 15
    w = np.pad(levels, (0, 16))[code] + 2 ** (code >> 2) * np.where(code % 2, -1, 1) + (code & 2)
    given = typed("bf16", x=x) | {"codes": stored("u8", codes), "levels": stored("f32", levels)}
    return Case("tables", str(entries), given, {"y": x @ w.T})


def unrolled(rows, held, stages):
    a, b = ints(-2, 3, 150, 768), ints(-2, 3, 768, 200)
    c = np.zeros((150, 200))
    for k in range(0, 768, 64):
        c += (a[:, :64] if held else a[:, k : k + 64]) @ b[k : k + 64]
        c = np.maximum(c, 0) if held and k // 64 % 5 == 4 else c
    given = typed("bf16", a=a, b=b) | {"BM": rows, "held": held}
    return Case("unrolled", f"{rows}-{held}-{stages}", given, {"c": c}, options=("--schedule", f"stages={stages}"))


def cases():
    yield from (unrolled(*choice) for choice in product((32, 128), (False, True), (1, 2, 5)))
    for (batch, side), repack in product(((2, 64), (8, 16), (3, 32)), (0, 1)):
        yield from batches(batch, side, repack)
    yield from (doubles(rows, depth) for rows, depth in ((64, 16), (16, 8), (8, 4), (24, 12)))
    yield from (vectors(*types) for types in (("bf16", "f32"), ("f32", "f32"), ("i8", "i32"), ("u8", "i32")))
    yield from (slices(first, width) for first, width in ((0, 128), (64, 128), (16, 64), (3, 32)))
    yield in_place()
    yield from map(scaled, (8, 64, 200))
    yield from map(tables, (16, 11, 40))
