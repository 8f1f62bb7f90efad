"""Arithmetic on positions is exact wherever 32 bits, an f32 or an i64 run out inside the tile."""

import numpy as np
from kit import Case, wrapped

STARTS = {
    "small": [0, -9, 2**22, 2**24, -(2**24), 2**31, 2**32, 2**40 + 2**16],
    "wrapping": [0, 2**62, 2**63, 2**63 + 2**22, 2**63 - 2**22, 2**63 + 2**24, 2**63 - 2**24, 2**63 + 2**32],
}


def cases():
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
