"""Each kernel in examples/, against its definition in NumPy. Sizes are ragged wherever a kernel allows."""

from itertools import pairwise, product
from pathlib import Path

import numpy as np
from kit import TOLERANCE, Case, ints, randn, softmax, stored, typed, wide

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def case(file, given, expect, tolerance=TOLERANCE["bf16"], kernel="", label="", world=0):
    source = (EXAMPLES / f"{file}.tile").read_text()
    return Case(kernel or file, label, given, expect, tolerance, world, source)


def bf16(*shape):
    return randn(*shape, dtype="bf16")


def add():
    x, y = randn(2, 2500)
    yield case("add", {"x": x, "y": y}, {"z": x + y}, 0)


def row_softmax():
    x = bf16(5, 781) * 4
    yield case("softmax", typed("bf16", x=x), {"y": softmax(x)})


def maths():
    (mean, log_variance), z = randn(2, 1100), np.linspace(-9, 9, 4001)[:, None]
    excess = np.maximum(mean + z * np.exp(wide(log_variance) / 2) - 0.5, 0)
    expect = {"y": np.average(excess, 0, np.exp(-(z[:, 0] ** 2) / 2))}
    for precise in (False, True):
        given = {"mean": mean, "log_variance": log_variance, "limit": 0.5, "precise": precise}
        yield case("maths", given, expect, TOLERANCE["f32"], "expected_excess", "precise" if precise else "fast")


