"""Writes a random kernel whose results are differentiable functions of `x` [R, C], `w` [C] and `m` [C, C]."""

import itertools
import random
from contextlib import contextmanager
from typing import NamedTuple

HEADER = "@kernel\ndef f(x: Tensor[T, R, C], w: Tensor[T, C], m: Tensor[T, C, C], y: Out[T, R, C], z: Out[T, R]):"
# Several are NaN or infinite at the zeros that missing positions may hold.
UNARY = (
    "sin({})", "tanh({})", "sigmoid({})", "exp(cos({}))", "erf({})", "-{}", "abs({})", "log1p({0} * {0})",
    "rsqrt({0} * {0} + 1)", "tanh({}) ** 3", "clamp({}, -0.7, 0.9)", "derivative(lambda u: sin(2 * u), {})",
)  # fmt: skip
BINARY = (
    "{} + {}", "{} - {}", "tanh({} * {})", "{} / (2 + sin({}))", "maximum({}, {})", "minimum({}, 2 * {})",
    "where({0} > 0.1, {0} - 0.1, 0) * cos({1})", "fma(sin({0}), {1}, {0})", "(2 + cos({})) ** tanh({})",
)  # fmt: skip


class Value(NamedTuple):
    name: str
    axes: tuple[str, ...]  # The spans that it runs along.


