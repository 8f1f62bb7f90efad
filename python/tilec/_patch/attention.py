"""The attention interface."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS
from transformers.models.llama.modeling_llama import eager_attention_forward

from tilec import ops
from tilec._patch.calls import HALVES, ODD_TENSORS, REPLACED, are_plain, say_left_alone
from tilec._patch.configs import ORIGINALS, REPLACEMENTS
from tilec._patch.masks import Mask, describe_mask
from tilec._patch.recognition import get_forward, is_same_code
from tilec.ops._attention import MAX_HEAD_DIMENSION
from tilec.ops._operator import follow_autocast


def find_obstacle(config: Any) -> str | None:
    if config.output_attentions:
        return "the configuration asks for its weights"
    name = config._attn_implementation
    return None if name in REPLACEMENTS or name in ORIGINALS else f"it is '{name}', and not 'sdpa' or 'eager'"


def find_obstacle_in_call(
    q: Tensor, k: Tensor, v: Tensor, mask: Any, dropout: float, scale: Any, options: dict[str, Any]
) -> str | None:
    if not isinstance(mask, Mask):
        return "the caller made the mask"
    if dropout:
        return "it has dropout"
    if scale is not None and not (isinstance(scale, (int, float)) and 0 < scale < math.inf):
        return "its scaling is not a positive number"
    if options.get("position_bias") is not None:
        return "the caller gives it a bias"
    if not are_plain(q, k, v):
        return ODD_TENSORS
    if q.dtype not in HALVES or k.dtype != q.dtype or v.dtype != q.dtype:
        return "it is not in one 16-bit type"
    return "its heads are too wide" if max(q.shape[3], v.shape[3]) > MAX_HEAD_DIMENSION else None


def find_function(module: nn.Module, is_eager: bool) -> tuple[Callable[..., Any], bool]:
    """What the unpatched module would call now, and whether that is still the library's own."""
    if not is_eager:
        return ALL_ATTENTION_FUNCTIONS["sdpa"], ALL_ATTENTION_FUNCTIONS["sdpa"] is sdpa_attention_forward
    function = get_forward(module).__globals__.get("eager_attention_forward", eager_attention_forward)
    return function, is_like_llamas(function)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def is_like_llamas(function: Any) -> bool:
    return is_same_code(function, eager_attention_forward)


def follow_is_causal(mask: Mask, module: nn.Module, is_causal: bool | None, queries: int, keys: int) -> Mask:
    """Where the library leaves the mask out, `sdpa` goes by the call's `is_causal`, or else the module's."""
    if queries > 1 and (getattr(module, "is_causal", True) if is_causal is None else is_causal):
        return Mask(True, queries if queries < keys else None)
    return mask if queries == 1 else Mask()


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Mask, scale: float | None) -> Tensor:
    """From [batch, head, token, :] to [batch, token, head, :]. Neither way is a copy."""
    options: dict[str, Any] = {"window": mask.window, "scale": scale, "bias": mask.bias, "bounds": mask.bounds}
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
        mask = attention_mask
        if isinstance(mask, Mask) and mask.is_left_out and not is_eager:
            mask = follow_is_causal(mask, module, kwargs.get("is_causal"), query.shape[2], key.shape[2])
        if isinstance(mask, Mask) and mask.keys is not None:
            key, value = key[:, :, : mask.keys], value[:, :, : mask.keys]
        q, k, v = follow_autocast(query), follow_autocast(key), follow_autocast(value)
        theirs, is_known = find_function(module, is_eager)
        obstacle = find_obstacle_in_call(q, k, v, mask, dropout, scaling, kwargs)
        if kwargs.get("output_attentions", module.config.output_attentions):
            obstacle = "the caller asks for its weights"
        if obstacle is None and is_known:
            return attend(q, k, v, mask, scaling), None
        say_left_alone("attention", obstacle or REPLACED)
        if isinstance(mask, Mask):
            mask = translate_mask(mask, query, key, is_eager)
            if mask is None:
                kwargs["is_causal"] = True
        return theirs(module, query, key, value, mask, dropout=dropout, scaling=scaling, **kwargs)

    return interface


for theirs, ours in REPLACEMENTS.items():
    AttentionInterface.register(ours, make_interface(theirs == "eager"))
    AttentionMaskInterface.register(ours, describe_mask)
