"""Gives a module a subclass with another `forward`.

Unlike a `forward` that is set on the instance, that follows the module into its copies and replicas.
"""

from functools import cache
from typing import Any

from torch import nn

from tilec._patch import layers

ORIGINAL = "_tilec_original"


def derive(original: Any, part: str) -> Any:
    return derive_once(original, original.forward, part)


@cache
def derive_once(original: Any, known: Any, part: str) -> Any:
    def reduce(module: nn.Module, protocol: int) -> tuple[Any, ...]:
        return create, (original, part), module.__getstate__()

    forward = layers.MAKERS[part](original, known)
    members = {"forward": forward, "__reduce_ex__": reduce, ORIGINAL: original}
    members |= {layers.PART: part, layers.KNOWN: (original, known, forward)}
    # Sharding and placement find modules by the names of their classes.
    return type(original.__name__, (original,), members)


def create(original: Any, part: str) -> Any:
    """For pickle, which cannot find a derived class by its name."""
    return object.__new__(derive(original, part))


def get_original(cls: Any) -> Any:
    return getattr(cls, ORIGINAL, cls)


def is_patched(module: nn.Module) -> bool:
    return hasattr(type(module), ORIGINAL)


def is_buried(module: nn.Module) -> bool:
    """Whether another library has derived from the patched class, or wrapped its `forward`."""
    return is_patched(module) and (ORIGINAL not in vars(type(module)) or "forward" in vars(module))


def replace(module: nn.Module, part: str) -> None:
    module.__class__ = derive(module.__class__, part)


def restore(module: nn.Module) -> None:
    module.__class__ = get_original(type(module))
