#!/usr/bin/env python3
"""Runs random kernels on the interpreter and on another device, and shrinks those on which they differ."""

import argparse
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from kernels import generate
from mutate import mutate
from program import TYPES
from shrink import shrink

TIME_LIMIT_S = 120
CONSTRUCTS = """
    i4 u4 + - * / // % ** << >> & | ^ ~ < <= > >= == != @ .T .index .start .stop
    abs all any arange argmax argmin assert bitcast broadcast cat cdiv ceil clamp cos cumprod cumsum div dot erf exp
    exp2 flip floor fma full gather isnan load log log1p log2 max maximum min minimum mulhi pad permute print
    processors prod reduce reshape round rsqrt scan scratch sigmoid signal sin sort span sqrt stack store sum tanh tf32
    fast trim wait where zeros atomic_add atomic_max atomic_min atomic_and atomic_or atomic_xor atomic_xchg atomic_cas
    if elif else while range static_range reversed break continue and or not lambda
"""
FEATURES = [*TYPES, *CONSTRUCTS.split()]
TENSOR_PATH = "WGMMA with TMA"


@dataclass
class Failure:
    # What must stay the same while the kernel shrinks.
    kind: str
    detail: str


@dataclass
class Outcome:
    features: set[str] = field(default_factory=set)
    report: str = ""


def call(words, folder):
    try:
        return subprocess.run(
            words, cwd=folder, capture_output=True, text=True, errors="replace", timeout=TIME_LIMIT_S, check=False
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(words, 124, "", f"error: no answer in {TIME_LIMIT_S} s")


def explain_exit(device, done):
    message = re.search(r"error: (.*)", done.stderr)
    gist = re.sub(r"'[^']*'|\d+", "", message[1])[:40] if message else ""
    return Failure(f"{device} exits {done.returncode}: {gist}", done.stderr.strip()[:1000])


def list_options(args, seed, program):
    """For the device under test. An H100 runs code for the older targets too."""
    draw = random.Random(seed)
    targets = ["sm_90a"] * 12 + ["sm_80", "sm_86", "sm_89"] + ["sm_100f", "sm_100f", "sm_120"] * (args.device == "sim")
    compiling = [f"--target={args.target or draw.choice(targets)}", *program.schedule]
    order = [f"--seed={seed}", f"--completion={draw.choice(['seeded', 'seeded', 'early', 'late'])}"]
    return compiling, order


def compare(args, seed, folder, program):
    arguments = program.write(folder)
    outputs = {name: tensor for name, tensor in program.list_tensors().items() if tensor.kind != "Tensor"}
    compiling, order = list_options(args, seed, program)
    printed = []
    for side, options in (("want", ["--device=cpu"]), ("got", [f"--device={args.device}", *compiling, *order])):
        saves = [f"--save={name}={name}.{side}.npy" for name in outputs]
        command = [args.tilec, "run", *arguments, *program.options, *options, *saves]
        (folder / f"{side}.sh").write_text(f'cd "$(dirname "$0")" && {shlex.join(command)} "$@"\n')
        done = call(command, folder)
        if done.returncode:
            return explain_exit(options[0], done)
        printed.append(sorted(line for line in done.stdout.splitlines() if line.startswith("value")))
    if printed[0] != printed[1]:
        return Failure("prints differently", f"{printed[1]}, not {printed[0]}")
    for name, tensor in outputs.items():
        want, got = (np.load(folder / f"{name}.{side}.npy") for side in ("want", "got"))
        right = (got == want) | ((got != got) & (want != want))
        if tensor.tolerance:
            right |= np.isclose(got.astype(float), want.astype(float), tensor.tolerance, tensor.tolerance)
        if not right.all():
            at = tuple(np.argwhere(~right)[0].tolist())
            detail = f"{name} has {(~right).sum()} of {right.size} wrong; at {at} it is {got[at]}, not {want[at]}"
            return Failure("wrong values", detail)
    return None


def find_features(args, seed, folder, program):
    features = set(re.findall(r"\.(?:T|index|start|stop)\b|\w+|[-+*/%<>=!&|^~@]+", "\n".join(program.lines)))
    features |= {tensor.dtype for tensor in program.list_tensors().values()}
    if args.coverage and features & {"@", "dot"}:
        compiling, _ = list_options(args, seed, program)
        ptx = call([args.tilec, "compile", *program.write(folder), *compiling, "--emit=ptx"], folder).stdout
        if "wgmma.mma_async" in ptx and "cp.async.bulk.tensor" in ptx:
            features.add(TENSOR_PATH)
    return features


def try_kernel(args, seed):
    program = generate(seed)
    with tempfile.TemporaryDirectory() as name:
        check = partial(compare, args, seed, Path(name))
        failure = check(program)
        if not failure:
            return Outcome(find_features(args, seed, Path(name), program))
        if args.shrink:
            program = shrink(program, lambda smaller: (found := check(smaller)) and found.kind == failure.kind)
    folder = args.keep / str(seed)
    folder.mkdir(parents=True, exist_ok=True)
    failure = compare(args, seed, folder, program) or failure
    return Outcome(report=f"{failure.kind}\n{failure.detail}\nthe kernel and its commands are in {folder}")


def try_mutant(args, seed):
    """A spoiled kernel or command may be refused, but only as the user's fault."""
    program = generate(seed)
    with tempfile.TemporaryDirectory() as name:
        source, words = mutate(seed, program.render(), [*program.write(Path(name)), *program.schedule])
        Path(name, "kernel.tile").write_text(source)
        done = call([args.tilec, "compile", *words, "--emit=ptx"], name)
    if done.returncode == 0 or (done.returncode in (1, 2) and "error: " in done.stderr):
        return Outcome()
    return Outcome(report=f"exit {done.returncode} on {shlex.join(words)}\n{done.stderr.strip()[:1000]}\n{source}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilec", default="build/bin/tilec", type=lambda name: str(Path(name).resolve()))
    parser.add_argument("--device", default="sim", choices=["cpu", "sim", "cuda", "hip"])
    parser.add_argument("--target", help="by default each kernel draws one")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--keep", type=Path, default=Path("build/random"), help="where failures are saved")
    parser.add_argument("--no-shrink", dest="shrink", action="store_false")
    parser.add_argument("--coverage", action="store_true", help="count the kernels that use each feature")
    parser.add_argument("--mutate", action="store_true", help="spoil each kernel, and look only for crashes")
    args = parser.parse_args()

    seeds, failed, uses = range(args.first, args.first + args.count), 0, Counter()
    with ProcessPoolExecutor(args.jobs) as pool:
        outcomes = pool.map(partial(try_mutant if args.mutate else try_kernel, args), seeds)
        for seed, outcome in zip(seeds, outcomes, strict=True):
            uses.update(outcome.features)
            if outcome.report:
                failed += 1
                print(f"FAIL {seed}: {outcome.report}", flush=True)
    if args.coverage:
        rarest = sorted(FEATURES, key=lambda feature: uses[feature])
        print(f"features used: {sum(uses[feature] > 0 for feature in FEATURES)} of {len(FEATURES)}")
        print("rarest:", ", ".join(f"{feature} {uses[feature]}" for feature in rarest[:12]))
        print(f"{TENSOR_PATH}: {uses[TENSOR_PATH]} of {args.count}")
    print(f"{args.count - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