def philox(seed, counter):
    words, key = [counter, 0, 0, 0], [seed % 2**32, seed >> 32]
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(words[0] * 0xD2511F53, 2**32), divmod(words[2] * 0xCD9E8D57, 2**32)
        words = [high1 ^ words[1] ^ key[0], low1, high0 ^ words[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return words


def dropout():
    x, seed = randn(5001), 7 << 32 | 9
    kept = np.ravel([philox(seed, counter) for counter in range(1251)])[:5001] >= 2**30
    yield case("dropout", {"x": x, "seed": seed, "p": 0.25}, {"y": kept * x / 0.75}, TOLERANCE["f32"])


def layer_norm():
    (x, dy), (weight, bias) = bf16(2, 301, 40), bf16(2, 40)
    deviation = np.sqrt(wide(x).var(1, keepdims=True) + 1e-5)
    v = (x - wide(x).mean(1, keepdims=True)) / deviation
    yield case("layer_norm", typed("bf16", x=x, weight=weight, bias=bias), {"y": v * weight + bias}, kernel="forward")
    jacobians = (np.eye(40) - (1 + v[:, :, None] * v[:, None, :]) / 40) / deviation[:, None]
    expect = {"dx": np.einsum("rij,ri->rj", jacobians, dy * weight), "dweight": (dy * v).sum(0), "dbias": dy.sum(0)}
    yield case("layer_norm", typed("bf16", dy=dy, x=x, weight=weight), expect, kernel="backward")


def matmul():
    a, b, bias = bf16(150, 200), bf16(200, 264), bf16(264)
    yield case("matmul", typed("bf16", a=a, b=b), {"c": wide(a) @ b})
    yield case("matmul_bias_relu", typed("bf16", a=a, b=b, bias=bias), {"c": np.maximum(wide(a) @ b + bias, 0)})


def grouped_matmul():
    a, b, ends = bf16(300, 72), bf16(4, 72, 264), np.array([7, 7, 200, 300], np.int32)
    c = np.concatenate([wide(a[first:last]) @ b[g] for g, (first, last) in enumerate(pairwise([0, *ends]))])
    yield case("grouped_matmul", typed("bf16", a=a, b=b) | {"ends": ends}, {"c": c})


def block_scaled_matmul():
    a, w = randn(200, 304, dtype="f8e4m3"), randn(136, 304, dtype="f8e4m3")
    a_scale, w_scale = randn(200, 3), randn(2, 3)
    c = wide(a * a_scale.repeat(128, 1)[:, :304]) @ (w * np.kron(w_scale, np.ones((128, 128)))[:136, :304]).T
    yield case("block_scaled_matmul", typed("f8e4m3", a=a, w=w) | {"a_scale": a_scale, "w_scale": w_scale}, {"c": c})


def microscaled_matmul():
    sizes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    given, values = {}, {}
    for name, rows in (("a", 200), ("w", 136)):
        codes, powers = ints(0, 16, rows, 320), ints(125, 130, rows, 10)
        given[name] = stored("u8", codes[:, ::2] + 16 * codes[:, 1::2])
        given[f"{name}_scale"] = stored("u8", powers)
        values[name] = np.concatenate([sizes, -sizes])[codes] * 2.0 ** (powers - 127).repeat(32, 1)
    yield case("microscaled_matmul", given, {"c": values["a"] @ values["w"].T})


def conv2d():
    x, w = bf16(2, 17, 9, 72), bf16(40, 3, 3, 72)
    padded = np.pad(wide(x), [(0, 0), (1, 1), (1, 1), (0, 0)])
    y = sum(padded[:, i : i + 17, j : j + 9] @ w[:, i, j].T for i, j in product(range(3), repeat=2))
    yield case("conv2d", typed("bf16", x=x, w=w), {"y": y})


def attention():
    q, (k, v) = bf16(1, 2, 200, 64), bf16(2, 1, 1, 200, 64)
    for label, hidden in {"full": False, "causal": ~np.tri(200, dtype=bool)}.items():
        o = softmax(np.where(hidden, -np.inf, wide(q) @ k.mT / 8)) @ v
        yield case("attention", typed("bf16", q=q, k=k, v=v) | {"causal": label == "causal"}, {"o": o}, label=label)


def learned_attention():
    (q, k, v), decay, distance = bf16(3, 1, 2, 200, 64), randn(2) / 8, np.subtract.outer(*[np.arange(200)] * 2)
    s = 20 * np.tanh(wide(q) @ k.mT / 160) - np.abs(decay)[:, None, None] * distance
    given, s = typed("bf16", q=q, k=k, v=v) | {"decay": np.abs(decay)}, np.where(distance < 0, -np.inf, s)
    results = {"o": softmax(s) @ v, "lse": np.log(np.exp(s).sum(-1))}
    yield case("learned_attention", given, results, kernel="attention")


def linear_attention():
    (q, k), v = bf16(2, 1, 2, 200, 64), bf16(1, 2, 200, 72)
    yield case("linear_attention", typed("bf16", q=q, k=k, v=v), {"o": np.tril(wide(q) @ k.mT) @ v})


def fft_conv():
    x, filters = randn(3, 2, 4096, dtype="f16"), randn(2, 4096, dtype="f16")
    y = np.fft.irfft(np.fft.rfft(wide(x)) * np.fft.rfft(wide(filters)))
    given = typed("f16", x=x.reshape(3, 2, 64, 64), filters=filters.reshape(2, 64, 64))
    yield case("fft_conv", given, {"y": y.reshape(3, 2, 64, 64)}, 2 * TOLERANCE["f16"])


def all_reduce():
    x = ints(-9, 9, 4, 9001).astype(np.float32)
    yield case("all_reduce", typed("bf16", x=x), {"x": np.broadcast_to(x.sum(0), x.shape)}, 0, world=4)


def cases():
    lessons = [add, row_softmax, maths, dropout, layer_norm, matmul, grouped_matmul, block_scaled_matmul, conv2d]
    lessons += [microscaled_matmul, attention, learned_attention, linear_attention, fft_conv, all_reduce]
    found = [each for lesson in lessons for each in lesson()]
    untested = [path.name for path in EXAMPLES.glob("*.tile") if all(path.read_text() != c.source for c in found)]
    assert not untested, f"no case runs {untested}"
    return found
