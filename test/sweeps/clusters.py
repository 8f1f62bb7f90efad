"""A work item gives the same results when it is spread over the CTAs of a cluster."""

import numpy as np
from kit import INTEGERS, Case, ints


def exchanges(name, shape, ctas, warps):
    dtype, turns = INTEGERS[name], np.array([5, 0, 2], np.int32)
    x = ints(0, 2**64, 3, 5, *shape, dtype=np.uint64).astype(dtype)
    y = np.zeros((3, *shape), dtype)
    for b, count in enumerate(turns):
        for t in x[b, :count]:
            ordered = t[:, 0]
            for column in t.T[1:]:
                ordered = ordered * (column | 1) + column
            rows = t * t.sum(1, dtype)[:, None] + (t.max(1) + ordered)[:, None]
            y[b] = y[b, :, ::-1] + rows + t.cumsum(1, dtype) + t.sum(0, dtype)
    given = {"x": x, "turns": turns, "y": np.zeros_like(y), "CTAS": ctas, "WARPS": warps}
    return Case("exchanges", f"{name}-{shape[0]}x{shape[1]}-{ctas}x{warps}", given, {"y": y})


def cases():
    yield exchanges("i32", (1, 2048), 8, 2)
    yield exchanges("i32", (2, 300), 2, 3)
    yield exchanges("i64", (4, 256), 4, 2)
    yield exchanges("i16", (1, 1000), 4, 1)
    yield exchanges("i32", (1, 40), 2, 4)
    yield exchanges("i32", (1, 4096), 1, 32)
    for columns in (16385, 50257, 131072):
        x = ints(-1000, 1000, 2, columns)
        t = x - x.max(1, keepdims=True)
        yield Case("long_rows", str(columns), {"x": x}, {"y": t * t.sum(1, np.int32)[:, None], "winners": x.argmax(1)})
