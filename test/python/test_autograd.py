"""A derivative through a kernel or an operator is right or refused, and autograd hears of every write."""

import pytest
import torch
from kit import KERNELS
from torch import Tensor
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import tilec
from tilec import ops

k = tilec.load(KERNELS)
twice, accumulate = ops.operator(k.twice, backward=lambda grad: 2 * grad), ops.operator(k.accumulate)
underived = ops.operator(k.twice, derive=False)
writers = pytest.mark.parametrize("write", [k.accumulate, accumulate], ids=["kernel", "operator"])


@pytest.fixture(autouse=True)
def forget_compilations():
    torch.compiler.reset()


def leaf(device="cpu"):
    return torch.ones(4, device=device, requires_grad=True)


def test_a_kernel_has_a_gradient(device):
    w = leaf(device)
    assert torch.autograd.grad(k.twice(w).mul_(2).sum(), w)[0].tolist() == [4] * 4
    assert torch.autograd.grad(ops.operator(k.twice)(w).sum(), w)[0].tolist() == [2] * 4
    assert not k.halves(w, U=torch.int32)[1].requires_grad
    with torch.no_grad():
        assert not k.twice(w).requires_grad


def test_a_kernel_with_lists_refuses_its_gradient_only_when_asked():
    first = tilec.compile("""
@kernel
def first(xs: list[Tensor[f32, 4]], y: Out[f32, 4]):
    x = xs[0]
    for _ in grid(1):
        y[:] = x[:]
""")
    w, other = leaf(), leaf()
    y = first([w]).mul_(2)
    assert torch.autograd.grad((y * other).sum(), other, retain_graph=True)[0].tolist() == [2] * 4
    with pytest.raises(RuntimeError, match="the kernel 'first' has no gradient"):
        y.sum().backward()
    for transform in (TRANSFORMS["grad"], TRANSFORMS["dual"], lambda f, x: make_fx(f)(x)):
        with pytest.raises(NotImplementedError, match="'first'"):
            transform(lambda x: first([x]), torch.ones(4))


def test_a_kernel_in_a_function_of_autograd():
    class Twice(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: k.twice(x))
        backward = staticmethod(lambda ctx, grad: k.twice(grad.contiguous()))

    w = leaf()
    (grad,) = torch.autograd.grad(Twice.apply(w).square().sum(), w, create_graph=True)
    assert grad.tolist() == [8] * 4
    assert torch.autograd.grad(grad.sum(), w)[0].tolist() == [8] * 4


@pytest.mark.parametrize("backend", ["eager", "aot_eager", "inductor"])
@pytest.mark.parametrize("function", [k.twice, ops.operator(k.twice)], ids=["kernel", "operator"])
def test_a_kernel_is_compiled_with_its_gradient(function, backend):
    step = torch.compile(lambda w: function(w + 1) * w, backend=backend, fullgraph=True, dynamic=True)
    for length in (4, 70):
        w = torch.ones(length, requires_grad=True)
        assert torch.autograd.grad(step(w).sum(), w)[0].tolist() == [6] * length


@pytest.mark.parametrize(
    "write",
    [
        lambda x: k.twice(x.clone(), x),
        lambda x: k.twice(x[:2].clone(), y=x[2:]),
        lambda x: k.accumulate(x.detach(), x.clone()),
        lambda x: accumulate(total=x, x=x),
    ],
)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_write_raises_the_version(write, mode, device):
    x = torch.ones(4, device=device)
    loss = (leaf(device) * x).sum()
    with mode():
        write(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@writers
def test_reads_and_inference_tensors_have_no_new_version(write):
    x = torch.ones(4)
    with torch.inference_mode():
        total = torch.zeros(4)
        write(total, x)
    write(total, x)
    assert (total.tolist(), x._version) == ([2] * 4, 0)


@pytest.mark.parametrize("compile", [lambda f: f, lambda f: torch.compile(f, backend="aot_eager", fullgraph=True)])
@writers
def test_the_gradient_of_what_is_written(write, compile):
    def step(w, before):
        total = 2 * before
        write(total[4:], w, count=3)
        k.twice(w[:2], total[:2])
        return total

    w, before = leaf(), torch.ones(8, requires_grad=True)
    total = compile(step)(w, before)
    total.sum().backward()
    assert total.tolist() == [2] * 4 + [5] * 4
    assert (w.grad.tolist(), before.grad.tolist()) == ([5, 5, 3, 3], [0, 0] + [2] * 6)


def test_what_an_underived_operator_writes_has_no_gradient():
    w, base = leaf(), torch.zeros(8)
    ops.operator(k.accumulate, derive=False)(base[4:], w)
    with pytest.raises(RuntimeError, match="has no gradient"):
        (base.sum() + w.sum()).backward()


@writers
def test_a_leaf_may_be_updated_from_what_has_no_gradient(write):
    w = leaf()
    write(w, torch.ones(4))
    write(w[:2], torch.ones(2))
    w.square().sum().backward()
    assert w.grad.tolist() == [6, 6, 4, 4]
    with pytest.raises(RuntimeError, match="writes to a leaf"):
        write(w, leaf())
    assert w.tolist() == [3, 3, 2, 2]


def test_a_compiled_step_refuses_only_the_gradient_that_is_used():
    step, w = torch.compile(lambda w: (3 * w, underived(w)), fullgraph=True, backend="aot_eager"), leaf()
    assert torch.autograd.grad(step(w)[0].sum(), w)[0].tolist() == [3] * 4
    with pytest.raises(RuntimeError, match="'twice' has no gradient"):
        step(w)[1].sum().backward()


def with_dual(function, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, x))).tangent


