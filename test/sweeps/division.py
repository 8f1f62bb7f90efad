"""`//`, `%` and `cdiv` agree with Python, wherever their operands come from."""

import itertools

import numpy as np
from kit import INTEGERS, Case, indent, wrapped, write_kernel

FORMS = ("{} // {}", "{} % {}", "cdiv({}, {})")


def divide(a, b):
    return (a // b, a % b, -(-a // b)) if b else (0, 0, 0)


def tabulate(values, dtype):
    """Indexed by operation, divisor and dividend."""
    return wrapped([[divide(a, b) for a in values] for b in values], dtype).transpose(2, 0, 1)


def all_pairs(name):
    low = int(np.iinfo(INTEGERS[name]).min)
    values = range(low, low + 256)
    want = tabulate(values, INTEGERS[name])
    checksum = 0
    for result in want.transpose(1, 2, 0).ravel().tolist():
        checksum = (checksum * 1000003 + result) % 2**64
    expect = {"together": want, "alone": want, "literal": want, "host": wrapped([checksum], np.int64)}
    return Case("all_pairs", name, {"x": np.array(values, INTEGERS[name]), "LOW": low}, expect)


def edges(name):
    limits = np.iinfo(INTEGERS[name])
    half = 2 ** (limits.bits // 2)
    values = [v for v in (limits.min, -half, -3, -1, 0, 1, 7, half, limits.max - 1, limits.max) if v >= limits.min]
    count = len(values)
    device = ["t = x[:]"]
    for (k, form), (j, b) in itertools.product(enumerate(FORMS), enumerate(values)):
        device += [f"y[0, {k}, {j}, :] = {form.format('t', b)}", f"y[1, {k}, {j}, :] = {form.format('t', f'x[{j}]')}"]
        device += [f"y[2, {k}, {j}, {i}] = ({form.format(f'full([1], {a}, T)', b)})[0]" for i, a in enumerate(values)]
    body = ["for _ in grid(1):", *indent(device)]

    # The host picks each pair in turn from its parameters.
    pick = " else ".join(f"s{i} if {{0}} == {i}" for i in range(count - 1)) + f" else s{count - 1}"
    body += [f"for pair in range({count**2}):"]
    body += indent([f"j, i = pair // {count}, pair % {count}", f"a, b = {pick.format('i')}, {pick.format('j')}"])
    body += indent([f"r{k} = {form.format('a', 'b')}" for k, form in enumerate(FORMS)])
    stores = [f"y[3, {k}, j, i] = r{k}" for k in range(3)]
    stores += [f"y[4, {k}, j, i] = {form.format('x[i]', 'x[j]')}" for k, form in enumerate(FORMS)]
    stores += [f"y[5, {k}, j, i] = {form.format('x[i]', 'b')}" for k, form in enumerate(FORMS)]
    body += indent(["for _ in grid(1):", *indent(stores)])

    scalars = {f"s{i}": value for i, value in enumerate(values)}
    parameters = [f"x: Tensor[T, {count}]", f"y: Out[T, 6, 3, {count}, {count}]", *(f"{s}: T" for s in scalars)]
    given = {"x": np.array(values, INTEGERS[name])} | scalars
    want = np.stack([tabulate(values, INTEGERS[name])] * 6)
    return Case("edges", name, given, {"y": want}, source=write_kernel("edges", parameters, body))


def cases():
    yield from map(all_pairs, ("i8", "u8"))
    yield from map(edges, INTEGERS)
