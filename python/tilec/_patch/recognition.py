"""Tells which modules compute what Llama's do.

`transformers` gives each family its own copy of the code, so a class's name and bases say nothing. Its bytecode does.
"""

import dis
import inspect
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from torch import nn
from transformers.models.llama import modeling_llama as llama

from tilec._patch import classes

UNLIKE_LLAMA = "its code is not Llama's"


@cache
def list_instructions(code: CodeType) -> list[tuple[str, Any]]:
    return [(each.opname, each.argval) for each in dis.get_instructions(code)]


def is_same_code(function: Any, model: Any) -> bool:
    """Both must be the library's own, since other patches replace Llama's functions too."""
    return all(
        isinstance(each, FunctionType) and each.__globals__.get("__name__", "").startswith("transformers.models.")
        for each in (function, model)
    ) and list_instructions(function.__code__) == list_instructions(model.__code__)


def get_forward(module: nn.Module) -> Any:
    return classes.get_original(type(module)).forward


def unwrap_hub_function(function: Any) -> Any:
    """Where the package `kernels` is installed, a function that it could replace is a module that calls it."""
    if isinstance(function, nn.Module) and "forward" not in vars(function):
        return inspect.getclosurevars(type(function).forward).nonlocals.get("func")
    return function


def uses_like_llama(module: nn.Module, *names: str) -> bool:
    """Whether these global names mean to `module` what they mean to Llama."""
    scope = getattr(get_forward(module), "__globals__", {})
    return all(is_same_code(*map(unwrap_hub_function, (scope.get(name), getattr(llama, name)))) for name in names)


def mentions(function: Any, name: str) -> bool:
    return isinstance(function, FunctionType) and name in function.__code__.co_names


def uses_attention_interface(module: nn.Module) -> bool:
    return mentions(inspect.unwrap(get_forward(module)), "ALL_ATTENTION_FUNCTIONS")


def has_plain_attention(module: nn.Module) -> bool:
    """Whether it is causal, with no soft cap or sinks, and does nothing with its mask but pass it on."""
    if not uses_like_llama(module, "eager_attention_forward") or not getattr(module, "is_causal", False):
        return False
    # From Python 3.13, one instruction may name two variables.
    named = [
        each if isinstance(each, tuple) else (each,) for _, each in list_instructions(get_forward(module).__code__)
    ]
    return sum("attention_mask" in each for each in named) == 1


def find_part(module: nn.Module) -> str | None:
    """What the patch would take over in `module`."""
    name = type(module).__name__
    if uses_attention_interface(module):
        return "rotary embedding"
    if name.endswith("DecoderLayer"):
        return "residual sum"
    return "MLP" if name.endswith(("MLP", "Experts")) else "norm" if name.endswith("Norm") else None


def find_obstacle(module: nn.Module, part: str) -> str | None:
    if "forward" in vars(module):
        return "something else has replaced its forward"
    if part == "rotary embedding":
        is_known = mentions(get_forward(module), "apply_rotary_pos_emb")
        is_known = is_known and uses_like_llama(module, "apply_rotary_pos_emb", "rotate_half")
    else:
        model = {"norm": llama.LlamaRMSNorm, "MLP": llama.LlamaMLP, "residual sum": llama.LlamaDecoderLayer}[part]
        is_known = is_same_code(get_forward(module), model.forward)
    return None if is_known else UNLIKE_LLAMA
