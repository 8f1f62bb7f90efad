#!/usr/bin/env python3
"""Prints, as JSON, the kernels that each standing case calls, with their bindings. It needs no GPU and runs nothing."""

import importlib
import json
from functools import partial

import torch
import variants
import workloads
from checking import as_tuple, mark_leaves
from workloads.case import Case


def run_ours(case: Case) -> None:
    inputs = mark_leaves(case, case.inputs())
    outs = as_tuple(case.ours(*inputs))
    if case.backward:
        torch.autograd.grad(outs, [t for t in inputs if t.requires_grad], list(map(torch.empty_like, outs)))


def main() -> None:
    variants.install()
    torch.set_default_device("meta")
    # A convolution would call no kernel for tensors without memory.
    vars(importlib.import_module("tilec.ops._conv"))["has_memory"] = lambda tensor: True
    # The list of calls belongs to a thread.
    with torch.autograd.set_multithreading_enabled(False):
        calls = {case.name: variants.list_calls(partial(run_ours, case)) for case in workloads.list_cases()}
    print(json.dumps(calls, indent=1))


if __name__ == "__main__":
    main()
