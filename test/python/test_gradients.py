"""The kernels that are derived from others, for each kind of op."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from derivatives import as_tuple, assert_near, check, find_gradients

import tilec
from tilec.language import N, Out, Tensor, f32, floor, grid, tiles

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


@pytest.mark.parametrize("name", sorted(KERNELS.keys() - {"jumps"}))
def test_second_derivatives(name):
    inputs = draw(5, 6)
    cotangents = tuple(map(torch.randn_like, as_tuple(KERNELS[name](*inputs))))
    check(lambda *given: torch.func.vjp(lambda *x: as_tuple(KERNELS[name](*x)), *given)[1](cotangents), inputs)


@pytest.mark.parametrize("name", ["ties", "attends", "functions"])
def test_the_gradient_of_a_tangent(name):
    inputs = draw(5, 6)
    tangents = tuple(map(torch.randn_like, inputs))
    check(lambda *given: torch.func.jvp(lambda *x: as_tuple(KERNELS[name](*x)), given, tangents)[1], inputs)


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


def test_of_items_that_store_alike_one_has_the_gradient():
    check(lambda *given: KERNELS["overwrites"](*given, shares=True), draw())


def test_the_derivative_of_a_function():
    x, w = draw(4)
    inner = (x * x * w).cos() * w - x * (x * x * w).sin() * w * w * 2 * x
    assert_near([KERNELS["slopes"](x, w)], [(x * w).cos() * w + inner], 1e-13, "the derivative")


DECLARED = """
@kernel
def pass_through(y: Tensor[T, N], dy: Tensor[T, N], dx: Out[T, N]):
    for n in grid(tiles(N, 8)):
        dx[n] = dy[n] + y[n]

@gradient(pass_through)
@kernel
def round_down(x: Tensor[T, N], other: Tensor[T, N], y: Out[T, N]):
    for n in grid(tiles(N, 8)):
        y[n] = floor(x[n])
"""


def test_a_kernel_declares_its_gradient():
    kernel, x = tilec.compile(DECLARED).round_down, torch.tensor([0.5, 2.5], requires_grad=True)
    assert torch.autograd.grad(kernel(x, x.detach()).sum(), x)[0].tolist() == [1, 3]
    with pytest.raises(RuntimeError, match="has no 'dother'; add that, or detach 'other'"):
        kernel(x, x).sum().backward()


def test_the_decorator_declares_gradients():
    def identity(result, x):
        return x

    @tilec.gradient(identity)
    def round_down(x):
        return floor(x)

    @tilec.kernel
    def square(x: Tensor[f32, N], y: Out[f32, N]):
        for n in grid(tiles(N, 8)):
            y[n] = round_down(x[n]) ** 2

    x = torch.tensor([1.5, 2.5], requires_grad=True)
    assert torch.autograd.grad(square(x).sum(), x)[0].tolist() == [2, 4]


def test_leading_dimensions():
    kernel = tilec.compile("""
@kernel
def scale(x: Tensor[T, ..., C], w: Tensor[T, C], y: Out[T, ..., C]):
    for r, c in grid(x.shape[0], tiles(C, 8)):
        y[r, c] = sin(x[r, c] * w[c])
""")
    x, w = draw(3, 5, 2)
    check(kernel, (x, w[0]))
    assert_near([torch.vmap(kernel)(x[:, None], w)], [(x * w[:, None]).sin()[:, None]], 1e-14, "the batch")


REFUSED = {
    "y[n] = (x[n].bitcast(i32) & -8).bitcast(f32)": "this float is made of another's bits",
    "atomic_max(y[n], x[n])": "a float passes through this atomic",
    "atomic_cas(y[n], 0, x[n])": "a float passes through this atomic",
    "y[n] = atomic_add(s[n], x[n])": "what this atomic returns depends on the order",
    "y[n] = derivative(lambda u: u * sum(u), x[n])": "may only compute with each element alone",
    "y[n] = derivative(lambda u: u, n.index)": "'derivative' takes floats",
    "y[n] = narrow(x[n])": "this gradient gives",
    "y[n] = misnamed(x[n])": "the gradient of a plain function must be a plain function",
}


@pytest.mark.parametrize("statement", REFUSED)
@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_what_cannot_be_differentiated(statement, mode):
    source = f"""
