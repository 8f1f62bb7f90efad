"""In training, a patched model fuses its head with its loss, and computes its logits only if they are read."""

import pickle

import pytest
import torch
from models import assert_as_near, build, check, leaves_alone, list_operations, make_batch, narrow
from torch import nn

import tilec

pytestmark = pytest.mark.filterwarnings("error:tilec.patch")

FUSED = "tilec.reduced_head_loss"


@pytest.mark.parametrize(("family", "options"), [("llama", {}), ("granite", {"logits_scaling": 3.0})])
def test_the_logits_are_not_computed(family, options):
    model = tilec.patch(narrow(build(family, num_hidden_layers=1, **options)))
    batch = make_batch(model)
    assert FUSED in list_operations(model, batch)
    logits = model(**batch).logits
    assert (logits.shape, logits.dtype, logits.requires_grad) == ((2, 40, 120), torch.bfloat16, True)
    assert logits.float().source is not None and logits.source is not None
    assert type(model(batch["input_ids"]).logits) is torch.Tensor
    assert FUSED not in list_operations(model.eval(), batch)


def test_a_model_that_checkpoints_makes_its_logits_again():
    model = build(num_hidden_layers=1)
    model.gradient_checkpointing_enable()
    batch = make_batch(model)
    check(model, batch, within=1.5)
    seen = list_operations(tilec.patch(narrow(model)), batch)
    assert "tilec.weight_gradient" in seen and FUSED not in seen


def test_logits_that_are_read_after_a_step_are_the_old_ones():
    model = tilec.patch(narrow(build(num_hidden_layers=1)))
    batch = make_batch(model)
    want, output = model(batch["input_ids"]).logits, model(**batch)
    output.loss.backward()
    model.lm_head.weight.data.zero_()
    assert output.logits.tolist() == want.tolist() and torch.equal(pickle.loads(pickle.dumps(output.logits)), want)
    assert (output.logits.float().numpy(force=True) == want.float().numpy(force=True)).all()
    output.logits[0] = 0
    assert torch.equal(output.logits.mul_(2)[1], 2 * want[1]) and not output.logits[0].any()


def test_gradients_flow_through_the_logits_too():
    def run(model):
        output = model(**batch, num_items_in_batch=50)
        (output.loss + output.logits.float().logsumexp(-1).square().mean()).backward()
        return output.loss, output.logits, {name: each.grad for name, each in model.named_parameters()}

    model = build(num_hidden_layers=1, tie_word_embeddings=True)
    batch = make_batch(model)
    assert_as_near(*map(run, (tilec.patch(narrow(model)), narrow(model), model)), within=1.5)


def test_a_hook_on_the_head_runs():
    model = build(num_hidden_layers=1)
    check(model, make_batch(model), lambda model: model.lm_head.register_forward_hook(lambda *args: args[2].tanh()))


class Lora(nn.Module):
    def __init__(self, base):
        super().__init__()
        self.base, self.a = base, nn.Parameter(0.1 * torch.randn(base.in_features, 4))
        self.b = nn.Parameter(0.1 * torch.randn(4, base.out_features))

    def forward(self, x):
        return self.base(x) + x @ self.a @ self.b


def test_adapters_of_the_users_own_keep_all_but_their_projections():
    model = build(num_hidden_layers=1).requires_grad_(False)
    for module in list(model.model.modules()):
        for name, child in list(module.named_children()):
            if isinstance(child, nn.Linear):
                setattr(module, name, Lora(child))
    batch = make_batch(model)
    with leaves_alone("the projections of an MLP"):
        check(model, batch, within=1.5)
        seen = list_operations(tilec.patch(narrow(model)), batch)
    parts = "attention_forward", "add_and_norm", "rotate_half", "swiglu_alike", "head_losses"
    assert {f"tilec.{each}" for each in parts} <= seen


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"target": torch.zeros(3)}, TypeError, "'target' must hold the numbers of classes"),
        ({"weight": torch.ones(5, 9)}, ValueError, r"'weight' must be \[classes, 8\]"),
        ({"weight": torch.ones(5, 8).half()}, TypeError, "'weight' must be of torch.float32"),
    ],
)
def test_the_operator_names_a_wrong_argument(change, error, message):
    arguments = {"x": torch.ones(3, 8), "weight": torch.ones(5, 8), "target": torch.arange(3)}
    with pytest.raises(error, match=message):
        tilec.ops.linear_cross_entropy(**arguments | change)


@pytest.mark.parametrize("recompute", [True, False])
def test_a_graph_that_is_kept_gives_the_same_gradients_again(recompute):
    x, weight = torch.randn(9, 8, requires_grad=True), torch.randn(12, 8, requires_grad=True)
    loss = 3 * tilec.ops.linear_cross_entropy(x, weight, torch.arange(9), reduction="sum", recompute=recompute)
    first = [each.clone() for each in torch.autograd.grad(loss, (x, weight), retain_graph=True)]
    torch.testing.assert_close(list(torch.autograd.grad(loss, (x, weight))), first, rtol=0, atol=0)


def test_attentions_projections_are_one_operator_unless_one_has_a_hook():
    model = tilec.patch(narrow(build("qwen2", num_hidden_layers=1)))
    batch, calls = make_batch(model), []
    assert {"tilec.project_rows", "tilec.project_back"} <= list_operations(model, batch)
    model.model.layers[0].self_attn.k_proj.register_forward_hook(lambda *_: calls.append(1))
    assert "tilec.project_rows" not in list_operations(model, batch) and calls == [1]


def test_the_gradient_by_a_transposed_weight_is_transposed_too():
    x, weight = torch.randn(6, 8), torch.randn(2, 4, 8, requires_grad=True)
    for y in (
        tilec.ops.grouped_matmul(x, weight.mT, torch.tensor([2, 6])),
        tilec.ops.matmul(x.view(2, 3, 8), weight.mT),
    ):
        assert torch.autograd.grad(y.sum(), weight)[0].is_contiguous()
