"""Results that are exact in the promised precision, and wrong in the next one down."""

import numpy as np
from kit import Case, ints, stored

HOPPER, SMALL, ODD = (64, 64, 128), (16, 8, 32), (5, 7, 12)


def product(dtype, total, tile, a, b):
    given = {"a": stored(dtype, a), "b": stored(dtype, b), "U": total, "BM": tile[0], "BN": tile[1], "BK": tile[2]}
    return Case("product", f"{dtype}-{'x'.join(map(str, tile))}", given, {"c": a.astype(np.float64) @ b.T})


def long_sums(dtype, total, tile, low, high, depth):
    return product(dtype, total, tile, ints(low, high, tile[0], depth), ints(low, high, tile[1], depth))


def long_operands(dtype, tile, bits):
    """Each sum has one term, an operand that needs all its `bits`, from either side in turn."""
    a, b = (1 + ints(0, 2 ** (bits - 1), rows, tile[2], dtype=np.int64) * 2.0 ** (1 - bits) for rows in tile[:2])
    a[::2], b[::2] = np.eye(*a[::2].shape), np.eye(*b[::2].shape)
    case = product(dtype, dtype, tile, a, b)
    want, single = case.expect["c"], (np.arange(tile[0]) % 2 == 0)[:, None] | (np.arange(tile[1]) % 2 == 0)
    case.expect["c"] = lambda got: (got == want)[single].all()
    return case


def cases():
    for tile in (HOPPER, SMALL, ODD):
        yield long_sums("f16", "f32", tile, 20, 46, 4096)
        yield long_sums("bf16", "f32", tile, 20, 46, 4096)
        yield long_sums("i8", "i32", tile, 100, 128, 4096)
        # Any 128 products sum exactly in the 13 bits that the matrix unit keeps; the whole needs 17.
        yield long_sums("f8e4m3", "f32", tile, 3, 8, 4096)
        yield long_operands("f32", tile, 24)
    yield long_sums("f8e5m2", "f32", (64, 64, 512), 3, 8, 4096)
    yield long_sums("u8", "i32", HOPPER, 200, 256, 1024)
    yield long_operands("f64", SMALL, 53)

    for dtype, total, high in (("f16", "f32", 60), ("bf16", "f32", 60), ("i8", "i32", 128), ("u16", "i32", 200)):
        x = ints(high // 2, high, 3000) | 1
        running = np.array([x.cumsum(), np.pad(x[:4].cumprod(), (0, x.size - 4))])
        expect = {"total": np.array([x.sum(), x[:4].prod()]), "running": running}
        yield Case("sums", dtype, {"x": stored(dtype, x), "U": total}, expect)
