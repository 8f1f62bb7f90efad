"""A float made of integers and constants alone keeps its digits if it meets an f64."""

import numpy as np
from kit import Case


def cases():
    x, ids, i = np.array([1.5, -2.25, 3]), np.int32([1, 2, 3]), np.arange(3)
    third = float(np.float32(1) / np.float32(3))
    rows = [x / 3, x * np.where(x > 0, 0.1, 0.2), x + i * 0.1, x / 3**0.5, x * 0.1, x * -ids / 7, np.cos(0.3 * i)]
    rows += [ids / 3, x + 0.3, x * third, x * third, x * float(np.float32(0.1)), 0 * x + 1 / 3]
    narrow = i.astype(np.float32) * np.float32(0.1)
    yield Case("meet", "", {"x": x, "ids": ids}, {"y": np.array(rows), "narrow": narrow}, 1e-15)
