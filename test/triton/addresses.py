#!/usr/bin/env python3
"""Random pointers and masks, which must mean the same in every form that raising gives them, flat, and to Triton."""

from __future__ import annotations

import argparse
import linecache
import os
import random
import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from math import prod
from typing import Any

import torch
import triton
import triton.language as tl
from triton.runtime.interpreter import InterpretedFunction

import tilec.triton
from tilec import _native
from tilec._errors import VALUE_ERROR
from tilec.triton._program import CPU, FORMS

TRIPS = 3
NEAR_OVERFLOW = 2**31 - 16
FLAT = 4


@dataclass
class Case:
    """A kernel that moves tiles between `x`, by the random pointers, and `y`, in order."""

    source: str = field(default="", repr=False)
    grid: tuple[int, int] = (1, 1)
    scalars: dict[str, int] = field(default_factory=dict)
    before: int = 0  # elements of the storage of `x`
    size: int = 0
    tile: int = 1


class Generator:
    """Starts from a tensor, as a real kernel would index it, and then departs from that."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.case = Case(grid=(self.pick(1, 2, 3, 5), self.pick(1, 2, 3)))
        self.shape = [self.pick(1, 2, 4, 8, 16, 16) for _ in range(self.pick(1, 2, 2, 2, 3))]
        if len(self.shape) == 1:
            self.shape[0] *= self.pick(1, 4, 16)
        self.masks: list[str] = []

    def pick(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def happens(self, chance: float) -> bool:
        return self.random.random() < chance

    def number(self, value: int) -> str:
        """As a constant or as an argument."""
        if self.happens(0.4):
            return f"({value})"
        self.case.scalars[name := f"n{len(self.case.scalars)}"] = value
        return name

    def make_start(self, size: int) -> tuple[str, int]:
        """And about the largest that it gets."""
        width, height = self.case.grid
        start, most = self.pick(
            ("0", 0),
            (f"p * {size}", (width - 1) * size),
            (f"q * {size}", (height - 1) * size),
            (f"k * {size}", (TRIPS - 1) * size),
            (f"({TRIPS - 1} - k) * {size}", (TRIPS - 1) * size),
            (f"(p // {self.number(2)}) * {size}", width // 2 * size),
            (f"((p + k) % {self.number(3)}) * {size}", 2 * size),
            (f"tl.minimum(p, q) * {size}", (height - 1) * size),
            (f"tl.load(ids + p) * {self.pick(1, size)}", 3 * size),
            ("carried", 6),
        )
        if self.happens(0.15):
            start += f" + {self.number(self.pick(-16, -3, -1, 1, 16))}"
        return f"({start})", most

    def add_limits(self, index: str, start: str, coordinate: str, extent: int) -> None:
        end = self.number(extent + self.pick(0, 0, 0, 0, 0, -1, 3, 16, -extent))
        if self.happens(0.75):
            self.masks.append(
                self.pick(
                    *[f"{index} < {end}"] * 4,
                    f"{end} > {index}",
                    f"{index} <= {end} - 1",
                    f"{coordinate} < {end} - {start}",
                    f"{index} < {end} - tl.load(ids + q)",
                    f"{index} + {self.number(NEAR_OVERFLOW)} < {self.number(NEAR_OVERFLOW + 9)}",
                )
            )
        if self.happens(0.3):
            self.masks.append(self.pick(f"{index} >= 0", f"{index} >= 0", f"{index} > {self.number(1)}"))

    def make_index(self, axis: int) -> tuple[str, int]:
        """And the extent of its dimension."""
        size = self.shape[axis]
        coordinate = (
            f"tl.arange(0, {size})[{', '.join(':' if each == axis else 'None' for each in range(len(self.shape)))}]"
        )
        start, most = self.make_start(size)
        index = f"({start} + {coordinate})"
        extent = max(most + size - self.pick(0, 0, 0, 1, size // 2), 1)
        if self.happens(0.2):
            index += ".to(tl.int64)"
        self.add_limits(index, start, coordinate, extent)
        if self.happens(0.7):
            return index, extent
        run = self.pick(2, 4, 6, 8, 16, 32)
        return self.pick(
            (f"({index} % {self.number(extent)})", extent),
            (f"({index} % {self.number(run)})", run),
            (f"({index} // {self.number(run)})", extent // run + 1),
            (f"({index} % {run} + {index} // {run} * {self.number(2 * run)})", 2 * extent + run),
            (f"(({index} & 3) + ({index} >> 2) * 8)", 2 * extent + 4),
            (f"({self.number(extent - 1)} - {index})", extent),
            (f"tl.load(ids + {coordinate})", 4),
            (f"tl.minimum({index}, {self.number(extent - 1)})", extent),
            (f"({coordinate} * 0)", 1),
        )

    def make_terms(self) -> list[str]:
        indices = [self.make_index(axis) for axis in range(len(self.shape))]
        indices += [self.pick(("p", self.case.grid[0]), ("q", self.case.grid[1]), ("tl.load(ids + q)", 4))] * self.pick(
            0, 1
        )
        indices.reverse()
        if self.happens(0.6):
            self.random.shuffle(indices)
        terms, stride = [], self.pick(*[1] * 9, 2)
        for index, extent in indices:
            # A stride that is too short makes rows wrap into one another.
            given = self.pick(*[stride] * 12, stride // 2, max(stride - 1, 0), 0, -stride)
            terms.append(f"{index} * {self.number(given)}")
            stride = stride * extent + self.pick(0, 0, 0, 3, -stride * extent % 16)
        self.case.before = self.pick(0, 0, 0, 1, 4, 16, stride)
        self.case.size = max(stride + self.pick(0, 0, 0, -1, 5, 2 * stride), 1)
        if self.happens(0.15):
            # These sums wrap at 32 bits, and the last may come back.
            huge = self.number(NEAR_OVERFLOW)
            terms[0] = self.pick(
                f"({terms[0]} + {huge} - {huge})",
                f"(({terms[0]} + {huge}).to(tl.int64) - {huge})",
                f"({terms[0]} + p * {self.number(2**30)} * 4)",
                f"(({terms[0]} + {huge}) % {self.number(16)})",
            )
        return terms

    def make_loop(self) -> str:
        start = self.pick("0", "0", "0", "p % 2", "q", self.number(1))
        stop = self.pick(*[self.number(TRIPS)] * 4, f"tl.minimum(p + 1, {TRIPS})", "tl.load(ids + p)")
        return f"for k in range({start}, {stop}, {self.number(self.pick(1, 1, 1, 2))}):"

    def make(self) -> Case:
        terms = self.make_terms()
        if self.happens(0.15):
            self.masks.append(self.pick(f"p != {self.number(1)}", f"({terms[0]} + {terms[-1]}) % 3 != 0"))
        shape = tuple(self.shape)
        self.case.tile = prod(shape)
        pointer = " + ".join(terms) if self.happens(0.5) else f"({' + '.join(terms)})"
        mask = " & ".join(f"({each})" for each in self.masks) or "None"
        access = self.pick(
            *["tl.store(place, tl.load(pointer, mask, 0))"] * 2,
            "tl.store(place, tl.load(pointer, mask, -7))",
            "tl.store(place, tl.load(pointer, mask, own))",
            "tl.atomic_add(pointer, own + 1, mask, sem='relaxed')",
            "tl.store(pointer, -1, mask)",
        )
        body = [
            f"pointer = moved + {pointer}",
            f"mask = {mask}",
            f"place = y + ((p * 3 + q) * {TRIPS} + k) * {self.case.tile} + own",
            access if self.masks else re.sub(r"load\(pointer, [^)]*", "load(pointer", access),
        ]
        loop = [self.make_loop(), f"    moved += {self.number(self.pick(0, 0, 0, 0, 1, 16))}", "    carried += 3"]
        if self.happens(0.15):
            lines = [loop[0].replace("for k", "for _"), *loop[1:], "k = 1", *body]
        else:
            lines = [loop[0], *(f"    {each}" for each in body), *loop[1:]]
        start = [
            f"def kernel(x, y, ids, {', '.join(self.case.scalars)}):",
            "p, q = tl.program_id(0), tl.program_id(1)",
            f"own = tl.reshape(tl.arange(0, {self.case.tile}), {shape})",
            f"moved, carried = x + tl.full({shape}, 0, tl.int32), 0",
        ]
        self.case.source = "\n    ".join(start + lines) + "\n"
        return self.case


def count(*bounds: Any) -> range:
    """For Triton's interpreter, some of whose releases cannot take a scalar as an index."""
    return range(*(each.handle.data.item() if isinstance(each, tl.tensor) else int(each) for each in bounds))


