"""The names of the tile language, for Python files that define kernels.

    import tilec.language as tl

Python never runs a kernel's body, but it evaluates the defaults of parameters, and before version 3.14 their
annotations too. Any name from here survives that, and means in the kernel just what it says. Type checkers read
language.pyi, which has only the built-in ones.

`import *` brings only what a signature uses, so that it does not replace the likes of `signal` and `math.exp`. That
includes the capital letters but `F`, which is usually `torch.nn.functional`.
"""

from __future__ import annotations

import typing as _typing

from tilec._names import Name as _Name
from tilec._types import BY_NAME as _TYPES

inf, nan = float("inf"), float("nan")

__all__ = sorted(
    {"Tensor", "Out", "InOut", "Peers", "const", "tune", "cdiv", "minimum", "maximum", "world", "inf", "nan"}
    | (_TYPES.keys() - {"bool"})
    | set("ABCDEGHIJKLMNOPQRSTUVWXYZ")
)


def __getattr__(name: str) -> _typing.Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return _TYPES.get(name) or _Name(name)
