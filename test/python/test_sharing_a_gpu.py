"""Calls that have only a part of a GPU. Each runs in a process of its own, since a deadlock would spoil the context."""

import pytest

pytestmark = pytest.mark.gpu

PRELUDE = '''
    import time, tilec, torch
    kernels = tilec.compile("""
        @kernel
        def chain(y: InOut[f32, N]):
            ready = scratch([N], u32, zero=True)
            for i in grid(N, warps=8):
                wait(ready[i - 1], 1)
                y[i] = y[i - 1] + 1
                signal(ready[i])

        @kernel
        def count(y: Out[i64, 1]):
            for _ in grid(1):
                y[0] = processors()""")
    first, second = torch.zeros(2, 20000, device="cuda")
'''


def test_a_call_follows_a_green_context(run_python):
    script = """
    from torch.cuda.green_contexts import GreenContext
    x, processors = torch.zeros(1024, device="cuda"), torch.zeros(1, dtype=torch.int64, device="cuda")
    tilec.ops.add(x, x), torch.cuda.synchronize()
    green = GreenContext.create(num_sms=32, device_id=0)
    green.set_context()
    tilec.ops.add(x, x), torch.cuda._sleep(500_000_000), x.fill_(1)
    y = tilec.ops.add(x, x)
    kernels.count(processors), kernels.chain(first)
    green.pop_context(), torch.cuda.synchronize()
    print(y[0].item(), processors.item(), first[-1].item())"""
    assert run_python(PRELUDE + script) == "2.0 32 20000.0"


def test_kernels_that_wait_do_not_block_each_other(run_python):
    """The first would start in the room that `hog` leaves, and the second, more urgent, in the room that it frees."""
    pytest.importorskip("cupy")
    script = """
    import cupy
    hog = cupy.RawKernel('''extern "C" __global__ void hog(long long cycles) {
        for (long long start = clock64(); clock64() - start < cycles;) __nanosleep(1000); }''', "hog")
    usual, urgent, other = torch.cuda.Stream(), torch.cuda.Stream(priority=-1), torch.cuda.Stream()
    for cycles in (1, 200_000_000):
        first.zero_(), second.zero_(), torch.cuda.synchronize()
        with cupy.cuda.ExternalStream(other.cuda_stream):
            hog((torch.cuda.get_device_properties().multi_processor_count,), (1024,), (cupy.int64(cycles),))
        with torch.cuda.stream(usual):
            kernels.chain(first)
        time.sleep(0.03)
        with torch.cuda.stream(urgent):
            kernels.chain(second)
        torch.cuda.synchronize()
    print(first[-1].item(), second[-1].item())"""
    assert run_python(PRELUDE + script) == "20000.0 20000.0"
