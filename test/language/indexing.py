"""Indices, views and spans, and the forms of the built-ins that the conformance cases leave out."""

import numpy as np
from kit import Case, ints, randn


def index_cases():
    x = ints(1, 99, 6, 12)
    want = {"a": x[1:7:2, 8:], "b": x[:2, None], "c": x[0][-2:0:-2], "d": x[:3][::-1]}
    yield Case("slices", "", {"x": x}, want)

    x, i, j = ints(1, 99, 4, 5, 6), np.array([3, 0, 2], np.int8), np.array([5, 1], np.uint16)
    yield Case("gathers", "", {"x": x, "i": i, "j": j}, {"a": x[i, :, j[:, None]], "b": x[:, i], "c": x[1, i, 2]})

    x = ints(1, 99, 5, 8)
    for pick in (0, 1):
        want = {"x": np.where(np.arange(5)[:, None] == 2 - pick, -1, x), "y": x[[0, 0, 1, 2, 3]].T}
        yield Case("views", str(pick), {"x": x, "pick": pick}, want | {"total": x.sum(0) + x[0]})
    yield Case("rank_zero", "", {"x": np.array(1.5, np.float32)}, {"y": np.array(3.0)})

    x = ints(1, 99, 20)
    want = [*(x[:8] + x[3:11] + x[6:14]), 18, 9 + 13 + 17, 8]
    yield Case("moving_span", "", {"x": x, "steps": 3}, {"y": np.array(want)})
    parts = [x[:-2][i : i + 4] for i in range(20)]
    want = [x[i : i + 4].sum() + (t * (1 + t.sum() % 2) + 1).sum() if i % 3 else -1 for i, t in enumerate(parts)]
    yield Case("span_after_exit", "", {"x": x, "y": np.full(20, -1, np.int32)}, {"y": np.array(want)})


def cases():
    yield from index_cases()
    for dtype, result in ((np.float16, "f32"), (np.uint8, "i32"), (np.bool_, "i32")):
        a, b, v = (ints(0, 3, *shape).astype(dtype) for shape in ((3, 4, 6), (4, 5), (6,)))
        p, q, w = (t.astype(int) for t in (a, b, v))
        want = {"batched": p[..., :4] @ q, "row": w[:4] @ q, "column": p @ w, "inner": (w @ w)[None]}
        yield Case("products", a.dtype.name, {"a": a, "b": b, "v": v, "U": result}, want)

    for label, x in (("random", randn(5, 9) * 2), ("lowest", np.full((5, 9), -np.inf, np.float32))):
        want = {"y": np.array([x.argmax(), x.argmin(), (x > 2).argmax()]), "kept": x.max(keepdims=True)}
        yield Case("winners", label, {"x": x}, want | {"both": (x > 0).sum()[None]})

    x, scale, shift = ints(-2, 3, 3, 5) | 1, 1, 0
    for value in x.ravel().tolist():
        scale, shift = scale * value, shift * value + value + 1
    want = {"y": np.array([scale, shift]), "signs": np.sort(x > 0, 1), "growth": x[::-1].cumprod(0)[::-1]}
    yield Case("in_order", "", {"x": x}, want)

    x = ints(1, 99, 7, 6)
    want = {"a": x.reshape(7, 2, 3), "b": np.c_[x, np.arange(7)], "c": np.c_[x[:, ::2], np.zeros(7, int)], "d": x[:, 4]}
    yield Case("regrouping", "", {"x": x, "i": 4}, want)

    x, v = np.arange(24, dtype=np.uint32).reshape(6, 4), np.arange(4, dtype=np.uint32) + 2**31
    rows = [x[0], np.where([0, 1, 0, 1], x[1] & v, x[1]), x[2] | v, x[3], v, np.where(x[5] == 21, v, x[5])]
    yield Case("atomics", "", {"x": x}, {"x": np.array(rows), "old": x[5]})
