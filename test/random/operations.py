"""The straight-line statements that a generated kernel is made of."""

import math
from dataclasses import replace

from builder import SMALL, Axis, Value, count, write_list
from program import FLOATS, INTEGERS, NUMBERS, TYPES, WHOLE, count_bits

OPERATIONS = {}
TILES = (1, 1, 2, 2, 2, 3)
# Above the documented bounds of the fast functions, plus a rounding to the type.
TOLERANCE = {"f16": 4e-3, "bf16": 2e-2, "f32": 1e-3, "f64": 1e-9}


def operation(weight):
    def register(function):
        OPERATIONS[function] = weight
        return function

    return register


def get_total_type(dtype):
    """What sums and products of `dtype` give. Narrow floats widen to f32, and narrow integers to i32."""
    return dtype if count_bits(dtype) >= 32 else "f32" if dtype in WHOLE else "i32"


def drop(shape, axis):
    return shape[:axis] + shape[axis + 1 :]


def swap(shape, axis, new):
    return (*shape[:axis], new, *shape[axis + 1 :])


def fill(b, x):
    """`x` with every axis full."""
    if not any(axis.span for axis in x.shape):
        return x
    value = "True" if x.dtype == "bool" else 1
    return b.read(b.define(f"pad({x}, {value})", x.dtype, [Axis(axis.capacity) for axis in x.shape], max(x.bound, 1)))


# Creating and elementwise.


@operation(2)
def create(b):
    shape, dtype = b.draw_shape(b.choose([1, 2, 2, 4, 5])), b.choose(NUMBERS)
    form = b.choose(["zeros", "full", "scalar", "index"])
    if form == "index":
        axis = shape[0]
        b.define(f"{axis}.index + {axis}.stop" if axis.span else f"arange({axis})", "i64", [axis])
    elif form == "zeros":
        b.define(f"zeros({write_list(shape)}, {dtype})", dtype, shape, 0)
    else:
        value = 3 if form == "full" else b.add_scalar(3, dtype)
        b.define(f"full({write_list(shape)}, {value}, {dtype})", dtype, shape, 3)


@operation(4)
def convert(b):
    x = b.pick()
    b.unread.add(b.convert(x, b.choose(TYPES)).name)


@operation(8)
def integer_arithmetic(b):
    x = b.pick(INTEGERS)
    form = b.choose(
        [f"{{0}} {operator} {{1}}" for operator in ("+", "-", "*", "//", "%", "&", "|", "^")]
        + [f"{function}({{0}}, {{1}})" for function in ("cdiv", "mulhi", "maximum", "minimum")]
        + ["{0} << ({1} & 71)", "{0} >> ({1} & 71)", "~{0}", "abs({0})", "{0} ** 3", "clamp({0}, 2, 99)"]
        + ["-{0}"] * (x.dtype[0] == "i")
    )
    y = b.choose([0, 1, 2, 7, 16, 100]) if "{1}" not in form or b.chance(0.3) else b.match_loosely(x.dtype, x.shape)
    b.define(form.format(x, y), x.dtype, x.shape)


@operation(6)
def float_arithmetic(b):
    x = b.pick(FLOATS)
    form = b.choose(["{} + {}", "{} - {}", "{} * {}", "fma({}, {}, 1)"])
    multiplies = "+" not in form and "-" not in form
    limit = math.isqrt(WHOLE[x.dtype] - 1) if multiplies else WHOLE[x.dtype] // 2
    x, y = b.tame(x, limit), b.tame(b.match_loosely(x.dtype, x.shape), limit)
    b.define(form.format(x, y), x.dtype, x.shape, x.bound * y.bound + 1 if multiplies else x.bound + y.bound)


@operation(4)
def exact_float_function(b):
    x = b.pick(FLOATS)
    form = b.choose(["-{}", "abs({})", "floor({})", "ceil({})", "round({})", "clamp({}, -3, 2)", "maximum", "minimum"])
    if "{}" in form:
        b.define(form.format(x), x.dtype, x.shape, x.bound)
    else:
        y = b.match_loosely(x.dtype, x.shape)
        b.define(f"{form}({x}, {y})", x.dtype, x.shape, max(x.bound, y.bound))


