#!/usr/bin/env python3
"""Runs the test suites, and ends with one line of totals."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

TESTS = Path(__file__).resolve().parent
# The one that has PyTorch.
PYTHON = TESTS.parent / ".deps" / "python" / "bin" / "python3"

# The sweeps of the code that differs most between targets.
TARGET_SWEEPS = "^(copies|dots|ordering|padding/products|pipelines|precision/product)"
# The sweeps with asynchronous work, which the simulator can also end at once or as late as it may.
ASYNC_SWEEPS = (
    "^(dots/(in_place|slices)|ordering/(recurrence|order-operand)|pipelines/run_time"
    "|late_dots/.*(for|break)-(keys|scaled))"
)
# The cases whose items share loads. At their sizes the cost model would do without clusters.
CLUSTERED = "^(attention|matmul)/"
ONE_GPU = "^(?!ranks/)"

# How lit, GoogleTest, pytest and our own runners count.
PASSED = re.compile(r"^ +Passed *: +(\d+)|^\[  PASSED  \] (\d+)|^(?:\d+ failed, )?(\d+) passed[, ]", re.MULTILINE)
FAILED = re.compile(r"^ +Failed *: +(\d+)|^ *(\d+) FAILED TESTS?$|^(?:\d+ passed, )?(\d+) failed\b", re.MULTILINE)


def list_suites(build: Path) -> Iterator[tuple[str, list[str | Path]]]:
    def script(folder: str, *options: str | Path) -> list[str | Path]:
        return [sys.executable, TESTS / folder / "run.py", "--tilec", build / "bin" / "tilec", *options]

    yield "lit", [build / "bin" / "lit", TESTS / "lit"]
    for area in sorted((TESTS / "unit").glob("*/CMakeLists.txt")):
        yield f"unit {area.parent.name}", [build / "unit" / area.parent.name, "--gtest_brief=1"]
    yield "unit addresses --target sm_80", ["env", "TILEC_TARGET=sm_80", build / "unit" / "addresses"]
    yield "mutation", script("mutation")
    for options in ("--device cpu", "--device sim", "--device sim --target sm_80", "--device sim --target sm_100f"):
        yield f"conformance {options}", script("conformance", *options.split())
    for target in ("gfx942", "gfx950"):
        options = f"--device sim --target {target}"
        yield f"conformance {options}", script("conformance", *options.split(), "--only", ONE_GPU)
    for device in ("cpu", "sim"):
        options = f"--device {device} --only ^ranks/ --no-multicast"
        yield f"conformance {options}", script("conformance", *options.split())
    yield (
        "conformance with clusters",
        script("conformance", "--device=sim", "--schedule=cluster=2", "--only", CLUSTERED),
    )
    for options, cases in {
        "--device sim --schedule cluster=2": "^(copies|pipelines/from_host)",
        "--device cpu": "",
        "--device sim": "",
        "--device sim --target sm_80": TARGET_SWEEPS,
        "--device sim --target sm_100f": f"{TARGET_SWEEPS}|^functions/beside_dot",
        "--device sim --target sm_120": "^(copies|precision/product)",
        "--device sim --target gfx942": "^(atomics|precision/product)",
        "--device sim --target gfx950": "^(copies|pipelines|precision/product)",
        "--device sim --completion early": ASYNC_SWEEPS,
        "--device sim --completion late": ASYNC_SWEEPS,
    }.items():
        yield f"sweeps {options}", script("conformance", *options.split(), "--suite", TESTS / "sweeps", "--only", cases)
    for suite, device in product(("language", "tutorials"), ("cpu", "sim")):
        yield f"{suite} --device {device}", script("conformance", "--device", device, "--suite", TESTS / suite)
    yield "attention --device sim", script("conformance", "--device", "sim", "--suite", TESTS / "attention")
    for suite in ("attention", "tutorials"):
        options = "--device sim --target sm_100f"
        yield f"{suite} {options}", script("conformance", *options.split(), "--suite", TESTS / suite)
    for device in ("cpu", "sim"):
        suite = TESTS / "distributed" / "cases"
        yield f"distributed --device {device}", script("conformance", "--device", device, "--suite", suite)
    yield "distributed races and traffic", script("distributed")
    if (build / "python" / "tilec").is_dir():  # A sanitized build has no extension.
        pytest: list[str | Path] = [PYTHON, "-m", "pytest", "-q"]
        yield "python", ["env", f"PYTHONPATH={build.resolve() / 'python'}", *pytest, TESTS / "python"]
        with_triton = f"PYTHONPATH={build.resolve() / 'python'}:{TESTS.parent / '.deps' / 'triton'}"
        yield "triton", ["env", with_triton, *pytest, TESTS / "triton"]
        yield "wheel", [*pytest, TESTS / "wheel"]
    path = f"PATH={build.resolve() / 'bin'}:{PYTHON.parent}:{os.environ['PATH']}"
    yield "editors", ["env", path, PYTHON, "-m", "pytest", "-q", TESTS / "lsp"]
    yield "random kernels", script("random", "--count=100", "--keep", build / "random")
    yield "random mutants", script("random", "--count=200", "--mutate")


def count(pattern: re.Pattern[str], output: str) -> int:
    return sum(int("".join(groups)) for groups in pattern.findall(output))


def run_suite(command: list[str | Path]) -> tuple[int, int]:
    """Returns how many tests passed and failed. A suite that dies, or runs nothing, counts as a failure."""
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace", check=False
    )
    passed, failed = count(PASSED, done.stdout), count(FAILED, done.stdout)
    if done.returncode or not passed:
        print(done.stdout, end="")
        failed = max(failed, 1)
    return passed, failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=TESTS.parent / "build")
    parser.add_argument("--only", default="", help="regular expression on the suites' names")
    args = parser.parse_args()

    os.environ["TILEC_VERIFY"] = "1"
    os.environ["TILEC_CACHE_LIMIT"] = "0"
    all_passed = all_failed = 0
    for name, command in list_suites(args.build):
        if not re.search(args.only, name):
            continue
        start = time.monotonic()
        passed, failed = run_suite(command)
        print(f"{name:<48}{passed:>5} of {passed + failed:<5}{time.monotonic() - start:6.1f} s", flush=True)
        all_passed += passed
        all_failed += failed
    print(f"{all_passed} passed, {all_failed} failed")
    return 1 if all_failed or not all_passed else 0


if __name__ == "__main__":
    sys.exit(main())
