"""Every work item runs once, on both sides of the hardware's limits."""

import numpy as np
from kit import Case


def cases():
    yield Case("empty", "", {"visits": np.zeros(1, np.int32), "none": 0}, {"visits": np.zeros(1)})
    for a, b, c in ((1, 1, 1), (65536, 1, 1), (1, 65535, 1), (1, 65536, 1), (1, 1, 65536), (3, 257, 5)):
        given = {"visits": np.zeros(a * b * c + 9, np.int32), "a": a, "b": b, "c": c}
        yield Case("visit", f"{a}x{b}x{c}", given, {"visits": np.arange(a * b * c + 9) < a * b * c})
    for a, b in ((3, 2048), (2**16, 2**15), (2**16 + 1, 2**16)):
        rounds = b // 1024
        total = rounds * 3 * a * (a - 1) // 2 + a * rounds * (rounds + 1) // 2
        given = {"totals": np.zeros(1024, np.int64), "a": a, "b": b}
        devices = ("cuda",) if a * b >= 2**31 else ("cpu", "sim", "cuda")
        yield Case("count", f"{a}x{b}", given, {"totals": np.full(1024, total)}, devices=devices)
