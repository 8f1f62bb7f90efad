"""The kernels that are derived from others, for each kind of op."""

from pathlib import Path

import pytest
import torch
from derivatives import as_tuple, assert_near, check, find_gradients

import tilec

SOURCE = Path(__file__).with_name("gradients.tile")
KERNELS = {each.__name__: each for each in tilec.load(SOURCE) if each.__name__ != "scale_rows"}
SIMULATED = tilec.load(SOURCE, simulate=True)

each_kernel = pytest.mark.parametrize("name", KERNELS)


def draw(rows=7, columns=11, *batch):
    return torch.randn(*batch, rows, columns, dtype=torch.float64), torch.randn(*batch, columns, dtype=torch.float64)


@each_kernel
@pytest.mark.parametrize("shape", [(7, 11), (18, 21), (1, 2)], ids=str)
def test_both_modes(name, shape):
    check(KERNELS[name], draw(*shape))


@each_kernel
def test_second_derivatives(name):
    inputs = draw(5, 6)
    cotangents = tuple(map(torch.randn_like, as_tuple(KERNELS[name](*inputs))))
    check(lambda *given: torch.func.vjp(lambda *x: as_tuple(KERNELS[name](*x)), *given)[1](cotangents), inputs)


@each_kernel
def test_a_batch(name):
    x, w = draw(5, 9, 3)
    for dims, given in (((0, 0), (x, w)), ((1, None), (x.transpose(0, 1), w[0]))):
        members = [as_tuple(KERNELS[name](x[i], w[i if dims[1] == 0 else 0])) for i in range(3)]
        wanted = map(torch.stack, zip(*members, strict=True))
        assert_near(as_tuple(torch.vmap(KERNELS[name], dims)(*given)), wanted, 1e-14, "the batch")


@each_kernel
@pytest.mark.parametrize("is_deterministic", [False, True])
def test_compiled_code(name, is_deterministic, device, monkeypatch):
    inputs = draw()
    wanted = find_gradients(KERNELS[name], inputs)
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: is_deterministic)
    got = find_gradients(getattr(SIMULATED, name), [each.to(device) for each in inputs])
    assert_near([each.cpu() for each in got], wanted, 1e-11, "the gradient")
