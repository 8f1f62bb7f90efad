"""`tilec.ops.operator`, and the first operators made with it."""

from collections.abc import Sequence

import pytest
import torch
from kit import KERNELS, forbid_recompiling, integers, with_gradients
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import tilec
from tilec import ops

k = tilec.load(KERNELS)
axpy = ops.operator(k.axpy, backward=lambda grad, alpha: (grad * (1 if alpha is None else alpha), grad))
halves, accumulate = ops.operator(k.halves), ops.operator(k.accumulate)


@pytest.fixture(autouse=True)
def forget_compilations():
    torch.compiler.reset()


def compiled(function, device, **options):
    """On the CPU, Inductor would spend seconds in the C++ compiler."""
    return torch.compile(function, fullgraph=True, backend="inductor" if device == "cuda" else "aot_eager", **options)


def model(x, w, bias, library=ops):
    return library.softmax(library.add(library.matmul(x, w), bias), -1)


def make_inputs(rows, device):
    return [torch.randn(shape, device=device) for shape in ((rows, 24), (24, 40), (40,))]


def test_gradients_eager_and_compiled_at_any_size(device):
    fast = compiled(model, device, dynamic=True)
    for rows in (5, 70):
        inputs = make_inputs(rows, device)
        want = with_gradients(lambda *args: model(*args, torch), *inputs)
        assert_close(with_gradients(model, *inputs), want, atol=1e-4, rtol=1e-4)
        with forbid_recompiling(rows != 5):
            assert_close(with_gradients(fast, *inputs), want, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("shape", "dim"), [((), -1), ((7,), 0), ((2, 3, 7), 1), ((2, 3, 7), -1), ((0, 7), 1), ((2, 0), 1)]
)
def test_softmax_and_add_at_any_rank(shape, dim, device):
    x, y = torch.randn((2, *shape), device=device)
    assert_close(with_gradients(lambda x: ops.softmax(x, dim), x), with_gradients(lambda x: x.softmax(dim), x))
    assert_close(with_gradients(ops.add, x, y), with_gradients(torch.add, x, y))


def test_second_derivatives_of_matmul():
    a, b = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((2, 3), (3, 2)))
    assert torch.autograd.gradgradcheck(ops.matmul, (a, b), fast_mode=True)


def test_a_result_may_be_changed_in_place_but_not_what_is_saved():
    a = torch.ones(2, 2, requires_grad=True)
    ops.matmul(a, a).relu_().sum().backward()
    assert a.grad.tolist() == [[4, 4], [4, 4]]
    y = ops.softmax(a)
    accumulate(y.detach()[0], torch.ones(2))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_kernel_becomes_an_operator(device):
    def function(x, total):
        accumulate(total, x, "subtract", count=2)
        even, odd = halves(x, U=torch.float16)
        return axpy(x, total, 3.0), even * 2, odd

    for run in (function, compiled(function, device, dynamic=True)):
        for size in (7, 10):
            x, total = integers(size, device=device), torch.zeros(size, device=device)
            assert_close(run(x, total), (x, x[::2] * 2, x[1::2].half()))
            assert torch.equal(total, -2 * x)


def test_a_kernels_gradient(device):
    x, y = integers(2, 9, device=device)
    want = with_gradients(lambda x, y: 2 * x + y + x, x, y)
    for run in (lambda x, y: axpy(x, axpy(x, y=y, alpha=2)), compiled(lambda x, y: axpy(x, axpy(x, y, 2)), device)):
        assert_close(with_gradients(run, x, y), want)


