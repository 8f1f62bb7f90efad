"""`...` in a signature, from Python."""

import pytest
import torch

import tilec
import tilec.language as tl
from tilec.language import D, Out, T, Tensor, f32


@tilec.kernel
def doubled(x: Tensor[T, ..., D], y: Out[T, ..., D], first: Out[f32, ...]):
    for r, n in tl.grid(tl.tiles(x.shape[0], 4), tl.tiles(D, 32)):
        y[r, n] = x[r, n] * 2
        if n.start == 0:
            first[r] = x[r, 0].to(f32)


def check(function, x):
    y, first = function(x)
    assert torch.equal(y, x * 2) and torch.equal(first, x[..., 0].float())


def test_one_variant_serves_every_rank(device):
    check(doubled, torch.randn(5, 8, dtype=torch.float16, device=device))
    before = doubled.count_variants()
    for shape in [(8,), (2, 3, 8), (3, 2, 8), (6, 8), (2, 1, 2, 2, 40)]:
        check(doubled, torch.randn(shape, dtype=torch.float16, device=device))
    assert doubled.count_variants() == before


def test_strides(device):
    x = torch.randn(2, 3, 16, device=device)
    check(doubled, x[..., 1::2])
    check(doubled, x[0, 0].expand(4, 5, 16))
    with pytest.raises(ValueError, match=r"the '...' of 'x' is \[3, 2\], with the strides \[16, 48\]"):
        doubled(x.transpose(0, 1))
    with pytest.raises(ValueError, match=r"the '...' of 'y' is \[6\], but that of 'x' is \[2, 3\]"):
        doubled(x, torch.empty(6, 16, device=device))


def test_tensors_without_memory():
    y, first = doubled(torch.empty(2, 3, 8, device="meta"))
    assert (y.shape, first.shape) == ((2, 3, 8), (2, 3))
    with pytest.raises(ValueError, match="'x' must have rank 1 or more"):
        doubled(torch.empty((), device="meta"))


def test_operator_compiles(device):
    operator = tilec.ops.operator(doubled)
    compiled = torch.compile(lambda x: operator(x), backend="aot_eager", fullgraph=True, dynamic=True)
    for shape in [(8,), (2, 3, 8), (4, 5, 16)]:
        check(operator, torch.randn(shape, device=device))
        check(compiled, torch.randn(shape, device=device))
