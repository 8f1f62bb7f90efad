#!/usr/bin/env python3
"""Checks each plain kernel against its reference, and times it beside its peers. Exits 1 if one is wrong or fails.

Every case has a process of its own. They all compile at once, and then take the GPU in turn.
"""

import argparse
import faulthandler
import gc
import json
import multiprocessing
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parent.parent))
os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1", FLA_CACHE_RESULTS="0", OMP_NUM_THREADS="1")

import assorted
import everyday
import labs
import torch
from autotuning import hasty_autotuning
from entry import Attempt, Binder, Case
from timing import list_launches, race
from torch import Tensor
from variants import read_constant

import tilec

HERE = Path(__file__).resolve().parent
SUITES = {"labs": labs.CASES, "everyday": everyday.CASES, "assorted": assorted.CASES}
CASES = labs.CASES | everyday.CASES | assorted.CASES

PEAK_FLOPS, PEAK_BYTES = 989e12, 3000e9  # An H100's bf16 tensor cores, and its copies.
ROTATE_BYTES = 200e6  # Several times L2.
MOST_SETS = 32  # Smaller inputs stay in L2 in use too, and a slow peer would take minutes over them all.
OURS = "tilec"  # How the names of tilec's contestants start.

Row = dict[str, Any]


def find_source(case: Case, rewrite: str | None = None) -> tuple[Path, str, list[str]]:
    """A kernel's file, its name, and the parameters that the case's inputs stand for."""
    file, _, kernel = (rewrite or case.kernel).partition(".")
    path, kernel = HERE / ("rewrites" if rewrite else "kernels") / f"{file}.tile", kernel or file
    return path, kernel, re.findall(r"(\w+): (?!Out\[)", path.read_text().split(f"def {kernel}(")[1])


def load(case: Case, attempt: Attempt, tag: str = "", **options: Any) -> Binder:
    """A tag changes the program's text, so that a winner that is kept for it does not reach the untuned kernel."""
    path, kernel, names = find_source(case, attempt.source)
    options |= {"name": path.name, "include": [str(HERE / "kernels")], "schedule": attempt.schedule}
    function = getattr(tilec.compile(path.read_text() + tag, **options), kernel)
    return lambda *inputs: partial(function, **dict(zip(names, inputs, strict=False)), **attempt.constants)


def list_attempts(name: str, args: argparse.Namespace) -> dict[str, Attempt]:
    attempts = {} if args.no_rewrites else dict(labs.ATTEMPTS.get(name, {}))
    for pattern, *words in map(str.split, args.also):
        if re.search(pattern, name):
            settings = dict(word.split("=", 1) for word in words)
            source, schedule = settings.pop("source", None), settings.pop("schedule", "")
            attempts[" ".join(words)] = Attempt(source, schedule, {k: read_constant(v) for k, v in settings.items()})
    return attempts


def ours(name: str, case: Case, args: argparse.Namespace, **options: Any) -> dict[str, Binder]:
    attempts = {OURS: Attempt()} | {f"{OURS}, {label}": each for label, each in list_attempts(name, args).items()}
    return {label: load(case, attempt, **options) for label, attempt in attempts.items()}


def results(case: Case, binder: Binder, inputs: tuple[Any, ...]) -> tuple[Tensor, ...]:
    inputs = tuple(x.clone() if i in case.updates else x for i, x in enumerate(inputs))
    call = binder(*inputs)
    if case.updates:
        call()
        return tuple(inputs[i] for i in case.updates)
    for stale in as_tuple(call()):  # The allocator hands these blocks to the next call.
        stale.fill_(-1)
    del stale
    return as_tuple(call())


def as_tuple(value: Any) -> tuple[Tensor, ...]:
    return value if isinstance(value, tuple) else (value,)


def nbytes(values: tuple[Any, ...]) -> int:
    return sum(x.nbytes for x in values if isinstance(x, Tensor))


