"""Typed records. They are apart since importing `typing` would double the time that `import tilec` takes."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

# In the order of TilecParameterKind.
KINDS = ("Tensor", "Out", "InOut", "scalar", "const", "type", "extent")

# The extent that stands for any leading dimensions.
LEADING = "..."


class Options(TypedDict, total=False):
    """The keywords of `load`, `compile` and `kernel`."""

    target: str
    schedule: str
    include: Sequence[str | os.PathLike[str]]
    tune: bool
    debug: bool
    verbose: bool
    simulate: bool


class Parameter(NamedTuple):
    """One parameter of a kernel. Its type and extents are written as in the source."""

    name: str
    kind: str
    optional: bool
    type: str
    shape: tuple[str, ...]
    defaults: tuple[Any, ...]
    is_list: bool = False
