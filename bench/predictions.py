#!/usr/bin/env python3
"""Compares the times that `run.py --json` measured with those that `tilec explain` predicts. It needs no GPU.

Exits 1 unless at least 80% of the predictions are within 20%.
"""

import argparse
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

STDLIB = Path(__file__).resolve().parent.parent / "stdlib"
TOLERANCE, LEAST_SHARE = 0.2, 0.8


def predict_call(command: str, gpu: str, call: list[str]) -> float:
    module, kernel, *bindings = call
    words = [command, "explain", str(STDLIB / f"{module}.tile"), "--kernel", kernel, "--gpu", gpu, *bindings]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if not (found := re.search(r"^  predicted +([\d.]+) us$", done.stdout, re.MULTILINE)):
        sys.exit(f"no prediction from: {' '.join(words)}\n{done.stderr}")
    return float(found[1])


def predict_row(command: str, gpu: str, row: dict[str, Any]) -> float:
    return sum(predict_call(command, gpu, call) for call in row["calls"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="what run.py --json wrote")
    parser.add_argument("--tilec", default="tilec", help="the command, if it is not on PATH")
    args = parser.parse_args()
    run = json.loads(args.json.read_text())
    rows = [row for row in run["rows"] if "tilec" in row["us"]]
    if not rows or not (
        gpu := re.search("h100|h200|a100|b200|rtx4090|rtx5090", run["device"].lower().replace(" ", ""))
    ):
        sys.exit(f"{args.json} has no times from a GPU that explain knows")

    close = 0
    print(f"{'':56} {'measured':>9} {'predicted':>9}")
    with ThreadPoolExecutor() as pool:
        for row, predicted in zip(rows, pool.map(partial(predict_row, args.tilec, gpu[0]), rows), strict=True):
            error = predicted / row["us"]["tilec"] - 1
            close += abs(error) <= TOLERANCE
            print(f"{row['case']:56} {row['us']['tilec']:9.1f} {predicted:9.1f} us {error:+5.0%}", flush=True)
    print(f"{close} of {len(rows)} predictions are within {TOLERANCE:.0%}, which is {close / len(rows):.0%}")
    return int(close < LEAST_SHARE * len(rows))


if __name__ == "__main__":
    sys.exit(main())
