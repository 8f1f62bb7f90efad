#!/usr/bin/env python3
"""Deletes or weakens each wait and barrier in some of Triton's AMD cases, and requires a report."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from run import ORDERS, find_fault

# These have none to spare. In others, some guard a path that is not taken or repeat the one before.
CASES = ("gfx942/matmul_64", "gfx942/matmul_global", "gfx950/matmul_64", "gfx950/attention_64")
GUARD = re.compile(r"\s*(s_waitcnt|s_barrier)\b")
REPORT = re.compile("error: (missing s_waitcnt|race on|uninitialised)")


def list_mutants(lines):
    for index, line in enumerate(lines):
        if GUARD.match(line):
            yield index, "s_nop 0"  # Or an MFMA might lack a wait state.
            for count in re.finditer(r"(?<=cnt\()\d+", line):
                # A counter cannot pass its largest count, so a wait for that one may do as well.
                if line[: count.end()].endswith(("lgkmcnt(14", "vmcnt(62")):
                    continue
                yield index, f"{line[: count.start()]}{int(count[0]) + 1}{line[count.end() :]}"


def is_reported(launcher, code, text):
    with tempfile.NamedTemporaryFile("w") as edited:
        edited.write(text)
        edited.flush()
        faults = (find_fault(launcher, code, edited.name, [order]) for order in ORDERS)
        return all(REPORT.search(fault or "") for fault in faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="emit_triton.py's OUT")
    parser.add_argument("--launcher", type=Path, default="build/bin/sim-launch")
    args = parser.parse_args()
    verdicts = []
    for name in CASES:
        code = args.cases / f"{name}.amdgcn"
        lines = code.read_text().splitlines()
        for index, line in list_mutants(lines):
            verdicts.append(is_reported(args.launcher, code, "\n".join([*lines[:index], line, *lines[index + 1 :]])))
            if not verdicts[-1]:
                print(f"MISSED {name}, line {index + 1}: '{lines[index].strip()}' made '{line.strip()}'")
    print(f"{sum(verdicts)} of {len(verdicts)} mutants reported")
    return int(not verdicts or not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
