"""Streams, graphs, and the other libraries of a GPU process."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from kit import KERNELS, integers, load_fresh

import tilec

pytestmark = pytest.mark.gpu
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

k = tilec.load(KERNELS)
DELAY = 100_000_000  # cycles, in which work in the wrong stream would run ahead


def test_the_matmul_beside_tritons_llvm():
    pytest.importorskip("triton")
    a = integers(512, 512, device="cuda", dtype=torch.bfloat16)
    fused = torch.compile(lambda a: a * 2 + 1, fullgraph=True)
    assert torch.equal(fused(a), a * 2 + 1)
    assert torch.equal(load_fresh().matmul(a, a.T), (a.float() @ a.T.float()).bfloat16())


@pytest.mark.parametrize("exchanges", [True, False])
def test_each_call_goes_in_the_current_stream(exchanges):
    kind = torch.Tensor if exchanges else type("Old", (torch.Tensor,), {"__dlpack_c_exchange_api__": None})
    twice, x = load_fresh().twice, torch.zeros(1000, device="cuda").as_subclass(kind)
    for value, stream in enumerate([torch.cuda.Stream(), torch.cuda.Stream(), torch.cuda.default_stream()], 1):
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            torch.cuda._sleep(DELAY)
            x.fill_(value)
            assert twice(x).eq(2 * value).all()


def test_threads_with_streams_of_their_own():
    twice = load_fresh().twice

    def work(value):
        with torch.cuda.stream(torch.cuda.Stream()):
            x = torch.full((5000,), float(value), device="cuda")
            for _ in range(10):
                x = twice(x)
            return bool(x.eq(value * 1024).all())

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(32)))


def test_a_first_call_is_captured_and_the_graph_outlives_the_kernel():
    x, a, graph = torch.zeros(1000, device="cuda"), torch.ones(256, 256, device="cuda").half(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y, c = load_fresh().twice(x), load_fresh().matmul(a, a, tune=True)
    tilec._kernel.parse_once.cache_clear()
    gc.collect()
    for value in (1, 2):
        x.fill_(value)
        a.fill_(value)
        graph.replay()
        assert y.eq(2 * value).all() and c.eq(256 * value * value).all()


def test_cupy():
    cupy = pytest.importorskip("cupy")
    a = cupy.arange(128 * 128).reshape(128, 128).astype("f2") % 3
    c = k.matmul(a, a.T)
    assert type(c) is cupy.ndarray and np.array_equal(c.get(), a.get().astype("f4") @ a.get().astype("f4").T)
    assert k.halves(cupy.ones(4, "f4")[::-1], U=cupy.int8)[1].dtype == cupy.int8

    x = cupy.zeros(1000, "f4")
    k.twice(x)
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side), cupy.cuda.ExternalStream(side.cuda_stream):
        torch.cuda._sleep(DELAY)
        torch.from_dlpack(x).fill_(3)
    with cupy.cuda.ExternalStream(side.cuda_stream):
        assert k.twice(x).get().tolist() == [6] * 1000


def test_a_second_librarys_stream_is_waited_for():
    cupy = pytest.importorskip("cupy")
    x, y = cupy.ones(1000, "f4"), torch.zeros(1000, device="cuda")
    k.axpy(x, y)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY)
        y.fill_(2)
        assert k.axpy(x, y).get().tolist() == [3] * 1000


HOARD = tilec.compile("""
    @kernel
    def hoard(x: Tensor[f32, 1], y: Out[f32, 1], count: int, steps: int = 1):
        for _ in range(steps):
            kept = scratch([count, 1024], f32)
            for i in grid(1):
                kept[count - 1, 0] = x[0]
            for i in grid(1):
                y[0] = kept[count - 1, 0]""")


def test_scratch_is_pytorchs():
    x, count = torch.ones(1, device="cuda"), 1 << 14
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    assert HOARD(x, count=count, steps=20).item() == 1
    assert 4096 * count <= torch.cuda.max_memory_allocated() - before < 3 * 4096 * count
    assert torch.cuda.memory_allocated() == before
    with pytest.raises(torch.OutOfMemoryError):
        HOARD(x, count=1 << 28)
    assert HOARD(x, count=count).item() == 1


def test_scratch_is_cupys():
    cupy = pytest.importorskip("cupy")
    x, pool, count = cupy.ones(1, "f4"), cupy.cuda.MemoryPool(), 1 << 14
    with cupy.cuda.using_allocator(pool.malloc):
        assert HOARD(x, count=count).item() == 1
        assert pool.total_bytes() >= 4096 * count and pool.used_bytes() == 0
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
            HOARD(x, count=1 << 28)


def test_a_graph_of_cupys_keeps_its_scratch():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, y = cupy.ones(1000, "f4"), cupy.zeros(1000, "f4")
        stream.begin_capture()
        k.twice(x, y)
        graph, others = stream.end_capture(), [cupy.zeros(1000, "f4") for _ in range(8)]
        graph.launch(stream)
        assert y.tolist() == [2] * 1000 and not any(each.any() for each in others)


def test_a_call_follows_a_green_context(run_python):
    printed = run_python(f"""
        import tilec, torch
        from torch.cuda.green_contexts import GreenContext
        twice, x = tilec.load({str(KERNELS)!r}).twice, torch.zeros(1024, device="cuda")
        twice(x), x.fill_(0), torch.cuda._sleep(1), torch.cuda.synchronize()
        green = GreenContext.create(num_sms=32, device_id=0)
        green.set_context()
        torch.cuda._sleep({DELAY}), x.fill_(1)
        y = twice(x)
        green.pop_context(), torch.cuda.synchronize()
        print(y[0].item())
    """)
    assert printed == "2.0"
