"""`tilec.patch`, against the same model unpatched. The yardstick for an error is the unpatched model's own."""

import copy
import functools
import importlib.util
import io
import warnings
from contextlib import suppress

import pytest
import torch
import transformers
from kit import with_gradients
from models import (
    assert_all_is_tilecs,
    assert_as_near,
    build,
    check,
    differentiate,
    distance,
    leaves_alone,
    make_batch,
    narrow,
)
from torch import nn
from transformers.loss.loss_utils import LOSS_MAPPING
from transformers.masking_utils import create_causal_mask
from transformers.models.llama import modeling_llama as llama
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

import tilec
from tilec.ops._rotate_half import rotate_half

# A warning that no test expects means that tilec's kernels did not run.
pytestmark = pytest.mark.filterwarnings("error:tilec.patch")

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"
SMOLLM2_SIZES = {
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "head_dim": 64,
    "vocab_size": 49152,
    "initializer_range": 1 / 24,
    "tie_word_embeddings": True,
}


@pytest.mark.parametrize("kind", ["plain", "left", "right", "holes", "packed"])
@pytest.mark.parametrize("family", ["llama", "mistral"])
def test_masks(device, family, kind):
    model = build(family, device)
    check(model, make_batch(model, kind))


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("qwen2", {}),
        ("qwen3", {}),
        ("llama", {"attention_bias": True, "tie_word_embeddings": True}),
        ("llama", {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 100.0}}),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 4.0}, "max_position_embeddings": 16}),
        ("llama", {"is_causal": False}),
        ("smollm3", {"no_rope_layer_interval": 2}),
    ],
)
def test_families(device, family, options):
    model = build(family, device, **options)
    check(model, make_batch(model, "right"))


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("family", ["llama", "qwen3"])
def test_every_part_is_tilecs(family, attention):
    assert_all_is_tilecs(tilec.patch(narrow(build(family, attention=attention))))


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_gradient_checkpointing(device, is_reentrant):
    model = build("llama", device)
    options = {"use_reentrant": is_reentrant}
    check(model, make_batch(model, "packed"), lambda model: model.gradient_checkpointing_enable(options))


def test_frozen_weights(device):
    def freeze(model):
        for name, each in model.named_parameters():
            each.requires_grad = "1.mlp.up" in name or "0.mlp.down" in name

    model = build("llama", device)
    check(model, make_batch(model), freeze)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(device, dtype):
    model = build("qwen3", device)
    batch, ours = make_batch(model, "left"), tilec.patch(copy.deepcopy(model))
    with torch.autocast(device, dtype):
        results = differentiate(ours, batch), differentiate(model, batch)
    assert_as_near(*results, differentiate(model, batch))


def compile_and_keep(module, device, **options):
    """Returns the list that the code of its graphs will go into."""
    torch.compiler.reset()
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph.code)
        return torch._dynamo.lookup_backend("inductor" if device == "cuda" else "aot_eager")(graph, inputs)

    module.compile(backend=backend, **options)
    return graphs


@functools.cache
def can_compile_a_whole_model():
    model = build(num_hidden_layers=1)
    with suppress(torch._dynamo.exc.Unsupported):
        return bool(torch.compile(model, backend="eager", fullgraph=True)(**make_batch(model, length=4)))
    return False


@pytest.mark.parametrize(("kind", "attention"), [("left", "sdpa"), ("packed", "eager")])
def test_compiled(device, kind, attention):
    model = build("mistral", device, attention, num_hidden_layers=1)
    batch, ours = make_batch(model, kind), tilec.patch(narrow(model))
    if not can_compile_a_whole_model():
        pytest.skip("this PyTorch cannot compile a model of this transformers, patched or not")
    graphs = compile_and_keep(ours, device, fullgraph=True)
    assert_as_near(*(differentiate(each, batch) for each in (ours, narrow(model), model)))
    parts = "attention_forward", "add_and_norm", "rotate_half", "gated_mlp_rows", "cross_entropy_rows"
    assert all(f"tilec.{each}" in graphs[0] for each in parts)


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_each_layer_compiled(attention, monkeypatch):
    model = build("llama", attention=attention, num_hidden_layers=1)
    batch, ours = make_batch(model, "right", length=12), tilec.patch(narrow(model))
    graphs = compile_and_keep(ours.model.layers[0], "cpu")
    assert_as_near(*(differentiate(each, batch) for each in (ours, narrow(model), model)))
    assert all(f"tilec.{each}" in "".join(graphs) for each in ("attention_forward", "rotate_half", "gated_mlp_rows"))
    monkeypatch.setattr(llama.LlamaMLP, "forward", doubled(llama.LlamaMLP.forward))
    with leaves_alone("an MLP: something has replaced its code"):
        assert_as_near(*(differentiate(each, batch) for each in (ours, narrow(model), model)))


