"""Loads and stores that take steps along a row, and become ones of whole runs."""

from itertools import product

import numpy as np
from kit import Case, ints, stored


def unzip(dtype, step, fill):
    x, count = ints(1, 99, 5, 144), 144 // step + 3
    want = np.pad(x, ((0, 0), (0, count * step - 144)), constant_values=fill).reshape(5, count, step).transpose(2, 0, 1)
    given = {"x": stored(dtype, x), "STEP": step, "M": count, "fill": fill}
    return Case("unzip", f"{dtype}-{step}-{fill}", given, {"y": want})


def zip_rows(dtype, step, how, width):
    x = ints(1, 99, step, 5, 37)
    parts = x.copy()
    parts[1] = {"gap": 0, "read": x[1] + 1}.get(how, x[1])
    want = np.pad(parts.transpose(1, 2, 0).reshape(5, -1)[:, int(how == "early") :], ((0, 0), (0, width)))[:, :width]
    given = {"x": stored(dtype, x), "N": width, "how": how}
    return Case("zip_rows", f"{dtype}-{step}-{how}-{width}", given, {"y": want})


def weave(height, width):
    x = ints(1, 99, 2, 2, height, width)
    want = x.transpose(2, 0, 3, 1).reshape(2 * height, -1)
    return Case("weave", f"{height}x{width}", {"x": stored("bf16", x)}, {"y": want})


def cases():
    yield from (unzip(*each) for each in product(("u8", "bf16", "f32"), (2, 3, 4), (0, 7)))
    for (dtype, step), how in product((("bf16", 2), ("f32", 3), ("u8", 4)), ("plain", "gap", "early", "read")):
        yield from (zip_rows(dtype, step, how, width) for width in (64, 160))
    yield from (weave(*each) for each in ((8, 32), (5, 21)))
