"""`tilec.patch` takes over each family whole, and is then as accurate as the unpatched model."""

import copy
import pickle
import re

import pytest
import torch
import transformers
from models import (
    TINY,
    assert_as_near,
    build,
    check,
    differentiate,
    distance,
    leaves_alone,
    list_operations,
    make_batch,
    narrow,
)
from test_patch import can_compile_a_whole_model

import tilec

pytestmark = pytest.mark.filterwarnings("error:tilec.patch")

# Each token takes every expert, since one changed choice would outweigh all rounding. `test_experts` takes fewer.
EXPERTS = {"num_experts_per_tok": 3, "num_local_experts": 3}
QWEN_EXPERTS = {"num_experts_per_tok": 3, "num_experts": 3, "moe_intermediate_size": 32}
WINDOWS = {"sliding_window": 9, "layer_types": ["sliding_attention", "full_attention"]}
# Its window reaches over the padding, since `eager` gives a token that sees no key the mean of all values.
CAPPED = {"attention": "eager", "attn_logit_softcapping": 2.0, "query_pre_attn_scalar": 16, "sliding_window": 22}
LATENT = {"q_lora_rank": 32, "kv_lora_rank": 16, "qk_rope_head_dim": 8, "qk_nope_head_dim": 16, "v_head_dim": 16}
LATENT |= {"head_dim": 8, "num_key_value_heads": 4, "first_k_dense_replace": 1, "n_group": 1, "topk_group": 1}
HYBRID = {"layer_types": ["linear_attention", "full_attention"], "shared_expert_intermediate_size": 32}
HYBRID |= {"linear_key_head_dim": 16, "linear_value_head_dim": 16, "linear_num_key_heads": 2}

DENSE, SPARSE = {"MLP", "residual sum"}, {"experts", "residual sum"}
# A family's options, and its parts beside attention, norms, the rotation, the head and the loss.
FAMILIES = {
    "llama": ({}, DENSE),
    "mistral": ({}, DENSE),
    "qwen2": ({}, DENSE),
    "qwen3": ({}, DENSE),
    "qwen3_moe": (QWEN_EXPERTS, SPARSE),
    "qwen3_next": (
        QWEN_EXPERTS | HYBRID | {"linear_num_value_heads": 4},
        DENSE | SPARSE | {"delta rule", "gated norm"},
    ),
    "mixtral": (EXPERTS, SPARSE),
    "deepseek_v3": (
        LATENT | {"num_experts_per_tok": 3, "n_routed_experts": 3, "moe_intermediate_size": 32},
        DENSE | SPARSE,
    ),
    "gemma2": (WINDOWS | CAPPED, DENSE),
    "gemma3_text": (WINDOWS, DENSE),
    "gpt_oss": (EXPERTS | WINDOWS | {"attention": "eager"}, SPARSE),
    "phi3": ({"partial_rotary_factor": 0.5}, DENSE),
    "olmo": ({}, DENSE),
    "olmo2": ({}, {"MLP"}),
    "granite": ({"residual_multiplier": 0.3, "logits_scaling": 3.0}, DENSE),
}
OPERATORS = {
    "attention": "attention_forward",
    "norm": "norm",
    "gated norm": "swiglu_alike",
    "rotary embedding": "rotate_half",
    "MLP": "(gated_mlp|activated)_rows",
    "experts": "grouped_matmul",
    "delta rule": "delta_from_zero",
    "residual sum": "add_and_norm",
    "loss": "cross_entropy_rows",
}


def build_family(family, device="cpu", **options):
    return build(family, device, **FAMILIES[family][0] | options)


def assert_parts(model, batch, parts):
    assert tilec.list_patched(model).keys() == parts | ({"head"} if model.can_generate() else set())
    seen = list_operations(model, batch)
    for part in parts:
        assert any(re.fullmatch(f"tilec.{OPERATORS[part]}", each) for each in seen), part
    assert not re.search("aten[.](rsqrt|native_layer_norm|_scaled_dot|_grouped_mm)", " ".join(seen))


