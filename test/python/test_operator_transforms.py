"""The library's operators under torch.func, in forward mode, and differentiated twice, beside PyTorch's own."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from derivatives import as_tuple
from torch.func import grad, jvp, vjp, vmap

from tilec import ops
from tilec.ops._plain_mlp import activated_linear

TARGET, ENDS = torch.tensor([3, 0, 11, -100, 5]), torch.tensor([2, 2, 5], dtype=torch.int32)


def attend(q, k, v):
    s = (q @ k.mT * q.shape[-1] ** -0.5).masked_fill(torch.ones(9, 9).triu(1).bool(), -torch.inf)
    return s.softmax(-1) @ v


def normalize(x, w, b):
    """PyTorch's own is wrong under `grad` of `jvp`."""
    return (x - x.mean(-1, keepdim=True)) * (x.var(-1, correction=0, keepdim=True) + 1e-5).rsqrt() * w + b


def in_half(function, gain=1):
    return lambda *x: function(*(each.half() for each in x)).float() * gain


def based(q, k, v):
    s = q @ k.mT / 4
    return (1 + s + s * s / 2).tril() @ v


def hedgehog(q, k, v, q_map, k_map):
    q, k = (torch.cat([x.softmax(-1), (-x).softmax(-1)], -1) for x in (q @ q_map, k @ k_map))
    weights = (q @ k.mT).tril()
    return weights @ v / (weights.sum(-1, keepdim=True) + 1e-6)


def recur(q, k, v, log_decay, beta=None):
    state, rows = 0 * k.mT @ v, []
    for t in range(q.shape[2]):
        key, value, state = k[:, :, t : t + 1], v[:, :, t : t + 1], state * log_decay[:, :, t, None, None].exp()
        state = state + key.mT @ (value if beta is None else beta[:, :, t, None, None] * (value - key @ state))
        rows.append(q[:, :, t : t + 1] @ state)
    return torch.cat(rows, 2)


def with_gates(function, dtype):
    return lambda q, k, v, *gates: (
        function(
            q.to(dtype), (k / 2).to(dtype), v.to(dtype), -gates[0].square(), *(each.sigmoid() for each in gates[1:])
        )
        .float()
        .div(16)
    )


def through_experts(x, logits, w):
    routing = ops.route(logits, 2)
    rows = ops.grouped_matmul(ops.gather_tokens(x, routing.rows), w, routing.ends)
    return ops.combine_tokens(rows, routing.rows, routing.weights)


def through_all_experts(x, logits, w):
    shares = logits.masked_fill(logits < logits.topk(2).values[:, 1:], -torch.inf).softmax(-1)
    return torch.einsum("se,sk,ekn->sn", shares, x, w)


def with_quantised(quantize, multiply):
    weight = quantize(torch.linspace(-1, 1, 8 * 128).cos().view(8, 128).half() / 256)
    dense = multiply(torch.eye(128).half(), *weight).float()
    ours = in_half(lambda x, bias: multiply(x, *weight, bias=bias))
    return ours, lambda x, bias: x @ dense + bias, [(5, 128), (8,)]


def with_head(**options):
    return (
        lambda x, w: ops.linear_cross_entropy(x, w, TARGET, label_smoothing=0.1, reduction="mean", **options)[None],
        lambda x, w: F.cross_entropy(x @ w.T, TARGET, label_smoothing=0.1)[None],
        [(5, 8), (12, 8)],
    )


