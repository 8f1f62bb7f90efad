"""Random nests of control flow, against the same text run by Python."""

import random

import numpy as np
from kit import Case, indent, write_kernel

FUNCTIONS, ITEMS, WIDTH = 3, 24, 40
STATE = "a, b, c, t, u"


def write_condition(draw):
    simple = f"{draw.choice('abc')} % {draw.randint(2, 5)} {draw.choice(['==', '!=', '<'])} 1"
    if draw.random() < 0.7:
        return simple
    return f"{draw.choice(['', 'not '])}{simple} {draw.choice(['and', 'or'])} {write_condition(draw)}"


def write_assignment(draw):
    x, y, z = draw.sample("abc", 3)
    return draw.choice(
        [
            f"{x} = ({x} * 3 + {y} + {draw.randint(1, 9)}) % 1009",
            f"{x}, {y} = {y}, {x}",
            f"{x}, {y}, {z} = {y}, {z}, {x}",
            f"{x} = {y} if {write_condition(draw)} else {z} + 1",
            f"{x} = {x}",
            f"t = (t * 3 + u + {x}) % 1009",
            "t, u = u, t",
        ]
    )


def write_block(draw, depth, in_loop):
    lines = []
    for _ in range(draw.randint(1, 3)):
        kind = draw.choice(["assign", "assign", "exit"] + ["if", "for", "while"] * (depth < 3))
        if kind == "assign":
            lines += [write_assignment(draw)]
        elif kind == "exit":
            leave = draw.choice([f"return {STATE}"] + ["break", "continue"] * 2 * in_loop)
            lines += [f"if {write_condition(draw)}:", *indent([write_assignment(draw), leave])]
        elif kind == "if":
            heads = [f"if {write_condition(draw)}:", f"elif {write_condition(draw)}:", "else:"]
            for head in heads[:1] + [head for head in heads[1:] if draw.random() < 0.5]:
                lines += [head, *indent(write_block(draw, depth + 1, in_loop))]
        elif kind == "for":
            bounds = draw.choice(["3", "a % 4", "b % 3, c % 5", "5, a % 4, -2", "0, 4, b % 2 + 1"])
            body = [f"c += i{depth}", *write_block(draw, depth + 1, True)]
            lines += [f"for i{depth} in range({bounds}):", *indent(body)]
        else:
            body = [f"w{depth} += 1", *write_block(draw, depth + 1, True)]
            lines += [f"w{depth} = a % 3", f"while w{depth} < 3 and ({write_condition(draw)} or b > 5):", *indent(body)]
    return lines


def sweep(seed):
    draw = random.Random(seed)
    functions, body = [], [f"t = arange({WIDTH})"]
    for f in range(FUNCTIONS):
        lines = [line for _ in range(2) for line in write_block(draw, 0, False)]
        functions += [f"def f{f}({STATE}):", *indent([*lines, f"return {STATE}"]), "", ""]
        body += [f"state = f{f}(i, i * 7 + 1, i // 3, t + i, t * 2)"]
        body += [f"y[{f}, i, {k}, :] = state[{k}]" for k in range(5)]
    text, scope, t = "\n".join([*functions, ""]), {}, np.arange(WIDTH)
    exec(text, scope)
    want = [
        [np.broadcast_arrays(*scope[f"f{f}"](i, i * 7 + 1, i // 3, t + i, t * 2)) for i in range(ITEMS)]
        for f in range(FUNCTIONS)
    ]
    parameters = [f"y: Out[i64, {FUNCTIONS}, {ITEMS}, 5, {WIDTH}]"]
    source = text + write_kernel("nest", parameters, [f"for i in grid({ITEMS}):", *indent(body)])
    return Case("nest", str(seed), {}, {"y": np.array(want)}, source=source)


def cases():
    return map(sweep, range(12))
