"""The attention interface."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from tilec import ops
from tilec._patch.attenders import HEEDED, eager_functions, note_eager_function
from tilec._patch.calls import HALVES, ODD_TENSORS, REPLACED, are_plain, say_left_alone
from tilec._patch.configs import ORIGINALS, REPLACEMENTS
from tilec._patch.masks import Mask, describe_mask, hides_only_keys
from tilec._patch.originals import SDPA
from tilec._patch.recognition import find_option, list_options
from tilec.ops._attention import MAX_HEAD_DIMENSION
from tilec.ops._operator import follow_autocast

SDPA_OPTIONS = list_options(sdpa_attention_forward, *HEEDED)


def find_obstacle(config: Any) -> str | None:
    if config.output_attentions:
        return "the configuration asks for its weights"
    name = config._attn_implementation
    return None if name in REPLACEMENTS or name in ORIGINALS else f"it is '{name}', and not 'sdpa' or 'eager'"


def find_obstacle_in_call(q: Tensor, k: Tensor, v: Tensor, mask: Any, options: dict[str, Any]) -> str | None:
    if not isinstance(mask, Mask):
        return "the caller made the mask"
    for name, value in (("scaling", options["scale"]), ("soft cap", options.get("cap"))):
        if value is not None and not (isinstance(value, (int, float)) and 0 < value < math.inf):
            return f"its {name} is not a positive number"
    if "sinks" in options and not (are_plain(options["sinks"]) and options["sinks"].shape == q.shape[1:2]):
        return "its sinks are not one plain number for each head"
    if not are_plain(q, k, v):
        return ODD_TENSORS
    if q.dtype not in HALVES or k.dtype != q.dtype or v.dtype != q.dtype:
        return "it is not in one 16-bit type"
    return "its heads are too wide" if max(q.shape[3], v.shape[3]) > MAX_HEAD_DIMENSION else None


def find_function(module: nn.Module, is_eager: bool, options: dict[str, Any]) -> tuple[Any, str | None]:
    """What the unpatched module would call now, and why that would not compute plain attention."""
    if not is_eager:
        function = ALL_ATTENTION_FUNCTIONS["sdpa"]
        is_plain = function is sdpa_attention_forward and SDPA.are_in_place()
        return function, find_option(options, SDPA_OPTIONS) if is_plain else REPLACED
    note_eager_function(type(module))
    known = eager_functions[type(module)]
    function = known.scope[known.name]
    if function is not known.function or not known.verdict.stands():
        return function, REPLACED
    return function, known.verdict.obstacle or find_option(options, known.options)


def read_eager_options(module: nn.Module, options: dict[str, Any]) -> dict[str, Any]:
    """What the family's own function heeds, and `sdpa` does not."""
    known = eager_functions[type(module)]
    sinks = {"sinks": module.sinks} if known.has_sinks else {}
    return {"cap": options.get("softcap") if known.has_cap else None, **sinks}


def follow_is_causal(mask: Mask, module: nn.Module, is_causal: bool | None, queries: int, keys: int) -> Mask:
    """Where the library leaves the mask out, `sdpa` goes by the call's `is_causal`, or else the module's."""
    if queries > 1 and (getattr(module, "is_causal", True) if is_causal is None else is_causal):
        return Mask(True, queries if queries < keys else None)
    return mask if queries == 1 else Mask()


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Mask, options: dict[str, Any]) -> Tensor:
    """From [batch, head, token, :] to [batch, token, head, :]. Neither way is a copy."""
    options = {"window": mask.window, "bias": mask.bias, "bounds": mask.bounds, **options}
    return ops.attention(q, k, v, mask.causal, at_end=q.shape[2] != k.shape[2], **options).transpose(1, 2)


def translate_mask(mask: Mask, q: Tensor, k: Tensor, is_eager: bool) -> Tensor | None:
    """What the library's own mask interface would have made."""
    batch, queries, keys = q.shape[0], q.shape[2], k.shape[2]
    is_triangle = mask.causal and mask.window is None and mask.bias is None and mask.bounds is None
    if not is_eager and is_triangle and (queries == 1 or queries == keys):
        return None
    seen = mask.spell_out(batch, queries, keys, q.device)
    return torch.where(seen, q.new_zeros(()), torch.finfo(q.dtype).min) if is_eager else seen


def make_interface(is_eager: bool) -> Callable[..., Any]:
    def interface(
        module: nn.Module,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attention_mask: Any,
        dropout: float = 0.0,
        scaling: float | None = None,
        **kwargs: Any,
    ) -> Any:
        mask: Any = Mask(is_left_out=True) if attention_mask is None else attention_mask
        given = key, value
        if isinstance(mask, Tensor) and "write_index" in kwargs:  # Continuous batching made it, and only to hide keys.
            mask = Mask(bias=mask if mask.dtype == torch.bool else mask == 0)
        elif hides_only_keys(mask) and mask.dtype in (torch.bool, query.dtype) and mask.shape[3] == key.shape[2]:
            mask = Mask(bias=mask)
        if isinstance(mask, Mask) and mask.is_left_out and not is_eager:
            mask = follow_is_causal(mask, module, kwargs.get("is_causal"), query.shape[2], key.shape[2])
        if isinstance(mask, Mask) and mask.keys is not None:
            key, value = key[:, :, : mask.keys], value[:, :, : mask.keys]
        q, k, v = follow_autocast(query), follow_autocast(key), follow_autocast(value)
        theirs, obstacle = find_function(module, is_eager, kwargs)
        options = {"scale": scaling, "dropout": dropout, **(read_eager_options(module, kwargs) if is_eager else {})}
        if is_eager and dropout:  # No probe can tell what a family's function drops.
            obstacle = obstacle or "it has dropout, and is not 'sdpa'"
        obstacle = obstacle or find_obstacle_in_call(q, k, v, mask, options)
        if kwargs.get("output_attentions", module.config.output_attentions):
            obstacle = "the caller asks for its weights"
        if obstacle is None:
            return attend(q, k, v, mask, options), None
        say_left_alone("attention", obstacle)
        if attention_mask is None or hides_only_keys(attention_mask):
            mask, (key, value) = attention_mask, given
        elif isinstance(mask, Mask):
            mask = translate_mask(mask, query, key, is_eager)
            if mask is None:
                kwargs["is_causal"] = True
        return theirs(module, query, key, value, mask, dropout=dropout, scaling=scaling, **kwargs)

    return interface


for theirs, ours in REPLACEMENTS.items():
    AttentionInterface.register(ours, make_interface(theirs == "eager"))
    AttentionMaskInterface.register(ours, describe_mask)
