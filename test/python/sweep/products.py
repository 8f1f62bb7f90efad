"""Products. One operand is near an end of its type, and the other is small enough for the sums to fit."""

import torch
import torch.nn.functional as F
from torch import nan

from sweep.harness import BF16, F16, F32, FLOATS, FP8, HALVES, Call, case, ints
from tilec import ops
from tilec.ops._adapter import adapted_linear
from tilec.ops._gated_mlp import gated, gated_mlp
from tilec.ops._plain_mlp import activated_linear
from tilec.ops._projections import project_rows

SMALL = 1 / 64
ACTIVATIONS = {
    "relu": F.relu,
    "leaky_relu": F.leaky_relu,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "softplus": F.softplus,
}


@case(FLOATS, batch=[(), (2,)])
def matmul(draw, batch):
    inputs = draw.ends(*batch, 37, 24), draw.usual(*batch, 24, 40, times=SMALL), draw.ends(40, room=2)
    return Call(ops.matmul, lambda a, b, bias: a @ b + bias, inputs, seed_size=SMALL)


@case([F16, F32], name=ACTIVATIONS)
def activation(draw, name):
    """The product is exact, so that both sides put it on the same side of a kink."""
    inputs = draw.ends(37, 24) * (4 if draw.level == "usual" else 1), torch.eye(24, dtype=draw.dtype)
    return Call(lambda a, b: ops.matmul(a, b, None, name), lambda a, b: ACTIVATIONS[name](a @ b), inputs, None, SMALL)


@case(HALVES)
def mlp(draw):
    def reference(x, w_gate, w_up, w_down):
        return (F.silu(x @ w_gate.T) * (x @ w_up.T)) @ w_down.T

    inputs = draw.usual(37, 24), *draw.usual(2, 40, 24, times=1 / 4), draw.ends(24, 40, room=256)
    return Call(gated_mlp, reference, inputs, seed_size=1 / 4, slack=2)


@case(HALVES)
def three_projections(draw):
    def reference(x, *weights):
        return tuple(x @ each.T for each in weights)

    inputs = draw.usual(37, 24), draw.usual(40, 24, times=1 / 4), *draw.usual(2, 16, 24, times=1 / 4)
    return Call(lambda *given: project_rows(*given, None, None, None), reference, inputs, seed_size=1 / 4, slack=2)


@case(HALVES, name=["gelu", "gelu_tanh"])
def gelu_gate(draw, name):
    inputs = draw.usual(37, 24), draw.ends(37, 24, room=16)
    return Call(
        lambda gate, up: gated(gate, up, name), lambda gate, up: ACTIVATIONS[name](gate) * up, inputs, None, SMALL
    )


@case(HALVES)
def plain_mlp(draw):
    inputs = draw.usual(37, 24), draw.usual(40, 24, times=1 / 4), draw.ends(40, room=2)
    return Call(lambda *x: activated_linear(*x, "gelu"), lambda *x: F.gelu(F.linear(*x)), inputs, None, SMALL, slack=2)


@case(HALVES, drops=[False, True])
def adapter(draw, drops):
    def ours(x, dropped, *weights):
        return adapted_linear(x, dropped if drops else x, *weights)

    def reference(x, dropped, weight, bias, down, up):
        return F.linear(x, weight, bias) + (dropped if drops else x) @ down.T @ up.T

    factors = draw.usual(8, 24, times=1 / 4), draw.usual(40, 8, times=1 / 4)
    inputs = *draw.usual(2, 37, 24), draw.usual(40, 24, times=1 / 4), draw.ends(40, room=2), *factors
    return Call(ours, reference, inputs, None if drops else (0, 2, 3, 4, 5), SMALL, slack=2)


@case([BF16, F16, F32], stride=[1, 2])
def conv2d(draw, stride):
    inputs = draw.ends(2, 5, 7, 9), draw.usual(6, 5, 3, 1 + stride, times=SMALL), draw.ends(6, room=2)
    return Call(lambda *x: ops.conv2d(*x, stride, 1), lambda *x: F.conv2d(*x, stride, 1), inputs, seed_size=SMALL / 2)


@case([BF16, F16, F32])
def grouped_matmul(draw):
    a, b, ends = draw.ends(90, 24), draw.usual(3, 24, 40, times=SMALL), ints(9, 9, 80)
    a[80:] = b[1] = nan

    def reference(a, b, _):
        return torch.cat([a[:9] @ b[0], a[9:80] @ b[2], a.new_zeros(10, 40)])

    return Call(ops.grouped_matmul, reference, (a, b, ends), seed_size=SMALL)


