#!/usr/bin/env python3
"""Times unmodified Triton kernels through tilec beside Triton, each with the kernel's own tuning, and compares results.

First every core compiles a share of the configurations into the caches. Then each suite takes its turn on the GPU, in a
process of its own, so that one that fails or hangs costs only its remaining rows. Liger and fla must be installed.
"""

import argparse
import fcntl
import itertools
import json
import multiprocessing
import os
import signal
import statistics
import sys
import tempfile
import time
import types
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import timing
import torch
import triton.testing
from triton.runtime import Autotuner, JITFunction
from triton.runtime.jit import KernelInterface
from triton_kernels.suites import COMPILED, SUITES, randn

import tilec.triton

SCHEDULE_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")
TOLERANCE = 0.02  # of a result's norm
TURN_SECONDS = 45
SIDES: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    "triton": nullcontext,
    "tilec": partial(tilec.triton.enabled, strict=True),
}


def start_on_gpu() -> None:
    warnings.simplefilter("ignore")
    torch.cuda.set_stream(torch.cuda.Stream())  # The default one cannot be captured.
    torch.autograd.set_multithreading_enabled(False)
    torch.manual_seed(0)


def compile_share(suites: Sequence[str], share: int, shares: int) -> None:
    """Goes through every configuration of every launch, runs none, and compiles some."""
    start_on_gpu()
    run, turns, seen = JITFunction.run, itertools.count(), set()

    def compile_only(function: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> None:
        constants = {name: value for name, value in kwargs.items() if isinstance(value, int)}
        key = str([function.__name__, *(each for each in constants.items() if each[0] not in SCHEDULE_OPTIONS)])
        with suppress(Exception):  # The row will say.
            if next(turns) % shares == share:
                with SIDES["tilec"]():
                    run(function, *args, grid=grid, warmup=True, **kwargs)
                run(function, *args, grid=grid, warmup=True, **kwargs)._init_handles()  # It compiles a launcher.
        with suppress(Exception):
            if zlib.crc32(key.encode()) % shares == share and key not in seen:
                seen.add(key)
                with SIDES["tilec"](), tilec.triton.record(run=False) as launches:
                    run(function, *args, grid=grid, warmup=False, **kwargs)
                launches[0].tilebin()

    JITFunction.run = compile_only
    Autotuner.do_bench = staticmethod(lambda call, quantiles: [call() or 0.0])
    for name in suites:
        with suppress(Exception):
            SUITES[name]()
        torch.cuda.empty_cache()


class Table:
    """Several processes add to it, each while it has the GPU."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "rows"
        self.path.touch()

    @contextmanager
    def take_turn(self) -> Iterator[None]:
        with self.path.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            signal.alarm(TURN_SECONDS)
            yield

    def add(self, suite: str, kernel: str, measure: Callable[[], dict[str, float]]) -> None:
        row: dict[str, Any] = {"suite": suite, "kernel": kernel}
        try:
            row |= measure()
            verdict = "" if row["error"] <= TOLERANCE else "  WRONG"
            speed = row["triton"] / row["tilec"]
            text = f"{row['triton']:10.1f}{row['tilec']:10.1f}{speed:8.2f}{row['error']:10.1e}{verdict}"
        except Exception as error:
            row["failure"] = f"{type(error).__name__}: {error}"
            text = "  FAILED " + " ".join(row["failure"].split())[:300]
        print(f"{suite:<16}{kernel[:44]:<44}{text}", flush=True)
        with self.path.open("a") as file:
            print(json.dumps(row), file=file)

    def read(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.path.read_text().splitlines()]


def measure_error(ours: torch.Tensor, theirs: torch.Tensor, before: torch.Tensor) -> float:
    ours, theirs, before = (each.double().nan_to_num(7.0, 1e30, -1e30) for each in (ours, theirs, before))
    # What Triton has not written may be huge.
    return float((ours - theirs).norm() / theirs.where(theirs != before, 0).norm().clamp(min=1e-30))


def time_sides(call: Callable[[str], object]) -> dict[str, float]:
    def call_on(side: str) -> None:
        with SIDES[side]():
            call(side)

    return timing.race({side: [partial(call_on, side)] for side in SIDES}, rounds=3)


def measure_launch(launch: Callable[[], object], given: Sequence[Any]) -> dict[str, float]:
    """Leaves the tensors as one launch by Triton does."""
    bases = [getattr(each, "base", each) for each in given]  # of descriptors
    tensors = [each.data for each in bases if isinstance(each, torch.Tensor) and 0 not in each.stride()]
    before, results = [each.clone() for each in tensors], {}

    def restore(values: Sequence[torch.Tensor]) -> None:
        for tensor, value in zip(tensors, values, strict=True):
            tensor.copy_(value)

    try:
        for side, enter in SIDES.items():
            with enter():
                for _ in ("tuning", "checking"):
                    restore(before)
                    launch()
            results[side] = [each.clone() for each in tensors]
        error = max(map(measure_error, results["tilec"], results["triton"], before))
        return {"error": error, **time_sides(lambda side: launch())}
    finally:
        restore(results.get("triton", before))


def run_suite(name: str, table: Table, ready: Any) -> None:
    start_on_gpu()
    if name.startswith("fla"):
        import fla.ops  # noqa: F401 (it takes seconds)
    seen = set()

    def intercept(kernel: Any, grid: Any, *args: Any, **kwargs: Any) -> None:
        launch, function = partial(kernel.run, *args, grid=grid, warmup=False, **kwargs), kernel
        while not isinstance(function, JITFunction):
            function = function.fn
        if function in seen:
            launch()
        else:
            seen.add(function)
            table.add(name, function.__name__, partial(measure_launch, launch, [*args, *kwargs.values()]))

    KernelInterface.__getitem__ = lambda kernel, grid: partial(intercept, kernel, grid)
    # As Triton's own, in a tenth of the time.
    Autotuner.do_bench = staticmethod(partial(triton.testing.do_bench, warmup=2, rep=8))
    ready.wait()
    with table.take_turn():
        SUITES[name]()


def run_compiled(name: str, table: Table, ready: Any) -> None:
    start_on_gpu()
    function, shapes = COMPILED[name]
    inputs, compiled, results = [randn(*shape) for shape in shapes], {}, {}
    failure = None
    try:
        for side, enter in SIDES.items():
            # With other code and other names, the two sides share nothing in PyTorch's caches.
            own = types.FunctionType(function.__code__.replace(co_name=side), function.__globals__)
            options = {"triton.descriptive_names": "original_aten" if side == "triton" else False}
            compiled[side] = torch.compile(own, options=options, dynamic=False)
            with enter():
                results[side] = compiled[side](*inputs)
        with SIDES["tilec"](), tilec.triton.record() as launches:
            compiled["tilec"](*inputs)
        assert launches, "tilec has launched nothing"
    except Exception as error:
        failure = error

    def measure() -> dict[str, float]:
        if failure:
            raise failure
        error = measure_error(results["tilec"], results["triton"], results["triton"] * 0)
        return {"error": error, **time_sides(lambda side: compiled[side](*inputs))}

    ready.wait()
    with table.take_turn():
        table.add("Inductor", name, measure)


def finish(processes: Sequence[Any], deadline: float) -> list[str]:
    """Returns the names of those that have failed, or have had to be stopped."""
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))
    for process in processes:
        process.kill()
        process.join()
    return [process.name for process in processes if process.exitcode]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="only the suites whose names have this; torch.compile's is 'Inductor'")
    parser.add_argument("--seconds", type=float, default=135, help="stop after this long; half may go to compiling")
    parser.add_argument("--json", type=Path, help="where to write the rows")
    args = parser.parse_args()
    began, context = time.monotonic(), multiprocessing.get_context("fork")

    def start(name: str, target: Callable[..., None], *arguments: object) -> Any:
        process = context.Process(name=name, target=target, args=arguments)
        process.start()
        return process

    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {f"{each}_CACHE_DIR": f"{folder}/{each}" for each in ("TRITON", "TORCHINDUCTOR", "TILEC")}
        os.environ |= {"FLA_CACHE_RESULTS": "0", "TILEC_CACHE_LIMIT": "1000", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        table, ready = Table(Path(folder)), context.Event()
        suites = [name for name in SUITES if args.k in name]
        shares = max(len(os.sched_getaffinity(0)) - 3, 1) if suites else 0
        compilers = [start("", compile_share, suites, share, shares) for share in range(shares)]
        runners = [start(name, run_compiled, name, table, ready) for name in COMPILED if args.k in "Inductor"]
        runners += [start(name, run_suite, name, table, ready) for name in suites]
        finish(compilers, began + args.seconds / 2)
        print(f"Triton {triton.__version__}; compiled in {time.monotonic() - began:.0f} s")
        print(f"{'':<60}{'Triton, us':>10}{'tilec, us':>10}{'speed':>8}{'error':>10}", flush=True)
        ready.set()
        unfinished = finish(runners, began + args.seconds)
        rows = table.read()

    if args.json:
        args.json.write_text(json.dumps(rows, indent=1))
    speeds = [row["triton"] / row["tilec"] for row in rows if row.get("error", 1) <= TOLERANCE]
    if speeds:
        mean, median = statistics.geometric_mean(speeds), statistics.median(speeds)
        print(f"{len(speeds)} kernels: geometric mean {mean:.2f}, median {median:.2f}, least {min(speeds):.2f}")
    print(f"{len(rows) - len(speeds)} failed or wrong; unfinished: {', '.join(unfinished) or 'none'}")
    return 0 if speeds and len(speeds) == len(rows) and not unfinished else 1


if __name__ == "__main__":
    sys.exit(main())
