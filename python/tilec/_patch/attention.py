"""The attention interface."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.models.llama.modeling_llama import eager_attention_forward

from tilec import ops
from tilec._patch.calls import HALVES, ODD_TENSORS, are_plain, say_left_alone
from tilec._patch.masks import Mask, describe_mask
from tilec.ops._attention import MAX_HEAD_DIMENSION
from tilec.ops._operator import follow_autocast

# Each of our names remembers what it replaces, to fall back on it. Flash and flex attention read masks differently.
REPLACEMENTS = {"sdpa": "tilec", "eager": "tilec_eager"}
ORIGINALS = {ours: theirs for theirs, ours in REPLACEMENTS.items()}


def find_obstacle(config: Any) -> str | None:
    if config.output_attentions:
        return "the configuration asks for its weights"
    name = config._attn_implementation
    return None if name in REPLACEMENTS or is_on(config) else f"it is '{name}', and not 'sdpa' or 'eager'"


def is_on(config: Any) -> bool:
    return config._attn_implementation in ORIGINALS


def switch_on(config: Any) -> None:
    config._attn_implementation = REPLACEMENTS[config._attn_implementation]


def switch_off(config: Any) -> None:
    if is_on(config):
        config._attn_implementation = ORIGINALS[config._attn_implementation]


def find_obstacle_in_call(q: Tensor, k: Tensor, v: Tensor, mask: Any, dropout: float, weights: bool) -> str | None:
    if not isinstance(mask, Mask):
        return "the caller made the mask"
    if dropout:
        return "it has dropout"
    if weights:
        return "the caller asks for its weights"
    if q.requires_grad and torch.are_deterministic_algorithms_enabled():
        return "its gradient must be deterministic"
    if not are_plain(q, k, v):
        return ODD_TENSORS
    if q.dtype not in HALVES or k.dtype != q.dtype or v.dtype != q.dtype:
        return "it is not in one 16-bit type"
    return "its heads are too wide" if max(q.shape[3], v.shape[3]) > MAX_HEAD_DIMENSION else None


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
        if isinstance(mask, Mask) and mask.keys is not None:
            key, value = key[:, :, : mask.keys], value[:, :, : mask.keys]
        q, k, v = follow_autocast(query), follow_autocast(key), follow_autocast(value)
        obstacle = find_obstacle_in_call(q, k, v, mask, dropout, kwargs.get("output_attentions", False))
        if obstacle is None:
            return attend(q, k, v, mask, scaling), None
        say_left_alone("attention", obstacle)
        if isinstance(mask, Mask):
            mask = translate_mask(mask, query, key, is_eager)
        theirs = eager_attention_forward if is_eager else sdpa_attention_forward
        return theirs(module, query, key, value, mask, dropout=dropout, scaling=scaling, **kwargs)

    return interface


for theirs, ours in REPLACEMENTS.items():
    AttentionInterface.register(ours, make_interface(theirs == "eager"))
    AttentionMaskInterface.register(ours, describe_mask)
