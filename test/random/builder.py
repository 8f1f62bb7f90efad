"""Writes a kernel statement by statement, knowing the type and size of every value.

Devices may fuse and reorder float arithmetic. So arithmetic only ever sees floats that are known to be whole numbers,
small enough that no result rounds. Other floats, with NaN and infinities among them, are only moved, compared and
converted. Results are then equal on every device, but for the approximate functions, which feed nothing but a store.
"""

import itertools
import math
import random
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from program import INTEGERS, TYPES, WHOLE, Program, Tensor, count_bits

CAPACITIES = (1, 2, 3, 4, 5, 7, 8, 8, 12, 16, 16, 24, 32, 32, 33, 48, 64, 64, 100, 128, 256, 300)
SPECIAL_FLOATS = (np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -2.5, 1e-40, 6e-8, 65520.0, 3e9, -1e19)
# The size of most tiles. Compile time follows it.
SMALL = 1024


@dataclass(frozen=True)
class Axis:
    capacity: int
    span: str = ""  # empty for a full axis
    extent: str = ""  # the scalar that the span's positions stay below

    def __str__(self):
        return self.span or str(self.capacity)


@dataclass(frozen=True)
class Value:
    name: str
    dtype: str
    shape: tuple[Axis, ...]
    # A float that has a bound holds whole numbers no larger than that.
    bound: float = math.inf

    def __str__(self):
        return self.name


def count(shape):
    return math.prod(axis.capacity for axis in shape)


def write_list(items):
    return f"[{', '.join(map(str, items))}]"


