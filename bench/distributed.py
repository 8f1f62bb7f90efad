#!/usr/bin/env python3
"""Checks each kernel of tilec.distributed, and times it against NCCL and PyTorch on the GPUs of one node.

    torchrun --standalone --nproc-per-node 8 bench/distributed.py

Without GPUs it runs tiny cases on the interpreter against gloo, which shows only that the script works.
"""

import argparse
import json
import os
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from tilec.distributed import Ranks

# Of the whole result, against the same steps in f32. Rounding to bf16 once gives about 0.002.
MOST_ERROR = 0.01
# What one timed burst of calls should last.
BURST_SECONDS = 0.005


@dataclass
class Case:
    name: str
    shapes: list[tuple[int, ...]]
    ours: Callable[..., Tensor]
    peer: Callable[..., Tensor]
    # NCCL reduces in place. It is timed so, with no copy, on tensors that it may then ruin.
    peer_overwrites: bool = False


def all_reduce(x: Tensor) -> Tensor:
    dist.all_reduce(x)
    return x


def all_gather(x: Tensor) -> Tensor:
    y = x.new_empty(dist.get_world_size(), *x.shape)
    dist.all_gather_into_tensor(y.view(-1), x.view(-1))
    return y


def reduce_scatter(x: Tensor) -> Tensor:
    y = torch.empty_like(x[0])
    dist.reduce_scatter_tensor(y.view(-1), x.view(-1))
    return y


def all_to_all(x: Tensor) -> Tensor:
    y = x.new_empty(x.shape)
    dist.all_to_all_single(y, x.contiguous())
    return y


def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return scaled_dot_product_attention(q[None], k[None], v[None])[0]


def join_positions(x: Tensor) -> Tensor:
    """From `[ranks, heads, positions, features]` to `[heads, all positions, features]`."""
    return x.transpose(0, 1).flatten(1, 2)


def gathered_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return attend(q, join_positions(all_gather(k)), join_positions(all_gather(v)))


def ulysses_attention(*qkv: Tensor) -> Tensor:
    world = dist.get_world_size()
    o = attend(*(join_positions(all_to_all(x.unflatten(0, (world, -1)))) for x in qkv))
    return all_to_all(o.unflatten(1, (world, -1)).transpose(0, 1)).flatten(0, 1)


