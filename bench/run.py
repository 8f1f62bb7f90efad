#!/usr/bin/env python3
"""Checks and times tilec.ops beside its peers on one GPU. Exits 1 if a tilec contestant is wrong or fails."""

import argparse
import importlib
import json
import multiprocessing
import os
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from typing import Any

import torch
import variants
import workloads
from autotuning import hasty_autotuning
from checking import bind, count_moved_bytes, find_expected, list_input_sets, relative_error
from timing import ROUNDS, Call, capture, list_launches, measure_peak_bytes, race
from workloads.case import Case, Op, Tensors, device
from workloads.peers import is_installed


def bind_variant(case: Case, variant: variants.Variant, inputs: Tensors) -> Call:
    with variant.chosen():
        bound = bind(case, case.ours, inputs)

    def call() -> Any:
        # A variant belongs to a thread, so gradients must be found in this one.
        with variant.chosen(), torch.autograd.set_multithreading_enabled(False):
            return bound()

    return call


def compile_all(case: Case, ours: Iterable[variants.Variant], inputs: Tensors) -> None:
    """Runs each variant once, in parallel. What fails here fails again when it is checked."""
    stream = torch.cuda.current_stream() if inputs[0].is_cuda else None

    def run(variant: variants.Variant) -> None:
        with suppress(Exception), torch.cuda.StreamContext(stream):
            bind_variant(case, variant, inputs)()

    with ThreadPoolExecutor() as pool:
        pool.map(run, (variant for variant in ours if not variant.options.get("tune")))


@cache
def find_cases(texts: tuple[str, ...], only: str | None) -> list[Case]:
    cases = [workloads.make_case(text) for text in texts]
    if only is not None or not cases:
        cases += [case for case in workloads.list_cases() if re.search(only or "", case.name)]
    return cases


@cache
def get_variant(words: str) -> variants.Variant:
    return variants.Variant(words)


def list_contestants(number: int, args: argparse.Namespace) -> tuple[Case, dict[str, variants.Variant], dict[str, Op]]:
    case = find_cases(tuple(args.cases), args.only)[number]
    ours = {f"tilec {words}".strip(): get_variant(words) for words in [""] * (not args.no_default) + args.also}
    ours = {name: variant for name, variant in ours.items() if re.search(variant.cases, case.name)}
    wanted = case.peers | (case.jit_peers if args.all_peers or args.peers else {})
    names = [name for name in wanted if not args.no_peers and re.search(args.peers, name) and is_installed(name)]
    return case, ours, {name: wanted[name] for name in names}


def start_worker() -> None:
    os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1", FLA_CACHE_RESULTS="0")
    variants.install()
    torch.manual_seed(0)
    if device() == "cuda":
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        torch.cuda.set_stream(torch.cuda.Stream())
        compiler: Any = importlib.import_module("torch._functorch.config")
        compiler.donated_buffer = False  # Each gradient runs many times.


def warm(number: int, args: argparse.Namespace) -> None:
    """Compiles what a case needs. What fails here fails again when it is checked."""
    case, ours, peers = list_contestants(number, args)
    with suppress(Exception):
        inputs = case.inputs()
        compile_all(case, ours.values(), inputs)
        # Not the other peers: cuDNN chooses once, by timing, which needs a quiet GPU.
        for name in peers.keys() & case.jit_peers.keys():
            with suppress(Exception), hasty_autotuning():
                bind(case, peers[name], inputs)()
        del inputs
    torch.cuda.empty_cache()


def measure(number: int, args: argparse.Namespace) -> dict[str, Any]:
    case, ours, peers = list_contestants(number, args)
    rounds = args.rounds if device() == "cuda" else 0
    first = case.inputs()
    expected = find_expected(case, first)
    moved = count_moved_bytes(case, first, expected)
    sets = list_input_sets(case, first, moved) if rounds else [first]
    binders = {name: partial(bind_variant, case, variant) for name, variant in ours.items()}
    binders |= {name: partial(bind, case, op) for name, op in peers.items()}
    contestants, errors, failed = {}, {}, {}
    for name, binder in binders.items():
        try:
            calls = [binder(inputs) for inputs in sets]
            errors[name] = relative_error(calls[0], expected, poisons=name in ours)
            if rounds and not case.waits:
                capture(calls, 1)  # One that a graph cannot hold fails here, alone.
        except Exception as error:
            failed[name] = f"{type(error).__name__}: {error}"[: 600 if name in ours else 160]
            continue
        if errors[name] <= case.tolerance:
            contestants[name] = calls
        else:
            failed[name] = f"wrong: error {errors[name]:.2e}"
    micros = race(contestants, rounds, case.waits) if rounds else {}
    work, unit = (case.flops / 1e6, "TFLOP/s") if case.flops else (moved / 1e3, "GB/s")
    best = min((t for name, t in micros.items() if name in peers), default=None)
    return {
        "case": case.name,
        "unit": unit,
        "rate": {name: round(work / t, 1) for name, t in micros.items()},
        "us": {name: round(t, 2) for name, t in micros.items()},
        "peak_bytes": {name: measure_peak_bytes(contestants[name][0]) for name in micros},
        "launches": {name: list_launches(contestants[name][0]) for name in micros if args.launches},
        "error": errors,
        "failed": failed,
        "calls": variants.list_calls(contestants["tilec"][0]) if "tilec" in contestants else [],
        "ratio": {name: best / t for name, t in micros.items() if best and name in ours},
        "unused": {name: sorted(variant.unused) for name, variant in ours.items()},
    }


