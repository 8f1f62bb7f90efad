"""Lists of tensors as parameters."""

import numpy as np
from kit import Case, Refusal, ints, stored

PAIRS = """
@kernel
def k(xs: list[Tensor[T, N]],
      ys: list[InOut[T, 2 * N]]):  # here
    for x, y in zip(xs, ys):
        for n in grid(tiles(x.shape[0], 32)):
            y[n] = x[n]
"""
PICK = """
@kernel
def k(xs: list[InOut[f32, N]], i: int):
    x = xs[i]  # here
    for n in grid(1):
        x[n] = 0
"""


def members(name, arrays):
    return {f"{name}[{i}]": np.array(array) for i, array in enumerate(arrays)}


def step(label, shapes, view=""):
    params, grads = ([np.array(ints(-99, 99, *shape)) for shape in shapes] for _ in range(2))
    given = {"params": [(params[0], f"i32{view}"), *params[1:]], "grads": [(grads[0], f"i32{view}"), *grads[1:]]}
    want = [p - 3 * g for p, g in zip(params, grads, strict=True)]
    want[0] = eval(f"want[0]{view}")
    return Case("step", label, given | {"rate": 3}, members("params", want))


def products(k):
    xs, w = [ints(-3, 4, m, k) for m in (70, 1, 0, 128)], ints(-3, 4, k, 72)
    given = {"xs": [stored("f16", x) for x in xs], "w": stored("f16", w)}
    return Case("products", str(k), given, members("ys", [x @ w for x in xs]))


def join(*sizes):
    xs = [ints(1, 99, size) for size in sizes]
    heads = [np.where(np.arange((len(x) + 1) // 2) == 0, x[0], 0) for x in xs]
    want = {"whole": np.concatenate(xs), "ends": np.pad(np.cumsum(sizes), (0, 8 - len(sizes)))}
    return Case("join", str(len(sizes)), {"xs": xs, "L": sum(sizes)}, want | members("heads", heads))


def chain(has_extra):
    xs, extra = ints(-9, 9, 4, 50), ints(-9, 9, 4, 50)
    want = xs.cumsum(0)
    want[0] += want[-1]
    given = {"xs": list(xs)} | ({"extra": list(extra)} if has_extra else {})
    return Case("chain", str(has_extra), given, members("xs", want + has_extra * extra))


def cases():
    yield step("ranks", [(300,), (), (3, 5, 7), (2, 0), (16, 16)])
    yield step("misaligned", [(300,), (256,)], "[1:]")
    yield step("strided", [(300,), (256,)], "[::2]")
    yield from map(products, (64, 13))
    yield join(40)
    yield join(3, 70, 1, 32)
    yield Case("join", "empty", {"xs": "[]", "L": 2}, {"whole": np.zeros(2, int)})
    yield from map(chain, (False, True))
    yield Case("tuples", "", {}, {"y": np.array([11, 22, 33])})
    xs = {"xs": ["f32[3]", "f32[4]"]}
    yield Refusal("length", PAIRS, xs | {"ys": ["f32[6]"]}, ("has the length 1, but 'xs' has 2",))
    yield Refusal("extent", PAIRS, xs | {"ys": ["f32[6]", "f32[6]"]}, (r"of 'ys\[1\]' has 6", r"of 'xs\[1"))
    yield Refusal("type", PAIRS, xs | {"ys": ["f32[6]", "f16[8]"]}, (r"ys\[1\]' holds f16", r"in 'xs\[0"))
    yield Refusal("rank", PAIRS, xs | {"ys": ["f32[6]", "f32[2,4]"]}, (r"ys\[1\]' must have rank 1",))
    yield Refusal("number", PAIRS, xs | {"ys": 3}, ("must be a list of tensors",))
    yield Refusal("alias", PAIRS, xs | {"ys": "@xs"}, ("memory of its own",))
    yield from (Refusal(f"outside{i}", PICK, xs | {"i": i}, ("outside the list",)) for i in (2, -1))