def define(source: str, seed: int) -> Any:
    name = f"<addresses {seed}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    scope = {"tl": tl, "count": count, "__name__": __name__}
    exec(compile(source, name, "exec"), scope)
    return scope["kernel"]


def check(seed: int, simulate: bool = False) -> set[str]:
    """Returns what it has compared with the flat form."""
    case = Generator(seed).make()
    function = define(case.source, seed)
    storage = torch.empty(case.before + case.size, dtype=torch.int32)
    y = torch.empty(15 * TRIPS * case.tile, dtype=torch.int32)
    ids = torch.randint(4, (256,), dtype=torch.int32, generator=torch.Generator().manual_seed(seed))
    arguments = (storage[case.before :], y, ids, *case.scalars.values())

    def observe(run: Any) -> tuple[Any, torch.Tensor]:
        torch.arange(1, len(storage) + 1, out=storage)
        y.zero_()
        return run(), torch.cat([storage, y])

    with tilec.triton.enabled(strict=True, simulate=simulate), tilec.triton.record(run=False) as launches:
        triton.jit(function)[case.grid](*arguments)
    (launch,) = launches

    def run_as(forms: str, is_checked: bool = False) -> tuple[Any, torch.Tensor]:
        values = launch._values.copy()
        values[FORMS : FORMS + 2] = forms, is_checked
        return observe(lambda: _native.launch(launch._handle, values, *CPU, 0))

    def expect(name: str, fault: Any, found: torch.Tensor) -> None:
        assert not (fault and fault[0]), f"seed {seed}, {name}: {fault[1]}"
        assert torch.equal(found, flat), f"seed {seed}: {name} differs from flat, for {case}\n{case.source}"
        compared.add(name)

    compared: set[str] = set()
    fault, flat = run_as(str(FLAT) * 16)
    expect("flat", fault, flat)
    expect("chosen", *run_as(launch.forms))
    for form in range(FLAT):
        fault, found = run_as(str(form) * 16)
        if not (fault and fault[0] == VALUE_ERROR and "compiled to assume" in fault[1]):
            expect(f"form {form}", fault, found)
    # Triton's interpreter would follow a stray pointer.
    if not simulate and run_as(launch.forms, is_checked=True)[0] is None:
        # It misreads a mask that is a broadcast.
        source = re.sub(
            r"mask = (\(.*)", r"mask = tl.where(\1, own + 1, 0) > 0", case.source.replace("in range(", "in count(")
        )
        peer = InterpretedFunction(define(source, -1 - seed))
        expect("Triton", None, observe(lambda: peer[case.grid](*arguments))[1])
    return compared


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=5000, help="of the cases that Triton's interpreter can run too")
    parser.add_argument("--simulate", action="store_true", help="compare the forms on the simulator")
    args = parser.parse_args()
    totals: Counter[str] = Counter()
    seed = args.first
    while totals["flat" if args.simulate else "Triton"] < args.count:
        totals.update(check(seed, args.simulate))
        seed += 1
    print(", ".join(f"{name}: {count}" for name, count in sorted(totals.items())), "agree")
    return 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
        sys.exit(main())
