"""Cases for the families of AMD's instructions that matmuls and attention lack."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import triton
import triton.language as tl
from cases import E2M1, PLAIN_TYPES, RANDOM, SMALL_FLOATS, Array, Buffer, Case, make_buffer
from triton.language.extra import libdevice

COUNT = 1024
N = tl.constexpr(COUNT)


@triton.jit
def store_rows(out, rows):
    for row in tl.static_range(len(rows)):
        tl.store(out + row * N + tl.arange(0, N), rows[row].to(out.dtype.element_ty))


@triton.jit
def combine_integers(x, y):
    count = y & (x.dtype.primitive_bitwidth - 1)
    unsigned: tl.constexpr = tl.core.get_int_dtype(x.dtype.primitive_bitwidth, False)
    u, v = x.to(unsigned), y.to(unsigned)
    sums = (x + y, x - y, x * y + x, x // y, x % y, u // v, x // 7, tl.abs(x))
    bits = (x << count, x >> count, u >> count.to(u.dtype), (x & y) | (~x & count), x ^ ~y, (x >> 3) & 15)
    choices = (tl.minimum(x, y), tl.maximum(u, v), tl.where(x < y, x, count), (u >= v) & (x != 3))
    return sums + bits + choices


@triton.jit
def integers(a, b, out):
    store_rows(out, combine_integers(tl.load(a + tl.arange(0, N)), tl.load(b + tl.arange(0, N))))


@triton.jit
def scalars(a, b, out):
    """What is the same in all lanes goes to the scalar unit."""
    rows = combine_integers(tl.load(a + tl.program_id(0)), tl.load(b + tl.program_id(0)))
    for row in tl.static_range(len(rows)):
        tl.store(out + row * tl.num_programs(0) + tl.program_id(0), rows[row].to(tl.int64))


def make_integers(element: str, *, are_scalars: bool = False) -> Case:
    kind = np.dtype(PLAIN_TYPES[element])
    bits, count = 8 * kind.itemsize, 64 if are_scalars else COUNT
    x, y = RANDOM.integers(1 - 2 ** (bits - 1), 2 ** (bits - 1), (2, count), kind)
    y >>= RANDOM.integers(0, bits - 1, count, kind)
    y[y == 0] = 1
    shift, u, v = y & (bits - 1), x.view(f"u{kind.itemsize}"), y.view(f"u{kind.itemsize}")
    rows = [x + y, x - y, x * y + x, (x - np.fmod(x, y)) // y, np.fmod(x, y), u // v, (x - np.fmod(x, 7)) // 7, abs(x)]
    rows += [x << shift, x >> shift, u >> shift.view(u.dtype), (x & y) | (~x & shift), x ^ ~y, (x >> 3) & 15]
    rows += [np.minimum(x, y), np.maximum(u, v), np.where(x < y, x, shift), (u >= v) & (x != 3)]
    expected = np.stack([row.astype(np.int64) for row in rows])
    arguments = {"a": Buffer(element, x), "b": Buffer(element, y), "out": Buffer("i64", np.zeros_like(expected))}
    return Case(scalars, arguments, {}, expected, count) if are_scalars else Case(integers, arguments, {}, expected)


@triton.jit
def floats(a, b, out):
    x, y = tl.load(a + tl.arange(0, N)), tl.load(b + tl.arange(0, N))
    wide: tl.constexpr = tl.float64 if x.dtype == tl.float64 else tl.float32
    p, q = x.to(wide), y.to(wide)
    exact = (
        x + y,
        x - y,
        x * y,
        tl.abs(x) * -y,
        tl.minimum(x, y),
        tl.maximum(x, y, tl.PropagateNan.ALL),
        tl.where(x < y, x, y),
    )
    whole = (tl.floor(p), tl.ceil(p), libdevice.rint(p), x.to(tl.int32), x.to(tl.int64) * 3, tl.abs(x).to(tl.uint32))
    rounded = (p / q, tl.sqrt(tl.abs(p))) if wide == tl.float64 else (tl.div_rn(p, q), tl.sqrt_rn(tl.abs(p)))
    narrowed = (x.to(tl.float32), x.to(tl.float16), tl.clamp(x, 0.0, 1.0))
    store_rows(out, exact + whole + rounded + narrowed)


def make_floats(element: str) -> Case:
    x, y = (RANDOM.normal(0, 20, (2, COUNT)) * 2.0 ** RANDOM.integers(-8, 2, (2, COUNT))).astype(PLAIN_TYPES[element])
    p, q = (each.astype(np.promote_types(x.dtype, np.float32)) for each in (x, y))
    rows = [x + y, x - y, x * y, abs(x) * -y, np.minimum(x, y), np.maximum(x, y), np.minimum(x, y)]
    rows += [np.floor(p), np.ceil(p), np.rint(p), np.trunc(p), np.trunc(p) * 3, np.trunc(abs(p))]
    expected = np.array(
        [*rows, p / q, np.sqrt(abs(p)), x.astype(np.float32), x.astype(np.float16), x.clip(0, 1)], np.float64
    )
    arguments = {"a": Buffer(element, x), "b": Buffer(element, y), "out": Buffer("fp64", np.zeros_like(expected))}
    return Case(floats, arguments, {}, expected)


@triton.jit
def functions(a, out):
    x = tl.load(a + tl.arange(0, N))
    powers = (tl.exp(-x), tl.exp2(-x), tl.log(x), tl.log2(x), tl.rsqrt(x), libdevice.pow(x, -x))
    others = (tl.sin(x * x * x), tl.cos(x), tl.erf(x), libdevice.tanh(x), libdevice.atan(x))
    store_rows(out, powers + others)


def make_functions(element: str, tolerance: float) -> Case:
    x = RANDOM.integers(1, 256, COUNT) / 4
    rows = [np.exp(-x), np.exp2(-x), np.log(x), np.log2(x), x**-0.5, x**-x]
    expected = np.array([*rows, np.sin(x**3), np.cos(x), [math.erf(each) for each in x], np.tanh(x), np.arctan(x)])
    arguments = {"a": make_buffer(x, element), "out": make_buffer(np.zeros_like(expected), "fp64")}
    return Case(functions, arguments, {}, expected, tolerance=tolerance)


@triton.jit
def conversions(a, b, out):
    wide, narrow = tl.load(a + tl.arange(0, N)), tl.load(b + tl.arange(0, N))
    bits = wide.to(narrow.dtype).to(tl.uint8, bitcast=True)
    widened = (narrow.to(tl.float32), narrow.to(tl.float16), narrow.to(tl.bfloat16))
    narrowed = (bits, wide.to(tl.bfloat16), wide.to(tl.float16, fp_downcast_rounding="rtz"))
    store_rows(out, widened + narrowed)


def keep_bits(values: Array, bits: int, rounding: np.ufunc) -> Array:
    fraction, exponent = np.frexp(values)
    return np.ldexp(rounding(fraction * 2**bits), exponent - bits)


def make_conversions(element: str) -> Case:
    wide = (RANDOM.choice([-1, 1], COUNT) * 2 ** RANDOM.uniform(-5, 10, COUNT)).astype(np.float32)
    largest = {"fp8e4nv": 448, "fp8e4b8": 240}.get(element, np.inf)
    rounded = keep_bits(wide, SMALL_FLOATS[element][0] + 1, np.rint).clip(-largest, largest)
    narrow = make_buffer(rounded, element)
    expected = np.array([*[rounded] * 3, narrow.bits, keep_bits(wide, 8, np.rint), keep_bits(wide, 11, np.trunc)])
    arguments = {"a": Buffer("fp32", wide), "b": narrow, "out": make_buffer(np.zeros_like(expected), "fp32")}
    return Case(conversions, arguments, {}, expected)


@triton.jit
def count_collatz_steps(x):
    steps = 0
    while x != 1:
        if x % 2 != 0:
            x = 3 * x + 1
            steps += 1
        x //= 2
        steps += 1
    return steps


@triton.jit
def divergence(a, out, n):
    places = tl.program_id(0) * 256 + tl.arange(0, 256)
    x = tl.load(a + places, places < n, 1)
    tl.store(out + places, tl.map_elementwise(count_collatz_steps, x), (places < n) & (x % 3 != 0))


def make_divergence() -> Case:
    x = RANDOM.integers(1, 1000, 496)
    rest, steps = x, np.zeros_like(x)
    while (rest != 1).any():
        rest, steps = np.where(rest == 1, 1, np.where(rest % 2, 3 * rest + 1, rest // 2)), steps + (rest != 1)
    arguments = {"a": make_buffer(x, "i32"), "out": make_buffer(np.full(x.size, -1), "i32"), "n": x.size}
    return Case(divergence, arguments, {}, np.where(x % 3, steps, -1), 2, is_small=False)


@triton.jit
def exchanges(a, out):
    x = tl.load(a + tl.arange(0, N))
    square = x.reshape(32, 32)
    sums = (x + tl.sum(x), x + tl.max(x), x + tl.argmin(x, 0), (square + tl.sum(square, 0)[None, :]).reshape(N))
    moves = (tl.cumsum(x), tl.sort(x), tl.flip(x, 0), square.T.reshape(N), tl.gather(x, tl.arange(0, N) * 7 % N, 0))
    counts = (tl.histogram(tl.abs(x).to(tl.int32), N),)
    store_rows(out, sums + moves + counts)


def make_exchanges(element: str) -> Case:
    x = RANDOM.integers(-20, 21, COUNT)
    square = x.reshape(32, 32)
    rows = [x + x.sum(), x + x.max(), x + x.argmin(), (square + square.sum(0)).ravel()]
    rows += [x.cumsum(), np.sort(x), x[::-1], square.T.ravel(), x[np.arange(COUNT) * 7 % COUNT]]
    expected = np.array([*rows, np.bincount(abs(x), minlength=COUNT)])
    arguments = {"a": make_buffer(x, element), "out": make_buffer(np.zeros_like(expected), "fp32")}
    return Case(exchanges, arguments, {}, expected)


@triton.jit
def atomics(a, out):
    places = tl.arange(0, 512)
    x = tl.load(a + tl.program_id(0) * 512 + places)
    tl.atomic_add(out + places, x, sem="relaxed")
    tl.atomic_add(out + 512 + places % 5, x, x > 0)
    if x.dtype != tl.float16:
        tl.atomic_max(out + 1024 + places, x)
        tl.atomic_min(out + 1536 + places, x)
    if x.dtype.is_int():
        tl.atomic_and(out + 2048 + places, x)
        tl.atomic_or(out + 2560 + places, x)
        tl.atomic_xor(out + 3072 + places, x)


def make_atomics(element: str) -> Case:
    x, before = RANDOM.integers(-9, 10, (3, 512)), RANDOM.integers(1, 8, (7, 512))
    expected = before.copy()
    np.add.at(expected[1], np.arange(512) % 5, x.clip(0).sum(0))
    operations = {0: np.add} | ({} if element == "fp16" else {2: np.maximum, 3: np.minimum})
    operations |= {4: np.bitwise_and, 5: np.bitwise_or, 6: np.bitwise_xor} if element[0] == "i" else {}
    for row, operation in operations.items():
        expected[row] = operation(before[row], operation.reduce(x))
    return Case(atomics, {"a": make_buffer(x, element), "out": make_buffer(before, element)}, {}, expected, 3)


@triton.jit
def lock(flag, out):
    while tl.atomic_cas(flag, 0, 1) == 1:
        pass
    places = out + tl.arange(0, 256)
    tl.store(places, tl.load(places) + tl.program_id(0))
    tl.debug_barrier()
    tl.atomic_xchg(flag, 0)


def make_lock() -> Case:
    arguments = {"flag": make_buffer(np.zeros(4), "i32"), "out": make_buffer(np.arange(256), "i32")}
    return Case(lock, arguments, {}, np.arange(256) + 15, 6)


@triton.jit
def mixed_product(a, b, scales, out, M: tl.constexpr, FORMAT: tl.constexpr):
    """With a `FORMAT`, `b` is MXFP4."""
    rows, columns, depth = tl.arange(0, M)[:, None], tl.arange(0, M)[None, :], tl.arange(0, 128)
    left = tl.load(a + rows * 128 + depth[None, :])
    if FORMAT is None:
        total = tl.dot(left, tl.load(b + columns * 128 + depth[:, None]))
    else:
        right = tl.load(b + columns * 64 + tl.arange(0, 64)[:, None])
        total = tl.dot_scaled(left, None, FORMAT, right, tl.load(scales + rows * 4 + tl.arange(0, 4)[None, :]), "e2m1")
    tl.store(out + rows * M + columns, total.to(tl.float32))


def make_mixed_product(left: str, right: str, size: int, **options: int) -> Case:
    a, codes, powers = (
        RANDOM.integers(-3, 4, (size, 128)),
        RANDOM.integers(0, 16, (size, 128)),
        RANDOM.integers(-2, 3, (size, 4)),
    )
    arguments = {"a": make_buffer(a, left), "scales": Buffer("u8", (powers + 127).astype(np.uint8))}
    if right == "e2m1":
        b, form = E2M1[codes] * np.repeat(2.0**powers, 32, 1), {"fp8e4nv": "e4m3"}.get(left, left)
        arguments["b"] = Buffer("u8", (codes[:, ::2] | codes[:, 1::2] << 4).astype(np.uint8))
    else:
        b, form = codes - 8, None
        arguments["b"] = make_buffer(b, right)
    arguments["out"] = make_buffer(np.zeros((size, size)), "fp32")
    return Case(mixed_product, arguments, {"M": size, "FORMAT": form}, a @ b.T, options=options)


def list_family_cases(small_floats: tuple[str, ...]) -> Iterator[tuple[str, Case]]:
    for size in (16, 32):
        yield f"mixed_fp8_{size}", make_mixed_product(*small_floats, 64, matrix_instr_nonkdim=size)
        yield f"mixed_fp4_{size}", make_mixed_product("fp8e4nv", "e2m1", 64, matrix_instr_nonkdim=size)
    yield "mixed_bf16", make_mixed_product("bf16", "e2m1", 64)
    # Too small for an MFMA.
    for element in ("fp16", "bf16", "i8"):
        yield f"dot_{element}", make_mixed_product(element, element, 2)
    for element in ("i8", "i16", "i32", "i64"):
        yield f"integers_{element}", make_integers(element)
    for element in ("i32", "i64"):
        yield f"scalars_{element}", replace(make_integers(element, are_scalars=True), is_small=False)
    for element in ("fp16", "fp32", "fp64"):
        yield f"floats_{element}", make_floats(element)
    yield "functions_fp32", make_functions("fp32", 2e-6)
    yield "functions_fp64", make_functions("fp64", 1e-14)
    for element in small_floats:
        yield f"conversions_{element}", make_conversions(element)
    yield "divergence", make_divergence()
    for element in ("fp16", "fp32", "i64"):
        yield f"exchanges_{element}", make_exchanges(element)
    for element in ("fp16", "fp32", "i32", "i64"):
        yield f"atomics_{element}", make_atomics(element)
        yield f"atomics_global_{element}", replace(make_atomics(element), is_small=False)
    yield "lock", make_lock()