@operation(3)
def approximate_function(b):
    x = b.tame(b.pick(FLOATS), 8)
    precise = b.choose(["", ", precise=True", ", fast=True"])
    signed, positive = f"{x} * 0.25", f"(abs({x}) + 0.5)"
    forms = [f"{name}({signed}{precise})" for name in ("exp", "exp2", "sin", "cos", "tanh", "erf", "sigmoid")]
    forms += [f"{name}({positive}{precise})" for name in ("log", "log2", "log1p", "sqrt", "rsqrt")]
    forms += [f"div({x}, {positive}{precise})", f"3 / {positive}", f"{positive} ** 1.5", f"{x} // 4 + {x} % 4"]
    b.store(Value(b.choose(forms), x.dtype, x.shape), TOLERANCE[x.dtype])


@operation(4)
def compare(b):
    x = b.pick(NUMBERS)
    if x.dtype in FLOATS and b.chance(0.2):
        b.define(f"isnan({x})", "bool", x.shape)
    else:
        operator = b.choose(["<", "<=", ">", ">=", "==", "!="])
        b.define(f"{x} {operator} {b.match_loosely(x.dtype, x.shape)}", "bool", x.shape)


@operation(1)
def logic(b):
    x = b.pick(["bool"])
    b.define(f"~{x} {b.choose('&|^')} {b.match_loosely('bool', x.shape)}", "bool", x.shape)


@operation(3)
def select(b):
    x = b.pick()
    condition, y = b.match_loosely("bool", x.shape), b.match_loosely(x.dtype, x.shape)
    b.define(f"where({condition}, {x}, {y})", x.dtype, x.shape, max(x.bound, y.bound))


