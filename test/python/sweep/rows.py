"""The operators that memory bounds, and the routing of tokens."""

import torch
import torch.nn.functional as F
from torch import inf, nan

from sweep.harness import BF16, F32, FLOATS, HALVES, LEVELS, Call, case, ints, standard
from tilec import ops
from tilec.ops._rotate_half import rotate_half

LONG = 2**18 + 3  # Such a row is read twice.


def at_level(draw, *shape):
    """Rows whose values are close together: near zero, then ever farther up or down, to the end of the type."""
    limit, rows = torch.finfo(draw.dtype).max, shape[0]
    levels = torch.logspace(0, 1, rows, base=limit, dtype=torch.float64).clamp(max=limit)
    levels[-1] = limit
    sign = {"usual": 0, "high": 1, "low": -1}[draw.level]
    return (draw.usual(*shape).double() + sign * levels[:, None]).clamp(-limit, limit).to(draw.dtype)


def softmax_of(x):
    return (x - x.amax(-1, keepdim=True).detach()).softmax(-1)


@case(FLOATS)
def add(draw):
    return Call(ops.add, torch.add, (draw.ends(5, 33, room=2), draw.ends(33, room=2)))


@case(FLOATS)
def swiglu(draw):
    inputs = draw.ends(5, 33), draw.usual(5, 33, times=0.2)
    return Call(ops.swiglu, lambda gate, up: F.silu(gate) * up, inputs, seed_size=0.2)


@case(FLOATS)
def dropout(draw):
    kept = ops.dropout(torch.ones(5, 33), 0.25, seed=1) != 0
    return Call(lambda x: ops.dropout(x, 0.25, seed=1), lambda x: x * kept / 0.75, (draw.ends(5, 33, room=2),))


@case(FLOATS)
def softmax(draw):
    return Call(ops.softmax, softmax_of, (torch.cat([at_level(draw, 20, 33), draw.ends(2, 33)]),))


@case([F32], ["low"])
def softmax_of_long_rows(draw):
    return Call(ops.softmax, softmax_of, (at_level(draw, 2, LONG),))


@case([BF16])
def softmax_kernels(draw):
    def ours(x, dy):
        y = standard("softmax", "softmax")(x)
        return y, standard("softmax", "softmax_backward")(dy, y)

    def reference(x, dy):
        y, pull_back = torch.func.vjp(softmax_of, x)
        return y, *pull_back(dy)

    return Call(ours, reference, (at_level(draw, 20, 33), draw.usual(20, 33)), wanted=())


@case(FLOATS, smoothing=[0, 0.1])
def cross_entropy(draw, smoothing):
    logits, target = at_level(draw, 40, 33), torch.randint(33, (40,))
    logits[3], target[3] = nan, -100

    def reference(logits, target):
        logits = logits.nan_to_num()
        gaps = logits - logits.amax(-1, keepdim=True).detach()
        return F.cross_entropy(gaps, target, reduction="none", label_smoothing=smoothing)

    return Call(lambda *x: ops.cross_entropy(*x, label_smoothing=smoothing), reference, (logits, target))


@case(FLOATS, smoothing=[0, 0.1])
def cross_entropy_with_gradient(draw, smoothing, rows=40, classes=33):
    logits, target = at_level(draw, rows, classes), torch.randint(classes, (rows,))
    logits[1], target[1] = nan, -100

    def reference(logits, target):
        gaps = (logits - logits.amax(-1, keepdim=True)).nan_to_num(0, inf, -inf).requires_grad_()
        losses = F.cross_entropy(gaps, target, reduction="none", label_smoothing=smoothing)
        return losses, *torch.autograd.grad(losses.sum(), gaps)

    return Call(
        lambda *x: ops.cross_entropy_with_gradient(*x, label_smoothing=smoothing), reference, (logits, target), ()
    )


@case([F32], ["low"])
def cross_entropy_with_gradient_of_long_rows(draw):
    return cross_entropy_with_gradient(draw, 0.1, 2, LONG)


def normalize(x, weight=1, bias=0, *, centre, eps):
    """Even in f64, the squares may be out of range."""
    size = x.abs().amax(-1, keepdim=True).detach()
    x = x / size
    x = x - x.mean(-1, keepdim=True) if centre else x
    return x * (x.square().mean(-1, keepdim=True) + (eps**0.5 / size) ** 2).rsqrt() * weight + bias


def choose_eps(draw):
    return 0 if draw.level == "low" else 2**-10


@case(FLOATS, weighted=[True, False])
def rms_norm(draw, weighted):
    eps, inputs = choose_eps(draw), (draw.ends(21, 33), draw.usual(33))[: 1 + weighted]
    return Call(lambda *x: ops.rms_norm(*x, eps=eps), lambda *x: normalize(*x, centre=False, eps=eps), inputs)


