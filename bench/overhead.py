#!/usr/bin/env python3
"""Measures the host's costs beside PyTorch's and Triton's: launching, compiling, reading the cache and importing."""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

MATMUL = Path(__file__).resolve().parent.parent / "examples" / "matmul.tile"
BURST = 500  # calls, which the driver's queue holds without making the host wait
ROUNDS = 41


def time_host(calls: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Median microseconds that each call keeps the host busy. They take turns."""
    import torch

    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            call()
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(BURST):
                call()
            samples[name].append((time.perf_counter() - start) * 1e6 / BURST)
    return {name: statistics.median(times) for name, times in samples.items()}


def measure_launches() -> dict[str, float]:
    import torch
    import triton_peers

    import tilec
    from tilec import ops

    add, matmul = tilec.compile("from std.elementwise import add").add, tilec.load(MATMUL).matmul
    x, y, z = torch.randn(3, 1024, device="cuda", dtype=torch.bfloat16)
    a, b, c = torch.randn(3, 256, 256, device="cuda", dtype=torch.bfloat16)
    leaf = a.clone().requires_grad_()
    triton_matmul = triton_peers.bind_fixed_matmul(a, b, c)
    return time_host(
        {
            "torch.add(x, y, out=z)": lambda: torch.add(x, y, out=z),
            "add(x, y, z)": lambda: add(x, y, z),
            "matmul(a, b, c), with TMA": lambda: matmul(a, b, c),
            "Triton's add": lambda: triton_peers.add[(1,)](x, y, z, 1024, 1024),
            "Triton's matmul, with TMA": triton_matmul,
            "torch.add(x, y)": lambda: torch.add(x, y),
            "add(x, y)": lambda: add(x, y),
            "ops.add(x, y)": lambda: ops.add(x, y),
            "torch.matmul(a, b)": lambda: torch.matmul(a, b),
            "ops.matmul(a, b)": lambda: ops.matmul(a, b),
            "torch.matmul(a, b), with autograd": lambda: torch.matmul(leaf, b),
            "ops.matmul(a, b), with autograd": lambda: ops.matmul(leaf, b),
        }
    )


def time_ms(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e3


def time_first_calls() -> dict[str, float]:
    """From source to a launch, in a process that has started the driver. Later kernels find the compiler warm."""
    import torch
    import triton_peers

    import tilec

    def call_tilec(*tensors: object) -> None:
        tilec.load(MATMUL).matmul(*tensors)

    samples: dict[str, list[float]] = {"tilec": [], "Triton": []}
    for dtype, transposed in itertools.product((torch.bfloat16, torch.float16), (False, True)):
        a, b, c = torch.zeros(3, 4096, 4096, device="cuda", dtype=dtype)
        b = b.T if transposed else b
        torch.cuda.synchronize()
        samples["tilec"].append(time_ms(partial(call_tilec, a, b, c)))
        samples["Triton"].append(time_ms(triton_peers.bind_fixed_matmul(a, b, c)))
    firsts = {f"{name}, the first kernel": times[0] for name, times in samples.items()}
    return firsts | {f"{name}, median of three more": statistics.median(times[1:]) for name, times in samples.items()}


def run_python(code: str, **variables: str) -> str:
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=Path(__file__).parent, env=os.environ | variables, text=True)


def measure_compiling() -> tuple[dict[str, float], dict[str, float]]:
    """With empty caches, and then in a new process with full ones."""
    code = "import json, overhead; print(json.dumps(overhead.time_first_calls()))"
    with tempfile.TemporaryDirectory() as folder:
        caches = {"TILEC_CACHE_DIR": f"{folder}/tilec", "TRITON_CACHE_DIR": f"{folder}/triton"}
        return json.loads(run_python(code, **caches)), json.loads(run_python(code, **caches))


def measure_import() -> dict[str, float]:
    code = "import time; start = time.perf_counter(); import tilec; print((time.perf_counter() - start) * 1e3)"
    return {"import tilec": statistics.median(float(run_python(code)) for _ in range(7))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("import", "compile", "launch"))
    parser.add_argument("--json", type=Path, help="write every figure here")
    args = parser.parse_args()

    tables = {}
    if args.only in (None, "import"):
        tables["import, ms"] = measure_import()
    if args.only in (None, "compile"):
        tables["matmul from source, ms"], tables["matmul from the cache, ms"] = measure_compiling()
    if args.only in (None, "launch"):
        tables["warm call, us"] = measure_launches()
    for title, table in tables.items():
        print(title, *(f"  {name:40}{figure:9.2f}" for name, figure in table.items()), sep="\n")
    if args.json:
        args.json.write_text(json.dumps(tables, indent=1))


if __name__ == "__main__":
    main()
