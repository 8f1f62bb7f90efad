import itertools
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from kit import integers, with_gradients

import tilec
from tilec import ops

ACTIVATIONS = {
    "relu": F.relu,
    "leaky_relu": F.leaky_relu,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "softplus": F.softplus,
}
E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


def exact(a, b):
    return a.double().cpu() @ b.double().cpu()


def assert_equal(got, want):
    assert got.shape == want.shape
    assert torch.equal(got.cpu(), want.to(got.dtype).cpu())


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5, 7), (7, 3)),
        ((7,), (7,)),
        ((7,), (2, 7, 3)),
        ((2, 5, 7), (7,)),
        ((2, 4, 5, 7), (7, 3)),
        ((5, 7), (4, 7, 3)),
        ((2, 1, 5, 7), (4, 7, 3)),
        ((4, 5, 7), (1, 7, 3)),
        ((0, 5, 7), (1, 7, 3)),
        ((5, 0), (0, 3)),
    ],
)
def test_shapes_and_their_gradients_are_pytorchs(device, left, right):
    a, b = (integers(*shape, device=device).requires_grad_() for shape in (left, right))
    got, want = ops.matmul(a, b), a @ b
    assert_equal(got, want)
    grad = integers(*want.shape, device=device) if want.ndim else torch.tensor(2.0, device=device)
    for ours, theirs in zip(*(torch.autograd.grad(y, (a, b), grad) for y in (got, want)), strict=True):
        assert_equal(ours, theirs)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.int8, torch.float32])
def test_every_transposition_of_misaligned_matrices(device, dtype):
    m, n, k = (517, 259, 1027) if device == "cuda" else (9, 5, 67)
    a, b = integers(m, k, device=device, dtype=dtype), integers(k, n, device=device, dtype=dtype)
    for left, right in itertools.product((a, a.T.contiguous().T), (b, b.T.contiguous().T)):
        c = ops.matmul(left, right, precision="tf32")
        assert c.dtype == (torch.int32 if dtype == torch.int8 else dtype)
        assert_equal(c, exact(a, b))


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_bias_activations_and_their_gradients(device, name):
    inputs = [torch.randn(shape, device=device, dtype=torch.float64) for shape in ((2, 5, 4), (2, 4, 3), (3,))]
    a, b, bias = (each.requires_grad_() for each in inputs)
    got, want = ops.matmul(a, b, bias, name), ACTIVATIONS[name](a @ b + bias)
    grad = torch.randn_like(want)
    torch.testing.assert_close(got, want)
    torch.testing.assert_close(torch.autograd.grad(got, inputs, grad), torch.autograd.grad(want, inputs, grad))


@pytest.mark.parametrize(
    "plan",
    [
        {"BM": 128, "BN": 256, "split": False, "tail": 64},
        {"BM": 64, "BN": 64, "split": True, "tail": 0},
        {"BM": 16, "BN": 64, "split": True, "tail": 0},
        {"BM": 192, "BN": 128, "split": False, "tail": 0},
    ],
    ids=str,
)
def test_plans_in_generated_code(device, plan):
    kernel = tilec.compile("from std.matmul import matmul", simulate=True).matmul
    a, b, bias = (integers(*shape, device=device, dtype=torch.bfloat16) for shape in ((40, 264), (264, 72), (72,)))
    assert_equal(kernel(a, b, bias=bias, activation="relu", **plan), (exact(a, b) + bias.cpu()).relu())


def test_a_tail_takes_the_columns_that_whole_waves_leave(device):
    kernel = tilec.compile("from std.matmul import matmul").matmul
    a, b = (integers(*shape, device=device, dtype=torch.bfloat16) for shape in ((1, 8), (8, 66 * 256 + 200)))
    assert_equal(kernel(a, b, BM=128, BN=256, split=False, tail=128), exact(a, b))