@pytest.mark.parametrize("family", FAMILIES)
def test_decoders(device, family):
    model = build_family(family, device)
    for kind in ("right", "packed"):
        # The gradients by its sinks and its router's bias are four numbers, so either model may get them by luck.
        check(model, make_batch(model, kind), within=1.5, each_within=10 if family == "gpt_oss" else 3)
    parts = {"attention", "norm", "rotary embedding", "loss"} | FAMILIES[family][1]
    assert_parts(tilec.patch(narrow(model)), make_batch(model, length=4), parts)


def build_encoder(family, device, **options):
    sizes = {key: value for key, value in TINY.items() if key not in ("head_dim", "num_key_value_heads")}
    options = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0} | options
    config = transformers.AutoConfig.for_model(family, **sizes | options, image_size=24, patch_size=4, num_labels=50)
    kind = transformers.AutoModelForMaskedLM if family == "bert" else transformers.AutoModelForImageClassification
    with torch.device(device):
        model = kind.from_config(config)
    for each in model.parameters():
        if each.ndim == 1:
            each.data += 0.2 * torch.randn_like(each)
    return model.train()


def test_a_decoder_with_an_odd_vocabulary(device):
    model = build_encoder("bert", device, vocab_size=TINY["vocab_size"] + 2, num_hidden_layers=1)
    check(model, make_batch(model, "right"), within=1.5, each_within=10)
    assert tilec.list_patched(tilec.patch(model))["decoder"] == ["cls.predictions.decoder"]
    assert tilec.list_patched(copy.deepcopy(model)) == tilec.list_patched(model)
    assert type(tilec.unpatch(model).get_output_embeddings()) is torch.nn.Linear


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("family", ["bert", "vit"])
def test_encoders(device, family, attention):
    model = build_encoder(family, device, attn_implementation=attention)
    if family == "bert":
        batch = make_batch(model, "right")
    else:
        batch = {"pixel_values": torch.randn(4, 3, 24, 24, device=device), "labels": torch.arange(4, device=device)}
    # The gradient by the keys' bias is zero, but for rounding.
    check(model, batch, within=1.5, each_within=10)
    parts = {"attention", "norm", "MLP"} | ({"residual sum", "loss"} if family == "bert" else set())
    assert_parts(tilec.patch(narrow(model)), batch, parts)


def test_attention_drops_weights_in_training_only():
    model = narrow(build_encoder("bert", "cpu", attention_probs_dropout_prob=0.5, num_hidden_layers=1))
    x = torch.randn(1, 8, 64).bfloat16().expand(200, -1, -1)
    theirs, ours = (each.bert.encoder.layer[0].attention.self for each in (model, tilec.patch(copy.deepcopy(model))))
    got, want = ours(x)[0].float(), theirs(x)[0].float()
    assert got.std(0).mean().item() == pytest.approx(want.std(0).mean().item(), rel=0.05)
    exact = ours.eval()(x[:2])[0]
    assert torch.equal(exact[0], exact[1]) and distance(got.mean(0), exact[0]) < 0.1 * exact[0].norm()


def test_a_soft_cap_counts_only_where_the_model_heeds_it():
    model = build_family("gemma2", attention="sdpa", num_hidden_layers=2)
    check(model, make_batch(model, length=12))


@pytest.mark.parametrize("implementation", ["eager", "grouped_mm"])
@pytest.mark.parametrize("family", ["mixtral", "gpt_oss"])
def test_experts(device, family, implementation):
    def run(model):
        model.set_experts_implementation(implementation)
        experts = model.model.layers[0].mlp.experts
        leaves = [each.to(model.dtype).detach().requires_grad_() for each in (x, shares)]
        y = experts(leaves[0], chosen, leaves[1])
        return y, *torch.autograd.grad(y, [*leaves, *experts.parameters()], x.to(y.dtype))

    model = build_family(family, device, num_local_experts=5)
    for each in model.model.layers[0].mlp.experts.parameters():
        each.data.normal_(std=0.3)
    x, shares = torch.randn(30, 64, device=device), torch.rand(30, 2, device=device)
    # Expert 0 gets no token. Expert 5 stands for those of other ranks, which only "grouped_mm" takes.
    chosen = 1 + torch.rand(30, 4 + (implementation != "eager"), device=device).topk(2).indices
    for ours, theirs, exact in zip(run(tilec.patch(narrow(model))), run(narrow(model)), run(model), strict=True):
        assert distance(ours, exact) <= 1.5 * distance(theirs, exact)