def make_dispatch(ranks: Ranks, experts: int, share: int, width: int) -> Case:
    """Each rank sends `share` tokens to each expert of each rank, from scattered rows."""
    world, tokens = ranks.world, ranks.world * experts * share
    order = torch.randperm(tokens, device=ranks.device)
    places = order.argsort()
    slots = (places // share * world * share + ranks.rank * share + places % share).int()

    def peer(x: Tensor, w: Tensor) -> Tensor:
        return join_positions(all_to_all(x[order].view(world, experts, share, width))) @ w

    return Case(
        f"dispatch_matmul/{tokens}x{width}",
        [(tokens, width), (experts, width, width)],
        lambda x, w: ranks.dispatch_matmul(x, slots, w, world * share),
        peer,
    )


def list_cases(ranks: Ranks, is_tiny: bool) -> Iterator[Case]:
    world = ranks.world
    # A collective's size is that of the larger of its input and its output, as in NCCL's own tests.
    for kib in [4] if is_tiny else [4, 64, 512, 4 << 10, 32 << 10, 256 << 10]:
        part = kib * 512 // world
        yield Case(f"all_reduce/{kib}KiB", [(world * part,)], ranks.all_reduce, all_reduce, peer_overwrites=True)
        yield Case(f"all_gather/{kib}KiB", [(part,)], ranks.all_gather, all_gather)
        yield Case(f"reduce_scatter/{kib}KiB", [(world, part)], ranks.reduce_scatter, reduce_scatter)
        yield Case(f"all_to_all/{kib}KiB", [(world, part)], ranks.all_to_all, all_to_all)
    for size in [16 * world] if is_tiny else [4096, 8192, 16384]:
        part = size // world
        yield Case(
            f"all_gather_matmul/{size}",
            [(part, size), (size, part)],
            ranks.all_gather_matmul,
            lambda a, b: all_gather(a) @ b,
        )
        shapes: list[tuple[int, ...]] = [(world, part, part), (part, size)]
        yield Case(
            f"matmul_reduce_scatter/{size}", shapes, ranks.matmul_reduce_scatter, lambda a, b: reduce_scatter(a @ b)
        )
        shapes = [(size, part), (part, size)]
        yield Case(f"matmul_all_reduce/{size}", shapes, ranks.matmul_all_reduce, lambda a, b: all_reduce(a @ b))
    yield make_dispatch(ranks, 2, 4, 64) if is_tiny else make_dispatch(ranks, 8, 1024 // world, 4096)
    for length in [16 * world] if is_tiny else [8192, 32768]:
        heads = (world, 16, 64) if is_tiny else (16 // world * world, length // world, 128)
        shapes = [heads, heads, heads]
        yield Case(f"ring_attention/{length}", shapes, ranks.ring_attention, gathered_attention)
        yield Case(f"ulysses_attention/{length}", shapes, ranks.ulysses_attention, ulysses_attention)


def find_worst(value: float, device: torch.device) -> float:
    """Over all ranks."""
    values = all_gather(torch.tensor([value], device=device))
    return float(values.max())


def time_once(action: Callable[[], object], ranks: Ranks) -> float:
    find_worst(0, ranks.device)  # All start together, on idle GPUs.
    start = time.perf_counter()
    action()
    ranks.synchronize()
    return find_worst(time.perf_counter() - start, ranks.device)


def make_bursts(call: Callable[[], object], ranks: Ranks) -> tuple[int, dict[str, Callable[[], object]]]:
    """A count of calls, and ways to make that many."""
    count = max(min(round(BURST_SECONDS / time_once(call, ranks)), 200), 2)

    def repeat() -> None:
        for _ in range(count):
            call()

    if ranks.device.type != "cuda":
        return count, {"eager": repeat}
    graph = torch.cuda.CUDAGraph()
    # NCCL's watchdog makes calls that the default mode forbids.
    graph.capture_begin(capture_error_mode="thread_local")
    repeat()
    graph.capture_end()
    graph.replay()
    return count, {"graph": graph.replay, "eager": repeat}


def measure(case: Case, ranks: Ranks, rounds: int) -> dict[str, float]:
    """The error, then each contestant's median microseconds per call on the slowest rank. They take turns."""
    inputs = [torch.randn(shape, device=ranks.device, dtype=torch.bfloat16) for shape in case.shapes]
    want = case.peer(*(x.float() for x in inputs))
    row = {"error": find_worst(float((case.ours(*inputs) - want).norm() / want.norm()), ranks.device)}
    calls = {
        "tilec": partial(case.ours, *inputs),
        "peer": partial(case.peer, *(x.clone() if case.peer_overwrites else x for x in inputs)),
    }
    calls["peer"]()
    bursts = {name: make_bursts(call, ranks) for name, call in calls.items()}
    samples: dict[str, list[float]] = {}
    for _ in range(rounds):
        for name, (count, ways) in bursts.items():
            for way, burst in ways.items():
                samples.setdefault(f"{name} {way}", []).append(time_once(burst, ranks) / count * 1e6)
    return row | {key: statistics.median(times) for key, times in samples.items()}


def format_row(name: str, row: dict[str, float], ways: list[str]) -> str:
    text = f"{name:<30}{row['error']:>8.4f}"
    for way in ways:
        ours, peer = row[f"tilec {way}"], row[f"peer {way}"]
        text += f"{ours:>14.1f}{peer:>11.1f}{peer / ours:>7.2f}x"
    return text if row["error"] <= MOST_ERROR else f"{text}  WRONG"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="a regular expression on the cases' names")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--no-multicast", action="store_true", help="use peer pointers throughout")
    parser.add_argument("--json", type=Path, help="keep every figure here")
    options = parser.parse_args()
    if "LOCAL_RANK" not in os.environ:
        parser.error("start it with torchrun")

    # The names that later versions of PyTorch prefer are not in earlier ones.
    warnings.filterwarnings("ignore", "`torch.distributed.*_tensor` is deprecated")
    has_gpu = torch.cuda.is_available()
    if has_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_stream(torch.cuda.Stream())  # The default stream cannot be captured.
    backend, ways = ("nccl", ["graph", "eager"]) if has_gpu else ("gloo", ["eager"])
    dist.init_process_group(backend)
    torch.manual_seed(dist.get_rank())
    ranks = Ranks("cuda" if has_gpu else "cpu", multicast=not options.no_multicast)
    cases = [case for case in list_cases(ranks, not has_gpu) if re.search(options.only, case.name)]
    if not cases:
        parser.error(f"no case matches '{options.only}'")

    def say(text: str) -> None:
        if ranks.rank == 0:
            print(text, flush=True)

    device = torch.cuda.get_device_name() if has_gpu else "CPU"
    say(f"{ranks.world} x {device}, bf16, microseconds per call")
    say(f"{'case':<30}{'error':>8}" + "".join(f"{way + ': tilec':>14}{backend:>11}{'gain':>8}" for way in ways))
    rows = {}
    for case in cases:
        rows[case.name] = measure(case, ranks, options.rounds)
        say(format_row(case.name, rows[case.name], ways))
    if options.json and ranks.rank == 0:
        options.json.write_text(json.dumps({"device": device, "world": ranks.world, "rows": rows}, indent=1))
    dist.destroy_process_group()
    return 0 if all(row["error"] <= MOST_ERROR for row in rows.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
