"""The operators that memory bounds, and their gradients, against PyTorch in f64."""

import pytest
import torch
import torch.nn.functional as F

from tilec import ops

TOLERANCES = {torch.bfloat16: 2e-2, torch.float32: 1e-4, torch.float64: 1e-9}


def check(ours, reference, shapes, device, dtype=torch.float32):
    inputs = [torch.randn(shape, device=device).to(dtype).requires_grad_() for shape in shapes]
    exact = [each.detach().double().requires_grad_() for each in inputs]
    got, want = (out if isinstance(out, tuple) else (out,) for out in (ours(*inputs), reference(*exact)))
    seeds = [torch.randn_like(each) for each in got]
    got += torch.autograd.grad(got, inputs, seeds)
    want += torch.autograd.grad(want, exact, [each.double() for each in seeds])
    for result, expected in zip(got, want, strict=True):
        assert (result.dtype, result.shape) == (dtype, expected.shape)
        assert (result.double() - expected).norm() <= TOLERANCES[dtype] * expected.norm()


ROWS = [
    ((3, 7, 40), torch.float32),
    ((5, 781), torch.bfloat16),
    ((300, 5120), torch.bfloat16),
    ((2, 50257), torch.float32),
    ((4, 33), torch.float64),
    ((0, 16), torch.float32),
]


@pytest.mark.parametrize(("shape", "dtype"), ROWS)
def test_swiglu(device, shape, dtype):
    check(ops.swiglu, lambda gate, up: F.silu(gate) * up, [shape, shape], device, dtype)


def test_swiglu_of_halves(device):
    check(lambda x: ops.swiglu(*x.chunk(2, -1)), lambda x: F.silu(x[..., :24]) * x[..., 24:], [(2, 5, 48)], device)


@pytest.mark.parametrize(("shape", "dtype"), [*ROWS, ((2, 300001), torch.float32)])
def test_softmax(device, shape, dtype):
    check(ops.softmax, lambda x: x.softmax(-1), [shape], device, dtype)


@pytest.mark.parametrize(("shape", "dtype"), [*ROWS, ((19, 70001), torch.bfloat16), ((2, 2**20 + 3), torch.float32)])
def test_norms(device, shape, dtype):
    row = shape[-1:]
    eps = 2**-10
    check(lambda *a: ops.rms_norm(*a, eps=eps), lambda x, w: F.rms_norm(x, row, w, eps), [shape, row], device, dtype)
    check(
        lambda *a: ops.layer_norm(*a, eps=eps),
        lambda x, w, b: F.layer_norm(x, row, w, b, eps),
        [shape, row, row],
        device,
        dtype,
    )


@pytest.mark.parametrize("used", [slice(0, 2), slice(0, 1)])
@pytest.mark.parametrize("shape", [(2, 9, 96), (2, 270000)])
def test_norm_with_residual(device, used, shape):
    check(
        lambda x, r, w: ops.layer_norm(x, w, residual=r, eps=0)[used],
        lambda x, r, w: (F.layer_norm(x + r, shape[-1:], w, eps=0), x + r)[used],
        [shape, shape, shape[-1:]],
        device,
    )


@pytest.mark.parametrize("length", [512, 270000])
def test_layer_norm_far_from_zero(device, length):
    x = torch.randn(4, length, device=device) + 1000
    want = F.layer_norm(x.double(), (length,)).float()
    torch.testing.assert_close(ops.layer_norm(x, torch.ones(length, device=device)), want, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("shape", "dtype"), ROWS)
def test_cross_entropy(device, shape, dtype):
    target = torch.randint(shape[-1], shape[:-1], device=device)
    target.view(-1)[::3] = -100

    def reference(logits):
        return F.cross_entropy(logits.flatten(0, -2), target.flatten(), reduction="none").view(target.shape)

    check(lambda logits: ops.cross_entropy(logits, target), reference, [shape], device, dtype)