HEADS, GATES = [(1, 1, 9, 16)] * 3, [(1, 1, 9)]
IN_16_BITS = {
    "attention": (in_half(partial(ops.attention, causal=True)), attend, [(1, 2, 9, 16)] * 3),
    "based": (in_half(ops.based_attention, 1 / 16), lambda *x: based(*x) / 16, HEADS),
    "hedgehog": (in_half(ops.hedgehog_attention), hedgehog, HEADS + [(1, 16, 16)] * 2),
    "mamba2": (with_gates(ops.mamba2, torch.half), with_gates(recur, torch.float), HEADS + GATES),
    "delta": (with_gates(ops.gated_delta_rule, torch.half), with_gates(recur, torch.float), HEADS + GATES * 2),
    "int4": with_quantised(ops.quantize_int4, ops.int4_matmul),
    "fp4": with_quantised(ops.quantize_fp4, ops.fp4_matmul),
}
# Ours, PyTorch's, and the shapes of the arguments.
CASES = IN_16_BITS | {
    "softmax": (ops.softmax, lambda x: x.softmax(-1), [(5, 12)]),
    "layer_norm": (ops.layer_norm, normalize, [(5, 12), (12,), (12,)]),
    "rms_norm": (
        lambda x, w, r: torch.mul(*ops.rms_norm(x, w, residual=r)),
        lambda x, w, r: F.rms_norm(x + r, [12], w, 1e-6) * (x + r),
        [(5, 12), (12,), (5, 12)],
    ),
    "swiglu": (ops.swiglu, lambda gate, up: F.silu(gate) * up, [(5, 12), (5, 12)]),
    "matmul": (
        lambda a, b, bias: ops.matmul(a, b, bias=bias, activation="gelu"),
        lambda a, b, bias: F.gelu(a @ b + bias),
        [(5, 12), (12, 7), (7,)],
    ),
    "head": with_head(),
    "head, in one pass": with_head(recompute=False),
    "experts": (through_experts, through_all_experts, [(5, 8), (5, 4), (4, 8, 8)]),
    "cross_entropy": (
        lambda x: ops.cross_entropy(x, TARGET),
        lambda x: F.cross_entropy(x, TARGET, reduction="none"),
        [(5, 12)],
    ),
    "conv2d": (
        lambda x, w: ops.conv2d(x, w, padding=1),
        lambda x, w: F.conv2d(x, w, padding=1),
        [(1, 8, 5, 5), (8, 8, 3, 3)],
    ),
    "grouped_matmul": (
        lambda a, b: ops.grouped_matmul(a, b, ENDS),
        lambda a, b: torch.cat([a[:2] @ b[0], a[2:] @ b[2]]),
        [(5, 8), (3, 8, 8)],
    ),
}


def differentiate(function):
    return lambda *x: grad(lambda *x: function(*x).cumsum(-1).sin().sum(), tuple(range(len(x))))(*x)


def twice_by_autograd(function, inputs):
    inputs = [each.clone().requires_grad_() for each in inputs]
    first = torch.autograd.grad(function(*inputs).sin().sum(), inputs, create_graph=True)
    return torch.autograd.grad(sum(each.square().sum() for each in first), inputs)


def pull_back_twice(function, inputs):
    """The second pull-back runs when both transforms have ended."""
    first, pull_back = vjp(lambda *x: vjp(lambda *x: function(*x).sin().sum(), *x)[1](torch.ones(())), *inputs)
    return pull_back(first)


def by_dual_numbers(function, inputs):
    with torch.autograd.forward_ad.dual_level():
        duals = [torch.autograd.forward_ad.make_dual(each, each.cos()) for each in inputs]
        return torch.autograd.forward_ad.unpack_dual(function(*duals))[:]


