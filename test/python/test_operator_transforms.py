"""The library's operators under torch.func, in forward mode, and differentiated twice, beside PyTorch's own."""

import pytest
import torch
import torch.nn.functional as F
from torch.func import grad, jvp, vmap

from tilec import ops

TARGET, ENDS = torch.tensor([3, 0, 11, -100, 5]), torch.tensor([2, 2, 5], dtype=torch.int32)


def attend(q, k, v):
    s = (q @ k.mT * q.shape[-1] ** -0.5).masked_fill(torch.ones(9, 9).triu(1).bool(), -torch.inf)
    return s.softmax(-1) @ v


# Ours, PyTorch's, and the shapes of the arguments.
CASES = {
    "softmax": (ops.softmax, lambda x: x.softmax(-1), [(5, 12)]),
    "layer_norm": (ops.layer_norm, lambda x, w, b: F.layer_norm(x, [12], w, b), [(5, 12), (12,), (12,)]),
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
    "attention": (
        lambda *x: ops.attention(*(each.half() for each in x), causal=True).float(),
        attend,
        [(1, 2, 9, 16)] * 3,
    ),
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
REFUSED = {
    "cross_entropy": {"create_graph", "grad of grad"},
    "conv2d": {"jvp", "dual", "create_graph", "grad of grad", "jvp of grad"},
    "grouped_matmul": {"create_graph"},
}


def differentiate(function):
    return lambda *x: grad(lambda *x: function(*x).cumsum(-1).sin().sum(), tuple(range(len(x))))(*x)


def twice_by_autograd(function, inputs):
    inputs = [each.clone().requires_grad_() for each in inputs]
    first = torch.autograd.grad(function(*inputs).sin().sum(), inputs, create_graph=True)
    return torch.autograd.grad(sum(each.square().sum() for each in first), inputs)


def by_dual_numbers(function, inputs):
    with torch.autograd.forward_ad.dual_level():
        duals = [torch.autograd.forward_ad.make_dual(each, each.cos()) for each in inputs]
        return torch.autograd.forward_ad.unpack_dual(function(*duals))[:]


FIRST = {
    "grad": lambda f, x: differentiate(f)(*x),
    "jvp": lambda f, x: jvp(f, x, tuple(each.cos() for each in x)),
    "dual": by_dual_numbers,
    "vmap of grad": lambda f, x: vmap(differentiate(f))(*(torch.stack([each, each.cos()]) for each in x)),
    "vmap of grad, with shared weights": lambda f, x: vmap(lambda one: differentiate(f)(one, *x[1:]))(
        torch.stack([x[0], x[0].cos()])
    ),
}
SECOND = {
    "create_graph": twice_by_autograd,
    "grad of grad": lambda f, x: differentiate(lambda *x: differentiate(f)(*x)[0])(*x),
    "jvp of grad": lambda f, x: jvp(differentiate(f), x, tuple(each.cos() for each in x))[1],
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("how", FIRST | SECOND)
def test_like_pytorch(name, how):
    ours, theirs, shapes = CASES[name]
    inputs, transform = tuple(torch.randn(shape) / 2 for shape in shapes), (FIRST | SECOND)[how]
    if how in REFUSED.get(name, ()):
        with pytest.raises(RuntimeError, match=r"has no (gradient|jvp)"):
            transform(ours, inputs)
        return
    for got, want in zip(transform(ours, inputs), transform(theirs, inputs), strict=True):
        assert (got - want).norm() <= (1e-2 if name == "attention" else 1e-4) * want.norm()
