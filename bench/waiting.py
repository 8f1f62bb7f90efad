#!/usr/bin/env python3
"""Times what waiting costs: the distributed kernels with one rank, beside the plain operators, on one GPU."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import torch
from timing import race
from torch import Tensor

import tilec
from tilec import ops

STDLIB = Path(__file__).resolve().parent.parent / "stdlib"
SOURCE = """
@kernel
def waiting_matmul(a: Peers[T, M, K], b: Tensor[T, K, N], c: Out[T, M, N], ready: Peers[u32, M], depth: const):
    # Waits for each stretch of `depth` columns of its rows, which are always there.
    for m, n in grid(tiles(M, 128), tiles(N, 256)):
        acc = zeros([m, n], f32)
        for k in tiles(K, 64):
            if k.start % depth == 0:
                wait(ready[rank(), m.start], 0)
            acc += a[rank(), m, k] @ b[k, n]
        c[m, n] = acc.to(T)
"""
RANK = {"rank()": 0}

# A label, its floating-point operations, and its contestants, of which the first is the plain one.
Case = tuple[str, float, Mapping[str, Callable[[], Tensor]]]


def list_cases(device: str, shrink: int) -> Iterator[Case]:
    own = tilec.compile(SOURCE)
    fused, sequence = (tilec.load(STDLIB / f"distributed{part}.tile") for part in ("", "_attention"))
    draw = partial(torch.randn, device=device, dtype=torch.bfloat16)
    counters = partial(torch.zeros, device=device, dtype=torch.uint32)
    flags = counters(1, 2, 1)
    for size in (4096 // shrink, 8192 // shrink):
        a, b = draw(size, size), draw(size, size) * size**-0.5
        waiting = partial(own.waiting_matmul, a[None], b, ready=counters(1, size), **RANK)
        products = {
            "matmul": partial(ops.matmul, a, b),
            "all_gather_matmul": partial(fused.all_gather_matmul, a[None, None], b, flags=flags, **RANK),
            "a wait a tile": partial(waiting, depth=1 << 20),
            "a wait every 512": partial(waiting, depth=512),
            "a wait every 64": partial(waiting, depth=64),
        }
        yield f"{size} cubed", 2 * size**3, products

    for heads, length, causal in ((32, 4096, False), (16, 16384, False), (16, 16384, True)):
        heads, length = max(heads // shrink, 2), length // shrink
        q, k, v, o = (draw(1, heads, length, 128) for _ in range(4))
        rooms = draw(1, 3, heads, length, 128), counters(1, heads), flags
        trade = partial(sequence.ulysses_attention, q[0], k[0], v[0], o, *rooms, causal=causal, **RANK)
        attentions = {
            "attention": partial(ops.attention, q, k, v, causal),
            "ring_attention": partial(sequence.ring_attention, q[0], k, v, flags=flags, causal=causal, **RANK),
            "ulysses_attention": partial(fill, o, trade),
        }
        operations = (2 if causal else 4) * heads * length**2 * 128
        yield f"{heads} x {length} x 128{', causal' * causal}", operations, attentions


def fill(result: Tensor, call: Callable[[], object]) -> Tensor:
    call()
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="only check small cases, on the CPU")
    rehearses = parser.parse_args().rehearse
    cases = list(list_cases("cpu", 64) if rehearses else list_cases("cuda", 1))
    for _, _, calls in cases:
        plain, *others = (call().flatten() for call in calls.values())
        for other in others:
            torch.testing.assert_close(other, plain, atol=2e-2, rtol=2e-2)
    if rehearses:
        return
    torch.cuda.synchronize()
    for label, operations, calls in cases:
        with torch.cuda.stream(torch.cuda.Stream()):
            times = race({name: [call] for name, call in calls.items()}, rounds=5)
        plain_time = next(iter(times.values()))
        for name, time in times.items():
            print(f"{label:24} {name:18} {operations / time / 1e6:5.0f} TFLOP/s {plain_time / time:6.1%}")


if __name__ == "__main__":
    main()
