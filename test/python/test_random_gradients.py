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
    rows, columns = random.Random(seed).choices(range(2, 14), k=2)
    kernel, shapes = tilec.compile(source), [(rows, columns), (columns,), (columns, columns)]
    for scale in (1, 0.5, 0.2, 0.1):  # No difference is short enough for a function that is very steep.
        inputs = tuple(scale * torch.randn(shape, dtype=torch.float64) for shape in shapes)
        if max(each.abs().max() for each in find_slopes(kernel, inputs, inputs, 1e-9)) < 1e4:
            break
    check(kernel, inputs, step=1e-7)
    if seed % 10 == 0:
        wanted = find_gradients(kernel, inputs)
        monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: seed % 20 == 0)
        assert_near(find_gradients(tilec.compile(source, simulate=True), inputs), wanted, 1e-10, "the simulator's")
