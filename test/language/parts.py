"""Updates of parts of tiles, constant tables, an item's scratch, views in another order, and inline PTX."""

import numpy as np
from kit import Case, Refusal, ints, stored


def updates(i):
    x = ints(-99, 99, 5, 6, 10)
    t = x.copy()
    t[:, 1:3, 2:7] = t[:, 4:, 5:] * 2
    if 0 <= i < 6:
        t[:, i] += 100
    t[..., -1], t[:, 0, ::3] = 7, np.arange(4)
    t[:, ::-2, 8:0:-4] = t[:, :3, :2].copy()
    for k in {0, 1, 2} - {i}:
        t[:, k + 3, k] -= t[:, k, k]
    return Case("updates", str(i), {"x": x, "i": i}, {"y": t, "before": x})


def solve():
    a = ints(-1, 2, 8, 8)
    return Case(
        "solve", "", {"a": stored("f32", a)}, {"x": np.linalg.solve(np.tril(a, -1) + np.eye(8), np.ones(8)).round()}
    )


def tables(dtype):
    codes = ints(-1, 7, 11, 40)
    want = {"levels": np.array([-1, -0.5, 0, 0.25, 3, 0, 0])[codes], "mixed": np.array([[2, 4, -1], [5, 8, -3]])}
    return Case(
        "tables", dtype, {"codes": codes, "T": dtype}, want | {"flags": np.array([1, 0, 1]), "same": np.full(2, 2**40)}
    )


def private(dtype, size, zero):
    x = ints(-9, 9, 300, 48)
    y = np.empty_like(x)
    y[:, np.arange(48) * 5 % 48] = x
    y = np.pad(y.reshape(-1, 24, 2).sum(2), [(0, 0), (0, 24)]) if zero else y
    rows = 300 if size < 1000 else 2
    return Case(
        "private", f"{dtype}-{size}-{zero}", {"x": stored(dtype, x[:rows]), "SIZE": size, "zero": zero}, {"y": y[:rows]}
    )


def turned():
    x = ints(-9, 9, 3, 10, 5)
    return Case("turned", "", {"x": stored("f32", x)}, {"y": x.transpose(2, 0, 1), "z": x.transpose(2, 0, 1)})


def odd_rows():
    x = ints(-9, 9, 32, 7, dtype=np.int64)
    return Case("odd_rows", "", {"x": x}, {"y": x.T})


def own_ptx():
    x, h = ints(0, 2**32, 3, 100, dtype=np.uint32), ints(-99, 99, 100)
    y = x[0] & x[1] | (x[0] | x[1]) & x[2, 0]
    return Case(
        "own_ptx",
        "",
        {"x": x, "h": stored("f16", h)},
        {"y": y, "z": abs(h), "total": np.bitwise_xor.reduce(x[:1], axis=1)},
    )


def refuse(label, line, *mentions):
    source = f"""def clear(t):
    t[0] = 0{"  # here" * (label == "lost")}


@kernel
def k(x: Tensor[f32, N], y: Out[f32, 8]):
    for n in grid(tiles(N, 8)):
        t = x[:8]
        {line}{"  # here" * (label != "lost")}
        y[:] = t
"""
    return Refusal(label, source, {"N": 8}, mentions)


def cases():
    yield from map(updates, (0, 4, 6, -1))
    yield solve()
    yield from map(tables, ("f8e4m3", "bf16", "f32", "f64"))
    yield from (private(dtype, 50, True) for dtype in ("i32", "f16", "bf16", "f32", "f64"))
    yield from (private("f32", size, zero) for size, zero in ((48, False), (40000, True)))
    yield odd_rows()
    yield turned()
    yield own_ptx()
    yield refuse("lost", "clear(t)", "never read")
    yield refuse("ragged", "t[:] = x[n]", "may have fewer positions")
    yield refuse("mask", "t[t > 0] = 1", "only scalars and constant slices")
    yield refuse("outside", "t[8] = 1", "no position 8")
    yield refuse("rows", "t += sum(table([[1, 2], [3]], f32))", "rows of equal length")
    yield refuse("variable", "t += sum(table([1, N], f32))", "constant numbers")
    yield refuse("large", "t += sum(table([1, 300], u8)).to(f32)", "does not fit")
    yield refuse("lookup", "t = t[t]", "holds integers")
    yield refuse("form", 't = ptx("abs.f32 $0, $1;", t)', "a function that computes the same")
    yield refuse("operand", 't = ptx("abs.f32 $0, $2;", abs, t)', "needs a number")
    yield refuse("bytes", 't = ptx("abs.s8 $0, $1;", abs, t.to(i8)).to(f32)', "no registers of 8 bits")
    yield refuse("meaning", 't = ptx("abs.f32 $0, $1;", sum, t)', "must give the shape")
