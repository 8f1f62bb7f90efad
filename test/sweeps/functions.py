"""The error bounds that docs/language.md gives for the functions of f32, over all its range."""

import math

import numpy as np
from kit import Case, rng, wide

COUNT = 8000
UNIT, LEAST_NORMAL, MOST = 2.0**-23, 2.0**-126, float(np.finfo(np.float32).max)
EDGES = np.float32([0, 2**-149, LEAST_NORMAL, 0.5, 0.625, 1 - 2**-24, 1, 1 + UNIT, 2, 3, 2**20, 2**24, 2**126, MOST])
EDGES = np.concatenate([EDGES, -EDGES, np.float32([np.inf, -np.inf, np.nan])])
# The floats that come nearest to multiples of pi/2, where a sloppy reduction loses every bit.
NEAR_RIGHT_ANGLES = np.float32([4.712389, 252.89821, 52516.434, 1.0e7, 2.1999385e10, 7.729179e28])


def any_bits():
    return rng.integers(0, 2**32, COUNT, np.uint32).view(np.float32)


def evenly(limit, centre=0):
    """Half of them crowd toward the centre, where relative error is hardest to keep."""
    scale = np.exp2(-rng.integers(0, 20, COUNT) * (np.arange(COUNT) % 2))
    return (centre + rng.uniform(-limit, limit, COUNT) * scale).astype(np.float32)


def relative(units, growth=0):
    return lambda x, y: (units + growth * np.minimum(abs(x), 200)) * UNIT * np.maximum(abs(y), LEAST_NORMAL)


def logarithmic(x, y):
    return 4 * UNIT * np.maximum(abs(y), 1)


def periodic(x, y):
    return (4 + 2 * abs(x)) * UNIT


# The true function, where to draw more inputs, and the bounds of the default and fast forms.
FUNCTIONS = {
    "div": (np.divide, (100,), relative(2), relative(2)),
    "exp": (np.exp, (110,), relative(3, 1), relative(3, 1)),
    "exp2": (np.exp2, (155,), lambda x, y: relative(2 + (y < LEAST_NORMAL))(x, y), relative(2)),
    "log": (np.log, (1, 1), relative(2), logarithmic),
    "log2": (np.log2, (1, 1), relative(2), logarithmic),
    "log1p": (np.log1p, (1,), relative(2), relative(2)),
    "sqrt": (np.sqrt, (4,), relative(2), relative(2)),
    "rsqrt": (lambda x: 1 / np.sqrt(x), (4,), relative(2), relative(2)),
    "sin": (np.sin, (2**21,), relative(2), periodic),
    "cos": (np.cos, (2**21,), relative(2), periodic),
    "tanh": (np.tanh, (10,), relative(2), relative(2**12.1)),
    "erf": (np.vectorize(math.erf), (5,), relative(2), relative(2)),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), (110,), relative(5, 1), relative(5, 1)),
}


def within(want, bound, where=True):
    """Near the greatest float, infinity is near too. A zero has the right sign."""

    def check(got):
        got = wide(got)
        is_near = abs(np.clip(got, -MOST, MOST) - np.clip(want, -MOST, MOST)) <= bound
        is_exact = (got == want) & (np.signbit(got) == np.signbit(want))
        is_right = np.where((want == 0) | np.isinf(want), is_exact, is_near)
        return bool(np.where(np.isnan(want), np.isnan(got), is_right)[where].all())

    return np.errstate(all="ignore")(check)


def is_normal(x, most=MOST):
    return (abs(x) >= LEAST_NORMAL) & (abs(x) <= most)


def pairs(x, z):
    """With each pair of edges."""
    return np.concatenate([x, np.repeat(EDGES, len(EDGES))]), np.concatenate([z, np.tile(EDGES, len(EDGES))])


def bound_case(name, function, spread, default, fast):
    x = np.concatenate([any_bits(), evenly(*spread), NEAR_RIGHT_ANGLES])
    x, z = pairs(x, rng.choice(any_bits(), len(x)))
    y = function(wide(x), wide(z)) if name == "div" else function(wide(x))
    if name in ("exp", "exp2", "sigmoid"):
        y[abs(y) < 1e-300] = 0
    ordinary = is_normal(x) & is_normal(y) & (is_normal(z, 2.0**126) if name == "div" else True)
    expect = {
        "default": within(y, default(wide(x), y)),
        "fast": within(y, fast(wide(x), y), ordinary),
        "precise": within(y, relative(4)(x, y)),
    }
    return Case("bound", name, {"x": x, "z": z, "name": name}, expect)


def beside_dot_case(name, fast):
    function, spread, *bounds = FUNCTIONS[name]
    # Each edge meets each place in a row.
    x = np.concatenate([any_bits(), evenly(*spread), evenly(1), evenly(2, 127), evenly(2, -126), np.repeat(EDGES, 64)])
    x = x.reshape(-1, 64)
    y = function(wide(x))
    y[abs(y) < 1e-300] = 0
    holds = is_normal(y) | np.isinf(x) | np.isnan(x) | (y > 2 * float(MOST)) | (not fast)
    expect = {"y": within(y, bounds[fast](wide(x), y), holds)}
    return Case("beside_dot", name + "-fast" * fast, {"x": x, "name": name, "fast": fast}, expect)


def binary_case():
    exponents = [rng.choice(evenly(3), COUNT), np.rint(evenly(30)), evenly(1e6), any_bits()]
    x, z = pairs(np.concatenate([any_bits(), evenly(20), evenly(1, 1), any_bits()]), np.concatenate(exponents))
    power, rest = np.power(wide(x), wide(z)), wide(x % z)
    return Case(
        "binary", "", {"x": x, "z": z}, {"power": within(power, relative(1)(1, power)), "rest": within(rest, 0)}
    )


def relaxed_case():
    x = np.concatenate([any_bits(), evenly(20), np.float32(-1e-6) + evenly(1e-10)])
    h = rng.integers(0, 2**16, len(x), np.uint16).view(np.float16)
    quotient, small, squashed, root = wide(x) / h, np.exp(wide(x)), np.tanh(wide(x)), 1 / np.sqrt(wide(x + 1e-6))
    expect = {
        "quotient": within(quotient, relative(2)(1, quotient)),
        "small": within(small, np.maximum(small * 2**-10, 2**-24), x < 11),
        "squashed": within(squashed, np.maximum(abs(squashed) * 2**-7, 2**-133)),
        "root": within(root, relative(2)(1, root)),
    }
    return Case("relaxed", "", {"x": x, "h": h}, expect)


def cases():
    with np.errstate(all="ignore"):
        yield from (bound_case(name, *facts) for name, facts in FUNCTIONS.items())
        yield from (binary_case(), relaxed_case())
        yield from (beside_dot_case(name, fast) for name in ("exp", "exp2") for fast in (False, True))
