"""Random jumps out of every kind of loop, around names that start as constants, against Python."""

import random

import numpy as np
from kit import Case, indent

FUNCTIONS, ITEMS = 6, 32


class Span:
    def __init__(self, start, stop):
        self.start, self.stop = start, stop


def tiles(start, stop, size):
    return [Span(first, min(first + size, stop)) for first in range(start, stop, size)]


def write_condition(draw):
    if draw.random() < 0.1:
        return draw.choice(["True", "False"])
    return draw.choice(
        ["a % 3 == 1", "b % 2", "not (a + k) % 4", "1 < (a + b) % 5 <= 3", "flag or k > 2", "pair[0] % 3"]
    )


def write_assignment(draw):
    return draw.choice(
        [
            "a = (a * 5 + b + k) % 1009",
            "b = (b + pair[1] + get()) % 1009",
            f"k = {draw.randint(0, 4)}",
            "k += 1",
            "flag = not flag",
            "flag = a % 2 == 0 and b % 3 == 0",
            "pair = pair[1], k",
            "pair = a % 7 or 5, pair[0]",
        ]
    )


def write_loop(draw, depth):
    body = write_block(draw, depth + 1, True)
    i = f"i{depth}"
    head, first = draw.choice(
        [
            (f"for {i} in static_range(3):", f"a += {i}"),
            (f"for {i} in (b % 3, 2):", f"a += {i}"),
            (f"for {i} in reversed(range(b % 3, 7, 2)):", f"a += {i}"),
            (f"for {i} in tiles(b % 3, a % 9, 3):", f"a += {i}.stop"),
            (f"for {i} in reversed(tiles(1, a % 9, 4)):", f"a += {i}.start * {i}.stop"),
            ("while True:", None),
        ]
    )
    if first:
        return [head, *indent([first, *body])]
    # What is set before the only sure way out may be read after the loop.
    lead = [f"{i} += 1", f"last{depth} = a + {i}", f"if {i} > b % 3:", "    break"]
    return [f"{i} = 0", head, *indent([*lead, *body]), f"b += last{depth}"]


def write_block(draw, depth, in_loop):
    lines = []
    for _ in range(draw.randint(1, 3)):
        kind = draw.choice(["assign", "assign", "jump"] + ["if", "loop"] * (depth < 3))
        if kind == "assign":
            lines += [write_assignment(draw)]
        elif kind == "jump":
            jump = draw.choice(["return a, b, k", "return 1, 2, pair[0]"] + ["break", "continue"] * 2 * in_loop)
            lines += [f"if {write_condition(draw)}:", *indent([write_assignment(draw), jump])]
        elif kind == "if":
            for head in [f"if {write_condition(draw)}:", "else:"][: draw.randint(1, 2)]:
                lines += [head, *indent(write_block(draw, depth + 1, in_loop))]
        else:
            lines += write_loop(draw, depth)
    return lines


def write_case(seed):
    draw = random.Random(seed)
    lines = []
    for f in range(FUNCTIONS):
        body = ["k, flag, pair = 0, False, (1, 2)", "get = lambda: k", *write_block(draw, 0, False)]
        lines += [f"def f{f}(a, b):", *indent([*body, "return a + pair[0], b + flag, k"]), ""]
    scope = {"static_range": range, "tiles": tiles}
    exec("\n".join(lines), scope)
    want = [[scope[f"f{f}"](i, i * 7 + 1) for i in range(ITEMS)] for f in range(FUNCTIONS)]
    lines += ["@kernel", f"def jumps(y: Out[i64, {FUNCTIONS}, {ITEMS}, 3]):", f"    for i in grid({ITEMS}):"]
    lines += [f"        y[{f}, i, 0], y[{f}, i, 1], y[{f}, i, 2] = f{f}(i, i * 7 + 1)" for f in range(FUNCTIONS)]
    return Case("jumps", str(seed), {}, {"y": np.array(want)}, source="\n".join(lines))


def cases():
    yield from map(write_case, range(12))
