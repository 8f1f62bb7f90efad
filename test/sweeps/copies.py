"""Both sides of the copy engine's limits on boxes, ranks and coordinates."""

import numpy as np
from kit import Case, ints, stored, typed


def boxes(dtype, rows, columns):
    x = ints(0, 99, rows + 3, 2 * columns + 16)
    given = {"x": stored(dtype, x), "y": stored(dtype, -x), "BR": rows, "BC": columns}
    return Case("boxes", f"{dtype}-{rows}x{columns}", given, {"y": x + 1})


def ranks(kernel, *batch):
    a, b = ints(-1, 2, *batch, 70, 72), ints(-1, 2, 72, 64)
    want = np.roll(a, 1, -3) @ b
    want[..., 0, :, :] = 0
    return Case(kernel, "", typed("f16", a=a, b=b, c=np.full(want.shape, 7)), {"c": want})


def wide(rows, columns, depth, far):
    a, b = ints(-1, 2, rows + 8, depth + 8), ints(-1, 2, depth + 8, columns + 8)
    given = typed("f16", a=a, b=b, c=np.full((rows + 8, columns + 8), 7))
    given |= {"far": far, "BM": rows, "BN": columns, "BK": depth}
    return Case("wide", f"{rows}x{columns}x{depth}", given, {"c": a @ b})


def patches(images, rows, columns, shift):
    x, w = ints(-1, 2, 3, 9, 11, 64), ints(-1, 2, 64, 64)
    product, want = np.pad(x, ((0, 0), (0, 0), (1, 0), (0, 0)))[:, :, :-1] @ w, np.full(x.shape, 7)
    covered = np.pad(product, ((0, 0), (0, -9 % rows), (0, 0), (0, 0)))[:, -shift : 9 - shift]
    want[:, : covered.shape[1]] = covered
    given = typed("f16", x=x, w=w, y=np.full(x.shape, 7)) | {"shift": shift, "BB": images, "BH": rows, "BW": columns}
    return Case("patches", f"{images}x{rows}x{columns}-shift{shift}", given, {"y": want})


def ragged(first, last):
    a, b, want = ints(-1, 2, 200, 64), ints(-1, 2, 64, 64), np.full((200, 64), 7)
    given = typed("f16", a=a, b=b, c=want.copy()) | {"first": first, "last": last}
    want[max(first, 0) : last] = (a @ b)[max(first, 0) : last]
    return Case("ragged", f"{first}to{last}", given, {"c": want})


def cases():
    for box in (
        (2, 8, 8, 0),
        (2, 8, 8, -1),
        (1, 2, 32, 0),
        (64, 1, 1, 0),
        (4, 16, 2, 0),
        (2, 8, 12, 0),
        (1, 1, 320, 0),
    ):
        yield patches(*box)
    yield from (ragged(3, 131), ragged(3, 130), ragged(-5, 150), ragged(70, 300))
    for dtype, rows, columns in (("i8", 256, 16), ("i8", 257, 16), ("f16", 8, 256), ("f16", 8, 264), ("f32", 64, 3)):
        yield boxes(dtype, rows, columns)
    yield from (ranks("five", 2, 3, 2), ranks("six", 2, 1, 2, 2))
    yield from (
        wide(256, 32, 64, 2**31),
        wide(320, 32, 32, -(2**31)),
        wide(64, 264, 32, 2**32),
        wide(64, 32, 320, 2**62),
    )
