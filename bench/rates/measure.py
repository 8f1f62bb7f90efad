#!/usr/bin/env python3
"""Times the candidates that tuning tries, for each call of the benchmarks and of the plain kernels.

`bench-fit-rates` fits the cost model to the file that this writes.
"""

import argparse
import json
import multiprocessing
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

sys.path.extend(str(Path(__file__).resolve().parent.parent / folder) for folder in ("", "production"))

import torch
import variants
import workloads
from bindings import spell_arguments
from checking import bind
from timing import race

import tilec

BENCH = Path(__file__).resolve().parent.parent
Call = tuple[Path, str, tuple[Any, ...], dict[str, Any]]


def list_names() -> list[str]:
    from race import CASES

    return [*(case.name for case in workloads.list_cases()), *CASES]


def list_calls(name: str) -> list[Call]:
    from race import CASES, find_source, making_on_gpu

    if name in CASES:
        entry = making_on_gpu(CASES[name])(False)
        path, kernel, parameters = find_source(entry)
        return [(path, kernel, (), dict(zip(parameters, making_on_gpu(entry.inputs)(), strict=False)))]
    case = next((case for case in workloads.list_cases() if case.name == name), None) or workloads.make_case(name)
    calls = variants.record_calls(bind(case, case.ours, case.inputs()))
    return [(BENCH.parent / "stdlib" / f"{module}.tile", *rest) for module, *rest in calls]  # type: ignore[misc]


@contextmanager
def capture_errors() -> Iterator[IO[str]]:
    kept = os.dup(2)
    with tempfile.TemporaryFile("w+") as file:
        os.dup2(file.fileno(), 2)
        try:
            yield file
        finally:
            os.dup2(kept, 2)


def measure(name: str) -> list[dict[str, Any]]:
    rows = []
    for path, function, args, kwargs in list_calls(name):
        kernel = getattr(tilec.load(path, tune=True, verbose=True), function)
        with capture_errors() as log:
            kernel(*args, **kwargs)
            log.seek(0)
            report = log.read()
        times = {choice: float(us) for us, choice in re.findall(r"^tuning: +([\d.]+) us +(.*)", report, re.MULTILINE)}
        if alone := re.search(r"^tuning: no rival for (.*)", report, re.MULTILINE):
            times = race({alone[1]: [partial(kernel, *args, **kwargs)]}, rounds=3)
        elif any(parameter.kind == "InOut" for parameter in kernel.parameters):
            # Trials first restore what the kernel updates, which is no part of its time.
            restoring = min(times.values()) - race({"": [partial(kernel, *args, **kwargs)]}, rounds=3)[""]
            times = {choice: us - restoring for choice, us in times.items()}
        place = {"case": name, "file": str(path.relative_to(BENCH.parent)), "kernel": function}
        rows.append(place | {"bindings": spell_arguments(kernel, args, kwargs), "us": times})
    torch.cuda.empty_cache()
    return rows


def prepare() -> None:
    variants.install()
    torch.autograd.set_multithreading_enabled(False)
    torch.cuda.set_stream(torch.cuda.Stream())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="where to write the timings")
    parser.add_argument("cases", nargs="*", help="more cases, as for bench/run.py")
    parser.add_argument("--only", default="", help="regular expression on the names of the cases")
    parser.add_argument("--workers", type=int, default=8, help="processes that compile")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TILEC_CACHE_DIR"] = cache
        prepare()
        names = [name for name in list_names() if re.search(args.only, name)] + args.cases
        # A first round fills the cache. Its trials disturb each other, so their winners go.
        with ProcessPoolExecutor(args.workers, multiprocessing.get_context("spawn"), prepare) as pool:
            pool.map(measure, names)
        for winner in Path(cache).rglob("*.tiletune"):
            winner.unlink()
        lines: list[str] = []
        for name in names:
            lines += map(json.dumps, measure(name))
            device = json.dumps(torch.cuda.get_device_name())
            args.json.write_text(f'{{"device": {device}, "calls": [\n' + ",\n".join(lines) + "\n]}\n")


if __name__ == "__main__":
    main()
