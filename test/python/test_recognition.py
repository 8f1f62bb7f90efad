"""`tilec.patch` goes by what a model's code computes, and not by how it is spelled."""

import copy
import functools
import inspect
import re
import textwrap

import pytest
import torch
from models import assert_all_is_tilecs, build, check, differentiate, leaves_alone, make_batch, narrow
from torch import nn
from torch.nn import functional
from transformers.loss import loss_utils
from transformers.models.llama import modeling_llama as llama

import tilec
from tilec._patch.probes import OnlySmooth

pytestmark = pytest.mark.filterwarnings("error:tilec.patch")

NORM, MLP, LAYER, ATTENTION = llama.LlamaRMSNorm, llama.LlamaMLP, llama.LlamaDecoderLayer, llama.LlamaAttention
SWITCHES = {"is_on": False}


def normalize(self, x):
    wide = x.float()
    return self.weight * (
        wide / torch.sqrt((wide * wide).sum(-1, keepdim=True) / x.shape[-1] + self.variance_epsilon)
    ).type_as(x)


def normalize_in_one_call(self, x):
    return functional.rms_norm(x.float(), self.weight.shape, self.weight.float(), self.variance_epsilon).to(x.dtype)


def expand(self, x):
    rows = x.reshape(-1, self.hidden_size)
    up, gate = self.up_proj(rows), self.gate_proj(rows)
    return self.down_proj(up * gate * gate.sigmoid()).view_as(x)


def decode(self, hidden_states, unheard_of=None, **options):
    attended = self.self_attn(hidden_states=self.input_layernorm(hidden_states), **options)[0] + hidden_states
    return self.mlp(self.post_attention_layernorm(attended)) + attended


