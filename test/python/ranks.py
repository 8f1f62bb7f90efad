"""One rank of test_distributed.py: torchrun --nproc-per-node N ranks.py DEVICE CALLS. Gloo gives the right answers."""

import sys

import pytest
import torch
import torch.distributed as dist

import tilec
from tilec.distributed import Ranks

device, calls = sys.argv[1], int(sys.argv[2])
dist.init_process_group("gloo")
rank, world = dist.get_rank(), dist.get_world_size()
if device == "cuda":
    torch.cuda.set_device(rank % torch.cuda.device_count())
torch.manual_seed(rank)
ranks = Ranks(device, timeout=120)


def numbers(*shape):
    return torch.randint(-2, 3, shape).to(device, torch.float16)


def gather(x):
    copies = [torch.empty(x.shape) for _ in range(world)]
    dist.all_gather(copies, x.float().cpu().contiguous())
    return torch.stack(copies)


def expect(got, want, tolerance=0.0):
    torch.testing.assert_close(got.float().cpu(), want, atol=tolerance, rtol=tolerance)


def check_collectives(length):
    x = numbers(world, length)
    every = gather(x)
    expect(ranks.all_reduce(x), every.sum(0))
    expect(ranks.all_gather(x.T), every.mT)
    expect(ranks.reduce_scatter(x), every.sum(0)[rank])
    expect(ranks.all_to_all(x), every[:, rank])


def check_fused():
    a, b = numbers(world, 40, 64), numbers(64, 72)
    total = (gather(a) @ gather(b)[:, None]).sum(0)
    expect(ranks.all_gather_matmul(a[0], b), gather(a[0]) @ b.float().cpu())
    expect(ranks.matmul_reduce_scatter(a, b), total[rank])
    expect(ranks.matmul_all_reduce(a, b), total)

    tokens, experts = numbers(2 * world, 64), numbers(2, 64, 72)
    slots = (torch.arange(2 * world, dtype=torch.int32) * world + rank).to(device)
    inbox = gather(tokens).view(world, world, 2, 64)[:, rank].transpose(0, 1)
    expect(ranks.dispatch_matmul(tokens, slots, experts, world), inbox @ experts.float().cpu())

    q, k, v = numbers(3, world, 24, 64) / 2
    whole = [torch.cat(list(gather(x)), dim=1) for x in (q, k, v)]
    want = torch.nn.functional.scaled_dot_product_attention(*whole, is_causal=True).chunk(world, dim=1)[rank]
    expect(ranks.ring_attention(q, k, v, causal=True), want, 5e-3)
    expect(ranks.ulysses_attention(q, k, v, causal=True), want, 5e-3)


def check_own_kernel():
    rotate = tilec.compile("""
from std.distributed import barrier

@kernel
def rotate(x: Peers[i32, 1], flags: Peers[u32, 2, 1]):
    for _ in grid(1):
        x[(rank() + 1) % world(), 0] = rank().to(i32)
    barrier(flags)
""").rotate
    x, flags = ranks.peers([1], torch.int32), ranks.peers([2, 1], torch.uint32)
    ranks.call(rotate, x, flags)
    assert x[rank].item() == (rank - 1) % world


def check_replay():
    x, graph = numbers(5000), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = ranks.all_reduce(x)
    for _ in range(3):
        x.copy_(numbers(5000))
        graph.replay()
        expect(y, gather(x).sum(0))


def check_two_levels():
    nodes, x = Ranks(device, node=f"node {rank % 2}"), numbers(7, 11)
    assert nodes.world == world // 2
    expect(nodes.all_reduce(x), gather(x).sum(0))
    with pytest.raises(ValueError, match="'all_gather' works within one node"):
        nodes.all_gather(x)


def check_errors():
    with pytest.raises(ValueError, match=r"rank \d calls all_reduce\(float16\[\d\]\), but rank \d calls"):
        ranks.all_reduce(numbers(3 + (rank == 1)))
    check_collectives(3)
    dist.barrier()
    ranks._roll.timeout = 1.5
    if rank != 1:
        with pytest.raises(tilec.Error, match=r"rank 1.* did not come to all_gather"):
            ranks.all_gather(numbers(1))


for length in [0, 40000, *range(1, calls)]:
    check_collectives(length)
for _ in range(max(calls // 20, 1)):
    check_fused()
check_own_kernel()
if device == "cuda":
    check_replay()
check_two_levels()
check_errors()
dist.barrier()
print(f"rank {rank} is right")
dist.destroy_process_group()
