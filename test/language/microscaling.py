"""4-bit floats, powers of two as scales, and dots that take them."""

import numpy as np
from kit import Case, Refusal, ints, stored, typed

SIZES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
E2M1 = np.concatenate([SIZES, -SIZES])


def unpack(x):
    return E2M1[np.stack([x & 15, x >> 4], -1)].reshape(*x.shape[:-1], -1)


def decode(dtype):
    x = np.arange(256)
    return Case(
        "decode",
        dtype,
        {"x": stored("u8", x), "T": dtype},
        {"pairs": unpack(x), "powers": np.where(x == 255, np.nan, 2.0 ** (x - 127))},
    )


def encode():
    """Each midpoint, and the numbers on either side of it."""
    marks = np.concatenate([np.arange(0, 8, 0.25), 1.5 * 2.0 ** np.array([-128, -127, -126, 40, 127])]).astype(
        np.float32
    )
    x = np.concatenate(
        [np.nextafter(marks, 0, dtype=np.float32), marks, np.nextafter(marks, np.inf, dtype=np.float32), [np.inf]]
    )
    x = np.concatenate([x, -x, [np.nan, -np.nan]]).astype(np.float32)
    size = np.abs(np.nan_to_num(x.astype(np.float64), nan=1e300))
    evens_first = np.array([0, 2, 4, 6, 1, 3, 5, 7])
    codes = evens_first[np.abs(np.minimum(size, 6)[:, None] - SIZES[evens_first]).argmin(1)] + 8 * (
        np.signbit(x) & ~np.isnan(x)
    )
    powers = np.where(np.isnan(x), 255, (size[:, None] >= 1.5 * 2.0 ** np.arange(-127, 127)).sum(1))
    return Case("encode", "", {"x": x}, {"pairs": codes[::2] + 16 * codes[1::2], "powers": powers})


def nibbles():
    x = ints(-99, 99, 16)
    words = ((x & 15).astype(np.int64).reshape(2, 8) << 4 * np.arange(8)).sum(1)
    return Case("nibbles", "", {"x": x}, {"signed": words, "back": x & 15})


def weights(dtype):
    x, packed, scales = ints(-2, 3, 70, 160), ints(0, 256, 72, 80), ints(125, 130, 72, 5)
    w = unpack(packed) * 2.0 ** (scales - 127).repeat(32, 1)
    return Case(
        "weights",
        dtype,
        typed(dtype, x=x) | {"packed": stored("u8", packed), "scales": stored("u8", scales)},
        {"y": x @ w.T},
    )


def both(groups):
    a, b, a_scale, b_scale = ints(-3, 4, 40, 64), ints(-3, 4, 64, 20), ints(-2, 3, 40, groups), ints(-2, 3, 2, 20)
    y = (a[:, : 16 * groups] * a_scale.repeat(16, 1)) @ (b * b_scale.repeat(32, 0))[: 16 * groups]
    given = (
        typed("f8e4m3", a=a) | typed("f16", a_scale=a_scale) | typed("f32", b_scale=b_scale) | {"b": stored("i8", b)}
    )
    return Case("both", str(groups), given, {"y": y})


def refuse(label, value, *mentions):
    source = f"""@kernel
def k(x: Tensor[bf16, 16, 16], s: Tensor[u8, 16, 16], y: Out[f32, 16, 16]):
    for _ in grid(1):
        y[:, :] = {value}  # here
"""
    return Refusal(label, source, {}, mentions)


def cases():
    yield from map(decode, ("f8e4m3", "f16", "bf16", "f32"))
    yield encode()
    yield nibbles()
    yield from map(weights, ("bf16", "f16", "f32"))
    yield from map(both, (4, 3))
    yield refuse("blocks", "dot(x, x, a_scale=x[:, :3])", "a divisor of the contracted axis")
    yield refuse("bytes", "dot(x, x, a_scale=s[:, :])", "scales are floats")
    yield refuse("doubles", "x.to(f64).to(f4e2m1).to(f32)", "up to 32 bits")
    yield refuse("integers", "x.to(i4).to(f32)", "only an integer narrows")