TRANSFORMS = {
    "dual": with_dual,
    "jvp": lambda f, x: torch.func.jvp(f, (x,), (x,)),
    "jvp of vmap": lambda f, x: torch.func.jvp(torch.vmap(f), (x[None],), (x[None],)),
    "outer jvp": lambda f, x: torch.func.jvp(lambda a: torch.func.jvp(lambda b: f(a) * b, (x,), (x,)), (x,), (x,)),
    "jacfwd": lambda f, x: torch.func.jacfwd(f)(x),
    "linearize": lambda f, x: torch.func.linearize(f, x),
    "grad": lambda f, x: torch.func.grad(lambda x: f(x).sum())(x),
    "hessian": lambda f, x: torch.func.hessian(f)(x),
    "traced dual": lambda f, x: with_dual(make_fx(f)(x), x),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
@pytest.mark.parametrize("function", [k.twice, ops.operator(k.twice), twice], ids=["kernel", "derived", "by hand"])
def test_derivatives_are_right_or_refused(transform, function, request):
    x, name = torch.arange(4.0), request.node.callspec.id
    if "traced" in name or (function is twice and not name.endswith("-grad")):
        with pytest.raises(NotImplementedError, match="has no jvp"):
            transform(lambda x: x * function(x), x)
        return
    got, want = (transform(lambda x, f=f: x * f(x), x) for f in (function, lambda x: 2 * x))
    assert_close(*((got[1](x), want[1](x)) if "linearize" in name else (got, want)))


def test_compiled_forward_mode_is_refused():
    with pytest.raises(RuntimeError, match="has no jvp"):
        torch.compile(lambda x: TRANSFORMS["jvp"](twice, x), backend="aot_eager", fullgraph=True)(torch.ones(4))


@pytest.mark.parametrize("function", [k.twice, twice])
def test_forward_mode_passes_by_what_has_no_tangent(function):
    x = torch.ones(4)
    assert with_dual(lambda dual: dual * function(x), x).tolist() == [2] * 4


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "transform",
    [
        lambda f, x: lambda x: torch.vmap(f)(x[None])[0],
        lambda f, x: torch.func.functionalize(f),
        lambda f, x: make_fx(lambda x: f(x))(x),
        lambda f, x: make_fx(lambda x: f(x), tracing_mode="symbolic")(x),
        pytest.param(
            lambda f, x: torch.jit.trace(lambda x: f(x), x),
            marks=pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no TorchScript"),
        ),
        lambda f, x: torch.export.export(Module(f), (x,), strict=False).module(),
    ],
    ids=["vmap", "functionalize", "make_fx", "symbolic", "jit", "export"],
)
@pytest.mark.parametrize("function", [k.twice, twice], ids=["kernel", "operator"])
def test_transforms_and_traces(transform, function):
    x = torch.arange(4.0)
    assert_close(transform(function, x + 1)(x), 2 * x)


def test_a_second_derivative_through_what_has_none():
    w, function = leaf(), ops.operator(k.twice, backward=lambda grad: underived(grad))
    (grad,) = torch.autograd.grad(function(w).square().sum(), w, create_graph=True)
    with pytest.raises(RuntimeError, match="'twice' has no gradient"):
        (grad + w).sum().backward()


def test_a_gradient_that_backward_leaves_out():
    w = leaf()
    with pytest.raises(RuntimeError, match="the 'backward' of 'axpy' gives 'y' no gradient"):
        ops.operator(k.axpy, backward=lambda grad: grad)(w, w).sum().backward()
    ops.operator(k.axpy, backward=lambda grad: (grad, None))(w, w).sum().backward()
    assert w.grad.tolist() == [1] * 4


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad])
@pytest.mark.parametrize("make", [lambda x: k.twice(x).view(2, 2), lambda x: x.view(2, 2)], ids=["view", "argument"])
def test_any_result_may_be_changed_in_place(make, mode):
    @ops.operator(backward=lambda grad: grad.flatten())
    def square(x: Tensor) -> Tensor:
        return make(x)

    x, w = leaf(), leaf()
    with mode():
        y = square(x)
    y.mul_(3).add_(w.view(2, 2)).sum().backward()
    assert (x.tolist(), w.grad.tolist()) == ([1] * 4, [1] * 4)
    assert mode is torch.no_grad or x.grad.tolist() == [3] * 4


def test_an_argument_is_saved_only_for_the_gradients_that_read_it():
    def backward(grad, a, b, needs):
        assert (a.is_meta, a.shape) == (not needs[1], (4,))
        return grad * b, grad * a if needs[1] else None

    @ops.operator(backward=backward, needed_for={"a": ("b",)})
    def multiply(a: Tensor, b: Tensor) -> Tensor:
        return a * b

    for b in (torch.ones(4), leaf()):
        a = leaf() * 2
        y = multiply(a, b).sum()
        a.add_(1)
        with pytest.raises(RuntimeError, match="inplace") if b.requires_grad else torch.enable_grad():
            y.backward()
    with pytest.raises(TypeError, match="'needed_for' names 'c'"):
        ops.operator(multiply, backward=backward, needed_for={"a": ("c",)})
