"""Other people's kernels, from their packages, against PyTorch."""

import importlib

import pytest
import torch
import torch.nn.functional as F

import tilec.triton

ROWS, COLUMNS = 10, 200


def compare(operator, reference, inputs, tolerance):
    """Results and gradients, each within `tolerance` of the size of the reference's, which is in `f64`."""

    def run(function, dtype):
        leaves = [each.to(dtype or each.dtype, copy=True).requires_grad_() for each in inputs]
        results = function(*(each.clone() for each in leaves))
        results = [each for each in (results if isinstance(results, tuple) else [results]) if each is not None]
        torch.manual_seed(1)
        weights = [torch.randn(each.shape).to(each) for each in results]
        return [*(each.detach().clone() for each in results), *torch.autograd.grad(results, leaves, weights)]

    with tilec.triton.record() as launches:
        found = run(operator, None)
    assert launches
    for got, wanted in zip(found, run(reference, torch.float64), strict=True):
        assert (got - wanted).norm() <= tolerance * wanted.norm()


def normalize(x, weight):
    return F.rms_norm(x, x.shape[-1:], weight, 1e-6)


def rotate(x, cos, sin):
    low, high = x.chunk(2, dim=-1)
    return x * cos + torch.cat([-high, low], dim=-1) * sin


def jensen_shannon(log_q, log_p):
    log_mean = ((log_p.exp() + log_q.exp()) / 2).log()
    return sum((each.exp() * (each - log_mean)).sum() for each in (log_p, log_q)) / (2 * len(log_q))


def list_liger(device):
    """By module: its function, what else that takes after the inputs, the inputs' shapes, and the reference."""
    matrix, row = (ROWS, COLUMNS), (COLUMNS,)
    labels = torch.randint(COLUMNS, (ROWS,), device=device)
    p = torch.randn(matrix, device=device).softmax(-1)
    angles = torch.randn(1, ROWS, 32, device=device).repeat(1, 1, 2)
    cos, sin = angles.cos(), angles.sin()
    return {
        "rms_norm": ("RMSNorm", [1e-6], [matrix, row], normalize),
        "fused_add_rms_norm": (
            "FusedAddRMSNorm",
            [1e-6],
            [matrix, matrix, row],
            lambda x, r, w: (normalize(x + r, w), x + r),
        ),
        "layer_norm": ("LayerNorm", [1e-6], [matrix, row, row], lambda x, w, b: F.layer_norm(x, row, w, b, 1e-6)),
        "group_norm": (
            "GroupNorm",
            [6, 3, 1e-6],
            [(2, 6, 50), (6,), (6,)],
            lambda x, w, b: F.group_norm(x, 3, w, b, 1e-6),
        ),
        "swiglu": ("SiLUMul", [], [matrix, matrix], lambda a, b: F.silu(a) * b),
        "geglu": ("GELUMul", [], [matrix, matrix], lambda a, b: F.gelu(a, approximate="tanh") * b),
        "softmax": ("Softmax", [], [matrix], lambda x: x.softmax(-1)),
        "rope": (
            "Rope",
            [cos, sin],
            [(2, 6, ROWS, 64), (2, 2, ROWS, 64)],
            lambda q, k: (rotate(q, cos, sin), rotate(k, cos, sin)),
        ),
        "cross_entropy": ("CrossEntropy", [labels, None], [matrix], lambda x: F.cross_entropy(x, labels)),
        "kl_div": ("KLDivLoss", [p], [matrix], lambda x: F.kl_div(x, p.to(x), reduction="batchmean")),
        "jsd": ("JSD", [p.log()], [matrix], lambda x: jensen_shannon(x, p.log().to(x))),
        "tvd": ("TVDLoss", [p], [matrix], lambda x: (x - p).abs().sum() / (2 * ROWS)),
    }


@pytest.mark.parametrize("module", list_liger("cpu"))
def test_liger(device, module):
    name, rest, shapes, reference = list_liger(device)[module]
    function = getattr(importlib.import_module(f"liger_kernel.ops.{module}"), f"Liger{name}Function")
    inputs = [torch.randn(shape, device=device) for shape in shapes]
    compare(lambda *given: function.apply(*given, *rest), reference, inputs, 1e-5)


def recur(q, k, v, g=None, beta=None):
    """Linear attention, a step at a time, with decays for each head or key, and with the delta rule."""
    state, results = 0 * k[:, 0, :, :, None] * v[:, 0, :, None, :], []
    for t in range(q.shape[1]):
        if g is not None:
            state = state * g[:, t].exp().reshape(*state.shape[:2], -1, 1)
        value = v[:, t]
        if beta is not None:
            value = beta[:, t, :, None] * (value - (state * k[:, t, :, :, None]).sum(-2))
        state = state + k[:, t, :, :, None] * value[:, :, None, :]
        results.append((state * q[:, t, :, :, None]).sum(-2))
    return torch.stack(results, 1) * q.shape[-1] ** -0.5


def gate(x, g):
    states = [x[:, 0]]
    for t in range(1, x.shape[1]):
        states.append(states[-1] * g[:, t].exp() + x[:, t])
    return torch.stack(states, 1)


# By function: its package, its inputs, and the reference. `G` decays each key, and `g` each head.
FLA = {
    "chunk_gla": ("gla", "qkvG", recur),
    "fused_recurrent_gla": ("gla", "qkvG", recur),
    "chunk_simple_gla": ("simple_gla", "qkvg", recur),
    "chunk_delta_rule": ("delta_rule", "qkvb", lambda q, k, v, beta: recur(q, k, v, beta=beta)),
    "chunk_gated_delta_rule": ("gated_delta_rule", "qkvgb", recur),
    "chunk_hgrn": ("hgrn", "xX", gate),
}


@pytest.mark.parametrize("name", FLA)
def test_fla(device, name, monkeypatch):
    # On Hopper fla refuses an older Triton, for a fault in the part of it that does not run here.
    monkeypatch.setattr("fla.ops.common.chunk_o.TRITON_ABOVE_3_7_1", True)
    package, letters, reference = FLA[name]
    function = getattr(importlib.import_module(f"fla.ops.{package}"), name)
    q, k, v, decay = torch.randn(4, 1, 80, 2, 64, device=device)
    named = {"q": q, "k": F.normalize(k, dim=-1), "v": v, "b": decay[..., 1].sigmoid(), "x": q[:, :, 0]}
    decay = F.logsigmoid(decay) / 8
    named = {key: each.half() for key, each in named.items()} | {"G": decay, "g": decay[..., 0], "X": decay[:, :, 0]}
    compare(lambda *given: function(*given)[0], reference, [named[each].contiguous() for each in letters], 1e-2)


def test_compiled_llama_step(device):
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 64, "intermediate_size": 160, "num_attention_heads": 4, "num_key_value_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=200, num_hidden_layers=1, use_cache=False, **sizes)).to(device)
    tokens = torch.randint(200, (2, 24), device=device)

    def step(forward):
        loss = forward(input_ids=tokens, labels=tokens).loss
        return [loss, *torch.autograd.grad(loss, list(model.parameters()))]

    options = {"cpu_backend": "triton", "triton.autotune_pointwise": False, "force_disable_caches": True}
    with tilec.triton.record() as launches, torch._inductor.config.patch(options):
        found = step(torch.compile(model))
    assert len({each.name for each in launches}) >= 15
    torch.testing.assert_close(found, step(model), atol=1e-5, rtol=1e-3)
