"""Random arithmetic on positions gives the right elements, whatever the compiler makes of its steps and its range."""

import random

import numpy as np
from kit import Case, indent, wrapped, write_kernel

TYPES = {"i8": np.int8, "u8": np.uint8, "i16": np.int16, "i32": np.int32, "u32": np.uint32, "i64": np.int64}
STARTS = [0, 1, 3, 7, -1, -2, 120, 250, 2**27 - 1, 2**28 - 1, 2**31 - 5, 2**32 - 5, 2**59 - 1, 2**63 - 5]
CONSTANTS = [1, 2, 3, 4, 7, 8, 12, 15, 16, 24, 31, 32, 48, 63, 64, 96]
WIDTH, EXTENT, TERMS, TRIPS = 16, 100, 10, 3
ITEMS = len(STARTS)


class Writer:
    """Each term is its text, and its value with a row for each work item."""

    def __init__(self, seed):
        self.draw, self.lines = random.Random(seed), []

    def write_scalar(self, name):
        starts, items = wrapped(STARTS, np.int64)[:, None], np.arange(ITEMS)[:, None]
        text, value = self.draw.choice([("i", items), ("start", starts)])
        factor = self.draw.choice([1, 8, 16, 16, 32, 48])
        return f"({text}.to({name}) * {factor})", value.astype(TYPES[name]) * TYPES[name](factor)

    def write_leaf(self, name):
        (text, value), sign = self.write_scalar(name), self.draw.choice("+++|^-")
        step = self.draw.choice([1, 1, 1, 2, 4])
        ramp = (np.arange(WIDTH) * step).astype(TYPES[name])
        return f"({text} {sign} (arange({WIDTH}) * {step}).to({name}))", eval(f"a {sign} b", {"a": value, "b": ramp})

    def write_loop(self, name, text, value):
        (stride, by), carried = self.write_scalar(name), f"t{len(self.lines)}"
        self.lines += [f"{carried} = last{carried} = {text}"]
        body = [f"last{carried} = {carried}", f"{carried} += {stride}"]
        if self.draw.random() < 0.5:
            self.lines += ["for _ in range(2, 2 + 5 * trips, 5):", *indent(body)]
        else:
            self.lines += ["left = trips", "while left > 0:", *indent([*body, "left -= 1"])]
        return f"last{carried}", value + by * TYPES[name](TRIPS - 1)

    def write(self, name, depth):
        if depth == 0:
            return self.write_leaf(name)
        kind = self.draw.choice(["constant"] * 4 + ["convert"] * 2 + ["shift", "pair", "where", "flip", "loop"])
        text, value = self.write(self.draw.choice(list(TYPES)) if kind == "convert" else name, depth - 1)
        if kind == "convert":
            return f"{text}.to({name})", value.astype(TYPES[name])
        if kind == "flip":
            return f"flip({text}, 0)", value[:, ::-1]
        if kind == "loop":
            return self.write_loop(name, text, value)
        if kind == "where":
            other, second = self.write_leaf(name)
            return f"where(i % 2 == 0, {text}, {other})", np.where(np.arange(ITEMS)[:, None] % 2 == 0, value, second)
        if kind == "pair":
            sign, (other, second) = self.draw.choice("+-"), self.draw.choice([self.write_leaf, self.write_scalar])(name)
        else:
            sign = self.draw.choice(["<<", ">>"] if kind == "shift" else ["+", "-", "*", "//", "//", "%", "%", "&"])
            other = self.draw.randint(1, 5) if kind == "shift" else self.draw.choice(CONSTANTS)
            second = TYPES[name](other)
        return f"({text} {sign} {other})", eval(f"a {sign} b", {"a": value, "b": second})


def read(index, mask=True):
    return np.where((index >= 0) & (index < EXTENT) & mask, index + 1, 0)


def sweep(seed):
    writer, wanted, firsts = Writer(seed), [], []
    for term in range(TERMS):
        name = writer.draw.choice(list(TYPES))
        text, value = writer.write(name, writer.draw.randint(0, 3))
        index = value.astype(np.int64)
        # Less its first element, even a huge index lies inside.
        firsts.append(index[:, :1] - 40)
        reads = ["x[at]", f"load(x[at], mask=at < stop.to({name}))", f"x[at.to(i64) - firsts[i, {term}]]"]
        reads += ["cdiv(at.to(i64), i + 1) + at.to(i64) % (i + 2) + at.to(i64) // 7"]
        writer.lines += [f"at = {text}", *(f"y[i, {term}, {k}, :] = {each}" for k, each in enumerate(reads))]
        by = np.arange(ITEMS)[:, None] + 1
        divided = index // by + (index % by != 0) + index % (by + 1) + index // 7
        wanted.append(np.stack([read(index), read(index, index < 60), read(index - firsts[-1]), divided], axis=1))
    parameters = [f"x: Tensor[i64, {EXTENT if seed % 2 else 'N'}]", f"starts: Tensor[i64, {ITEMS}]", "stop: int"]
    parameters += ["trips: int", f"firsts: Tensor[i64, {ITEMS}, {TERMS}]", f"y: Out[i64, {ITEMS}, {TERMS}, 4, {WIDTH}]"]
    body = [f"for i in grid({ITEMS}):", *indent(["start = starts[i]", *writer.lines])]
    given = {"x": np.arange(1, EXTENT + 1), "starts": wrapped(STARTS, np.int64), "stop": 60, "trips": TRIPS}
    given["firsts"] = np.concatenate(firsts, axis=1)
    source = write_kernel("terms", parameters, body)
    return Case("terms", str(seed), given, {"y": np.stack(wanted, axis=1)}, source=source)


def cases():
    return map(sweep, range(24))
