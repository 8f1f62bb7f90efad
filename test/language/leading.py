"""`...` in a signature."""

import numpy as np
from kit import Case, Refusal, ints

COPY = """
@kernel
def k(x: Tensor[f32, ..., D],
      y: Out[f32, ..., D]):  # here
    for r, n in grid(x.shape[0], tiles(D, 32)):
        y[r, n] = x[r, n]
"""


def scale(shape, view=""):
    whole = ints(-9, 9, *shape)
    x = eval(f"whole{view}")
    w = ints(-9, 9, x.shape[-1])
    label = f"{shape}{view}".replace(" ", "")
    return Case("scale", label, {"x": (whole, f"i32{view}"), "w": w}, {"y": x * w, "total": np.array(x.sum(-1))})


def negate(*shape):
    x = np.array(ints(-9, 9, *shape))
    return Case("negate", "x".join(map(str, shape)), {"x": x}, {"y": np.array(-x)})


def calls(d):
    x, w = ints(-9, 9, 3, 5, d), ints(-9, 9, d)
    want = {"y": -x * w, "total": -x.sum(-1), "row": x[0, 1] * w, "one": np.array(x[0, 1].sum())}
    return Case("calls", str(d), {"x": x, "w": w}, want)


def cases():
    yield from map(scale, ((40,), (6, 40), (2, 3, 40), (2, 1, 3, 1, 2, 7), (2, 0, 5), (2, 3, 0)))
    yield from (scale((2, 3, 40), view) for view in ("[:,:,3:20]", "[:,:,::2]", "[:,1:2]", "[::-1,::-1]"))
    yield scale((2, 4, 40), "[:,::2]")
    yield from (negate(*shape) for shape in ((), (300,), (3, 5, 7)))
    yield from map(calls, (7, 16))
    x = ints(-9, 9, 2, 3, 7)
    yield Case("passes_on", "", {"x": x}, {"y": x})
    yield Refusal("shapes", COPY, {"x": "f32[2,3,8]", "y": "f32[3,2,8]"}, ("but that of",))
    yield Refusal("ranks", COPY, {"x": "f32[2,3,8]", "y": "f32[6,8]"}, ("but that of",))
    yield Refusal("scalar", COPY, {"x": "f32[8]", "y": "f32[]"}, ("rank 1 or more",))
    yield Refusal("strides", COPY, {"x": "f32[2,3,8]", "y": "f32[2,4,8][:,:3]"}, ("do not merge", "contiguous copy"))
    yield Refusal("last", COPY, {"x": "f32[2,3,8]", "y": "f32[2,3,9]"}, ("dimension 2 of 'y", "dimension 2 of 'x"))
    yield Refusal("count", COPY, {"y": "f32[2,3,8]", "...": 5}, ("must have 5 elements",))