def test_rotation_by_unlike_halves(device):
    q, k = (torch.randn(2, heads, 5, 12, device=device) for heads in (3, 1))
    cos, sin = torch.randn(2, 2, 5, 12, device=device)
    got = with_gradients(lambda q, k: torch.cat(rotate_half(q, k, cos, sin, False), 1), q, k)
    want = with_gradients(lambda q, k: torch.cat(apply_rotary_pos_emb(q, k, cos, sin), 1), q, k)
    torch.testing.assert_close(got, want)


def test_loss_options(device):
    ours = tilec.patch(narrow(build("llama", device))).loss_function
    logits, labels = torch.randn(2, 7, 120, device=device).bfloat16(), torch.randint(4, (2, 7), device=device)
    counts = [{"num_items_in_batch": each} for each in (50, torch.tensor(9))]
    for options in ({}, {"ignore_index": 2}, {"shift_labels": labels}, *counts):
        want = transformers.loss.loss_utils.ForCausalLMLoss(logits, labels, 120, **options)
        torch.testing.assert_close(ours(logits, labels, 120, **options), want)
    assert ours(logits, torch.full_like(labels, -100), 120).isnan()


@pytest.mark.parametrize("cache", ["dynamic", "static"])
@pytest.mark.parametrize(
    ("family", "kind", "options"),
    [("llama", "plain", {}), ("mistral", "left", {}), ("qwen2", "left", {"prefill_chunk_size": 4})],
)
def test_generation(device, family, kind, options, cache):
    model = build(family, device).eval()
    batch = make_batch(model, kind, length=7)
    text = torch.randint(120, (2, 13), device=device)
    options = options | {
        "attention_mask": batch.get("attention_mask"),
        "max_new_tokens": 6,
        "cache_implementation": cache,
        "disable_compile": True,
        "prefix_allowed_tokens_fn": lambda row, tokens: [int(text[row, len(tokens)])],
        "output_logits": True,
        "return_dict_in_generate": True,
    }
    ours, theirs, exact = (
        torch.stack(each.generate(batch["input_ids"], **options).logits)
        for each in (tilec.patch(narrow(model)), narrow(model), model)
    )
    assert distance(ours, exact) <= 2 * distance(theirs, exact)


@pytest.mark.parametrize(("family", "attention"), [("llama", "sdpa"), ("qwen3", "eager")])
def test_continuous_batching(family, attention, monkeypatch):
    if not importlib.util.find_spec("psutil"):  # The library would find no free memory.
        name = "transformers.generation.continuous_batching.cache.get_device_and_memory_breakdown"
        monkeypatch.setattr(name, lambda: (torch.device("cpu"), 1 << 30, 0, 0))

    def generate(model):
        limits = transformers.ContinuousBatchingConfig(num_blocks=8, max_batch_tokens=32, return_logprobs=True)
        choices = transformers.GenerationConfig(max_new_tokens=3, do_sample=False, eos_token_id=-1)
        results = model.generate_batch(prompts, choices, continuous_batching_config=limits, progress_bar=False)
        return list(results.values())

    model, prompts = build(family, attention=attention).eval(), [[5, 9, 2, 77, 31], [8, 1], [44, 3, 100]]
    ours = tilec.patch(narrow(model))
    results = generate(copy.deepcopy(ours)) + generate(ours)
    assert [len(each.generated_tokens) for each in results] == [3] * 6
    for each in results:
        chosen = torch.tensor(each.generated_tokens)
        logits = model(torch.tensor([each.prompt_ids + each.generated_tokens[:-1]])).logits[0, -3:]
        wanted = logits.log_softmax(-1)[range(3), chosen]
        torch.testing.assert_close(torch.tensor(each.logprobs), wanted, atol=0.1, rtol=0)
    assert_all_is_tilecs(ours)


