#!/usr/bin/env python3
"""Turns the figures that `run.py --json` wrote into a Markdown table, and a chart of rate against length."""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

Row = dict[str, Any]

NAMES = {"tilec": "tilec", "cudnn": "cuDNN", "triton": "Triton", "fa2": "FlashAttention-2", "flex": "FlexAttention"}
COLOURS = {"tilec": "#d55e00", "cudnn": "#0072b2", "triton": "#009e73", "fa2": "#777777"}
CHARTED = re.compile(r"attention-(?:fwd|length)/b\d+-h16\.16-s(\d+)-d128(-causal)?")


def write_table(rows: list[Row]) -> Iterator[str]:
    yield "| Case | Unit | tilec | Best peer | Ratio | Error over that peer's |"
    yield "|---|---|---|---|---|---|"
    for row in rows:
        rates, errors = row["rate"], row["error"]
        peer = max(rates.keys() & NAMES.keys() - {"tilec"}, key=rates.get, default=None)
        cells = [row["case"], row["unit"], f"{rates['tilec']:.0f}" if "tilec" in rates else "failed", "", "", ""]
        if peer and "tilec" in rates:
            ratios = (f"{figures['tilec'] / figures[peer]:.2f}" for figures in (rates, errors))
            cells[3:] = f"{rates[peer]:.0f} {NAMES[peer]}", *ratios
        yield f"| {' | '.join(cells)} |"


def draw_chart(rows: list[Row], device: str, path: Path) -> None:
    rates = {(bool(m[2]), int(m[1])): row["rate"] for row in rows if (m := CHARTED.fullmatch(row["case"]))}
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.family": "sans-serif"})
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
    for causal, panel in zip((False, True), panels, strict=True):
        lengths = sorted(length for kind, length in rates if kind == causal)
        for name, colour in COLOURS.items():
            if points := [(n, rates[causal, n][name]) for n in lengths if name in rates[causal, n]]:
                panel.plot(*zip(*points, strict=True), "o-", color=colour, label=NAMES[name], markersize=4)
        panel.set(title="Causal" if causal else "Full", xlabel="Sequence length", xscale="log")
        panel.set_xticks(lengths, map(str, lengths))
        panel.minorticks_off()
        panel.grid(axis="y", color="#e5e5e5")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel="TFLOP/s", ylim=0)
    panels[0].legend(frameon=False, loc="lower right")
    figure.suptitle(f"Attention forward, bf16, 16 heads of dimension 128, on an {device}")
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, nargs="+", help="JSON files; a later one's row replaces an earlier one's")
    parser.add_argument("--chart", type=Path, help="write the chart here, as SVG or PNG")
    args = parser.parse_args()
    runs = [json.loads(path.read_text()) for path in args.figures]
    if len({run["device"] for run in runs}) > 1:
        parser.error("the figures are from different GPUs")
    rows = list({row["case"]: row for run in runs for row in run["rows"]}.values())
    print(*write_table([row for row in rows if re.match("attention-(?!length)|decode|linear-", row["case"])]), sep="\n")
    if args.chart:
        draw_chart(rows, runs[0]["device"], args.chart)


if __name__ == "__main__":
    main()
