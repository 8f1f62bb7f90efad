"""Draws the README's chart, and that of attention against the length of the sequence."""

import io
import re

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from matplotlib.patches import Patch

# For each case, each contestant's rate.
Rates = dict[str, dict[str, float]]

TILEC, NVIDIA, TRITON, BY_HAND, GREY = "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#777777"
HAND_WRITTEN = ("fa3", "fa4", "deepgemm", "quack")
OVERVIEW = {
    "Matmul": {
        "gemm/bf16-1024x1024x1024-nn": "1024³",
        "gemm/bf16-4096x4096x4096-nn": "4096³",
        "gemm/bf16-8192x14336x4096-nt": "8192 x\n14336 x 4096",
        "gemm/bf16-4000x4104x4072-nn": "4000 x\n4104 x 4072",
        "gemm/bf16-4095x4097x4093-nn": "4095 x\n4097 x 4093",
    },
    "Attention": {
        "attention-fwd/b16-h16.16-s1024-d128-causal": "1k tokens,\ncausal",
        "attention-fwd/b1-h16.16-s16384-d128-causal": "16k tokens,\ncausal",
        "attention-fwd/b1-h16.16-s16384-d128": "16k tokens",
        "attention-fwd/b2-h8.8-s8192-d256": "8k tokens,\nheads of 256",
        "attention-bwd/b4-h16.16-s6144-d128-causal": "backward,\n6k, causal",
    },
}
BY_LENGTH = re.compile(r"attention-(?:fwd|length)/b\d+-h16\.16-s(\d+)-d128(-causal)?")


def draw_overview(rates: Rates, device: str) -> Figure:
    figure, panels = plt.subplots(1, 2, figsize=(10.5, 3.1), sharey=True, layout="constrained")
    colours = {"tilec": TILEC, "cublas": NVIDIA, "cudnn": NVIDIA, "by hand": BY_HAND, "triton": TRITON}
    for (title, labels), panel in zip(OVERVIEW.items(), panels, strict=True):
        for place, case in enumerate(labels):
            if "tilec" not in rates.get(case, {}):
                raise ValueError(f"the chart needs tilec's rate on {case}")
            found = rates[case] | {"by hand": max(rates[case].get(name, 0) for name in HAND_WRITTEN)}
            names = [name for name in colours if found.get(name)]
            places = [place + 0.23 * (i - (len(names) - 1) / 2) for i in range(len(names))]
            bars = panel.bar(places, [found[n] for n in names], 0.21, color=[colours[n] for n in names])
            panel.bar_label(bars, fmt="%.0f", fontsize=7, padding=1)
        panel.set_xticks(range(len(labels)), labels.values(), fontsize=9)
        panel.set_title(title, y=0.95)
        panel.tick_params(length=0)
        panel.spines[["top", "right", "left"]].set_visible(False)
    panels[0].set(yticks=[], ymargin=0.16)
    legend = {"tilec": TILEC, "cuBLAS or cuDNN": NVIDIA, "FlashAttention, DeepGEMM or QuACK": BY_HAND, "Triton": TRITON}
    patches = [Patch(color=colour, label=name) for name, colour in legend.items()]
    figure.legend(handles=patches, loc="outside upper right", ncols=4, frameon=False)
    figure.text(0.015, 0.94, f"TFLOP/s in bf16, on an {device}", va="center")
    return figure


def draw_attention(rates: Rates, device: str) -> Figure:
    found = {(bool(m[2]), int(m[1])): rate for case, rate in rates.items() if (m := BY_LENGTH.fullmatch(case))}
    lines = {"tilec": ("tilec", TILEC), "cudnn": ("cuDNN", NVIDIA), "triton": ("Triton", TRITON)}
    lines |= {"fa3": ("FlashAttention-3", BY_HAND), "fa4": ("FlashAttention-4", GREY)}
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
    for causal, panel in zip((False, True), panels, strict=True):
        lengths = sorted(length for kind, length in found if kind == causal)
        for name, (label, colour) in lines.items():
            if points := [(n, found[causal, n][name]) for n in lengths if name in found[causal, n]]:
                panel.plot(*zip(*points, strict=True), "o-", color=colour, label=label, markersize=4)
        panel.set(title="Causal" if causal else "Full", xlabel="Sequence length", xscale="log")
        panel.set_xticks(lengths, map(str, lengths))
        panel.minorticks_off()
        panel.grid(axis="y", color="#e5e5e5")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel="TFLOP/s", ylim=0)
    panels[0].legend(frameon=False, loc="lower right")
    figure.suptitle(f"Attention forward, bf16, 16 heads of dimension 128, on an {device}")
    return figure


def draw_charts(rates: Rates, device: str) -> dict[str, str]:
    """Each file's name and text. The same figures give the same text."""
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.family": "sans-serif"})
    charts = {}
    for name, draw in {"speed.svg": draw_overview, "attention.svg": draw_attention}.items():
        draw(rates, device).savefig(text := io.StringIO(), format="svg", metadata={"Date": None, "Creator": None})
        charts[name] = text.getvalue()
    return charts
