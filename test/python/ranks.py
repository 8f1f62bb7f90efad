"""The ranks of test_distributed.py. Plain PyTorch gives the right answers, on CPU copies that gloo moves.

torchrun --nproc-per-node 4 ranks.py cuda      one process for each rank
python ranks.py cuda --threads 4               all in one process
"""

import argparse
import os
import signal
import threading
import time
import traceback
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.nn.functional import scaled_dot_product_attention

import tilec
from tilec.distributed import Ranks

# With 4 ranks the first makes an all-reduce take two shots. The second is several tiles and a part of one.
LONG, TALL = 40000, 296

OWN_KERNELS = """
from std.distributed import barrier

@kernel
def rotate(x: Peers[i32, N], flags: Peers[u32, 2, 1], by: const = 1):
    for _ in grid(1):
        x[(rank() + by) % world(), 0] = rank().to(i32)
    barrier(flags)

@kernel
def desert(flags: Peers[u32, 2, 1]):
    if rank() != 1:
        barrier(flags)
"""


class Checks:
    def __init__(self, device):
        self.rank, self.world = dist.get_rank(), dist.get_world_size()
        self.device, self.ranks = device, Ranks(device, timeout=120)
        self.generator = torch.Generator().manual_seed(self.rank)
        self.own = tilec.compile(OWN_KERNELS)

    def numbers(self, *shape):
        """Small whole ones, so that sums are exact in any order."""
        return torch.randint(-2, 3, shape, generator=self.generator).half()

    def gather(self, x):
        copies = [torch.empty(x.shape) for _ in range(self.world)]
        dist.all_gather(copies, x.float().contiguous())
        return torch.stack(copies)

    def total(self, x):
        copy = x.float().contiguous()
        dist.all_reduce(copy)
        return copy

    # A case is a method, its arguments on the CPU, and what it must give.

    def draw_collectives(self, length):
        x = self.numbers(self.world, length)
        total, every = self.total(x), self.gather(x)
        yield self.ranks.all_reduce, [x], total
        yield self.ranks.all_gather, [x.T], every.mT
        yield self.ranks.reduce_scatter, [x], total[self.rank]
        yield self.ranks.all_to_all, [x], every[:, self.rank]

    def draw_fused(self, rows):
        ranks, world = self.ranks, self.world
        a, b = self.numbers(world, rows, 128), self.numbers(128, 2 * rows)
        total = self.total(a.float() @ b.float())
        yield ranks.all_gather_matmul, [a[0], b], self.gather(a[0]) @ b.float()
        yield ranks.matmul_reduce_scatter, [a, b], total[self.rank]
        yield ranks.matmul_all_reduce, [a[1:, 1:], b], total[1:, 1:]

        share = rows // 8
        tokens, experts = self.numbers(world * 2 * share, 64), self.numbers(2, 64, 72)
        slots = torch.arange(len(tokens), dtype=torch.int32) * world + self.rank
        inbox = self.gather(tokens).view(world, world, 2 * share, 64)[:, self.rank].transpose(0, 1).reshape(2, -1, 64)
        yield partial(ranks.dispatch_matmul, capacity=world * share), [tokens, slots, experts], inbox @ experts.float()

        qkv = self.numbers(3, world, rows, 64) / 2
        whole = torch.cat(list(self.gather(qkv)), dim=2)
        want = scaled_dot_product_attention(*whole, is_causal=True).chunk(world, dim=1)[self.rank]
        for attention in (ranks.ring_attention, ranks.ulysses_attention):
            yield partial(attention, causal=True), list(qkv), want

    def expect(self, method, got, want):
        name = getattr(method, "func", method).__name__
        tolerance = 5e-3 if "attention" in name else 0
        torch.testing.assert_close(got.float().cpu(), want, atol=tolerance, rtol=tolerance, msg=f"{name}: {{}}".format)

    def check_in_a_row(self, cases, calls):
        """The cases take turns, with no wait in between."""
        runs = [partial(method, *(x.to(self.device) for x in arguments)) for method, arguments, _ in cases]
        results = [runs[i % len(runs)]() for i in range(max(calls, len(runs)))]
        for i, (method, _, want) in enumerate(cases):
            repeats = torch.stack(results[i :: len(cases)])
            self.expect(method, repeats[0], want)
            assert (repeats == repeats[0]).all(), method

    def check_library(self, calls):
        collectives = [list(self.draw_collectives(length)) for length in (0, 1, 1001, 1001, LONG)]
        fused = [list(self.draw_fused(rows)) for rows in ([24] if self.device == "cpu" else [24, TALL, TALL])]
        # One method after another, so that each finds the workspace as another has left it.
        self.check_in_a_row([case for draw in collectives + fused for case in draw], 1)
        if calls > 1:
            long = [next(self.draw_collectives(LONG)) for _ in range(2)]
            for cases in [*zip(*collectives[2:], strict=True), long, *zip(*fused, strict=True)]:
                self.check_in_a_row(cases, calls)

    def check_replay(self, replays):
        """One graph has every method, and its inputs change between replays."""

        def draw():
            return [*self.draw_collectives(1001), next(self.draw_collectives(LONG)), *self.draw_fused(TALL)]

        cases, graph = draw(), torch.cuda.CUDAGraph()
        inputs = [[x.to(self.device) for x in arguments] for _, arguments, _ in cases]
        self.settle()
        graph.capture_begin(capture_error_mode="thread_local")
        results = [method(*arguments) for (method, _, _), arguments in zip(cases, inputs, strict=True)]
        graph.capture_end()
        for count in (1, replays):
            cases = draw()
            for (_, arguments, _), places in zip(cases, inputs, strict=True):
                for x, place in zip(arguments, places, strict=True):
                    place.copy_(x)
            self.settle()
            for _ in range(count):
                graph.replay()
            self.settle()
            for (method, _, want), got in zip(cases, results, strict=True):
                self.expect(method, got, want)

    def settle(self):
        self.ranks.synchronize()
        dist.barrier()

    def check_own_kernel(self):
        ranks = self.ranks
        x, flags = ranks.peers([2], torch.int32), ranks.peers([2, 1], torch.uint32)
        ranks.call(self.own.rotate, x, flags)
        assert x[self.rank].tolist() == [(self.rank - 1) % self.world, 0]
        with pytest.raises(ValueError, match=r"rank \d calls rotate\(.*by=\d\), but rank \d calls rotate"):
            ranks.call(self.own.rotate, x, flags, by=1 + (self.rank == 1))
        with pytest.raises(ValueError, match="passes other buffers as its Peers, or other parts"):
            ranks.call(self.own.rotate, x[:, 1:] if self.rank == 1 else x[:, :1], flags)
        with pytest.raises(ValueError, match="'x' must lie in a buffer that these ranks allocated"):
            ranks.call(self.own.rotate, x.clone() if self.rank == 1 else x, flags)
        with pytest.raises((TypeError, ValueError), match="'x' must be an array"):
            ranks.call(self.own.rotate, [] if self.rank == 1 else x, flags)

    def check_freeing(self):
        def count_buffers():
            self.settle()
            return Path("/proc/self/maps").read_text().count("memfd:tilec")

        if self.device == "cuda":
            # Together these would not fit on any GPU.
            for _ in range(80):
                self.ranks.peers([(2 << 30) // self.world], torch.uint8)
            return
        before = count_buffers()
        dist.barrier()
        view = self.ranks.peers([1 << 20], torch.uint8)[:, 5:]
        assert count_buffers() > before
        dist.barrier()
        del view
        assert count_buffers() == before
        dist.barrier()

    def check_two_levels(self):
        nodes, x = Ranks(self.device, node=f"node {self.rank % 2}"), self.numbers(7, 11)
        assert nodes.world == self.world // 2
        self.expect(nodes.all_reduce, nodes.all_reduce(x.to(self.device)), self.total(x))
        with pytest.raises(ValueError, match="'all_gather' works within one node"):
            nodes.all_gather(x)
        x = x.to(self.device)
        with pytest.raises(ValueError, match=r"rank \d calls all_reduce\(float16\[\d, 11\]\), but rank \d calls all_"):
            nodes.all_reduce(x[self.rank % 2 :])
        with pytest.raises(ValueError, match="'all_reduce' has no gradient"):
            nodes.all_reduce(x.clone().requires_grad_(self.rank == 1))
        self.expect(nodes.all_reduce, nodes.all_reduce(x), self.total(x.cpu()))

        impatient = Ranks(self.device, node=f"node {self.rank % 2}", timeout=2)
        if self.rank % 2 == 0:
            with pytest.raises(tilec.Error, match=f"rank {self.rank + 1} or another in its node .* did not come"):
                impatient.all_reduce(x)
        dist.barrier()

    def check_disagreement(self):
        is_odd = self.rank == 1
        x = torch.ones((3, 2) if is_odd else (2, 3), device=self.device)
        with pytest.raises(ValueError, match=r"rank \d calls all_reduce\(float32\[\d, \d\]\), but rank \d calls"):
            self.ranks.all_reduce(x)
        with pytest.raises(ValueError, match="'all_reduce' has no gradient"):
            self.ranks.all_reduce(x.requires_grad_(is_odd))
        q = torch.ones(1, 16, 64, device=self.device).half()
        with pytest.raises(TypeError, match="'v' holds f32, but T is f16"):
            self.ranks.ring_attention(q, q, q.float())
        self.check_in_a_row(list(self.draw_collectives(3)), 1)

    def check_interrupt(self):
        """Rank 0 waits for the others in its node, and then in other nodes, until Ctrl-C."""
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for node in ("one", f"node {self.rank}"):
            ranks, x = Ranks(self.device, node=node), torch.ones(8, device=self.device)
            if self.rank == 0:
                signal.setitimer(signal.ITIMER_REAL, 0.3)
                with pytest.raises(KeyboardInterrupt):
                    ranks.all_reduce(x)
                with pytest.raises(tilec.Error, match="interrupted"):
                    ranks.all_reduce(x)
            dist.barrier()

    def check_absence(self, how):
        """Rank 1 fails the others. A GPU is of no use to them after a kernel has waited in vain."""
        ranks = Ranks(self.device, timeout=2)
        flags, x = ranks.peers([2, 1], torch.uint32), torch.ones(8, device=self.device)
        if how == "call":
            dist.barrier()
            action, why = partial(ranks.all_gather, x), "rank 1.* did not come to all_gather"
        elif how == "kernel":
            action, why = partial(ranks.call, self.own.desert, flags), "error: rank 1 did not come, and a kernel of"
        else:
            graph = torch.cuda.CUDAGraph()
            ranks.all_reduce(x)
            with torch.cuda.graph(graph):
                ranks.all_reduce(x)
            dist.barrier()
            action, why = graph.replay, "error: rank 1 ended, and a kernel of"
            if self.rank == 1:
                os._exit(0)
        if self.rank != 1:
            start = time.monotonic()
            with pytest.raises(tilec.Error, match=why):
                action()
                ranks.synchronize()
            assert time.monotonic() - start < 30
            with pytest.raises(tilec.Error, match=why):
                ranks.peers([1], torch.uint8)
        elif how == "kernel":
            action()
        if how != "replay":
            dist.barrier()


def run_rank(options):
    checks = Checks(options.device)
    checks.check_library(options.calls)
    if options.device == "cuda":
        checks.check_replay(max(options.calls // 10, 1))
    checks.check_own_kernel()
    checks.check_freeing()
    if checks.world == 4 and not options.threads:
        checks.check_two_levels()
    checks.check_disagreement()
    if not options.threads:
        checks.check_interrupt()
    for how in options.absence:
        checks.check_absence(how)
    print(f"rank {checks.rank} is right", flush=True)
    if options.device == "cuda" and {"kernel", "replay"} & set(options.absence):
        os._exit(0)  # Cleaning up on a GPU that has failed may abort or block.


def run_threads(options):
    """Each thread gets its own state of torch.distributed, its own gloo and its own stream."""
    from torch.testing._internal.distributed.multi_threaded_pg import ThreadLocalWorld

    dist.distributed_c10d._world = ThreadLocalWorld()
    torch._C._distributed_c10d._set_thread_isolation_mode(True)
    store = dist.HashStore()

    def run(rank):
        try:
            dist.init_process_group("gloo", store=store, rank=rank, world_size=options.threads)
            if options.device == "cuda":
                torch.cuda.set_stream(torch.cuda.Stream())
            run_rank(options)
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    threads = [threading.Thread(target=run, args=[rank]) for rank in range(options.threads)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--calls", type=int, default=200, help="of each method, in a row")
    parser.add_argument("--threads", type=int, help="the ranks to run in this process")
    parser.add_argument("--absence", nargs="*", default=[], choices=["call", "kernel", "replay"])
    options = parser.parse_args()
    if options.threads:
        run_threads(options)
        return
    dist.init_process_group("gloo")
    if options.device == "cuda":
        torch.cuda.set_device(dist.get_rank() % torch.cuda.device_count())
        torch.cuda.set_stream(torch.cuda.Stream())
    run_rank(options)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
