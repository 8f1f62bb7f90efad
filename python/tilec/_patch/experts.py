"""The `forward` of a patched set of experts. The model's own router has chosen them."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.integrations import moe

from tilec import ops
from tilec._patch.activations import is_plain_activation
from tilec._patch.calls import ODD_TENSORS, REPLACED, Members, are_alike_halves, are_plain, say_left_alone
from tilec._patch.formulas import Experts
from tilec._patch.reach import Reach
from tilec._patch.recognition import Verdict
from tilec.ops._experts import gather_and_project, project_and_combine
from tilec.ops._gated_mlp import gated
from tilec.ops._moe import sort_by_expert
from tilec.ops._operator import follow_autocast
from tilec.ops._types import as_int32

# The library's other ways to compute what a family's own `forward` does, which is the one that a probe runs.
EQUALS = {name: Reach(getattr(moe, f"{name}_experts_forward")) for name in ("grouped_mm", "batched_mm")}


def find_obstacle_in_code(module: nn.Module, formula: Experts) -> str | None:
    name = module.config._experts_implementation
    if name is None or name == "eager":
        return None
    if name not in EQUALS:
        return f"they are '{name}'"
    if moe.ALL_EXPERTS_FUNCTIONS[name] is not EQUALS[name].functions[0] or not EQUALS[name].is_unchanged():
        return REPLACED
    layout = module.has_gate, module.has_bias, module.is_transposed, Experts.has_own_gate(module)
    return None if layout == (True, formula.has_bias, formula.is_transposed, formula.kind is None) else REPLACED


def find_obstacle_in_call(module: nn.Module, formula: Experts, x: Tensor, chosen: Tensor, shares: Tensor) -> str | None:
    weights = [getattr(module, name) for name in formula.list_weights()]
    if formula.kind is not None and not is_plain_activation(module.act_fn, formula.kind):
        return "their activation is not a plain SiLU or GELU"
    if not are_plain(x, shares, *weights) or type(chosen) is not Tensor:
        return ODD_TENSORS
    if x.ndim != 2 or chosen.ndim != 2 or chosen.shape != shares.shape or weights[0].shape[0] != module.num_experts:
        return "their tensors have unusual shapes"
    return None if are_alike_halves(x, *weights) else "they are not of one 16-bit type"


def get_weight(module: nn.Module, formula: Experts, name: str) -> Tensor:
    weight = follow_autocast(getattr(module, name))
    return weight if formula.is_transposed else weight.mT


def add_bias(y: Tensor, bias: Tensor, ends: Tensor) -> Tensor:
    # As a product, the bias's gradient is summed in float32, and in a fixed order.
    row = torch.arange(y.shape[0], device=y.device)[:, None]
    is_its = (row < ends) & (row >= nn.functional.pad(ends[:-1], (1, 0)))
    return torch.addmm(y, is_its.to(y.dtype), follow_autocast(bias))


def compute(module: nn.Module, formula: Experts, x: Tensor, chosen: Tensor, shares: Tensor) -> Tensor:
    # The library names the expert after the last for those of other ranks. Its rows give zeros.
    rows, ends = sort_by_expert(as_int32(chosen).contiguous(), module.num_experts + 1)
    ends, down = ends[:-1], get_weight(module, formula, "down_proj")
    both = gather_and_project(follow_autocast(x), get_weight(module, formula, "gate_up_proj"), ends, rows)
    if formula.has_bias:
        both = add_bias(both, module.gate_up_proj_bias, ends)
    if formula.kind is None:
        hidden = module._apply_gate(both).to(both.dtype)
    else:
        gate, up = both.chunk(2, -1)
        hidden = gated(gate, up, formula.kind)
    if not formula.has_bias:
        return project_and_combine(hidden, down, shares, ends, rows).to(x.dtype)
    y = add_bias(ops.grouped_matmul(hidden, down, ends), module.down_proj_bias, ends)
    return ops.combine_tokens(y, rows, shares).to(x.dtype)


def make_experts(base: Any, formula: Experts, verdict: Verdict) -> Members:
    def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Tensor:
        obstacle = find_obstacle_in_code(self, formula) if verdict.stands(self) else REPLACED
        if obstacle is None and (kwargs or len(args) != 3):
            obstacle = "they are given other arguments than tokens, experts and weights"
        if obstacle := obstacle or find_obstacle_in_call(self, formula, *args):
            say_left_alone("experts", obstacle)
            return base.forward(self, *args, **kwargs)
        return compute(self, formula, *args)

    return {"forward": forward}
