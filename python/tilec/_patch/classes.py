"""Gives a module a subclass with another `forward`.

Unlike a `forward` that is set on the instance, that follows the module into its copies and replicas.
"""

from functools import cache
from typing import Any

from torch import nn

from tilec._patch import layers, originals, recognition, rotary

ORIGINAL = "_tilec_original"

MAKERS: dict[str, Any] = {
    "norm": layers.make_norm,
    "MLP": layers.make_mlp,
    "residual sum": layers.make_decoder_layer,
    "rotary embedding": rotary.make_methods,
}


@cache
def derive(original: Any, part: str, match: recognition.Match) -> Any:
    def reduce(module: nn.Module, protocol: int) -> tuple[Any, ...]:
        return create, (original, part), module.__getstate__()

    members = MAKERS[part](original, *match) | {"__reduce_ex__": reduce, ORIGINAL: original}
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


def get_original(cls: Any) -> Any:
    return getattr(cls, ORIGINAL, cls)


def is_patched(module: nn.Module) -> bool:
    return hasattr(type(module), ORIGINAL)


def is_buried(module: nn.Module) -> bool:
    """Whether another library has derived from the patched class, or wrapped its `forward`."""
    return is_patched(module) and (ORIGINAL not in vars(type(module)) or "forward" in vars(module))


def replace(module: nn.Module, part: str) -> str | None:
    """Returns why not, if it does not."""
    match = rotary.recognise(module) if part == "rotary embedding" else recognition.recognise(module, part)
    if isinstance(match, str):
        return match
    originals.note_originals()
    module.__class__ = derive(module.__class__, part, match)
    return None


def restore(module: nn.Module) -> None:
    module.__class__ = get_original(type(module))
