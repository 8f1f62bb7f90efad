"""Every atomic on every type: each position acts once, and every thread sees the old values."""

import numpy as np
from kit import INTEGERS, Case, indent, ints, rng, stored, write_kernel


def by_sign(pick, negative):
    """`pick`, but ordering -0 below +0."""

    def ordered(a, b):
        return np.where(a == b, np.where(np.signbit(a) == negative, a, b), pick(a, b))

    return ordered


UPDATES = {
    "add": np.add,
    "max": by_sign(np.maximum, False),
    "min": by_sign(np.minimum, True),
    "xchg": lambda old, new: new,
    "cas": lambda old, new: np.where(old == 1, new, old),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
# Indices that together cover [0, 150) once, and an index outside the tensor.
PLACES = ["0", "span(1, 3)", "span(4, 200, 110)", "110 + flip(arange(40), 0)", "span(300, 2)"]
SIZE, BINS = 160, 5


def call(kind, place, value):
    return f"atomic_{kind}({place}, {'1, ' if kind == 'cas' else ''}{value})"


def draw(dtype, *shape):
    if dtype in INTEGERS:
        return stored(dtype, ints(-3, 4, *shape))
    return rng.choice([-2, -1, -0.0, 0, 1, 3], shape)


def has_bits_of(want):
    return lambda got: (got == want).all() and (np.signbit(got) == np.signbit(want)).all()


def sweep(dtype):
    kinds = list(UPDATES)[: 8 if dtype in INTEGERS else 5 if dtype in ("f32", "f64") else 1]
    x, y, tallies = draw(dtype, SIZE), draw(dtype, len(kinds), SIZE), draw(dtype, len(kinds), BINS)
    bins = ints(-1, BINS + 1, SIZE)
    given = {"x": stored(dtype, x), "y": stored(dtype, y), "tallies": stored(dtype, tallies), "bins": bins}
    old, y, tallies = y.copy(), y.copy(), tallies.copy()
    old[:, 150:] = 0

    body = []
    for k, kind in enumerate(kinds):
        for place in PLACES:
            body += [f"i = {place}", f"old[{k}, i] = {call(kind, f'y[{k}, i]', 'x[i]')}"]
        y[k, :150] = UPDATES[kind](y[k], x)[:150]
        if kind not in ("xchg", "cas"):
            body += [call(kind, f"tallies[{k}, bins[:]]", "x[:]")]
            for place, value in zip(bins, x, strict=True):
                if 0 <= place < BINS:
                    tallies[k, place] = UPDATES[kind](tallies[k, place], value)

    parameters = [f"x: Tensor[T, {SIZE}]", f"bins: Tensor[i32, {SIZE}]", f"y: InOut[T, K, {SIZE}]"]
    parameters += [f"old: Out[T, K, {SIZE}]", f"tallies: InOut[T, K, {BINS}]"]
    source = write_kernel("update", parameters, ["for _ in grid(1):", *indent(body)])
    return Case("update", dtype, given, {"y": has_bits_of(y), "old": old, "tallies": tallies}, source=source)


def tickets(dtype, capacity, count):
    expect = {"y": lambda y: sorted(y) == list(range(count)), "counter": np.array([count, 0])}
    expect["first"] = lambda first: (first == first[:, :1]).all() and sorted(first[:, 0]) == list(range(len(first)))
    given = {"counter": stored(dtype, [0, 0]), "items": stored(dtype, [0]), "N": count, "B": capacity}
    return Case("tickets", f"{dtype}-{capacity}", given | {"I": -(-count // capacity)}, expect)


def subnormals():
    """An instruction that flushes them would lose each sum, also when it only adds zero."""
    least = 2.0**-149
    x = np.float32([[3 * least, -(2.0**-125), 0, least], [4 * least, 2.0**-125 + 2 * least, 0, 0], [0, 0, -0.0, 0]])
    y = np.float32([0, 0, -0.0, 5 * least])
    want = has_bits_of(np.float32([7 * least, 2 * least, 0, 6 * least]))
    return Case("totals", "", {"x": x, "y": y}, {"y": want})


def cases():
    yield subnormals()
    yield from map(sweep, ("i32", "u32", "i64", "u64", "f32", "f64", "f16", "bf16"))
    yield from (tickets("i32", 3, 50), tickets("u64", 100, 730), tickets("f32", 512, 1500))
