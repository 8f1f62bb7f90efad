"""The error bounds that docs/language.md gives for the fast functions. Only a GPU can break them."""

import math

import numpy as np
from kit import Case, rng, wide

COUNT = 20000
UNIT = 2.0**-23


def evenly(limit):
    """Half of them are scaled toward zero, where relative error is hardest to keep."""
    return rng.uniform(-limit, limit, COUNT) * np.exp2(-rng.integers(0, 20, COUNT) * (np.arange(COUNT) % 2))


def positive():
    return np.exp2(evenly(120))


def relative(units):
    return lambda x, y: units * UNIT * abs(y)


def growing(units):
    return lambda x, y: (units + abs(x)) * UNIT * abs(y)


def logarithmic(x, y):
    return 4 * UNIT * np.maximum(abs(y), 1)


def periodic(x, y):
    return (4 + 2 * abs(x)) * UNIT


# Inputs, the true function, and the bound.
FUNCTIONS = {
    "div": (positive, lambda x: float(np.float32(3.7)) / x, relative(2)),
    "exp": (lambda: evenly(87), np.exp, growing(3)),
    "exp2": (lambda: evenly(125), np.exp2, relative(2)),
    "log": (positive, np.log, logarithmic),
    "log2": (positive, np.log2, logarithmic),
    "log1p": (positive, np.log1p, relative(2)),
    "sqrt": (positive, np.sqrt, relative(2)),
    "rsqrt": (positive, lambda x: x**-0.5, relative(2)),
    "sin": (lambda: evenly(1000), np.sin, periodic),
    "cos": (lambda: evenly(1000), np.cos, periodic),
    "tanh": (lambda: evenly(20), np.tanh, relative(2**12.1)),
    "erf": (lambda: evenly(6), np.vectorize(math.erf), relative(2)),
    "sigmoid": (lambda: evenly(80), lambda x: 1 / (1 + np.exp(-x)), growing(5)),
}


def within(want, bound):
    return lambda got: bool((abs(got - want) <= bound).all())


def cases():
    for name, (draw, function, bound) in FUNCTIONS.items():
        x = draw().astype(np.float32)
        y = function(wide(x))
        expect = {"fast": within(y, bound(wide(x), y)), "exact": within(y, 4 * UNIT * abs(y))}
        yield Case("bound", name, {"x": x, "name": name}, expect)