def test_wrong_arguments_are_named():
    x = torch.ones(2, 3, 3)
    with pytest.raises(ValueError, match="batches of 'a' and 'b' do not broadcast"):
        ops.matmul(x, torch.ones(3, 3, 3))
    with pytest.raises(ValueError, match="'b' must have at least one dimension"):
        ops.matmul(x, x.sum())
    with pytest.raises(TypeError, match="'b' must be a tensor"):
        ops.matmul(x, 2)
    with pytest.raises(ValueError, match="'bias'"):
        ops.matmul(x, x, torch.ones(4))
    with pytest.raises(tilec.CompileError, match="the activation must be none, relu"):
        ops.matmul(x, x, activation="tanh")
    with pytest.raises(ValueError, match="'a_scale'"):
        ops.scaled_matmul(x[0].to(E4M3), x[0].to(E4M3), torch.ones(3, 2), torch.ones(1, 1))
    with pytest.raises(ValueError, match="'block' must be 'row'"):
        ops.quantize(x[0], block="column")


def test_integers_that_float_sums_would_round_are_refused():
    x = torch.ones(1, 4, 4, 4, dtype=torch.int32)
    for call in (
        lambda: ops.matmul(x[0, 0], x[0, 0]),
        lambda: ops.matmul(x.long(), x.long()),
        lambda: ops.conv2d(x, x),
        lambda: ops.grouped_matmul(x[0, 0], x[:, 0], x[0, 0, 0, :1]),
        lambda: ops.route(x[0, 0], 2),
    ):
        with pytest.raises(tilec.CompileError, match="floats"):
            call()


def expand_scale(scale, shape, block):
    for dim, size in enumerate(block):
        scale = scale.repeat_interleave(size, dim).narrow(dim, 0, shape[dim])
    return scale


