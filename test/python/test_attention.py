"""The attention operators, against PyTorch in f32. test/attention checks the kernels themselves."""

import pytest
import torch

from tilec import CompileError, ops

BF16, FP8 = torch.bfloat16, torch.float8_e4m3fn


def randn(*shape, device="cpu", dtype=BF16):
    return torch.randn(shape, device=device).to(dtype)


def assert_near(got, want, tolerance=1.5e-2):
    assert got.shape == want.shape
    assert (got.float() - want).norm() <= tolerance * want.norm()


def assert_alike(ours, theirs, *inputs, tolerance=1.5e-2):
    """Compares the results, and the gradients by every input."""
    narrow, wide = (
        [x.detach().to(dtype or x.dtype).requires_grad_() for x in inputs] for dtype in (None, torch.float32)
    )
    got, want = ours(*narrow), theirs(*wide)
    assert_near(got, want, tolerance)
    grad = torch.randn_like(got)
    gradients = torch.autograd.grad(got, narrow, grad), torch.autograd.grad(want, wide, grad.float())
    for pair in zip(*gradients, strict=True):
        assert_near(*pair, tolerance)


def score(q, k, modify=lambda s, i, j: s, scale=None):
    k = k.float().repeat_interleave(q.shape[-3] // k.shape[-3], -3)
    i, j = (torch.arange(x.shape[-2], device=q.device) for x in (q, k))
    return modify(q.float() @ k.mT * (scale or q.shape[-1] ** -0.5), i[:, None], j)


def attend(q, k, v, *options):
    return score(q, k, *options).softmax(-1) @ v.float().repeat_interleave(q.shape[-3] // k.shape[-3], -3)


def causal(s, i, j):
    return s.masked_fill(j > i, -torch.inf)


@pytest.mark.parametrize(("queries", "dim", "dtype"), [(150, 128, BF16), (40, 40, torch.float16), (9, 64, BF16)])
def test_grouped_heads_in_either_order(device, queries, dim, dtype):
    q = randn(2, queries, 4, dim, device=device, dtype=dtype).transpose(1, 2)
    k, v = (randn(2, 2, 170, dim, device=device, dtype=dtype) for _ in "kv")
    assert_alike(lambda *x: ops.attention(*x, causal=True), lambda *x: attend(*x, causal), q, k, v)
    assert ops.attention(q, k, v).transpose(1, 2).is_contiguous()


def test_options_together(device):
    q, k, v = (randn(2, 2, n, 64, device=device) for n in (50, 90, 90))
    bias, slopes = randn(2, 1, 90, device=device), torch.tensor([0.1, 0.02], device=device)

    def theirs(q, k, v, bias):
        def modify(s, i, j):
            distance = (i + 40 - j).abs()
            s = 3 * torch.tanh((s + s.sin()) / 3) - slopes[:, None, None] * distance + bias
            return s.masked_fill(distance >= 30, -torch.inf)

        return attend(q, k, v, modify, 0.2)

    options = {"at_end": True, "window": 30, "scale": 0.2, "cap": 3, "score": "s + sin(s)"}
    assert_alike(
        lambda q, k, v, bias: ops.attention(q, k, v, bias=bias, slopes=slopes, **options), theirs, q, k, v, bias
    )


@pytest.mark.parametrize("dtype", [torch.bool, torch.float32])
def test_bias_for_each_key(device, dtype):
    q, k, v = (randn(2, heads, n, 64, device=device) for heads, n in ((2, 70), (1, 150), (1, 150)))
    added = torch.randn(2, 1, 1, 150, device=device) * (dtype != torch.bool)
    added[0, ..., 130:] = added[1, ..., :75] = -torch.inf
    bias = added == 0 if dtype == torch.bool else added
    assert_alike(
        lambda q, k, v: ops.attention(q, k, v, True, at_end=True, bias=bias),
        lambda q, k, v: attend(q, k, v, lambda s, i, j: (s + added).masked_fill(j > i + 80, -torch.inf)),
        *(q, k, v),
    )


@pytest.mark.parametrize("lengths", [[[150, 1, 149], [10, 290]], [[3, 4], [7]]])
def test_bounds(device, lengths):
    q, k, v = (randn(2, heads, sum(lengths[0]), 64, device=device) for heads in (2, 1, 1))
    rows = [[(sum(row[:i]), sum(row[: i + 1])) for i, n in enumerate(row) for _ in range(n)] for row in lengths]
    bounds = torch.tensor(rows, dtype=torch.int32, device=device)

    def modify(s, i, j):
        return s.masked_fill((j > i) | (j < bounds[:, None, :, :1]), -torch.inf)

    assert_alike(lambda *x: ops.attention(*x, True, bounds=bounds), lambda *x: attend(*x, modify), q, k, v)
    with pytest.raises(CompileError, match="'bounds' needs 'causal'"):
        ops.attention(q, k, v, bounds=bounds)


def test_log_sum_exp_has_a_gradient(device):
    q, k, v = (randn(1, 2, 50, 64, device=device) for _ in "qkv")

    def ours(q, k):
        return ops.attention(q, k, v, return_lse=True)[1]

    assert_alike(ours, lambda q, k: score(q, k).logsumexp(-1), q, k)


@pytest.mark.parametrize("queries", [3, 40])
def test_rows_that_see_nothing_give_zeros(device, queries):
    q, k, v = (randn(1, 1, n, 64, device=device).requires_grad_() for n in (queries, 50, 50))
    o = ops.attention(q, k, v, bias=torch.arange(queries, device=device)[:, None] != 1)
    o.sum().backward()
    assert o[0, 0, 0].any()
    assert not o[0, 0, 1].any()
    assert not q.grad[0, 0, 1].any()
    assert k.grad.isfinite().all()


def test_packed_sequences(device):
    lengths, starts = [70, 0, 131], torch.tensor([0, 70, 70, 201], dtype=torch.int32, device=device)

    def theirs(*tensors):
        parts = zip(*(x.transpose(0, 1).split(lengths, 1) for x in tensors), strict=True)
        return torch.cat([attend(*part, causal) for part in parts], 1).transpose(0, 1)

    def ours(*x):
        return ops.attention(*x, causal=True, q_starts=starts, k_starts=starts)

    assert_alike(ours, theirs, *(randn(201, heads, 64, device=device) for heads in (4, 2, 2)))


@pytest.mark.parametrize("queries", [1, 50])
def test_paged_cache(device, queries):
    q, k, v = (
        randn(2, 4, queries, 64, device=device),
        *(randn(40, 32, 1, 64, device=device).transpose(1, 2) for _ in "kv"),
    )
    pages, lengths = torch.randperm(40, device=device).view(2, 20).int(), [640, 77]
    options = {"pages": pages, "k_lengths": torch.tensor(lengths, device=device).int(), "causal": True, "at_end": True}
    o = ops.attention(q, k, v, **options)
    for b, n in enumerate(lengths):
        keys, values = (pool[pages[b].long()].transpose(0, 1).flatten(1, 2)[:, :n] for pool in (k, v))
        assert_near(o[b], attend(q[b], keys, values, lambda s, i, j, n=n: causal(s, i + n - queries, j)))


def test_fp8(device):
    q, k, v = (randn(1, 2, 150, 128, device=device, dtype=FP8) for _ in "qkv")
    half = torch.tensor(0.5, device=device)
    o = ops.attention(q, k, v, causal=True, q_scale=half, v_scale=half)
    assert o.dtype == BF16
    assert_near(o, attend(q.float() / 2, k, v.float() / 2, causal), 4e-2)


def test_based(device):
    def theirs(q, k, v):
        s = q @ k.mT / 4
        return (1 + s + s * s / 2).tril() @ v

    assert_alike(ops.based_attention, theirs, *(randn(1, 2, 200, dim, device=device) for dim in (16, 16, 64)))


def test_hedgehog(device):
    def theirs(q, k, v, q_map, k_map):
        fq, fk = (torch.cat([y.softmax(-1), (-y).softmax(-1)], -1) for y in (q @ q_map, k @ k_map))
        weights = (fq @ fk.mT).tril()
        return weights @ v / (weights.sum(-1, keepdim=True) + 1e-6)

    inputs = (
        *(randn(1, 2, 200, 128, device=device) for _ in "qkv"),
        *(randn(2, 128, 64, device=device) / 8 for _ in "qk"),
    )
    assert_alike(ops.hedgehog_attention, theirs, *inputs, tolerance=3e-2)


def test_mamba2(device):
    def theirs(q, k, v, log_decay):
        c = log_decay.cumsum(-1)[..., None]
        return (q @ k.mT * (c - c.mT).tril().exp()).tril() @ v

    inputs = (
        *(randn(1, heads, 200, 64, device=device) for heads in (1, 1, 2)),
        torch.rand(1, 2, 200, device=device) / -9,
    )
    assert_alike(ops.mamba2, theirs, *inputs, tolerance=3e-2)
    state = torch.zeros(1, 2, 64, 64, device=device)
    parts = [ops.mamba2(*(x[:, :, part] for x in inputs), state) for part in (slice(72), slice(72, None))]
    assert_near(torch.cat(parts, 2), theirs(*(x.float() for x in inputs)))


def test_under_torch_compile(device):
    compiled = torch.compile(lambda *x: ops.attention(*x, causal=True), backend="aot_eager", fullgraph=True)
    assert_alike(compiled, lambda *x: attend(*x, causal), *(randn(1, 2, 70, 64, device=device) for _ in "qkv"))


X, INDICES = randn(1, 2, 40, 64), torch.zeros(2, dtype=torch.int32)
TRAINED, PACKED = X.clone().requires_grad_(), dict.fromkeys("qkv", X[0]) | {"q_starts": INDICES, "k_starts": INDICES}


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"dropout_p": 0.1}, TypeError, "dropout_p"),
        ({"q": X.float()}, TypeError, "'q' must hold"),
        ({"k": X.half()}, TypeError, "'k'"),
        ({"v": None}, TypeError, "'v' must be a tensor"),
        ({"v": X[0]}, ValueError, "'v' must be .batch"),
        ({"v": X[:, :, :9]}, ValueError, "'v'"),
        ({"v": randn(1, 2, 40, 512)}, ValueError, "head dimension of 'v'"),
        ({"q": randn(1, 3, 40, 64)}, ValueError, "heads of 'q'"),
        ({"window": 0}, ValueError, "'window' must be positive"),
        ({"window": (4, 4)}, TypeError, "'window' must be an int"),
        ({"scale": -1.0}, ValueError, "'scale' must be positive"),
        ({"bias": randn(3, 40)}, ValueError, "'bias' must broadcast"),
        ({"slopes": [1, 2]}, TypeError, "'slopes' must be a tensor"),
        ({"q_scale": torch.ones(())}, ValueError, "'q_scale' is not supported"),
        (dict.fromkeys("qkv", X.to(FP8)) | {"k_lengths": INDICES}, ValueError, "'k_lengths' is not supported"),
        (PACKED | {"k_starts": None}, ValueError, "go together"),
        (PACKED | {"bias": X}, ValueError, "'bias' is not supported"),
        (PACKED | {"bounds": INDICES}, ValueError, "'bounds' is not supported with 'q_starts'"),
        ({"bounds": INDICES, "k_lengths": INDICES}, ValueError, "'k_lengths' is not supported with 'bounds'"),
        ({"pages": INDICES[None]}, ValueError, "multiple of 16"),
        ({"score": abs}, TypeError, "'score' must be an expression"),
        ({"score": "s + t"}, CompileError, "unknown name 't'"),
        ({"q": TRAINED, "k_lengths": INDICES[:1]}, ValueError, "'k_lengths' is not supported when"),
        ({"slopes": torch.ones(2, requires_grad=True)}, ValueError, "no gradient for 'slopes'"),
        (dict.fromkeys("qkv", TRAINED.to(FP8)), ValueError, "'q' in 8-bit floats"),
    ],
)
def test_refusals_name_the_argument(arguments, error, message):
    with pytest.raises(error, match=message):
        ops.attention(**dict.fromkeys("qkv", X) | arguments)


