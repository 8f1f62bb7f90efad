#!/usr/bin/env python3
"""Writes random arithmetic as LLVM IR, and makes cases for run.py of what LLVM compiles it to for AMD's chips.

The right answers come from the same IR, compiled for this machine. So the cases reach the instructions and
modifiers that LLVM picks for any arithmetic, and not only for Triton's.
"""

import argparse
import ctypes
import json
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

CLANG, LLC = (shutil.which(f"{name}-22") or name for name in ("clang", "llc"))
THREADS, STEPS = 64, 48
BITS = {"i8": 8, "i16": 16, "i32": 32, "i64": 64, "half": 16, "float": 32, "double": 64}
INTEGERS, FLOATS = list(BITS)[:4], list(BITS)[4:]
SIGNED_AND_NOT = [sign + name for sign in "su" for name in ("lt", "le", "gt", "ge")]
ORDERED_AND_NOT = [kind + name for kind in "ou" for name in ("lt", "le", "gt", "ge", "eq", "ne")]
TABLE = [random.Random(index).getrandbits(8) for index in range(64)]

KERNEL = """
define amdgpu_kernel void @kernel(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
"""
HOST = "define void @kernel(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %lane) {\n"


class Body:
    """Values that no input makes poison. NaNs and zeros are stored as 7: LLVM does not keep their signs."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.length = self.random.choice([1, 1, 2, 4])
        self.lines, self.values, self.rows = [], {element: [] for element in BITS}, 0
        self.inputs = [*BITS] * 2
        for row, element in enumerate(self.inputs):
            # What all lanes share goes to the scalar unit.
            lane = self.random.choice(["%lane", "%lane", "0"])
            self.values[element].append(self.emit(f"load {self.spell(element)}, {self.locate('%in', row, lane)}"))
        for _ in range(STEPS):
            element = self.random.choice(list(BITS))
            steps = [self.convert, self.choose, self.shuffle]
            steps += [self.compute_integer] * 5 + [self.look_up] if element in INTEGERS else [self.compute_float] * 4
            self.values[element].append(self.random.choice(steps)(element))
            if self.random.random() < 0.6:
                self.store(element, self.values[element][-1])

    def spell(self, element):
        return element if self.length == 1 else f"<{self.length} x {element}>"

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def splat(self, element, value):
        return str(value) if self.length == 1 else f"splat ({element} {value})"

    def locate(self, base, row, lane):
        index = self.emit(f"add i32 {lane}, {row * THREADS}")
        return "ptr addrspace(1) " + self.emit(f"getelementptr [32 x i8], ptr addrspace(1) {base}, i32 {index}")

    def pick(self, element):
        if self.random.random() > 0.2:
            return self.random.choice(self.values[element][-5:])
        constants = [0, 1, -1, 3, 8, 16, 24, 63, -16, 127, -100] if element in INTEGERS else [0.5, -4.0, 1.0, 3.0, 0.0]
        constants += [255, 0x7FFF] * (element in INTEGERS[1:]) + [-(2**31), 0x12345678] * (element in INTEGERS[2:])
        return self.splat(element, self.random.choice(constants + [2**32 - 1, -(2**40)] * (element == "i64")))

    def call(self, name, element, *values, extra=""):
        kind = self.spell(element)
        return self.emit(f"call {kind} @llvm.{name}({', '.join(f'{kind} {each}' for each in values)}{extra})")

    def store(self, element, value):
        kind = self.spell(element)
        if element in FLOATS:
            is_odd = self.emit(f"fcmp ueq {kind} {value}, zeroinitializer")
            value = self.emit(f"select {self.spell('i1')} {is_odd}, {kind} {self.splat(element, 7.0)}, {kind} {value}")
        place = self.locate("%out", self.rows, "%lane")
        self.lines.append(f"store {kind} {value}, {place}")
        self.rows += 1

    def compute_integer(self, element):
        kind, (a, b, c) = self.spell(element), (self.pick(element) for _ in range(3))
        match self.random.choice(["plain"] * 4 + ["shift", "shift", "divide", "two", "two", "one", "funnel"]):
            case "plain":
                name = self.random.choice(["add", "sub", "mul", "and", "or", "xor"])
            case "shift":
                name = self.random.choice(["shl", "lshr", "ashr"])
                b = self.emit(f"and {kind} {b}, {self.splat(element, BITS[element] - 1)}")
            case "divide":
                name = self.random.choice(["udiv", "urem", "sdiv", "srem"])
                b = self.emit(f"lshr {kind} {b}, {self.splat(element, self.random.randrange(1, BITS[element]))}")
                b = self.emit(f"or {kind} {b}, {self.splat(element, 1)}")
            case "two":
                names = ["smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"]
                return self.call(self.random.choice(names), element, a, b)
            case "one":
                name = self.random.choice(
                    ["ctpop", "bitreverse", "ctlz", "cttz", "abs"] + ["bswap"] * (element != "i8")
                )
                return self.call(name, element, a, extra=", i1 false" * (name in ("ctlz", "cttz", "abs")))
            case _:
                return self.call(self.random.choice(["fshl", "fshr"]), element, a, b, c)
        return self.emit(f"{name} {kind} {a}, {b}")

    def compute_float(self, element):
        kind, (a, b, c) = self.spell(element), (self.pick(element) for _ in range(3))
        if self.random.random() < 0.3:
            a = self.emit(f"fneg {kind} {a}")
        match self.random.choice(["plain", "plain", "one", "two", "fma"]):
            case "one":
                names = ["fabs", "floor", "ceil", "trunc", "rint", "round", "sqrt"]
                return self.call(self.random.choice(names), element, a)
            case "two":
                return self.call(self.random.choice(["minimum", "maximum", "minimumnum", "maximumnum"]), element, a, b)
            # This machine rounds a fused `half` twice.
            case "fma" if element != "half":
                return self.call("fma", element, a, b, c)
        return self.emit(f"{self.random.choice(['fadd', 'fsub', 'fmul', 'fdiv'])} {kind} {a}, {b}")

    def convert(self, element):
        source = self.random.choice([each for each in BITS if each != element])
        value, sign = f"{self.spell(source)} {self.pick(source)}", self.random.choice("su")
        widens = BITS[element] > BITS[source]
        if source in INTEGERS:
            name = f"{sign}itofp" if element in FLOATS else {"s": "sext", "u": "zext"}[sign] if widens else "trunc"
        elif element in FLOATS:
            name = "fpext" if widens else "fptrunc"
        else:
            return self.emit(f"call {self.spell(element)} @llvm.fpto{sign}i.sat({value})")
        return self.emit(f"{name} {value} to {self.spell(element)}")

    def choose(self, element):
        source, kind = self.random.choice(list(BITS)), self.spell(element)
        tests = [f"icmp {name}" for name in ["eq", "ne", *SIGNED_AND_NOT]]
        test = self.random.choice(tests if source in INTEGERS else [f"fcmp {name}" for name in ORDERED_AND_NOT])
        flag = self.emit(f"{test} {self.spell(source)} {self.pick(source)}, {self.pick(source)}")
        return self.emit(f"select {self.spell('i1')} {flag}, {kind} {self.pick(element)}, {kind} {self.pick(element)}")

    def shuffle(self, element):
        if self.length == 1:
            return self.choose(element)
        order = ", ".join(f"i32 {self.random.randrange(2 * self.length)}" for _ in range(self.length))
        sources = ", ".join(f"{self.spell(element)} {self.pick(element)}" for _ in range(2))
        return self.emit(f"shufflevector {sources}, {self.spell('i32')} <{order}>")

    def look_up(self, element):
        index = self.emit(f"and i32 %lane, {len(TABLE) // (self.length * BITS[element] // 8) - 1}")
        place = self.emit(f"getelementptr {self.spell(element)}, ptr addrspace(4) @table, i32 {index}")
        return self.emit(f"load {self.spell(element)}, ptr addrspace(4) {place}")

    def print(self, opening):
        table = ", ".join(f"i8 {byte}" for byte in TABLE)
        lines = "\n".join(self.lines)
        return (
            f"@table = internal addrspace(4) constant [64 x i8] [{table}], align 64\n{opening}{lines}\nret void\n}}\n"
        )


def make_inputs(body, seed):
    """Integers of all sizes, and floats of which some are zero, subnormal or infinite."""
    generator = np.random.default_rng(seed)
    rows = generator.integers(0, 256, (len(body.inputs), THREADS * 32), np.uint8)
    for row, element in zip(rows, body.inputs, strict=True):
        values = row.view(f"{'i' if element in INTEGERS else 'f'}{BITS[element] // 8}")
        if element in INTEGERS:
            values >>= generator.integers(0, BITS[element], values.size, values.dtype) * (values % 2 == 0)
        else:
            tame = np.isnan(values) | (generator.random(values.size) < 0.7)
            values[tame] = generator.normal(0, 30, tame.sum())
            values[generator.random(values.size) < 0.05] = generator.choice([0.0, -0.0, np.inf, -np.inf])
    return rows


def run_here(body, inputs):
    out = np.zeros((body.rows, THREADS, 32), np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        command = [CLANG, "-w", "-x", "ir", "-", "-shared", "-fPIC", "-lm", "-o", f"{folder}/host.so"]
        subprocess.run(command, input=body.print(HOST), text=True, check=True)
        kernel = ctypes.CDLL(f"{folder}/host.so").kernel
        for lane in range(THREADS):
            kernel(ctypes.c_void_p(inputs.ctypes.data), ctypes.c_void_p(out.ctypes.data), lane)
    return out


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=100)
    args = parser.parse_args()
    launch = {"entry": "kernel", "threads": THREADS, "ctas": 1, "cluster": 1, "shared_bytes": 0, "tolerance": 0}
    launch["arguments"] = [{"pointer": "inputs"}, {"pointer": "out"}]
    for seed in range(args.count):
        body, chip = Body(seed), ("gfx942", "gfx950")[seed % 2]
        stem = args.out / chip / f"random_{seed}"
        stem.parent.mkdir(parents=True, exist_ok=True)
        stem.with_suffix(".ll").write_text(body.print(KERNEL))
        command = [LLC, "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={chip}", stem.with_suffix(".ll")]
        subprocess.run([*command, "-o", stem.with_suffix(".amdgcn")], check=True)
        inputs = make_inputs(body, seed)
        expected = run_here(body, inputs)
        np.savez_compressed(stem.with_suffix(".npz"), inputs=inputs, out=np.zeros_like(expected), expected=expected)
        stem.with_suffix(".json").write_text(json.dumps(launch) + "\n")


if __name__ == "__main__":
    main()
