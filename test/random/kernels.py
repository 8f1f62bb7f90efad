"""Grids and control flow, around the statements of operations.py."""

import math
from contextlib import contextmanager

import numpy as np
from builder import SMALL, Axis, Builder, Value
from operations import OPERATIONS, get_total_type, operation, write_product
from program import FLOATS, NEEDED, NUMBERS, WHOLE

MOST_NESTING = 4
# The bound of a float that is carried over a back edge or a join.
CARRIED = 8


def write_statements(b, low, high):
    for _ in range(b.between(low, high)):
        b.random.choices(list(OPERATIONS), list(OPERATIONS.values()))[0](b)


def write_condition(b):
    simple = [f"{b.item} % 2 == 0", f"{b.item} > 1"]
    first = b.choose(simple) if b.chance(0.4) else b.match("bool", ())
    return b.choose([f"{first}", f"{first}", f"not {first} and {simple[1]}", f"{first} or {simple[0]}"])


def start_carrying(b):
    x = b.tame(b.pick(), CARRIED)
    return b.read(b.define(x, x.dtype, x.shape, CARRIED))


def write_body(b, carried):
    write_statements(b, 0, 2 if b.depth < MOST_NESTING else 0)
    new = b.tame(b.match(carried.dtype, carried.shape), CARRIED)
    if carried.dtype in NUMBERS and b.chance(0.7):
        new = b.tame(Value(f"({carried} + {new})", carried.dtype, carried.shape, 2 * CARRIED), CARRIED)
    b.emit(f"{carried} = {new}")


@operation(3)
def branch(b):
    carried = start_carrying(b)
    heads = [f"if {write_condition(b)}:", f"elif {write_condition(b)}:", "else:"]
    for head in heads[:1] + [head for head in heads[1:] if b.chance(0.4)]:
        with b.block(head):
            write_body(b, carried)
    b.unread.add(carried.name)


@operation(1)
def choose(b):
    x = b.pick()
    y = b.match(x.dtype, x.shape)
    b.define(f"{x} if {write_condition(b)} else {y}", x.dtype, x.shape, max(x.bound, y.bound))


