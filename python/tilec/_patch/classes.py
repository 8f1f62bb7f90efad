"""Gives a module a subclass with another `forward`.

Unlike a `forward` that is set on the instance, that follows the module into its copies and replicas.
"""

from functools import cache
from typing import Any

from torch import nn
from transformers import PreTrainedModel

from tilec._patch import (
    adapters,
    attenders,
    decoder,
    delta,
    experts,
    formulas,
    head,
    masked_loss,
    mlps,
    norms,
    originals,
    recognition,
    residuals,
    rotary,
    swaps,
)
from tilec._patch.calls import ORIGINAL, PART, get_original

MAKERS: dict[type, Any] = {
    formulas.Norm: norms.make_norm,
    formulas.GatedNorm: norms.make_gated_norm,
    formulas.GatedMlp: mlps.make_gated_mlp,
    formulas.PlainMlp: mlps.make_plain_mlp,
    formulas.Lora: adapters.make_adapter,
    formulas.Experts: experts.make_experts,
    formulas.DecoderLayer: residuals.make_decoder_layer,
    formulas.PostNorm: residuals.make_post_norm,
    swaps.Swaps: swaps.make_methods,
}
# The head needs no probe, since whatever else the model does with its logits computes them. A decoder is a Linear.
UNPROBED = {"head": head.make_model, "decoder": decoder.make_decoder}
SWAPPED = {"rotary embedding": rotary.ROTARY, "delta rule": delta.DELTA_RULE, "loss": masked_loss.MASKED_LOSS}


@cache
def derive(original: Any, part: str, match: recognition.Match | None) -> Any:
    def reduce(module: nn.Module, protocol: int) -> tuple[Any, ...]:
        return create, (original, part), module.__getstate__()

    members = UNPROBED[part](original) if match is None else MAKERS[type(match.formula)](original, *match)
    members |= {"__reduce_ex__": reduce, ORIGINAL: original, PART: part}
    if issubclass(original, PreTrainedModel):  # The library reads the source of a model's module.
        members["__module__"] = original.__module__
    # Sharding and placement find modules by the names of their classes.
    return type(original.__name__, (original,), members)


@cache
def derive_unfilled(original: Any, part: str) -> Any:
    def fill(module: nn.Module, state: Any) -> None:
        module.__class__ = original
        module.__setstate__(state)
        replace(module, part)

    return type(original.__name__, (original,), {"__setstate__": fill})


def create(original: Any, part: str) -> Any:
    """For copies and pickles. They are recognised anew, since the code may no longer be what it was."""
    return object.__new__(derive_unfilled(original, part))


def is_patched(module: nn.Module) -> bool:
    return hasattr(type(module), ORIGINAL)


def find_part(module: nn.Module) -> str | None:
    """What `module` has that tilec's kernels might compute."""
    cls: Any = type(module)
    part = "rotary embedding" if attenders.is_attender(module) else "delta rule" if "Delta" in cls.__name__ else None
    part = "loss" if cls.__name__.endswith("ForMaskedLM") else part
    if part is None:
        return recognition.find_part(module)
    return part if swaps.list_nominees(cls, cls.forward, SWAPPED[part].pattern) else None


def is_buried(module: nn.Module) -> bool:
    """Whether another library has derived from the patched class, or wrapped its `forward`."""
    # Trainers wrap a model's own `forward` for good. Without tilec's loss, ours then only passes the call on.
    is_wrapped = "forward" in vars(module) and getattr(module, PART, None) != "head"
    return is_patched(module) and (ORIGINAL not in vars(type(module)) or is_wrapped)


def replace(module: nn.Module, part: str) -> str | None:
    """Returns why not, if it does not."""
    match = None
    if part not in UNPROBED:
        match = swaps.recognise(module, SWAPPED[part]) if part in SWAPPED else recognition.recognise(module, part)
    if isinstance(match, str):
        return match
    originals.note_originals()
    module.__class__ = derive(module.__class__, part, match)
    return None


def restore(module: nn.Module) -> None:
    module.__class__ = get_original(type(module))
