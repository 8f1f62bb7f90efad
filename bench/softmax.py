#!/usr/bin/env python3
"""Checks and times examples/softmax.tile beside Triton, in bf16."""

import argparse
import sys
from functools import partial

import torch
import triton
import triton.language as tl
from contest import Contestant, Row, Tensors, bind_tilec, list_variants, make_parser, randn, run
from timing import Call

SHAPES = ["131072x781", "32768x4096"]


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 4, 8, 16)], key=["columns"])
@triton.jit
def _softmax(x, y, columns, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]  # Triton reads annotations
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0).to(tl.int64) * columns + column
    row = tl.load(x + at, column < columns, float("-inf")).to(tl.float32)
    e = tl.exp(row - tl.max(row))
    tl.store(y + at, e / tl.sum(e), column < columns)


def reference(t: Tensors) -> torch.Tensor:
    return t["x"].float().softmax(-1)


def bind_triton(t: Tensors) -> Call:
    rows, columns = t["x"].shape
    return partial(_softmax[(rows,)], t["x"], t["y"], columns, triton.next_power_of_2(columns))


def make_row(shape: str, args: argparse.Namespace) -> Row:
    rows, columns = map(int, shape.split("x"))

    def make() -> Tensors:
        return {"x": randn(rows, columns), "y": randn(rows, columns)}

    contestants = {"triton": Contestant(bind_triton, reference)}
    for words in list_variants(args):
        bind = bind_tilec("softmax.tile", ("x", "y"), words, args.verbose)
        contestants[f"tilec {words}".strip()] = Contestant(bind, reference)
    moved_bytes = 2 * rows * columns * torch.bfloat16.itemsize
    return Row(f"softmax bf16 {shape}", make, "y", contestants, moved_bytes / 1e3, "GB/s")


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES, help="ROWSxCOLUMNS")
    args = parser.parse_args()
    return run([make_row(shape, args) for shape in args.shapes], args.json)


if __name__ == "__main__":
    sys.exit(main())
