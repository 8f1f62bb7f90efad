#!/usr/bin/env python3
"""Measures how the time to compile grows with a kernel's length. It needs no GPU.

Exits 1 if ten times the statements take more than 15 times the processor's time, that of ptxas included.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

FACTOR, MOST_GROWTH = 10, 15

KERNEL = """@kernel
def long(x: Tensor[f32, R, N], y: InOut[f32, R, N], a: Tensor[bf16, R, 64], flags: InOut[u32, R]):
    for n in grid(tiles(N, 1024)):
        t, s = x[0, n], x[0, 0]
        acc, q = zeros([64, 64], f32), a[:64, :]
{statements}
        y[0, n] = t + s
        if {has_dots}:
            y[:64, span(n.start, 64)] = acc
"""

# The statement numbered `i` of each kind of kernel.
KINDS = {
    "updates": "y[{i}, n] += x[{i}, n] * 5",
    "one-place": "y[3, n] += x[3, n] * 5",
    "arithmetic": "t = t * s + exp(t * {i})",
    "reductions": "s += sum(t * s + {i})",
    "branches": "if x[{i}, 0] > s: t += x[{i}, n]",
    "loops": "for r in range({i}, R): t += x[r, n]",
    "gathers": "t += x[{i}, n.index * n.index]",
    "signals": "signal(flags[{i}])",
    "dots": "acc += q @ a[span({i} * 64, 64), :]",
}


def write_kernel(statement: str, count: int) -> str:
    lines = (" " * 8 + statement.format(i=i + 1).replace(": ", ":\n" + " " * 12) for i in range(count))
    return KERNEL.format(statements="\n".join(lines), has_dots="@" in statement)


def count_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_compiling(command: str, text: str, emit: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "long.tile")
        source.write_text(text)
        words = [command, "compile", str(source), "--emit", emit, "-o", str(Path(folder, "out"))]
        start = count_seconds()
        done = subprocess.run(words, env=os.environ | {"TILEC_CACHE_LIMIT": "0"}, capture_output=True, check=False)
        if done.returncode:
            sys.exit(done.stderr.decode())
        return count_seconds() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilec", default="tilec", help="the command, if it is not on PATH")
    parser.add_argument("--only", default="", help="regular expression on the kinds of kernel")
    parser.add_argument("--statements", type=int, default=20, help="the length of the shorter kernel")
    parser.add_argument("--emit", choices=["tilegpu", "llvm", "ptx", "cubin"], default="cubin", help="where to stop")
    args = parser.parse_args()

    counts, worst = (args.statements, args.statements * FACTOR), 0.0
    print(f"{'statements':12}", *(f"{count:9}" for count in counts))
    for kind, statement in KINDS.items():
        if re.search(args.only, kind):
            short, long = (time_compiling(args.tilec, write_kernel(statement, count), args.emit) for count in counts)
            worst = max(worst, long / short)
            print(f"{kind:12} {short:7.2f} s {long:7.2f} s {long / short:5.1f}x", flush=True)
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
