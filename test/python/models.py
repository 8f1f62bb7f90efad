"""Small models of `transformers`, and how a patched one is held to the same model unpatched."""

import copy
import re
import warnings
from contextlib import contextmanager

import pytest
import torch
import transformers

import tilec

TINY = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "vocab_size": 120,
    "initializer_range": 0.15,  # Large enough for a wrong mask or angle to show.
    "bos_token_id": None,
    "eos_token_id": None,
    "pad_token_id": None,
}
FAMILIES = {
    "llama": {},
    "mistral": {"sliding_window": 9},
    "qwen2": {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1},
    "qwen3": {},
}


def build(family="llama", device="cpu", attention="sdpa", **options):
    config = transformers.AutoConfig.for_model(family, **TINY | FAMILIES.get(family, {}) | options)
    with torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    for each in model.parameters():
        if each.ndim == 1:
            each.data += 0.2 * torch.randn_like(each)
    return model.train()


def narrow(model):
    """A copy with weights in bf16. Its angles stay in f32, as they do when a model is loaded."""
    model = copy.deepcopy(model)
    for each in model.parameters():
        each.data = each.data.bfloat16()
    return model


def make_batch(model, kind="plain", length=40):
    tokens = torch.randint(model.config.vocab_size, (2, length), device=model.device)
    batch = {"input_ids": tokens, "labels": tokens.clone(), "use_cache": False}
    at = torch.arange(length, device=model.device)
    if kind == "packed":
        batch["position_ids"] = torch.stack([at % 17, torch.where(at < 3, at, at - 3)])
    elif kind != "plain":
        row = {"left": at >= length // 3, "right": at < length // 2, "holes": at % 5 != 3}[kind]
        batch["attention_mask"] = torch.stack([row, at >= 0]).long()
        # What a token that sees nothing predicts depends on which of PyTorch's kernels runs.
        batch["labels"][0, : length // 3 + 1] = -100
    return batch


def differentiate(model, batch):
    model.zero_grad()
    torch.manual_seed(1)
    output = model(**batch)
    output.loss.backward()
    sees = batch["attention_mask"].cumsum(1) > 0 if "attention_mask" in batch else slice(None)
    logits = output.logits[sees] if batch.get("attention_mask", torch.ones(1, 1)).ndim == 2 else output.logits
    gradients = {name: each.grad for name, each in model.named_parameters() if each.requires_grad}
    return output.loss.detach(), logits.detach(), gradients


def distance(got, want):
    return (got.float() - want.float()).norm(dim=-1).norm().item()


def assert_as_near(ours, theirs, exact, within=2, each_within=3):
    """Logits and gradients are at most `within` times as far from `exact`. One weight's is more a matter of luck."""
    errors = torch.tensor([[distance(x[2][name], want) for x in (ours, theirs)] for name, want in exact[2].items()])
    logits = distance(ours[1], exact[1]) / distance(theirs[1], exact[1])
    gradients, worst = errors[:, 0].norm() / errors[:, 1].norm(), (errors[:, 0] / errors[:, 1]).max()
    print(f"error over the unpatched model's: logits {logits:.2f}, gradients {gradients:.2f}, worst weight {worst:.2f}")
    assert (ours[0].dtype, ours[1].dtype) == (theirs[0].dtype, theirs[1].dtype)
    assert ours[0].item() == pytest.approx(exact[0].item(), rel=2e-2)
    assert logits <= within and gradients <= within and worst <= each_within


def check(model, batch, change=lambda model: None, **bounds):
    """`change` comes after the patch."""
    theirs, ours = narrow(model), tilec.patch(narrow(model))
    for each in (model, theirs, ours):
        change(each)
    assert_as_near(differentiate(ours, batch), differentiate(theirs, batch), differentiate(model, batch), **bounds)


@contextmanager
def leaves_alone(*patterns):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    for pattern in patterns:
        assert re.search(pattern, "\n".join(str(each.message) for each in caught))


def list_operations(model, batch):
    """The names of those that a step of training dispatches."""
    seen = set()

    class Record(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.add(re.sub(r"(_[0-9a-f]{8})?\.default", "", str(function)))
            return function(*args, **kwargs or {})

    with Record():
        model(**batch).loss.backward()
    return seen


def assert_all_is_tilecs(model):
    seen = list_operations(model, make_batch(model, length=12))
    parts = "attention_forward", "norm", "add_and_norm", "rotate_half", "gated_mlp_rows", "cross_entropy_rows"
    assert {f"tilec.{each}" for each in parts} <= seen
    assert not re.search("aten[.](rsqrt|silu|neg|_(log_)?softmax|_scaled_dot)", " ".join(seen))