@operation(5)
def loop(b):
    carried, name, trips = start_carrying(b), b.name("k"), b.between(0, 4)
    form = b.choose(["range", "range", "while", "tiles", "tiles", "static_range"])
    axis = None
    if form == "tiles":
        capacity = b.draw_capacity(64)
        axis = Axis(capacity, name, b.add_scalar(b.between(0, capacity * trips)))
        spans = f"tiles({b.choose(['', '', '3, '])}{axis.extent}, {capacity})"
        head = f"for {name} in {b.choose([spans, spans, f'reversed({spans})'])}:"
    elif form == "while":
        b.emit(f"{name} = {b.item} % 2")
        head = f"while {name} < {trips}:"
    elif form == "range":
        head = f"for {name} in range({b.choose([trips, f'{b.item} % {trips + 1}', f'{2 * trips}, 0, -2'])}):"
    else:
        head = f"for {name} in static_range({trips // 2}):"
    with b.block(head, trips):
        if form == "while":
            b.emit(f"{name} += 1{NEEDED}")
        if axis:
            b.axes.append(axis)
            b.load(b.choose(NUMBERS), (*b.draw_shape(b.between(0, 1), SMALL // axis.capacity), axis))
        elif form != "static_range":
            b.define(f"{name} + {b.item}", "i64", ())
        write_body(b, carried)
        if form != "static_range" and b.chance(0.3):
            with b.block(f"if {write_condition(b)}:"):
                b.emit(b.choose(["break", "continue"]))
            write_body(b, carried)
    b.unread.add(carried.name)


def write_chain(b):
    """Each item passes a tile on to the next."""
    x = b.pick(["i32"], [1], SMALL)
    axis = x.shape[0]
    index = f"{axis} - {axis}.start" if axis.span else ":"
    passed = b.add_tensor("InOut", "i32", [b.items, axis.capacity])
    flags = b.add_tensor("InOut", "u32", [b.items], 0)
    b.emit(f"wait({flags}[{b.item} - 1], 1){NEEDED}")
    b.emit(f"{passed}[{b.item}, {index}] = {passed}[{b.item} - 1, {index}] * 3 + {x}")
    b.emit(f"signal({flags}[{b.item}]){NEEDED}")


@contextmanager
def open_item(b, head, item, items, axes=()):
    with b.block(head):
        b.item, b.items, b.grid_axes = b.name("item"), items, tuple(axes)
        b.emit(f"{b.item} = {item}")
        b.axes += axes
        yield


def draw_tiles(b, capacity, most_tiles, multiple=1):
    size = b.choose([capacity * b.between(1, most_tiles), b.between(1, capacity * most_tiles)])
    return Axis(capacity, b.name("s"), b.add_scalar(math.ceil(size / multiple) * multiple))


def open_tiled_grid(b, axes, leading=None):
    """`leading` puts another axis first: it, its spans, the number of a span and their count."""
    first, spans, item, items = leading or (None, "", "0", 1)
    spans = [spans] if leading else []
    for axis in axes:
        tiles = math.ceil(b.measure(axis.extent) / axis.capacity)
        item, items = f"({item}) * {tiles} + {axis}.start // {axis.capacity}", items * tiles
        spans += [f"tiles({axis.extent}, {axis.capacity})"]
    axes = [first, *axes] if leading else axes
    return open_item(b, f"for {', '.join(map(str, axes))} in grid({', '.join(spans)}):", item, items, axes)


def write_counted_grid(b):
    rows, columns, i, j = b.between(1, 3), b.between(1, 2), b.name("k"), b.name("k")
    head = f"for {i}, {j} in grid({b.choose([rows, b.add_scalar(rows)])}, {columns}):"
    with open_item(b, head, f"{i} * {columns} + {j}", rows * columns):
        write_statements(b, 2, 6)
        if b.chance(0.15):
            write_chain(b)


def write_tiled_grid(b):
    first = draw_tiles(b, b.draw_capacity(300), 3)
    axes = [first] + [draw_tiles(b, b.draw_capacity(SMALL // first.capacity), 2) for _ in range(b.between(0, 1))]
    with open_tiled_grid(b, axes):
        b.load(b.choose(NUMBERS), axes, b.choose([math.inf, 4]))
        write_statements(b, 2, 6)
        if b.chance(0.1):
            with b.block(f"if {write_condition(b)}:"):
                b.emit("continue")
            write_statements(b, 1, 2)


@contextmanager
def open_ragged_grid(b, capacity, others=()):
    """Groups of rows whose bounds come from a tensor. Gives the span of rows."""
    groups, group, first = b.between(1, 3), b.name("k"), b.name("v")
    data = b.rng.integers(0, 2 * capacity + 1, groups).cumsum().astype(np.int32)
    ends, rows = b.add_tensor("Tensor", "i32", [groups], data=data), Axis(capacity, b.name("s"), b.add_scalar(data[-1]))
    with b.block(f"for {group} in grid({groups}):"):
        b.emit(f"{first} = {ends}[{group} - 1]")
        spans = f"tiles({first}, {ends}[{group}], {capacity})"
        item = f"{group} * 2 + ({rows}.start - {first}) // {capacity}"
        with open_tiled_grid(b, others, (rows, spans, item, 2 * groups)):
            yield rows


def write_ragged_grid(b):
    with open_ragged_grid(b, b.draw_capacity(64)) as rows:
        b.load(b.choose(NUMBERS), [rows])
        write_statements(b, 2, 5)


def write_operand(b, dtype, shape, transposed):
    x = b.read(b.load(dtype, shape[::-1] if transposed else shape, 2, plain=b.chance(0.93)))
    if dtype in NUMBERS and b.chance(0.15):
        x = b.read(b.define(f"1 - abs({x})", dtype, x.shape, 1))
    return Value(f"{x}.T", dtype, shape, x.bound) if transposed else x


def write_scores(b, query, depth):
    """An operand that is itself a product, as in attention."""
    keys = write_operand(b, query.dtype, (query.shape[1], depth), b.chance(0.8))
    rows = query.shape[0]
    scores = b.define(f"{query} @ {keys}", get_total_type(query.dtype), (rows, depth), 4 * query.shape[1].capacity)
    if b.chance(0.5):
        visible = f"{rows}.index[:, None] {b.choose(['>=', '+ 9 >', '<'])} {depth}.index[None, :]"
        scores = b.define(f"where({visible}, {b.read(scores)}, -1)", scores.dtype, scores.shape, scores.bound)
    return b.read(b.define(f"clamp({b.read(scores)}, -2, 2).to({query.dtype})", query.dtype, scores.shape, 2))


def write_product_loop(b, dtype, sums, query, depth):
    total, (rows, columns) = sums[0].dtype, sums[0].shape
    stop = b.choose([depth.extent] * 4 + [f"minimum({rows}.stop, {depth.extent})"])
    spans = f"tiles({b.choose(['', '', '', '16, '])}{stop}, {depth.capacity})"
    with b.block(f"for {depth} in {b.choose([spans] * 7 + [f'reversed({spans})'])}:", 5):
        b.axes.append(depth)
        if b.chance(0.1):
            with b.block(f"if ({depth}.start // {depth.capacity} + {b.item}) % 3 == 2:"):
                b.emit(b.choose(["break", "continue"]))
        left = write_scores(b, query, depth) if query else write_operand(b, dtype, (rows, depth), b.chance(0.2))
        for acc in sums:
            right = write_operand(b, dtype, (depth, columns), b.chance(0.5 if dtype in FLOATS else 0.8))
            signs = f" * where(max({left}.to({total}), axis=1) > 1, -1, 1).to({total})[:, None]"
            signs *= b.chance(0.5 if query else 0.05)
            b.emit(f"{acc} = {acc}{signs} {b.choose('+++++-')} {write_product(b, left, right)}")
        write_statements(b, 0, b.chance(0.3))


def write_products(b, dtype, rows, columns, depth):
    total = get_total_type(dtype)
    loops = b.choose([1, 1, 1, 2])
    bound = 4 * loops * b.measure(depth.extent)
    sums = [b.define(f"zeros([{rows}, {columns}], {total})", total, [rows, columns], bound)]
    if rows.capacity * columns.capacity <= 2**13 and b.chance(0.15):
        sums += [b.define(sums[0], total, [rows, columns], bound)]
    query = b.chance(0.25) and write_operand(b, dtype, (rows, Axis(b.choose([32, 64, 128]))), False)
    for _ in range(loops):
        write_product_loop(b, dtype, sums, query, depth)
    write_statements(b, 0, 3)
    if total in WHOLE and b.chance(0.5):
        b.store(b.convert(sums[0], b.choose(["f16", "bf16"])))


def write_matrix_grid(b):
    """A loop of products large and aligned enough for the tensor cores and the copy engines."""
    dtype = b.choose(["bf16", "bf16", "bf16", "f16", "f16", "f16", "f8e4m3", "f8e5m2", "i8", "f32"])
    multiple, height = b.choose([16] * 9 + [1]), b.choose([64, 64, 64, 128, 128, 192])
    columns = draw_tiles(b, b.choose(n for n in (16, 32, 48, 64, 64, 80, 128) if n * height <= 2**14), 3, multiple)
    depth = draw_tiles(b, 32 if dtype == "f32" else b.choose([32, 64, 64, 128]), 5, multiple)
    if b.chance(0.15):
        with open_ragged_grid(b, height, [columns]) as rows:
            write_products(b, dtype, rows, columns, depth)
    else:
        rows = draw_tiles(b, height, 3, multiple)
        with open_tiled_grid(b, [rows, columns]):
            write_products(b, dtype, rows, columns, depth)


GRIDS = {write_counted_grid: 3, write_tiled_grid: 3, write_ragged_grid: 1, write_matrix_grid: 3.5}


def draw_schedule(b):
    choices = {
        "warps": [1, 2, 4, 4, 8, 8],
        "stages": [1, 2, 3, 4, 5],
        "cluster": [1, 2, 4, "2x2", "4x2"],
        "persistent": ["True", "False"],
    }
    overrides = [f"{name}={b.choose(values)}" for name, values in choices.items() if b.chance(0.25)]
    return [f"--schedule={','.join(overrides)}"] if overrides else []


def generate(seed):
    b = Builder(seed)
    for _ in range(b.choose([1, 1, 1, 1, 2])):
        if b.chance(0.1):
            value = b.add_scalar(b.between(-50, 50))
            b.read(b.define(f"cdiv({value} * processors(), 7) % 11", "i64", ()))
        b.random.choices(list(GRIDS), list(GRIDS.values()))[0](b)
    b.program.options = [f"--processors={b.choose([1, 2, 4, 132])}"]
    b.program.schedule = draw_schedule(b)
    return b.program
