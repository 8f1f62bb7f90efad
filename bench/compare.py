#!/usr/bin/env python3
"""Races two builds of tilec on the benchmark's rows. Exits 1 if the second is wrong, or slower beyond noise.

One process can load only one build. So each build has processes of its own, which all compile at once, and then take
the GPU in turn, a burst at a time.
"""

import argparse
import json
import multiprocessing
import re
import statistics
import sys
from concurrent.futures import Executor, ProcessPoolExecutor, wait
from functools import cache
from pathlib import Path
from typing import Any

import torch
import workloads
from checking import as_tuple, bind, count_moved_bytes, find_expected, list_input_sets, relative_error
from timing import Burst
from workloads.case import Case

bursts: list[Burst] = []  # A worker's one entry.


@cache
def get_cases() -> dict[str, Case]:
    return {case.name: case for case in workloads.list_cases()}


def start_worker(package: str) -> None:
    sys.path.insert(0, package)
    torch.autograd.set_multithreading_enabled(False)
    torch.cuda.set_stream(torch.cuda.Stream())


def compile_case(name: str) -> None:
    case = get_cases()[name]
    bind(case, case.ours, case.inputs())()
    torch.cuda.empty_cache()


def enter(name: str, checks: bool) -> bool:
    """Readies a case's burst, and says whether its results are right."""
    torch.manual_seed(0)
    case = get_cases()[name]
    first = case.inputs()
    call = bind(case, case.ours, first)
    is_right = not checks or relative_error(call, find_expected(case, first)) <= case.tolerance
    torch.cuda.empty_cache()
    sets = list_input_sets(case, first, count_moved_bytes(case, first, as_tuple(call())))
    bursts.append(Burst([bind(case, case.ours, inputs) for inputs in sets], case.waits))
    return is_right


def time_burst() -> float:
    return bursts[0].time()


def leave() -> None:
    bursts.clear()
    torch.cuda.empty_cache()


def compare(name: str, pairs: list[list[Executor]], rounds: int) -> dict[str, Any]:
    is_right, samples = True, []
    for pair in pairs:
        checks = [worker.submit(enter, name, worker is pairs[0][1]).result() for worker in pair]
        is_right &= all(checks)
        samples += [[worker.submit(time_burst).result() for worker in pair] for _ in range(-(-rounds // len(pairs)))]
        wait([worker.submit(leave) for worker in pair])
    low, middle, high = statistics.quantiles([after / before - 1 for before, after in samples])
    before, after = map(statistics.median, zip(*samples, strict=True))
    row = {"before": before, "after": after, "change": middle, "noise": (high - low) / 2, "is_right": is_right}
    print(f"{name:56} {before:9.1f} {after:9.1f} us {middle:+7.1%} ±{row['noise']:.1%}", *["WRONG"] * (not is_right))
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs=2, help="the folders that hold each build's `tilec`, as build/python does")
    parser.add_argument("--only", default="", help="regular expression on the names of the cases")
    parser.add_argument("--allow", type=float, default=0.01, help="how much slower a row may be")
    parser.add_argument("--rounds", type=int, default=7, help="bursts for each build")
    parser.add_argument("--workers", type=int, default=8, help="processes for each build")
    parser.add_argument("--json", type=Path, help="write every figure here")
    args = parser.parse_args()
    names = [name for name in get_cases() if re.search(args.only, name)]
    spawn = multiprocessing.get_context("spawn")
    pairs: list[list[Executor]] = [
        [ProcessPoolExecutor(1, spawn, start_worker, (package,)) for package in args.packages]
        for _ in range(args.workers)
    ]
    owners = {name: pairs[number % len(pairs)] for number, name in enumerate(names)}
    compiled = {name: [worker.submit(compile_case, name) for worker in pair] for name, pair in owners.items()}
    wait([each for both in compiled.values() for each in both])
    new = [name for name, (before, _) in compiled.items() if before.exception()]
    print(f"{torch.cuda.get_device_name()}; the first build cannot run {len(new)} rows:", *new)
    rows = {name: compare(name, [pair], args.rounds) for name, pair in owners.items() if name not in new}
    # Where a process's memory lies can move all its bursts by 2%, so a row that seems slower runs in every pair.
    rows |= {name: compare(name, pairs, args.rounds) for name, row in rows.items() if row["change"] > args.allow}
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))
    slower = [name for name, row in rows.items() if row["change"] - row["noise"] > args.allow]
    mean = statistics.geometric_mean(1 + row["change"] for row in rows.values()) - 1
    print(f"mean change {mean:+.1%}; {len(slower)} of {len(rows)} rows are slower beyond noise:", *slower)
    return int(bool(slower) or not all(row["is_right"] for row in rows.values()))


if __name__ == "__main__":
    sys.exit(main())
