"""The `forward` of each patched module. Each falls back on that of its `base` class, if the verdict on that no longer
stands, or if a call needs it.
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import SiLUActivation

from tilec import ops
from tilec._patch.calls import HALVES, ODD_TENSORS, REPLACED, are_plain, can_bypass, say_left_alone
from tilec._patch.formulas import DecoderLayer, Mlp, Norm
from tilec._patch.originals import LINEAR, SILU
from tilec._patch.recognition import Verdict
from tilec.ops._gated_mlp import gated_mlp
from tilec.ops._operator import follow_autocast

Members = dict[str, Any]


def make_norm(base: Any, formula: Norm, verdict: Verdict) -> Members:
    epsilon, keeps_type = formula.epsilon, formula.keeps_type

    def can_normalize(self: nn.Module, x: Tensor) -> bool:
        is_plain = are_plain(x, self.weight) and isinstance(getattr(self, epsilon), (int, float))
        return bool(is_plain and self.weight.shape == x.shape[-1:])

    def forward(self: nn.Module, hidden_states: Tensor) -> Tensor:
        stands = verdict.stands(self)
        if not stands or not can_normalize(self, hidden_states):
            say_left_alone("a norm", ODD_TENSORS if stands else REPLACED)
            return base.forward(self, hidden_states)
        x = hidden_states.to(torch.promote_types(hidden_states.dtype, self.weight.dtype))
        y = ops.rms_norm(x, self.weight, eps=getattr(self, epsilon), out_dtype=x.dtype)
        return y.to(hidden_states.dtype) if keeps_type else y

    def add_and_normalize(self: nn.Module, x: Tensor, residual: Tensor) -> tuple[Tensor, Tensor] | None:
        """`self(x + residual)` and that sum, if one kernel can give both."""
        if type(self).forward is not forward or not can_bypass(self) or not verdict.stands(self):
            return None
        is_alike = are_plain(residual) and x.shape == residual.shape and x.dtype == residual.dtype
        if not is_alike or not can_normalize(self, x) or x.dtype != self.weight.dtype:
            return None
        return ops.rms_norm(x, self.weight, eps=getattr(self, epsilon), residual=residual, out_dtype=x.dtype)

    return {"forward": forward, "_tilec_add_and_normalize": add_and_normalize}


def find_obstacle_to_fusion(linears: tuple[nn.Module, ...]) -> str | None:
    if not LINEAR.are_in_place():
        return REPLACED
    for each in linears:
        if type(each) is not nn.Linear or not are_plain(each.weight):
            return "one is not a plain Linear"
        if not can_bypass(each):
            return "one has a hook"
        if each.bias is not None:
            return "one has a bias"
    return None


def make_mlp(base: Any, formula: Mlp, verdict: Verdict) -> Members:
    activation_name = formula.activation

    def forward(self: nn.Module, x: Tensor) -> Tensor:
        if not verdict.stands(self) or not SILU.are_in_place():
            say_left_alone("an MLP", REPLACED)
            return base.forward(self, x)
        activation = getattr(self, activation_name)
        if type(activation) not in (SiLUActivation, nn.SiLU) or not can_bypass(activation):
            say_left_alone("an MLP", "its activation is not a plain SiLU")
            return base.forward(self, x)
        if not are_plain(x):
            say_left_alone("an MLP", ODD_TENSORS)
            return base.forward(self, x)
        linears = self.gate_proj, self.up_proj, self.down_proj
        obstacle = find_obstacle_to_fusion(linears)
        if obstacle is None:
            operands = [follow_autocast(each) for each in (x, *[linear.weight for linear in linears])]
            if operands[0].dtype in HALVES and all(each.dtype == operands[0].dtype for each in operands):
                return gated_mlp(*operands)
            obstacle = "they are not of one 16-bit type"
        say_left_alone("the projections of an MLP", obstacle)
        gate, up = self.gate_proj(x), self.up_proj(x)
        is_plain = are_plain(gate, up) and gate.dtype == up.dtype and gate.shape == up.shape
        return self.down_proj(ops.swiglu(gate, up) if is_plain else activation(gate) * up)

    return {"forward": forward}


def add_and_normalize(norm: nn.Module, x: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
    """`norm(x + residual)`, and that sum."""
    fused = getattr(type(norm), "_tilec_add_and_normalize", None)
    if fused is not None and (results := fused(norm, x, residual)) is not None:
        return results  # type: ignore[no-any-return]
    total = residual + x
    return norm(total), total


def make_decoder_layer(base: Any, formula: DecoderLayer, verdict: Verdict) -> Members:
    defaults, unused = dict(formula.defaults), formula.unused

    def forward(self: nn.Module, hidden_states: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if args or not verdict.stands(self):
            return base.forward(self, hidden_states, *args, **kwargs)
        options = {**defaults, **kwargs}
        for name in unused:
            options.pop(name, None)
        attended, _ = self.self_attn(hidden_states=self.input_layernorm(hidden_states), **options)
        normalized, total = add_and_normalize(self.post_attention_layernorm, attended, hidden_states)
        return total + self.mlp(normalized)

    return {"forward": forward}