def test_linear_refusals_name_the_argument():
    with pytest.raises(ValueError, match="last dimension of 'q' must be 1 to 16"):
        ops.based_attention(X, X, X)
    with pytest.raises(TypeError, match="'v' must hold"):
        ops.mamba2(X, X, X.float(), X[..., 0].float())
    with pytest.raises(ValueError, match="'q_map' must have rank 3"):
        ops.hedgehog_attention(X, X, X, X, X)
    with pytest.raises(ValueError, match="'state' is not supported"):
        ops.mamba2(TRAINED, X, X, X[..., 0].float(), torch.zeros(1, 2, 64, 64))


@pytest.mark.parametrize("kind", ["few queries", "lengths", "pages", "fp8"])
def test_score_in_each_kernel(kind, device):
    queries, dtype = (33, FP8) if kind == "fp8" else (3, BF16)
    q, k, v = (randn(1, 1, length, 32, device=device, dtype=dtype) for length in (queries, 16, 16))
    tables = {"lengths": {"k_lengths": [16]}, "pages": {"pages": [[0]]}}.get(kind, {})
    options = {name: torch.tensor(value, device=device) for name, value in tables.items()}
    got = ops.attention(q, k, v, score="where(j % 2 == i % 2, s, s - 3)", **options)
    assert_near(got, attend(q, k, v, lambda s, i, j: s - 3 * ((i + j) % 2)), 6e-2 if kind == "fp8" else 1.5e-2)


