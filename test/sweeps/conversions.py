"""`.to` between every pair of types: packed in tiles, one scalar at a time, on the host and folded."""

import numpy as np
from kit import FORMATS, INTEGERS, Case, indent, rng, stored, write_kernel

FLOATS = FORMATS | {"f64": (53, -1022)}
LARGEST = {"f8e4m3": 448, "f8e5m2": 57344, "f16": 65504, "bf16": 255 * 2.0**120}
LARGEST |= {"f8e4m3fnuz": 240, "f8e5m2fnuz": 57344}
LARGEST |= {"f32": float(np.finfo(np.float32).max), "f64": float(np.finfo(np.float64).max)}
TYPES = ["bool", *INTEGERS, *FLOATS]
SCALARS, CONSTANTS = 64, 4

# Holds every 64-bit integer and every f64, so that the right values are rounded only once.
Exact = np.longdouble


def convert(x, target):
    if target == "bool":
        return x != 0
    if target in INTEGERS:
        limits = np.iinfo(INTEGERS[target])
        if x.dtype.kind == "f":
            x = np.clip(np.nan_to_num(np.trunc(x.astype(Exact))), Exact(limits.min), Exact(limits.max))
        return x.astype(INTEGERS[target])
    (bits, lowest), largest, x = FLOATS[target], LARGEST[target], x.astype(Exact)
    step = np.ldexp(Exact(1), np.maximum(np.frexp(x)[1] - 1, lowest) - bits + 1)
    y = np.rint(x / step) * step
    overflow = largest if target.startswith("f8") else np.inf
    y = np.where(abs(y) > largest, np.sign(y) * overflow, y)
    if target.endswith("fnuz"):
        y = y + 0  # There is no negative zero.
    return np.where(np.isinf(x) & (target == "f8e5m2"), x, y).astype(np.float64)


def list_hard_values():
    """Ties of every float type at every scale that matters, and the limits of every type."""
    values = [Exact(0), *(Exact(2) ** n - less for n in (7, 8, 15, 16, 31, 32, 63, 64) for less in (0, 0.5, 1))]
    for name, (bits, lowest) in FLOATS.items():
        exponents = [lowest, *range(max(lowest, -15), 65)]
        for odd in (1, 3, 2**bits - 1, int(rng.integers(2 ** (bits - 1))) * 2 + 1):
            values += [np.ldexp(Exact(2**bits + odd), e - bits) for e in exponents]
            values += [np.ldexp(Exact(odd), lowest - bits)]
        values += [Exact(LARGEST[name]), LARGEST[name] + np.ldexp(Exact(1), np.frexp(LARGEST[name])[1] - bits - 1)]
    return np.array([*values, *(-v for v in values), np.inf, -np.inf, np.nan], Exact)


def list_sources(name):
    """Every value of a narrow type; of a wide one, the hard values and their neighbours."""
    patterns = np.arange(2**16, dtype=np.uint16)
    if name == "bool":
        return np.array([False, True])
    if name in INTEGERS:
        if INTEGERS[name].itemsize <= 2:
            return np.unique(patterns.astype(INTEGERS[name]))
        x = convert(list_hard_values(), name)
        return np.unique([x - 1, x, x + 1])
    if name in ("f32", "f64"):
        x = list_hard_values().astype(np.float32 if name == "f32" else np.float64)
        return np.unique([np.nextafter(x, -np.inf), x, np.nextafter(x, np.inf)])
    if name == "bf16":
        return (patterns.astype(np.uint32) << 16).view(np.float32)
    halves = patterns.view(np.float16).astype(np.float32)
    return halves if name == "f16" else np.unique(convert(halves, name)).astype(np.float32)


def sweep(source):
    x = rng.permutation(list_sources(source))
    # The first few serve as scalars and constants too, so the limits go there.
    finite = x[np.isfinite(x)]
    x = np.resize(np.concatenate([[finite.max(), finite.min()], x]), max(x.size + 2, SCALARS))
    constants = [v.item() for v in x[np.isfinite(x)][:CONSTANTS]]

    host = [f"h_{t} = s.to({t})" for t in TYPES]
    packed = [f"packed_{t}[n] = x[n].to({t})" for t in TYPES]
    scalar = [f"single_{t}[i] = x[i].to({t})" for t in TYPES]
    others = [f"single_{t}[{SCALARS}] = h_{t}" for t in TYPES]
    for i, value in enumerate(constants, SCALARS + 1):
        others += [f"single_{t}[{i}] = full([1], {value}, {source}).to({t})[0]" for t in TYPES]
    body = [*host, "for n in grid(tiles(N, 1024)):", *indent(packed), f"for i in grid({SCALARS}):", *indent(scalar)]
    body += ["for _ in grid(1):", *indent(others)]

    singles = np.array([*x[:SCALARS], constants[-1], *constants], x.dtype)
    parameters = [f"x: Tensor[{source}, N]", f"s: {source}"]
    parameters += [f"packed_{t}: Out[{t}, N], single_{t}: Out[{t}, {singles.size}]" for t in TYPES]
    expect = {f"packed_{t}": convert(x, t) for t in TYPES} | {f"single_{t}": convert(singles, t) for t in TYPES}
    given = {"x": stored(source, x), "s": constants[-1]}
    return Case("convert", source, given, expect, source=write_kernel("convert", parameters, body))


def cases():
    return map(sweep, TYPES)
