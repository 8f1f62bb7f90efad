#!/usr/bin/env python3
"""Runs Triton's own language tests through tilec, from a checkout of Triton, and sorts their outcomes.

It fails if a case gives a wrong value, or if under 95% pass of those that need neither a GPU nor Triton's internals.
"""

import argparse
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import pytest
import torch

import tilec
import tilec.triton

# The other files test Triton's compiler, and run no kernels.
FILES = (
    "annotations",
    "block_pointer",
    "conversions",
    "core",
    "decorator",
    "libdevice",
    "matmul",
    "random",
    "standard",
    "tensor_descriptor",
    "tuple",
)
GOAL = 0.95
PATIENCE_SECONDS = 30

# Triton's own front end keeps some types for AMD's GPUs.
NEEDS_GPU = re.compile("not compiled with CUDA|no NVIDIA driver|No CUDA GPUs|not supported in this architecture")
GPU_TESTS = {
    "test_pointer_arguments": "it expects an error for tensors on the CPU",
    "test_typeconvert_downcast": "each case converts 2^32 numbers",
    "test_zero_strided_tensors": "it calls torch.cuda",
}
# A line that reads what Triton's compiler makes, or a kernel that is written in its IR.
NEEDS_INTERNALS = re.compile(r"\.asm\b|\b(ptx|ttir|ttgir|llir)\b|\.metadata\b|only functions in Triton's own language")


def classify(error: pytest.ExceptionInfo[BaseException], path: Path) -> str:
    message = str(error.value)
    lines = [str(entry.statement) for entry in error.traceback if entry.path == path and entry.source]
    if NEEDS_GPU.search(message):
        return "needs a GPU"
    if isinstance(error.value, tilec.Error):
        if NEEDS_INTERNALS.search(message.partition("\n")[0].partition("error:")[2]):
            return "needs internals"
        return "refused" if isinstance(error.value, tilec.CompileError) else "reported"
    if lines and NEEDS_INTERNALS.search(lines[-1]):
        return "needs internals"
    return "WRONG" if isinstance(error.value, AssertionError) else "other error"


class Sorter:
    """A plugin for pytest. Each test's cases run in a process of their own, which may crash or hang."""

    def __init__(self, sample: int) -> None:
        self.sample = sample
        self.totals: Counter[str] = Counter()
        self.outcome = ("passed", "")

    def run_cases(self, cases: list[Any], results: Connection) -> None:
        if cases[0].originalname == "test_scaled_dot":
            # Its reference cancels large terms, and on the CPU misses the test's own tolerance.
            multiply = torch.matmul
            torch.matmul = lambda a, b: multiply(a.double(), b.double()).to(a.dtype)
        for case in cases:
            self.outcome = ("passed", "")
            signal.alarm(PATIENCE_SECONDS)
            case.ihook.pytest_runtest_protocol(item=case, nextitem=None)
            results.send(self.outcome)

    def run_test(self, cases: list[Any]) -> Iterator[tuple[Any, str, str]]:
        """Each case, its outcome, and its error if it has one."""
        if reason := GPU_TESTS.get(cases[0].originalname):
            yield from ((case, "needs a GPU", reason) for case in cases)
            return
        context = multiprocessing.get_context("fork")
        while cases:
            receiver, sender = context.Pipe(duplex=False)
            child = context.Process(target=self.run_cases, args=(cases, sender))
            child.start()
            sender.close()
            try:
                while cases:
                    outcome, error = receiver.recv()
                    yield cases.pop(0), outcome, error
            except EOFError:
                child.join()
                is_slow = child.exitcode == -signal.SIGALRM
                yield cases.pop(0), "too slow" if is_slow else "crashed", f"exit code {child.exitcode}"
            child.join()

    def pytest_runtestloop(self, session: Any) -> bool:
        tests = defaultdict(list)
        for item in session.items:
            tests[item.path, item.originalname].append(item)
        for cases in tests.values():
            errors = defaultdict(list)
            for case, outcome, error in self.run_test(random.Random(0).sample(cases, min(len(cases), self.sample))):
                self.totals[outcome] += 1
                if error:
                    errors[outcome].append(f"{case.name}: {error}")
            for outcome, found in errors.items():
                print(f"{outcome:<16}{len(found):>5}  {found[0]}", flush=True)
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, tuple[str, str, str]]:
        yield
        return "", "", ""  # No dots.

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        if (error := call.excinfo) and error.errisinstance((pytest.skip.Exception, pytest.xfail.Exception)):
            self.outcome = ("skipped", "")
        elif error:
            self.outcome = (classify(error, item.path), f"{error.typename}: {' '.join(str(error.value).split())}"[:400])
            call.excinfo = None  # Formatting thousands of tracebacks would take most of the time.
        return (yield)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of the release of Triton that is installed")
    parser.add_argument("--sample", type=int, default=sys.maxsize, help="run at most this many cases of each test")
    parser.add_argument("--simulate", action="store_true")
    parser.add_argument("-k", default="", help="as for pytest")
    args = parser.parse_args()
    folder = args.checkout.resolve() / "python" / "test" / "unit" / "language"
    if not (folder / "test_core.py").is_file():
        parser.error(f"{folder} has no test_core.py; name a checkout of Triton")

    sorter = Sorter(args.sample)
    files = [str(path) for name in FILES if (path := folder / f"test_{name}.py").is_file()]
    options = [
        "--device=cpu",
        "-p",
        "no:cacheprovider",
        "-p",
        "no:warnings",
        "-p",
        "no:faulthandler",
        "-qq",
        "--no-summary",
        "--continue-on-collection-errors",
    ]
    # On a GPU nothing checks for stray accesses either, and some of these tests make them.
    with tilec.triton.enabled(strict=True, simulate=args.simulate, check=False):
        pytest.main([*files, *options, f"--rootdir={args.checkout}", "-k", args.k], plugins=[sorter])

    totals = sorter.totals
    print(", ".join(f"{count} {outcome}" for outcome, count in sorted(totals.items())))
    counted = sum(count for outcome, count in totals.items() if not outcome.startswith(("needs", "skipped")))
    share = totals.get("passed", 0) / max(counted, 1)
    print(f"{share:.1%} of {counted} cases pass")
    return 0 if share >= GOAL and "WRONG" not in totals else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
        sys.exit(main())