class Writer:
    def __init__(self, seed):
        self.random, self.numbers, self.lines, self.depth = random.Random(seed), itertools.count(), [HEADER], 1
        self.choose = self.random.choice
        # What is in scope: tiles, the spans along rows and along columns, scalars, and readable [R, C] tensors.
        self.values, self.rows, self.columns, self.counters, self.tensors = [], [], [], [], ["x"]

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def write(self, line):
        self.lines.append("    " * self.depth + line)

    @contextmanager
    def block(self, header):
        scopes = self.values, self.rows, self.columns, self.counters, self.tensors
        lengths = list(map(len, scopes))
        self.write(header)
        self.depth += 1
        yield
        self.depth -= 1
        for scope, length in zip(scopes, lengths, strict=True):
            del scope[length:]

    def define(self, text, axes):
        self.values.append(Value(self.name("v"), tuple(axes)))
        self.write(f"{self.values[-1].name} = {text}")
        return self.values[-1]

    def pick(self, condition=lambda value: True):
        fitting = [each for each in self.values if condition(each)]
        return self.choose(fitting[-4:] if self.random.random() < 0.7 else fitting) if fitting else None

    def fit(self, value, axes):
        """An expression that broadcasts along `axes`. The value's others are summed away."""
        text, own = value.name, list(value.axes)
        for axis in [each for each in own if each not in axes]:
            text = f"sin(sum({text}, axis={own.index(axis)}))"
            own.remove(axis)
        if len(own) == 2:
            return text if tuple(own) == tuple(axes) else f"{text}.T"
        return f"{text}[{', '.join(':' if each in own else 'None' for each in axes)}]" if own else text

    def fill(self, axes):
        return f"broadcast({self.fit(self.pick(), axes)}, [{', '.join(axes)}])"

    def index(self, span):
        """Only a plain span gives the tile its length, so the others are given that afterward."""
        return self.choose([span] * 4 + [f"{span} + 1", f"{span} - 2", f"{span}.index * 3 % 7", f"{span}.index // 2"])

    def load(self):
        row, column, other = self.choose(self.rows), self.choose(self.columns), self.choose(self.columns)
        tensor, scalar = self.choose(self.tensors), self.choose([*self.counters, "1"])
        forms = [(f"{tensor}[{self.index(row)}, {column}]", (row, column)), (f"{tensor}[{row}, {scalar}]", (row,))]
        forms += [(f"{tensor}[{row}, {self.index(column)}]", (row, column)), (f"w[{self.index(column)}]", (column,))]
        forms += [(f"m[{scalar}, 0]", ())] + [(f"m[{column}, {other}]", (column, other))] * 2 * (column != other)
        text, axes = self.choose(forms)
        if "index" in text or "+" in text or "-" in text:
            text = f"zeros([{', '.join(axes)}], T) + pad({text}, 0.5)"
        return self.define(text, axes)

    def unary(self):
        value = self.pick()
        self.define(self.choose(UNARY).format(value.name), value.axes)

    def binary(self):
        left, right = self.pick(), self.pick()
        axes = tuple(dict.fromkeys(left.axes + right.axes))[:2]
        self.define(self.choose(BINARY).format(self.fit(left, axes), self.fit(right, axes)), axes)

    def along_an_axis(self):
        if not (value := self.pick(lambda value: value.axes)):
            return
        name, axis = value.name, self.random.randrange(len(value.axes))
        folds = [f"sum({name}, axis={axis})", f"tanh(max({name}, axis={axis}))", f"prod(cos({name}), axis={axis})"]
        sweeps = [f"cumsum({name}, {axis}, reverse={self.choose([True, False])})", f"cumprod(sin({name}), {axis})"]
        sweeps += [f"sort({name}, axis={axis})"]
        sweeps += [f"scan(lambda p, q: (p[0] * q[0], p[1] * q[0] + q[1]), (cos({name}), {name}), {axis})[1]"]
        text = self.choose(folds + sweeps)
        self.define(text, value.axes[:axis] + value.axes[axis + 1 :] if text in folds else value.axes)

    def product(self):
        spans = list(dict.fromkeys(self.rows + self.columns))
        if len(spans) >= 3:
            i, k, j = self.random.sample(spans, 3)
            self.define(f"sin({self.fill((i, k))} @ {self.fill((k, j))})", (i, j))

    def update(self, carried):
        self.compute(self.random.randint(1, 4))
        for each in carried:
            form = self.choose(["{} + {}", "{} + {}", "tanh({} * {}) + 0.5", "maximum({}, {})"])
            self.write(f"{each.name} = {form.format(each.name, self.fit(self.pick(), each.axes))}")

    def carry(self):
        values = [self.pick() for _ in range(self.random.randint(1, 2))]
        return [self.define(f"broadcast({each.name}, [{', '.join(each.axes)}])", each.axes) for each in values]

    def loop(self):
        carried, counter = self.carry(), self.name("k")
        tiled, stop = (
            f"tiles({self.choose(['C', 'C', 'minimum(C, r.stop)'])}, {self.choose([2, 3, 8])})",
            "r.start % 3 + 1",
        )
        steps = self.choose([tiled, tiled, f"range({stop})", "reversed(range(1, C, 2))"])
        with self.block(f"for {counter} in {steps}:"):
            (self.columns if steps == tiled else self.counters).append(counter)
            if steps != tiled and self.random.random() < 0.3:
                self.write(f"if {counter} == 1: {self.choose(['break', 'continue'])}")
            self.load()
            self.update(carried)

    def branch(self):
        carried = self.carry()
        with self.block(f"if {self.choose(['r.start % 2 == 0', 'x[r.start, 0] > 0', 'C > 6'])}:"):
            self.update(carried)
        if self.random.random() < 0.5:
            with self.block("else:"):
                self.update(carried)

    def compute(self, count):
        steps = [self.load, self.load, self.unary, self.binary, self.binary, self.along_an_axis, self.product]
        for _ in range(count):
            self.choose(steps + [self.loop, self.branch] * (self.depth < 5))()

    def launch(self, target):
        """Items share no element of `target`, which they may also read. All may add to `z`."""
        rows, size = f"tiles(R, {self.choose([1, 2, 4, 8])})", self.choose([3, 4, 8])
        columns = f"tiles({self.choose(['C', 'C', 'C - 1'])}, {size})"
        heads = self.choose(
            [
                [f"for r, c in grid({rows}, {columns}):"],
                [f"for r in grid({rows}):", f"for c in {columns}:"],
                [f"for r in grid({rows}):", f"for c in grid(tiles(minimum(C, r.stop + 2), {size})):"],
            ]
        )
        with self.block(heads[0]):
            if heads[1:]:
                with self.block(heads[1]):
                    self.work(target)
            else:
                self.work(target)

    def work(self, target):
        self.rows.append("r"), self.columns.append("c")
        self.define(f"{self.choose([each for each in self.tensors if each != target])}[r, c]", ("r", "c"))
        readable, self.tensors = self.tensors, [each for each in self.tensors if each != target]
        for _ in range(self.random.randint(1, 2)):
            self.compute(self.random.randint(2, 7))
            whole, place = self.fill(("r", "c")), f"{target}[r, c]"
            stores = [f"{place} = {whole}", f"{place} += {whole}", f"{place} = sin({place}) * {whole} + x[r, c]"]
            self.write(self.choose([*stores, f"store({place}, {whole}, mask=(c.index % 3 != 1)[None, :])"]))
            if self.random.random() < 0.5:
                self.write(f"atomic_add(z[{self.choose(['r', 'r.index // 2'])}], pad({self.fill(('r',))}, 0))")
        self.tensors = readable


def write_kernel(seed):
    writer = Writer(seed)
    for _ in range(writer.choose([0, 0, 1, 2])):
        writer.write(f"{(between := writer.name('s'))} = scratch([R, C], T)")
        if header := writer.choose([None, None, "for _ in range(2):", "if R > 4:"]):
            with writer.block(header):
                writer.launch(between)
        else:
            writer.launch(between)
        writer.tensors.append(between)
    writer.launch("y")
    with writer.block("for r in grid(tiles(R, 4)):"):
        writer.write("z[r] += y[r, 0]")
    return "\n".join(writer.lines) + "\n"
