#!/usr/bin/env python3
"""Deletes or weakens each wait, fence, barrier and arrival in some kernels' assembly, one at a time.

The simulator must report every mutant. One that it lets pass is a needless instruction, which the compiler should
stop emitting, or a gap in the simulator, or has a reason in REASONS.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
# One cluster gets several work items, each of more steps than a ring has stages.
MATMUL = [str(EXAMPLES / "matmul.tile"), "T=bf16", "BM=128", "BN=256", "BK=64", "--schedule=cluster=2"]
SUMS = [str(EXAMPLES.parent / "test/lit/schedule/Inputs/sums.tile"), "--kernel=sums", "--schedule=cluster=1,steal=0"]
SMALL = [str(EXAMPLES / "matmul.tile"), "T=bf16", "BM=64", "BN=64", "BK=64", "M=320", "N=256", "K=320"]
STAGGERED = [str(EXAMPLES / "matmul.tile"), "T=bf16", "BM=256", "BN=128", "BK=64", "M=768", "N=128", "K=320"]
PRODUCT = [str(Path(__file__).with_name("product.tile")), "--schedule=persistent=1"]
SUBJECTS = {
    "matmul": [*MATMUL, "M=256", "N=512", "K=384"],
    "matmul for sm_100f": [*MATMUL, "M=256", "N=1536", "K=256", "--target=sm_100f"],
    "scaled sums for sm_100f": [*SUMS, "way=scaled", "steps=8", "M=384", "N=64", "K=512", "--target=sm_100f"],
    "computed operands for sm_100f": [*SUMS, "way=computed", "steps=8", "M=768", "N=64", "K=512", "--target=sm_100f"],
    "one product for gfx942": [*PRODUCT, "M=4096", "--target=gfx942"],
    "matmul for gfx950": [*SMALL, "--target=gfx950"],
    "ping-pong for gfx950": [*STAGGERED, "--target=gfx950"],
}
SIMULATOR = ["--device", "sim", "--processors", "2"]
ORDERS = [["--completion", "late"], ["--completion", "early"], ["--seed", "1"], ["--seed", "2"]]

SYNCHRONISES = re.compile(
    r"\b(mbarrier\.|fence\.|membar\.|bar\.|barrier\.|setmaxnreg\.|griddepcontrol\.wait|wgmma\.fence)"
    r"|\btcgen05\.(commit|wait|fence|dealloc)"
    r"|\.(wait_group|wait_all|commit_group)\b"
    r"|^\s*s_(waitcnt|barrier)\b"
)
# Their mutants may never stay.
VITAL = re.compile(r"mbarrier\.(try|test)_wait|wgmma\.wait_group|tcgen05\.(commit|wait|fence)|s_waitcnt|s_barrier")
WEAKENINGS = [
    (r"(wait_group\S*\s+)(\d+)", lambda found: f"{found[1]}{int(found[2]) + 1}"),
    (r"bulk\.wait_group(?=\s)", "bulk.wait_group.read"),
    (r"(mbarrier\.init.*, )([2-9]|\d\d+);", lambda found: f"{found[1]}{int(found[2]) - 1};"),
    (r"(expect_tx.*, )(\d+);", lambda found: f"{found[1]}{int(found[2]) // 2};"),
    (r"@!\w+ bra \w+;", ""),
    (r"mbarrier\.arrive(?=\.shared)", "mbarrier.arrive.relaxed.cluster"),
    (r"fence\.proxy\.async[^;]*", "fence.proxy.async.global"),
    (r"barrier\.cluster\.arrive(?!\.relaxed)(\.release)?", "barrier.cluster.arrive.relaxed"),
    (r"\bbar(rier)?(\.cta)?\.sync[^;]*", "bar.warp.sync -1"),
]

# Why a mutant stays, by a pattern on "instruction => mutant".
REASONS = {
    r"setmaxnreg\.inc.* => nothing": "PTX has any number of registers: without it ptxas spills, and nothing hangs",
}


@dataclass
class Mutant:
    index: int
    line: str
    description: str


def list_mutants(lines: list[str]) -> Iterator[Mutant]:
    for index, line in enumerate(lines):
        if not SYNCHRONISES.search(line):
            continue
        instruction = " ".join(line.split())
        edits = [re.sub(pattern, weaker, instruction) for pattern, weaker in WEAKENINGS]  # type: ignore[call-overload]
        # Without its wait state, an MFMA's hazard might be reported in place of the wait.
        nothing = "s_nop 0" if instruction.startswith("s_") else ""
        for edit in [nothing, *(edit for edit in edits if edit != instruction)]:
            yield Mutant(index, edit, f"{instruction} => {edit or 'nothing'}")


def simulate(tilec: Path, arguments: list[str], lines: list[str]) -> str:
    """Returns the first report in any order of completion, or nothing."""
    with tempfile.NamedTemporaryFile("w", suffix=".ptx") as file:
        file.write("\n".join(lines))
        file.flush()
        for order in ORDERS:
            command = [tilec, "run", *arguments, *SIMULATOR, *order, "--ptx", file.name]
            done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
            if done.returncode:
                # A mutant that merely does not parse proves nothing.
                is_refused = re.search("does not know|in the PTX, but found|MFMA hazard", done.stderr)
                if done.returncode != 1 or not re.search("(PTX|assembly) line", done.stderr) or is_refused:
                    sys.exit(f"not a report on a running kernel:\n{done.stderr}")
                return done.stderr
    return ""


def mutate(args: argparse.Namespace, arguments: list[str]) -> tuple[int, int]:
    """Returns how many mutants there are, and how many fail the test."""
    command = [args.tilec, "compile", *arguments, "--emit", "ptx"]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    if report := simulate(args.tilec, arguments, lines):
        sys.exit(f"the kernel itself is reported:\n{report}")
    mutants = list(list_mutants(lines))
    if sum(bool(VITAL.search(line)) for line in lines) < 3:
        sys.exit("the kernel lacks the waits of a ring and of its MMAs")

    def judge(mutant: Mutant) -> str:
        return simulate(args.tilec, arguments, [*lines[: mutant.index], mutant.line, *lines[mutant.index + 1 :]])

    stayed = failed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for mutant, report in zip(mutants, pool.map(judge, mutants), strict=True):
            label = f"line {mutant.index + 1}: {mutant.description}"
            reasons = [reason for pattern, reason in REASONS.items() if re.search(pattern, mutant.description)]
            if report:
                if args.verbose:
                    print(f"reported: {label}\n    {report.splitlines()[0]}")
            elif reasons and not VITAL.search(lines[mutant.index]):
                stayed += 1
                print(f"stays: {label}\n    {reasons[0]}")
            else:
                failed += 1
                print(f"NOT REPORTED: {label}")
    print(f"{len(mutants) - stayed - failed} of {len(mutants)} mutants are reported")
    if stayed * 10 > len(mutants):
        print("more than one in ten stays")
        failed += 1
    return len(mutants), failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tilec", type=Path, default="build/bin/tilec")
    parser.add_argument("--verbose", action="store_true", help="print each mutant's report")
    parser.add_argument("--only", default="", help="regular expression on the kernels' names")
    args = parser.parse_args()
    count = failed = 0
    for name, arguments in SUBJECTS.items():
        if not re.search(args.only, name):
            continue
        print(f"{name}:")
        own, faults = mutate(args, arguments)
        count, failed = count + own, failed + faults
    print(f"{count - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
