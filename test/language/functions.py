"""Closures, the standard library, host code, and kernels that call kernels."""

import math

import numpy as np
from kit import Case, Refusal, ints, randn, softmax, typed, wide

MISMATCH = """\
from std.softmax import softmax
@kernel
def outer(x: Tensor[f32, M, 4], y: Out[f32, N, 4]):
    softmax(x, y)  # here
"""


def activate(v):
    inner = (2 / math.pi) ** 0.5 * (v + 0.044715 * v**3)
    gelu = v / 2 * (1 + np.vectorize(math.erf)(v / 2**0.5))
    rows = [v.clip(0), np.maximum(v, v / 100), v / (1 + np.exp(-v)), gelu, v / 2 * (1 + np.tanh(inner))]
    return np.array([*rows, np.logaddexp(0, v)])


def cases():
    x = ints(1, 99, 8)
    yield Case("closures", "", {"x": x, "s": 5}, {"y": np.array([x * 3, x + 11, x + 15])})
    yield Case("cumsum", "", {"x": x}, {"y": x.cumsum()})
    yield Case("pass_functions", "", {"x": x.astype(np.float32), "step": 50}, {"y": abs(x - 50.0)})

    x = np.append(randn(100, dtype="bf16") * 4, np.float32([0, 128, -128]))
    yield Case("activations", "f64", {"x": wide(x)}, {"y": activate(wide(x))}, 1e-14)
    yield Case("activations", "bf16", typed("bf16", x=x), {"y": activate(wide(x))}, 4e-3)
    q, k = randn(20, 9), randn(24, 9)
    yield Case("attend", "", {"q": q, "k": k}, {"p": softmax(wide(q) @ k.T)}, 2e-5)

    x, bias, y = ints(1, 99, 2, 70), ints(1, 99, 70, dtype=np.int8), np.zeros(70, np.int32)
    for stop, gain in ((0, None), (2, 2), (9, 4)):
        want = y if gain is None else (x[0] * 2 + 64) * gain + 16 + bias
        yield Case("chain", str(stop), {"x": x, "bias": bias, "y": y, "stop": stop}, {"y": want})
    yield Refusal("called-extents-differ", MISMATCH, {"M": 4, "N": 5}, ("x", "y", "R"))

    i = np.arange(10)
    want = sum(i < width for width in (1, 2, 4, 8)) + np.minimum(i // 4 * 4 + 4, 10) * 100 + 1
    yield Case("host_loops", "", {"y": np.zeros(10, np.int32)}, {"y": want})