def test_experts_are_read_in_each_call(monkeypatch):
    def change_gate(model):
        model.model.layers[0].mlp.experts._apply_gate = lambda both: both[:, :96].tanh()

    model = build_family("mixtral", num_hidden_layers=1)
    with leaves_alone("experts: something has replaced"):
        check(model, make_batch(model, length=12), change_gate)
    model = build_family("gpt_oss")
    check(model, make_batch(model, length=12), lambda model: setattr(model.model.layers[0].mlp.experts, "limit", 0.2))


@pytest.mark.parametrize("family", ["qwen3_next", "gpt_oss", "deepseek_v3"])
def test_decoding(family):
    @torch.no_grad()
    def decode(model):
        cache = model(tokens[:, :9]).past_key_values
        return torch.cat([model(each, past_key_values=cache).logits for each in tokens[:, 9:].split([1, 1, 3], 1)], 1)

    model, tokens = build_family(family).eval(), torch.randint(120, (2, 14))
    ours, theirs, exact = map(decode, (tilec.patch(narrow(model)), narrow(model), model))
    assert distance(ours, exact) <= 2 * distance(theirs, exact)


def test_a_delta_rule_whose_cache_needs_a_gradient():
    model = build_family("qwen3_next")
    with leaves_alone("a delta rule: .* use_cache=False"):
        check(model, make_batch(model, length=12) | {"use_cache": True})


@pytest.mark.parametrize("family", ["gpt_oss", "gemma3_text", "qwen3_next"])
def test_autocast(family):
    model = build_family(family)
    model.set_experts_implementation("eager")
    batch, ours = make_batch(model, length=12), tilec.patch(copy.deepcopy(model))
    with torch.autocast("cpu", torch.bfloat16):
        results = differentiate(ours, batch), differentiate(model, batch)
    assert_as_near(*results, differentiate(model, batch))


def test_listing():
    model = build(num_hidden_layers=1)
    assert tilec.list_patched(model) == {}
    assert tilec.list_patched(tilec.patch(model))["MLP"] == ["model.layers.0.mlp"]
    assert tilec.list_patched(tilec.unpatch(model)) == {}


@pytest.mark.parametrize("family", ["gemma3_text", "gpt_oss", "bert"])
def test_compiled_as_one_graph(family):
    model = build_encoder(family, "cpu", num_hidden_layers=1) if family == "bert" else build_family(family)
    batch, ours = make_batch(model, "right", length=12), tilec.patch(narrow(model))
    if not can_compile_a_whole_model():
        pytest.skip("this PyTorch cannot compile a model of this transformers, patched or not")
    torch.compiler.reset()
    ours.compile(backend="eager", fullgraph=True)
    assert_as_near(*(differentiate(each, batch) for each in (ours, narrow(model), model)), each_within=10)


def test_a_mask_that_is_also_used_outside_attention():
    config = transformers.Siglip2VisionConfig(
        hidden_size=64, intermediate_size=96, num_hidden_layers=1, num_attention_heads=4, patch_size=2, num_patches=16
    )
    model, pixels = transformers.Siglip2VisionModel(config), torch.randn(2, 16, 12)
    seen, shapes = torch.arange(16) < torch.tensor([[16], [6]]), torch.tensor([[4, 4], [2, 3]])
    ours, theirs, exact = (
        each(pixels.to(each.dtype), seen, shapes).pooler_output
        for each in (tilec.patch(narrow(model)), narrow(model), model)
    )
    assert distance(ours, exact) <= 2 * distance(theirs, exact)


@pytest.mark.parametrize("family", ["bert", "qwen3_next"])
def test_pickling_and_undoing(family):
    model = narrow(build_encoder(family, "cpu") if family == "bert" else build_family(family))
    batch, classes = make_batch(model, length=6), [type(each) for each in model.modules()]
    loaded = pickle.loads(pickle.dumps(tilec.patch(model)))
    assert tilec.list_patched(loaded) == tilec.list_patched(model)
    assert torch.equal(loaded(**batch).loss, model(**batch).loss)
    assert [type(each) for each in tilec.unpatch(loaded).modules()] == classes