def check(case: Case, contestants: dict[str, Binder], inputs: tuple[Any, ...]) -> Row:
    expected = as_tuple(case.reference(*(x.clone() if i in case.updates else x for i, x in enumerate(inputs))))
    row: Row = {"error": {}, "failed": {}, "bytes": case.traffic}
    for label, binder in contestants.items():
        try:
            got = results(case, binder, inputs)
            errors = [(a.double() - b).norm() / b.double().norm() for a, b in zip(got, expected, strict=True)]
            row["error"][label] = error = torch.stack(errors).max().item()
            row["bytes"] = row["bytes"] or nbytes(inputs) + nbytes(got)
            if not error <= case.tolerance:
                row["failed"][label] = f"wrong: error {error:.2e}"
        except Exception as fault:
            row["failed"][label] = f"{type(fault).__name__}: {str(fault)[-400:]}"
    return row


def warm(case: Case, contestants: dict[str, Binder]) -> dict[str, float]:
    """Compiles everything, and gives each first call's seconds. Faults are left for the check to report."""
    inputs, seconds = case.inputs(), {}

    def call(label: str) -> None:
        start = time.monotonic()
        with suppress(Exception):
            contestants[label](*inputs)()
            torch.cuda.synchronize()
            seconds[label] = round(time.monotonic() - start, 1)

    own = [label for label in contestants if label.startswith(OURS)]
    with ThreadPoolExecutor(4) as pool:
        pool.map(call, own)
    with hasty_autotuning():
        for label in contestants.keys() - own:
            call(label)
    return seconds


def making_on_gpu(function: Callable[..., Any]) -> Callable[..., Any]:
    """Sets the default device for one function alone, so that torch.compile does not trace through the setting."""

    def wrapped(*args: Any) -> Any:
        with torch.device("cuda"):
            return function(*args)

    return wrapped


