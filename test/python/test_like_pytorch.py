"""The operators take what PyTorch's take, give their types, and keep no more than they do."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from kit import with_gradients
from torch.testing import assert_close

from tilec import ops

BF16 = torch.bfloat16


@pytest.fixture(autouse=True)
def on_device(device):
    with torch.device(device):
        yield


def int4(x):
    return ops.int4_matmul(x, *ops.quantize_int4(torch.ones(8, 16).to(BF16)))


def product(x):
    return x @ x.T


def heads(x):
    return [x[None, None]] * 3


def rows(x):
    return torch.arange(len(x))


# Each takes a matrix of 16 x 16. Beside it is a function of PyTorch's that gives the same type.
OPERATORS = {
    "add": (lambda x: ops.add(x, x.float()), lambda x: x + x.float()),
    "attention": (lambda x: ops.attention(*heads(x)), lambda x: F.scaled_dot_product_attention(*heads(x))),
    "based_attention": (lambda x: ops.based_attention(*heads(x)), product),
    "combine_tokens": (lambda x: ops.combine_tokens(x, rows(x).view(8, 2)), torch.clone),
    "conv2d": (lambda x: ops.conv2d(*heads(x)[:2]), lambda x: F.conv2d(*heads(x)[:2])),
    "cross_entropy": (lambda x: ops.cross_entropy(x, rows(x)), lambda x: F.cross_entropy(x, rows(x))),
    "dropout": (lambda x: ops.dropout(x, seed=0), F.dropout),
    "fp4_matmul": (lambda x: ops.fp4_matmul(x, *ops.quantize_fp4(torch.ones(8, 16), "nvfp4")), product),
    "gated_delta_rule": (
        lambda x: ops.gated_delta_rule(*heads(x / 4), -x[None, :1].abs(), x[None, :1].sigmoid()),
        product,
    ),
    "gather_tokens": (lambda x: ops.gather_tokens(x, rows(x)[:, None]), torch.clone),
    "grouped_matmul": (lambda x: ops.grouped_matmul(x, x[None], torch.tensor([16])), product),
    "hedgehog_attention": (lambda x: ops.hedgehog_attention(*heads(x), x[None], x[None]), product),
    "int4_matmul": (lambda x: int4(x[None]), product),
    "layer_norm": (ops.layer_norm, lambda x: F.layer_norm(x, (16,))),
    "linear_cross_entropy": (
        lambda x: ops.linear_cross_entropy(x, x, rows(x), reduction="mean"),
        lambda x: F.cross_entropy(x @ x.T, rows(x)),
    ),
    "mamba2": (lambda x: ops.mamba2(*heads(x), -x[None, :1].abs()), product),
    "matmul": (lambda x: ops.matmul(x[None], x), product),
    "rms_norm": (lambda x: ops.rms_norm(x, residual=x)[0], lambda x: F.rms_norm(x, (16,))),
    "rotary": (lambda x: ops.rotary(x[None, None], torch.ones(1, 8), torch.ones(1, 8)), torch.clone),
    "route": (lambda x: ops.route(x, 2).weights, lambda x: x.topk(2).values.softmax(1)),
    "softmax": (ops.softmax, lambda x: x.softmax(-1)),
    "swiglu": (lambda x: ops.swiglu(x, x), lambda x: F.silu(x) * x),
}
NEED_THEIR_RESULTS = {"attention", "hedgehog_attention", "route", "softmax"}


def test_every_operator_with_a_gradient_is_here():
    have_none = {"cross_entropy_with_gradient", "mla_decode", "quantize", "quantize_fp4", "quantize_int4"}
    assert set(ops.__all__) - OPERATORS.keys() == have_none | {"operator", "scaled_matmul"}


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("dtype", [torch.float32, BF16], ids=str)
def test_autocast_gives_pytorch_s_types(name, dtype, device):
    x, (ours, theirs) = torch.randn(16, 16, dtype=dtype, requires_grad=True), OPERATORS[name]
    with torch.autocast(device, BF16):
        y, want = ours(x), theirs(x)
    assert y.dtype == want.dtype
    assert torch.autograd.grad(y.sum(), x)[0].isfinite().all()


@pytest.mark.parametrize("name", sorted(OPERATORS.keys() - NEED_THEIR_RESULTS))
def test_results_may_be_changed_in_place(name):
    x, (ours, _) = torch.randn(16, 16, dtype=BF16, requires_grad=True), OPERATORS[name]
    assert torch.equal(*(torch.autograd.grad(y.sum(), x)[0] for y in (ours(x).mul_(2), ours(x) * 2)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: ops.matmul(x, w, x[0]),
        lambda x, w: ops.matmul(w[None], x[None]),
        lambda x, w: ops.conv2d(x[None, None], w[None, None]),
        lambda x, w: ops.grouped_matmul(x, w[None], torch.tensor([16])),
        lambda x, w: ops.gather_tokens(x, rows(x)[:, None], w[:, :1]),
        lambda x, w: ops.combine_tokens(x, rows(x)[:, None]),
        lambda x, w: ops.layer_norm(w, None, x[0]),
        lambda x, _: ops.route(x, 2).weights,
        lambda x, _: ops.softmax(x),
        lambda x, _: int4(x),
    ],
)
def test_an_argument_that_no_gradient_needs_is_not_kept(function):
    leaf, frozen = torch.randn(16, 16, dtype=BF16, requires_grad=True), torch.randn(16, 16, dtype=BF16)
    (want,) = torch.autograd.grad(function(leaf, frozen).square().sum(), leaf)
    x = leaf.clone()
    y = function(x, frozen)
    x.zero_()
    assert torch.equal(torch.autograd.grad(y.square().sum(), leaf)[0], want)


TARGET = [0, 3, -100, 7]
USUAL = [
    (lambda x: ops.rms_norm(x, None), lambda x: F.rms_norm(x, (8,), eps=1e-6)),
    (lambda x: ops.rms_norm(x / 1000, eps=None), lambda x: F.rms_norm(x / 1000, (8,))),
    (lambda x: ops.layer_norm(x, None, x[0]), lambda x: F.layer_norm(x, (8,), None, x[0])),
    (lambda x: ops.layer_norm(x, x[0].half(), x[1]), lambda x: F.layer_norm(x, (8,), x[0].half().float(), x[1])),
    (lambda x: ops.rms_norm(x.to(BF16), residual=x)[1], lambda x: x.to(BF16) + x),
    (lambda x: ops.rms_norm(x, residual=x.to(BF16))[0], lambda x: F.rms_norm(x + x.to(BF16), (8,), eps=1e-6)),
    (lambda x: ops.layer_norm(x, out_dtype=BF16), lambda x: F.layer_norm(x, (8,)).to(BF16)),
    (lambda x: ops.softmax(x.to(BF16), 0, torch.float32), lambda x: x.to(BF16).softmax(0, torch.float32)),
    (lambda x: ops.add(x.to(BF16), x[0, 0]), lambda x: x.to(BF16) + x[0, 0].to(BF16)),
    (lambda x: ops.swiglu(x, x.to(BF16)), lambda x: F.silu(x) * x.to(BF16)),
    *[
        (
            lambda x, options=options: ops.cross_entropy(x, torch.tensor(TARGET, dtype=torch.int32), **options),
            lambda x, options=options: F.cross_entropy(x, torch.tensor(TARGET), **options),
        )
        for options in ({"reduction": each, "label_smoothing": 0.1} for each in ("none", "sum", "mean"))
    ],
]


@pytest.mark.parametrize(("ours", "theirs"), USUAL)
def test_the_usual_arguments(ours, theirs):
    x = torch.randn(4, 8, requires_grad=True)
    got, want = ours(x), theirs(x)
    assert_close(got, want)
    grad = torch.randn_like(got)
    assert_close(torch.autograd.grad(got, x, grad), torch.autograd.grad(want, x, grad), atol=1e-2, rtol=1e-2)


@pytest.mark.parametrize("shape", [(3,), (1, 3), (2, 1), ()], ids=str)
def test_positions_broadcast(shape):
    x, angles, positions = torch.randn(2, 3, 1, 8), torch.randn(5, 4), torch.randint(5, shape)
    want = ops.rotary(x, angles.cos(), angles.sin(), positions.expand(2, 3).contiguous())
    assert torch.equal(ops.rotary(x, angles.cos(), angles.sin(), positions.int()), want)


@pytest.mark.parametrize("function", [ops.attention, lambda *x: ops.hedgehog_attention(*x, *[x[0][0, :, :64]] * 2)])
def test_deterministic_gradients_have_equal_bits(function, device):
    shape = (8, 8, 4096, 64) if device == "cuda" else (2, 1, 300, 64)
    q, k, v, grad = (torch.randn(shape, dtype=BF16, requires_grad=True) for _ in range(4))
    torch.use_deterministic_algorithms(True)
    try:
        first, *others = (torch.autograd.grad(function(q, k, v), (q, k, v), grad) for _ in range(5))
    finally:
        torch.use_deterministic_algorithms(False)
    assert_close(others, [first] * 4, atol=0, rtol=0)


@pytest.mark.parametrize(("level", "eps"), [(1e-3, 1e-5), (1e-30, 1e-50)])
@pytest.mark.parametrize("name", ["rms_norm", "layer_norm"])
def test_norms_in_f64_keep_all_of_eps(name, level, eps):
    x = torch.randn(2, 5, dtype=torch.float64) * level
    got = with_gradients(lambda x: getattr(ops, name)(x, eps=eps), x)
    want = with_gradients(lambda x: getattr(F, name)(x, (5,), eps=eps), x)
    assert all((ours - theirs).norm() < 1e-13 * theirs.norm() for ours, theirs in zip(got, want, strict=True))


# Each passes its options through `n`.
WITH_OPTIONS = {
    "attention": lambda x, n: ops.attention(*heads(x), n(True), window=n(3), scale=n(0.5), cap=n(2)),
    "conv2d": lambda x, n: ops.conv2d(x[None, None], x[None, None, :2, :2], None, n(2), (n(1), 0), n(2)),
    "cross_entropy": lambda x, n: ops.cross_entropy(x, rows(x), ignore_index=n(3), label_smoothing=n(0.25)),
    "dropout": lambda x, n: ops.dropout(x, n(0.25), seed=n(3)),
    "hedgehog_attention": lambda x, n: ops.hedgehog_attention(*heads(x), x[None], x[None], n(0.25)),
    "layer_norm": lambda x, n: ops.layer_norm(x, eps=n(0.25)),
    "rotary": lambda x, n: ops.rotary(x[None, None], x[:1, :8], x[1:2, :8], interleaved=n(True)),
    "route": lambda x, n: ops.route(x, n(2)).weights,
    "scaled_matmul": lambda x, n: ops.scaled_matmul(
        *[ops.quantize(x)[0]] * 2, *torch.ones(2, 1), fast_accumulate=n(True)
    ),
    "softmax": lambda x, n: ops.softmax(x, n(0)),
}


@pytest.mark.parametrize("name", WITH_OPTIONS)
def test_options_may_be_numpy_scalars(name):
    x, kinds = torch.randn(16, 16, dtype=BF16), {bool: np.bool_, int: np.int64, float: np.float32}
    assert torch.equal(WITH_OPTIONS[name](x, lambda n: kinds[type(n)](n)), WITH_OPTIONS[name](x, lambda n: n))


def test_softmax_of_integers():
    x = torch.tensor([[1, 2, 4]])
    assert_close(ops.softmax(x, dtype=torch.float32), x.softmax(-1, torch.float32))
    with pytest.raises(TypeError, match="give a float type as 'dtype'"):
        ops.softmax(x)


@pytest.mark.parametrize("name", OPERATORS)
def test_batched_gradients_are_right_or_refused(name):
    x = torch.randn(16, 16, dtype=BF16, requires_grad=True)
    y = OPERATORS[name][0](x)

    def batched():
        return torch.autograd.grad(y, x, y.new_ones(2, *y.shape), is_grads_batched=True)[0]

    if name == "add":  # Its gradient needs no kernel.
        assert (batched() == torch.autograd.grad(OPERATORS[name][0](x).sum(), x)[0]).all()
    else:
        with pytest.raises(NotImplementedError, match="cannot be batched"):
            batched()
