#!/usr/bin/env python3
"""Rewrites the tables of docs/performance.md, and the charts, from what `run.py --all-peers --json` wrote.

In the page, a table follows a line such as `<!-- cases: gemm|quant -->`, which names its families of cases.
"""

import argparse
import json
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from charts import draw_charts

Row = dict[str, Any]

TABLE = re.compile(r"^(<!-- (cases|summary): (.*) -->\n)(?:\n?(?:\|.*\n)+)?", re.MULTILINE)
NAMES = {
    "cublas": "cuBLAS",
    "cublaslt": "cuBLASLt",
    "cudnn": "cuDNN",
    "cutlass": "CUTLASS",
    "deepgemm": "DeepGEMM",
    "eager": "PyTorch",
    "fa2": "FlashAttention-2",
    "fa3": "FlashAttention-3",
    "fa4": "FlashAttention-4",
    "flex": "FlexAttention",
    "inductor": "`torch.compile`",
    "liger": "Liger",
    "quack": "QuACK",
    "torch": "PyTorch",
    "triton": "Triton",
}


def get_family(row: Row) -> str:
    return str(row["case"].partition("/")[0])


def find_best_peer(row: Row) -> str | None:
    peers = (name for name in row["us"] if not name.startswith("tilec"))
    return min(peers, key=row["us"].get, default=None) if "tilec" in row["us"] else None


def get_ratio(row: Row) -> float:
    return float(row["us"][find_best_peer(row)] / row["us"]["tilec"])


def tabulate_cases(rows: Iterable[Row]) -> Iterator[list[str]]:
    yield ["Case", "Unit", "tilec", "Best peer", "Ratio", "Triton", "Error over the best peer's"]
    for row in rows:
        rates, errors = {name: f"{rate:.0f}" for name, rate in row["rate"].items()}, row["error"]
        best = ratio = error = ""
        if peer := find_best_peer(row):
            best, ratio = f"{rates[peer]} {NAMES.get(peer, peer)}", f"{get_ratio(row):.2f}"
            error = f"{errors['tilec'] / errors[peer]:.2f}" if errors[peer] else ""
        yield [row["case"], row["unit"], rates.get("tilec", "failed"), best, ratio, rates.get("triton", ""), error]


def tabulate_families(rows: Iterable[Row]) -> Iterator[list[str]]:
    yield ["Family", "Cases with a peer", "Ratio: geometric mean", "Lowest", "Highest"]
    ratios = defaultdict(list)
    for row in filter(find_best_peer, rows):
        ratios[get_family(row)].append(get_ratio(row))
    for family, values in ratios.items():
        yield [family, str(len(values)), *(f"{find(values):.2f}" for find in (statistics.geometric_mean, min, max))]


def fill_tables(page: str, rows: list[Row]) -> str:
    def fill(match: re.Match[str]) -> str:
        families = match[3].split("|")
        chosen = [row for family in families for row in rows if get_family(row) == family]
        if missing := set(families) - set(map(get_family, chosen)):
            raise ValueError(f"the figures have no case of {', '.join(sorted(missing))}; run the whole benchmark")
        header, *body = (tabulate_cases if match[2] == "cases" else tabulate_families)(chosen)
        lines = [f"| {' | '.join(cells)} |\n" for cells in (header, *body)]
        return "".join([match[1], "\n", lines[0], "|---" * len(header), "|\n", *lines[1:]])

    return TABLE.sub(fill, page)


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, nargs="+", help="the JSON of one run, which may be in several parts")
    parser.add_argument("--docs", type=Path, default=Path(__file__).resolve().parent.parent / "docs")
    args = parser.parse_args(words)

    try:
        runs = [json.loads(path.read_text()) for path in args.figures]
    except (OSError, ValueError) as error:
        sys.exit(f"error: cannot read the figures: {error}")
    if len({run["device"] for run in runs}) > 1:
        sys.exit("error: the figures are from different GPUs")
    rows, page = {row["case"]: row for run in runs for row in run["rows"]}, args.docs / "performance.md"
    try:
        text = fill_tables(page.read_text(), list(rows.values()))
        charts = draw_charts({case: row["rate"] for case, row in rows.items()}, runs[0]["device"])
    except ValueError as error:
        sys.exit(f"error: {error}")
    for name, contents in {page.name: text, **charts}.items():
        (args.docs / name).write_text(contents)
    for case, row in rows.items():
        if f"| {case} |" not in text and not case.startswith("attention-length/"):
            print(f"no table has {case}")
        for name, why in row["failed"].items():
            print(f"{name} failed on {case}: {why}")


if __name__ == "__main__":
    main()