def test_blocks_over_packed_sequences():
    def make_mask(model):
        inputs = model.config, torch.zeros(1, 8, 64), None, None, torch.tensor([[0, 1, 2, 3, 4, 0, 1, 2]])
        return create_causal_mask(*inputs, block_sequence_ids=torch.tensor([[-1, 0, 0, 0, -1, -1, -1, -1]]))

    model = build()
    assert torch.equal(make_mask(tilec.patch(narrow(model))).spell_out(1, 8, 8, "cpu"), make_mask(model))


class Adapter(nn.Linear):
    def forward(self, x):
        return super().forward(x) * 2


def hook(name, register="register_forward_hook", function=lambda module, args, output: output * 2):
    return lambda model: getattr(model.model.layers[0].get_submodule(name), register)(function)


@pytest.mark.parametrize(
    ("options", "change", "said"),
    [
        ({"hidden_act": "relu"}, None, ["not a plain SiLU"]),
        ({"mlp_bias": True}, None, ["has a bias"]),
        ({}, hook("mlp.up_proj"), ["has a hook"]),
        ({}, hook("mlp.down_proj", "register_full_backward_pre_hook", lambda _, dy: (dy[0] * 2,)), ["has a hook"]),
        ({}, hook("mlp.act_fn"), ["not a plain SiLU"]),
        ({}, hook("post_attention_layernorm"), []),
        ({}, hook("self_attn.k_proj"), []),
        ({}, lambda model: setattr(model.model.layers[1].mlp.gate_proj, "__class__", Adapter), ["not a plain Linear"]),
    ],
)
def test_what_the_mlp_cannot_fuse(options, change, said):
    model = build(**options)
    with leaves_alone(*said):
        check(model, make_batch(model), change or (lambda model: None))


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize(("family", "kind"), [("llama", "plain"), ("llama", "packed"), ("mistral", "left")])
def test_float32_with_dropout(family, kind, attention):
    model = build(family, attention=attention, attention_dropout=0.3)
    batch = make_batch(model, kind)
    with leaves_alone(
        f"attention: it {'has dropout' if attention == 'eager' else 'is not in one 16-bit'}",
        "MLP: they are not of one 16-bit type",
    ):
        got = differentiate(tilec.patch(copy.deepcopy(model)), batch)
    torch.testing.assert_close(got, differentiate(model, batch), atol=1e-4, rtol=1e-4)


def set_on(name, **values):
    return lambda model: vars(model.model.layers[0].get_submodule(name)).update(values)


def scale_in_place(module, args, output):
    (output[0] if isinstance(output, tuple) else output).mul_(2)


LATER_CHANGES = {
    "is_causal": set_on("self_attn", is_causal=False),
    "is_causal of the configuration": lambda model: setattr(model.config, "is_causal", False),
    "scaling": set_on("self_attn", scaling=1.0),
    "eps": set_on("post_attention_layernorm", variance_epsilon=3.0),
    "a swapped norm": lambda model: setattr(model.model.layers[0], "post_attention_layernorm", nn.Tanh()),
} | {
    f"a hook on {name}": hook(name, function=scale_in_place)
    for name in ("", "mlp", "self_attn", "input_layernorm", "post_attention_layernorm")
}


@pytest.mark.parametrize("change", LATER_CHANGES.values(), ids=LATER_CHANGES)
def test_each_call_reads_the_model_again(change):
    model = build()
    check(model, make_batch(model, length=12), change)


@pytest.mark.parametrize(("attention", "kind"), [("eager", "plain"), ("sdpa", "right"), ("sdpa", "packed")])
def test_is_causal_counts_only_where_there_is_no_mask(attention, kind):
    model = build(attention=attention)
    check(model, make_batch(model, kind, length=12), LATER_CHANGES["is_causal"])


def doubled(function):
    def replacement(*args, **kwargs):
        result = function(*args, **kwargs)
        return (2 * result[0], *result[1:]) if isinstance(result, tuple) else 2 * result

    return replacement


