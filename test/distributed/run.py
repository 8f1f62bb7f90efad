#!/usr/bin/env python3
"""Holds the distributed library to its claims, on the simulator.

Each kernel runs twice in a row, between grids in which every rank uses its own copies. That must be free of races, and
must race once any meeting, or the `wait` in all of them, is taken out. The links must carry no needless byte.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

STDLIB = Path(__file__).resolve().parents[2] / "stdlib"
LIBRARY = "".join((STDLIB / f"distributed{part}.tile").read_text() for part in ("", "_attention"))
LIBRARY = LIBRARY.replace("from std.distributed import barrier\n", "")

USE = """
def use(x):
    if len(x.shape) == 1:
        for n in grid(tiles(x.shape[0], 512)):
            x[n] = x[n] + x[n]
    else:
        for i, j, n in grid(x.shape[0] if len(x.shape) > 2 else 1, tiles(x.shape[-2], 8), tiles(x.shape[-1], 256)):
            part = x if len(x.shape) == 2 else x[i] if len(x.shape) == 3 else x[i][0]
            part[j, n] = part[j, n] + part[j, n]
"""

MATMUL = "M=32 N=64 K=64 BM=64 BN=64 BK=32"
ATTENTION = "S=32 D=32 BM=64 BN=32"
# Each kernel's arguments, the functions in which it meets, and the fewest elements that one of w ranks can send.
KERNELS = {
    "all_gather": ("N=4096", "collective", lambda w: (w - 1) * 4096),
    "reduce_scatter": ("N=4096", "collective", lambda w: (w - 1) * 4096),
    "all_to_all": ("N=4096", "collective", lambda w: (w - 1) * 4096),
    "all_reduce_one_shot": ("N=4096", "collective", lambda w: (w - 1) * 4096),
    "all_reduce_two_shot": ("N=4096", "collective", lambda w: 2 * (w - 1) * 4096 // w),
    "all_gather_matmul": (MATMUL, "", lambda w: (w - 1) * 32 * 64),
    "matmul_reduce_scatter": (MATMUL, "scatter_products", lambda w: (w - 1) * 32 * 64),
    "matmul_all_reduce": (MATMUL, "", lambda w: 2 * (w - 1) * 32 * 64),
    "dispatch_matmul": ("slots={slots} E=1 N=64 K=512 C={w} BM=64 BN=64 BK=32", "", lambda w: (w - 1) * 512),
    "ring_attention": (f"H=1 {ATTENTION}", "", lambda w: 2 * (w - 1) * 32 * 32),
    "ulysses_attention": (f"H={{w}} G=1 {ATTENTION}", "", lambda w: 4 * (w - 1) * 32 * 32),
}


def find_function(name):
    return re.search(rf"^def {name}\((?P<parameters>.*?)\):\n(?:(?: [^\n]*)?\n)*", LIBRARY, re.MULTILINE | re.DOTALL)


def write_twice(name):
    parameters = find_function(name)["parameters"]
    call = f"    {name}({', '.join(re.findall(r'([A-Za-z]+):', parameters))})\n"
    uses = "".join(f"    use({each}[rank()])\n" for each in re.findall(r"(\w+): Peers\[T", parameters))
    return f"{USE}\n@kernel\ndef twice({parameters}):\n{uses}{call}{uses}{call}{uses}"


def list_trials():
    """The label, kernel, library, count of ranks, and whether the simulator must find a race."""
    for i, (name, (_, helper, _)) in enumerate(KERNELS.items()):
        yield "as it is", name, LIBRARY, (2, 4, 8)[i % 3] if helper == "collective" else (2, 4)[i % 2], False
        yield "with no wait", name, re.sub(r"    wait\(.*\n", "", LIBRARY), 2, True
        function = find_function(helper or name)
        for line in re.compile(r" +(barrier|meet)\(flags.*\n").finditer(LIBRARY, *function.span()):
            label = f"without line {LIBRARY.count(chr(10), 0, line.start()) + 1}"
            yield label, name, LIBRARY[: line.start()] + LIBRARY[line.end() :], 2, True


def attempt(tilec, seed, label, name, library, world, must_race):
    """Returns why the trial failed, or None."""
    words, _, count_least = KERNELS[name]
    with tempfile.TemporaryDirectory() as folder:
        source, slots = Path(folder, "twice.tile"), Path(folder, "slots.npy")
        source.write_text(library + write_twice(name))
        np.save(slots, np.arange(world * world, dtype=np.int32).reshape(world, world).T)
        options = ["--kernel=twice", "--device=sim", "--counters", f"--world={world}", f"--seed={seed}"]
        command = [tilec, "run", source, "T=f16", "P=2", *words.format(w=world, slots=slots).split(), *options]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    sent = max(map(int, re.findall(r"sent (\d+) bytes", done.stdout)), default=0)
    if must_race:
        why = None if "ranks race" in done.stderr else done.stderr or "no race is found"
    elif done.returncode:
        why = done.stderr
    else:
        least = 2 * 2 * count_least(world)
        why = None if least <= sent <= 1.02 * least else f"a rank sent {sent} bytes, and {least} would do"
    return why and f"FAIL {name} {label}, {world} ranks: {why[:600]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilec", default="build/bin/tilec")
    parser.add_argument("--only", default="", help="regular expression on the kernels' names")
    args = parser.parse_args()
    trials = [trial for trial in list_trials() if re.search(args.only, trial[1])]
    with ThreadPoolExecutor(2) as pool:
        failures = list(filter(None, pool.map(lambda i: attempt(args.tilec, i, *trials[i]), range(len(trials)))))
    print(*failures, f"{len(trials) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
