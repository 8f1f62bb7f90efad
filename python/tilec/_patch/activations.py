"""Tells which of the kernels' activations a module is now."""

from functools import partial
from typing import Any

from torch import nn
from torch.nn import functional
from transformers.activations import GELUActivation, GELUTanh, SiLUActivation

from tilec._patch.calls import can_bypass
from tilec._patch.originals import GELU, SILU

# By their names in `std.activations`.
FUNCTIONS: dict[str, Any] = {
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
}


def name_activation(module: Any) -> str | None:
    """Whatever its hooks."""
    kind = type(module)
    if kind is SiLUActivation or kind is nn.SiLU:
        return "silu" if SILU.are_in_place() else None
    if not GELU.are_in_place():
        return None
    if kind is nn.GELU:
        return {"none": "gelu", "tanh": "gelu_tanh"}.get(module.approximate)
    function = module.act if kind is GELUActivation or kind is GELUTanh else None
    if isinstance(function, partial) and function.func is functional.gelu and not function.args:
        return "gelu_tanh" if function.keywords == {"approximate": "tanh"} else None
    return "gelu" if function is functional.gelu else None


def is_plain_activation(module: Any, name: str) -> bool:
    return name_activation(module) == name and can_bypass(module)
