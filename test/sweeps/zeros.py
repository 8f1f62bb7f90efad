"""An output or a scratch reads as zeros wherever nothing stores, though the compiler skips the fill where it can."""

import itertools

import numpy as np
from kit import Case


def mark(shape, *positions):
    """Ones at each combination of `positions` that lies inside."""
    result = np.zeros(shape, np.int32)
    result[np.ix_(*([p for p in each if 0 <= p < size] for each, size in zip(positions, shape, strict=True)))] = 1
    return result


def near(rows, columns, a, b, c):
    shape, every = (rows, columns), range(rows)
    pitched = [j * (8 + b) + i for j in range(-(-columns // 8) + a) for i in range(8)]
    flat = [n + r * (columns + b) + c for r in every for n in range(columns + a)]
    expect = {
        "spans": mark(shape, range(rows - a), range(b, columns - c)),
        "shifted": mark(shape, range(b, rows + b), range(-c, columns + a - c)),
        "pitched": mark(shape, every, pitched),
        "backward": mark(shape, range(-c - a, rows - c), range(columns + b)),
        "flat": mark([rows * columns], flat),
        "halves": mark(shape, range(rows + a), range(5)) | mark(shape, every, range(5 + b, columns + c)),
        "diagonal": np.eye(rows, dtype=np.int32),
        "guarded": mark([rows], every if a > 0 else [r + c for r in every if r != b]),
        "looped": mark([rows], every if a >= 0 else []),
        "short": mark(shape, every, range(min(columns + a, -(-columns // 8) * 8))),
        "stepped": mark([columns], range(b, columns + c, 2 if a else 1)),
        "added": mark([rows], every),
    }
    return Case("near", f"{rows}x{columns}-{a},{b},{c}", {"R": rows, "C": columns, "a": a, "b": b, "c": c}, expect)


def cases():
    for steps in itertools.product((-1, 0, 1), repeat=3):
        yield near(3, 20, *steps)
        if steps.count(0) > 1:
            yield from (near(1, 8, *steps), near(0, 4, *steps))
    for a in (-1, 0):
        yield Case("called", str(a), {"R": 3, "C": 9, "a": a}, {"y": 2 * mark((3, 9), range(3 + a), range(9))})
        rows = [mark([8], range(8 + a)), mark([8], range(1, 8))]
        yield Case("temporary", str(a), {"a": a}, {"y": np.array([rows] * 3)})
