#!/usr/bin/env python3
"""Lists the kernels of the benchmark and the tutorials whose PTX differs between two builds. Exits 1 if any does."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "build" / "compare-ptx"
ALSO_FOR_SM_80 = re.compile(r"^examples-(matmul|attention|softmax|conv2d)|gemm-bf16-4096x4096x4096|int8|decode-b32")
RUN_OPTIONS = re.compile(r" --(check|counters|device \w+)")
LINE_TABLE = re.compile(r"\s*(\.loc|\.file|//|$|\$L__(tmp|func_begin|func_end)\d+:)")
NUMBERED = re.compile(r"(%(?:p|rs|r|rd|rq|f|fd)|\$L__BB)[\d_]+\b")

Corpus = dict[str, list[str]]


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:24]


def list_benchmark_calls(builds: list[Path]) -> dict[str, list[list[str]]]:
    sources = sorted([*ROOT.glob("bench/workloads/*.py"), *ROOT.glob("python/tilec/ops/*.py")])
    saved = FOLDER / "cache" / f"{digest(path.read_bytes() for path in sources)}.json"
    if not saved.exists():
        package = next((build / "python" for build in builds if any(build.glob("python/tilec/_native*.so"))), None)
        if not package:
            sys.exit("neither build has the Python package, which says what the benchmark calls; build TilePython")
        command = [ROOT / ".deps/python/bin/python3", ROOT / "bench/calls.py"]
        saved.write_bytes(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(package)}))
    return dict(json.loads(saved.read_text()))


def list_benchmark_kernels(builds: list[Path]) -> Iterator[tuple[str, list[str]]]:
    for row, calls in list_benchmark_calls(builds).items():
        for module, kernel, *bindings in calls:
            # So each build reads its own copy of the library.
            source = FOLDER / "cache" / f"{module}.{kernel}.tile"
            source.write_text(f"from std.{module} import {kernel}\n")
            yield f"{row.replace('/', '-')}.{kernel}", [str(source), *bindings]


def list_tutorial_kernels() -> Iterator[tuple[str, list[str]]]:
    for command in re.findall(r"^tilec run (examples/.*)", (ROOT / "examples/README.md").read_text(), re.MULTILINE):
        source, *words = shlex.split(RUN_OPTIONS.sub("", command))
        yield f"examples-{Path(source).stem}", [str(ROOT / source), *words]


def make_corpus(builds: list[Path]) -> Corpus:
    corpus: Corpus = {}
    uses: Counter[str] = Counter()
    for name, words in [*list_benchmark_kernels(builds), *list_tutorial_kernels()]:
        if words not in corpus.values():
            uses[name] += 1
            corpus[name if uses[name] == 1 else f"{name}.{uses[name]}"] = words
    older = {f"{name}.sm_80": [*corpus[name], "--target", "sm_80"] for name in corpus if ALSO_FOR_SM_80.search(name)}
    return corpus | older


def normalize(ptx: str) -> list[str]:
    """Drops line tables, and numbers each function's registers and labels in the order of their first use."""
    numbers: dict[str, dict[str, int]] = {}

    def renumber(match: re.Match[str]) -> str:
        known = numbers.setdefault(match[1], {})
        return f"{match[1]}{known.setdefault(match[0], len(known))}"

    lines = []
    for line in re.split(r"\s\.section\s+\.debug", ptx)[0].splitlines():
        if ".entry" in line:
            numbers.clear()
        if not LINE_TABLE.match(line) and not re.match(r"\s*\.reg .*<\d+>;", line):
            lines.append(NUMBERED.sub(renumber, line.split("//")[0].rstrip()))
    return lines


def compile_kernel(tilec: Path, words: list[str]) -> list[str]:
    """Gives the messages instead if the kernel does not compile."""
    saved = FOLDER / "cache" / f"{digest([tilec, tilec.stat().st_mtime_ns, Path(words[0]).read_bytes(), words])}.ptx"
    if not saved.exists():
        environment = {name: value for name, value in os.environ.items() if name != "TILEC_STDLIB"}
        environment["TILEC_CACHE_LIMIT"] = "0"
        command = [str(tilec), "compile", *words, "--emit", "ptx"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            return [f"FAILED: {shlex.join(command)}", *done.stderr.splitlines()]
        saved.write_text(done.stdout)
    return normalize(saved.read_text())


def describe_change(before: list[str], after: list[str]) -> str:
    """One more instruction renumbers all after it, so the count of changed lines leaves numbers out."""
    if failures := [lines[0] for lines in (before, after) if lines[0].startswith("FAILED")]:
        return failures[-1]
    if before == after:
        return ""
    old, new = (Counter(NUMBERED.sub(r"\1", line) for line in lines) for lines in (before, after))
    return f"{len(before)} lines, -{(old - new).total()} +{(new - old).total()}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=lambda name: Path(name).resolve(), help="a build's bin/tilec")
    parser.add_argument("after", type=lambda name: Path(name).resolve(), help="another's")
    parser.add_argument("-k", dest="pattern", default="", help="regular expression on the kernels' names")
    parser.add_argument("-j", dest="jobs", type=int, default=1, help="kernels to compile at once")
    args = parser.parse_args()
    for part in ("cache", "before", "after"):
        (FOLDER / part).mkdir(parents=True, exist_ok=True)
    corpus = make_corpus([args.after.parents[1], args.before.parents[1]])
    names = [name for name in corpus if re.search(args.pattern, name)]
    if not names:
        sys.exit(f"no kernel matches '{args.pattern}'; there are {', '.join(corpus)}")

    def compare(name: str) -> str:
        texts = {side: compile_kernel(getattr(args, side), corpus[name]) for side in ("before", "after")}
        for side, lines in texts.items():
            (FOLDER / side / f"{name}.ptx").write_text("\n".join(lines) + "\n")
        return describe_change(**texts)

    differing = 0
    with ThreadPoolExecutor(args.jobs) as pool:
        for name, change in zip(names, pool.map(compare, names), strict=True):
            if change:
                differing += 1
                print(f"{name}: {change}", flush=True)
    print(f"{differing} of {len(names)} kernels differ; the texts are in {FOLDER}/before and after")
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