@pytest.mark.parametrize(
    ("attention", "owner", "name"),
    [
        *(
            ("sdpa", getattr(llama, f"Llama{name}"), "forward")
            for name in ("RMSNorm", "MLP", "Attention", "DecoderLayer")
        ),
        ("sdpa", llama, "apply_rotary_pos_emb"),
        ("sdpa", llama, "rotate_half"),
        ("eager", llama, "eager_attention_forward"),
        ("sdpa", llama.ALL_ATTENTION_FUNCTIONS._global_mapping, "sdpa"),
        ("sdpa", LOSS_MAPPING, "ForCausalLM"),
    ],
)
def test_code_that_is_replaced_later_runs(attention, owner, name, monkeypatch):
    model = build(attention=attention)
    theirs, ours, batch = narrow(model), tilec.patch(narrow(model)), make_batch(model, length=12)
    if isinstance(owner, dict):
        monkeypatch.setitem(owner, name, doubled(owner[name]))
    else:
        monkeypatch.setattr(owner, name, doubled(getattr(owner, name)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "tilec.patch .* something has replaced its code")
        assert_as_near(*(differentiate(each, batch) for each in (ours, theirs, model)))


@pytest.mark.parametrize("is_early", [True, False], ids=["before", "after"])
@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (nn.Linear, "forward"),
        (transformers.activations.SiLUActivation, "forward"),
        *((nn.functional, name) for name in ("linear", "silu", "scaled_dot_product_attention")),
        (torch, "rsqrt"),
    ],
)
def test_replaced_functions_of_pytorch_run(owner, name, is_early, monkeypatch):
    model = build(attention="sdpa", num_hidden_layers=1)
    theirs, ours, batch = narrow(model), narrow(model), make_batch(model, length=4)
    if not is_early:
        tilec.patch(ours)
    monkeypatch.setattr(owner, name, doubled(getattr(owner, name)))
    warnings.filterwarnings("ignore", "tilec.patch")
    if is_early:
        tilec.patch(ours)
    assert_as_near(*(differentiate(each, batch) for each in (ours, theirs, model)))


def test_options_that_the_kernels_lack():
    model = build(attention="eager")
    with leaves_alone("its scaling is not a positive number"):
        check(model, make_batch(model, length=12), set_on("self_attn", scaling=-0.25))


def test_the_configuration_stays_shared():
    model = narrow(build(attention="eager"))
    config, batch = model.config, make_batch(model, length=12)
    tilec.patch(model)
    config.output_attentions, model.config.use_cache = True, False
    with leaves_alone("asks for its weights"):
        assert len(model(**batch).attentions) == 2
    assert (config.use_cache, config._attn_implementation, model.config) == (False, "eager", config)
    assert tilec.unpatch(model).config is config


def test_callers_mask():
    model = build()
    batch = make_batch(model) | {"attention_mask": (torch.rand(2, 1, 40, 40) < 0.5) | torch.eye(40, dtype=torch.bool)}
    with leaves_alone("the caller made the mask"):
        got = tilec.patch(copy.deepcopy(model))(**batch).logits
    torch.testing.assert_close(got, model(**batch).logits, atol=1e-4, rtol=1e-4)


def test_deterministic_algorithms():
    model = build()
    torch.use_deterministic_algorithms(True)
    try:
        check(model, make_batch(model))
    finally:
        torch.use_deterministic_algorithms(False)


def test_cache_pruned_in_one_layer():
    def continue_text(model):
        cache = model(tokens[:, :-1]).past_key_values
        layer = cache.layers[0]
        layer.keys, layer.values = layer.keys[:, :, 30:], layer.values[:, :, 30:]
        return model(tokens[:, -1:], past_key_values=cache).logits

    model = build()
    tokens = make_batch(model)["input_ids"]
    ours, theirs, exact = map(continue_text, (tilec.patch(narrow(model)), narrow(model), model))
    assert distance(ours, exact) <= 2 * distance(theirs, exact)


def test_bidirectional_for_one_call():
    model = build("mistral")
    check(model, make_batch(model) | {"is_causal": False})


def test_attention_weights_and_hidden_states():
    model = narrow(build(attention="eager"))
    batch = make_batch(model, "right") | {"output_attentions": True, "output_hidden_states": True}
    with leaves_alone("asks for its weights"):
        got, want = tilec.patch(copy.deepcopy(model))(**batch), model(**batch)
    for key in ("attentions", "hidden_states"):
        ours, theirs = torch.stack(got[key]), torch.stack(want[key])
        assert distance(ours, theirs) < 0.03 * theirs.norm()


