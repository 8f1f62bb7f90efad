"""The derived gradients of the tutorials and of the production kernels, against PyTorch's of their definitions."""

import os
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from derivatives import as_tuple

import tilec

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "bench/production"))
race = pytest.importorskip("race")

ENDS = torch.tensor([7, 7, 130, 150], dtype=torch.int32)
each_machine = pytest.mark.parametrize("simulate", [False, True], ids=["interpreter", "simulator"])
# To compile the others' gradients takes ten minutes, so only `make test-gradients` does.
QUICK = {"softmax", "layer_norm", "matmul_bias_relu", "conv2d", "linear_attention", "selective_scan", "group_norm_silu"}
INTEGER_RESULTS = {"sample_top_k", "row_argmax", "count_values"}


def load_or_skip(name, simulate, load):
    if simulate and name not in QUICK and "GRADIENT_SEEDS" not in os.environ:
        pytest.skip("slow")
    return load(simulate=simulate)


def half(*shapes, dtype=torch.float16):
    return [torch.randn(shape).to(dtype) for shape in shapes]


def attend(s, v):
    return s.masked_fill(torch.ones(s.shape[-2:]).triu(1).bool(), -torch.inf).softmax(-1) @ v


def fade(q, k, v, decay):
    distance = torch.arange(q.shape[2])[:, None] - torch.arange(q.shape[2])
    scores = 20 * torch.tanh(q @ k.mT / 160) - decay[:, None, None] * distance
    return attend(scores, v), scores.masked_fill(distance < 0, -torch.inf).logsumexp(-1)


def convolve_around(x, filters):
    return torch.fft.irfft(torch.fft.rfft(x.flatten(-2)) * torch.fft.rfft(filters.flatten(-2))).view(x.shape)


def excess(mean, log_variance):
    deviation = (log_variance / 2).exp()
    z = (mean - 0.5) / deviation
    return deviation * (z * torch.special.ndtr(z) + (-z * z / 2).exp() / (2 * torch.pi) ** 0.5)


def scale_blocks(a, a_scale, w, w_scale):
    return (a * a_scale.repeat_interleave(128, 1)) @ (w * torch.kron(w_scale, torch.ones(128, 128))[:136]).T


def drop(x):
    return x * tilec.load(ROOT / "examples/dropout.tile")(torch.ones(x.shape), seed=7)


# The inputs, the definition, and the kernel's other arguments.
TUTORIALS = {
    "add": (lambda: half([1500], [1500]), torch.add, {}),
    "softmax": (lambda: half([5, 781]), lambda x: x.softmax(-1), {}),
    "maths": (lambda: list(torch.randn(2, 1100)), excess, {"limit": 0.5}),
    "dropout": (lambda: half([5001]), drop, {"seed": 7}),
    "layer_norm": (lambda: half([301, 40], [40], [40]), lambda x, w, b: F.layer_norm(x, [40], w, b), {}),
    "matmul": (lambda: half([150, 200], [200, 264]), torch.matmul, {}),
    "matmul_bias_relu": (lambda: half([150, 200], [200, 264], [264]), lambda a, b, bias: (a @ b + bias).relu(), {}),
    "grouped_matmul": (
        lambda: [*half([150, 72], [4, 72, 136]), ENDS],
        lambda a, b, _: torch.cat([a[:7] @ b[0], a[7:130] @ b[2], a[130:] @ b[3]]),
        {},
    ),
    "block_scaled_matmul": (
        lambda: [
            each
            for rows, groups in ((100, 100), (136, 2))
            for each in (*half([rows, 256], dtype=torch.float8_e4m3fn), torch.randn(groups, 2))
        ],
        scale_blocks,
        {},
    ),
    "conv2d": (
        lambda: half([1, 17, 9, 72], [40, 3, 3, 72]),
        lambda x, w: F.conv2d(x.movedim(3, 1), w.movedim(3, 1), padding=1).movedim(1, 3),
        {},
    ),
    "attention": (
        lambda: half([1, 2, 200, 64], [1, 1, 200, 64], [1, 1, 200, 64]),
        lambda q, k, v: attend(q @ k.mT / 8, v),
        {"causal": True},
    ),
    "learned_attention": (lambda: [*half(*[[1, 2, 200, 64]] * 3), torch.rand(2) / 8], fade, {}),
    "linear_attention": (lambda: half(*[[1, 2, 200, 64]] * 3), lambda q, k, v: (q @ k.mT).tril() @ v, {}),
    "fft_conv": (lambda: [each / 8 for each in half([1, 2, 64, 64], [2, 64, 64])], convolve_around, {}),
}


def compare(ours, theirs, inputs, tolerance, widen=True):
    varied = [isinstance(each, torch.Tensor) and each.is_floating_point() and each.itemsize > 1 for each in inputs]

    def find_gradients(function, convert):
        leaves = [
            convert(each).detach().requires_grad_() if varies else convert(each)
            for each, varies in zip(inputs, varied, strict=True)
        ]
        results = [each for each in as_tuple(function(*leaves)) if each.is_floating_point() and each.itemsize > 1]
        generator = torch.Generator().manual_seed(1)
        loss = sum((each * torch.randn(each.shape, generator=generator)).sum() for each in results)
        wanted = [each for each, varies in zip(leaves, varied, strict=True) if varies]
        return torch.autograd.grad(loss, wanted, allow_unused=True, materialize_grads=True)

    widened = lambda each: each.float() if widen and each.is_floating_point() else each  # noqa: E731
    for index, (got, want) in enumerate(
        zip(find_gradients(ours, lambda x: x), find_gradients(theirs, widened), strict=True)
    ):
        error, size = (got.double() - want).norm(), want.double().norm()
        assert error <= tolerance * size, f"gradient {index} is off by {error:.3g}, of {size:.3g}"


@each_machine
@pytest.mark.parametrize("name", TUTORIALS)
def test_a_tutorial(name, simulate):
    draw, definition, options = TUTORIALS[name]
    kernel = next(iter(load_or_skip(name, simulate, partial(tilec.load, ROOT / f"examples/{name}.tile"))))
    compare(lambda *inputs: kernel(*inputs, **options), definition, draw(), 1e-2)


@each_machine
@pytest.mark.parametrize("name", [each for each in race.CASES if each not in INTEGER_RESULTS])
def test_a_production_kernel(name, simulate):
    case = race.CASES[name](True)
    call = load_or_skip(name, simulate, partial(race.load, case, race.Attempt()))

    def ours(*inputs):
        inputs = [each.clone() if index in case.updates else each for index, each in enumerate(inputs)]
        results = call(*inputs)()
        return tuple(inputs[index] for index in case.updates) or results

    def theirs(*inputs):
        if name == "sparse_rows":  # PyTorch has no gradient by a sparse tensor's repeated entries.
            starts, columns, values, x = inputs
            rows = torch.repeat_interleave(starts.diff().long())
            return torch.zeros_like(x).index_add(0, rows, (values * x[columns].movedim(0, -1)).movedim(-1, 0))
        return case.reference(*(each.clone() if index in case.updates else each for index, each in enumerate(inputs)))

    inputs = case.inputs()
    if name == "max_pool":  # Of equal elements, PyTorch's pool favours the first.
        inputs = [torch.randn(inputs[0].shape)]
    compare(ours, theirs, inputs, 3 * case.tolerance + 1e-3, widen=False)
