"""The mask interface: describes which keys each query sees, in the terms that let the kernels skip the most."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers.masking_utils import bidirectional_mask_function, eager_mask, prepare_padding_mask, sdpa_mask
from transformers.utils.import_utils import is_tracing

from tilec._patch.configs import REPLACEMENTS, has_blocks


class Mask(NamedTuple):
    """A query sees the keys that all of these allow."""

    causal: bool = False  # The queries stand at the end of the keys.
    keys: int | None = None  # How much of a static cache is filled.
    window: int | None = None
    bias: Tensor | None = None  # Broadcasts to [batch, 1, query, key]: booleans, or floats to add.
    bounds: Tensor | None = None  # [batch, token, 2]: where each token's packed sequence starts and stops.
    is_left_out: bool = False  # Whether the library would pass `sdpa` no mask.

    @property
    def ndim(self) -> int:
        """`generate` makes the mask for a static cache ahead of the model, which asks this and passes it back."""
        return 4

    def spell_out(self, batch: int, queries: int, keys: int, device: torch.device) -> Tensor:
        """As booleans of [batch, 1, query, key], for keys that have been cut to `self.keys`."""
        seen = torch.ones(batch, 1, queries, keys, dtype=torch.bool, device=device)
        if self.causal:
            seen = seen.tril(keys - queries)
        if self.window is not None:
            seen = seen.triu(keys - queries - self.window + 1)
        if self.bounds is not None:
            seen = seen & (torch.arange(keys, device=device) >= self.bounds[:, None, :, :1])
        if self.bias is not None:
            seen = seen & (self.bias if self.bias.dtype == torch.bool else self.bias == 0)
        return seen


def find_bounds(sees: Callable[..., Tensor], batch: int, length: int, device: torch.device) -> Tensor:
    """A sequence starts wherever a token does not see the one before it."""
    rows, tokens = torch.arange(batch, device=device)[:, None], torch.arange(length, device=device)[None, :]
    sequence = (~sees(rows, 0, tokens, (tokens - 1).clamp(min=0))).expand(batch, length).cumsum(1)
    return torch.stack([torch.searchsorted(sequence, sequence, right=right) for right in (False, True)], 2).int()


def is_packed(sees: Callable[..., Tensor], bounds: Tensor, window: int | None) -> bool:
    """Whether each token sees itself and the first key that `bounds` and `window` allow, but neither key beyond."""
    rows, tokens = (torch.arange(size, device=bounds.device) for size in bounds.shape[:2])
    first = bounds[..., 0] if window is None else torch.maximum(bounds[..., 0], tokens - window + 1)
    keys = torch.stack(torch.broadcast_tensors(first - 1, first, tokens, tokens + 1)).clamp(0, len(tokens) - 1)
    return bool((sees(rows[:, None], 0, tokens, keys) == ((first <= keys) & (keys <= tokens))).all())


def is_left_out(extents: dict[str, Any], window: int | None) -> bool:
    """Asks the library, of a causal mask with no padding. What that makes if the answer is no takes no memory."""
    return sdpa_mask(**extents, mask_function=lambda row, *_: row >= 0, local_size=window) is None


def find_padding(attention_mask: Tensor | None, keys: int, offset: int) -> Tensor | None:
    if attention_mask is None:
        return None
    visible = prepare_padding_mask(attention_mask, keys, offset)[:, offset : offset + keys]
    if not is_tracing(visible) and visible.all():
        return None
    # Floats in rows of whole 16-byte units reach the kernel ahead of time, with the keys.
    aligned = torch.nn.functional.pad(visible, (0, -keys % 4))
    return torch.where(aligned, 0, -torch.inf).float()[:, None, None, :keys]


def hide_padding(extents: dict[str, Any], attention_mask: Tensor | None, options: dict[str, Any]) -> Tensor | None:
    """The library's own mask, since encoders also use it outside attention. All its queries share one row."""
    batch, queries, keys = extents["batch_size"], extents["q_length"], extents["kv_length"]
    options = options | {"mask_function": bidirectional_mask_function, "attention_mask": attention_mask}
    is_eager = options["config"]._attn_implementation == REPLACEMENTS["eager"]
    row = (eager_mask if is_eager else sdpa_mask)(**extents | {"q_length": 1}, allow_is_causal_skip=False, **options)
    return None if row is None else row.expand(batch, 1, queries, keys)


def hides_only_keys(mask: Any) -> bool:
    if type(mask) is not Tensor or mask.ndim != 4 or mask.requires_grad:
        return False
    return bool(mask.shape[1] == 1 and (mask.shape[2] == 1 or mask.stride(2) == 0))


def describe_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: Tensor | int,
    kv_offset: int,
    mask_function: Callable[..., Tensor],
    attention_mask: Tensor | Mask | None = None,
    allow_is_causal_skip: bool = True,
    **options: Any,
) -> Mask | Tensor | None:
    if isinstance(attention_mask, Mask):
        return attention_mask
    window = options.get("local_size")
    is_causal = not options.get("use_vmap") and "allow_is_bidirectional_skip" not in options
    is_causal = is_causal and getattr(options.get("config"), "attention_chunk_size", None) is None

    # A static cache counts on the device. Only its first call is worth the wait.
    if allow_is_causal_skip and isinstance(q_offset, Tensor) and not is_tracing(q_offset) and q_offset == 0:
        q_offset = 0
    extents = {"batch_size": batch_size, "q_length": q_length, "kv_length": kv_length}
    extents.update(q_offset=q_offset, kv_offset=kv_offset)
    if mask_function is bidirectional_mask_function:
        return hide_padding(extents, attention_mask, options)
    if is_causal and not isinstance(q_offset, Tensor):
        keys = q_offset + q_length - kv_offset
        # The library allows the skip only if nothing but a window is laid over the causal mask.
        if allow_is_causal_skip and q_length <= keys <= kv_length:
            padding = find_padding(attention_mask, keys, kv_offset)
            is_plain = padding is None and is_left_out(extents, window)
            return Mask(True, keys if keys < kv_length else None, window, padding, is_left_out=is_plain)
        # What else it lays over it is packed sequences, or blocks. A trace cannot look, and so goes by the model.
        if attention_mask is None and q_offset == 0 and kv_offset == 0 and q_length == kv_length:
            bounds = find_bounds(mask_function, batch_size, q_length, options["device"])
            if (
                not has_blocks(options.get("config"))
                if is_tracing(bounds)
                else is_packed(mask_function, bounds, window)
            ):
                return Mask(True, window=window, bounds=bounds)

    options.update(mask_function=mask_function, attention_mask=attention_mask, allow_is_causal_skip=False)
    seen = sdpa_mask(**extents, **options)
    return Mask(bias=seen, is_left_out=seen is None)
