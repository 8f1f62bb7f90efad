"""The names of the tile language, for Python files that define kernels.

Python never runs a kernel's body, but it evaluates the defaults of parameters, and before version 3.14 their
annotations too. Any name that is imported from here survives that, and means in the kernel just what it says:

    from tilec.language import Out, Tensor, T, M, N, f32, grid, tiles, tune

`import *` brings the built-in names that Python lacks, and the capital letters but `F`, which is usually
`torch.nn.functional`.
"""

from __future__ import annotations

import builtins as _builtins
import typing as _typing

from tilec._names import BUILT_IN as _BUILT_IN
from tilec._names import Name as _Name
from tilec._types import BY_NAME as _TYPES

__all__ = sorted((_BUILT_IN - vars(_builtins).keys()) | set("ABCDEGHIJKLMNOPQRSTUVWXYZ"))


def __getattr__(name: str) -> _typing.Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return _TYPES.get(name) or _Name(name)
