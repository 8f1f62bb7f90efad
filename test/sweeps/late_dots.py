"""Dots that run an iteration late: in counted loops and others, behind branches, and with operands of each source."""

from itertools import product

import numpy as np
from kit import Case, ints, typed

CONTROLS = ("for", "if", "continue", "break", "while", "while-if")
VALUES = {"own": "f16", "keys": "f16", "widened": "i8", "scaled": "f8e4m3"}


def attend(control, values, rows, decays):
    # No block, one, the first or the last alone, gaps, and a short last block.
    items = [
        (0, "00000"),
        (64, "10000"),
        (320, "00000"),
        (320, "00001"),
        (300, "10101"),
        (130, "11100"),
        (320, "11111"),
    ]
    lengths, wanted = np.array([n for n, _ in items]), np.array([[int(bit) for bit in bits] for _, bits in items])
    q, k, v = (ints(-1, 2, len(items), size, 64).astype(float) for size in (rows, 320, 320))
    scales = ints(1, 3, len(items), 320).astype(float)
    right = {"keys": k, "scaled": v * scales[..., None]}.get(values, v)
    o, totals = np.ones((len(items), rows, 64)), np.zeros((len(items), rows))
    for i, length in enumerate(lengths):
        for start in range(0, length, 64):
            if control == "break" and not wanted[i, : start // 64 + 1].all():
                continue
            if control not in ("for", "while") and not wanted[i, start // 64]:
                continue
            n = np.arange(start, min(start + 64, length))
            s = np.clip(q[i] @ k[i, n].T + 1, -3, 3)
            o[i] = (-o[i] if decays else o[i]) + s @ right[i, n]
            totals[i] += s.sum(axis=1)
        k[i, length:] = scales[i, length:] = np.nan
    given = typed("f16", q=q, k=k) | typed(VALUES[values], v=v) | typed("f32", scales=scales)
    given |= typed("i32", wanted=wanted, lengths=lengths) | {"CONTROL": control, "VALUES": values, "DECAYS": decays}
    return Case("attend", f"{control}-{values}", given, {"o": o, "totals": totals}, options=("--processors", "2"))


def cases():
    for number, (control, values) in enumerate(product(CONTROLS, VALUES)):
        yield attend(control, values, rows=64 if number % 3 == 0 else 128, decays=number % 5 != 0)
