"""The `forward` of each patched module. Each falls back on that of its `base` class, if that is no longer
the `original` that the patch recognised, or if a call needs it.
"""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import SiLUActivation

from tilec import ops
from tilec._patch.calls import HALVES, ODD_TENSORS, REPLACED, are_plain, can_bypass, say_left_alone
from tilec.ops._gated_mlp import gated_mlp
from tilec.ops._operator import follow_autocast
from tilec.ops._rotate_half import rotate_half

Forward = Callable[..., Any]

PART = "_tilec_part"  # The attribute of a patched class that has its key in MAKERS.
KNOWN = "_tilec_known"  # The one that has `base`, `original` and the `forward` that was made of them.


def can_normalize(norm: nn.Module, x: Tensor) -> bool:
    is_plain = are_plain(x, norm.weight) and not isinstance(norm.variance_epsilon, Tensor)
    return bool(is_plain and norm.weight.shape == x.shape[-1:])


def make_norm(base: Any, original: Forward) -> Forward:
    def forward(self: nn.Module, hidden_states: Tensor) -> Tensor:
        if base.forward is not original:
            say_left_alone("a norm", REPLACED)
            return base.forward(self, hidden_states)
        if not can_normalize(self, hidden_states):
            say_left_alone("a norm", ODD_TENSORS)
            return original(self, hidden_states)
        x = hidden_states.to(torch.promote_types(hidden_states.dtype, self.weight.dtype))
        return ops.rms_norm(x, self.weight, eps=self.variance_epsilon, out_dtype=x.dtype)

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


def make_mlp(base: Any, original: Forward) -> Forward:
    def forward(self: nn.Module, x: Tensor) -> Tensor:
        if base.forward is not original:
            say_left_alone("an MLP", REPLACED)
            return base.forward(self, x)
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


def is_our_norm(norm: nn.Module) -> bool:
    """Whether calling it would run the `forward` of `make_norm`, and nothing else."""
    if getattr(type(norm), PART, None) != "norm" or not can_bypass(norm):
        return False
    base, original, ours = getattr(type(norm), KNOWN)
    return base.forward is original and type(norm).forward is ours


def add_and_normalize(norm: nn.Module, x: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
    """`norm(x + residual)`, and that sum."""
    is_alike = are_plain(residual) and x.shape == residual.shape and x.dtype == residual.dtype
    if is_alike and is_our_norm(norm) and can_normalize(norm, x) and x.dtype == norm.weight.dtype:
        return ops.rms_norm(x, norm.weight, eps=norm.variance_epsilon, residual=residual, out_dtype=x.dtype)
    total = residual + x
    return norm(total), total


def make_decoder_layer(base: Any, original: Forward) -> Forward:
    def forward(self: nn.Module, hidden_states: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if args or "attention_mask" not in kwargs or base.forward is not original:
            return base.forward(self, hidden_states, *args, **kwargs)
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


def make_attention(base: Any, original: Any) -> Forward:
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
    ours = FunctionType(original.__code__, scope, "forward", original.__defaults__, original.__closure__)
    ours.__kwdefaults__ = original.__kwdefaults__
    live = original.__globals__
    copied = [(name, live[name]) for name in (*original.__code__.co_names, "rotate_half") if name in live]

    @functools.wraps(ours, assigned=("__doc__",))
    def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
        if base.forward is original and all(live[name] is value for name, value in copied):
            return ours(self, *args, **kwargs)
        say_left_alone("a rotary embedding", REPLACED)
        return base.forward(self, *args, **kwargs)

    return forward


MAKERS = {"norm": make_norm, "MLP": make_mlp, "residual sum": make_decoder_layer, "rotary embedding": make_attention}
