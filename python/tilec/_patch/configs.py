"""Chooses tilec's attention for one model.

The choice lies in the configuration, which other models and the user may share. So a patched model gets a view of
it: an object with the very same attributes, which only reads the name of its attention differently.
"""

import copy
from functools import cache
from typing import Any

# Each of our names remembers what it replaces, to fall back on it. Flash and flex attention read masks differently.
REPLACEMENTS = {"sdpa": "tilec", "eager": "tilec_eager"}
ORIGINALS = {ours: theirs for theirs, ours in REPLACEMENTS.items()}

SOURCE = "_tilec_source"
# Whether the model may let blocks of tokens see each other, as those of an image do.
HAS_BLOCKS = "_tilec_has_blocks"


@cache
def derive(original: Any) -> Any:
    def get_attention(view: Any) -> Any:
        return REPLACEMENTS.get(view._attn_implementation_internal, view._attn_implementation_internal)

    def assign(view: Any, name: str, value: Any) -> None:
        is_ours = name.startswith("_attn_implementation") and isinstance(value, str) and value in ORIGINALS
        setattr(get_source(view), name, ORIGINALS[value] if is_ours else value)

    members = {
        "__slots__": (SOURCE, HAS_BLOCKS),
        "__module__": original.__module__,
        "__new__": lambda _, *args, **kwargs: original(*args, **kwargs),
        "__init__": original.__init__,
        "__setattr__": assign,
        "__eq__": lambda view, other: get_source(view) == get_source(other),
        "__copy__": lambda view: make_view(copy.copy(get_source(view)), has_blocks(view)),
        "__reduce_ex__": lambda view, protocol: (make_view, (get_source(view), has_blocks(view))),
        "_attn_implementation": property(get_attention),
    }
    # The library finds a configuration's models by the name of its class.
    return type(original.__name__, (original,), members)


def make_view(config: Any, blocks: bool = True) -> Any:
    view = object.__new__(derive(config.__class__))
    object.__setattr__(view, "__dict__", vars(config))
    object.__setattr__(view, SOURCE, config)
    object.__setattr__(view, HAS_BLOCKS, blocks)
    return view


def has_blocks(config: Any) -> bool:
    return getattr(config, HAS_BLOCKS, True)


def get_source(config: Any) -> Any:
    return getattr(config, SOURCE, config)
