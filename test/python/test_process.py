"""Importing, threads, forks, caches and leaks."""

import gc
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from kit import KERNELS, integers, load_fresh

import tilec


def test_importing_and_loading_leave_frameworks_and_their_libraries_alone(run_python):
    script = f"""
        import sys, tilec
        tilec.load({str(KERNELS)!r}, target="sm_90a")
        print([name for name in ("torch", "numpy", "inspect") if name in sys.modules])
        print([name for name in ("libcuda", "libstdc++") if name in open("/proc/self/maps").read()])
    """
    assert run_python(script) == "[]\n[]"


def test_threads_share_a_cold_kernel(device):
    axpy, x = load_fresh().axpy, integers(256, device=device)

    def work(alpha):
        return all(torch.equal(axpy(x, x, alpha=alpha, B=32 << alpha % 2), (alpha + 1) * x) for _ in range(50))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(16)))
    assert axpy.count_variants() == 2


def test_a_forked_child_calls_warm_and_cold_kernels(run_python, device):
    script = f"""
        import os, numpy, tilec
        k, x = tilec.load({str(KERNELS)!r}), numpy.ones(4, "f4")
        k.axpy(x, x)
        if os.fork() == 0:
            if {device == "cuda"}:
                import torch
                x = torch.ones(4, device="cuda")
            print(k.axpy(x, x).tolist(), k.twice(x).tolist(), flush=True)
            os._exit(0)
        assert os.wait()[1] == 0
    """
    assert run_python(script) == f"{[2.0] * 4} {[2.0] * 4}"


def test_sixteen_processes_share_an_empty_cache_and_then_a_damaged_one(run_python, tmp_path, device):
    script = f"""
        import multiprocessing, numpy, tilec
        if {device == "cuda"}:
            import cupy as numpy

        def work(_):
            x = numpy.ones(100, "f4")
            return float(tilec.load({str(KERNELS)!r}, simulate=True).axpy(x, x).sum())

        with multiprocessing.get_context("fork").Pool(16) as pool:
            print(set(pool.map(work, range(16), 1)))
    """
    cache = {"TILEC_CACHE_DIR": str(tmp_path / "cache"), "TILEC_CACHE_LIMIT": "100"}
    assert run_python(script, **cache) == "{200.0}"
    entries = [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.stat().st_size > 100]
    assert entries
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-50])
    assert run_python(script, **cache) == "{200.0}"


def measure_host_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_a_hundred_thousand_calls_leak_nothing(device):
    k, x, array = load_fresh(), torch.ones(4, device=device), np.ones(4, "f4")
    z, alpha = x.clone(), np.float32(2)

    def call_five_ways():
        k.axpy(x, x, z)
        k.axpy(x, x, alpha=alpha)
        k.twice(x)
        k.axpy(array, array)
        try:
            k.axpy(x, x, alpha=[])
        except TypeError:
            return True

    def measure():
        free = torch.cuda.synchronize() or torch.cuda.mem_get_info()[0] if device == "cuda" else 0
        return measure_host_bytes(), [sys.getrefcount(each) for each in (x, z, array, alpha, k.axpy)], free

    assert all(call_five_ways() for _ in range(2_000))
    before = measure()
    assert all(call_five_ways() for _ in range(20_000))
    after = measure()
    assert after[0] - before[0] < 400_000  # The smallest object, lost in one call of the five, would be more.
    assert after[1:] == before[1:]


def test_loading_again_reuses_the_variants():
    assert tilec.load(KERNELS).iota(T=tilec.u16, N=2).tolist() == [0, 1]
    assert tilec.load(KERNELS).iota.count_variants() > 0


@pytest.mark.parametrize("name", ["ops", "language", "kernel", "bf16", "tune"])
def test_lazy_attributes(name):
    assert getattr(tilec, name) is not None
    assert not hasattr(tilec, f"{name}_")


ENDLESS = "@kernel\ndef f(x: InOut[i32, 1]):\n for _ in grid(1):\n  while x[0] == 0:\n   x[0] *= 2"


@pytest.mark.parametrize("simulate", [False, True])
def test_ctrl_c_stops_a_call(run_python, simulate):
    printed = run_python(f"""
        import numpy, signal, tilec
        f = tilec.compile({ENDLESS!r}, simulate={simulate})
        f(numpy.ones(1, "i4"))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            f(numpy.zeros(1, "i4"))
        except KeyboardInterrupt:
            print(f(numpy.ones(1, "i4")))
    """)
    assert printed == "None"


def test_a_spill_is_one_warning_in_each_process(run_python, tmp_path):
    script = """
        import numpy, tilec, warnings
        from tilec.language import *

        @tilec.kernel(simulate=True)
        def f(y: InOut[f32, N]):
            for n in grid(tiles(N, 65536), warps=32, cluster=1):
                v = y[n]
                y[n] = exp(v) / sum(exp(v)) + v

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(2):
                f(numpy.ones(2, "f4"))
        print(*((each.category, each.lineno, str(each.message)) for each in caught), sep="\\n")
    """
    first, cached = (run_python(script, TILEC_CACHE_DIR=str(tmp_path / "cache")) for _ in range(2))
    assert first == cached and re.fullmatch(r"\(<class 'tilec.PerformanceWarning'>, 14, .*script.py:7.*spill.*", first)
