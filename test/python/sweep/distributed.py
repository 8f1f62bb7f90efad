"""The kernels for several ranks, with a thread for each of two. Every tensor here has a leading rank axis."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from unittest import mock

import torch
from torch import nan

from sweep.attention import attend, draw_operands
from sweep.harness import BF16, Call, case, ints
from tilec import distributed

WORLD = 2


class Threads:
    """What `Ranks` needs of `torch.distributed`."""

    def __init__(self):
        self.own, self.barrier, self.values = threading.local(), threading.Barrier(WORLD, timeout=60), [None] * WORLD

    def get_rank(self):
        return self.own.rank

    def get_world_size(self, _):
        return WORLD

    def all_gather_object(self, values, value, _):
        self.values[self.own.rank] = value
        self.barrier.wait()
        values[:] = self.values
        self.barrier.wait()


def on_ranks(method, *extra, **options):
    def run(threads, rank, tensors):
        threads.own.rank, device = rank, tensors[0].device
        with torch.cuda.stream(torch.cuda.Stream()) if device.type == "cuda" else nullcontext():
            ranks = distributed.Ranks(device, timeout=60)
            [room] = ranks._borrow(torch.float32, (2**19,))
            room.own.view(torch.int32).fill_(-1)  # This is NaN in every type.
            ranks.synchronize()
            threads.barrier.wait()
            result = getattr(ranks, method)(*(x[rank] for x in tensors), *extra, **options)
            ranks.synchronize()
            threads.barrier.wait()
            return result

    def call(*tensors):
        if tensors[0].is_cuda:
            torch.cuda.synchronize()
        with mock.patch.object(distributed, "dist", Threads()) as threads, ThreadPoolExecutor(WORLD) as pool:
            return torch.stack(list(pool.map(lambda rank: run(threads, rank, tensors), range(WORLD))))

    return call


def to_all(x):
    return x.expand(WORLD, *x.shape)


COLLECTIVES = {
    "all_gather": to_all,
    "all_to_all": lambda x: x.transpose(0, 1),
    "reduce_scatter": lambda x: x.sum(0),
    "all_reduce": lambda x: to_all(x.sum(0)),
}
PRODUCTS = {
    "all_gather_matmul": lambda a, b: a @ b[:, None],
    "matmul_reduce_scatter": lambda a, b: (a @ b[:, None]).sum(0),
    "matmul_all_reduce": lambda a, b: to_all((a @ b).sum(0)),
}


@case([BF16], name=COLLECTIVES)
def collective(draw, name):
    return Call(on_ranks(name), COLLECTIVES[name], (draw.ends(WORLD, WORLD, 101, room=WORLD),), ())


@case([BF16])
def all_reduce_in_two_shots(draw):
    def reduce(ranks, x):
        [(copies, own)] = ranks._borrow(x.dtype, x.shape)
        own.copy_(x)
        ranks._run("all_reduce_two_shot", copies)
        return own.clone()

    def ours(x):
        with mock.patch.object(distributed.Ranks, "all_reduce", reduce):  # It takes more than two ranks to choose this.
            return on_ranks("all_reduce")(x)

    return Call(ours, COLLECTIVES["all_reduce"], (draw.ends(WORLD, 101, room=WORLD),), ())


@case([BF16], name=PRODUCTS)
def distributed_product(draw, name):
    a = draw.ends(*[WORLD] * (2 if name == "matmul_reduce_scatter" else 1), 21, 24)
    return Call(on_ranks(name), PRODUCTS[name], (a, draw.usual(WORLD, 24, 40, times=1 / 64)), ())


@case([BF16], last=[7, 12])
def dispatch_matmul(draw, last):
    """One token is dropped. The last of rank 1 goes to a slot that exists, or to one that does not."""
    x, slots = draw.ends(WORLD, 3, 24), ints((11, -1, 0), (2, 4, last))
    x[0, 1] = nan

    def reference(x, slots, w):
        inbox, is_sent = x.new_zeros(12, 24), (slots >= 0) & (slots < 12)
        inbox[slots[is_sent]] = x[is_sent]
        return torch.where((slots >= 12).any(1).view(-1, 1, 1, 1), nan, inbox.view(WORLD, 2, 3, 24) @ w)

    return Call(on_ranks("dispatch_matmul", 3), reference, (x, slots, draw.usual(WORLD, 2, 24, 40, times=1 / 64)), ())


@case([BF16], name=["ring_attention", "ulysses_attention"])
def distributed_attention(draw, name):
    def ours(*tensors):
        parts = (x[0].unflatten(1, (WORLD, -1)).transpose(0, 1) for x in tensors)
        return on_ranks(name, causal=True)(*parts).transpose(0, 1).flatten(1, 2)[None]

    q, k, v = draw_operands(draw, 160, 160)
    return Call(ours, lambda *x: attend(*x, causal=True)[0], (q, k.repeat(1, 2, 1, 1), v.repeat(1, 2, 1, 1)), ())