def test_other_peoples_changes_stay(monkeypatch):
    model = build(attention="flex_attention")
    model.loss_function = loss = lambda **_: 0
    model.model.norm.forward = torch.tanh
    monkeypatch.setattr(type(model.model.layers[0].mlp), "forward", lambda self, x: x)
    with leaves_alone("'flex_attention'", "loss of", "replaced its forward", r"MLP in LlamaMLP.*\(2 times\)"):
        tilec.patch(model)
    tilec.unpatch(model)
    assert (model.loss_function, model.config._attn_implementation) == (loss, "flex_attention")


def describe(model):
    modules = [(type(each), sorted(vars(each))) for each in model.modules()]
    return modules, model.config._attn_implementation, model.loss_function


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_undoing(attention):
    model = narrow(build(attention=attention))
    sibling, batch = type(model)(model.config), make_batch(model)
    before, logits = describe(model), model(**batch).logits
    assert tilec.patch(tilec.patch(model)) is model
    assert describe(sibling) == before != describe(model)
    twin = copy.deepcopy(model)
    assert describe(tilec.unpatch(tilec.unpatch(model))) == before != describe(twin)
    assert torch.equal(model(**batch).logits, logits)


def test_saving(tmp_path):
    model = narrow(build())
    model.save_pretrained(tmp_path / "before")
    tilec.patch(model).save_pretrained(tmp_path / "after")
    before, after = ({f.name: f.read_bytes() for f in (tmp_path / each).iterdir()} for each in ("before", "after"))
    assert before == after

    torch.save(model, file := io.BytesIO())
    loaded, batch = torch.load(io.BytesIO(file.getvalue()), weights_only=False), make_batch(model)
    assert torch.equal(loaded(**batch).loss, model(**batch).loss)


def test_refusals():
    for wrong in ("gpt2", nn.Linear(2, 2)):
        with pytest.raises(TypeError, match="must be or hold a model of transformers"):
            tilec.patch(wrong)
    model = tilec.patch(build())
    model.model.norm.forward = model.model.norm.forward
    with pytest.raises(ValueError, match=r"'model\.norm' has been wrapped"):
        tilec.unpatch(model)
    assert model.config._attn_implementation == "tilec"


def test_needs_transformers_only_when_called(run_python):
    printed = run_python("""
        import sys, types
        from tilec import *
        assert not {"torch", "transformers"} & set(sys.modules)
        for library in (None, types.SimpleNamespace(__version__="4.57.0")):
            sys.modules["transformers"] = library
            try:
                patch(None)
            except ImportError as error:
                print(error)
    """)
    assert "pip install 'tilec[transformers]'" in printed and "5.17 or later, but this is 4.57.0" in printed


@pytest.mark.slow
def test_real_weights():
    try:
        model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
        tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    except OSError:
        pytest.skip(f"cannot download {SMOLLM2}")
    text = (
        "A compiler reads a program, works out what it means, and writes another that means the same but runs faster. "
        "The best ones also explain, in plain words, what they could not do and why."
    )
    tokens = tokenizer(text, return_tensors="pt").input_ids[:, :32]
    assert tokens.shape == (1, 32)
    # The first token has huge activations, so a few roundings make up most of each error.
    check(model, {"input_ids": tokens, "labels": tokens}, each_within=10)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["plain", "left", "right", "packed"])
def test_whole_architecture(kind):
    model = build("llama", "cuda", **SMOLLM2_SIZES)
    check(model, make_batch(model, kind, length=333), each_within=2)


@pytest.mark.gpu
def test_loss_curve():
    def train(model):
        optimizer, losses = torch.optim.AdamW(model.parameters(), lr=2e-4, fused=True), []
        for batch in batches:
            losses.append(differentiate(model, batch)[0])
            optimizer.step()
        return torch.stack(losses)

    model = build("llama", "cuda", **SMOLLM2_SIZES)
    batches = [make_batch(model, ("plain", "right", "left")[step % 3], length=256) for step in range(50)]
    for batch in batches:  # Few tokens occur, so there is something to learn.
        batch["input_ids"] %= 64
        batch["labels"] = torch.where(batch["labels"] < 0, -100, batch["input_ids"])
    ours, theirs = train(tilec.patch(narrow(model))), train(narrow(model))
    gap = (ours / theirs - 1).abs().max()
    print(f"loss from {theirs[0]:.3f} to {theirs[-1]:.3f}, and to {ours[-1]:.3f} patched; largest gap {gap:.2%}")
    assert theirs[-1] < 0.6 * theirs[0]
    assert gap < 0.01