class Builder:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rng = np.random.default_rng(seed)
        self.program = Program()
        self.numbers = itertools.count()
        self.depth = 0
        # What is in scope, and the names of the values that nothing has read yet.
        self.values, self.axes, self.unread = [], [], set()
        # Of the grid being written: its spans if it has nothing else, its item's number, and how many there are.
        self.grid_axes, self.item, self.items = (), "", 0
        # The most times that an item runs the statement being written.
        self.repeats = 1
        # Exact results, with the grid that wrote each.
        self.results = []

    def choose(self, options):
        return self.random.choice(list(options))

    def chance(self, probability):
        return self.random.random() < probability

    def between(self, low, high):
        return self.random.randint(low, high)

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def emit(self, line):
        self.program.lines.append("    " * self.depth + line)

    @contextmanager
    def block(self, head, trips=1):
        self.emit(head)
        values, axes, repeats = len(self.values), len(self.axes), self.repeats
        self.depth, self.repeats = self.depth + 1, repeats * max(trips, 1)
        yield
        for value in self.values[values:]:
            if value.name in self.unread:
                self.store(value)
        self.depth, self.repeats = self.depth - 1, repeats
        del self.values[values:], self.axes[axes:]

    def adopt(self, name, dtype, shape, bound=math.inf):
        value = Value(name, dtype, tuple(shape), bound)
        self.values.append(value)
        self.unread.add(name)
        return value

    def define(self, expression, dtype, shape, bound=math.inf):
        name = self.name("v")
        self.emit(f"{name} = {expression}")
        return self.adopt(name, dtype, shape, bound)

    def read(self, value):
        self.unread.discard(value.name)
        return value

    # Parameters.

    def add_scalar(self, value, dtype="int"):
        name = self.name("N" if dtype == "int" else "p")
        self.program.scalars[name] = dtype, value
        return name

    def measure(self, extent):
        return self.program.scalars[extent][1] if extent in self.program.scalars else int(extent)

    def draw_data(self, dtype, shape, bound):
        if dtype == "bool":
            return self.rng.random(shape) < 0.5
        if dtype in INTEGERS and bound == math.inf:
            bits = self.rng.integers(0, 2**64, shape, np.uint64) >> self.rng.integers(0, 64, shape, np.uint64)
            limit = np.uint64(2 ** (count_bits(dtype) - 1))
            data = np.where(self.rng.random(shape) < 0.05, limit, bits) * self.rng.choice([1, -1], shape).astype(
                np.uint64
            )
        elif bound == math.inf:
            data = self.rng.standard_normal(shape) * 10.0 ** self.between(-1, 3)
            data = np.where(self.rng.random(shape) < 0.03, self.rng.choice(SPECIAL_FLOATS, shape), data)
        else:
            data = self.rng.integers(0 if dtype[0] == "u" else -bound, bound + 1, shape)
        return np.asarray(data).astype(f"{dtype[0]}{count_bits(dtype) // 8}" if dtype in INTEGERS else np.float64)

    def draw_view(self, size):
        """The size of an array, and a slice that takes `size` positions from it."""
        return self.choose([(size, ":"), (size, "::-1"), (size * 2, "::2"), (size + 1, "1:"), (size + 16, f":{size}")])

    def add_tensor(self, kind, dtype, extents, bound=math.inf, data=None, tolerance=0):
        name, extents = self.name("x" if kind == "Tensor" else "y"), list(map(str, extents))
        view = ""
        if kind != "Out" and data is None:
            sizes = list(map(self.measure, extents))
            if self.chance(0.1):
                sizes, slices = zip(*map(self.draw_view, sizes), strict=True)
                view = write_list(slices).replace(" ", "")
            data = np.asarray(self.draw_data(dtype, sizes, bound), order="F" if self.chance(0.15) else "C")
        self.program.tensors[name] = Tensor(kind, dtype, extents, data, tolerance, view)
        return name

    # Shapes.

    def draw_capacity(self, most):
        return self.choose(capacity for capacity in CAPACITIES if capacity <= max(most, 1))

    def draw_axis(self, most):
        known = [axis for axis in self.axes if axis.capacity <= most]
        if known and self.chance(0.6):
            return self.choose(known)
        axis = Axis(self.draw_capacity(most))
        if self.chance(0.3):
            start = self.choose([0, 0, 3, self.item])
            extent = self.add_scalar(self.between(0, axis.capacity + 4))
            axis = Axis(axis.capacity, self.name("s"), extent)
            self.emit(f"{axis} = span({start}, {axis.capacity}, {extent})")
        self.axes.append(axis)
        return axis

    def draw_shape(self, rank, most=SMALL):
        shape = []
        for left in reversed(range(rank)):
            shape.append(self.draw_axis(most // count(shape) // 2**left))
        self.random.shuffle(shape)
        return tuple(shape)

    # Memory.

    def write_index(self, axis, plain):
        """An index that gives `axis`, and an extent that its positions are near."""
        size = self.measure(axis.extent) if axis.span else axis.capacity
        if plain:
            return (axis.span, axis.extent) if axis.span else (":", size)
        span = axis.span or f"span(0, {axis.capacity})"
        step, offset = self.choose([1, 1, 1, 2, 3]), self.choose([0, 0, 1, -2, 8, 16, self.item])
        index = f"{span} * {step} + {offset}".replace(" * 1 ", " ").removesuffix(" + 0")
        end = size * step + (offset if offset in (8, 16) else 0)
        return index, self.choose([end + self.between(0, 5), -(-end // 16) * 16, max(end - 2, 0)])

    def load(self, dtype, shape, bound=math.inf, plain=None):
        plain = self.chance(0.6) if plain is None else plain
        places = [self.write_index(axis, plain) for axis in shape]
        mask = None
        if shape and places[-1][0] != ":" and self.chance(0.15):  # As Triton spells a span.
            index, extent = places[-1]
            places[-1] = f"({index}).index", extent
            if self.chance(0.5):
                mask = f"({index}).index < {self.choose([extent, self.add_scalar(self.between(-2, 90))])}"
        elif len(shape) == 2 and shape[0].span and self.chance(0.15):
            order = np.array([self.between(-1, 40) for _ in range(self.measure(shape[0].extent))], np.int32)
            places[0] = f"{self.add_tensor('Tensor', 'i32', [shape[0].extent], data=order)}[{shape[0]}]", 40
        if not shape or self.chance(0.3):
            places.insert(0 if plain else self.between(0, len(shape)), (f"{self.item} % 3", 3))
        indices, extents = zip(*places, strict=True)
        place = self.add_tensor("Tensor", dtype, extents, bound) + write_list(indices)
        return self.define(f"load({place}, {mask})" if mask else place, dtype, shape, bound)

    def find_own_place(self, shape):
        """Extents and indices for a tile of this shape in a tensor that no other item touches there."""
        if shape and set(shape) == set(self.grid_axes) and len(shape) == len(self.grid_axes):
            return [axis.extent for axis in shape], [axis.span for axis in shape]
        extents = [axis.capacity + self.choose([0, 0, 3, 16]) * bool(axis.span) for axis in shape]
        return [self.items, *extents], [self.item, *(f"{a} - {a}.start" if a.span else ":" for a in shape)]

    def store(self, value, tolerance=0):
        extents, indices = self.find_own_place(value.shape)
        name = self.add_tensor("Out", value.dtype, extents, tolerance=tolerance)
        self.emit(f"{name}{write_list(indices)} = {self.read(value)}")
        if not tolerance:
            self.results.append((self.item, replace(value, name=name), len(extents)))

    # Operands. Each of these counts as reading what it returns.

    def find(self, accepts):
        """A value in scope that `accepts` takes, most likely an unread one; or None."""
        found = [value for value in self.values if accepts(value)]
        unread = [value for value in found if value.name in self.unread]
        return self.read(self.choose(unread if unread and self.chance(0.8) else found)) if found else None

    def pick(self, dtypes=TYPES, ranks=(0, 1, 1, 2, 2, 2, 3), most=math.inf):
        """Any value of one of these types and ranks, with at most `most` elements."""
        value = self.find(lambda v: len(v.shape) in ranks and count(v.shape) <= most) if self.chance(0.9) else None
        if not value:
            return self.make(self.choose(dtypes), self.draw_shape(self.choose(ranks), min(most, SMALL)))
        return value if value.dtype in dtypes else self.convert(value, self.choose(dtypes))

    def make(self, dtype, shape):
        return self.read(self.load(dtype, shape, self.choose([math.inf, 4])))

    def match(self, dtype, shape):
        """A value of just this type and shape."""
        value = self.find(lambda v: v.shape == tuple(shape)) if self.chance(0.7) else None
        return self.convert(value, dtype) if value else self.make(dtype, shape)

    def match_loosely(self, dtype, shape):
        """A value of this type that broadcasts to `shape`."""
        if not shape or self.chance(0.5):
            return self.match(dtype, shape)
        kept = [i for i in range(len(shape)) if self.chance(0.5)]
        value = self.match(dtype, [shape[i] for i in kept])
        stretch = write_list(":" if i in kept else None for i in range(len(shape)))
        return replace(value, name=f"{value}{stretch}") if kept else value

    def convert(self, value, dtype):
        if value.dtype == dtype:
            return value
        exact = dtype in WHOLE and value.dtype in WHOLE and value.bound <= WHOLE[dtype]
        return self.read(self.derive(value, f"{value}.to({dtype})", dtype, value.bound if exact else math.inf))

    def derive(self, value, expression, dtype, bound):
        """Defines an elementwise function of `value`, which may be a stretched one that has no name of its own."""
        if value.name.isidentifier():
            return self.define(expression, dtype, value.shape, bound)
        return Value(f"({expression})", dtype, value.shape, bound)

    def tame(self, value, bound, dtype=None):
        """`value` as `dtype`; if that is a float type, made whole and no larger than `bound`."""
        dtype = dtype or value.dtype
        if dtype not in WHOLE:
            return self.convert(value, dtype)
        bound = int(min(bound, WHOLE[dtype]))
        if value.dtype in WHOLE and value.bound <= bound:
            return self.convert(value, dtype)
        bound = min(bound, self.choose([2, 5, 50]))
        return self.read(self.derive(value, f"({value}.to(i32) % {2 * bound + 1} - {bound}).to({dtype})", dtype, bound))
