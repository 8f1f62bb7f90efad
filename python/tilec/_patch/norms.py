"""The `forward` of a patched norm. It falls back on that of its `base` class, if the verdict on that no longer stands,
or if a call needs it. So do those of the other parts.
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import ACT2FN

from tilec import ops
from tilec._patch.activations import is_plain_activation
from tilec._patch.calls import ODD_TENSORS, REPLACED, Members, are_plain, can_bypass, say_left_alone
from tilec._patch.formulas import GatedNorm, Norm
from tilec._patch.originals import LAYER_NORM
from tilec._patch.recognition import Verdict


def can_normalize(module: nn.Module, formula: Norm, x: Tensor) -> bool:
    if not are_plain(x) or x.ndim == 0 or not isinstance(formula.get_epsilon(module), (int, float)):
        return False
    for name in formula.weights:
        if not are_plain(each := getattr(module, name)) or each.shape != x.shape[-1:]:
            return False
    return bool(formula.weights or x.shape[-1] == formula.width)


def normalize(module: nn.Module, formula: Norm, x: Tensor, residual: Tensor | None = None) -> Any:
    weight = module.weight if "weight" in formula.weights else None
    dtype = {"wider": x.dtype if weight is None else torch.promote_types(x.dtype, weight.dtype), "same": x.dtype}
    options: dict[str, Any] = {"eps": formula.get_epsilon(module), "residual": residual}
    options["out_dtype"] = dtype.get(formula.result)
    if weight is not None and formula.adds_one:
        weight = 1 + weight.float()  # In 16 bits the sum would lose most of the weight.
    if formula.centres:
        return ops.layer_norm(x, weight, module.bias if "bias" in formula.weights else None, **options)
    return ops.rms_norm(x, weight, **options)


def make_norm(base: Any, formula: Norm, verdict: Verdict) -> Members:
    def stands(self: nn.Module) -> bool:
        return verdict.stands(self) and (not formula.centres or LAYER_NORM.are_in_place())

    def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Tensor:
        if not stands(self):
            say_left_alone("a norm", REPLACED)
        elif kwargs or len(args) != 1:
            say_left_alone("a norm", "it is given more than its input, or that by name")
        elif not can_normalize(self, formula, args[0]):
            say_left_alone("a norm", ODD_TENSORS)
        else:
            return normalize(self, formula, args[0])
        return base.forward(self, *args, **kwargs)

    def add_and_normalize(self: nn.Module, x: Tensor, residual: Tensor) -> tuple[Tensor, Tensor] | None:
        """`self(x + residual)` and that sum, if one kernel can give both."""
        if type(self).forward is not forward or not can_bypass(self) or not stands(self):
            return None
        if not can_normalize(self, formula, x) or not are_plain(residual):
            return None
        is_alike = x.shape == residual.shape and x.dtype == residual.dtype
        return normalize(self, formula, x, residual) if is_alike else None

    return {"forward": forward, "_tilec_add_and_normalize": add_and_normalize}


def make_gated_norm(base: Any, formula: GatedNorm, verdict: Verdict) -> Members:
    norm = formula.norm

    def forward(self: nn.Module, hidden_states: Tensor, gate: Any = None) -> Tensor:
        if not verdict.stands(self) or not is_plain_activation(ACT2FN["silu"], "silu"):
            say_left_alone("a norm", REPLACED)
        elif not can_normalize(self, norm, hidden_states) or not are_plain(gate) or gate.shape != hidden_states.shape:
            say_left_alone("a norm", ODD_TENSORS)
        else:
            return ops.swiglu(gate, normalize(self, norm, hidden_states)).to(hidden_states.dtype)
        return base.forward(self, hidden_states, gate)

    return {"forward": forward}