@pytest.mark.parametrize(
    ("a_block", "b_block"), [((70, 300), (300, 136)), ((1, 300), (300, 1)), ((1, 128), (128, 128))], ids=str
)
def test_scaled_products(device, a_block, b_block):
    a, b = integers(70, 300, device=device, dtype=E4M3), integers(136, 300, device=device, dtype=E5M2).T
    a_scale, b_scale = (
        2 ** integers(*(-(-extent // size) for extent, size in zip(x.shape, block, strict=True)), device=device)
        for x, block in ((a, a_block), (b, b_block))
    )
    bias = integers(136, device=device)
    left, right = (
        a.float() * expand_scale(a_scale, a.shape, a_block),
        b.float() * expand_scale(b_scale, b.shape, b_block),
    )
    for fast in (False, True):
        got = ops.scaled_matmul(a, b, a_scale, b_scale, bias, torch.float32, fast)
        assert_equal(got, exact(left, right) + bias.cpu())


@pytest.mark.parametrize(
    ("dtype", "top", "error"),
    [
        (E4M3, 448, 1 / 28),
        (E5M2, 57344, 1 / 14),
        (torch.float8_e4m3fnuz, 240, 1 / 30),
        (torch.float8_e5m2fnuz, 57344, 1 / 14),
        (torch.int8, 127, 1 / 254),
    ],
)
@pytest.mark.parametrize(("name", "block"), [("row", (1, 200)), ("1x128", (1, 128)), ("128x128", (128, 128))])
def test_quantised_blocks_use_their_whole_range(device, dtype, top, error, name, block):
    x = torch.randn(130, 200, device=device) * torch.logspace(-6, 6, 130, device=device)[:, None]
    x[-2:] = 0
    q, scale = ops.quantize(x, dtype, name)
    peak = F.max_pool2d(x.abs()[None], block, ceil_mode=True)[0]
    torch.testing.assert_close(scale * top, peak, rtol=1e-6, atol=1e-30)
    gap = (q.float() * expand_scale(scale, x.shape, block) - x).abs()
    assert (gap <= 1.001 * error * expand_scale(peak, x.shape, block)).all()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_int4_weights(device, dtype):
    levels = torch.randint(-7, 8, (72, 650), device=device)
    levels[:, ::128] = -7
    levels[3] = 0
    weight = (levels * expand_scale(2 ** integers(72, 6, device=device), levels.shape, (1, 128))).to(dtype)
    x, bias = integers(2, 5, 650, device=device, dtype=dtype), integers(72, device=device, dtype=dtype)
    want = exact(x, weight.T) + bias.cpu()
    packed, scale = ops.quantize_int4(weight)
    assert_equal(ops.int4_matmul(x, packed, scale, bias), want)
    generated = tilec.compile("from std.int4_matmul import int4_matmul", simulate=True).int4_matmul
    assert_equal(generated(x[0], packed, scale, bias=bias), want[0])


def test_gradients_pass_through_frozen_int4_weights(device):
    weight = integers(24, 650, device=device, dtype=torch.bfloat16)
    weight[:, ::128] = 7
    x, bias = (integers(*shape, device=device, dtype=torch.bfloat16) for shape in ((2, 3, 650), (24,)))
    packed, scale = ops.quantize_int4(weight)

    def layer(x, bias):
        return ops.int4_matmul(x, packed, scale, bias)

    want = with_gradients(lambda x, bias: F.linear(x, weight.double(), bias), x.double(), bias.double())
    for function in (layer, torch.compile(layer, fullgraph=True, backend="aot_eager")):
        for got, wanted in zip(with_gradients(function, x, bias), want, strict=True):
            assert_equal(got, wanted)
    with pytest.raises(RuntimeError, match="'int4_matmul' has no gradient for 'scale'"):
        ops.int4_matmul(x, packed, scale.requires_grad_()).sum().backward()


def test_of_a_scaled_product_only_the_bias_has_a_gradient():
    x, bias = integers(4, 16).requires_grad_(), integers(4).requires_grad_()
    q, scale = ops.quantize(x)
    fixed = q.detach(), q.detach().T, scale.detach(), scale.detach().T
    ops.scaled_matmul(*fixed, bias, torch.float32).sum().backward()
    assert bias.grad.tolist() == [4] * 4
    with pytest.raises(RuntimeError, match=r"'scaled_matmul' has no gradient for 'a'.*detach it"):
        ops.scaled_matmul(q, *fixed[1:]).sum().backward()
    with pytest.raises(RuntimeError, match="'quantize' has no gradient for 'x'"):
        scale.sum().backward()
    with pytest.raises(RuntimeError, match="'quantize_int4' has no gradient for 'weight'"):
        ops.quantize_int4(x.half())[1].sum().backward()


def test_operators_compile_whole(device):
    def layers(x, weight, bias):
        y = ops.matmul(x, weight, bias, "relu")[0]
        (q, q_scale), (w, w_scale) = ops.quantize(y), ops.quantize(weight[0])
        return ops.int4_matmul(ops.scaled_matmul(q, w.T, q_scale, w_scale.T), *ops.quantize_int4(weight[0]))

    inputs = [integers(*shape, device=device, dtype=torch.bfloat16) for shape in ((2, 5, 16), (2, 16, 16), (16,))]
    assert_equal(torch.compile(layers, fullgraph=True, backend="aot_eager")(*inputs), layers(*inputs))


@pytest.mark.parametrize("activation", ["relu", "leaky_relu", "silu", "gelu", "gelu_tanh", "softplus"])
def test_gradient_where_the_product_overflows(activation, device):
    a = torch.tensor([[-300.0], [300.0], [torch.nan]], device=device).half().requires_grad_()
    y = ops.matmul(a, torch.full((1, 1), 300.0, device=device).half(), activation=activation)
    (grad,) = torch.autograd.grad(y.sum(), a)
    assert grad[:2, 0].tolist() == [3 if activation == "leaky_relu" else 0, 300]
    assert grad[2].isnan() or "relu" in activation


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_int4_keeps_the_largest_weight_finite(dtype, device):
    w = torch.zeros(8, 128, dtype=dtype, device=device)
    w[:3, 0] = torch.tensor([torch.finfo(dtype).max, torch.finfo(dtype).min, torch.inf])
    y = ops.int4_matmul(torch.eye(1, 128, dtype=dtype, device=device), *ops.quantize_int4(w))[0]
    torch.testing.assert_close(y[:2], w[:2, 0], atol=0, rtol=torch.finfo(dtype).eps)
    assert not y[2].isfinite()
