#!/usr/bin/env python3
"""Runs the cases that emit_triton.py has written on the simulator, and requires their answers."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

ORDERS = ("early", "late", "1")


def list_words(argument, arrays, folder):
    [(kind, value), *_] = argument.items()
    if kind in ("i32", "i64"):
        return [kind, value]
    array = arrays[value]
    array.tofile(folder / value)
    if kind == "pointer":
        return [kind, folder / value]
    dimensions = [each for pair in zip(array.shape[::-1], argument["box"][::-1], strict=True) for each in pair]
    return [kind, folder / value, array.itemsize, argument["swizzle_bytes"], array.ndim, *dimensions]


def find_fault(launcher, code, edited=None, orders=ORDERS):
    launch, arrays = json.loads(code.with_suffix(".json").read_text()), np.load(code.with_suffix(".npz"))
    shape = [launch[key] for key in ("entry", "threads", "ctas", "cluster", "shared_bytes")]
    for order in orders:
        with tempfile.TemporaryDirectory() as name:
            words = [word for each in launch["arguments"] for word in list_words(each, arrays, Path(name))]
            command = [str(word) for word in (launcher, edited or code, *shape, order, *words)]
            done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
            got = np.fromfile(Path(name) / "out", arrays["out"].dtype).reshape(arrays["expected"].shape)
        if done.returncode:
            return f"{order}: {done.stderr}"
        expected, tolerance = arrays["expected"], launch["tolerance"]
        wrong = np.argwhere(~(abs(got - expected) <= tolerance) if tolerance else got != expected)
        if len(wrong):
            first = tuple(wrong[0].tolist())
            return (
                f"{order}: {len(wrong)} of {got.size} values are wrong; {first} is {got[first]}, not {expected[first]}"
            )
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="emit_triton.py's OUT")
    parser.add_argument("--launcher", type=Path, default="build/bin/sim-launch")
    parser.add_argument("--only", default="", help="a pattern for TARGET/CASE")
    args = parser.parse_args()
    paths = sorted(path for path in args.cases.glob("*/*") if path.suffix in (".ptx", ".amdgcn"))
    paths = [path for path in paths if re.search(args.only, str(path))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        faults = list(pool.map(lambda path: find_fault(args.launcher, path), paths))
    for path, fault in zip(paths, faults, strict=True):
        if fault:
            print(f"FAILED {path.relative_to(args.cases)}, {fault}")
    print(f"{faults.count(None)} passed, {len(faults) - faults.count(None)} failed")
    return int(any(faults) or not faults)


if __name__ == "__main__":
    sys.exit(main())