def test_a_function_with_several_outputs():
    def backward(grad, output, needs, x):
        assert grad[1] is None and len(output) == 2 and needs == (True, False)
        return torch.zeros_like(x).index_copy(0, torch.arange(0, len(x), 2), grad[0])

    @ops.operator(backward=backward)
    def split(x: torch.Tensor, flag: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
        return k.halves(x, U=x.dtype)

    x = torch.ones(5, requires_grad=True)
    split(x)[0].sum().backward()
    assert x.grad.tolist() == [1, 0, 1, 0, 1]


def test_only_the_result_that_is_named_is_saved():
    split = ops.operator(k.halves, backward=lambda grads, output_1: output_1.repeat(2))
    x = torch.arange(4.0, requires_grad=True)
    split(x, U=x.dtype)[0].mul_(2).sum().backward()
    assert x.grad.tolist() == [1, 3, 1, 3]


def test_tracers_see_the_operator_and_pytorch_finds_it_sound():
    x = torch.ones(4)
    graph = make_fx(lambda x: axpy(x, x))(x)
    assert "tilec_user.axpy" in graph.code and graph(x * 2).tolist() == [4] * 4
    assert ops.matmul(*torch.empty(2, 3, 3, device="meta")).is_meta
    torch.library.opcheck(list(graph.graph.nodes)[1].target, (x.clone().requires_grad_(), x, 2.0))
    torch.library.opcheck(torch.ops.tilec_user.accumulate, (x.clone(), x))


def test_two_operators_of_one_name_stay_apart():
    source = "@kernel\ndef fill(x: Tensor[f32, 1], y: Out[f32, 1]):\n  for i in grid(1):\n    y[i] = {}"
    one, two = (ops.operator(tilec.compile(source.format(value)).fill) for value in (1, 2))
    assert compiled(lambda x: one(x) * 10 + two(x), "cpu")(torch.ones(1)).item() == 12


PRODUCTS = [
    (ops.matmul, lambda a, b, bias: torch.addmm(bias, a, b), [(5, 8), (8, 3), (3,)]),
    (ops.conv2d, torch.conv2d, [(1, 8, 3, 3), (4, 8, 2, 2), (4,)]),
    (lambda a, b: ops.grouped_matmul(a, b=b, ends=a.new_tensor([5]).int()), lambda a, b: a @ b[0], [(5, 8), (1, 8, 3)]),
]


@pytest.mark.parametrize(("ours", "theirs", "shapes"), PRODUCTS, ids=["matmul", "conv2d", "grouped_matmul"])
def test_products_follow_autocast(device, ours, theirs, shapes):
    inputs = [integers(*shape, device=device) for shape in shapes]
    inputs[0] = inputs[0].half()
    with torch.autocast(device, torch.bfloat16):
        want = with_gradients(theirs, *inputs)
        assert want[0].dtype == torch.bfloat16
        assert_close(with_gradients(ours, *inputs), want)
        assert_close(with_gradients(compiled(ours, device), *inputs), want)


def test_autocast_widens_on_the_devices_that_are_named(device):
    x = integers(4, device=device, dtype=torch.bfloat16)
    always, on_gpus = (ops.operator(k.axpy, autocast_float32=names) for names in (("x", "y"), {"cuda": ("x", "y")}))
    assert always(x, x).dtype == torch.bfloat16
    with torch.autocast(device, torch.bfloat16):
        assert_close(always(x, y=x), 2 * x.float())
        assert_close(compiled(lambda x: always(x, y=x), device)(x), 2 * x.float())
        assert on_gpus(x, x).dtype == (torch.float32 if device == "cuda" else torch.bfloat16)


def test_autocast_leaves_other_types():
    x = integers(4, 4)
    with torch.autocast("cpu"):
        assert ops.matmul(x.double(), x.double()).dtype == torch.float64
        assert ops.matmul(x.char(), x.char()).dtype == torch.int32
        with torch.autocast("cpu", enabled=False):
            assert ops.matmul(x, x).dtype == torch.float32


def test_misuse():
    x = torch.ones(4, requires_grad=True)
    with pytest.raises(RuntimeError, match="'halves' has no gradient"):
        ops.operator(k.halves, derive=False)(x, U=torch.float32)[0].sum().backward()
    with pytest.raises(TypeError, match="'backward' takes 'beta'"):
        ops.operator(k.axpy, backward=lambda grad, beta: grad)
    with pytest.raises(TypeError, match="cannot have a 'backward'"):
        ops.operator(k.accumulate, backward=lambda grad: grad)
    with pytest.raises(TypeError, match="'autocast' names 'beta'"):
        ops.operator(k.axpy, autocast=("beta",))
    with pytest.raises(TypeError, match="a kernel or a function"):
        ops.operator(k)
    with pytest.raises(ValueError, match="'b'"):
        ops.matmul(torch.ones(2, 3), torch.ones(2, 3))


@pytest.mark.gpu
def test_a_training_step_in_a_cuda_graph():
    inputs, stream, graph = make_inputs(64, "cuda"), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        got = with_gradients(model, *inputs)
    inputs[0].normal_()
    graph.replay()
    assert_close(got, with_gradients(lambda *args: model(*args, torch), *inputs), atol=1e-4, rtol=1e-4)


@pytest.mark.gpu
def test_inductors_own_graphs():
    fast = torch.compile(model, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        inputs = make_inputs(64, "cuda")
        assert_close(fast(*inputs), model(*inputs, torch), atol=1e-4, rtol=1e-4)


def test_annotations_in_any_spelling():
    @ops.operator
    def scale(xs: list[torch.Tensor], by: "Sequence[int]", bias: torch.Tensor | None = None) -> list[torch.Tensor]:
        return [x * factor + (0 if bias is None else bias) for x, factor in zip(xs, by, strict=True)]

    x = torch.ones(1)
    assert make_fx(lambda x: scale([x, x], (2, 3), x))(x)(x) == [3, 4]
