"""The kernels of std.distributed and std.distributed_attention. Every array has a leading rank axis."""

import numpy as np
from kit import Case, ints, typed

TILES = {"BM": 64, "BN": 64, "BK": 32}


def numbers(*shape):
    return ints(-2, 3, *shape).astype(np.float32)


def room(*shape):
    return np.full(shape, np.nan, np.float32)


def attention(q, k, v, causal):
    """From and to [rank, head, position, feature]."""
    q, k, v = (np.concatenate(list(x), axis=1).astype(np.float64) for x in (q, k, v))
    s = q @ k.swapaxes(1, 2) * q.shape[2] ** -0.5
    p = np.exp(np.where(np.tri(s.shape[1], dtype=bool) | (not causal), s, -np.inf))
    return p / p.sum(2, keepdims=True) @ v


def list_calls(w):
    """The name, floats, other arguments and results of each."""
    x, xs = numbers(w, 1001), numbers(w, w, 300)
    small = {"B": 128}
    gathered = np.stack([x] * w)
    given = {"x": x, "y": room(w, w, 1001), "copy": room(w, w, 1001)}
    yield "all_gather", given, small, {"y": gathered, "copy": gathered}
    yield "reduce_scatter", {"x": xs, "parts": room(*xs.shape)}, small, {"y": xs.sum(0)}
    yield "all_to_all", {"x": xs, "y": room(*xs.shape)}, small, {"y": xs.swapaxes(0, 1)}
    yield "all_reduce_one_shot", {"x": x, "parts": room(w, w, 1001)}, small, {"y": np.stack([x.sum(0)] * w)}
    yield "all_reduce_two_shot", {"x": x}, small, {"x": np.stack([x.sum(0)] * w)}

    a, b = numbers(w, 70, 40), numbers(w, 40, 72)
    rows = room(w, *a.shape)
    rows[range(w), range(w)] = a
    yield "all_gather_matmul", {"a": rows, "b": b}, TILES, {"a": np.stack([a] * w), "c": a[None] @ b[:, None]}
    a = numbers(w, w, 20, 40)
    total = (a @ b[:, None]).sum(0)
    given = {"a": a, "b": b, "parts": room(w, w, 20, 72)}
    yield "matmul_reduce_scatter", given, TILES, {"c": total}
    given, arrived = {"a": a, "b": b, "c": room(w, w, 20, 72)}, np.full((w, 20), 99, np.uint32)
    yield "matmul_all_reduce", given, TILES | {"arrived": arrived}, {"c": np.stack([total] * w)}

    tokens, experts = numbers(w, 9, 40), numbers(w, 2, 40, 24)
    slots = np.random.default_rng(w).permutation(np.arange(-2, w * 2 * 6))[: w * 9].reshape(w, 9).astype(np.int32)
    inbox = np.zeros((w * 2 * 6, 40), np.float32)
    inbox[slots[slots >= 0]] = tokens[slots >= 0]
    indices = {"slots": slots, "senders": np.zeros((w, 2, 6), np.int32)}
    yield "dispatch_matmul", {"x": tokens, "w": experts}, TILES | indices, {"y": inbox.reshape(w, 2, 6, 40) @ experts}


def cases():
    for w in (2, 3, 4, 8):
        # Where many calls would have left them: just short of wrapping.
        flags = np.zeros((w, 2, 3), np.uint32)
        flags[:, 0], flags[:, 1] = 2**32 - w, 2**32 - 1
        for name, floats, others, results in list_calls(w):
            yield Case(name, str(w), typed("f16", **floats) | others | {"flags": flags}, results, world=w)

        causal = w % 4 != 0
        options = {"flags": flags, "causal": causal, "BM": 64, "BN": 32}
        for name, heads, length in (("ring_attention", 1, 70), ("ulysses_attention", 2 * w, 20)):
            q, k, v = (numbers(w, heads, length, 16) / 2 for _ in range(3))
            want = np.stack(np.split(attention(q, k, v, causal), w, axis=1))
            floats = {"q": q, "k": k, "v": v}
            if name == "ulysses_attention":
                floats |= {"o": room(*q.shape), "heads": room(w, 3, 2, w * length, 16)}
                options["arrived"] = np.full((w, 2), 99, np.uint32)
            yield Case(name, str(w), typed("f16", **floats) | options, {"o": want}, tolerance=5e-3, world=w)
