"""The `forward` of each patched module. Each falls back on the one that it replaces."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import SiLUActivation

from tilec import ops
from tilec._patch.calls import HALVES, ODD_TENSORS, are_plain, can_bypass, say_left_alone
from tilec.ops._gated_mlp import gated_mlp
from tilec.ops._operator import follow_autocast
from tilec.ops._rotate_half import rotate_half

Forward = Callable[..., Any]

PART = "_tilec_part"  # The attribute of a patched class that has its key in MAKERS.


def make_norm(original: Forward) -> Forward:
    def forward(self: nn.Module, hidden_states: Tensor) -> Tensor:
        if not are_plain(hidden_states, self.weight) or self.weight.shape != hidden_states.shape[-1:]:
            say_left_alone("a norm", ODD_TENSORS)
            return original(self, hidden_states)
        x = hidden_states.to(torch.promote_types(hidden_states.dtype, self.weight.dtype))
        return ops.rms_norm(x, self.weight, eps=self.variance_epsilon)

    return forward


def find_obstacle_to_fusion(linears: tuple[nn.Module, ...]) -> str | None:
    for each in linears:
        if type(each) is not nn.Linear or not are_plain(each.weight):
            return "one is not a plain Linear"
        if not can_bypass(each):
            return "one has a hook"
        if each.bias is not None:
            return "one has a bias"
    return None


def make_mlp(original: Forward) -> Forward:
    def forward(self: nn.Module, x: Tensor) -> Tensor:
        if type(self.act_fn) not in (SiLUActivation, nn.SiLU) or not can_bypass(self.act_fn):
            say_left_alone("an MLP", "its activation is not a plain SiLU")
            return original(self, x)
        if not are_plain(x):
            say_left_alone("an MLP", ODD_TENSORS)
            return original(self, x)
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
        return self.down_proj(ops.swiglu(gate, up) if is_plain else self.act_fn(gate) * up)

    return forward


def add_and_normalize(norm: nn.Module, x: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
    """`norm(x + residual)`, and that sum."""
    is_ours = getattr(type(norm), PART, None) == "norm" and can_bypass(norm)
    if is_ours and are_plain(x, residual, norm.weight) and x.dtype == residual.dtype == norm.weight.dtype:
        return ops.rms_norm(x, norm.weight, eps=norm.variance_epsilon, residual=residual)
    total = residual + x
    return norm(total), total


def make_decoder_layer(original: Forward) -> Forward:
    def forward(self: nn.Module, hidden_states: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if args or "attention_mask" not in kwargs:
            return original(self, hidden_states, *args, **kwargs)
        attended, _ = self.self_attn(hidden_states=self.input_layernorm(hidden_states), **kwargs)
        normalized, total = add_and_normalize(self.post_attention_layernorm, attended, hidden_states)
        return total + self.mlp(normalized)

    return forward


def can_rotate(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> bool:
    if not are_plain(q, k, cos, sin) or cos.requires_grad or sin.requires_grad or q.dtype != k.dtype:
        return False
    # A wider table would widen the results, but under autocast attention narrows them again.
    keeps_type = q.dtype == cos.dtype or torch.is_autocast_enabled(q.device.type)
    return bool(keeps_type and q.ndim == 4 and cos.ndim == 3 and q.shape[2:] == k.shape[2:] == cos.shape[1:])


def make_attention(original: Any) -> Forward:
    """Families differ in norms, biases and windows, so this is their own code, with one global name rebound."""
    theirs = original.__globals__["apply_rotary_pos_emb"]

    def rotate(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, unsqueeze_dim: int = 1) -> Any:
        if unsqueeze_dim == 1 and can_rotate(q, k, cos, sin):
            return rotate_half(q, k, cos.expand(q.shape[0], -1, -1), sin.expand(q.shape[0], -1, -1), False)
        say_left_alone("a rotary embedding", "its tables or tensors are of an unusual kind")
        return theirs(q, k, cos, sin, unsqueeze_dim)

    # torch.compile would look names up in the module that `__name__` gives.
    scope = {name: value for name, value in original.__globals__.items() if name != "__name__"}
    scope["apply_rotary_pos_emb"] = rotate
    forward = FunctionType(original.__code__, scope, "forward", original.__defaults__, original.__closure__)
    forward.__kwdefaults__ = original.__kwdefaults__
    return forward


MAKERS = {"norm": make_norm, "MLP": make_mlp, "residual sum": make_decoder_layer, "rotary embedding": make_attention}