@pytest.mark.parametrize("classes", [9000, 40000, 2**20 + 9])
def test_cross_entropy_of_masked_and_missing_classes(device, classes):
    logits = torch.full((3, classes), -torch.inf, device=device)
    logits[:, -2:] = 5
    loss = ops.cross_entropy(logits, torch.tensor([classes - 1, 0, classes], device=device))
    torch.testing.assert_close(loss.cpu(), torch.tensor([0.693147, torch.inf, torch.nan]), equal_nan=True)


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize(("features", "pairs", "placed"), [(128, 64, False), (80, 12, True)])
def test_rotary(device, interleaved, features, pairs, placed):
    angles = torch.randn(50, pairs, device=device)
    positions = torch.randint(50, (2, 7), device=device) if placed else None

    def reference(x):
        turns = torch.exp(1j * (angles[positions] if placed else angles[:7]).double())[..., None, :]
        head, axis = x[..., : 2 * pairs], -1 if interleaved else -2
        z = torch.complex(*head.unflatten(-1, (pairs, 2) if interleaved else (2, pairs)).unbind(axis)) * turns
        return torch.cat([torch.stack([z.real, z.imag], axis).flatten(-2), x[..., 2 * pairs :]], -1)

    def ours(x):
        return ops.rotary(x, angles.cos(), angles.sin(), positions, interleaved=interleaved)

    check(ours, reference, [(2, 7, 3, features)], device)


def test_dropout(device):
    x = torch.ones(7, 9001, device=device, requires_grad=True)
    y = ops.dropout(x, 0.25)
    assert (y == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert y.unique().tolist() == pytest.approx([0, 4 / 3])
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)
    assert not torch.equal(ops.dropout(x, 0.25), y)
    assert torch.equal(ops.dropout(x, 0), x)
    assert not ops.dropout(x, 1).any()


def test_dropout_draws_philox(device):
    """The words are the published ones for a counter and key of zero."""
    x = torch.ones(4, device=device)
    for index, word in enumerate([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]):
        assert ops.dropout(x, word / 2**32, seed=0)[index] != 0
        assert ops.dropout(x, (word + 1) / 2**32, seed=0)[index] == 0


def test_refusals():
    x, row = torch.ones(2, 3, 4), torch.ones(4)
    for call, message in [
        (lambda: ops.swiglu(x, x.view(3, 2, 4)), "'up' has shape"),
        (lambda: ops.rms_norm(x, row, residual=x.view(6, 4)), "'residual' has shape"),
        (lambda: ops.rms_norm(row[0], row), "is a scalar"),
        (lambda: ops.layer_norm(x, row[:3]), "weight"),
        (lambda: ops.cross_entropy(x, torch.zeros(3, 2, dtype=torch.int64)), "and then the classes"),
        (lambda: ops.rotary(x[None], torch.ones(2, 2, requires_grad=True), torch.ones(2, 2)), "detach"),
        (lambda: ops.rotary(x[None], torch.ones(1, 2), torch.ones(1, 2)), "fewer rows"),
        (lambda: ops.rotary(x[None], x[0, :, :2], x[0, :, :2], torch.zeros(3).int()), "'positions' must broadcast"),
        (lambda: ops.cross_entropy(row, torch.tensor(0), label_smoothing=2), "must be from 0 to 1"),
        (lambda: ops.cross_entropy(row, torch.tensor(0), reduction="max"), "'reduction' must be"),
        (lambda: ops.dropout(x, 1.5), "probability"),
        (lambda: ops.dropout(x, 0.5, False), "positional"),
        (lambda: ops.softmax(x.int()), "must hold floats"),
        (lambda: ops.swiglu(x.int(), x.int()), "must hold floats"),
        (lambda: ops.rms_norm(x.int(), row), "must hold floats"),
        (lambda: ops.dropout(x.int()), "must hold floats"),
        (lambda: ops.rotary(x.int()[None], torch.ones(2, 2), torch.ones(2, 2)), "must hold floats"),
        (lambda: ops.cross_entropy(x.int(), torch.zeros(2, 3, dtype=torch.int64)), "must hold floats"),
    ]:
        with pytest.raises(Exception, match=message):
            call()


def test_compiled(device):
    def block(x, weight, target):
        y, total = ops.rms_norm(ops.swiglu(x, x), weight, residual=x)
        return ops.cross_entropy(ops.dropout(y + total, 0.1, seed=3), target)

    target = torch.arange(4, device=device)
    compiled = torch.compile(block, backend="aot_eager", fullgraph=True)
    check(lambda *a: compiled(*a, target), lambda *a: block(*a, target), [(4, 32), (32,)], device)