@case(FLOATS)
def layer_norm(draw, columns=33):
    eps, inputs = choose_eps(draw), (draw.ends(21 if columns < LONG else 2, columns), *draw.usual(2, columns))
    return Call(lambda *x: ops.layer_norm(*x, eps=eps), lambda *x: normalize(*x, centre=True, eps=eps), inputs)


@case([F32], LEVELS[1:])
def layer_norm_of_long_rows(draw):
    return layer_norm(draw, LONG)


@case([BF16, F32], LEVELS[1:])
def layer_norm_of_equal_values(draw):
    x = at_level(draw, 20, 1).expand(20, 781)
    return Call(ops.layer_norm, lambda x: F.layer_norm(x - x.detach(), (781,)), (x,))


@case(HALVES)
def norm_with_wider_residual(draw):
    eps, inputs = choose_eps(draw), (draw.ends(21, 33, room=2), draw.ends(21, 33, room=2).float(), draw.usual(33))
    return Call(
        lambda x, residual, weight: ops.rms_norm(x, weight, residual=residual, eps=eps),
        lambda x, residual, weight: (normalize(x + residual, weight, centre=False, eps=eps), x + residual),
        inputs,
    )


@case([BF16])
def norm_kernels(draw):
    eps = choose_eps(draw)

    def ours(x, weight, dy):
        gradients = standard("norms", "norm_backward")(dy, x, weight, eps=eps)
        return standard("norms", "norm")(x, weight, eps=eps), *gradients

    def reference(x, weight, dy):
        y, pull_back = torch.func.vjp(lambda *x: normalize(*x, centre=True, eps=eps), x, weight)
        return y, *pull_back(dy)

    return Call(ours, reference, (draw.ends(21, 33), draw.usual(33), draw.usual(21, 33)), wanted=())


# The levels of `x`, of its gradient and of the weight, and `eps`.
UNEQUAL = {
    "overflowing": (1e10, 1e28, 1, 1e-5),
    "all_high": (5e37, 1e30, 1e5, 1e-5),
    "underflowing": (1e-15, 1e-30, 1, 0),
    "all_low": (1e-20, 1e-25, 1e-25, 0),
    "tiny_eps": (1e-30, 1, 1, 1e-50),
    "huge_eps": (1e20, 1, 1, 1e42),
}


@case([F32], ["usual"], levels_of=UNEQUAL, columns=[33, LONG // 4 + 5])
def norm_at_unequal_levels(draw, levels_of, columns):
    level, seed_size, weight_level, eps = UNEQUAL[levels_of]
    inputs = draw.usual(3, columns, times=level), draw.usual(columns, times=weight_level)
    return Call(
        lambda *x: ops.layer_norm(*x, eps=eps),
        lambda *x: normalize(*x, centre=True, eps=eps),
        inputs,
        seed_size=seed_size,
    )


def turn(x, cos, sin):
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat([-high, low], -1) * sin


@case(FLOATS)
def rotary(draw):
    angles, positions = draw.usual(9, 8, dtype=F32), ints(7, 0, 2, 2, 5)
    angles[[1, 3, 4, 6, 8]] = nan

    def reference(x, cos, sin, positions):
        return turn(x, *(table[positions, None].repeat(1, 1, 2) for table in (cos, sin)))

    return Call(ops.rotary, reference, (draw.ends(2, 5, 3, 16, room=2), angles.cos(), angles.sin(), positions), (0,))


@case([BF16, F32])
def rotary_of_transformers(draw):
    angles = draw.usual(2, 5, 16)
    return Call(
        lambda *x: rotate_half(*x, False),
        lambda q, k, cos, sin: [turn(x, cos[:, None], sin[:, None]) for x in (q, k)],
        (draw.ends(2, 3, 5, 16, room=2), draw.ends(2, 1, 5, 16, room=2), angles.cos(), angles.sin()),
        (0, 1),
    )


@case(FLOATS)
def route(draw):
    def reference(logits):
        best, experts = (each[:, :3] for each in logits.sort(descending=True, stable=True))
        rows = experts.flatten().argsort(stable=True).argsort().view(-1, 3)
        return softmax_of(best), experts, rows, experts.flatten().bincount(minlength=7).cumsum(0)

    return Call(lambda logits: ops.route(logits, 3), reference, (at_level(draw, 70, 7),))


@case(FLOATS)
def gather_tokens(draw):
    def reference(x, rows, weights):
        return (x[:, None] * weights[..., None]).flatten(0, 1)[rows.flatten().argsort()]

    inputs = draw.ends(9, 33), torch.randperm(18).view(9, 2), draw.usual(9, 2, times=0.2)
    return Call(ops.gather_tokens, reference, inputs, seed_size=1 / 32)


@case(FLOATS)
def combine_tokens(draw):
    inputs = draw.ends(18, 33), torch.randperm(18).view(9, 2), draw.usual(9, 2, times=0.1)
    return Call(ops.combine_tokens, lambda y, rows, w: (y[rows] * w[..., None]).sum(1), inputs, seed_size=1 / 32)