def test_dropout_is_even_and_independent():
    zeros, eye = (
        torch.zeros(2, 2, 256, 16, dtype=torch.bfloat16),
        torch.eye(256, dtype=torch.bfloat16).expand(2, 2, -1, -1),
    )

    def draw(p=0.3, **options):
        return ops.attention(zeros, zeros, eye, dropout=p, **options) != 0

    kept = draw(seed=1)
    assert torch.equal(kept, draw(seed=torch.tensor(1))) and not torch.equal(draw(), draw()) and not draw(1.0).any()
    assert abs(kept.double().mean() - 0.7) < 0.004
    for other in (draw(seed=2), kept.mT, *(kept.roll(1, dim) for dim in range(4))):
        assert abs((kept & other).double().mean() - 0.49) < 0.006
    corners = kept ^ kept.roll(1, 2) ^ kept.roll(1, 3) ^ kept.roll((1, 1), (2, 3))
    assert abs(corners.double().mean() - (1 - 0.4**4) / 2) < 0.006


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.attention(X, X, X, dropout=1.5), "'dropout' must be a probability"),
        (lambda: ops.attention(X, X, X, dropout=0.5, k_lengths=torch.tensor([3])), "'k_lengths' is not supported with"),
        (
            lambda: ops.attention(X, X, X, window=3, blocks=torch.tensor(True)),
            "'window' is not supported with 'blocks'",
        ),
        (lambda: ops.attention(X, X, X, blocks=torch.ones(2, 3, dtype=torch.bool)), "'blocks' must broadcast to"),
        (lambda: ops.attention(*[X.to(torch.float8_e4m3fn)] * 3, sinks=torch.ones(2)), "'sinks' is not supported with"),
        (lambda: ops.mla_decode(X, X[0, :1], 65, 1.0), "'latent' must be 1 to 64"),
    ],
)
def test_options_that_do_not_combine(call, message):
    with pytest.raises(ValueError, match=message):
        call()
