#!/usr/bin/env python3
"""Checks and times examples/matmul.tile beside cuBLAS, in bf16."""

import argparse
import re
import sys
from functools import partial

import torch
from contest import Contestant, Row, Tensors, bind_tilec, list_variants, make_parser, randn, run

SHAPES = ["4096-nn-bias", "4096-nt", "8192-nn", "8192-nt"]


def product(t: Tensors) -> torch.Tensor:
    return t["a"].float() @ t["b"].float()


def product_bias_relu(t: Tensors) -> torch.Tensor:
    return (product(t) + t["bias"].float()).relu()


def matrix(rows: int, columns: int, order: str) -> torch.Tensor:
    return randn(rows, columns) if order == "n" else randn(columns, rows).T


def make_row(shape: str, args: argparse.Namespace) -> Row:
    match = re.fullmatch(r"(\d+)(?:x(\d+)x(\d+))?(?:-([nt][nt]))?(-bias)?", shape)
    if not match:
        sys.exit(f"'{shape}' is not a shape such as 4096 or 512x8192x4096-nt-bias")
    m, n, k = (int(size or match[1]) for size in match.group(1, 2, 3))
    order = match[4] or "nn"

    def make() -> Tensors:
        return {"a": matrix(m, k, order[0]), "b": matrix(k, n, order[1]), "bias": randn(n), "c": randn(m, n)}

    contestants = {"cublas": Contestant(lambda t: partial(torch.matmul, t["a"], t["b"], out=t["c"]), product)}
    for words in list_variants(args):
        plain = bind_tilec("matmul.tile", ("a", "b", "c"), words, args.verbose)
        contestants[f"tilec {words}".strip()] = Contestant(plain, product)
        if match[5] and "file=" not in words:
            fused = bind_tilec("matmul_bias_relu.tile", ("a", "b", "bias", "c"), words, args.verbose)
            contestants[f"tilec+bias+relu {words}".strip()] = Contestant(fused, product_bias_relu)
    return Row(f"matmul bf16 {m}x{n}x{k} {order}", make, "c", contestants, 2 * m * n * k / 1e6, "TFLOP/s")


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument(
        "shapes",
        nargs="*",
        default=SHAPES,
        help="SIZE or MxNxK; then -nt to transpose B (or -tn, -tt); then -bias to race bias and ReLU too",
    )
    args = parser.parse_args()
    return run([make_row(shape, args) for shape in args.shapes], args.json)


if __name__ == "__main__":
    sys.exit(main())