def total(result, x): return sum(x)
@gradient(total)
def narrow(x): return x
{"@gradient(3)" * ("misnamed" in statement)}
def misnamed(x): return x
@kernel
def refused(x: Tensor[f32, N], y: Out[f32, N]):
    s = scratch([N], f32)
    for n in grid(tiles(N, 8)):
        {statement}
"""
    x = torch.ones(4)
    with pytest.raises(tilec.Error, match=rf"<source>:(11|3|5):\d+: error: .*{REFUSED[statement]}"):
        kernel = tilec.compile(source).refused
        find_gradients(kernel, [x]) if mode == "reverse" else torch.func.jvp(kernel, (x,), (x,))


def test_an_exported_program_runs_in_another_process(tmp_path):
    module = type("Module", (torch.nn.Module,), {"forward": lambda self, x, w: KERNELS["products"](x, w)})()
    torch.export.save(torch.export.export(module, inputs := draw()), tmp_path / "program.pt2")
    torch.save((inputs, module(*inputs)), tmp_path / "tensors.pt")
    script = """
import torch, tilec.ops
inputs, wanted = torch.load("tensors.pt")
assert torch.equal(torch.export.load("program.pt2").module()(*inputs), wanted)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_kernels_declared_gradient_is_never_passed_over():
    calls = "@kernel\ndef outer(x: Tensor[T, N], y: Out[T, N]):\n    round_down(x, x, y)\n"
    program, x = tilec.compile(DECLARED + calls), torch.ones(2)
    direct = lambda each: program.round_down(each, x)  # noqa: E731
    for attempt in (
        lambda: torch.func.vjp(program.outer, x)[1](x),
        lambda: torch.func.vjp(torch.vmap(direct), x[None])[1](x[None]),
        lambda: torch.func.jvp(direct, (x,), (x,)),
    ):
        with pytest.raises(tilec.Error, match=r"<source>:7:11: error: .*the gradient that 'round_down' declares"):
            attempt()


def test_a_call_reads_one_part_of_a_tensor_and_writes_another():
    def call(x, w):
        both = torch.cat([x, x])
        KERNELS["functions"](both[:7], w, both[7:])
        return both

    check(call, draw())


LIBRARY = {
    "relu(v)": torch.relu,
    "leaky_relu(v)": torch.nn.functional.leaky_relu,
    "silu(v)": torch.nn.functional.silu,
    "gelu(v)": torch.nn.functional.gelu,
    "softplus(v)": lambda v: torch.nn.functional.softplus(v, threshold=50),
    "sign(v) * v": lambda v: v.sign() * v,
    "expm1(v)": torch.expm1,
    "atan2(v, v * 0 + 1)": lambda v: torch.atan2(v, v * 0 + 1),
    "atan2(v * 0 + 1, v)": lambda v: torch.atan2(v * 0 + 1, v),
}


@pytest.mark.parametrize("call", LIBRARY)
def test_the_librarys_functions_where_their_formulas_change(call):
    kernel = tilec.compile(f"""
from std.activations import gelu, leaky_relu, relu, silu, softplus
from std.math import atan2, expm1, sign
@kernel
def apply(x: Tensor[f32, N], y: Out[f32, N]):
    for n in grid(tiles(N, 8)):
        v = x[n]
        y[n] = {call}
""")
    x, functions = torch.tensor([0, 1, -1, 0.5, -0.3, 25, -25]), (kernel, LIBRARY[call])
    for _ in range(2):
        functions = [torch.func.grad(lambda x, f=f: f(x).sum()) for f in functions]
        torch.testing.assert_close(*(each(x) for each in functions))


@pytest.mark.parametrize("lowest", [-1e6, -1e9, torch.finfo().min, -torch.inf])
def test_online_softmax_takes_any_mask(lowest):
    kernel = tilec.compile("""
from std.online_softmax import softmax_dot
@kernel
def attend(s: Tensor[f32, 4, N], v: Tensor[f32, N, 8], y: Out[f32, 4, 8], lse: Out[f32, 4]):
    for _ in grid(1):
        y[:, :], lse[:] = softmax_dot(lambda n: s[:, n], lambda n: v[n, :], tiles(N, 8), 4, 8)
""")
    s, v = torch.randn(4, 20), torch.randn(20, 8)
    s[1, :8] = s[2, 8:] = lowest
    s[3] = max(lowest, torch.finfo().min)
    for f in (lambda f, x: f(*x), find_gradients):
        torch.testing.assert_close(f(lambda *x: kernel(*x)[0], (s, v)), f(lambda s, v: s.softmax(1) @ v, (s, v)))
