"""Random kernels against finite differences. `make test-gradients` runs many more seeds."""

import os
import random

import pytest
import torch
from derivatives import assert_near, check, find_gradients, find_slopes
from random_gradients import write_kernel

import tilec

SEEDS = range(int(os.environ.get("GRADIENT_SEEDS", "40")))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_kernel(seed, monkeypatch):
    print(source := write_kernel(seed))
    torch.manual_seed(seed)
    kernel, extents = tilec.compile(source), random.Random(seed).choices(range(2, 14), k=2)
    for most in (13, 7, 5, 2):  # Long loops can be chaotic, and no difference is then short enough.
        rows, columns = (min(each, most) for each in extents)
        shapes = (rows, columns), (columns,), (columns, columns)
        inputs = tuple(torch.randn(shape, dtype=torch.float64) for shape in shapes)
        if (
            max(each.abs().max() for each in find_slopes(kernel, inputs, list(map(torch.randn_like, inputs)), 1e-9))
            < 1e3
        ):
            break
    check(kernel, inputs, step=1e-7)
    if seed % 10 == 0:
        wanted = find_gradients(kernel, inputs)
        monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: seed % 20 == 0)
        assert_near(find_gradients(tilec.compile(source, simulate=True), inputs), wanted, 1e-10, "the simulator's")