def rotate(q, k, cos, sin):
    sign = torch.cat([-torch.ones(q.shape[-1] // 2), torch.ones(q.shape[-1] // 2)]).to(q)
    return tuple(x * cos[:, None] + x.roll(x.shape[-1] // 2, -1) * sign * sin[:, None] for x in (q, k))


def attend(module, query, key, value, attention_mask, scaling, dropout=0.0, **kwargs):
    key, value = (each.repeat_interleave(query.shape[1] // key.shape[1], 1) for each in (key, value))
    scores = torch.einsum("bhqd,bhkd->bhqk", query * scaling, key)
    weights = (scores if attention_mask is None else scores + attention_mask).softmax(-1)
    return torch.einsum("bhqk,bhkd->bqhd", functional.dropout(weights, dropout, module.training), value), weights


def decorated(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def edited(function, pattern, replacement):
    """As a release might have it, with the globals of the library's module."""
    function = inspect.unwrap(function)
    source = textwrap.dedent(inspect.getsource(function))
    source, count = re.subn(pattern, replacement, source[source.index("def ") :], count=1)
    assert count == 1
    exec(source, function.__globals__, defined := {})
    return defined[function.__name__]


def as_module(function):
    return type("Func", (nn.Module,), {"forward": lambda self, *args: function(*args)})()


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_a_rewritten_model_is_taken_over(attention, monkeypatch):
    monkeypatch.setattr(NORM, "forward", normalize if attention == "sdpa" else normalize_in_one_call)
    monkeypatch.setattr(MLP, "forward", decorated(expand))
    monkeypatch.setattr(LAYER, "forward", decode)
    monkeypatch.setattr(llama, "eager_attention_forward", attend)
    monkeypatch.setattr(llama, "turn_by_rope", as_module(rotate) if attention == "sdpa" else rotate, raising=False)
    monkeypatch.setattr(ATTENTION, "run", edited(ATTENTION.forward, "apply_rotary_pos_emb", "turn_by_rope"), False)
    monkeypatch.setattr(ATTENTION, "forward", decorated(lambda self, hidden_states, **k: self.run(hidden_states, **k)))
    model = build(attention=attention)
    assert_all_is_tilecs(tilec.patch(narrow(model)))
    check(model, make_batch(model, "left", length=12))


def after(function, change):
    return lambda *args, **kwargs: change(function(*args, **kwargs))


def with_options(function, change):
    return lambda self, x, **options: function(self, x, **options | change(options))


def clip_gradient(y):
    y.register_hook(lambda grad: grad.clamp(-1e6, 1e6))
    return y


OTHER = "it computes something else"
CHANGES = {
    "a weight about two": (NORM, lambda self, x: normalize(self, x) * (2 + self.weight) / self.weight, OTHER),
    "a half-centred norm": (NORM, lambda self, x: normalize(self, x - x.mean(-1, keepdim=True) / 2), OTHER),
    "a second epsilon": (NORM, edited(NORM.forward, "self.variance_epsilon", r"\g<0> + 1e-9"), OTHER),
    "a factor close to one": (NORM, after(normalize, lambda y: y * 1.0001), OTHER),
    "another type": (NORM, after(normalize, lambda y: y.float()), OTHER),
    "another gradient": (NORM, edited(NORM.forward, r"\(variance ", "(variance.detach() "), OTHER),
    "a clipped gradient": (NORM, after(normalize, clip_gradient), "also computes 'clamp'"),
    "only in training": (NORM, lambda self, x: normalize(self, x) * (1 + self.training), OTHER),
    "only in one type": (NORM, after(normalize, lambda y: y * (1 + (y.dtype == torch.float16))), OTHER),
    "only in decoding": (NORM, after(normalize, lambda y: y * (1 + (y.shape[1] == 1))), OTHER),
    "a switch": (NORM, after(normalize, lambda y: y * (1 + SWITCHES["is_on"])), "its code uses 'SWITCHES'"),
    "a switch by default": (NORM, lambda m, x, s=SWITCHES: normalize(m, x) * (1 + s["is_on"]), "its code uses 'dict'"),
    "a record": (NORM, lambda self, x: setattr(self, "last", x) or normalize(self, x), "it sets 'last'"),
    "another submodule": (MLP, lambda self, x: self.config.to_dict() and expand(self, x), "also uses 'to_dict'"),
    "a distant limit": (MLP, after(expand, lambda y: y.clamp(max=6e4)), "also computes 'clamp'"),
    "swapped projections": (MLP, lambda m, x: m.down_proj(m.act_fn(m.up_proj(x)) * m.gate_proj(x)), OTHER),
    "dropout": (MLP, lambda self, x: functional.dropout(expand(self, x), 1e-9, self.training), "also computes"),
    "no result": (MLP, lambda self, x: 1 / 0, "fails on a probe .ZeroDivisionError"),
    "a tuple": (LAYER, after(decode, lambda y: (y,)), "returns something else"),
    "a scaled residual": (LAYER, after(decode, lambda y: y / 2), OTHER),
    "other options": (LAYER, with_options(decode, lambda _: {"is_causal": False}), "changes attention's options"),
    "a kind of MLP": (LAYER, lambda m, x, **k: decode(m, x, **k) * (1 + isinstance(m.mlp, nn.Tanh)), "looks at 'mlp'"),
    "an option": (LAYER, lambda m, x, on=0, **k: decode(m, x, on=on, **k) * (2 if on else 1), "looks at 'on'"),
    "an MLP's tuple": (
        LAYER,
        edited(LAYER.forward, r"self.mlp\(hidden_states\)", r"y[1] if type(y := \g<0>) is tuple else y"),
        "several results",
    ),
    "the other way round": ("apply_rotary_pos_emb", edited(rotate, r"\* sign", "* -sign"), OTHER),
    "a soft cap": (
        "eager_attention_forward",
        edited(llama.eager_attention_forward, r"\* scaling", ".mul(scaling / 1e4).tanh() * 1e4"),
        "attention of llama: it also computes 'tanh'",
    ),
    "a maximum that counts": (
        "eager_attention_forward",
        edited(attend, r"\.softmax\(-1\)", ".softmax(-1) * (1 + 1e-9 * scores.max(-1, keepdim=True).values)"),
        "attention of llama: it also computes 'max'",
    ),
    "a mask that is changed": (
        ATTENTION,
        edited(
            ATTENTION.forward,
            r"(?m)^ +attention_mask,",
            "attention_mask if attention_mask is None else attention_mask * 2,",
        ),
        "attention of llama: it looks at its mask",
    ),
    "a mask that is missed": (
        ATTENTION,
        edited(ATTENTION.forward, "scaling=", "is_causal=attention_mask is None, scaling="),
        "attention of llama: it looks at its mask",
    ),
}


@pytest.mark.parametrize(("where", "code", "said"), CHANGES.values(), ids=CHANGES)
def test_a_changed_formula_is_left_alone(where, code, said, monkeypatch):
    monkeypatch.setattr(*((llama, where) if isinstance(where, str) else (where, "forward")), code)
    with leaves_alone(said):
        model = tilec.patch(build(num_hidden_layers=1))
    if "attention of" in said:
        assert model.config._attn_implementation == "sdpa"
    else:
        assert (ATTENTION if isinstance(where, str) else where) in map(type, model.modules())


@pytest.mark.parametrize(
    ("family", "options", "said"),
    [
        ("helium", {}, ["rotary embedding in HeliumAttention"]),
        ("gpt2", {}, ["MLP in GPT2MLP"]),
    ],
)
def test_other_families(family, options, said):
    model = build(family, **options)
    batch = make_batch(model, "right", length=12)
    with leaves_alone(*said):
        got = differentiate(tilec.patch(copy.deepcopy(model)), batch)
    torch.testing.assert_close(got, differentiate(model, batch), atol=1e-4, rtol=1e-4)


def test_a_setting_that_decides_the_formula_is_read_in_each_call():
    model = build("granite")
    assert_all_is_tilecs(tilec.patch(narrow(model)))
    check(model, make_batch(model, length=12), lambda model: setattr(model.model.layers[0], "residual_multiplier", 0.2))


def test_a_helper_that_is_replaced_later_runs(monkeypatch):
    model = narrow(build())
    logits, labels = torch.randn(2, 7, 120), torch.randint(120, (2, 7))
    before = tilec.patch(model).loss_function(logits, labels, 120)
    monkeypatch.setattr(loss_utils, "fixed_cross_entropy", after(loss_utils.fixed_cross_entropy, lambda y: 2 * y))
    with leaves_alone("the loss: something has replaced"):
        torch.testing.assert_close(model.loss_function(logits, labels, 120), 2 * before)


def test_a_method_that_one_module_is_given_later_runs(monkeypatch):
    monkeypatch.setattr(NORM, "normalize", normalize, raising=False)
    monkeypatch.setattr(NORM, "forward", lambda self, x: self.normalize(x))
    norm = tilec.patch(build()).model.norm
    norm.normalize = torch.neg
    with leaves_alone("a norm: something has replaced"):
        assert norm(torch.ones(64)).eq(-1).all()


def test_a_copy_is_recognised_anew(monkeypatch):
    model = tilec.patch(build())
    monkeypatch.setattr(NORM, "forward", after(normalize, lambda y: 2 * y))
    assert type(copy.deepcopy(model).model.norm) is NORM


def test_probes_leave_no_trace_and_heed_no_mode(monkeypatch):
    monkeypatch.setattr(NORM, "forward", decorated(normalize))
    model, calls = narrow(build()), []
    state = torch.get_rng_state()
    hook = nn.modules.module.register_module_forward_hook(lambda module, *_: calls.append(module))
    with hook, torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
        tilec.patch(model)
    assert torch.equal(torch.get_rng_state(), state) and not set(calls) & set(model.modules())
    assert_all_is_tilecs(model)


def test_a_probe_lets_code_find_its_greatest_index():
    """`one_hot` does, in some releases of PyTorch."""
    with OnlySmooth("integers"):
        assert torch.tensor([1, 5, 2]).max() == 5
