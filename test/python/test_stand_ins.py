"""While lengths vary, a variant that is loaded runs the calls whose own is still being compiled."""

import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import tilec
from tilec import _stand_ins

SOURCE = """
@kernel
def name_variant(x: Tensor[f32, R, C], y: Out[f32, R, C], B: const = tune(4096, 256)):
    assert B == 256 or C > 300
    for r, c in grid(R, tiles(C, B)):
        y[r, c] = x[r, c] + B
"""


def load(text=SOURCE):
    kernel = tilec.compile(text + f"# {time.time_ns()}", simulate=True).name_variant
    kernel._may_stand_in = lambda: True
    return kernel


def run(kernel, rows, columns):
    (size,) = kernel(torch.zeros(rows, columns)).unique().tolist()
    return size


def run_until_compiled(kernel, rows, columns):
    count = kernel.count_variants()
    for _ in range(3000):
        size = run(kernel, rows, columns)
        if kernel.count_variants() > count:
            return size
        time.sleep(0.02)
    raise TimeoutError


def test_other_constants_stand_in():
    kernel = load(SOURCE.replace("B == 256 or C > 300", "B == 256 or R > 1"))
    assert run(kernel, 1, 4096) == 256
    assert run(kernel, 200, 4096) == 256 and kernel.count_variants() == 1
    assert run_until_compiled(kernel, 200, 4096) == 4096


def test_constants_that_an_assert_rules_out_do_not():
    kernel = load()
    assert run(kernel, 200, 4096) == 4096
    assert run(kernel, 2, 64) == 256


@pytest.mark.parametrize(("first", "second", "count"), [(63, 64, 1), (64, 63, 2)])
def test_only_a_variant_that_assumes_less_alignment_does(first, second, count):
    kernel = load()
    assert run(kernel, 2, first) == run(kernel, 2, second) == 256
    assert kernel.count_variants() == count
    if count == 1:
        assert run_until_compiled(kernel, 2, second) == 256


def test_only_while_shapes_vary_and_bits_may(monkeypatch):
    monkeypatch.setattr(_stand_ins, "recent_shapes", [])
    allowed = []
    for length in (5, 7, 7, 7, 5):
        _stand_ins.note_step((1, length))
        allowed.append(_stand_ins.may_stand_in())
    assert allowed == [False, True, True, False, True]
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    assert not _stand_ins.may_stand_in()


def test_python_may_exit_meanwhile():
    script = "from test_stand_ins import *\nkernel = load()\nrun(kernel, 2, 63), run(kernel, 2, 64)"
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=True)
