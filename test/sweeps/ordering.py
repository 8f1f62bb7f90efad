"""Within a work item memory is in program order, for each pair of accesses to one place."""

import numpy as np
from kit import Case, indent, ints, typed, write_kernel

SIDE, ITEMS, ROUNDS = 64, 3, 3
FLIPPED = f"{SIDE - 1} - arange({SIDE})[:, None], {SIDE - 1} - arange({SIDE})[None, :]"

# The source of an access; what it sees of the tile `t`; what it leaves there, given the value `v`.
ACCESSES = {
    "load": ("{seen} = {read}[i].to(f32)", lambda t: t, None),
    "gather": (f"{{seen}} = {{read}}[i, {FLIPPED}].to(f32)", lambda t: t[::-1, ::-1], None),
    "operand": ("{seen} = eye[:, :] @ {read}[i]", lambda t: t, None),
    "scalar": ("{seen} = {read}[i, 63, 5].to(f32)", lambda t: t[63, 5], None),
    "store": ("y[i] = {value}", None, lambda t, v: v),
    "scatter": (f"y[i, {FLIPPED}] = {{value}}", None, lambda t, v: v[::-1, ::-1]),
    "add": ("atomic_add(y[i, :, :], {value})", None, lambda t, v: t + v),
    "fetch": ("{seen} = atomic_add(y[i, :, :], {value}.T).to(f32)", lambda t: t, lambda t, v: t + v.T),
}


def sweep(first, aliased):
    """Puts `first` before and after every kind of access. No value depends on a load, so only memory orders them."""
    names = [name for other in ACCESSES for name in (first, other)]
    y, values = ints(-9, 10, ITEMS, SIDE, SIDE), ints(-9, 10, ROUNDS, len(names), SIDE, SIDE)
    given = typed("f16", x=y.copy(), values=values, eye=np.eye(SIDE, dtype=np.float32))
    given["y"] = "@x" if aliased else given["x"]

    seen = np.zeros((ITEMS, ROUNDS, len(names), SIDE, SIDE))
    for i, r, k in np.ndindex(seen.shape[:3]):
        _, sees, leaves = ACCESSES[names[k]]
        if sees:
            seen[i, r, k] = sees(y[i])
        if leaves:
            y[i] = leaves(y[i], values[r, k])

    body = [
        ACCESSES[name][0].format(seen=f"seen[i, r, {k}]", read="x" if aliased else "y", value=f"values[r, {k}]")
        for k, name in enumerate(names)
    ]
    tile = f"{SIDE}, {SIDE}"
    parameters = [f"x: Tensor[f16, I, {tile}]", f"y: InOut[f16, I, {tile}]", f"eye: Tensor[f16, {tile}]"]
    parameters += [f"values: Tensor[f16, R, K, {tile}]", f"seen: Out[f32, I, R, K, {tile}]"]
    source = write_kernel("order", parameters, ["for i in grid(I):", *indent(["for r in range(R):", *indent(body)])])
    return Case("order", f"{first}{'-aliased' * aliased}", given, {"y": y, "seen": seen}, source=source)


def recurrence(aliased):
    x, w = ints(-2, 3, 2, 6, 64, 64), np.eye(64, dtype=np.int32)[::-1]
    given = typed("f16", x=x.copy(), w=w) | {"ALIASED": aliased}
    given["y"] = "@x" if aliased else given["x"]
    for step in range(1, 6):
        x[:, step] += x[:, step - 1] @ w
    return Case("recurrence", "aliased" * aliased, given, {"y": x})


def windows(step):
    total = np.zeros(2048 + 3 * step, np.float32)
    for first in range(0, 4 * step, step):
        total[first : first + 2048] += 1
    given = {"y": (0 * total, f"f32.unfold(0,2048,{step})")}
    return Case("overlap_add", str(step), given, {"y": np.lib.stride_tricks.sliding_window_view(total, 2048)[::step]})


def cases():
    yield from map(windows, (1, 160))
    yield from (sweep(first, False) for first in ACCESSES)
    yield from (sweep(first, True) for first in ("load", "operand", "store"))
    yield from map(recurrence, (False, True))
