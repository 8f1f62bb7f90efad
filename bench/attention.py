#!/usr/bin/env python3
"""Checks and times examples/attention.tile beside cuDNN, in bf16."""

import argparse
import re
import sys
from functools import partial

import torch
from contest import Contestant, Row, Tensors, bind_tilec, list_variants, make_parser, randn, run
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

SHAPES = ["4x16x6144x128", "4x16x6144x128-causal"]


def reference(causal: bool, t: Tensors) -> torch.Tensor:
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        return scaled_dot_product_attention(t["q"].float(), t["k"].float(), t["v"].float(), is_causal=causal)


def call_cudnn(causal: bool, t: Tensors) -> torch.Tensor:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return scaled_dot_product_attention(t["q"], t["k"], t["v"], is_causal=causal)


def make_row(shape: str, args: argparse.Namespace) -> Row:
    match = re.fullmatch(r"(\d+)x(\d+)x(\d+)x(\d+)(-causal)?", shape)
    if not match:
        sys.exit(f"'{shape}' is not a shape such as 4x16x6144x128-causal")
    batch, heads, length, depth = map(int, match.group(1, 2, 3, 4))
    causal = bool(match[5])

    def make() -> Tensors:
        return {name: randn(batch, heads, length, depth) for name in "qkvo"}

    want = partial(reference, causal)
    contestants = {"cudnn": Contestant(lambda t: partial(call_cudnn, causal, t), want)}
    for words in list_variants(args):
        bind = bind_tilec("attention.tile", "qkvo", f"{words} causal={causal}", args.verbose)
        contestants[f"tilec {words}".strip()] = Contestant(bind, want)
    flops = (2 if causal else 4) * batch * heads * length * length * depth
    return Row(f"attention bf16 {shape}", make, "o", contestants, flops / 1e6, "TFLOP/s")


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES, help="BATCHxHEADSxLENGTHxDEPTH, then -causal")
    args = parser.parse_args()
    return run([make_row(shape, args) for shape in args.shapes], args.json)


if __name__ == "__main__":
    sys.exit(main())
