"""Slices and reshapes of tensors in host code."""

import numpy as np
from kit import Case, Refusal, ints, stored


def linear(b, s, d, n):
    x, w = ints(-3, 4, b, s, d), ints(-3, 4, d, n)
    return Case("linear", f"{b}-{s}-{d}-{n}", {"x": stored("f16", x), "w": stored("f16", w)}, {"y": x @ w})


def flatten(shape, view=""):
    x = ints(-99, 99, *shape)
    want = eval(f"x{view}").ravel()
    return Case("flatten", f"{shape}{view}".replace(" ", ""), {"x": (x, f"i32{view}")}, {"y": want})


def heads(h, d):
    x = ints(-99, 99, 7, h * d)
    want = x.reshape(7, h, d).transpose(1, 0, 2)
    return Case("heads", f"{h}-{d}", {"x": stored("f16", x), "H": h, "D": d}, {"y": want})


def window(a, b, c, d):
    x = ints(-99, 99, 9, 40)
    y, part = np.zeros_like(x), x[a:b, c:d]
    y[a:b, c:d] = part + np.pad(part, [(0, 1), (0, 1)])[1:, 1:]
    return Case("window", f"{a}-{b}-{c}-{d}", {"x": x, "a": a, "b": b, "c": c, "d": d}, {"y": y})


def steps(a):
    x = ints(-99, 99, 9, 40)
    y, odd = np.zeros_like(x), x[a::2, 1::3]
    y[: len(odd), :13] = odd
    return Case("steps", str(a), {"x": x, "a": a}, {"y": y, "z": x[None, :, a]})


def through_scratch(columns):
    x = ints(-99, 99, 6, columns)
    return Case("through_scratch", str(columns), {"x": stored("f16", x)}, {"y": x.ravel(), "tail": x[1:]})


def shifted():
    x = ints(-99, 99, 12, 64)
    return Case("shifted", "", {"x": x, "a": 1}, {"x": x[0] + np.arange(12)[:, None]})


def outside(b):
    x = ints(1, 99, 2, 3, 5)
    return Case("outside", str(b), {"x": x, "b": b}, {"y": x[b].ravel() if 0 <= b < 2 else np.zeros(15, int)})


def refuse(label, view, given, *mentions):
    source = f"""
@kernel
def k(x: Tensor[i32, R, C], y: Out[i32, 1], a: int = 0):
    v = {view}  # here
    for _ in grid(1):
        y[0] = v[0, 0]
"""
    return Refusal(label, source, given, mentions)


def cases():
    yield from (linear(*sizes) for sizes in ((3, 50, 64, 72), (2, 5, 13, 7), (0, 5, 16, 8)))
    yield from map(flatten, ((2, 3, 8), (3, 1, 7), (1, 1, 1), (2, 0, 3)))
    yield flatten((2, 3, 8), "[:,:,::2]")
    yield flatten((2, 3, 8), "[::-1,::-1,::-1]")
    yield flatten((2, 3, 8), "[1:,1:2,2:5]")
    yield from (heads(3, d) for d in (8, 5))
    yield from (
        window(*bounds) for bounds in ((0, 9, 0, 40), (2, 7, 3, 38), (5, 99, 8, 99), (6, 2, 0, 4), (20, 30, 1, 2))
    )
    yield from map(steps, (0, 3, 30))
    x = ints(-99, 99, 12, 40)
    yield Case("chunks", "", {"x": x}, {"y": x})
    yield Case("read_first", "", {"x": x}, {"y": x})
    yield from map(through_scratch, (5, 16))
    yield shifted()
    yield from map(outside, (1, 2, -1))
    yield refuse("padded", "reshape(x, [1, -1])", {"x": "i32[4,8][:,:6]"}, "strides of 'x", "contiguous copy")
    yield refuse("transposed", "reshape(x.T, [R, C])", {"R": 4, "C": 8}, "strides of 'x.T")
    yield refuse("count", "reshape(x, [a, -1])", {"R": 4, "C": 8, "a": 5}, "as many elements as 'x")
    yield refuse("negative", "reshape(x, [a, a])", {"R": 4, "C": 4, "a": -4}, "as many elements as 'x")
    yield refuse("wraps", "reshape(x, [a, 4])", {"R": 4, "C": 4, "a": 2**62 + 4}, "as many elements as 'x")
    yield refuse("from-the-end", "x[:a]", {"R": 4, "C": 8, "a": -1}, "a bound of ':a' is negative")