def spread_scales(scale, rows, columns):
    """One for each element of a matrix."""
    for dim, count in enumerate((rows, columns)):
        step = 1 if scale.shape[dim] == count else count if scale.shape[dim] == 1 else 128
        scale = scale.repeat_interleave(step, dim).narrow(dim, 0, count)
    return scale


@case([BF16, F16, F32], block=["row", "1x128", "128x128"])
def quantize(draw, block):
    def ours(x):
        q, scale = ops.quantize(x, torch.int8, block)
        return q.double() * spread_scales(scale.double(), *x.shape)

    return Call(ours, lambda x: x, (draw.ends(130, 140),), (), slack={BF16: 1, F16: 4, F32: 160}[draw.dtype])


@case(HALVES, blocks=[False, True])
def scaled_matmul(draw, blocks):
    a, b = (torch.randn(shape).mul(200).clamp(-448, 448).to(FP8) for shape in ((37, 144), (144, 40)))
    a_scale = draw.ends(37, 1 + blocks, room=4).float().abs()
    b_scale = torch.rand((2, 1) if blocks else (1, 40)) / 2**20 + 2**-21

    def reference(a, b, a_scale, b_scale, bias):
        return (a * spread_scales(a_scale, *a.shape)) @ (b * spread_scales(b_scale, *b.shape)) + bias

    inputs = a, b, a_scale, b_scale, draw.ends(40, room=4)
    return Call(lambda *x: ops.scaled_matmul(*x, out_dtype=draw.dtype), reference, inputs, (4,))


@case(HALVES, extreme=["x", "weight"])
def int4_matmul(draw, extreme):
    """The weights need no rounding."""
    levels = torch.randint(-7, 8, (40, 200))
    levels[:, ::128] = 7
    step = 2.0 ** (int(torch.tensor(draw.size, dtype=torch.float64).log2()) - 3) if extreme == "weight" else 2**-9
    x = draw.ends(2, 5, 200) if extreme == "x" else draw.usual(2, 5, 200, times=SMALL / 2)
    return Call(
        lambda x, weight: ops.int4_matmul(x, *ops.quantize_int4(weight)),
        lambda x, weight: x @ weight.T,
        (x, (levels.double() * step).to(draw.dtype)),
        (0,),
        seed_size=SMALL,
    )


@case(HALVES, format=["mxfp4", "nvfp4"], extreme=["x", "weight"])
def fp4_matmul(draw, format, extreme):
    """The weights need no rounding. NVFP4's largest has the scale 448."""
    codes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])[torch.randint(8, (40, 160))] * (
        torch.randint(2, (40, 160)) * 2 - 1
    )
    codes[:, ::16] = 6
    steps = 2.0 ** -torch.randint(3, (40, 5)).repeat_interleave(32, 1)
    size = 2.0 ** (int(torch.tensor(draw.size, dtype=torch.float64).log2()) - 3) if extreme == "weight" else 2**-9
    x = draw.ends(2, 5, 160) if extreme == "x" else draw.usual(2, 5, 160, times=SMALL / 2)
    return Call(
        lambda x, weight, bias: ops.fp4_matmul(x, *ops.quantize_fp4(weight, format), bias),
        lambda x, weight, bias: x @ weight.T + bias,
        (x, (codes.double() * steps * size).to(draw.dtype), draw.usual(40, times=min(draw.size, 1) * SMALL)),
        (0, 2),
        seed_size=SMALL,
    )


def call_head(draw, rows, classes, recompute, **options):
    target = torch.randint(classes, (rows,))
    target[3] = -100
    return Call(
        lambda *x: ops.linear_cross_entropy(*x, label_smoothing=0.1, recompute=recompute, **options),
        lambda x, weight, target: F.cross_entropy(x @ weight.T, target, label_smoothing=0.1, **options),
        (draw.usual(rows, 24), draw.usual(classes, 24, times=1 / 4), target),
    )


@case(FLOATS, ["usual"], reduction=["none", "mean"], rows=[37, 600])
def linear_cross_entropy(draw, reduction, rows):
    return call_head(draw, rows, 45, True, reduction=reduction)


@case(FLOATS, ["usual"], rows=[37, 2100])
def linear_cross_entropy_at_once(draw, rows):
    return call_head(draw, rows, 45, False, reduction="mean")


@case(FLOATS, ["usual"])
def linear_cross_entropy_of_many_classes(draw):
    return call_head(draw, 5, 17000, True, reduction="sum")