FIRST = {
    "grad": lambda f, x: differentiate(f)(*x),
    "jvp": lambda f, x: jvp(f, x, tuple(each.cos() for each in x)),
    "vmap": lambda f, x: [vmap(f)(*(torch.stack([each, each.cos()]) for each in x))],
    "dual": by_dual_numbers,
    "vmap of grad": lambda f, x: vmap(differentiate(f))(*(torch.stack([each, each.cos()]) for each in x)),
    "vmap of grad, with shared weights": lambda f, x: vmap(lambda one: differentiate(f)(one, *x[1:]))(
        torch.stack([x[0], x[0].cos()])
    ),
}
SECOND = {
    "create_graph": twice_by_autograd,
    "grad of grad": lambda f, x: differentiate(lambda *x: differentiate(f)(*x)[0])(*x),
    "grad of jvp": lambda f, x: differentiate(lambda *y: jvp(f, y, tuple(each.cos() for each in x))[1] / 4)(*x),
    "vjp of vjp": pull_back_twice,
    "jvp of grad": lambda f, x: jvp(differentiate(f), x, tuple(each.cos() for each in x))[1],
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("how", FIRST | SECOND)
def test_like_pytorch(name, how):
    ours, theirs, shapes = CASES[name]
    inputs, transform = tuple(torch.randn(shape) / 2 for shape in shapes), (FIRST | SECOND)[how]
    for got, want in zip(transform(ours, inputs), transform(theirs, inputs), strict=True):
        assert (got - want).norm() <= (2e-2 if name in IN_16_BITS else 1e-4) * want.norm()


def test_a_patched_part_passes_on_derivatives_by_what_it_keeps():
    inputs = [torch.randn(shape) / 2 for shape in ((5, 16), (8, 16), (8,))]
    ours = twice_by_autograd(in_half(lambda *x: activated_linear(*x, "gelu")), inputs)
    for got, want in zip(ours, twice_by_autograd(lambda *x: F.gelu(F.linear(*x)), inputs), strict=True):
        assert (got - want).norm() <= 2e-2 * want.norm()


def halves(*shapes):
    return [torch.randn(shape).half() for shape in shapes]


def int32(*values):
    return torch.tensor(values, dtype=torch.int32)


BATCHED = {
    "attention": lambda: (
        lambda q, k, v, bias: ops.attention(q, k, v, window=5, bias=bias, return_lse=True),
        halves((1, 2, 40, 16), (1, 1, 40, 16), (1, 1, 40, 16), (40, 40)),
    ),
    "packed": lambda: (
        lambda q, starts: ops.attention(q, q, q, True, q_starts=starts, k_starts=starts, dropout=0.5, seed=3),
        [*halves((40, 1, 16)), int32(0, 7, 40)],
    ),
    "paged": lambda: (
        lambda q, k, pages, lengths: ops.attention(q, k, k, pages=pages, k_lengths=lengths, score="s * 2"),
        [*halves((1, 2, 1, 16), (3, 1, 16, 16)), int32(2, 0)[None], int32(20)],
    ),
    "add": lambda: (ops.add, halves((3, 4), (4,))),
    "dropout": lambda: (lambda x, seed: ops.dropout(x, seed=seed), [*halves((3, 4)), torch.tensor(5)]),
    "rotary": lambda: (ops.rotary, [*halves((1, 3, 2, 8), (5, 4), (5, 4)), int32(4, 0, 2)[None]]),
    "integers": lambda: (ops.matmul, [torch.randint(9, shape, dtype=torch.int8) for shape in ((2, 3, 4), (4, 5))]),
    "conv2d": lambda: (partial(ops.conv2d, stride=2), halves((1, 3, 5, 5), (4, 3, 2, 2), (4,))),
    "norm": lambda: (lambda x, w, r: ops.rms_norm(x, w, residual=r), halves((3, 8), (8,), (3, 8))),
    "loss": lambda: (ops.cross_entropy, [*halves((5, 12)), TARGET]),
    "head": lambda: (ops.linear_cross_entropy, [*halves((5, 8), (12, 8)), TARGET]),
    "route": lambda: (lambda logits: tuple(ops.route(logits, 2)), halves((5, 4))),
    "grouped": lambda: (ops.grouped_matmul, [*halves((5, 8), (3, 8, 8)), ENDS]),
    "scaled": lambda: (
        ops.scaled_matmul,
        [*(x.to(torch.float8_e4m3fn) for x in halves((3, 16), (16, 4))), *torch.rand(2)],
    ),
    "int4": lambda: (ops.int4_matmul, [*halves((3, 128)), *ops.quantize_int4(*halves((8, 128)))]),
    "fp4": lambda: (ops.fp4_matmul, [*halves((3, 32)), *ops.quantize_fp4(*halves((8, 32)), "nvfp4")]),
}


@pytest.mark.parametrize("name", BATCHED)
def test_a_batch_of_any_one_argument(name):
    (function, given), (_, others) = BATCHED[name](), BATCHED[name]()
    for index, pair in enumerate(zip(given, others, strict=True)):

        def call(x, index=index):
            return as_tuple(function(*given[:index], x, *given[index + 1 :]))

        wanted = [torch.stack(each) for each in zip(*map(call, pair), strict=True)]
        torch.testing.assert_close(list(vmap(call, -1)(torch.stack(pair, -1))), wanted)
