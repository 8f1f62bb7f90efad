"""Lists of tensors, from Python."""

import numpy as np
import pytest
import torch

import tilec
import tilec.language as tl
from tilec.language import InOut, N, Out, T, Tensor, f32


@tilec.kernel
def sgd(params: list[InOut[T, ...]], grads: list[Tensor[T, ...]], rate: T):
    for p, g in zip(params, grads):  # noqa: B905
        for n in tl.grid(tl.tiles(p.shape[0], 128)):
            p[n] -= rate * g[n]


@tilec.kernel
def halves(xs: list[Tensor[f32, N]], count: Out[f32, 1], ys: list[Out[f32, N // 2]], last: Out[f32, 1]):
    for i, x in enumerate(xs):
        y = ys[i]
        for n in tl.grid(tl.tiles(y.shape[0], 32)):
            y[n] = x[n]
        for _ in tl.grid(1):
            last[0] = x[0]
    for _ in tl.grid(1):
        count[0] = len(xs).to(f32)


SHIFT = """
@kernel
def shift(xs: list[Tensor[i32, N]], ys: list[InOut[i32, N]]):
    for x, y in zip(xs, ys):
        for _ in grid(1):
            for n in range(x.shape[0]):
                y[n] = x[n] + 1
"""


def make(shapes, device="cpu"):
    return [torch.randint(-9, 9, shape, device=device).float() for shape in shapes]


def check_step(function, shapes, device):
    params, grads = make(shapes, device), make(shapes, device)
    want = [p - 2 * g for p, g in zip(params, grads, strict=True)]
    assert function(params, grads, 2.0) is None
    assert all(map(torch.equal, params, want))


def check_halves(function, sizes, device):
    xs = make([(size,) for size in sizes], device)
    count, ys, last = function(xs)
    assert count.item() == len(xs) and last.item() == (xs[-1][0] if xs else 0) and type(ys) is list
    assert [y.tolist() for y in ys] == [x[: len(x) // 2].tolist() for x in xs]


def test_one_variant_serves_every_length(device):
    check_step(sgd, [(4,)], device)
    before = sgd.count_variants()
    for shapes in ([(3, 5), (), (200,)], [(3, 5), (), (200,)], [(5, 3), (1,), (200,)], [(7,)] * 300):
        check_step(sgd, shapes, device)
    assert sgd.count_variants() == before


def test_lists_are_allocated_in_their_places(device):
    for sizes in ([70, 1, 9], [70, 1, 9], [4], []):
        check_halves(halves, sizes, device)
    x, y = torch.ones(4, device=device), torch.zeros(2, device=device)
    assert len(halves((x,), ys=(y,))) == 2 and y.tolist() == [1, 1]


@pytest.mark.parametrize("simulate", [False, True])
def test_members_that_overlap_keep_program_order(simulate):
    shift = tilec.compile(SHIFT, simulate=simulate).shift
    a, b, c = np.zeros((3, 64), np.int32)
    shift([a[:8], b[:40]], [c[:8], c[16:56]])
    before = shift.count_variants()
    shift([a[:8], b[:40]], [c[:8], b[4:44]])
    assert b[:44].tolist() == [i // 4 for i in range(44)] and shift.count_variants() == before + 1


def test_autograd_sees_the_members():
    p, g = torch.ones(4, requires_grad=True), torch.ones(4)
    loss = (p * p).sum()
    sgd([p], [g], 1.0)
    assert p.tolist() == [0] * 4
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(RuntimeError, match="the kernel 'halves' has no gradient"):
        halves([p])[1][0].sum().backward()
    assert not halves([g])[1][0].requires_grad


@pytest.mark.parametrize("place", ["cpu", "meta"])
def test_refusals(place):
    x = torch.ones(4, device=place)
    with pytest.raises(TypeError, match="'grads' must be a list of arrays, but is of type Tensor"):
        sgd([x], x, 1.0)
    with pytest.raises(TypeError, match=r"'grads\[1\]' must be an? \w+, but is of type NoneType"):
        sgd([x, x], [x, None], 1.0)
    with pytest.raises(ValueError, match="'grads' has the length 2, but 'params' has 1"):
        sgd([x], [x, x], 1.0)
    with pytest.raises(ValueError, match=r"'xs\[1\]' must have rank 1"):
        halves([x, x[None]])


def test_refusals_of_real_calls():
    with pytest.raises(ValueError, match=r"the '...' of 'grads\[1\]' is \[3, 2\], but that of 'params\[1\]' is"):
        sgd(make([(4,), (2, 3)]), make([(4,), (3, 2)]), 1.0)
    with pytest.raises(TypeError, match="the list 'grads' is missing"):
        sgd(make([(4,)]), rate=1.0)
    with pytest.raises(TypeError, match="the element type 'T' has no value"):
        sgd([], [], 1.0)
    assert sgd([], [], 1.0, T=f32) is None
    with pytest.raises(ValueError, match=r"'params\[0\]' is written, but the array is read-only"):
        sgd([np.broadcast_to(np.ones(4), 4)], [np.ones(4)], 1.0)


def test_signature():
    assert [each.name for each in sgd.parameters if each.is_list] == ["params", "grads"]
    assert ".visible .entry" in sgd.ptx(T=f32)


@pytest.mark.parametrize("dynamic", [False, True])
def test_operators_compile(device, dynamic):
    def compile_(function):
        return torch.compile(lambda *args: function(*args), backend="aot_eager", fullgraph=True, dynamic=dynamic)

    torch.compiler.reset()  # Or the cases together pass the limit on compilations of one function.
    step, halve = tilec.ops.operator(sgd), tilec.ops.operator(halves)
    for function in (step, compile_(step)):
        check_step(function, [(3, 5), (200,)], device)
        check_step(function, [(4, 6), (100,), ()], device)
    for function in (halve, compile_(halve)):
        check_halves(function, [70, 9], device)
        check_halves(function, [30, 12], device)


def test_operator_has_a_gradient():
    def backward(grad, xs):
        return ([torch.nn.functional.pad(dy, (0, len(x) - len(dy))) for x, dy in zip(xs, grad[1], strict=True)],)

    xs = [torch.ones(size, requires_grad=True) for size in (4, 3)]
    torch.cat(tilec.ops.operator(halves, backward=backward)(xs)[1]).sum().backward()
    assert [x.grad.tolist() for x in xs] == [[1, 1, 0, 0], [1, 0, 0]]
