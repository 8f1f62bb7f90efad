"""A patched model computes `peft`'s LoRA within the products that it adapts."""

import peft
import pytest
import torch
from models import assert_as_near, build, check, differentiate, leaves_alone, list_operations, make_batch, narrow
from torch import nn

import tilec

pytestmark = pytest.mark.filterwarnings("error:tilec.patch")

FUSED = "tilec.adapted_rows"


def configure(**options):
    return peft.LoraConfig(r=8, lora_alpha=4, target_modules="all-linear", init_lora_weights=False, **options)


def adapt(family="llama", device="cpu", **options):
    return peft.get_peft_model(build(family, device, num_hidden_layers=1), configure(**options))


def narrow_the_base(model):
    """`peft` keeps the adapters of a 16-bit model in f32."""
    narrowed = narrow(model)
    for each, wide in zip(narrowed.parameters(), model.parameters(), strict=True):
        each.data = wide.data.clone() if each.requires_grad else each.data
    return narrowed


@pytest.mark.parametrize("family", ["llama", "qwen2", "phi3"])
def test_adapters_in_f32(device, family):
    model = adapt(family, device)
    batch, ours = make_batch(model), tilec.patch(narrow_the_base(model))
    assert_as_near(*(differentiate(each, batch) for each in (ours, narrow_the_base(model), model)), within=1.5)
    assert len(tilec.list_patched(ours)["adapter"]) == (4 if family == "phi3" else 7)
    seen = list_operations(ours, batch)
    assert {FUSED, "tilec.adapted_product", "tilec.swiglu_alike", "tilec.head_losses"} <= seen
    assert "aten.mm" not in seen


def test_dropout_draws_the_same_masks():
    model = adapt(lora_dropout=0.5)
    check(model, make_batch(model), within=1.5)


def find_layers(model):
    return [each for each in model.modules() if isinstance(each, peft.tuners.lora.Linear)]


CHANGES = {
    "scale": lambda layer: layer.scale_layer(3),
    "merge": lambda layer: layer.requires_grad_(False).merge(),
    "disable": lambda layer: layer.enable_adapters(False),
    "hook on the dropout": lambda layer: layer.lora_dropout["default"].register_forward_hook(lambda *args: -args[2]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_call_reads_the_adapter_again(change):
    def apply(model):
        for each in find_layers(model)[::2]:
            CHANGES[change](each)

    model = adapt()
    check(model, make_batch(model), apply, within=1.5)


def test_what_is_not_plain_lora_runs_its_own_code():
    def add_hook(model):
        find_layers(model)[0].lora_A["default"].register_forward_hook(lambda *args: args[2].tanh())

    model, several = adapt(), adapt()
    several.add_adapter("second", configure())
    several.base_model.set_adapter(["default", "second"])
    with leaves_alone("an adapter: a factor is not a plain Linear", "an adapter: it has several at once, or a variant"):
        check(model, make_batch(model), add_hook)
        for each in (several, adapt(use_dora=True)):
            check(each, make_batch(each))
    with leaves_alone("an adapter: it is wider than the float16"):
        layer = find_layers(tilec.patch(adapt()))[0]
        layer.base_layer.half()
        assert layer(torch.ones(3, 64).half()).dtype == torch.float16


def test_a_patched_model_merges_and_unloads():
    model = narrow(adapt())
    tokens = make_batch(model)["input_ids"]
    want = tilec.patch(model)(tokens).logits
    merged = model.merge_and_unload()
    assert type(merged.model.layers[0].mlp.up_proj) is nn.Linear
    assert (merged(tokens).logits - want).norm() < 0.05 * want.norm()
