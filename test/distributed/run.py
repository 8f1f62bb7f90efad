#!/usr/bin/env python3
"""Holds the distributed library to its claims, on the simulator.

Each kernel runs twice in a row, between grids in which every rank uses its own copies. That must be free of races with
2, 4 and 8 ranks, under several seeds, with multicast and without, and the links must carry no needless byte. It must be
reported once any one meeting or `wait` is taken out.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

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
TILE, HEAD = 32 * 64, 32 * 32
SEEDS = 3


class Kernel(NamedTuple):
    arguments: str
    # The functions, besides itself and `meet`, in which it meets or waits.
    helpers: str
    # The fewest elements that the busier direction of a link can carry, with w ranks.
    least: Callable[[int], int]
    # The same with multicast, by which a rank's own share crosses its link too.
    least_by_switch: Callable[[int], int] | None = None


KERNELS = {
    "all_gather": Kernel("N=4096", "collective", lambda w: (w - 1) * 4096),
    "reduce_scatter": Kernel("N=4096", "collective", lambda w: (w - 1) * 4096),
    "all_to_all": Kernel("N=4096", "collective", lambda w: (w - 1) * 4096),
    "all_reduce_one_shot": Kernel("N=4096", "collective", lambda w: (w - 1) * 4096),
    "all_reduce_two_shot": Kernel(
        "N=8192", "collective", lambda w: 2 * (w - 1) * 8192 // w, lambda w: (w + 1) * 8192 // w
    ),
    "all_gather_matmul": Kernel(MATMUL, "multiply_as_fetched", lambda w: (w - 1) * TILE),
    "matmul_reduce_scatter": Kernel(MATMUL, "", lambda w: (w - 1) * TILE),
    "matmul_all_reduce": Kernel(MATMUL, "", lambda w: 2 * (w - 1) * TILE, lambda w: (w + 1) * TILE),
    "dispatch_matmul": Kernel(
        "slots={slots} E=1 N=64 K=1024 C={w} BM=64 BN=64 BK=64", "multiply_as_fetched", lambda w: (w - 1) * 1024
    ),
    "ring_attention": Kernel(f"H=1 {ATTENTION}", "", lambda w: 2 * (w - 1) * HEAD),
    "ulysses_attention": Kernel(f"H={{w}} G=1 {ATTENTION}", "", lambda w: 4 * (w - 1) * HEAD),
}


class Trial(NamedTuple):
    name: str
    world: int
    multicast: bool
    # The line of the library that is taken out, if any is.
    cut: re.Match | None = None


def find_function(name):
    return re.search(rf"^def {name}\((?P<parameters>.*?)\):\n(?:(?: [^\n]*)?\n)*", LIBRARY, re.MULTILINE | re.DOTALL)


def write_twice(name):
    parameters = find_function(name)["parameters"]
    call = f"    {name}({', '.join(re.findall(r'([A-Za-z]+):', parameters))})\n"
    uses = "".join(f"    use({each}[rank()])\n" for each in re.findall(r"(\w+): Peers\[T", parameters))
    return f"{USE}\n@kernel\ndef twice({parameters}):\n{uses}{call}{uses}{call}{uses}"


def list_trials():
    for i, (name, kernel) in enumerate(KERNELS.items()):
        for j, world in enumerate((2, 4, 8)):
            yield Trial(name, world, (i + j) % 2 == 0)
        for function in (name, "meet", *kernel.helpers.split()):
            cuts = re.compile(r"  +(barrier|meet|wait)\(.*\n").finditer(LIBRARY, *find_function(function).span())
            yield from (Trial(name, 2, i % 2 == 0, cut) for cut in cuts)


def judge(trial, done):
    """Why a run failed, or None."""
    if trial.cut:
        is_reported = re.search("error: (ranks race|work items race)", done.stderr)
        return None if is_reported else done.stderr or "no race is found"
    if done.returncode:
        return done.stderr
    kernel = KERNELS[trial.name]
    least = 2 * 2 * ((trial.multicast and kernel.least_by_switch) or kernel.least)(trial.world)
    most = max(map(int, re.findall(r"(?:sent|received) (\d+)", done.stdout)))
    return None if least <= most <= 1.02 * least else f"a link carried {most} bytes, and {least} would do"


def attempt(tilec, number, trial):
    """Returns why the trial failed, or None."""
    name, world, multicast, cut = trial
    with tempfile.TemporaryDirectory() as folder:
        source, slots = Path(folder, "twice.tile"), Path(folder, "slots.npy")
        source.write_text((LIBRARY[: cut.start()] + LIBRARY[cut.end() :] if cut else LIBRARY) + write_twice(name))
        np.save(slots, np.arange(world * world, dtype=np.int32).reshape(world, world).T)
        words = ["T=f16", "P=2", *KERNELS[name].arguments.format(w=world, slots=slots).split()]
        options = ["--kernel=twice", "--device=sim", "--processors=6", "--counters", f"--world={world}"]
        command = [tilec, "run", source, *words, *options, *([] if multicast else ["--no-multicast"])]
        # The seeds share one compilation.
        variables = {key: value for key, value in os.environ.items() if key != "TILEC_CACHE_LIMIT"}
        variables["TILEC_CACHE_DIR"] = str(Path(folder, "cache"))
        for seed in range(number * SEEDS, number * SEEDS + (1 if cut else SEEDS)):
            done = subprocess.run(
                [*command, f"--seed={seed}"], capture_output=True, text=True, check=False, env=variables
            )
            if why := judge(trial, done):
                change = f" without line {LIBRARY.count(chr(10), 0, cut.start()) + 1}" if cut else ""
                return f"FAIL {name}{change}, {world} ranks, {multicast=}, {seed=}: {why[:600]}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilec", default="build/bin/tilec")
    parser.add_argument("--only", default="", help="regular expression on the kernels' names")
    args = parser.parse_args()
    trials = [trial for trial in list_trials() if re.search(args.only, trial.name)]
    with ThreadPoolExecutor(2) as pool:
        failures = list(filter(None, pool.map(lambda i: attempt(args.tilec, i, trials[i]), range(len(trials)))))
    print(*failures, f"{len(trials) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