def measure(name: str, args: argparse.Namespace, pipe: Connection) -> None:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    torch.cuda.set_stream(torch.cuda.Stream())
    case = making_on_gpu(CASES[name])(False)
    case.inputs, case.reference = making_on_gpu(case.inputs), making_on_gpu(case.reference)
    contestants = ours(name, case, args) | ({} if args.no_peers else case.peers)
    faulthandler.dump_traceback_later(args.patience * 0.8)
    first_call = warm(case, contestants)
    faulthandler.cancel_dump_traceback_later()
    torch.cuda.empty_cache()
    gc.freeze()  # Each capture of a graph collects garbage.
    pipe.send("ready")
    pipe.recv()

    if args.tune and re.search(args.tune, name):
        contestants[f"{OURS}, tuned"] = load(case, Attempt(), "# Tuned.\n", tune=True, verbose=args.verbose)
    first = case.inputs()
    row = check(case, contestants, first)
    sets = [first] + [case.inputs() for _ in range(min(int(ROTATE_BYTES // nbytes(first)), MOST_SETS))]
    calls = {
        label: [bind(*inputs) for inputs in sets] for label, bind in contestants.items() if label not in row["failed"]
    }
    row["us"] = {label: round(us, 1) for label, us in race(calls).items()}
    if args.launches and re.search(args.launches, name):
        row["launches"] = {label: list_launches(bound[0]) for label, bound in calls.items()}
    floor = max(case.flops / PEAK_FLOPS, (row["bytes"] or 0) / PEAK_BYTES) * 1e6
    pipe.send(
        row
        | {
            "flops": case.flops,
            "floor_us": round(floor, 1),
            "first_call_s": first_call,
            "device": torch.cuda.get_device_name(),
        }
    )


def receive(pipe: Connection, seconds: float) -> Any:
    try:
        return pipe.recv() if pipe.poll(max(seconds, 0)) else None
    except EOFError:
        return None


def report(row: Row) -> None:
    times = row.get("us", {})
    peers = {label: us for label, us in times.items() if not label.startswith(OURS)}
    line = f"{row['case']:23}"
    if peers and OURS in times:
        best = min(peers, key=peers.__getitem__)
        row |= {
            "best_peer": best,
            "ratio": round(peers[best] / times[OURS], 3),
            "share": round(row["floor_us"] / times[OURS], 3),
        }
        line += f"{times[OURS]:9.1f} {peers[best]:9.1f} {best:23}{row['ratio']:6.2f} {row['share']:8.0%}  "
        times = {label: us for label, us in times.items() if label not in (OURS, best)}
    cells = [f"{label} {us}" for label, us in times.items()] + [
        f"{label} FAILED ({why})" for label, why in row["failed"].items()
    ]
    print(line + "; ".join(cells), flush=True)


def on_gpu(names: list[str], args: argparse.Namespace) -> list[Row]:
    context, workers = multiprocessing.get_context("spawn"), {}
    rows: list[dict[str, Any]] = []
    for name in names:
        near, far = context.Pipe()
        workers[name] = context.Process(target=measure, args=(name, args, far), daemon=True), near
        workers[name][0].start()
        far.close()
    deadline = time.monotonic() + args.patience
    ready = [name for name, (_, pipe) in workers.items() if receive(pipe, deadline - time.monotonic())]
    for name in workers.keys() - ready:
        workers[name][0].kill()

    print(f"{'case':23}{'tilec us':>9} {'peer us':>9} {'best peer':23}{'ratio':>6} {'roofline':>8}  others, in us")
    for name, (process, pipe) in workers.items():
        start, row = time.monotonic(), None
        if name in ready:
            pipe.send("go")
            row = receive(pipe, args.patience / 3)
        process.kill()
        process.join()
        row = row or {"failed": {OURS: "the process died, or ran out of time"}}
        rows.append({"case": name, "turn_s": round(time.monotonic() - start, 1)} | row)
        report(rows[-1])
        if args.json:
            args.json.write_text(json.dumps({"torch": torch.__version__, "rows": rows}, indent=1))
    for suite, cases in SUITES.items():
        if ratios := [row["ratio"] for row in rows if "ratio" in row and row["case"] in cases.keys() - labs.UNEQUAL]:
            print(f"{suite}: geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")
    return rows


def on_cpu(names: list[str], args: argparse.Namespace) -> list[Row]:
    rows: list[dict[str, Any]] = []
    for name in names:
        torch.manual_seed(0)
        case = CASES[name](True)
        rows.append(
            check(case, ours(name, case, args, simulate=args.device == "sim", target=args.target), case.inputs())
        )
        cells = {label: f"{error:.1e}" for label, error in rows[-1]["error"].items()} | rows[-1]["failed"]
        print(f"{name:23}", "; ".join(f"{label} {cell}" for label, cell in cells.items()), flush=True)
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="regular expression on case names")
    parser.add_argument(
        "--device", choices=["cuda", "sim", "cpu"], default="cuda", help="sim and cpu only check, at small sizes"
    )
    parser.add_argument(
        "--also",
        action="append",
        default=[],
        metavar="WORDS",
        help="another contestant in the cases that match, as in 'wave|gram BY=16 schedule=warps=8'",
    )
    parser.add_argument("--target", default="", help="the code that the simulator runs")
    parser.add_argument("--no-peers", action="store_true", help="leave the peers out")
    parser.add_argument("--no-rewrites", action="store_true", help="leave the rewrites out")
    parser.add_argument("--tune", nargs="?", const=".", help="also time these cases with tune=True")
    parser.add_argument("--launches", nargs="?", const=".", help="record each launch's time in these cases")
    parser.add_argument("--verbose", action="store_true", help="print what tuning measures, on standard error")
    parser.add_argument("--patience", type=float, default=240, help="seconds that compiling may take")
    parser.add_argument("--json", type=Path, help="write every figure here")
    args = parser.parse_args()
    names = [name for name in CASES if re.search(args.only, name)]
    rows = on_gpu(names, args) if args.device == "cuda" else on_cpu(names, args)
    return any(label.startswith(OURS) for row in rows for label in row["failed"])


if __name__ == "__main__":
    sys.exit(main())
