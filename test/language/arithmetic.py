"""Operators, constants and the rules of types."""

import numpy as np
from kit import Case, ints, randn, wide

nan, inf = np.nan, np.inf


def wrap(values, dtype):
    return np.array([[value % 2**64 for value in row] for row in values], np.uint64).T.astype(dtype)


def constant_operands():
    for dtype, constants in ((np.int8, (0, -1, 1, 4, 7, -3, -128)), (np.uint8, (0, 3, 8, 128, 255))):
        a = np.arange(256).astype(dtype)
        for b in constants:
            count = min(b % 256, 8)
            rows = [((v // b, v % b, -(-v // b)) if b else (0, 0, 0)) + (v << count, v >> count) for v in a.tolist()]
            yield Case("by_constants", f"{a.dtype}.{b}", {"a": a, "B": b}, {"y": wrap(rows, dtype)})


def cases():
    yield from constant_operands()
    for dtype in (np.float32, np.float64):
        values = np.array([nan, -inf, -7.5, -2, -0.1, 0, 0.1, 1, 6, 1e9, inf], dtype)
        a, b = values.repeat(len(values)), np.tile(values, len(values))
        yield Case("float_division", a.dtype.name, {"a": a, "b": b}, {"y": np.array([a // b, a % b])})

    x, i = (randn(100) / 4 + 1) * ints(0, 2, 100).choose([-1, 1]).astype(np.float32), ints(-5, 6, 100) | 1
    v = wide(x)
    rows = [v**2, v**0, abs(v) ** 0.5, v**-3, 2.0**i, abs(v) ** v, 1 / i]
    want = {"y": np.array(rows), "whole": np.array([i**21, i * i - i + abs(i)])}
    yield Case("powers", "", {"x": x, "i": i}, want, 1e-5)

    for a, b, result in (
        ("i8", "i32", "i32"),
        ("u8", "i16", "i16"),
        ("u32", "u64", "u64"),
        ("bool", "bf16", "bf16"),
        ("i64", "f32", "f32"),
        ("f16", "f64", "f64"),
    ):
        yield Case("promotions", f"{a}-{b}", {"A": a, "B": b, "Want": result}, {})
    yield Case("constant_types", "", {"s": 2}, {})
    want = {"y": np.array([44, 5, -2, 2**31 - 1]), "z": np.array([1 + 2.0**-10, inf, 448])}
    yield Case("converted_constants", "", {}, want)
    yield Case("near_the_limit", "", {"stop": 2**63 - 1, "step": 2**62}, {"y": np.array([10, 10, 2, 4])})

    x = ints(0, 2**14, 3, 21, dtype=np.uint16)
    octets = x.view(np.uint8)
    want = {"bytes": x.view(np.int8), "nibbles": np.stack([octets & 15, octets >> 4], 2).reshape(3, -1)}
    yield Case("bit_patterns", "", {"x": x}, want | {"floats": x[:, :20].copy().view(np.float32)})
