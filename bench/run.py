#!/usr/bin/env python3
"""Checks and times tilec.ops beside its peers on one GPU. Exits 1 if a tilec contestant is wrong or fails."""

import argparse
import json
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
import variants
import workloads
from checking import bind, count_moved_bytes, find_expected, list_input_sets, relative_error
from timing import ROUNDS, Call, race
from workloads.case import Case, Op, Tensors, device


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


def measure(case: Case, ours: dict[str, variants.Variant], peers: dict[str, Op], rounds: int) -> dict[str, Any]:
    first = case.inputs()
    compile_all(case, ours.values(), first)
    expected = find_expected(case, first)
    moved = count_moved_bytes(case, first, expected)
    sets = list_input_sets(case, first, moved) if rounds else [first]
    binders = {name: partial(bind_variant, case, variant) for name, variant in ours.items()}
    binders |= {name: partial(bind, case, op) for name, op in peers.items()}
    contestants, errors, failed = {}, {}, {}
    for name, binder in binders.items():
        try:
            calls = [binder(inputs) for inputs in sets]
            errors[name] = relative_error(calls[0], expected)
        except Exception as error:
            failed[name] = f"{type(error).__name__}: {error}"[: 600 if name in ours else 160]
            continue
        if errors[name] <= case.tolerance:
            contestants[name] = calls
        else:
            failed[name] = f"wrong: error {errors[name]:.2e}"
    micros = race(contestants, rounds) if rounds else {}
    work, unit = (case.flops / 1e6, "TFLOP/s") if case.flops else (moved / 1e3, "GB/s")
    best = min((t for name, t in micros.items() if name in peers), default=None)
    return {
        "case": case.name,
        "unit": unit,
        "rate": {name: round(work / t, 1) for name, t in micros.items()},
        "us": {name: round(t, 2) for name, t in micros.items()},
        "error": errors,
        "failed": failed,
        "calls": variants.list_calls(contestants["tilec"][0]) if "tilec" in contestants else [],
        "ratio": {name: best / t for name, t in micros.items() if best and name in ours},
    }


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
    parser.add_argument("--all-peers", action="store_true", help="add Triton and torch.compile (slow to warm up)")
    parser.add_argument("--no-peers", action="store_true", help="leave the peers out")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="bursts for each contestant; 0 only checks")
    parser.add_argument("--json", type=Path, help="write every figure here")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    variants.install()
    cases = [workloads.make_case(text) for text in args.cases]
    if args.only is not None or not cases:
        cases += [case for case in workloads.list_cases() if re.search(args.only or "", case.name)]
    if args.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    if not cases:
        sys.exit(f"no case matches '{args.only}'; see --list")
    ours = {f"tilec {words}".strip(): variants.Variant(words) for words in [""] * (not args.no_default) + args.also}

    torch.manual_seed(0)
    where, rounds = "the CPU, so nothing is timed", 0
    if device() == "cuda":
        where, rounds = torch.cuda.get_device_name(), args.rounds
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        torch.cuda.set_stream(torch.cuda.Stream())
    print(where, "| torch", torch.__version__, "| cuDNN", torch.backends.cudnn.version())
    rows, ratios = [], defaultdict(list)
    for case in cases:
        peers = {} if args.no_peers else case.peers | (case.jit_peers if args.all_peers else {})
        rows.append(row := measure(case, ours, peers, rounds))
        torch.cuda.empty_cache()
        report(row)
        for name, ratio in row["ratio"].items():
            ratios[case.name.split("/")[0], name].append(ratio)
        if args.json:
            args.json.write_text(json.dumps({"device": where, "rows": rows}, indent=1))
    for (family, name), values in ratios.items():
        if len(values) > 1:
            print(f"{family:18} geomean {statistics.geometric_mean(values):.3f}x  worst {min(values):.3f}x  {name}")
    unused = {name: variant.unused for name, variant in ours.items() if variant.unused}
    for name, words in unused.items():
        print(f"{name}: no kernel took {', '.join(sorted(words))}")
    return int(bool(unused) or any(name in ours for row in rows for name in row["failed"]))


if __name__ == "__main__":
    sys.exit(main())
