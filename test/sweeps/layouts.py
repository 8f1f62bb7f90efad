"""Values keep their places, and count once, at every shape, width and count of warps."""

import numpy as np
from kit import INTEGERS, Case, ints


def scan(t, u):
    """Composes the maps x -> (t | 1) * x + u down the rows, which does not commute."""
    states = [u[0]]
    for factor, term in zip(t[1:] | 1, u[1:], strict=True):
        states.append(states[-1] * factor + term)
    return np.array(states)


def scan_leftward(t, u):
    return scan(t.T[::-1], u.T[::-1])[::-1].T


def moves(name, shape, warps):
    dtype = INTEGERS[name]
    t, u = (ints(0, 2**64, *shape, dtype=np.uint64).astype(dtype) for _ in range(2))
    y = [t + u, t.T.reshape(shape), t[::-1] - u[:, ::-1], np.hstack([t[:, 1::2], u[:, 0::2]])]
    y += [t - u.sum(0, dtype) * t.sum(1, dtype)[:, None], scan(t, u), scan_leftward(t, u)]
    y += [t + scan(t.T, u.T)[-1][:, None]]
    totals = [[*t.sum(1, dtype), *t.sum(0, dtype)], [*scan(t.T, u.T)[-1], *scan(t, u)[-1]]]
    given = {"x": t, "columns": np.asfortranarray(u), "WARPS": warps}
    expect = {"y": np.array(y), "across": t.T, "totals": np.array(totals)}
    return Case("moves", f"{name}-{shape[0]}x{shape[1]}-{warps}", given, expect)


def from_accumulator(shape, warps):
    a, b = (ints(-128, 128, rows, 32, dtype=np.int8) for rows in shape)
    t = a.astype(np.int32) @ b.T
    y = [t.T.reshape(shape) + t[:, ::-1], t - t.sum(0, np.int32) * t.sum(1, np.int32)[:, None]]
    expect = {"y": np.array([*y, scan(t, t), scan_leftward(t, t)]), "across": t.T}
    return Case("from_accumulator", f"{shape[0]}x{shape[1]}-{warps}", {"a": a, "b": b, "WARPS": warps}, expect)


def recombine(t):
    columns = t.shape[1]
    y = [np.hstack([t[:, columns // 2 :] * 3, t[:, : columns // 2]])]
    y += [np.stack([t[:, 1::2] * 3, t[:, 0::2]], 2).reshape(t.shape)]
    y += [np.hstack([t[:, columns // 4 :], t[:, : columns // 4] + 1]), np.vstack([t[1::2], t[0::2][::-1] + 1])]
    return np.array(y)


def cuts_and_transposes():
    for name, shape, warps in (
        ("i8", (1, 64, 128), 4),
        ("i16", (2, 32, 96), 2),
        ("i16", (3, 16, 128), 4),
        ("i32", (1, 24, 40), 1),
        ("i32", (1, 4, 1024), 4),
        ("i64", (1, 64, 32), 8),
    ):
        x = ints(0, 2**64, *shape, dtype=np.uint64).astype(INTEGERS[name])
        label = f"{name}-{shape[1]}x{shape[2]}-{warps}"
        yield Case("cuts", label, {"x": x[0], "WARPS": warps}, {"y": recombine(x[0])})
        yield Case("transpose", label, {"x": x, "WARPS": warps}, {"y": x.transpose(2, 0, 1)})
    for shape, warps in (((64, 96), 4), ((32, 32), 2)):
        a, b = (ints(-128, 128, rows, 32, dtype=np.int8) for rows in shape)
        expect = {"y": recombine(a.astype(np.int32) @ b.T)}
        yield Case("cuts_of_accumulator", f"{shape[0]}x{shape[1]}-{warps}", {"a": a, "b": b, "WARPS": warps}, expect)


def cases():
    yield from cuts_and_transposes()
    shapes = [(1, 2), (2, 3), (3, 5), (4, 8), (7, 33), (16, 16), (24, 20), (1, 300), (129, 2), (32, 64)]
    for i, shape in enumerate(shapes):
        for j, name in enumerate(("i8", "i16", "i32", "i64")):
            if (i + j) % 2 == 0:
                yield moves(name, shape, (1, 2, 4, 8, 4)[(i + j // 2) % 5])
    for shape, warps in (((64, 32), 4), ((128, 48), 8), ((16, 24), 1), ((32, 16), 2)):
        yield from_accumulator(shape, warps)