def run_cases(count: int, args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """The workers all compile at once, and then take the GPU in turn."""
    spawn = multiprocessing.get_context("spawn")
    workers = [ProcessPoolExecutor(1, spawn, start_worker) for _ in range(min(args.workers, count))]
    owners = list(zip(range(count), cycle(workers)))
    wait([worker.submit(warm, number, args) for number, worker in owners])
    for number, worker in owners:
        try:
            yield worker.submit(measure, number, args).result()
            worker.submit(torch.cuda.empty_cache).result()
        except RuntimeError as error:  # A fault on the GPU takes only its worker's cases with it.
            name = find_cases(tuple(args.cases), args.only)[number].name
            yield defaultdict(dict, case=name, failed={"tilec": str(error)[:600]})


def report(row: dict[str, Any]) -> None:
    names = row["error"] | row["failed"]
    print(row["case"])
    for name in names:
        if name in row["failed"]:
            figures = f"FAILED ({row['failed'][name]})"
        elif name in row["us"]:
            figures = f"{row['us'][name]:9.1f} us {row['rate'][name]:7.1f} {row['unit']}"
            figures += f"  {row['ratio'][name]:.3f}x best peer" if name in row["ratio"] else ""
        else:
            figures = f"right, with error {row['error'][name]:.1e}"
        print(f"  {name:{max(12, *map(len, names))}} {figures}", flush=True)
        for kernel, micros in row["launches"].get(name, []):
            print(f"    {micros:9.1f} us  {kernel}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="other cases, as in \"gemm(512, 8192, 4096, 'nt')\"; see workloads/")
    parser.add_argument("--only", help="regular expression on the names of the standing cases")
    parser.add_argument("--list", action="store_true", help="only print the cases' names")
    parser.add_argument(
        "--also",
        action="append",
        default=[],
        metavar="WORDS",
        help="another contestant, as in 'BM=64 schedule=stages=3,cluster=1 target=sm_80 file=other.tile'",
    )
    parser.add_argument("--no-default", action="store_true", help="race only the peers and those of --also")
    parser.add_argument("--all-peers", action="store_true", help="add those that compile first, which takes minutes")
    parser.add_argument("--peers", default="", help="regular expression on the names of the peers to race, among all")
    parser.add_argument("--no-peers", action="store_true", help="leave the peers out")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="bursts for each contestant; 0 only checks")
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="processes that compile at once")
    parser.add_argument("--launches", action="store_true", help="time each launch too")
    parser.add_argument("--json", type=Path, help="write every figure here")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    cases = find_cases(tuple(args.cases), args.only)
    if args.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    if not cases:
        sys.exit(f"no case matches '{args.only}'; see --list")
    where = torch.cuda.get_device_name() if device() == "cuda" else "the CPU, so nothing is timed"
    print(where, "| torch", torch.__version__, "| cuDNN", torch.backends.cudnn.version())
    rows, ratios = [], defaultdict(list)
    unused: dict[str, set[str]] = {}
    for row in run_cases(len(cases), args):
        for name, words in row["unused"].items():
            unused[name] = unused.get(name, set(words)) & set(words)
        rows.append(row)
        report(row)
        for name, ratio in row["ratio"].items():
            ratios[row["case"].split("/")[0], name].append(ratio)
        if args.json:
            args.json.write_text(json.dumps({"device": where, "rows": rows}, indent=1))
    for (family, name), values in ratios.items():
        if len(values) > 1:
            print(f"{family:18} geomean {statistics.geometric_mean(values):.3f}x  worst {min(values):.3f}x  {name}")
    for name, words in unused.items():
        if words:
            print(f"{name}: no kernel took {', '.join(sorted(words))}")
    return int(any(unused.values()) or any(name.startswith("tilec") for row in rows for name in row["failed"]))


if __name__ == "__main__":
    sys.exit(main())