@operation(2)
def bitcast(b):
    # A computed float could be either zero or any NaN, so only a loaded one shows its bits.
    x = fill(b, b.pick(INTEGERS, TILES, SMALL) if b.chance(0.8) else b.make(b.choose(WHOLE), b.draw_shape(1)))
    bits = x.shape[-1].capacity * count_bits(x.dtype)
    dtype = b.choose(
        t
        for t in (*TYPES[1:], "i4", "u4")
        if bits % count_bits(t) == 0 and bits <= 8 * count_bits(t) * x.shape[-1].capacity
    )
    shape = swap(x.shape, len(x.shape) - 1, Axis(bits // count_bits(dtype)))
    if dtype in TYPES:
        b.define(f"{x}.bitcast({dtype})", dtype, shape)
    else:
        wider = b.choose(["i8", "i32", "f16", "bf16", "f32"])
        b.define(f"{x}.bitcast({dtype}).to({wider})", wider, shape, 15)


# Shapes.


def rearrange(b, x, expression, shape):
    b.define(expression, x.dtype, shape, x.bound)


@operation(3)
def permute(b):
    x = b.pick(ranks=(2, 2, 3, 4, 5))
    order = b.random.sample(range(len(x.shape)), len(x.shape))
    if len(order) == 2:
        rearrange(b, x, f"{x}.T", x.shape[::-1])
    else:
        rearrange(b, x, f"permute({x}, {order})", [x.shape[i] for i in order])


@operation(2)
def reshape(b):
    x = fill(b, b.pick(ranks=(*TILES, 4, 5)))
    shape, left = [], count(x.shape)
    for _ in range(b.between(0, 3)):
        shape.append(b.choose(size for size in range(1, min(left, 256) + 1) if left % size == 0))
        left //= shape[-1]
    rearrange(b, x, f"reshape({x}, {[*shape, left]})", map(Axis, [*shape, left]))


@operation(2)
def broadcast(b):
    x = b.pick(ranks=(0, 1, 2), most=SMALL // 2)
    at = b.between(0, len(x.shape))
    shape = [*x.shape[:at], b.draw_axis(SMALL // count(x.shape)), *x.shape[at:]]
    stretch = write_list(None if i == at else ":" for i in range(len(shape))) if x.shape else ""
    rearrange(b, x, f"broadcast({x}{stretch}, {write_list(shape)})", shape)


@operation(3)
def cut(b):
    x = fill(b, b.pick(ranks=TILES))
    axis = b.between(0, len(x.shape) - 1)
    size, before = x.shape[axis].capacity, ":, " * axis
    start, step, form = b.choose([0, size // 2, b.between(0, size - 1)]), b.choose([1, 1, 2, 3]), b.between(0, 3)
    if form == 0:
        rearrange(b, x, f"flip({x}, {axis})", x.shape)
    elif form == 1:
        rearrange(b, x, f"{x}[{before}{start - size}]", drop(x.shape, axis))
    else:
        stop = b.choose([size, b.between(start + 1, size)])
        shape = swap(x.shape, axis, Axis(len(range(start, stop, step))))
        rearrange(b, x, f"{x}[{before}{start}:{stop}:{step}]", shape)


@operation(2)
def join(b):
    x = fill(b, b.pick(ranks=TILES, most=4 * SMALL))
    axis = b.between(0, len(x.shape) - 1)
    if b.chance(0.5):
        y, axis = b.match(x.dtype, x.shape), axis + b.between(0, 1)
        expression, shape = f"stack([{x}, {y}], {axis})", [*x.shape[:axis], Axis(2), *x.shape[axis:]]
    else:
        size = x.shape[axis].capacity
        y = b.match(x.dtype, swap(x.shape, axis, Axis(b.choose([size, b.draw_capacity(size)]))))
        expression, shape = f"cat([{x}, {y}], {axis})", swap(x.shape, axis, Axis(size + y.shape[axis].capacity))
    b.define(expression, x.dtype, shape, max(x.bound, y.bound))


@operation(1)
def trim(b):
    x = fill(b, b.pick(ranks=TILES))
    shape = [b.choose([axis, *(a for a in b.axes if a.capacity == axis.capacity and a.span)][-2:]) for axis in x.shape]
    rearrange(b, x, f"trim({x}, {write_list(shape)})", shape)


def draw_positions(b, shape, size):
    """Indices into `size` positions, some of them outside."""
    return b.read(b.define(f"{b.match('i32', shape)} % {size + 2} - 1", "i32", shape))


@operation(2)
def pick(b):
    x = b.pick(ranks=TILES, most=4 * SMALL)
    if b.chance(0.4):
        rearrange(b, x, f"{x}[{draw_positions(b, (), x.shape[0].capacity)}]", x.shape[1:])
    else:
        axis = b.between(0, len(x.shape) - 1)
        shape = swap(x.shape, axis, b.draw_axis(SMALL // count(drop(x.shape, axis))))
        rearrange(b, x, f"gather({x}, {draw_positions(b, shape, x.shape[axis].capacity)}, {axis})", shape)


# Reductions, scans and dots.

# Composes affine maps, which does not commute.
COMPOSE = "lambda p, q: (p[0] * q[0], p[1] * q[0] + q[1])"


def prepare_total(b, x, terms, multiplies):
    """`x`, such that `terms` of its elements sum or multiply exactly; and the bound of that."""
    if x.dtype not in WHOLE:
        return (b.read(b.define(f"{x} | 1", x.dtype, x.shape)) if multiplies else x), math.inf
    if multiplies:
        return b.read(b.define(f"where({x} < 0, -1.0, 1.0).to({x.dtype})", x.dtype, x.shape, 1)), 1
    x = b.tame(x, WHOLE[get_total_type(x.dtype)] // terms)
    return x, x.bound * terms


@operation(8)
def reduce(b):
    name = b.choose(["sum", "sum", "sum", "prod", "max", "max", "min", "argmax", "argmin", "any", "all"])
    x = b.pick(["bool"] if name in ("any", "all") else NUMBERS, (*TILES, 4))
    axis, keeps = b.choose([None, *range(len(x.shape)), *range(len(x.shape))]), b.chance(0.2)
    kept = [Axis(1) if axis in (None, i) else a for i, a in enumerate(x.shape) if keeps or axis not in (None, i)]
    dtype, bound = "i64" if name.startswith("arg") else x.dtype, math.inf
    if name in ("sum", "prod"):
        x, bound = prepare_total(b, x, count(x.shape) // count(kept), name == "prod")
        dtype = get_total_type(dtype)
    b.define(f"{name}({x}, axis={axis}, keepdims={keeps})", dtype, kept, bound)


@operation(3)
def scan(b):
    name, x = b.choose(["cumsum", "cumsum", "cumprod"]), b.pick(NUMBERS, TILES, 4 * SMALL)
    axis = b.between(0, len(x.shape) - 1)
    x, bound = prepare_total(b, x, x.shape[axis].capacity, name == "cumprod")
    b.define(f"{name}({x}, {axis}, reverse={b.chance(0.4)})", get_total_type(x.dtype), x.shape, bound)


@operation(2)
def combine(b):
    x = b.pick(INTEGERS, TILES, 2 * SMALL)
    pair, axis = f"({x} | 1, {b.match(x.dtype, x.shape)})", b.between(0, len(x.shape) - 1)
    if b.chance(0.5):
        b.define(f"reduce({COMPOSE}, {pair}, (1, 0), {axis})[1]", x.dtype, drop(x.shape, axis))
    else:
        b.define(f"scan({COMPOSE}, {pair}, {axis}, reverse={b.chance(0.4)})[1]", x.dtype, x.shape)


@operation(1)
def sort(b):
    keys = b.pick(NUMBERS, TILES, SMALL // 2)
    how = f"{b.between(0, len(keys.shape) - 1)}, descending={b.chance(0.4)}"
    if b.chance(0.5):
        rearrange(b, keys, f"sort({keys}, {how})", keys.shape)
    else:
        x = b.match(b.choose(TYPES), keys.shape)
        rearrange(b, x, f"sort(({keys}, {x}), {how})[1]", keys.shape)


def write_product(b, left, right):
    precision = {"f32": "tf32", "f8e4m3": "fast", "f8e5m2": "fast"}.get(left.dtype)
    if precision and b.chance(0.5):
        return f'dot({left}, {right}, precision="{precision}")'
    return f"{left} @ {right}"


@operation(4)
def dot(b):
    dtype = b.choose(["f16", "f16", "bf16", "bf16", "f32", "f64", "f8e4m3", "f8e5m2", "i8", "u8", "i32"])
    # Other types may take a multiply-add for each term.
    most = 16 * SMALL if count_bits(dtype) <= 16 else SMALL
    left = b.tame(b.pick(ranks=(2, 2, 2, 3), most=most), 2, dtype)
    *batch, rows, depth = left.shape
    columns = b.draw_axis(min(64, most // count([*batch, max(rows, depth, key=lambda axis: axis.capacity)])))
    other = b.choose(["f8e4m3", "f8e5m2"]) if dtype.startswith("f8") else dtype
    if batch or b.chance(0.5):
        right = b.tame(b.match(other, (*batch, depth, columns)), 2)
    else:
        right = b.tame(b.match(other, (columns, depth)), 2)
        right = replace(right, name=f"{right}.T")
    b.define(write_product(b, left, right), get_total_type(dtype), (*batch, rows, columns), 4 * depth.capacity)


# Memory.


@operation(3)
def load(b):
    b.load(b.choose(TYPES), b.draw_shape(b.choose([0, *TILES, 4, 5])), b.choose([math.inf, 4]))


@operation(2)
def load_result(b):
    """Reads what an earlier grid wrote."""
    earlier = [(result, rank) for item, result, rank in b.results if item != b.item and rank <= 4]
    if not earlier:
        return load(b)
    result, rank = b.choose(earlier)
    shape = b.draw_shape(rank - 1)
    indices = [f"{b.item} // 2", *(axis.span or f"span(0, {axis})" for axis in shape)]
    return rearrange(b, result, f"{result}{write_list(indices)}", shape)


@operation(3)
def gather(b):
    shape, dtype, size = b.draw_shape(b.between(1, 2), 128), b.choose(TYPES), b.between(1, 40)
    places = [(draw_positions(b, shape, size), size)]
    if b.chance(0.5):
        axis, at = b.draw_axis(SMALL // count(shape)), b.between(0, 1)
        places.insert(at, b.write_index(axis, b.chance(0.5)))
        shape = (*shape, axis) if at else (axis, *shape)
    indices, extents = zip(*places, strict=True)
    place = b.add_tensor("Tensor", dtype, extents) + write_list(indices)
    if b.chance(0.5):
        place = f"load({place}, {b.match_loosely('bool', shape)}, {b.match_loosely(dtype, shape)})"
    b.define(place, dtype, shape)


@operation(2)
def scatter(b):
    x = b.pick(ranks=(1, 2), most=4 * SMALL)
    first, *others = x.shape
    positions = f"{first}.index - {first}.start" if first.span else f"arange({first})"
    extents, indices = zip(*[(a.capacity, f"{a} - {a}.start" if a.span else ":") for a in x.shape], strict=True)
    tensor = b.add_tensor("InOut", x.dtype, [b.items, *extents])
    # 7919 is a prime above every capacity, so no position repeats.
    place = write_list([b.item, f"({positions}) * 7919 % {first.capacity + 1} - 1", *indices[1:]])
    b.emit(f"store({tensor}{place}, {x}, {b.match_loosely('bool', (first, *others))})")


@operation(3)
def store_and_reload(b):
    x = b.pick(ranks=(1, 2, 2, 3), most=4 * SMALL)
    extents = [axis.capacity for axis in x.shape]
    if b.chance(0.5):
        memory, own = b.name("t"), []
        b.emit(f"{memory} = scratch({extents}, {x.dtype}, zero=True)")
    else:
        memory, own = b.add_tensor("InOut", x.dtype, [b.items, *extents], 2), [b.item]
    starts = [f"{a} - {a}.start" if a.span else f"span(0, {a})" for a in x.shape]
    b.emit(f"{memory}{write_list(own + starts)} = {x}")
    moved = [f"{start} + {b.choose([0, 0, 1, -3])}" for start in b.random.sample(starts, len(starts))]
    shape = [x.shape[starts.index(index.rsplit(" + ", 1)[0])] for index in moved]
    b.define(f"{memory}{write_list(own + moved)}", x.dtype, shape, max(x.bound, 2))


@operation(1.5)
def update_windows(b):
    """The rows of a writable view overlap, so each update sees part of the last."""
    x = b.pick(["i32", "u8", "i64"], [1], 4 * SMALL)
    axis, rows = x.shape[0], b.between(2, 3)
    step = b.between(1, axis.capacity)
    data = b.draw_data(x.dtype, [b.items, axis.capacity + (rows - 1) * step], 9)
    tensor = b.add_tensor("InOut", x.dtype, [b.items, rows, axis.capacity], data=data)
    b.program.tensors[tensor].view = f".unfold(1,{axis.capacity},{step})"
    places = [f"{tensor}[{b.item}, {row}, {f'{axis} - {axis}.start' if axis.span else ':'}]" for row in range(rows)]
    for place in b.random.sample(places, rows):
        b.emit(f"{place} {b.choose(['+=', '+=', '='])} {x}")
    b.define(b.choose(places), x.dtype, x.shape)


def draw_atomic(b, kinds):
    kind = b.choose(kinds)
    dtypes = ["i32", "u32", "i64", "u64"] + ["f32", "f64"] * (kind in ("add", "max", "min", "xchg"))
    return kind, b.choose(dtypes), b.choose(["relaxed", "relaxed", "relaxed", "acquire", "release", "acq_rel"])


@operation(2)
def update_own(b):
    kind, dtype, order = draw_atomic(b, ["add", "add", "max", "min", "and", "or", "xor", "xchg", "cas"])
    if kind == "add" and b.repeats < 50 and b.chance(0.4):
        dtype = b.choose(["f16", "bf16"])
    x = b.tame(b.pick(most=4 * SMALL), 2, dtype)
    extents, indices = b.find_own_place(x.shape)
    place = b.add_tensor("InOut", dtype, extents, 2) + write_list(indices)
    expected = "1, " * (kind == "cas")
    b.define(f'atomic_{kind}({place}, {expected}{x}, order="{order}")', dtype, x.shape, 2 + 2 * b.repeats)


@operation(2)
def update_shared(b):
    """All items update one tensor, in ways that commute."""
    kind, dtype, order = draw_atomic(b, ["add", "add", "add", "max", "min", "and", "or", "xor"])
    x = b.tame(b.pick(most=16 * SMALL), 2, dtype)
    if count(x.shape) <= SMALL and b.chance(0.5):
        places = [(draw_positions(b, x.shape, 9), 9)]
    else:
        places = [b.write_index(axis, b.chance(0.7)) for axis in x.shape] or [(0, 1)]
    indices, extents = zip(*places, strict=True)
    mask = f", mask={b.match_loosely('bool', x.shape)}" if b.chance(0.3) else ""
    b.emit(
        f'atomic_{kind}({b.add_tensor("InOut", dtype, extents, 2)}{write_list(indices)}, {x}{mask}, order="{order}")'
    )


@operation(0.5)
def debug(b):
    x = b.pick(["i32", "u64"], [0])
    b.emit(f"assert {x} == {x}")
    with b.block(f"if {b.item} == 0:"):
        b.emit(f'print("value", {x})')
