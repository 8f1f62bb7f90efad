"""Arithmetic on positions is exact wherever 32 bits, an f32 or an i64 run out inside the tile."""

import numpy as np
from kit import Case, wrapped

STARTS = {
    "small": [0, -9, 2**22, 2**24, -(2**24), 2**31, 2**32, 2**40 + 2**16],
    "wrapping": [0, 2**62, 2**63, 2**63 + 2**22, 2**63 - 2**22, 2**63 + 2**24, 2**63 - 2**24, 2**63 + 2**32],
}


def spaced(stop):
    """Evenly spaced indices and masks on them, which the compiler turns into spans and lengths."""
    x = np.arange(1, 1 + 12 * 40, dtype=np.int32).reshape(12, 40)
    starts = wrapped([0, 8, 13, -5, -32, 39, 2**32, 2**63 - 9, 2**63], np.int64)
    rows, columns = np.arange(8)[:, None] * 2 - 1, starts[:, None, None] + np.arange(32)
    early = columns < stop

    def read(row, mask=True, other=0):
        inside = (row >= 0) & (row < 12) & (columns >= 0) & (columns < 40) & mask
        return np.broadcast_to(np.where(inside, x[row % 12, columns % 40], other), (len(starts), 8, 32))

    loaded = [read(rows), read(rows, early), read(rows, early & (rows < 6), -1), read(rows * rows, columns + 1 < stop)]
    loaded += [read(2), read(np.arange(32))]
    stored, added = np.zeros((len(starts), 12, 40), np.int32), np.ones((len(starts), 40), np.int32)
    given = {"x": x, "starts": starts, "stop": stop, "stored": stored.copy(), "added": added.copy()}
    for i, r, c in np.argwhere(loaded[1]):
        stored[i, rows[r, 0], columns[i, 0, c]] = rows[r, 0] + columns[i, 0, c]
        added[i, columns[i, 0, c]] = 6
    expect = {"loaded": np.stack(loaded, axis=1), "stored": stored, "added": added, "old": loaded[1][:, 1] > 0}
    return Case("spaced", f"to{stop}", given, expect)


def cases():
    yield from map(spaced, (22, -3, 2**63 - 1))
    for label, starts in STARTS.items():
        rows, columns = (wrapped([start - back for start in starts], np.int64) for back in (7, 30))
        m = rows[:, None, None, None] + np.arange(16)[:, None]
        n = columns[:, None, None] + np.arange(64)
        row_j, column_i = rows[:, None, None], columns[:, None, None, None]
        first, second = rows.astype(np.int32)[:, None, None, None], columns.astype(np.uint32)[:, None, None]
        near = np.arange(16)[:, None] + first >= np.arange(64) - second
        tests = (near, m < n, m >= n * 3, m == n, m - n <= 7, m + 5 > n, n - m != row_j, m + n < column_i)
        flags = sum(test.astype(np.uint8) << bit for bit, test in enumerate(reversed(tests)))
        expect = {"flags": flags, "gaps": (m - n).astype(np.float32), "low": (m * -2 + n).astype(np.int32)}
        expect["distances"] = np.abs(m - n).astype(np.float32)
        yield Case("compare", label, {"rows": rows, "columns": columns}, expect)
